"""What it costs a rule to be stopped and called again, which is the harness's doing and not the rule's.

It is a microsecond or so of the interpreter's, and on a small problem more than the learning in between.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from harness.measuring.stepping import BatchTrial, StreamTrial, Trial
from harness.measuring.task import Task
from harness.measuring.trial import begin, identity, step_of

_FEWEST, _MARKS, _REPEATS = 4, 24, 5
"""The cost is taken from 4 to 24 calls, at the fastest of 5 repeats: fewer are noise, and more are slow."""
_LONGEST_CALL = 20e-6
"""Where calls take longer than this on average, the interpreter's part in them is too small to measure."""
_LEAST_SHARE = 0.1
"""Of a time that is always left, so that an overestimate of the cost cannot make it zero."""

_known: dict[tuple[Any, ...], float] = {}


def _key(rule: Rule, task: Task) -> tuple[Any, ...]:
    kind, _, *shape = identity(rule, task)
    return kind, *shape


def forget_call_costs() -> None:
    """Have each be measured again, under the machine's present load."""
    _known.clear()


def warm_caches(rule: Rule, task: Task, seed: int) -> None:
    """Start a rule that is known to be quick, so that its real start finds its code in the caches."""
    if _key(rule, task) in _known:
        budget = 3 * step_of(rule, task)
        begin(rule, task, seed, budget).advance_to(budget)


def net_seconds(trial: Trial, marks: Sequence[int], seconds: Array, calls: Sequence[int]) -> Array:
    """The seconds at each checkpoint, less the cost of all but one of the calls of `advance` so far.

    That cost is measured at the first of `marks`, which must lie close, or noise would hide it.
    """
    is_stepped = isinstance(trial, StreamTrial | BatchTrial) and not trial.rule.one_shot
    if not is_stepped:
        return seconds
    early = min(_MARKS, len(seconds)) - 1
    if calls[early] < _FEWEST or seconds[early] > _LONGEST_CALL * calls[early]:
        return seconds
    if (key := _key(trial.rule, trial.task)) not in _known:
        _known[key] = _cost_of_a_call(trial, marks, min(calls[early], _MARKS))
    net = seconds - _known[key] * np.maximum(np.array(calls[: len(seconds)]) - 1, 0)
    return np.maximum.accumulate(np.maximum(net, _LEAST_SHARE * seconds))


def _cost_of_a_call(like: Trial, marks: Sequence[int], calls: int) -> float:
    """From the run's first calls, done again with and without their checkpoints, each at its fastest."""
    cut, whole, weights = [], [], np.empty(like.initial.shape)
    for _ in range(_REPEATS):
        trial = begin(like.rule, like.task, like.seed, like.budget)
        for mark in marks:
            trial.advance_to(mark)
            trial.read_out(weights)
            trial.diagnostics()
            if trial.calls >= calls or trial.finished:
                break
        at_once = begin(like.rule, like.task, like.seed, like.budget)
        at_once.advance_to(mark)
        cut.append(trial.seconds)
        whole.append(at_once.seconds)
    further = trial.calls - at_once.calls
    return max(min(cut) - min(whole), 0.0) / further if further >= _FEWEST - 1 else 0.0
