"""Knowing a problem by what it really made: the samples that it feeds, and how it scores some weights."""

import contextlib
import hashlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from harness.measuring.errors import score
from harness.measuring.measure import budget_of
from harness.measuring.task import Task, random

_DROPPED_BITS = np.uint64(29)
"""Values are rounded to single precision's 24 bits, since processors differ in the last few of a double."""
_MOMENTS = 8
"""A truth that moves is looked at so many times."""
_MOST_SAMPLES = 10**6
"""Of a stream that goes on past its first epoch, whose budget a time-out may never let a run spend."""
UNSTABLE = "reference_error"
"""Exact PCA of fewer samples than components is decided by rounding, and no rule affects this column."""


def _rounded(values: Any) -> bytes:
    bits = (np.asarray(values, np.float64) + 0.0).view(np.uint64)  # adding 0 turns −0 into 0
    return ((bits + (np.uint64(1) << _DROPPED_BITS - np.uint64(1))) >> _DROPPED_BITS).tobytes()


def _probe_weights(task: Task, seed: int, count: int) -> Array:
    """The start, and points around it."""
    start = task.initial(seed)
    steps = random(seed, "probe").standard_normal((count, *start.shape)) * (np.abs(start).mean() or 1.0)
    return start + steps * np.linspace(0, 0.5, count).reshape(-1, *[1] * start.ndim)


def _observed(task: Task, seed: int, epochs: float) -> Iterator[Any]:
    samples = max(task.rows, min(budget_of(epochs, task.rows), _MOST_SAMPLES) if task.is_stream else 0)
    yield from ([task.rows, task.target, *task.sizes.values()], task.initial(seed))
    try:
        yield from task.sparse_samples() or itertools.chain.from_iterable(task.source(seed)(samples))
    except NotImplementedError:
        with contextlib.suppress(NotImplementedError):  # an objective has no samples at all
            yield from task.whole(seed)
    moments = np.ones(2) if task.is_steady else np.linspace(1, samples, _MOMENTS).round()
    with contextlib.suppress(Exception):  # it may score only what a real rule has learned
        errors = task.score(_probe_weights(task, seed, len(moments)), moments, Rule(), seed).errors
        yield from (values for name, values in errors.items() if name != UNSTABLE)
    with contextlib.suppress(NotImplementedError, ValueError):  # it has no objective, or no residuals
        yield [task.objective().flops or 0]
        if not task.network:  # whose residuals follow from its samples
            yield from (
                [(residuals := task.objective().residuals).flops or 0],
                *residuals(task.initial(seed)),
            )


@np.errstate(all="ignore")
def data_hash(task: Task, seed: int, epochs: float) -> str:
    """A hash of one epoch, or of as much of a stream as the budget takes, and of the scores."""
    digest = hashlib.sha256()
    for values in _observed(task, seed, epochs):
        digest.update(_rounded(values))
    return digest.hexdigest()[:16]


@np.errstate(all="ignore")
def measures_hash(task: Task, seed: int) -> str:
    """A hash of the problem's own measures of some weights. One that does not repeat counts by its name."""
    digest = hashlib.sha256()
    with contextlib.suppress(Exception):
        weights = _probe_weights(task, seed, 2)
        first, again = (score(task, weights.copy(), np.ones(2), Rule(), seed).errors for _ in range(2))
        for name in sorted(first.keys() - {UNSTABLE}):
            values = first[name]
            digest.update(name.encode() + (_rounded(values) if np.array_equal(values, again[name]) else b""))
    return digest.hexdigest()[:16]
