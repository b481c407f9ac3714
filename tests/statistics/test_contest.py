"""One contest on plain arrays, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from harness.statistics.contest import RISK, Field, contest, gaps


def field(values, looks=1):
    """Runs that all succeed, and are measured exactly."""
    values = np.array(values, float)
    zero, no = np.zeros(len(values)), np.zeros(len(values), bool)
    return Field(values, np.isfinite(values).sum(axis=1), zero, zero, no, no, zero, zero, zero + looks)


@pytest.mark.parametrize("looks", [1, 5])
@pytest.mark.parametrize("seed", range(20))
def test_the_verdict_is_hsus_with_bonferronis_critical_value(seed, looks):
    rng = np.random.default_rng(seed)
    rules = rng.integers(2, 7)
    values = rng.normal(rng.exponential(0.6, (rules, 1)), 0.3, (rules, 8))
    leader, *rivals = np.argsort(values.mean(axis=1))
    tests = [stats.ttest_rel(values[rival], values[leader], alternative="greater") for rival in rivals]
    lows = np.array([test.confidence_interval(1 - RISK / max(2, rules - 1) / looks).low for test in tests])
    wins = all(looks * test.pvalue < RISK / 2 for test in tests)

    found = contest(field(values, looks))
    assert found.order.tolist() == [leader, *rivals] and (found.verdict == "wins") == wins
    assert found.lead_at_most.max() == pytest.approx(0 if wins else -lows.min())
    assert found.may_be_best[rivals].tolist() == ((lows < 0) & (not wins)).tolist()


def test_unequal_seeds_are_paired_on_those_that_both_ran():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    truth = stats.ttest_rel(b[:3], a[:3], alternative="greater")
    assert gaps(field([a, np.where(np.arange(20) < 3, b, np.nan)]), 0, 1).p == pytest.approx([truth.pvalue])


def test_with_no_seed_in_common_the_smaller_sample_gives_the_degrees_of_freedom():
    values, is_first = np.random.default_rng(0).normal(size=20), np.arange(20) < 4
    t = stats.ttest_ind(values[4:], values[:4], equal_var=False).statistic
    found = gaps(field(np.where([is_first, ~is_first], values, np.nan)), 0, 1)
    assert found.p == pytest.approx([stats.t.sf(t, 3)])


def test_easier_seeds_do_not_make_a_leader():
    hardness = np.repeat([0.0, 3.0], 5)
    found = contest(field([hardness, np.where(hardness, np.nan, 0.5)]))
    assert (found.order.tolist(), found.verdict) == ([0, 1], "wins")
