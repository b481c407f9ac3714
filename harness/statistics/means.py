"""The one figure that stands for a rule's outcomes: it orders tables, is shown, and is tested."""

from typing import Any

import numpy as np
import pandas as pd

from harness.statistics.contest import has_figure
from harness.statistics.grouping import groups, moments, within
from harness.statistics.inference import success_interval

TINY = 1e-300
"""What stands for zero in a logarithm."""


@np.errstate(divide="ignore")
def bracket(outcomes: pd.DataFrame) -> tuple[np.ndarray, ...]:
    """The least, middle and most that each outcome can be: in its `unit`, or else as logarithms.

    A target met at the first checkpoint has no least cost, and its middle is the cost recorded.
    """
    value, lower, unit = (outcomes[name].to_numpy(float) for name in ("value", "lower", "unit"))
    most = np.log(np.maximum(value, TINY))
    least = np.where(value == 0, most, np.log(np.abs(lower)))
    middle = np.where(np.isinf(least), most, (least + most) / 2)
    return tuple(np.where(np.isnan(unit), logs, value / unit) for logs in (least, middle, most))


@np.errstate(all="ignore")
def expected_of(outcomes: pd.DataFrame, by: list[str], *kept: str) -> pd.DataFrame:
    """For each group of outcomes, of which `algorithm` is one key, the success rate and the `expected` value.

    That is the geometric mean, or the plain mean of outcomes that have a `unit`. `mean` is the same on the
    scale of `bracket`, and stays finite however seldom the rule succeeds. `kept` columns are those of each
    group's first outcome.
    """
    group, scaled = groups(*(outcomes[key] for key in by)), bracket(outcomes)[2]
    first = outcomes[list(dict.fromkeys([*by, *kept, "unit"]))].iloc[np.unique(group, return_index=True)[1]]
    seeds, reached = np.bincount(group), np.bincount(group, outcomes.reached.to_numpy(float)).astype(int)
    (mean, deviation), success, unit = moments(group, scaled), reached / seeds, first.unit.to_numpy(float)
    is_ranked = has_figure(
        success, within(np.fmax, groups(*(first[k] for k in by if k != "algorithm")), success)
    )
    value, spread = np.where(np.isnan(unit), np.exp([mean, deviation]), unit * [mean, deviation])
    # Through a logarithm and back, a count such as 1,797 would come out a hair off.
    value = np.array([float(f"{each:.13g}") if abs(each) > 10 * TINY else 0.0 for each in value], float)
    low, high = success_interval(reached, seeds)
    return pd.DataFrame(
        {
            **{key: first[key].array for key in (*by, *kept)},
            "seeds": seeds,
            "reached": reached,
            "mean": mean,
            "spread": np.where(is_ranked, spread, np.nan),
            "success": success,
            "success_low": low,
            "success_high": high,
            "expected": np.where(is_ranked, value, np.inf),
        }
    )


@np.errstate(all="ignore")
def geometric_mean(group: np.ndarray, values: Any) -> np.ndarray:
    """For each group, of its positive values."""
    values = np.asarray(values, float)
    return np.exp(moments(group, np.where(values > 0, np.log(values), np.nan))[0])
