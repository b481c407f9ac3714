"""What each run spent to reach a target, and what a rule can expect to spend.

An outcome is a row per run and `measure`: `reached`, its `value`, and `lower`, below which the true value
cannot lie. Its `machine` is empty unless the measure is a time, so grouping by machine never pools seconds.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.description import Description
from harness.families.family import described
from harness.results import COSTS, KEYS, Results
from harness.statistics.inference import success_interval
from harness.targets import checkpoint_at_target

SOUND = ["converged", "unconverged"]
ROUNDING = 1e-14
"""Errors under this are rounding, and count as equal."""


def counted_status(runs: pd.DataFrame) -> pd.Series:
    """Each run's status as statistics take it: a failure stands against its seed, whatever a retry gave."""
    return runs.status.mask(runs.failed_attempts > 0, "failed") if "failed_attempts" in runs else runs.status


def is_sound(runs: pd.DataFrame) -> pd.Series:
    """Whether each run has a result that counts."""
    return counted_status(runs).isin(SOUND)


def families_of(results: Results) -> dict[str, Description]:
    """The description of each family that has runs, in order of appearance."""
    return described(results.runs.family.unique() if len(results.runs) else (), results.families)


def lower_bounds(runs: pd.DataFrame) -> set[tuple[str, str]]:
    """The problems and rules whose flops are the objective's alone."""
    bounded = runs[runs.reindex(columns=["flops_lower_bound"]).flops_lower_bound.eq(True)]
    return set(zip(bounded.problem, bounded.algorithm, strict=True))


def curve_rows(results: Results) -> tuple[np.ndarray, np.ndarray]:
    """For each run, the first row of its curve and the row after its last. They are equal if it has none."""
    if results.curves.empty:
        return np.zeros(len(results.runs), int), np.zeros(len(results.runs), int)
    keys = results.curves[KEYS]
    starts = np.flatnonzero(keys.ne(keys.shift()).any(axis=1))
    place = pd.MultiIndex.from_frame(keys.iloc[starts]).get_indexer(
        pd.MultiIndex.from_frame(results.runs[KEYS])
    )
    stops = np.append(starts[1:], len(keys))
    return np.where(place < 0, 0, starts[place]), np.where(place < 0, 0, stops[place])


def outcomes(runs: pd.DataFrame, measure: str, **columns: object) -> pd.DataFrame:
    """The runs' keys, with these columns."""
    machine = runs.machine if measure.startswith("seconds") else ""
    return runs[KEYS].assign(machine=machine, measure=measure, **columns)


def costs_to_target(results: Results, factor: float | np.ndarray = 1.0) -> pd.DataFrame:
    """A row per run × cost, for `factor` times each problem's target.

    Where the target was `reached`, the true cost lies between `lower` and `value`, the costs at successive
    checkpoints. Otherwise both are the charge for the whole budget, which is NaN only if no run of the rule
    measured that cost. A rule with no flop count has no rows for flops.
    """
    return _costs(results, curve_rows(results), factor)


def _costs(results: Results, rows: tuple[np.ndarray, np.ndarray], factor: float | np.ndarray) -> pd.DataFrame:
    runs, (start, stop) = results.runs, rows
    target = runs.target.to_numpy(float) * factor
    sound = is_sound(runs).to_numpy()
    if (sound & (start == stop)).any():
        raise ValueError("Some finished runs have no curve. Keep `curves` whole when choosing among `runs`.")
    hit = stop.copy()
    if sound.any():
        error = results.curves.error.to_numpy(float)
        for run in np.flatnonzero(sound):
            hit[run] = start[run] + checkpoint_at_target(error[start[run] : stop[run]], target[run])
    reached = hit < stop
    hit, first, exact = hit[reached], start[reached], runs.one_shot.to_numpy(bool)[reached]

    frames = []
    for cost in COSTS:
        frame = outcomes(runs, cost, target=target, reached=reached)
        value = _charge(runs, cost, frame.machine, sound)
        lower = value.copy()
        if reached.any():
            spent = results.curves[cost].to_numpy(float)
            value[reached] = spent[hit]
            lower[reached] = np.where(exact, spent[hit], np.where(hit > first, spent[hit - 1], 0.0))
        uncounted = (sound | (runs.samples > 0)) & runs[cost].isna()
        counted = ~uncounted.groupby([runs.problem, runs.algorithm]).transform("any")
        frames.append(frame.assign(value=value, lower=lower)[counted])
    return pd.concat(frames, ignore_index=True)


