"""Outcomes for a measure at a fixed budget: a built-in error, or a problem's own."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.columns import COSTS, RESERVED
from harness.description import Description
from harness.results import Results, checked_at
from harness.statistics.attainment import SOUND, families_of, is_sound, outcomes, rounding_floors
from harness.statistics.held_out import as_read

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
    found = outcomes(runs[:0], "", reached=False, value=0.0, lower=0.0)
    for choice in choices if results.by not in COSTS else ():
        for measure in filter(None, choice.unique()):
            more = measure_outcomes(as_read(results, measure), families, measure)
            is_open = more.problem.isin(runs.problem[choice == measure]) & ~more.problem.isin(found.problem)
            found = pd.concat([found, more[is_open]]) if len(found) else more[is_open]
    return found


def measure_outcomes(runs: pd.DataFrame, families: Mapping[str, Description], measure: str) -> pd.DataFrame:
    """A row per run on the problems that have the measure, or on which every run broke down.

    Lower is better in `value`, which is the measure times its `sign`. A run with no value has not `reached`,
    and is charged its problem's worst. Where a problem's values are all positive they are compared by their
    ratios, and `unit` is NaN. Otherwise they are compared by differences, whose typical size is `unit`.
    """
    sound, problems = is_sound(runs), runs.problem
    values = runs[measure].astype(float).where(sound)
    has_measure = values.notna().groupby(problems).transform("any")
    all_broke = ~sound.groupby(problems).transform("any")

    sign = pd.Series(1, runs.index)
    for name, family in families.items():
        own = runs.family == name
        if measure in family.higher_is_better:
            sign = sign.mask(own, -1)
        elif measure in ("error", family.error):
            values = values.clip(lower=rounding_floors(runs).where(own))
        elif family.negligible_error and measure in (*family.test_errors[:1], family.validation_error):
            values = values.clip(
                lower=np.fmin(family.negligible_error, runs.target / _UNDER_TARGET).where(own)
            )
    values = sign * values
    finite = values.where(np.isfinite(values)).groupby(problems)
    least, most = finite.transform("min"), finite.transform("max")
    value = values.where(values < np.inf, most).mask(values == -np.inf, least)
    size = value.abs().where(value != 0).groupby(problems).transform("median")
    unit = size.fillna(1.0).where(least <= 0)
    reached = (values < np.inf) & value.notna()
    found = outcomes(runs, measure, reached=reached, value=value, lower=value, sign=sign, unit=unit)
    return found[has_measure | all_broke]
