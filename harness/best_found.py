"""Errors on problems whose least error is not known, measured from the best that any run found.

Such runs are stored with their raw values. Their errors, targets and verdicts are worked out on reading,
so they stay right as runs are added.
"""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.reaching import with_costs_to_target
from harness.results import Results
from harness.targets import target_for_gap


def has_unknown_minimum(results: Results) -> bool:
    """Whether any run is measured from the best value found."""
    return bool(results.runs.start_value.notna().any())


def best_values(*results: Results) -> dict[str, float]:
    """The lowest value at any checkpoint of any run, for each problem whose minimum is not known."""
    best: dict[str, float] = {}
    for each in filter(has_unknown_minimum, results):
        for problem, runs in each.runs[each.runs.start_value.notna()].groupby("problem"):
            values = each.curves.error[each.curves.problem == problem] + _offset(runs)
            lowest = np.r_[values[np.isfinite(values)], runs.start_value].min()
            best[problem] = min(lowest, best.get(problem, math.inf))
    return best


def measured_from(results: Results, best: Mapping[str, float]) -> Results:
    """The results with those problems' errors, targets and verdicts taken from their best values."""
    if not has_unknown_minimum(results):
        return results
    runs, curves = results.runs.copy(), results.curves.copy()
    for problem, own in results.runs[results.runs.start_value.notna()].groupby("problem"):
        in_runs, in_curves = runs.problem == problem, curves.problem == problem
        for column in {"error", results.families[own.family.iloc[0]].error}:
            runs.loc[in_runs, column] += _offset(own) - best[problem]
            curves.loc[in_curves, column] += _offset(own) - best[problem]
        first = own.loc[own.seed.idxmin()]
        target = first.target
        if first.relative_target:
            target = target_for_gap(first.start_value - best[problem], best[problem])
        if own.start_value.min() <= best[problem]:  # no run did better than to stay at a start
            target = math.nan
        runs.loc[in_runs, ["best_found", "target"]] = best[problem], target
    return with_costs_to_target(dataclasses.replace(results, runs=runs, curves=curves))


def _offset(runs: pd.DataFrame) -> float:
    """What has already been taken from one problem's values: nothing, as they are stored."""
    return runs.best_found.fillna(0.0).iloc[0]
