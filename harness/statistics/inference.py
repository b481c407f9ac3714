"""Intervals and tests, on arrays. They use scipy.special, which loads in a fraction of scipy.stats's time."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

LEVEL = 0.05
"""Every test is two-sided at this level, and every interval has the matching confidence."""
LEAST_SPREAD = 0.01
"""The least standard deviation assumed of a log ratio, so that seeds which agree give no certainty."""


def success_interval(successes: Any, trials: Any) -> tuple[np.ndarray, np.ndarray]:
    """The exact binomial interval of Clopper and Pearson."""
    k, n = np.asarray(successes, float), np.asarray(trials, float)
    low = np.where(k > 0, special.betaincinv(np.maximum(k, 1), n - k + 1, LEVEL / 2), 0.0)
    high = np.where(k < n, special.betaincinv(k + 1, np.maximum(n - k, 1), 1 - LEVEL / 2), 1.0)
    return low, high


def unseen_share(trials: Any) -> Any:
    """With 95% confidence, what so many trials never showed happens in at most this share of all."""
    return 1 - LEVEL ** (1 / trials)


def success_test(successes: int, trials: int, successes_other: int, trials_other: int) -> float:
    """Fisher's one-sided p-value that the first succeeds more often."""
    total = successes + successes_other
    ways = (math.comb(trials, k) * math.comb(trials_other, total - k) for k in range(successes, total + 1))
    return sum(ways) / math.comb(trials + trials_other, total)


def holm(p: pd.Series, family: pd.Series, tests: pd.Series | None = None) -> pd.Series:
    """Holm's adjusted p-values within each family. Of a family's `tests`, those not given count as p = 1."""
    rising = p.sort_values()
    groups = rising.groupby(family)
    remaining = (groups.transform("size") if tests is None else tests) - groups.cumcount()
    return (rising * remaining).reindex(rising.index).groupby(family).cummax().clip(upper=1).reindex(p.index)
