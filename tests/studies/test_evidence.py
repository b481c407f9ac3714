import numpy as np
import pytest
from scipy import stats

from harness.studies.evidence import estimate, median, median_interval, reliably, verdict


@pytest.mark.parametrize("seeds", [1, 5, 12, 13, 30, 100])
def test_reliability_is_the_exact_binomial_test(seeds):
    for passes in range(seeds + 1):
        interval = stats.binomtest(passes, seeds).proportion_ci()
        expected = True if interval.low > 0.75 else False if interval.high < 0.75 else None
        assert reliably(np.arange(seeds) < passes) is expected


@pytest.mark.parametrize(
    ("as_made", "narrower", "expected"),
    [
        (True, False, "holds"),
        (True, True, "holds"),
        (False, True, "holds only if dry"),
        (None, True, "holds if dry"),
        (False, False, "fails"),
        (False, None, "unclear"),
        (None, False, "unclear"),
        (None, None, "unclear"),
    ],
)
def test_verdicts(as_made, narrower, expected):
    assert verdict(as_made, narrower, "if dry") == expected


@pytest.mark.parametrize("seeds", [6, 7, 30, 31, 100])
def test_the_interval_is_the_narrowest_that_covers_the_median(seeds):
    middle, low, high = median_interval(np.random.default_rng(0).permutation(seeds).astype(float))
    assert middle == (seeds - 1) / 2 == (low + high) / 2
    assert stats.binom.cdf(low, seeds, 0.5) <= 0.025 < stats.binom.cdf(low + 1, seeds, 0.5)


def test_too_few_seeds_have_no_interval():
    assert estimate(np.array([1.0, 2, 3, 4, 5])) == "3"
    assert estimate(np.arange(1.0, 31)) == "15.5 (10 to 21)"


def test_diverged_runs_are_the_worst_and_are_shown():
    values = np.array([1, 2, 3, np.nan, np.nan])
    assert median(values) == "3 (2 of 5 diverged)"
    assert median(values, worst=0) == "1 (2 of 5 diverged)"
    assert estimate(np.full(30, np.nan)) == "∞ (30 of 30 diverged)"
