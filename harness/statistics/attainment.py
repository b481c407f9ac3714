"""What each run spent to reach a target, and what a rule can expect to spend.

An outcome is a row per run and `measure`, which `outcomes` describes.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.columns import SOUND as SOUND
from harness.description import Description
from harness.families.family import described
from harness.reaching import curve_rows as curve_rows
from harness.reaching import rows_at_target
from harness.results import COSTS, KEYS, Results
from harness.statistics.grouping import groups, within
from harness.statistics.means import expected_of

ROUNDING = 1e-14
"""Errors under this are rounding, unless the problem's scale says otherwise: see `rounding_floors`."""
_SHARE_OF_TARGET = 0.01
"""Where the target is near rounding, only errors under this share of it count as equal."""
_LAST_DIGITS = 1e-15
"""The share of a value that rounding may change: a few units in its last place."""
MISS = 2
"""A run that misses its target is charged this many budgets."""
CALL_SECONDS = 0.3e-6
"""How far off a time may be for each checkpoint passed, once the interpreter's part has been taken off."""
WHOLE_CALL_SECONDS = 1e-6
"""The same where it has not been: in a run that timed out."""


def counted_status(runs: pd.DataFrame) -> pd.Series:
    """Each run's status as statistics take it: a failure stands against its seed, whatever a retry gave."""
    return runs.status.mask(runs.failed_attempts > 0, "failed")


def is_sound(runs: pd.DataFrame) -> pd.Series:
    """Whether each run has a result that counts."""
    return runs.status.isin(SOUND) & ~(runs.failed_attempts > 0)


def rounding_floors(runs: pd.DataFrame) -> np.ndarray:
    """For each run, the error under which all count as equal on its problem.

    It lies well under the target, however small the problem's units. An error that is measured from the best
    value found is also no finer than that value's last digits.
    """
    target, best = (within(np.fmin, groups(runs.problem), runs[name]) for name in ("target", "best_found"))
    target = np.where(target > 0, target, np.nan)
    last_digits = np.minimum(_LAST_DIGITS * abs(best), target / 10)  # which must not hide the target
    return np.fmax(np.fmin(ROUNDING, _SHARE_OF_TARGET * target), last_digits)


def families_of(results: Results) -> dict[str, Description]:
    """The description of each family that has runs, in order of appearance."""
    return described(results.runs.family.unique(), results.families)


def time_limited(runs: pd.DataFrame) -> set[str]:
    """The problems whose budget is in seconds. All their outcomes depend on the machine's speed."""
    return set(runs.problem[runs.budget_seconds.notna()])


def outcomes(runs: pd.DataFrame, measure: str, reached: Any, value: Any, **columns: Any) -> pd.DataFrame:
    """A row per run: whether it `reached`, its `value`, and `lower`, below which the true value cannot lie.

    Only an outcome that depends on time has a `machine`, or can be `busy`: one that is `timed`, or anything
    under a budget in seconds. `ending` differs between runs that took different courses. `costs_to_target`
    explains `overhead`, and `measure_outcomes` explains `sign` and `unit`. `columns` replace any of these.
    """
    is_time = measure in ("seconds", "seconds per sample")
    depends_on_time = ~np.isnan(within(np.fmax, groups(runs.problem), runs.budget_seconds)) | is_time
    # A run with one exact cost is the same at any seed that gives that cost, whatever its error.
    error = runs.error.to_numpy(float)
    ending = np.where(runs.one_shot, 0.0, np.where(np.isnan(error), runs.samples.to_numpy(float), error))
    usual = {key: runs[key].array for key in (*KEYS, *COSTS, "target", "sweep", "auto_seeds")} | {
        "machine": runs.machine.where(depends_on_time, "").array,
        "measure": measure,
        "basis": "final",
        "reached": reached,
        "value": value,
        "lower": value,
        "overhead": 0.0,
        "sign": 1,
        "unit": np.nan,
        "timed": is_time,
        "lower_bound": runs.flops_lower_bound.to_numpy() & (measure == "flops") & reached,
        "busy": runs.busy.to_numpy() & depends_on_time,
        "ending": ending,
    }
    return pd.DataFrame(usual | columns, runs.index)


