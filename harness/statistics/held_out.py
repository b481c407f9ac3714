"""Where each run is read: held-out measures at the checkpoint that was best on validation rows."""

import dataclasses

import numpy as np
import pandas as pd

from harness.results import COSTS, KEYS, Results
from harness.statistics.attainment import curve_rows, families_of, is_sound


def as_read(results: Results, measure: str) -> pd.DataFrame:
    """The runs, with that measure and their costs as they are at the checkpoint where it is read.

    That is the last, unless the measure is held out and the problem is `validated`, which it is if every
    finished run has a validation curve. Then it is the first with the least validation error. Held out are a
    family's errors on test and validation rows, and all measures of the problem's own. `cut_short` says that
    the budget ended at the best checkpoint.
    """
    runs, curves = results.runs.assign(validated=False, cut_short=False), results.curves
    runs[measure] = runs.get(measure, np.nan)  # a problem's own has no column if all its runs broke down
    for name, family in families_of(results).items():
        on_rows = (*family.test_errors, family.validation_error)
        is_held_out = measure in on_rows or (any(on_rows) and measure not in ("error", *family.errors))
        if not is_held_out or measure not in curves:
            continue
        start, stop = curve_rows(results)
        own, rows = (is_sound(runs) & (runs.family == name)).to_numpy() & (stop > start), stop - 1
        if results.at == "best" and family.validation_error in curves:
            sign = -1 if family.validation_error in family.higher_is_better else 1
            errors = (sign * curves[family.validation_error]).fillna(np.inf).to_numpy(float)
            for run in np.flatnonzero(own):
                rows[run] = start[run] + errors[start[run] : stop[run]].argmin()
            validated = own & ~runs.problem.isin(runs.problem[own & (errors[rows] == np.inf)]).to_numpy()
            rows = np.where(validated, rows, stop - 1)
            runs["validated"] |= validated
            runs["cut_short"] |= validated & (rows == stop - 1) & (rows > start) & ~runs.stopped_early
        for column in (measure, *COSTS):
            runs[column] = np.where(own, curves[column].to_numpy(float)[rows], runs[column])
    return runs


def best_checkpoints(results: Results) -> pd.DataFrame:
    """A row per run on a problem that has test rows: its costs and test errors at its best checkpoint.

    `measure` names the test error that decides, and `last` is its value at the end of the run. Without a
    validation curve, `validated` is false and the last checkpoint is read. `cut_short` says that the best
    checkpoint was the last that the budget allowed.
    """
    best, last = (dataclasses.replace(results, at=at) for at in ("best", "end"))
    parts = []
    for name, family in families_of(results).items():
        if family.test_errors:
            measure, *others = family.test_errors
            runs = as_read(best, measure).assign(measure=measure, last=as_read(last, measure)[measure])
            runs = runs.assign(**{other: as_read(best, other)[other] for other in others})
            values = ["last", *COSTS, *family.test_errors]
            runs[values] = runs[values].where(is_sound(runs), axis=0)
            is_tested = runs[measure].notna().groupby(runs.problem).transform("any") & (runs.family == name)
            runs["validated"] = runs.groupby("problem").validated.transform("any")
            parts.append(runs.loc[is_tested, [*KEYS, "measure", "validated", "cut_short", *values]])
    none = pd.DataFrame(columns=[*KEYS, "measure", "validated", "cut_short", "last", *COSTS])
    return pd.concat(parts, ignore_index=True) if parts else none
