"""Measuring one run from start to end: costs and errors at each checkpoint, and a verdict."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.parameters import Parameter, checked
from harness.columns import COSTS
from harness.measuring.errors import check_same_names, score
from harness.measuring.measurement import Measurement
from harness.measuring.task import Scores, Task
from harness.measuring.trial import CompiledOnTheClock, Trial, begin, until_compiled, warm_up

Checkpoints = int | tuple[float, ...] | None
"""How many, or the epochs at which they fall, or None for the default ladder."""

_FIRST, _STEP = 100, 1.07
"""The ladder starts at this many samples, or at one epoch if that is less, and climbs by this factor."""
_SPAN = 1000
"""The budget over the first checkpoint, where their number is given."""
_SNAPSHOT_BYTES = 4 << 20


def checked_epochs(epochs: Any) -> float:
    """A budget in epochs, or a ValueError."""
    return checked("epochs", epochs, float, Parameter(None, above=0, most=10**9))


def budget_of(epochs: float, rows: int) -> int:
    """A budget in samples."""
    return max(round(epochs * rows), 1)


@functools.lru_cache(maxsize=64)
def checkpoint_samples(epochs: float, rows: int, checkpoints: Checkpoints) -> Sequence[int]:
    """Where the checkpoints fall: evenly on a log scale, the last at the budget, no two together."""
    budget = budget_of(epochs, rows)
    if checkpoints is None:  # the same for any budget, so that a cost to target does not depend on it
        first = min(_FIRST, rows)
        rungs = (round(first * _STEP**k) for k in range(math.ceil(math.log(budget / first, _STEP))))
        return sorted({budget, *(min(rung, budget) for rung in rungs)})
    if isinstance(checkpoints, tuple):
        return sorted({budget, *(min(budget_of(epoch, rows), budget) for epoch in checkpoints)})
    count = min(checkpoints, budget)
    marks = np.geomspace(budget, max(budget / _SPAN, 1), count)[::-1].round().astype(np.int64)
    return (np.maximum.accumulate(marks - np.arange(count)) + np.arange(count)).tolist()


def describe(task: Task, epochs: float) -> dict[str, Any]:
    """The columns of a run that its task decides."""
    return {"target": task.target, "budget": budget_of(epochs, task.rows), "rows": task.rows, **task.sizes}


def measure(rule: Rule, task: Task, seed: int, epochs: float, checkpoints: Checkpoints) -> Measurement:
    """Run a rule in this process. Whatever it raises is passed on."""
    marks = checkpoint_samples(epochs, task.rows, 1 if rule.one_shot else checkpoints)
    warm_up(rule, task, seed)
    with np.errstate(all="ignore"):  # divergence is a result
        measurement = until_compiled(
            lambda: _Recorder(begin(rule, task, seed, marks[-1]), len(marks)).run(marks)
        )
    measurement.row["target"] = task.target
    measurement.set_costs_to_target()
    return measurement


class _Recorder:
    """Keeps the weights at checkpoints and scores many at once, which leaves the rule's caches warm."""

    def __init__(self, trial: Trial, checkpoints: int) -> None:
        self._trial = trial
        room = min(checkpoints, max(_SNAPSHOT_BYTES // trial.initial.nbytes, 1))
        self._snapshots = np.empty((room, *trial.initial.shape))
        self._costs: list[tuple[float, float, float]] = []
        self._diagnostics: list[dict[str, float]] = []
        self._scores: list[Scores] = []
        self._scored = 0

    def run(self, marks: Sequence[int]) -> Measurement:
        trial, costs, divergence = self._trial, self._costs, ""
        for mark in marks:
            before = trial.samples
            trial.advance_to(mark)
            if trial.compiled:
                raise CompiledOnTheClock
            is_last = mark == marks[-1] or trial.finished
            if trial.samples > before or (is_last and not costs):
                if divergence := trial.read_out(self._snapshots[len(costs) - self._scored]):
                    break
                costs.append((trial.samples, trial.flops, trial.seconds))
                self._diagnostics.append(trial.rule.diagnostics(trial.state))
                if len(costs) - self._scored == len(self._snapshots):
                    self._score()
            if is_last:
                break
        self._score()
        return self._conclude(divergence)

    def _score(self) -> None:
        if waiting := self._costs[self._scored :]:
            trial, samples = self._trial, np.array([cost[0] for cost in waiting])
            self._scores.append(
                score(trial.task, self._snapshots[: len(waiting)], samples, trial.rule, trial.seed)
            )
            check_same_names(self._scores[0].errors, self._scores[-1].errors)
            self._scored = len(self._costs)

    def _curve(self) -> dict[str, Array]:
        errors = self._scores[0].errors
        if len(self._scores) > 1:
            errors = {name: np.concatenate([part.errors[name] for part in self._scores]) for name in errors}
        curve = dict(zip(COSTS, np.array(self._costs, np.float64).T, strict=True))
        curve |= {"error": next(iter(errors.values())), **errors}
        for name in self._diagnostics[-1]:
            values = np.array([each.get(name, math.nan) for each in self._diagnostics], np.float64)
            curve[f"rule_{name}" if name in curve or name in self._trial.task.reserved else name] = values
        return curve

    def _conclude(self, divergence: str) -> Measurement:
        trial = self._trial
        costs = float(trial.samples), trial.flops, trial.seconds
        curve = self._curve() if self._costs else {}
        for i in np.flatnonzero(~(curve["error"] <= 1)) if curve else ():
            if message := trial.loss_blew_up(curve["error"][i], curve["samples"][i]):
                divergence, costs = message, self._costs[i]
                curve = {name: values[:i] for name, values in curve.items()}
                break
        if divergence:
            row = {
                "status": "diverged",
                "message": divergence,
                **dict(zip(COSTS, map(float, costs), strict=True)),
            }
            return Measurement(row, list(curve), np.array(list(curve.values())))
        table = np.array(list(curve.values()))
        finals = dict(zip(curve, table[:, -1].tolist(), strict=True))
        status = "converged" if finals["error"] <= trial.task.target else "unconverged"
        last = self._scores[-1]
        return Measurement(
            {"status": status, "message": "", **finals}, list(curve), table, last.components, last.pictures
        )
