"""Measuring one run from start to end: costs and errors at each checkpoint, and a verdict."""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from algorithms.contract import Optimiser, Rule
from algorithms.parameters import Parameter, checked
from algorithms.sources import is_own
from harness.columns import COSTS, MOST_EPOCHS
from harness.measuring import off_clock
from harness.measuring.busy import retimer
from harness.measuring.curve import Curve
from harness.measuring.interruptions import net_seconds, rehearse
from harness.measuring.measurement import Measurement
from harness.measuring.off_clock import OffClock
from harness.measuring.returned import declared
from harness.measuring.task import Task
from harness.measuring.trial import begin, until_compiled, warm_up

Checkpoints = int | tuple[float, ...] | None
"""How many, or the epochs at which they fall, or None for the default checkpoints."""

_FIRST, _STEP = 100, 1.07
"""Default checkpoints start at this many samples, or one epoch if that is less, and grow by this factor."""
_EARLY_STEP = math.sqrt(2)
"""Below that start there are a few longer steps, since each checkpoint adds a little to a run's seconds."""
_SPAN = 1000
"""The budget over the first checkpoint, where their number is given."""
_OVERRUN = 1.1
"""A checkpoint counts if it took at most this many times the budget in seconds."""
_READ_OUTS = ("weights", "finished", "diagnostics")
_FASTEST = 1e15
"""More flops a second than any processor executes."""


def checked_epochs(epochs: Any) -> float:
    """A budget in epochs, or a ValueError."""
    return checked("epochs", epochs, float, Parameter(None, above=0, most=MOST_EPOCHS))


def budget_of(epochs: float, rows: int) -> int:
    """A budget in samples."""
    return max(round(epochs * rows), 1)


@functools.lru_cache(maxsize=64)
def checkpoint_samples(epochs: float, rows: int, checkpoints: Checkpoints) -> Sequence[int]:
    """Where the checkpoints fall: evenly on a log scale, the last at the budget, no two together."""
    budget = budget_of(epochs, rows)
    if checkpoints is None:  # the same for any budget, so that a cost to target does not depend on it
        first = min(_FIRST, rows)
        later = (round(first * _STEP**k) for k in range(math.ceil(math.log(budget / first, _STEP))))
        early = (round(first / _EARLY_STEP**k) for k in range(math.ceil(math.log(first, _EARLY_STEP)) + 1))
        return sorted({budget, *(min(mark, budget) for mark in (*early, *later))})
    if isinstance(checkpoints, tuple):
        return sorted({budget, *(min(budget_of(epoch, rows), budget) for epoch in checkpoints)})
    count = min(checkpoints, budget)
    marks = np.geomspace(budget, max(budget / _SPAN, 1), count)[::-1].round().astype(np.int64)
    return (np.maximum.accumulate(marks - np.arange(count)) + np.arange(count)).tolist()


def describe(task: Task, epochs: float) -> dict[str, Any]:
    """The columns of a run that its task decides."""
    columns = {"target": task.target, "budget": budget_of(epochs, task.rows), "rows": task.rows, **task.sizes}
    columns["truth_moves"] = not task.is_steady
    if task.start_value is not None:
        columns |= {"start_value": task.start_value, "relative_target": math.isnan(task.target)}
    return columns | ({"caveat": task.caveat} if task.caveat else {})


@dataclass(frozen=True)
class Watch:
    """How a run under a time-out keeps in touch with the process that enforces it."""

    journal: IO[bytes] | None = None
    """Where to write each checkpoint, for `recover`."""
    restart: Callable[[], None] = lambda: None
    """Called when the harness starts the run again, which is no fault of the rule's."""


def measure(
    rule: Rule,
    task: Task,
    seed: int,
    epochs: float,
    checkpoints: Checkpoints,
    seconds: float | None = None,
    watch: Watch | None = None,
) -> Measurement:
    """Run a rule in this process, until the epochs or the seconds are spent. What it raises is passed on."""
    asked, watch = checkpoint_samples(epochs, task.rows, checkpoints), watch or Watch()
    marks = sorted({*asked, *probes}) if (probes := task.probes(asked[-1])) else asked

    def once() -> _Run:
        return until_compiled(lambda: _Run(rule, task, seed, marks, seconds or math.inf, watch))

    def attempt() -> _Run:
        run = once()
        return once() if run.was_disturbed else run

    declared(rule)
    warm_up(rule, task, seed, each_shape=not rule.one_shot)
    with np.errstate(all="ignore"):  # divergence is a result
        run, is_busy = retimer.undisturbed(attempt)
        if run.is_suspect():
            watch.restart()
            if off_clock.investigate(rule, task):
                run, is_busy = retimer.undisturbed(attempt)
        measurement = run.conclude()
    if probes and checkpoints is not None and measurement.curves.size:
        samples = measurement.curve("samples")
        measurement.curves = measurement.curves[:, np.isin(samples, [*asked, samples[-1]])]
    measurement.row |= {"target": task.target, "busy": is_busy}
    measurement.row["truth_moves"] = not task.is_steady
    measurement.set_costs_to_target()
    return measurement


def recover(rule: Rule, task: Task, seed: int, journal: IO[bytes]) -> Measurement:
    """The curve so far of a run whose process was ended. It has no row."""
    with np.errstate(all="ignore"):
        columns = Curve.recovered(rule, task, seed, journal).columns()
    return Measurement({}, list(columns), np.array(list(columns.values())))


