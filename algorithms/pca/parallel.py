"""The state and the driver of the rules that train all their units at once.

Such a rule applies each sample's update in the pass that finds the next sample's outputs, so that its
weights are read once a sample. The update waits in the state meanwhile. A sample of zeros teaches nothing
and pushes it through, which is how the weights are read out. So no result depends on where the stream is cut.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import row_length
from algorithms.kernels.simd import aligned_zeros, padded
from algorithms.pca.basis import orthonormalise
from algorithms.pca.schedule import TIME, Scheduled

RECENT = 4
"""The samples kept after the weights, in a ring."""
VECTORS = 6
"""The vectors, of one number a unit, that come before any m×m matrices in `State.units`."""
_SOUND = 0.7, 2.0  # the squared length that a row should have outside the span of the earlier rows
_FIRST_CHECK = 64


@dataclass(slots=True)
class State:
    """`rows` is the weights and then the recent samples."""

    rows: Array
    units: Array
    clock: Array
    zeros: Array
    sample_flops: int
    until_check: int

    @property
    def W(self) -> Array:
        """The weights with their padding, short of the waiting update."""
        return self.rows[:-RECENT]

    @property
    def n(self) -> int:
        """The number of inputs."""
        return self.zeros.shape[1]


@helper
def slot(time: int) -> int:
    """The row, counted from the end, that holds the sample of that time."""
    return (time & (RECENT - 1)) - RECENT


@kernel(allocates=False)
def _replace_unsound(W: Array, basis: Array, lengths: Array) -> None:
    for i in range(len(W)):
        if not _SOUND[0] < lengths[i] < _SOUND[1]:
            for j in range(W.shape[1]):
                W[i, j] = basis[i, j]


class ParallelRule(Scheduled):
    """Subclasses give the kernel `learn`, and its cost."""

    learn: ClassVar[Callable[[Array, Array, Array, Array], int]]
    """`learn(rows, units, clock, X)` returns the samples that it took, negated to ask for a `repair`."""
    lag: ClassVar[int] = 1
    """The samples for which an update waits."""
    matrices: ClassVar[int] = 0

    def sample_flops(self, m: int, n: int) -> int:
        """What `learn` executes for one sample."""
        raise NotImplementedError

    def start(self, setup: Setup) -> State:
        m, n = setup.weights.shape
        rows = aligned_zeros(m + RECENT, row_length(n))
        rows[:m, :n] = setup.weights
        units = aligned_zeros(VECTORS + self.matrices * padded(m), row_length(m))
        until_check = max(_FIRST_CHECK, 4 * m) if self.is_default else sys.maxsize
        state = State(
            rows, units, self.clock(), np.zeros((self.lag, n)), self.sample_flops(m, n), until_check
        )
        if self.is_default:
            self._revive(rows[:0], n)  # compiles what a short run would not reach
        return state

    def advance(self, state: State, X: Array) -> float:
        flops = 0
        while True:
            piece = X if len(X) <= state.until_check else X[: state.until_check]
            taken = type(self).learn(state.rows, state.units, state.clock, piece)
            state.until_check -= abs(taken)
            flops += abs(taken) * state.sample_flops
            if taken < 0 or not state.until_check:
                flops += self._check(state, taken < 0)
            if abs(taken) == len(X):
                return flops
            X = X[abs(taken) :]

    def weights(self, state: State) -> Array:
        rows, units = state.rows.copy(), state.units.copy()
        type(self).learn(rows, units, state.clock.copy(), state.zeros)
        return self.filter(rows[:-RECENT], units, state.n)[:, : state.n]

    def filter(self, W: Array, units: Array, n: int) -> Array:
        """The matrix that takes a sample to the outputs. W and `units` are copies, free to be changed."""
        return W

    def repair(self, state: State, urgent: bool) -> int:
        """Restart the rows that have collapsed, as happens where the data lack rank. Return the flops."""
        return self._revive(state.W, state.n)

    def _check(self, state: State, urgent: bool) -> int:
        """The default's safeguard. It runs each time the samples seen double, or a few memories pass."""
        if not state.until_check:
            seen, first = int(state.clock[TIME]), max(_FIRST_CHECK, 4 * len(state.W))
            state.until_check = max(first, min(seen, int(4 * (self.memory or seen))))
        type(self).learn(state.rows, state.units, state.clock, state.zeros)
        return self.lag * state.sample_flops + self.repair(state, urgent)

    @staticmethod
    def _revive(W: Array, n: int) -> int:
        basis, lengths = W.copy(), np.empty(len(W))
        flops = orthonormalise(basis, n, 0, lengths)
        _replace_unsound(W, basis, lengths)
        return flops
