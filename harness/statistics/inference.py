"""Intervals and tests, on arrays. They use scipy.special, which loads in a fraction of scipy.stats's time."""

import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.05
"""Every test is two-sided at this level, and every interval has the matching confidence."""
LEAST_SPREAD = 0.01
"""The least standard deviation assumed of a log ratio, so that seeds which agree give no certainty."""
_LARGEST_EXACT = 40_000
"""Barnard's test sums over every possible table. With more than this, its normal limit serves."""


def success_interval(successes: Any, trials: Any) -> tuple[np.ndarray, np.ndarray]:
    """The exact binomial interval of Clopper and Pearson."""
    k, n = np.asarray(successes, float), np.asarray(trials, float)
    low = np.where(k > 0, special.betaincinv(np.maximum(k, 1), n - k + 1, LEVEL / 2), 0.0)
    high = np.where(k < n, special.betaincinv(k + 1, np.maximum(n - k, 1), 1 - LEVEL / 2), 1.0)
    return low, high


def success_test(successes: Any, trials: Any, successes_other: Any, trials_other: Any) -> np.ndarray:
    """Barnard's two-sided p-value that two success rates differ."""
    k, n, j, m = np.array([successes, trials, successes_other, trials_other], int).reshape(4, -1)
    z = _wald(k, n, j, m)
    p = 2 * special.ndtr(-z)
    for sizes in np.unique([n, m], axis=1).T.tolist():
        own = (n == sizes[0]) & (m == sizes[1]) & (z > 0)
        if own.any() and sizes[0] * sizes[1] <= _LARGEST_EXACT:
            p[own] = _barnard(*sizes)[k[own], j[own]]
    return p


def _wald(k: np.ndarray, n: Any, j: np.ndarray, m: Any) -> np.ndarray:
    rate = (k + j) / (n + m)
    return np.abs(k / n - j / m) / np.sqrt(np.maximum(rate * (1 - rate), 1e-30) * (1 / n + 1 / m))


@functools.lru_cache(maxsize=256)
def _barnard(n: int, m: int) -> np.ndarray:
    """The p-value of each pair of counts: the greatest chance of one as extreme, over all shared rates.

    SciPy's `barnard_exact` takes one table at a time, and rounding makes it drop tables that tie.
    """
    k, j = np.indices((n + 1, m + 1)).reshape(2, -1)
    z = _wald(k, n, j, m)
    order = np.argsort(-z)
    rates = np.sin(np.linspace(0.005, np.pi / 4, 160))[:, None] ** 2
    chances = _binomial(n, rates)[:, k[order]] * _binomial(m, rates)[:, j[order]]
    as_extreme = np.searchsorted(-z[order], 1e-9 - z) - 1
    return np.minimum(chances.cumsum(axis=1).max(axis=0)[as_extreme], 1).reshape(n + 1, m + 1)


def _binomial(trials: int, rates: np.ndarray) -> np.ndarray:
    return np.diff(special.bdtr(np.arange(trials + 1), trials, rates), prepend=0)


def bracketed_t(draws: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The mean of a quantity that each draw knows only within a bracket, for each group of draws.

    A draw has `recorded`, the bracket's `least`, `middle` and `most`, and `rounding`, the variance that the
    bracket alone would give. The interval is Student's on the middles, widened to hold the mean bracket.
    A single draw has no interval.
    """
    groups = draws.groupby(by, sort=False)
    found = groups[["recorded", "least", "middle", "most", "rounding"]].mean()
    found["seeds"] = groups.size()
    variance = np.maximum(groups.middle.var(), np.maximum(found.rounding, LEAST_SPREAD**2))
    found["standard_error"] = np.sqrt(variance / found.seeds)
    counts, places = np.unique(found.seeds, return_inverse=True)
    reach = special.stdtrit(counts - 1, 1 - LEVEL / 2)[places] * found.standard_error
    found["low"] = np.minimum(found.middle - reach, found.least)
    found["high"] = np.maximum(found.middle + reach, found.most)
    return found


def holm(p: pd.Series, family: pd.Series, tests: pd.Series | None = None) -> pd.Series:
    """Holm's adjusted p-values within each family. Of a family's `tests`, those not given count as p = 1."""
    rising = p.sort_values()
    groups = rising.groupby(family)
    remaining = (groups.transform("size") if tests is None else tests) - groups.cumcount()
    return (rising * remaining).reindex(rising.index).groupby(family).cummax().clip(upper=1).reindex(p.index)
