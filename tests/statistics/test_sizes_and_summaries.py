import numpy as np
import pandas as pd
import pytest

from harness import statistics
from harness.results import Results
from harness.statistics.sizes import size_series
from tests.statistics.simulated import BUDGET, TARGET, noisy, run, seeds, simulate


def test_series_differ_in_one_size_alone():
    sizes = {
        "spiked": {},
        "spiked[n=16]": {"n": 16},
        "spiked[samples=50]": {"rows": 50},
        "spiked[n=8,ratio=0.5]": {"n": 8},
        "parity[bits=3]": {"n": 3},
        "parity": {"n": 4},
        "sine": {"hidden": 4},
        "sine[hidden=8]": {"hidden": 8},
        "sine[hidden=(8,8)]": {"hidden": 16},
        "my [odd] file.csv": {},
    }
    runs = pd.DataFrame({"problem": name, "n": 64, "rows": 1000, **own} for name, own in sizes.items())
    runs["family"] = ["pca" if name.startswith("spiked") else "network" for name in runs.problem]
    assert size_series(Results(runs, pd.DataFrame())).groupby("series")["size"].agg(sorted).to_dict() == {
        "spiked[n=*]": [16, 64],
        "spiked[samples=*]": [50, 1000],
        "parity[bits=*]": [3, 4],
        "sine[hidden=*]": [4, 8],
    }


def sized(cost, **changes):
    return [
        row
        for n in (4, 16, 64)
        for row in noisy("a", cost(n), problem=f"p[n={n}]", n=n, flops_each=n, **changes)
    ]


def test_exponents_are_those_of_the_truth():
    found = statistics.scaling_exponents(simulate(sized(lambda n: 100 * n**1.5, spread=0))).set_index(
        "measure"
    )
    truths = {"samples": 1.5, "flops": 2.5, "seconds": 1.5, "flops per sample": 1, "seconds per sample": 0}
    for measure, truth in truths.items():
        assert truth - 0.06 < found.low[measure] < truth < found.high[measure] < truth + 0.06


def test_a_miss_leaves_no_exponent_for_the_cost_to_target():
    found = statistics.scaling_exponents(simulate(sized(lambda n: 100 * n**2))).set_index("measure")
    assert found.missed["samples"] == 5 and np.isnan(found.exponent["samples"])
    assert found.exponent["flops per sample"] == pytest.approx(1)


def test_no_exponent_of_seconds_spans_machines():
    rows = [row | {"machine": f"node{row['n']}"} for row in sized(lambda n: 100 * n)]
    assert not statistics.scaling_exponents(simulate(rows)).measure.str.startswith("seconds").any()


def test_profiles_count_each_seed_and_keep_misses():
    rows = seeds("a", [1e3, 1e3, 1e9, 1e3]) + seeds("b", [1e4, 1e9, 1e9])
    ratios = statistics.performance_ratios(simulate(rows))
    by_rule = ratios[ratios.measure == "samples"].groupby("algorithm").ratio.agg(list).to_dict()
    assert by_rule == {"a": [1, 1, np.inf], "b": [10, np.inf, np.inf]}


def band(rows):
    found = statistics.convergence(simulate(rows))
    return found[found.measure == "samples"]


def test_bands_are_the_median_and_range_of_the_seeds():
    found = band(seeds("a", [1e3, 5e3, 2e3]))
    for column, cost in (("low", 1e3), ("median", 2e3), ("high", 5e3)):
        np.testing.assert_allclose(found[column], TARGET * cost / found.spent)


def test_a_diverged_run_is_neither_filled_forward_nor_dropped():
    rows = [run("a", 1e3), run("a", 1e3, 1, status="diverged"), run("a", 1e3, 2, status="diverged")]
    found = band(rows)
    assert np.isinf(found["median"][found.spent > BUDGET / 50]).all()
    assert np.isfinite(found["median"][found.spent < BUDGET / 55]).all()


def test_a_run_that_finishes_early_keeps_its_error():
    found = band([run("a", 1e3), run("a", 1e3, 1, ends=1e4)])
    assert found.high.iloc[-1] == pytest.approx(TARGET / 10)
