"""Measuring one run from start to end: costs and errors at each checkpoint, and a verdict."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np

from algorithms.contract import Optimiser, Rule
from algorithms.parameters import Parameter, checked
from harness.columns import COSTS, MOST_EPOCHS
from harness.measuring import busy
from harness.measuring.call_cost import net_seconds, warm_caches
from harness.measuring.curve import Curve
from harness.measuring.measurement import Measurement
from harness.measuring.returned import declared
from harness.measuring.stepping import Trial
from harness.measuring.task import Task
from harness.measuring.trial import begin, until_compiled, warm_up

MEASUREMENT_VERSION = 2
"""Raise it with any change to what a run or a built-in problem gives. tests/core/test_golden.py shows one."""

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
_ATTEMPTS, _SHORT_SECONDS = 3, 0.05
"""A disturbed run this short is timed again at once, since one passing interruption is enough to spoil it."""
_FASTEST = 1e15
"""More flops a second than any processor executes."""


def checked_epochs(epochs: Any) -> float:
    """A budget in epochs, or a ValueError."""
    return checked("epochs", epochs, float, Parameter(None, above=0, most=MOST_EPOCHS))


def check_seconds(rule: Rule, seconds: float | None) -> None:
    """Refuse a limit in seconds that would cut short steps which are planned to the end of the budget."""
    if seconds and rule.needs_budget:
        raise ValueError(
            f"{rule.spec} plans its steps to the end of the budget, which a limit in seconds leaves unknown. "
            "Give epochs alone, or choose another schedule."
        )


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


def measure(
    rule: Rule,
    task: Task,
    seed: int,
    epochs: float,
    checkpoints: Checkpoints,
    seconds: float | None = None,
    until: int | None = None,
    journal: IO[bytes] | None = None,
    on_restart: Callable[[], None] = lambda: None,
) -> Measurement:
    """Run a rule in this process, until the epochs or the seconds are spent. What it raises is passed on.

    With `until`, do only the start of that run: to the checkpoint at so many samples, however slow.
    A time-out needs a `journal` of the checkpoints, for `recover`, and to hear when the harness starts again.
    """
    check_seconds(rule, seconds)
    asked = checkpoint_samples(epochs, task.rows, checkpoints)
    probes = task.probes(asked[-1])
    marks = sorted({*asked, *probes}) if probes else asked
    if until and seconds:  # the clock may have placed that checkpoint
        marks, seconds = sorted({*marks, until}), None

    def attempt() -> _Attempt:
        on_restart()
        waits = busy.waits()
        warm_caches(rule, task, seed)
        trial = begin(rule, task, seed, marks[-1])
        trial.on_rerun = on_restart
        curve = Curve(rule, task, seed, trial.initial, len(marks), journal)
        run = _Attempt(trial, curve, seconds or math.inf, until or math.inf)
        trial.run(marks, run.record, seconds or math.inf)
        run.is_busy = busy.was_disturbed(trial.wall_seconds, trial.lost_seconds, waits)
        return run

    declared(rule)
    warm_up(rule, task, seed, each_shape=not rule.one_shot)
    with np.errstate(all="ignore"):  # divergence is a result
        run = until_compiled(attempt)
        for _ in range(_ATTEMPTS - 1):
            # Another library's compiling is left out of the time, but its loading and first calls are not.
            if run.trial.compile_seconds or (run.is_busy and run.trial.cpu_seconds < _SHORT_SECONDS):
                del run  # or its memory would be held beside the next one's
                run = until_compiled(attempt)
        measurement = run.conclude()
    if probes and checkpoints is not None and measurement.curves.size:
        samples = measurement.curve("samples")
        measurement.curves = measurement.curves[:, np.isin(samples, [*asked, samples[-1]])]
    measurement.row |= describe(task, epochs) | {"busy": run.is_busy}
    measurement.row["whole_table"] = bool(rule.holds_all_data(task.rows, task.sizes.get("n", 0)))
    return measurement


def recover(rule: Rule, task: Task, seed: int, journal: IO[bytes]) -> Measurement:
    """The curve so far of a run whose process was ended. It has no row."""
    with np.errstate(all="ignore"):
        columns = Curve.recovered(rule, task, seed, journal).columns()
    return Measurement({}, list(columns), np.array(list(columns.values())))


class _Attempt:
    """What is recorded of one attempt at a run."""

    def __init__(self, trial: Trial, curve: Curve, seconds: float, until: float) -> None:
        self.trial, self._curve, self._seconds, self._until = trial, curve, seconds, until
        self._divergence, self._cpu_seconds = "", 0.0
        self.is_busy = self._has_moved = False
        self._calls: list[int] = []

    def record(self) -> bool:
        """Keep a checkpoint, and say whether to go on."""
        trial, weights = self.trial, self._curve.next_weights
        if divergence := trial.read_out(weights):
            self._divergence = divergence
            return False
        if trial.seconds > _OVERRUN * self._seconds:
            return False
        if not self._has_moved and (trial.flops < trial.samples or not trial.samples):
            self._has_moved = not np.array_equal(weights, trial.initial)
        self._calls.append(trial.calls)
        self._cpu_seconds = trial.cpu_seconds
        self._curve.add((trial.samples, trial.flops, trial.seconds), trial.diagnostics())
        return trial.samples < self._until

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
        row = self._remarks()
        if divergence:
            row |= {"status": "diverged", "message": divergence, "cpu_seconds": trial.cpu_seconds}
            row |= dict(zip(COSTS, map(float, costs), strict=True))
            return Measurement(row, list(curve), np.array(list(curve.values())))
        close = checkpoint_samples(trial.budget / trial.task.rows, trial.task.rows, None)
        gross, curve["seconds"] = curve["seconds"], net_seconds(trial, close, curve["seconds"], self._calls)
        table = np.array(list(curve.values()))
        seen = curve["samples"][-1]
        if not trial.task.is_steady and seen < trial.budget and trial.seconds >= self._seconds:
            # Its errors are of an earlier stretch than its rivals', which may be an easier one.
            message = f"It did not reach the end of the stream within the budget of {self._seconds:g} s."
            return Measurement(row | {"status": "timeout", "message": message}, list(curve), table)
        row |= dict(zip(curve, table[:, -1].tolist(), strict=True))
        has_room = row["samples"] == trial.samples < trial.budget and trial.seconds < self._seconds
        row["cpu_seconds"] = max(self._cpu_seconds - (gross[-1] - row["seconds"]), 0.0)
        # Whether it converged is worked out from its curve, as it is read.
        row |= {"status": "unconverged", "stopped_early": has_room and trial.finished}
        last = self._curve.scores[-1]
        return Measurement(row, list(curve), table, last.components, last.pictures)

    def _remarks(self) -> dict[str, Any]:
        """The columns that say how to read the costs."""
        trial = self.trial
        row: dict[str, Any] = {
            "message": "",
            "flops_lower_bound": trial.flops_lower_bound and not math.isnan(trial.flops),
            "path": trial.code_path().name,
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
