"""Ratios and tests between two sets of outcomes, paired by seed."""

from typing import Any

import numpy as np
import pandas as pd

from harness.statistics.inference import beyond_margin, bracketed_t, success_test

_TINY = 1e-300


def log_bracket(value: pd.Series, lower: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The logarithms of the least, middle and most that each outcome can be.

    A target met at the first checkpoint has no least cost, and its middle is the cost recorded.
    """
    most = np.log(np.maximum(value.to_numpy(float), _TINY))
    with np.errstate(divide="ignore"):
        least = np.where(value.to_numpy(float) == 0, most, np.log(lower.to_numpy(float)))
    return least, np.where(np.isinf(least), most, (least + most) / 2), most


def bracket(outcomes: pd.DataFrame, side: str = "") -> tuple[np.ndarray, ...]:
    """As `log_bracket`, but an outcome that has a `unit` is given in that, to compare differences."""
    value, lower = outcomes[f"value{side}"], outcomes[f"lower{side}"]
    if "unit" not in outcomes:
        return log_bracket(value, lower)
    logs = log_bracket(value.abs(), lower.abs())
    return tuple(np.where(outcomes.unit.isna(), each, value / outcomes.unit) for each in logs)


def paired(pairs: pd.DataFrame, by: list[str], margins: dict[str, float]) -> pd.DataFrame:
    """Compare outcomes with those in the columns that end in `_other`, in groups that include `measure`.

    `ratio` is the geometric mean of other / own, with the interval from `low` to `high`. `p` tests that it is
    beyond the measure's margin, or that the two differ in success; `favours` is 1 if the evidence is for own
    and −1 if for other. `by_success` says that success gave the evidence. Outcomes with a `unit` have no
    ratio: the interval is that of `difference`, the mean of other − own.
    """
    least, middle, most = bracket(pairs)
    other_least, other_middle, other_most = bracket(pairs, "_other")
    # A miss is never cheaper than what it is paired with, however little its budget costs.
    floor = np.where(pairs.reached_other, -np.inf, 0.0)
    ceiling = np.where(pairs.reached, np.inf, 0.0)

    def settle(log_ratio: Any) -> np.ndarray:
        return np.clip(np.where(np.isnan(log_ratio), 0.0, log_ratio), floor, ceiling)

    draws = pairs[by].assign(
        recorded=settle(other_most - most),
        least=settle(other_least - most),
        middle=settle(other_middle - middle),
        most=settle(other_most - least),
        rounding=np.nan_to_num((most - middle) ** 2 + (other_most - other_middle) ** 2) / 3,
    )
    means = bracketed_t(draws, by)
    found = pairs.groupby(by, sort=False)[["reached", "reached_other"]].sum()
    found.insert(0, "seeds", means.seeds)
    with np.errstate(over="ignore"):
        found[["ratio", "low", "high"]] = np.exp(means[["recorded", "low", "high"]].to_numpy())
    if "unit" in pairs:
        unit = pairs.groupby(by, sort=False).unit.first()
        found["difference"], found["ratio"] = means.recorded * unit, found.ratio.where(unit.isna())
        for end in ("low", "high"):
            found[end] = found[end].where(unit.isna(), means[end] * unit)
    estimates = found.columns.intersection(["ratio", "difference", "low", "high"])
    found.loc[found.reached + found.reached_other == 0, estimates] = np.nan

    margin = np.log1p([margins.get(measure, 0.0) for measure in found.index.get_level_values("measure")])
    lead = found.reached - found.reached_other
    p_ratio, p_success = beyond_margin(means, margin), success_test(lead, found.seeds)
    tests = np.where(found.reached + found.reached_other < 2 * found.seeds, 2, 1)
    found["p"] = np.minimum(1.0, tests * np.minimum(p_ratio, p_success))
    found["by_success"] = p_success < p_ratio
    found["favours"] = np.sign(np.where(found.by_success, lead, means.middle)).astype(int)
    return found.reset_index()
