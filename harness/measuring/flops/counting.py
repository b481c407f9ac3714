"""Counting the flops of one run. This works only in a process that `flops.process` describes."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.general.loop import counting_as_it_runs
from harness.measuring.flops.meter import Meter
from harness.measuring.measure import Checkpoints, checkpoint_samples
from harness.measuring.stepping import Trial
from harness.measuring.task import Task
from harness.measuring.trial import begin, import_requirements, until_compiled, warm_up

_OTHER_RUNTIMES = ("torch", "tensorflow", "cupy")
"""They can work without entering Python, where the meter would see them."""


class Unseen(Exception):
    """Some of a rule's work cannot be counted. The text says which."""


class Counts(NamedTuple):
    """A run's costs at each checkpoint."""

    samples: Array
    measured: Array
    declared: Array


def counts_of(rule: Rule, task: Task, seed: int, epochs: float, checkpoints: Checkpoints) -> Counts:
    """The samples spent and the flops executed and declared by each checkpoint, or `Unseen`."""
    marks = checkpoint_samples(epochs, task.rows, checkpoints)
    import_requirements(rule)
    warm_up(rule, task, seed)
    with np.errstate(all="ignore"):
        if begin(rule, task, seed, marks[-1]).code_path().name in ("numba", "numpy"):
            return until_compiled(lambda: _count_formula(rule, task, seed, marks))
        counts = until_compiled(lambda: _count(rule, task, seed, marks))
    _refuse_much_python(counts.measured[-1], allowance=100)
    if counts.measured[-1] == _meter().scalars:
        raise Unseen("it does no arithmetic in code that Numba compiled.")
    for module in filter(sys.modules.__contains__, _OTHER_RUNTIMES):
        raise Unseen(f"{module} is in use, and its work cannot be seen.")
    return counts


@functools.cache
def _meter() -> Meter:
    """The process's meter, once it has shown that it notices work in this Python and NumPy."""
    meter, thirds = Meter(), np.full(3, 1 / 3)
    for work in (lambda: thirds * 1.0, lambda: np.dot(thirds, thirds)):
        with meter.afresh():
            meter()
            work()
            meter()
        if not meter.unseen:
            raise Unseen("with this Python and NumPy, work outside compiled code would go unnoticed.")
    return meter


def _refuse_much_python(flops: float, allowance: int) -> None:
    """The interpreter's scalar arithmetic is seen only in part, so it must be too little to matter."""
    if _meter().scalars > allowance + flops / 100:
        raise Unseen("over 1% of its arithmetic is done by Python, outside compiled code.")


def _count(rule: Rule, task: Task, seed: int, marks: Sequence[int]) -> Counts:
    with (meter := _meter()).afresh():
        trial = begin(rule, task, seed, marks[-1], clock=meter)
        if jax := sys.modules.get("jax"):
            jax.clear_caches()  # or a function that it has compiled would run without entering Python
        return _run(trial, marks, meter)


def _count_formula(rule: Rule, task: Task, seed: int, marks: Sequence[int]) -> Counts:
    """A formula on the general path counts its own flops, even where they depend on the data."""
    trial = begin(rule, task, seed, marks[-1])
    with counting_as_it_runs() as count:
        return _run(trial, marks, count)


def _run(trial: Trial, marks: Sequence[int], counter: Any) -> Counts:
    costs, weights, is_metered = [], np.empty(trial.initial.shape), isinstance(counter, Meter)

    def record() -> bool:
        if counter.unseen:
            raise Unseen(f"{counter.unseen}.")
        if is_metered:
            _refuse_much_python(trial.seconds, allowance=10_000)  # to end a slow, hopeless run early
        costs.append((trial.samples, trial.seconds if is_metered else trial.flops, trial.flops))
        return not trial.read_out(weights)

    trial.run(marks, record)
    return Counts(*np.array(costs, np.float64).T)
