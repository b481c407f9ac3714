"""Ratios and tests between two rules' outcomes. Seeds that both ran are paired, and the rest count too."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from harness.statistics.inference import LEAST_SPREAD, LEVEL, success_test

TINY = 1e-300
"""What stands for zero in a logarithm."""
_ROUNDING = 1e-9
"""Means that differ by less than this are equal."""


def log_bracket(value: pd.Series, lower: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The logarithms of the least, middle and most that each outcome can be.

    A target met at the first checkpoint has no least cost, and its middle is the cost recorded.
    """
    most = np.log(np.maximum(value.to_numpy(float), TINY))
    with np.errstate(divide="ignore"):
        least = np.where(value.to_numpy(float) == 0, most, np.log(lower.to_numpy(float)))
    return least, np.where(np.isinf(least), most, (least + most) / 2), most


def bracket(outcomes: pd.DataFrame) -> tuple[np.ndarray, ...]:
    """As `log_bracket`, but an outcome that has a `unit` is given in that, to compare differences."""
    logs = log_bracket(outcomes.value.abs(), outcomes.lower.abs())
    return tuple(np.where(outcomes.unit.isna(), each, outcomes.value / outcomes.unit) for each in logs)


def differences(outcomes: pd.DataFrame, entry: np.ndarray, first: Any, second: Any) -> pd.DataFrame:
    """A row for each pair of entries, with the second's mean less the first's, on the scale of `bracket`.

    `entry` numbers each outcome's rule and contest from 0. The difference is `recorded` at the checkpoints,
    is estimated by `middle` with a `standard_error` and degrees of `freedom`, and lies from `least` to `most`
    for all that the checkpoints say. `shared` counts the paired seeds, and `apart` says that different
    commands made the two's runs. `overhead` is a mean share of each one's times. A pair is `busy` if any
    outcome of either is.
    """
    first, second = np.asarray(first, int), np.asarray(second, int)
    least, middle, most = bracket(outcomes)
    runs = outcomes[["reached", "sweep", "unit", "busy"]].assign(
        least=least, middle=middle, most=most, step=2 * (most - middle), rounding=(most - middle) ** 2 / 3
    )
    runs["overhead"] = (outcomes.overhead / outcomes.value).fillna(0.0)
    groups = runs.astype(float).groupby(entry)
    each = groups.mean().assign(seeds=groups.size(), reached=groups.reached.sum().astype(int))
    each["variance"] = groups.middle.var()
    # Where the seeds scatter over several checkpoints, the errors of rounding to one average out.
    is_scattered = (each.variance >= each.step**2) & (groups.least.min() > -np.inf)
    each["least"] = each.least.where(groups.least.min() > -np.inf, -np.inf).mask(is_scattered, each.middle)
    each["highest"] = each.most.mask(is_scattered, each.middle)
    own, other = each.iloc[first].reset_index(drop=True), each.iloc[second].reset_index(drop=True)

    found = own[["seeds", "reached", "unit", "overhead"]].join(
        other[["seeds", "reached", "overhead"]].add_suffix("_other")
    )
    found["busy"] = own.busy + other.busy > 0
    found["recorded"], found["middle"] = other.most - own.most, other.middle - own.middle
    found["least"] = np.minimum(other.least - own.highest, found.recorded)
    found["most"] = np.maximum(other.highest - own.least, found.recorded)
    middles, sweeps = _by_seed(outcomes, entry, middle, runs.sweep.to_numpy(float))
    found["shared"], variance, found["freedom"] = _variance(own, other, middles[first], middles[second])
    floor = np.maximum(
        own.rounding / own.seeds + other.rounding / other.seeds,
        LEAST_SPREAD**2 / np.minimum(own.seeds, other.seeds),
    )
    found["standard_error"] = np.sqrt(np.maximum(variance, floor))
    # The seeds that the standard error rests on: those of a rule that hardly varies do not matter.
    effective = (own.variance + other.variance) / (own.variance / own.seeds + other.variance / other.seeds)
    found["effective_seeds"] = effective.round().fillna(np.minimum(own.seeds, other.seeds))
    found["apart"] = (abs(sweeps[first] - sweeps[second]) > 0).any(axis=1) | (
        abs(own.sweep - other.sweep) > _ROUNDING
    )
    return found


