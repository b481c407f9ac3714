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


@pytest.mark.parametrize(
    "counts", [(30, 30, 22, 30), (5, 5, 0, 5), (97, 100, 3, 5), (1900, 2000, 1850, 2000)]
)
def test_success_test_is_scipys_fisher(counts):
    k, n, j, m = counts
    assert success_test(*counts) == pytest.approx(
        stats.fisher_exact([[k, j], [n - k, m - j]], "greater").pvalue
    )


def test_holm_steps_down_within_each_family():
    p = pd.Series([0.04, 0.5, 0.01, 0.03, 0.02])
    family = pd.Series([0, 1, 0, 0, 1])
    np.testing.assert_allclose(holm(p, family), [0.06, 0.5, 0.03, 0.06, 0.04])
    np.testing.assert_allclose(holm(p, family, pd.Series([10] * 5)), [0.32, 1, 0.1, 0.27, 0.2])
