"""Verdicts on problems whose errors or times are very small, and on rules that come back into doubt."""

import dataclasses

import numpy as np
import pytest

from harness import statistics
from harness.reports.axes import figure_of
from harness.statistics.contention import in_contention
from tests.reports.test_report import drawn
from tests.statistics.simulated import noisy, simulate


def scaled(results, factor, **columns):
    runs = results.runs.assign(error=results.runs.error * factor, target=results.runs.target * factor)
    curves = results.curves.assign(error=results.curves.error * factor)
    return dataclasses.replace(results, runs=runs.assign(**columns), curves=curves)


@pytest.mark.parametrize("cost", [5e3, 1e6])
@pytest.mark.parametrize("by", ["error", "samples"])
@pytest.mark.slow
def test_small_units_change_no_verdict(cost, by):
    results = simulate(noisy("b", cost) + noisy("a", 4 * cost))
    plain, small = (statistics.winners(scaled(results, factor), by).iloc[0] for factor in (1, 1e-14))
    assert plain.winner == small.winner == "b"
    assert small.ratio == pytest.approx(plain.ratio)


def test_figures_keep_small_units():
    results = scaled(simulate(noisy("b", 5e3) + noisy("a", 2e4)), 1e-14)
    axes = figure_of(drawn(results)["convergence digits samples"][0]).axes[0]
    lowest = sorted(np.nanmin(line.get_ydata()) for line in axes.lines if len(line.get_ydata()))
    np.testing.assert_allclose(lowest, [5e-19, 2e-18, 1e-17], rtol=0.2)


def test_the_last_digits_of_a_large_best_value_decide_nothing():
    results = simulate(noisy("b", 10) + noisy("a", 40))  # errors of 1e-7 and 4e-7
    assert statistics.winners(results, "error").verdict[0] == "wins"
    assert statistics.winners(scaled(results, 1, best_found=-1e9), "error").verdict[0] == "equal"


def test_the_cost_of_calls_is_allowed_for_once():
    fast = noisy("a", 1e3, 30, 0.03, seconds_each=3e-8)
    results = simulate(fast + [row | {"algorithm": "b", "seconds_each": 5.4e-8} for row in fast])
    assert statistics.winners(results, "seconds").winner[0] == "a"
    # The times of a run that timed out still hold the interpreter's part.
    assert statistics.winners(scaled(results, 1, status="timeout"), "seconds").verdict[0] == "undecided"


def test_a_rule_that_is_back_in_doubt_catches_up_as_far_as_it_can_afford():
    results = simulate(noisy("a", 1e3, 20, 0.4) + noisy("b", 1.1e3, 5, 0.4))  # 1.5e8 flops a run
    assert in_contention(results, 100, 1e11) == {("digits", "a"): 100, ("digits", "b"): 100}
    assert in_contention(results, 100, 4e9) == {("digits", "b"): 20}
