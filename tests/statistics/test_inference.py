import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.statistics.inference import holm, success_interval, success_test


@pytest.mark.parametrize("trials", [1, 5, 30])
def test_success_intervals_are_scipys_exact_ones(trials):
    successes = np.arange(trials + 1)
    expected = [stats.binomtest(int(count), trials).proportion_ci() for count in successes]
    np.testing.assert_allclose(np.transpose(success_interval(successes, trials)), expected, atol=1e-9)


@pytest.mark.parametrize(("n", "m"), [(1, 1), (5, 5), (12, 5)])
def test_success_test_is_the_worst_case_over_all_shared_rates(n, m):
    k, j = np.indices((n + 1, m + 1)).reshape(2, -1)
    rate = (k + j) / (n + m)
    z = np.abs(k / n - j / m) / np.sqrt(np.maximum(rate * (1 - rate), 1e-9) * (1 / n + 1 / m))
    rates = np.linspace(0, 1, 1001)[:, None]
    chances = stats.binom.pmf(k, n, rates) * stats.binom.pmf(j, m, rates)
    worst = np.array([chances[:, z >= each - 1e-9].sum(axis=1).max() for each in z])
    np.testing.assert_allclose(success_test(k, 0 * k + n, j, 0 * j + m), worst, rtol=1e-3)


@pytest.mark.parametrize("counts", [(30, 30, 22, 30), (5, 5, 0, 5), (97, 100, 3, 5), (10, 50, 11, 20)])
def test_success_test_is_scipys_barnard(counts):
    k, n, j, m = counts
    assert success_test(*counts) == pytest.approx(
        stats.barnard_exact([[k, j], [n - k, m - j]]).pvalue, rel=0.1
    )


def test_many_seeds_take_the_normal_limit():
    truth = stats.chi2_contingency([[280, 250], [20, 50]], correction=False).pvalue
    assert success_test(280, 300, 250, 300) == pytest.approx(truth)


def test_holm_steps_down_within_each_family():
    p = pd.Series([0.04, 0.5, 0.01, 0.03, 0.02])
    family = pd.Series([0, 1, 0, 0, 1])
    np.testing.assert_allclose(holm(p, family), [0.06, 0.5, 0.03, 0.06, 0.04])
    np.testing.assert_allclose(holm(p, family, pd.Series([10] * 5)), [0.32, 1, 0.1, 0.27, 0.2])