def _by_seed(outcomes: pd.DataFrame, entry: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """For each column, a row for each entry, in which a problem's seed on one machine has one place."""
    blocks = outcomes.groupby(["problem", "seed", "machine"], sort=False).ngroup()
    place = blocks.groupby(outcomes.problem.to_numpy()).rank(method="dense").to_numpy(int) - 1
    tables = np.full((len(columns), entry.max(initial=-1) + 1, place.max(initial=0) + 1), np.nan)
    tables[:, entry, place] = columns
    return tables


def _variance(
    own: pd.DataFrame, other: pd.DataFrame, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The seeds shared, the variance of a difference of means, and Satterthwaite's degrees of freedom.

    It is the paired t where all seeds are shared, and Welch's where none is.
    """
    n, m = own.seeds.to_numpy(), other.seeds.to_numpy()
    terms = b / m[:, None] - a / n[:, None]
    shared = (~np.isnan(terms)).sum(axis=1)
    paired = np.where(shared > 1, shared, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = np.nansum((terms - (np.nansum(terms, axis=1) / shared)[:, None]) ** 2, axis=1)
        parts = np.array(
            [
                np.where(paired > 0, squares * paired / (paired - 1), 0.0),
                own.variance * (n - paired) / n**2,
                other.variance * (m - paired) / m**2,
            ]
        )
        variance, fewest = parts.sum(axis=0), np.minimum(n, m) - 1
        freedom = variance**2 / (parts**2 / [np.maximum(paired - 1, 1), n - 1, m - 1]).sum(axis=0)
    most = np.where(paired > 0, np.maximum(n, m) - 1, n + m - 2)
    return shared, variance, np.where(variance > 0, np.minimum(freedom, most), fewest)


def tested(
    found: pd.DataFrame, margin: Any, level: float = LEVEL, looks: Any = 1, exact: Any = False
) -> pd.DataFrame:
    """`differences`, with a test that each is beyond the margin, or that the two differ in success.

    `p` and the interval, from `low` to `high`, allow for so many `looks` at the data, and for the second test
    where there are misses. `favours` is 1 if the evidence is for the first and −1 if for the second,
    `by_success` says that success gave it, and `significant` that it meets the `level`.
    `exact` pairs need no test, and `busy` pairs give no evidence at all.
    """
    lead = np.sign(found.reached * found.seeds_other - found.reached_other * found.seeds)
    has_misses = found.reached + found.reached_other < found.seeds + found.seeds_other
    tests = np.where(has_misses, 2, 1) * looks
    is_resolved = (found.least > margin + _ROUNDING) | (found.most < -margin - _ROUNDING)
    t = (found.middle.abs() - margin) / found.standard_error
    p_ratio = np.where(is_resolved & t.notna(), 2 * special.stdtr(found.freedom, -t), 1.0)
    p_success = success_test(found.reached, found.seeds, found.reached_other, found.seeds_other)
    p_ratio = np.where(exact, ~is_resolved, tests * p_ratio)
    p_success = np.where(exact, lead == 0, tests * p_success)
    # A clear difference in success outweighs one in cost.
    agree = (p_ratio < level) & (np.sign(found.middle) == lead)
    by_success = np.where(p_success < level, ~agree, (p_success < p_ratio) & (lead != 0))
    p = np.minimum(1.0, np.where(by_success, p_success, np.minimum(p_ratio, p_success)))
    reach = np.where(exact, 0.0, special.stdtrit(found.freedom, 1 - LEVEL / tests / 2) * found.standard_error)
    return found.assign(
        low=np.minimum(found.middle - reach, found.least).mask(found.busy),
        high=np.maximum(found.middle + reach, found.most).mask(found.busy),
        p=np.where(exact | found.busy, np.nan, p),
        significant=(p < level) & ~found.busy,
        by_success=by_success & ~found.busy,
        favours=np.sign(np.where(by_success, lead, found.middle.fillna(0))).astype(int),
        level=level / tests,
        reach=reach,
    )


def in_own_units(found: pd.DataFrame) -> pd.DataFrame:
    """`tested` pairs with a `ratio`, or a `difference` where they have a `unit`, and its interval."""
    is_ratio = found.unit.isna()
    with np.errstate(over="ignore"):
        ends = {end: np.exp(found[end]).where(is_ratio, found[end] * found.unit) for end in ("low", "high")}
        found = found.assign(
            ratio=np.exp(found.recorded).where(is_ratio), difference=found.recorded * found.unit, **ends
        )
    found.loc[found.reached + found.reached_other == 0, ["ratio", "difference", "low", "high"]] = np.nan
    return found