class _Run:
    """One attempt at a run, done by the time that it is made."""

    def __init__(
        self, rule: Rule, task: Task, seed: int, marks: Sequence[int], seconds: float, watch: Watch
    ) -> None:
        self._off_clock = off_clock.known(rule, task)
        if self._off_clock is OffClock.THREAD:
            raise RuntimeError(f"{rule.name} cannot be timed. {self._off_clock.value}")
        watch.restart()
        others = off_clock.background_seconds()
        self._seconds, self._divergence, self._has_moved = seconds, "", False
        self._read_outs: list[float] = []
        self._calls: list[int] = []
        self._threads_before = self._most_threads = threading.active_count()
        rehearse(rule, task, seed)
        self.trial = trial = begin(rule, task, seed, marks[-1])
        trial.charges_read_outs, trial.on_rerun = self._off_clock is OffClock.DEFERRED, watch.restart
        self._curve = Curve(rule, task, seed, trial.initial, len(marks), watch.journal)
        trial.run(marks, self._record, seconds)
        self._background = off_clock.background_seconds() - others if self._most_threads > 1 else 0.0
        self.was_disturbed = trial.compile_seconds > 0
        """Another library compiled. Its time is left out, but not that of loading and first calls."""

    def _record(self) -> bool:
        trial, curve = self.trial, self._curve
        self._most_threads = max(self._most_threads, threading.active_count())
        weights, before = curve.next_weights, trial.read_out_seconds
        if divergence := trial.read_out(weights):
            self._divergence = divergence
            return False
        heavy = trial.read_out_seconds - before if self._off_clock is OffClock.HEAVY else 0.0
        diagnostics = trial.diagnostics()
        if trial.seconds + heavy > _OVERRUN * self._seconds:
            return False
        self._read_outs.append(trial.read_out_seconds - before)
        if not self._has_moved and (trial.flops < trial.samples or not trial.samples):
            self._has_moved = not np.array_equal(weights, trial.initial)
        self._calls.append(trial.calls)
        curve.add((trial.samples, trial.flops, trial.seconds + heavy), diagnostics)
        return True

    def is_suspect(self) -> bool:
        """Whether so much went on off the clock that it is worth finding out what."""
        trial = self.trial
        if self._off_clock or self._divergence or not self._curve.costs:
            return False
        if self._most_threads > self._threads_before or self._background > 1e-4:
            return True
        if all(is_own(getattr(getattr(trial.rule, name), "__module__", None) or "") for name in _READ_OUTS):
            return False  # these are known not to learn
        spent = trial.read_out_seconds
        trial.weights()
        idle = trial.read_out_seconds - spent
        trial.diagnostics()
        usual = min(*self._read_outs, trial.read_out_seconds - spent)
        if min(self._read_outs[-4:-1], default=0) > 2 * usual + 2e-6:  # they grew with the steps between them
            return True
        unexplained = spent - 3 * usual * len(self._curve.costs)
        return unexplained > trial.seconds / 10 + 5e-5 or idle > off_clock.read_out_allowance(trial.initial)

    def conclude(self) -> Measurement:
        """The run's row and curve."""
        trial, curve, divergence = self.trial, self._curve.columns(), self._divergence
        if not (curve or divergence):
            return Measurement.failure(
                f"It gave no result within the budget of {self._seconds:g} s.", "timeout"
            )
        costs = float(trial.samples), trial.flops, trial.seconds
        for i in np.flatnonzero(~(curve["error"] <= 1)) if curve else ():
            if message := trial.loss_blew_up(curve["error"][i], curve["samples"][i]):
                divergence, costs = message, self._curve.costs[i]
                curve = {name: values[:i] for name, values in curve.items()}
                break
        self._refuse_impossible_costs()
        if not divergence:
            close = checkpoint_samples(trial.budget / trial.task.rows, trial.task.rows, None)
            curve["seconds"] = net_seconds(trial, close, curve["seconds"], self._calls)
        table, row = np.array(list(curve.values())), self._remarks()
        if divergence:
            row |= {"status": "diverged", "message": divergence}
            return Measurement(row | dict(zip(COSTS, map(float, costs), strict=True)), list(curve), table)
        seen = curve["samples"][-1]
        if not trial.task.is_steady and seen < trial.budget and trial.seconds >= self._seconds:
            # Its errors are of an earlier stretch than its rivals', which may be an easier one.
            message = f"It did not reach the end of the stream within the budget of {self._seconds:g} s."
            return Measurement(row | {"status": "timeout", "message": message}, list(curve), table)
        row |= dict(zip(curve, table[:, -1].tolist(), strict=True))
        has_room = row["samples"] == trial.samples < trial.budget and trial.seconds < self._seconds
        row |= {"status": "unconverged", "stopped_early": has_room and trial.finished}
        last = self._curve.scores[-1]
        return Measurement(row, list(curve), table, last.components, last.pictures)

    def _remarks(self) -> dict[str, Any]:
        """The columns that say how to read the costs."""
        trial = self.trial
        row: dict[str, Any] = {
            "message": f"{self._off_clock.value} That time is counted." if self._off_clock else "",
            "flops_lower_bound": trial.flops_lower_bound and not math.isnan(trial.flops),
        }
        if trial.rule.one_shot:
            row["one_shot"] = len(self._curve.costs) <= 1
        return row

    def _refuse_impossible_costs(self) -> None:
        trial, costs = self.trial, self._curve.costs
        name = trial.rule.name
        if trial.flops < 0 or trial.flops > _FASTEST * (trial.seconds + 1):
            raise ValueError(f"{name} cannot have executed {trial.flops:g} flops in {trial.seconds:.2g} s.")
        if self._has_moved and not costs[-1][0] and trial.rule.one_shot:
            raise ValueError(f"{name} changed its weights, but says that it spent no samples.")
        is_fed = not isinstance(trial.rule, Optimiser)
        if self._has_moved and is_fed and all(flops < samples for samples, flops, _ in costs):
            raise ValueError(
                f"{name} cannot have learned from {trial.samples:,} samples in {trial.flops:g} flops. "
                "Return a true count from advance, or None."
            )
