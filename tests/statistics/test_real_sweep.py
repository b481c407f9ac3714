import dataclasses

import numpy as np
import pytest

import harness
from harness import statistics
from harness.results import COSTS, KEYS
from harness.statistics.grouping import moments


def test_costs_agree_with_those_that_the_harness_records():
    results = harness.run(["sanger", "sanger[rate=5]", "exact_pca"], ["digits"], seeds=3, epochs=20)
    assert {"converged", "diverged"} <= set(results.runs.status)
    costs = statistics.costs_to_target(results).merge(results.runs, on=KEYS)
    for cost in COSTS:
        own = costs[costs.measure == cost]
        np.testing.assert_array_equal(own.value.where(own.reached), own[f"{cost}_to_target"])
    ranking = statistics.ranking(results)
    assert ranking.algorithm[ranking.measure == "samples"].tolist() == [
        "exact_pca",
        "sanger",
        "sanger[rate=5]",
    ]


def test_curves_whose_runs_are_interleaved_are_refused():
    results = harness.run("sanger", "spiked[n=8]", seeds=2, epochs=2)
    with pytest.raises(ValueError, match="must lie together"):
        statistics.costs_to_target(dataclasses.replace(results, curves=results.curves.sort_values("samples")))


def test_equal_values_have_no_spread():
    mean, spread = moments(np.array([0, 0, 0, 1, 1, 1]), [0.1, 0.1, 0.1, 1.0, np.nan, 3.0])
    np.testing.assert_array_equal([mean, spread], [[0.1, 2.0], [0.0, np.sqrt(2)]])