def _charge(runs: pd.DataFrame, cost: str, machine: pd.Series, sound: np.ndarray) -> np.ndarray:
    """The cost of the whole budget, at the run's own pace, or its rule's if the run broke down."""
    budget = runs.budget.astype(float)
    if "budget_seconds" in runs:  # the samples that the time would pay for
        affordable = runs.budget_seconds / _pace(runs, "seconds", runs.machine, sound)
        budget = np.fmin(budget, affordable.fillna(affordable.groupby(runs.problem).transform("min")))
    pace = 1.0 if cost == "samples" else _pace(runs, cost, machine, sound)
    return np.fmax((pace * budget).to_numpy(float), runs[cost].to_numpy(float))


def _pace(runs: pd.DataFrame, cost: str, machine: pd.Series, sound: np.ndarray) -> pd.Series:
    measured = pd.DataFrame({"spent": runs[cost], "samples": runs.samples}).where(runs.samples > 0)
    totals = measured.groupby([runs.problem, runs.algorithm, machine]).transform("sum")
    return (measured.spent / measured.samples).where(sound).fillna(totals.spent / totals.samples)


def final_errors(runs: pd.DataFrame) -> pd.DataFrame:
    """Outcomes for the final error. A run with none has not `reached`, and is charged its problem's worst."""
    error = runs.error.where(is_sound(runs)).clip(lower=ROUNDING)
    value = error.fillna(error.groupby(runs.problem).transform("max"))
    return outcomes(runs, "error", reached=error.notna(), value=value, lower=value)


def expected_of(costs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """For each group of outcomes, the success rate with its interval, and all that was spent per success."""
    groups = costs.groupby(by, sort=False)
    found = groups.agg(seeds=("reached", "size"), reached=("reached", "sum"), spent=("value", "sum"))
    found["success"] = found.reached / found.seeds
    found["success_low"], found["success_high"] = success_interval(found.reached, found.seeds)
    found["expected"] = (found.pop("spent") / found.reached).where(found.reached > 0, np.inf)
    return found.reset_index()


def expected_costs(results: Results, factors: Sequence[float] | None = None) -> pd.DataFrame:
    """A row per problem × rule × target × cost, and for seconds × machine: `success` and `expected` cost.

    The targets are `factors` times each problem's own: by default, its family's `target_factors`.
    """
    if factors is None:
        own = {name: dict.fromkeys(each.target_factors) for name, each in families_of(results).items()}
        rungs = (dict(zip(own, rung, strict=True)) for rung in itertools.zip_longest(*own.values()))
        ladder = [results.runs.family.map(rung).to_numpy(float) for rung in rungs]
    elif not len(factors) or not all(0 < factor < np.inf for factor in factors):
        raise ValueError(f"factors must be one or more positive numbers, such as (10, 1), not {factors!r}.")
    else:
        ladder = [np.array(factor) for factor in dict.fromkeys(factors)]
    rows = curve_rows(results)
    costs = pd.concat([_costs(results, rows, factor) for factor in ladder]).dropna(subset="target")
    return expected_of(costs, ["problem", "algorithm", "target", "measure", "machine"])


def checkpoint_spacing(results: Results) -> pd.DataFrame:
    """A row per problem × rule: the `median` and `widest` step between checkpoints; 0.07 is 7% in samples.

    `at_target` is the median step in which the target was reached, and infinite if that was the first.
    """
    runs, (start, stop) = results.runs, curve_rows(results)
    samples = results.curves.samples.to_numpy(float) if stop.any() else np.zeros(0)
    steps = np.full((len(runs), 2), np.nan)
    costs = _costs(results, (start, stop), 1.0).iloc[: len(runs)]
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = samples[1:] / samples[:-1] - 1
        for run in np.flatnonzero(stop - start > 1):
            own = np.sort(growth[start[run] : stop[run] - 1])
            steps[run] = own[len(own) // 2], own[-1]
    at_target = (costs.value / costs.lower - 1).where(costs.reached).to_numpy()
    frame = runs[KEYS].assign(median=steps[:, 0], widest=steps[:, 1], at_target=at_target)
    groups = frame.groupby(["problem", "algorithm"], sort=False)
    return groups.agg({"median": "median", "widest": "max", "at_target": "median"}).reset_index()
