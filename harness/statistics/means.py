"""The one figure that stands for a rule's outcomes: it orders tables, is shown, and is tested."""

import numpy as np
import pandas as pd

from harness.statistics.contest import has_figure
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


def expected_of(outcomes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """For each group of outcomes, of which `algorithm` is one key, the success rate and the `expected` value.

    That is the geometric mean, or the plain mean of outcomes that have a `unit`. `mean` is the same on the
    scale of `bracket`, and stays finite however seldom the rule succeeds.
    """
    scaled = outcomes[[*by, "reached", "unit"]].assign(scaled=bracket(outcomes)[2])
    found = scaled.groupby(by, sort=False).agg(
        seeds=("reached", "size"),
        reached=("reached", "sum"),
        mean=("scaled", "mean"),
        spread=("scaled", "std"),
        unit=("unit", "first"),
    )
    found = found.astype({"reached": int}).reset_index()
    found["success"] = found.reached / found.seeds
    found["success_low"], found["success_high"] = success_interval(found.reached, found.seeds)
    best = found.groupby([key for key in by if key != "algorithm"]).success.transform("max")
    is_ranked, unit = has_figure(found.success.to_numpy(), best.to_numpy()), found.pop("unit")
    with np.errstate(over="ignore"):
        value, spread = (np.exp(found[x]).where(unit.isna(), found[x] * unit) for x in ("mean", "spread"))
    # Through a logarithm and back, a count such as 1,797 would come out a hair off.
    value = np.array([float(f"{each:.13g}") if abs(each) > 10 * TINY else 0.0 for each in value], float)
    return found.assign(expected=np.where(is_ranked, value, np.inf), spread=spread.where(is_ranked))


def geometric_means(values: pd.DataFrame, by: list[pd.Series] | np.ndarray) -> pd.DataFrame:
    """For each group and column, of the positive values."""
    return np.exp(np.log(values.where(values > 0).astype(float)).groupby(by, sort=False).mean())
