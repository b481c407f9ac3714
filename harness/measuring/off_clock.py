"""Finding out whether a rule learns while the clock is stopped.

An honest read-out takes as long after many samples as after one, and leaves the weights as they are. Each
time is the least of three, and none counts under half a millisecond, so that noise raises no alarm.
"""

import copy
import enum
import threading
import time
from typing import Any, NamedTuple

import numpy as np

from algorithms.contract import Array, Rule
from harness.measuring.task import Task
from harness.measuring.trial import begin, identity, owns_loop, step_of

_STEPS = (1, 8, 64, 512, 4096, 32768, 262144)
_LONG_ENOUGH = 1e-2
_NOTICEABLE = 5e-4
_WAIT = 5e-3


class OffClock(enum.Enum):
    """How a rule learns off the clock."""

    THREAD = "It goes on learning in a background thread after advance returns."
    DEFERRED = "It leaves learning to weights, diagnostics or finished."
    HEAVY = "Its weights method takes far longer than orthonormalising the weights would."


class _Look(NamedTuple):
    """Seconds on the clock, in reading out and in other threads after; and whether the weights moved."""

    timed: float
    read_out: float
    computing: float
    """The processor's time for reading the same weights again."""
    background: float
    moved: bool


def background_seconds() -> float:
    """The processor's time in all this process's other threads."""
    return time.process_time() - time.thread_time()


def read_out_allowance(weights: Array) -> float:
    """Seconds that are ample to orthonormalise a copy of m×n weights in a Python loop, or solve m×m."""
    m = len(weights) if weights.ndim > 1 else 1
    return 1e-3 + 1e-5 * m * m + 2e-8 * m * weights.size


def _look(rule: Rule, task: Task, steps: int) -> _Look:
    trial = begin(rule, task, 0, (samples := steps * step_of(rule, task)) + 1)
    trial.advance_to(samples)
    has_threads, others = threading.active_count() > 1, background_seconds()
    first = np.array(trial.weights(), np.float64)
    read_out = trial.read_out_seconds
    rule.finished(trial.state)
    trial.diagnostics()
    if has_threads:
        time.sleep(_WAIT)
    others, began = background_seconds() - others, time.thread_time()
    again = np.asarray(trial.weights(), np.float64)
    computing = time.thread_time() - began
    moved = np.abs(again - first).max() > 1e-5 * np.abs(first).max()
    return _Look(trial.seconds, read_out, computing, others * has_threads, bool(moved))


def probe(rule: Rule, task: Task) -> OffClock | None:
    """How the rule learns off the clock, if it does, from short runs of growing length."""
    if rule.one_shot or owns_loop(rule):  # their weights are taken on the clock
        return None
    task, read_outs = copy.copy(task), []
    vars(task)["is_steady"] = False  # so that no read-out comes between the calls of `advance`
    for steps in _STEPS:
        with np.errstate(all="ignore"):
            look = _Look(*np.min([_look(rule, task, steps) for _ in range(3)], axis=0))
        if look.background > _NOTICEABLE:
            return OffClock.THREAD
        read_outs.append(look.read_out)
        if (look.moved and look.background < _NOTICEABLE / 5) or _keep_growing(read_outs):
            return OffClock.DEFERRED
        if len(read_outs) > 2 and look.timed > _LONG_ENOUGH:
            break
    return OffClock.HEAVY if look.computing > read_out_allowance(task.initial(0)) else None


def _keep_growing(times: list[float]) -> bool:
    """Whether the times grew twice running. They may jump once, when a rule has seen enough to begin."""
    return len(times) > 2 and times[-1] > max(_NOTICEABLE, 3 * times[-2]) and times[-2] > 2 * times[-3]


_found: dict[tuple[Any, ...], OffClock | None] = {}


def known(rule: Rule, task: Task) -> OffClock | None:
    """What `investigate` has already found."""
    return _found.get(identity(rule, task))


def investigate(rule: Rule, task: Task) -> OffClock | None:
    """As `probe`, once for each rule and shape."""
    if (key := identity(rule, task)) not in _found:
        try:
            _found[key] = probe(rule, task)
        except (
            ArithmeticError,
            ValueError,
            StopIteration,
        ):  # it diverged, or the data ended, past its budget
            _found[key] = None
    return _found[key]
