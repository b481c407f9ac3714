"""Outcomes for a measure at the end of the budget: a built-in error, or a problem's own."""

import numpy as np
import pandas as pd

from harness.columns import COSTS, RESERVED
from harness.results import Results
from harness.statistics.attainment import SOUND, families_of, is_sound, outcomes, rounding_floors


def measures(results: Results) -> list[str]:
    """What the results can be ranked by: the costs to target, `error`, and every other recorded measure."""
    runs = results.runs
    recorded = runs.select_dtypes("number").dropna(axis="columns", how="all")
    return [*COSTS, "error", *(name for name in recorded if name not in RESERVED)]


def chosen_measure(results: Results, by: str | None) -> str | None:
    """`by`, or else the results' own, or a ValueError if it was not recorded."""
    by = results.by if by is None else by
    is_known = by is None or (isinstance(by, str) and by in measures(results))
    if not is_known and len(results.runs) and results.runs.status.isin(SOUND).any():
        raise unknown_measure(by, measures(results))
    return by


def own_measures(runs: pd.DataFrame) -> dict[str, str]:
    """For each problem that names one, the final measure that ranks its rules unless another is asked for."""
    named = runs[runs.ranked_by != ""]
    return dict(zip(named.problem, named.ranked_by, strict=True))


def deciding_outcomes(results: Results, by: str | None = None) -> pd.DataFrame | None:
    """`final_outcomes` by that measure, and on the problems that lack it by their own. None if neither."""
    parts = [final_outcomes(results, by)] if by else []
    own = own_measures(results.runs[~results.runs.problem.isin(parts[0].problem if by else [])])
    for measure in dict.fromkeys(own.values()):
        found = final_outcomes(results, measure)
        parts += [found] if len(found := found[found.problem.map(own) == measure]) else []
    return pd.concat(parts) if parts else None


def unknown_measure(by: object, known: list[str]) -> ValueError:
    """The error for a measure that is not among those known."""
    from algorithms.parameters import suggest  # which loads Numba

    return ValueError(f"There is no measure '{by}' on these problems. {suggest(str(by), known)}")


def final_outcomes(results: Results, measure: str, values: pd.Series | None = None) -> pd.DataFrame:
    """A row per run on the problems that have the measure. `values`, one for each run, replace its column.

    Lower is better in `value`, which is the measure times its `sign`. A run with no value has not `reached`,
    and is charged its problem's worst. Where a problem's values are all positive they are compared by their
    ratios, and `unit` is NaN. Otherwise they are compared by differences, whose typical size is `unit`.
    """
    runs, families = results.runs, families_of(results)
    sound, problems = is_sound(runs), runs.problem
    if values is None:  # a problem's own measure has no column if all its runs broke down
        values = runs.get(measure, pd.Series(np.nan, runs.index))
    values = values.astype(float).where(sound)
    has_measure = values.notna().groupby(problems).transform("any")
    all_broke = ~sound.groupby(problems).transform("any")

    sign = runs.family.map(
        {name: -1 if measure in each.higher_is_better else 1 for name, each in families.items()}
    )
    is_main = runs.family.isin([name for name, each in families.items() if measure in ("error", each.error)])
    values = (sign * values).mask(is_main, values.clip(lower=rounding_floors(runs)))
    finite = values.where(np.isfinite(values)).groupby(problems)
    least, most = finite.transform("min"), finite.transform("max")
    value = values.where(values < np.inf, most).mask(values == -np.inf, least)
    size = value.abs().where(value != 0).groupby(problems).transform("median")
    unit = size.fillna(1.0).where(least <= 0)
    reached = (values < np.inf) & value.notna()
    found = outcomes(runs, measure, reached=reached, value=value, lower=value, sign=sign, unit=unit)
    return found[has_measure | all_broke]
