"""The benchmarks that CI does not run still find something to measure."""

import pytest

from algorithms import rules
from benchmarks import clock
from harness import specs
from harness.families.contract import problems


@pytest.mark.slow
def test_the_clock_has_a_ratio_where_the_target_is_reached():
    (problem,) = specs.expand("spiked[n=8,samples=200]", problems)
    assert clock.ratio(rules["sanger"](), problem, 0) is not None
    assert clock.ratio(rules["sanger"](rate=1e-9), problem, 0) is None
