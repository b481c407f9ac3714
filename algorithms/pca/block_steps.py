"""The rate for a block, from the steps that its schedule gives the samples.

A rate that a user or a paper gives is used as it is at the block's first sample. Adaptive and plain steps
are made for single samples, so a block gets what its samples would have had together.
"""

import math
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.learner import LEARN, call
from algorithms.kernels.simd import padded
from algorithms.kernels.tally import tally
from algorithms.linalg import dots, squared_lengths
from algorithms.pca.formula import made_up
from algorithms.pca.groups import padded_length
from algorithms.pca.schedules import TINY, Schedule
from algorithms.pca.traced import schedule_learner

RATES = 4
"""Where the column of rates is in what `BlockSteps.at` gives."""
_FIRST, _SUM, _DAMPED_SUM, _COMPOUNDED = range(4)


@helper
def _damp(rates: Array, Y: Array, power: float, is_column: bool) -> None:
    """Lower the rates so that rate·WXᵀX/b moves no row by over ½, apart from along the other rows.

    `power` is the sum of ‖x‖² over the block.
    """
    (rows, m), explained = Y.shape, 0.0
    for t in range(rows):
        for i in range(m):
            explained += Y[t, i] * Y[t, i]
    for i in range(m):
        own = 0.0 if is_column else explained
        for t in range(rows if is_column else 0):
            own += Y[t, i] * Y[t, i]
        reach = math.sqrt(own) * math.sqrt(abs(power - explained) + own) / rows
        rates[i] = 1 / (1 / rates[i] + 2 * reach + TINY)
    tally(m * (2 * rows * (1 + is_column) + 11))


@helper
def _step(steps: Any, X: Array, Y: Array) -> float:
    address, table, counts, extra, rates, kind, _, _ = steps
    (rows, n), m, side, flops = X.shape, len(rates), padded_length(len(rates)), 0.0
    for t in range(1 if kind == _FIRST and not Y.size else rows):
        for i in range(m if Y.size else 0):
            extra[i] = Y[t, i]
        flops += call(address, LEARN, counts, table, X[t], extra, 0, m, n, n, 1)
        for i in range(m if kind != _FIRST or t == 0 else 0):
            before = rates[i, 0] if t else 0.0
            rates[i, 0] = before + extra[side + i] * (1 - before if kind == _COMPOUNDED else 1)
    if kind == _FIRST and not Y.size and rows > 1:
        flops += call(address, LEARN, counts, table, X[1:], extra, 0, m, n, n, rows - 1)
    return flops + (0 if kind == _FIRST else rows * m * (3 if kind == _COMPOUNDED else 1))


@kernel
def step_through(steps: Any, W: Array, X: Array) -> float:
    """Move the schedule past a block, and give its flops. The block's rates are left in `steps[RATES]`."""
    _, _, _, _, rates, kind, reads_outputs, is_column = steps
    if not reads_outputs:
        return _step(steps, X, rates[:0])
    Y = dots(X, W)
    flops = _step(steps, X, Y)
    if kind == _DAMPED_SUM:
        _damp(rates.reshape(-1), Y, squared_lengths(X).sum(), is_column)
    return flops


class BlockSteps:
    """A rule's schedule, for m units on n inputs. Its state is an array of `counts`."""

    def __init__(self, rule: Any, schedule: Schedule, m: int, n: int) -> None:
        self._m, self._learner = m, schedule_learner(schedule, m, n)
        W, (x,) = made_up(m, n, 1)
        self.is_column = np.ndim(schedule.step(schedule.initial(0.0, np.ones(m)), x, W @ x)[0]) > 0
        self.is_constant = type(schedule) is Schedule and not schedule.initial(0.0, np.ones(m))
        self._first_rates = np.full((m, 1), schedule.lowest)
        kind = {"adaptive": _DAMPED_SUM, "plain": _SUM}.get(rule.steps, _FIRST)
        if kind != _FIRST and rule.rate_is == "a share of the past":
            kind = _COMPOUNDED
        self._traits = kind, rule.steps in ("adaptive", "published"), self.is_column

    def first_counts(self, W: Array, powers: Array) -> Array:
        """For outputs of about those mean squares."""
        return np.zeros(1) if self.is_constant else self._learner.loaded(W, powers)

    def at(self, counts: Array) -> tuple[Any, ...]:
        """What `step_through` takes."""
        return *self._learner, counts, np.zeros(2 * padded(self._m)), self._first_rates.copy(), *self._traits
