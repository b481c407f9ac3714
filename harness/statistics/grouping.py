"""Grouping by numbers, in NumPy. A report groups small tables hundreds of times, at which pandas is slow."""

from typing import Any

import numpy as np
import pandas as pd


def groups(*keys: Any) -> np.ndarray:
    """A number for each row, which it shares with the rows that have the same keys: 0 for the first."""
    group = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        group = pd.factorize(group * len(group) + pd.factorize(key, use_na_sentinel=False)[0])[0]
    return group


def extreme(combine: np.ufunc, group: np.ndarray, values: Any) -> np.ndarray:
    """For each group, the `np.fmin` or `np.fmax` of its values."""
    found = np.full(group.max(initial=-1) + 1, np.nan)
    combine.at(found, group, np.asarray(values, float))
    return found


def within(combine: np.ufunc, group: np.ndarray, values: Any) -> np.ndarray:
    """For each row, the same of its group."""
    return extreme(combine, group, values)[group]


@np.errstate(divide="ignore", invalid="ignore")
def moments(group: np.ndarray, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean and standard deviation, less its NaNs."""
    values = np.asarray(values, float)
    has_value = ~np.isnan(values)
    count = np.bincount(group, has_value)
    mean = np.bincount(group, np.where(has_value, values, 0)) / count
    mean = np.clip(mean, extreme(np.fmin, group, values), extreme(np.fmax, group, values))  # against rounding
    squares = np.bincount(group, np.where(has_value, values - mean[group], 0) ** 2)
    return mean, np.sqrt(squares / np.maximum(count - 1, 0))
