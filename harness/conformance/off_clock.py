"""Finding out whether a rule learns while the clock is stopped.

An honest read-out takes as long after many samples as after one, and leaves the weights as they are. Work is
measured in processor time, as the least of three tries, so that a busy machine raises no alarm.
"""

import copy
import threading
import time
from typing import NamedTuple

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from harness.measuring.task import Task
from harness.measuring.trial import begin, owns_loop, step_of

_STEPS = (1, 8, 64, 512, 4096, 32768, 262144)
_LONG_ENOUGH = 1e-2
"""Seconds of learning, beyond which a longer run shows nothing more."""
_NOTICEABLE = 5e-4
"""Fewer seconds of work may be noise."""
_WAIT = 5e-3
"""The seconds that a background thread is given to show itself."""
_MOVED = 1e-5
"""A relative change in the weights that rounding in single precision does not explain."""
_GROWTH = 2.5
"""Read-outs that take this many times as long after eight times the samples have been saving work up."""

_THREAD = "It goes on learning in a background thread after advance returns."
_DEFERRED = "It leaves learning to weights, diagnostics or finished."
_EVALUATES = "It evaluates the objective in weights."
_HEAVY = "Its weights method takes far longer than orthonormalising the weights would."


class _Probe(NamedTuple):
    """One short run: the seconds of its parts, and what reading it out changed."""

    learning: float
    first_read_out: float
    second_read_out: float
    other_threads: float
    weights_moved: bool
    evaluations: int


def _read_out_allowance(weights: Array) -> float:
    """Seconds that are ample to orthonormalise a copy of m×n weights in a Python loop, or solve m×m."""
    m = len(weights) if weights.ndim > 1 else 1
    return 1e-3 + 1e-5 * m * m + 2e-8 * m * weights.size


def _in_other_threads() -> float:
    return time.process_time() - time.thread_time()


def _evaluations(rule: Rule, task: Task) -> int:
    return task.objective().evaluations if isinstance(rule, Optimiser) else 0


def _probe(rule: Rule, task: Task, steps: int) -> _Probe:
    trial = begin(rule, task, 0, (samples := steps * step_of(rule, task)) + 1)
    trial.advance_to(samples)
    has_threads, others = threading.active_count() > 1, _in_other_threads()
    evaluations, began = _evaluations(rule, task), time.thread_time()
    first = np.array(trial.weights(), np.float64)
    first_read_out, evaluations = time.thread_time() - began, _evaluations(rule, task) - evaluations
    trial.learner.finished(trial.state)
    trial.diagnostics()
    if has_threads:
        time.sleep(_WAIT)
    others, began = _in_other_threads() - others if has_threads else 0.0, time.thread_time()
    second = np.asarray(trial.weights(), np.float64)
    second_read_out = time.thread_time() - began
    moved = bool(np.abs(second - first).max() > _MOVED * np.abs(first).max())
    return _Probe(trial.cpu_seconds, first_read_out, second_read_out, others, moved, evaluations)


def work_off_the_clock(rule: Rule, task: Task) -> str:
    """How the rule learns off the clock, if it does, from short runs of growing length."""
    if rule.one_shot or owns_loop(rule):  # their weights are taken on the clock
        return ""
    task, read_outs = copy.copy(task), []
    vars(task)["is_steady"] = False  # so that no read-out comes between the calls of `advance`
    for steps in _STEPS:
        try:
            with np.errstate(all="ignore"):
                probe = _Probe(*np.min([_probe(rule, task, steps) for _ in range(3)], axis=0))
        except (ArithmeticError, ValueError, StopIteration):  # it diverged, or the data ended
            return ""
        read_outs.append(probe.first_read_out)
        if probe.evaluations:
            return _EVALUATES
        if probe.other_threads > _NOTICEABLE:
            return _THREAD
        if (probe.weights_moved and probe.other_threads < _NOTICEABLE / 5) or _keep_growing(read_outs):
            return _DEFERRED
        if len(read_outs) > 2 and probe.learning > _LONG_ENOUGH:
            break
    return _HEAVY if probe.second_read_out > _read_out_allowance(task.initial(0)) else ""


def _keep_growing(times: list[float]) -> bool:
    """Whether the times grew twice running. They may jump once, when a rule has seen enough to begin."""
    if len(times) < 3 or times[-1] < _NOTICEABLE:
        return False
    return times[-1] > _GROWTH * times[-2] and times[-2] > _GROWTH * times[-3]
