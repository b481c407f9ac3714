"""Every Python example in docs/writing-a-problem.md runs, and its assertions hold."""

import pytest

from tests.conformance.pages import examples, run_script

FILES, SCRIPTS = examples("writing-a-problem.md")


@pytest.mark.parametrize("number", range(len(SCRIPTS)))
@pytest.mark.slow
def test_script(number, tmp_path):
    run_script(SCRIPTS[number], FILES, tmp_path)