def costs_to_target(results: Results, factor: float | np.ndarray = 1.0) -> pd.DataFrame:
    """A row per run × cost, for `factor` times each problem's target.

    Where the target was `reached`, the true cost lies between `lower` and `value`, the costs at successive
    checkpoints. Otherwise both are the charge for a miss: two budgets, or twice the dearest success on the
    problem. `overhead` is the most of a time that the interpreter can have taken. A rule with no flop count
    has no rows for flops.
    """
    runs, rows = results.runs, curve_rows(results)
    start, stop = rows
    target = runs.target.to_numpy(float) * factor
    sound = is_sound(runs).to_numpy()
    if (sound & (start == stop)).any():
        raise ValueError("Some finished runs have no curve. Keep `curves` whole when choosing among `runs`.")
    hit = rows_at_target(results, rows, target)
    reached = (hit < stop) & counted_status(runs).ne("failed").to_numpy()
    hit, first, exact = hit[reached], start[reached], (runs.one_shot.to_numpy(bool) & sound)[reached]

    problem = groups(runs.problem)
    rule, machine = groups(problem, runs.algorithm), groups(runs.machine)
    paces = {
        cost: _pace(runs, cost, groups(rule, machine) if cost == "seconds" else rule, sound) for cost in COSTS
    }
    budget, has_run = _budget(runs, problem, paces["seconds"]), sound | (runs.samples.to_numpy(float) > 0)
    timed_out = runs.status.eq("timeout").to_numpy()[reached]
    calls = (hit - first + 1) * np.where(timed_out, WHOLE_CALL_SECONDS, CALL_SECONDS)
    frames = []
    for cost in COSTS:
        is_time = cost == "seconds"
        value, lower, overhead = np.zeros((3, len(runs)))
        if reached.any():
            # A run that timed out may lack the flops that its rule's other runs had counted.
            spent, samples = (results.curves[each].to_numpy(float) for each in (cost, "samples"))
            pace = paces[cost][reached]
            at, before = (np.where(np.isnan(spent[i]), pace * samples[i], spent[i]) for i in (hit, hit - 1))
            value[reached], lower[reached] = at, np.where(exact, at, np.where(hit > first, before, 0.0))
            overhead[reached] = calls if is_time else 0.0
        rivals = groups(problem, machine) if is_time else problem
        dearest = within(np.fmax, rivals, np.where(reached, value, np.nan))
        total = runs[cost].to_numpy(float)
        whole_budget = np.fmax(budget * (1.0 if cost == "samples" else paces[cost]), total)
        value, lower = np.where(reached, [value, lower], MISS * np.fmax(whole_budget, dearest))
        uncounted = (has_run & np.isnan(total)) | (reached & np.isnan(value))
        frame = outcomes(
            runs, cost, reached, value, lower=lower, overhead=overhead, target=target, basis="cost"
        )
        frames.append(frame[np.bincount(rule, uncounted)[rule] == 0])
    return pd.concat(frames, ignore_index=True)


@np.errstate(divide="ignore", invalid="ignore")
def _budget(runs: pd.DataFrame, problem: np.ndarray, seconds_each: np.ndarray) -> np.ndarray:
    """The whole budget in samples. One in seconds is as many as that time would pay for."""
    budget = runs.budget.to_numpy(float)
    affordable = runs.budget_seconds.to_numpy(float) / seconds_each
    return np.fmin(budget, np.where(np.isnan(affordable), within(np.fmin, problem, affordable), affordable))


@np.errstate(divide="ignore", invalid="ignore")
def _pace(runs: pd.DataFrame, cost: str, group: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """The cost of a sample: the run's own, or its group's if the run broke down."""
    samples = runs.samples.to_numpy(float)
    spent, samples = np.where(samples > 0, [runs[cost].to_numpy(float), samples], np.nan)
    usual = np.bincount(group, np.nan_to_num(spent)) / np.bincount(group, np.nan_to_num(samples))
    return np.where(sound & ~np.isnan(spent), spent / samples, usual[group])


def final_errors(runs: pd.DataFrame) -> pd.DataFrame:
    """Outcomes for the final error. A run with none has not `reached`, and is charged its problem's worst."""
    error = np.maximum(np.where(is_sound(runs), runs.error, np.nan), rounding_floors(runs))
    has_error = ~np.isnan(error)
    worst = within(np.fmax, groups(runs.problem), error)
    return outcomes(runs, "error", has_error, np.where(has_error, error, worst))


def expected_costs(results: Results, factors: Sequence[float] | None = None) -> pd.DataFrame:
    """A row per problem × rule × target × cost: `success` and `expected` cost.

    What depends on time has a row for each machine. The targets are `factors` times each problem's own: by
    default, its family's `target_factors`.
    """
    if factors is None:
        own = {name: dict.fromkeys(each.target_factors) for name, each in families_of(results).items()}
        levels = (dict(zip(own, level, strict=True)) for level in itertools.zip_longest(*own.values()))
        multiples = [results.runs.family.map(level).to_numpy(float) for level in levels]
    elif not len(factors) or not all(0 < factor < np.inf for factor in factors):
        raise ValueError(f"factors must be one or more positive numbers, such as (10, 1), not {factors!r}.")
    else:
        multiples = [np.array(factor) for factor in dict.fromkeys(factors)]
    costs = pd.concat([costs_to_target(results, factor) for factor in multiples]).dropna(subset="target")
    return expected_of(costs, ["problem", "algorithm", "target", "measure", "machine"]).drop(columns="mean")


def checkpoint_spacing(results: Results) -> pd.DataFrame:
    """A row per problem × rule: the `median` and `widest` step between checkpoints; 0.07 is 7% in samples.

    `at_target` is the median step in which the target was reached, and infinite if that was the first.
    """
    runs, (start, stop) = results.runs, curve_rows(results)
    samples = results.curves.samples.to_numpy(float) if stop.any() else np.zeros(0)
    steps = np.full((len(runs), 2), np.nan)
    costs = costs_to_target(results).iloc[: len(runs)]
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = samples[1:] / samples[:-1] - 1
        for run in np.flatnonzero(stop - start > 1):
            own = np.sort(growth[start[run] : stop[run] - 1])
            steps[run] = own[len(own) // 2], own[-1]
    at_target = (costs.value / costs.lower - 1).where(costs.reached).to_numpy()
    frame = runs[KEYS].assign(median=steps[:, 0], widest=steps[:, 1], at_target=at_target)
    groups = frame.groupby(["problem", "algorithm"], sort=False)
    return groups.agg({"median": "median", "widest": "max", "at_target": "median"}).reset_index()
