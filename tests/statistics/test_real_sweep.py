import numpy as np

import harness
from harness import statistics
from harness.results import COSTS, KEYS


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
