"""Outcomes for a measure at a fixed budget: a built-in error, or a problem's own."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.arguments import checked_at
from harness.columns import COSTS, RESERVED
from harness.description import Description
from harness.results import Results
from harness.statistics.attainment import SOUND, families_of, is_sound, outcomes, rounding_floors
from harness.statistics.grouping import groups, within
from harness.statistics.held_out import as_read
from harness.statistics.means import expected_of

_UNDER_TARGET = 1000
"""A negligible error is at least this many times under the target, so that small units hide nothing."""


def measures(results: Results) -> list[str]:
    """What the results can be ranked by: the costs to target, `error`, and every other recorded measure."""
    recorded = results.runs.select_dtypes("number").dropna(axis="columns", how="all")
    return [*COSTS, "error", *(name for name in recorded if name not in RESERVED)]


def with_choice(results: Results, by: str | None, at: str | None) -> Results:
    """The results with `by` and `at` in place of their own, or a ValueError if `by` was not recorded."""
    by = results.by if by is None else by
    is_known = by is None or (isinstance(by, str) and by in measures(results))
    if not is_known and results.runs.status.isin(SOUND).any():
        raise unknown_measure(by, measures(results))
    return dataclasses.replace(results, by=by, at=checked_at(results.at if at is None else at))


def unknown_measure(by: object, known: list[str]) -> ValueError:
    """The error for a measure that is not among those known."""
    from algorithms.parameters import suggest  # which loads Numba

    return ValueError(f"There is no measure '{by}' on these problems. {suggest(str(by), known)}")


def final_outcomes(
    results: Results, asked: bool = True, own: bool = True, tests: bool = True
) -> pd.DataFrame:
    """Outcomes for each problem's first of: the measure `asked` for, its `own`, and its error in `tests`."""
    runs, families = results.runs, families_of(results)
    tested = runs.family.map({name: next(iter(each.test_errors), "") for name, each in families.items()})
    tested = tested.where(is_sound(runs).groupby(runs.problem).transform("any"), "")
    choices = [pd.Series(results.by or "", runs.index)] * asked + [runs.ranked_by] * own + [tested] * tests
    found = outcomes(runs[:0], "", False, 0.0)
    for choice in choices if results.by not in COSTS else ():
        for measure in filter(None, choice.unique()):
            more = measure_outcomes(as_read(results, measure), families, measure)
            is_open = more.problem.isin(runs.problem[choice == measure]) & ~more.problem.isin(found.problem)
            found = pd.concat([found, more[is_open]]) if len(found) else more[is_open]
    return found


def final_means(results: Results, measure: str) -> pd.DataFrame:
    """A row per problem × rule with the `value` that `ranking` gives for any column of `runs` or `curves`."""
    found = measure_outcomes(as_read(results, measure), families_of(results), measure)
    means = expected_of(found, ["problem", "algorithm"], "measure", "basis", "sign", "unit")
    is_pooled = means.problem.map(found.groupby("problem").machine.nunique()) > 1
    value = (means.expected * means.sign).mask(is_pooled & np.isfinite(means.expected))
    return means.assign(value=value, geometric=means.unit.isna())


def measure_outcomes(runs: pd.DataFrame, families: Mapping[str, Description], measure: str) -> pd.DataFrame:
    """A row per run on the problems that have the measure, or on which every run broke down.

    Lower is better in `value`, which is the measure times its `sign`. A run with no value has not `reached`,
    and is charged its problem's worst. Where a problem's values are all positive they are compared by their
    ratios, and `unit` is NaN. Otherwise they are compared by differences, whose typical size is `unit`.
    """
    sound, problem = is_sound(runs).to_numpy(), groups(runs.problem)
    values, sign = np.where(sound, runs[measure].to_numpy(float), np.nan), np.ones(len(runs), int)
    is_kept = (within(np.fmax, problem, ~np.isnan(values)) == 1) | (within(np.fmax, problem, sound) == 0)
    for name, family in families.items():
        own, floor = (runs.family == name).to_numpy(), np.array(np.nan)
        if measure in family.higher_is_better:
            sign[own] = -1
        elif measure in ("error", family.error):
            floor = rounding_floors(runs)
        elif family.negligible_error and measure in (*family.test_errors[:1], family.validation_error):
            floor = np.fmin(family.negligible_error, runs.target.to_numpy(float) / _UNDER_TARGET)
        values = np.where(own & (values < floor), floor, values)
    values = sign * values
    finite = np.where(np.isfinite(values), values, np.nan)
    least, most = within(np.fmin, problem, finite), within(np.fmax, problem, finite)
    value = np.where(values < np.inf, np.maximum(values, least), most)
    size = pd.Series(np.where(value != 0, abs(value), np.nan)).groupby(problem).transform("median")
    unit = np.where(least <= 0, size.fillna(1.0), np.nan)
    return outcomes(runs, measure, (values < np.inf) & ~np.isnan(value), value, sign=sign, unit=unit)[is_kept]
