"""Errors on held-out rows, each read at the checkpoint that was best on other held-out rows."""

import numpy as np
import pandas as pd

from harness.results import COSTS, KEYS, Results
from harness.statistics.attainment import curve_rows, families_of, is_sound
from harness.statistics.finals import final_outcomes
from harness.statistics.standing import RULE, Standings, final_standings

_UNDER_TARGET = 1000
"""A negligible error is at least this many times under the target, so that small units hide nothing."""


def best_checkpoints(results: Results) -> pd.DataFrame:
    """A row per run on a problem that has test rows: its costs and test errors at its best checkpoint.

    `measure` names the test error that decides, and `last` is its value at the end of the run. The best
    checkpoint is the first with the least validation error. Where any finished run of a problem has no
    validation curve, `validated` is false, and all are read at their last checkpoint. In contests, values
    under `floor` count as that.
    """
    found = _at_best(results)
    return found[found.measure != ""].reset_index(drop=True)


def _at_best(results: Results) -> pd.DataFrame:
    """As `best_checkpoints`, for every run. Without test rows, its `measure` is empty."""
    runs, curves, (start, stop) = results.runs, results.curves, curve_rows(results)
    found = runs[KEYS].assign(measure="", validated=False, last=np.nan, floor=-np.inf)
    sound = is_sound(runs).to_numpy() & (stop > start)
    for name, family in families_of(results).items():
        if not family.test_errors or family.test_errors[0] not in curves:
            continue
        own, measure = sound & (runs.family == name).to_numpy(), family.test_errors[0]
        sign = -1 if family.validation_error in family.higher_is_better else 1
        validation = sign * curves.reindex(columns=[family.validation_error]).to_numpy(float)[:, 0]
        validation = np.where(np.isnan(validation), np.inf, validation)
        best = stop - 1
        for run in np.flatnonzero(own):
            best[run] = start[run] + validation[start[run] : stop[run]].argmin()
        validated = ~runs.problem.isin(runs.problem[own & (validation[best] == np.inf)]).to_numpy()
        best = np.where(validated, best, stop - 1)
        for column in curves.columns.intersection([*COSTS, *family.test_errors]):
            found.loc[own, column] = curves[column].to_numpy(float)[best[own]]
        found.loc[own, "last"] = curves[measure].to_numpy(float)[stop[own] - 1]
        if family.negligible_error:
            found.loc[own, "floor"] = np.fmin(family.negligible_error, runs.target[own] / _UNDER_TARGET)
        if own.any():
            tested = runs.problem.isin(runs.problem[own & found[measure].notna().to_numpy()]).to_numpy()
            found.loc[tested, "measure"], found.loc[tested, "validated"] = measure, validated[tested]
    return found


def held_out_standings(results: Results) -> Standings | None:
    """The contest on held-out error, on the problems that have test rows; None if none has."""
    found = _at_best(results)
    finals = []
    for measure in found.measure[found.measure != ""].unique():
        own = found.measure == measure
        outcomes = final_outcomes(results, measure, found[measure].clip(lower=found.floor).where(own))
        finals.append(outcomes[outcomes.problem.isin(found.problem[own])])
    return _on_equal_seeds(results.runs, pd.concat(finals, ignore_index=True)) if finals else None


def _on_equal_seeds(runs: pd.DataFrame, finals: pd.DataFrame) -> Standings:
    """The contest on as many seeds as every rule has that is not clearly behind.

    A seed may choose the test rows, so that means over different seeds differ by more than their rules do.
    """
    place = finals.groupby(RULE).seed.rank()
    contenders = finals.groupby(RULE).size()
    counts = contenders.groupby("problem").min()
    most = contenders.groupby("problem").agg(lambda own: own.nlargest(2).min())  # that two rules share
    while True:
        found = final_standings(runs, finals[place <= finals.problem.map(counts)])
        behind = found.ranking.set_index(RULE).behind.reindex(contenders.index)
        contenders = contenders[~behind]
        more = contenders.groupby("problem").min().reindex(counts.index).clip(upper=most)
        if not (more > counts).any():
            return found
        counts = np.fmax(counts, more)


def held_out_winners(results: Results) -> pd.DataFrame:
    """As `winners`, by the test errors of `best_checkpoints`. Problems without test rows are left out."""
    found = held_out_standings(results)
    return (
        pd.DataFrame(columns=["problem", "measure", "leader", "winner"]) if found is None else found.winners
    )
