import dataclasses

import numpy as np
import pytest

from harness import statistics
from harness.results import COSTS, KEYS
from tests.statistics.simulated import BUDGET, noisy, run, seeds, simulate


def expected(results, measure, factor=1):
    found = statistics.expected_costs(results, [factor])
    return found[found.measure == measure]


def test_the_bracket_holds_the_true_cost_and_ends_at_the_recorded_one():
    results = simulate(noisy("a", 2e4, 40, spread=1.5))
    costs = statistics.costs_to_target(results).merge(results.runs, on=KEYS)
    for cost in COSTS:
        own = costs[costs.measure == cost]
        np.testing.assert_array_equal(own.value.where(own.reached), own[f"{cost}_to_target"])
    hits = costs[(costs.measure == "samples") & costs.reached]
    assert 0 < len(hits) < 40
    assert ((hits.lower < hits.cost) & (hits.cost <= hits.value)).all()


def test_a_target_must_stay_reached():
    results = simulate([run("a", 1e3)])
    results.curves.loc[36, "error"] = 1.0
    assert statistics.costs_to_target(results).value[0] == results.curves.samples[37]


def test_a_run_that_meets_the_target_and_then_diverges_has_missed():
    results = simulate([run("a", 200, status="diverged")])
    assert results.curves.error.iloc[-1] < results.runs.target[0]
    assert not statistics.costs_to_target(results).reached.any()


@pytest.mark.parametrize(
    "miss", [{"status": "failed"}, {"status": "timeout"}, {"status": "diverged"}, {"ends": 500}, {}]
)
@pytest.mark.slow
def test_every_kind_of_miss_is_charged_two_budgets(miss):
    results = simulate([run("a", 1000), run("a", 1e9, seed=1, **miss)])
    for measure, each in (("samples", 1), ("flops", 1000), ("seconds", 1e-6)):
        (row,) = expected(results, measure).itertuples()
        assert (row.success, row.expected) == (0.5, pytest.approx(np.sqrt(1000 * 2 * BUDGET) * each))


def test_each_target_has_its_own_cost():
    found = statistics.expected_costs(simulate(seeds("a", [2e4] * 3)))
    found = found[found.measure == "samples"]
    np.testing.assert_allclose(found.target, [0.1, 0.01, 1e-3, 1e-4])
    np.testing.assert_allclose(found.expected, [200, 2000, 2e4, np.inf], rtol=0.075)


def test_seconds_are_kept_apart_by_machine():
    results = simulate([run("a", 1000), run("a", 1000, seed=1, machine="slow", seconds_each=1e-4)])
    found = expected(results, "seconds")
    assert dict(zip(found.machine, found.expected, strict=True)) == pytest.approx({"here": 1e-3, "slow": 0.1})
    assert statistics.ranking(results).set_index("measure").expected.isna().tolist() == [False, False, True]
    assert len(statistics.throughput(results)) == 2


def test_spacing_is_measured_from_the_curves():
    rows = [run("fine", 3e3), run("coarse", 3e3, checkpoints=4), run("shot", 3e3, one_shot=True)]
    spacing = statistics.checkpoint_spacing(simulate([*rows, run("early", 10)])).set_index("algorithm")
    np.testing.assert_allclose(spacing["median"], [0.072, 9, np.nan, 0.072], rtol=0.01)
    np.testing.assert_allclose(spacing.at_target, [0.072, 9, 0, np.inf], rtol=0.01)


def test_runs_may_be_filtered_and_shuffled_but_need_their_curves():
    results = simulate(seeds("a", [1e3, 1e4]) + seeds("b", [5e3, 5e4]))
    chosen = dataclasses.replace(results, runs=results.runs.iloc[[3, 0]])
    assert statistics.costs_to_target(chosen).value[:2].tolist() == chosen.runs.samples_to_target.tolist()
    with pytest.raises(ValueError, match="no curve"):
        statistics.ranking(dataclasses.replace(results, curves=results.curves.iloc[:100]))
    with pytest.raises(ValueError, match="positive numbers"):
        statistics.expected_costs(results, [-1])
