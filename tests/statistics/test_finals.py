"""Contests on a measure at the end of the budget."""

import dataclasses

import numpy as np
import pytest
from scipy import stats

from harness import statistics
from tests.statistics.simulated import measured, noisy, simulate

NOISE = np.random.default_rng(0).normal(0, 0.2, (3, 5))


def test_positive_values_are_compared_as_scipy_compares_their_logarithms():
    a, b = 1e-20 * np.exp(NOISE[0]), 3e-20 * np.exp(NOISE[1])
    results = measured(a=a, b=b)
    truth = stats.ttest_rel(np.log(b), np.log(a))
    (found,) = statistics.winners(results, by="miss").itertuples()
    assert (found.winner, found.measure, found.basis) == ("a", "miss", "final")
    assert found.p == pytest.approx(truth.pvalue)
    assert [found.low, found.high] == pytest.approx(np.exp(truth.confidence_interval()))
    np.testing.assert_allclose(statistics.ranking(results, "miss").value, stats.gmean([a, b], axis=1))
    assert set(statistics.winners(results).winner) == {"b"}


@pytest.mark.parametrize("offset", [-3.0, -0.5])
@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
@pytest.mark.slow
def test_values_of_any_sign_are_compared_as_scipy_compares_them(offset, scale):
    a, b = scale * (offset + NOISE[0]), scale * (offset + 1 + NOISE[1])
    truth = stats.ttest_rel(b, a)
    (found,) = statistics.winners(measured(b=b, a=a), by="miss").itertuples()
    assert found.winner == "a" and np.isnan(found.ratio)
    np.testing.assert_allclose(
        [found.difference, found.low, found.high, found.p],
        [np.mean(b - a), *truth.confidence_interval(), truth.pvalue],
    )


def test_equal_values_have_no_winner():
    for value in (0.0, -1.0, 2.0):
        assert statistics.winners(measured(a=[value] * 5, b=[value] * 5), by="miss").winner.isna().all()


def test_more_captured_variance_is_better():
    results = measured("captured_variance", a=0.5 + NOISE[0] / 10, b=0.8 + NOISE[1] / 10)
    found = statistics.ranking(results, by="captured_variance")
    assert found.algorithm.tolist() == ["b", "a"] and found.behind.tolist() == [False, True]
    assert found.value[0] == pytest.approx(0.8 + NOISE[1].mean() / 10)


def test_a_run_with_no_value_counts_against_its_rule():
    results = measured(a=[0.1, 0.1, np.nan, np.inf, 0.1], b=[1, 1, 1, 1, 1], c=[np.nan] * 5)
    found = statistics.ranking(results, by="miss")
    assert list(zip(found.algorithm, found.reached, strict=True)) == [("b", 5), ("a", 3), ("c", 0)]


def test_error_at_a_fixed_budget_can_favour_the_slower_rule():
    results = simulate(noisy("quick", 1e3, floor=9e-4) + noisy("exact", 1e4))
    assert set(statistics.winners(results).winner) == {"quick"}
    assert statistics.winners(results, by="error").winner.tolist() == ["exact"]
    assert statistics.winners(dataclasses.replace(results, by="error")).winner.tolist() == ["exact"]
    assert statistics.winners(results, by="flops").measure.tolist() == ["flops"]


@pytest.mark.parametrize("by", ["mis", "seed", "status", "", 3, ["miss"]])
def test_an_unknown_measure_is_refused(by):
    with pytest.raises(ValueError, match="There is no measure"):
        statistics.ranking(measured(a=[1.0]), by=by)


@pytest.mark.parametrize("offset", [5, -5])
def test_changes_in_a_measure(offset):
    old = measured(a=offset + NOISE[0], b=offset + NOISE[1], c=offset + NOISE[2])
    new = measured(a=offset + 2 + NOISE[1], b=offset - 2 + NOISE[2], c=offset + NOISE[2])
    found = statistics.changes(old, new, by="miss")
    assert found.verdict.tolist() == ["worse", "better", "same"] and set(found.measure) == {"final miss"}
    assert set(statistics.changes(old, new).verdict) == {"same"}
    with pytest.raises(ValueError, match="There is no measure"):
        statistics.changes(measured("other", a=NOISE[0]), new, by="miss")
