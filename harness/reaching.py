"""Where each run of a table reaches its target, read from its curve."""

import dataclasses
import itertools

import numpy as np

from harness.columns import COSTS, KEYS, SOUND
from harness.results import Results
from harness.targets import checkpoint_at_target


def curve_rows(results: Results) -> tuple[np.ndarray, np.ndarray]:
    """For each run, the first row of its curve and the row after its last. They are equal if it has none."""
    if results.curves.empty:
        return np.zeros(len(results.runs), int), np.zeros(len(results.runs), int)
    keys = [results.curves[key].array for key in KEYS]
    changes = np.any([np.asarray(each[1:] != each[:-1]) for each in keys], axis=0)
    starts = np.flatnonzero(np.append(True, changes))
    spans = itertools.pairwise([*starts.tolist(), len(results.curves)])
    by_run = dict(zip(zip(*(each[starts].tolist() for each in keys), strict=True), spans, strict=True))
    if len(by_run) < len(starts):
        raise ValueError("Each run's rows of curves must lie together, in the order that they were loaded.")
    runs = zip(*(results.runs[key].tolist() for key in KEYS), strict=True)
    start, stop = np.array([by_run.get(run, (0, 0)) for run in runs], int).reshape(-1, 2).T
    return start, stop


def rows_at_target(results: Results, rows: tuple[np.ndarray, np.ndarray], target: np.ndarray) -> np.ndarray:
    """For each run, the row of `curves` at which it reaches that target, or else the row after its last.

    A time-out takes away nothing that had been reached, unless the truth moves on after it.
    """
    runs, (start, stop) = results.runs, rows
    sound, moves = runs.status.isin(SOUND).to_numpy(), runs.truth_moves.to_numpy()
    counts = (sound | (runs.status.eq("timeout").to_numpy() & ~moves)) & (stop > start)
    hit = stop.copy()
    if counts.any():
        samples, errors = (results.curves[column].to_numpy(float) for column in ("samples", "error"))
        has_finished = runs.stopped_early | runs.schedule.eq("cosine")  # whose steps have fallen to zero
        stays_put = sound & (has_finished.to_numpy() | (stop - start == 1))
        for run in np.flatnonzero(counts):
            own = slice(start[run], stop[run])
            at = checkpoint_at_target(samples[own], errors[own], target[run], stays_put[run], moves[run])
            hit[run] = start[run] + at
    return hit


def with_costs_to_target(results: Results, rows: tuple[np.ndarray, np.ndarray] | None = None) -> Results:
    """The results with each run's status and costs to target as its curve gives them."""
    if results.curves.empty:
        return results
    runs, rows = results.runs, rows or curve_rows(results)
    hit = rows_at_target(results, rows, runs.target.to_numpy(float))
    reached = hit < rows[1]
    costs = {
        f"{cost}_to_target": np.where(reached, results.curves[cost].to_numpy()[hit * reached], np.nan)
        for cost in COSTS
    }
    status = runs.status.mask(runs.status.isin(SOUND), np.where(reached, *SOUND))
    return dataclasses.replace(results, runs=runs.assign(status=status, **costs))
