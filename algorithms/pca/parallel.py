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
from algorithms.kernels.rows import copy_row, dot, row_length
from algorithms.kernels.simd import aligned_zeros, padded
from algorithms.pca.basis import orthonormalise
from algorithms.pca.schedule import Scheduled

RECENT = 4
"""The samples kept after the weights, in a ring."""
VECTORS = 6
"""The vectors, of one number a unit, that come before any m×m matrices in `State.units`."""
POWERS = 3
"""The vector in which a rule with a step for each unit keeps the power of their outputs."""
_ROUNDING = 1e-14
_FIRST_CHECK = 64


@dataclass(slots=True)
class State:
    """`rows` is the weights and then the recent samples."""

    rows: Array
    units: Array
    clock: Array
    zeros: Array
    sample_flops: int
    interval: int
    until_check: int
    needed: int = sys.maxsize
    """The rows that the sample at the last check needed."""
    owed: int = 0
    """Flops executed but not yet reported."""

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
def _rows_needed(basis: Array, X: Array, x: Array) -> int:
    """How many leading rows of the basis hold all of the sample X[0], if fewer than all. x is scratch."""
    m, n = len(basis), X.shape[1]
    if m < 2:
        return m
    copy_row(X, 0, x)
    left = (1.0 - _ROUNDING) * dot(n, x, x)
    for i in range(1, m):
        output = dot(n, basis[i - 1], x)
        left -= output * output
        if left < 0.0:
            return i
    return m


class ParallelRule(Scheduled):
    """Subclasses give the kernel `learn`, and its cost.

    Under the default schedule the rows are checked each time the samples seen double. If one has collapsed
    onto the others, as happens where the data lack rank, the rule restarts from an orthonormal basis of them.
    """

    learn: ClassVar[Callable[[Array, Array, Array, Array], int]]
    """`learn(rows, units, clock, X)` returns the samples that it took, negated to ask for a restart."""
    lag: ClassVar[int] = 1
    """The samples for which an update waits."""
    matrices: ClassVar[int] = 0
    """The m×m matrices in `State.units`."""
    least_soundness: ClassVar[float] = 0.7
    """How far from orthonormal the filter may stray, as `orthonormalise` measures it."""

    def sample_flops(self, m: int, n: int) -> int:
        """What `learn` executes for one sample."""
        raise NotImplementedError

    def reset(self, state: State) -> None:
        """Set all but the weights as they are at the start."""

    def make_filter(self, W: Array, units: Array, n: int) -> int:
        """Turn W into the matrix that takes a sample to the outputs, and return the flops."""
        return 0

    def turn(self, W: Array, units: Array, n: int) -> int:
        """At a check, turn the rows within their span if that helps the steps, and return the flops."""
        return 0

    def restart(self, state: State, basis: Array, first: int) -> None:
        """Go on from an orthonormal basis of the filter, whose rows before `first` were sound."""
        state.W[:] = basis
        state.units[:] = 0.0
        self.reset(state)

    def start(self, setup: Setup) -> State:
        m, n = setup.weights.shape
        rows = aligned_zeros(m + RECENT, row_length(n))
        rows[:m, :n] = setup.weights
        units = aligned_zeros(VECTORS + self.matrices * padded(m), row_length(m))
        wait = max(_FIRST_CHECK, 4 * m) if self.is_default else sys.maxsize
        state = State(rows, units, self.clock(), np.zeros((self.lag, n)), self.sample_flops(m, n), wait, wait)
        self.reset(state)
        if self.is_default:  # on no rows, only so that a run too short for a check compiles all the same
            self.make_filter(none := rows[:0], units, n)
            self.turn(none, units, n)
            orthonormalise(none, n, 0, state.clock)
            _rows_needed(none, none, state.clock)
        return state

    def advance(self, state: State, X: Array) -> int:
        flops, state.owed = state.owed, 0
        while True:
            piece = X if len(X) <= state.until_check else X[: state.until_check]
            taken = type(self).learn(state.rows, state.units, state.clock, piece)
            count = abs(taken)
            state.until_check -= count
            flops += count * state.sample_flops
            if taken < 0 or not state.until_check:
                flops += self._check(state, X[count - 1 : count], must_restart=taken < 0)
            if count == len(X):
                return flops
            X = X[count:]

    def weights(self, state: State) -> Array:
        rows, units = state.rows.copy(), state.units.copy()
        type(self).learn(rows, units, state.clock.copy(), state.zeros)
        self.make_filter(W := rows[:-RECENT], units, state.n)
        return W[:, : state.n]

    def _check(self, state: State, sample: Array, must_restart: bool) -> int:
        if not state.until_check:
            state.until_check = state.interval
            if self.memory is None or state.interval < 2 * self.memory:
                state.interval *= 2
        type(self).learn(state.rows, state.units, state.clock, state.zeros)
        flops = self.lag * state.sample_flops + self.turn(state.W, state.units, state.n)
        basis = state.W.copy()
        soundness = np.empty(len(basis))
        flops += self.make_filter(basis, state.units, state.n)
        flops += orthonormalise(basis, state.n, 0, soundness)
        if self.ordered and len(basis) > 1:
            flops += self._calm_idle_units(state, basis, sample, soundness)
        first = int((soundness >= self.least_soundness).argmin())
        if must_restart or not soundness[first] >= self.least_soundness:
            self.restart(state, basis, first)
        return flops

    @staticmethod
    def _calm_idle_units(state: State, basis: Array, sample: Array, soundness: Array) -> int:
        """Give the first unit's small step to those that were left nothing, at this check and the last.

        With the large step that their silence earns, they would learn the other units' noise.
        """
        needed = _rows_needed(basis, sample.copy(), state.rows[-1])  # the piece may be read-only
        rank, state.needed = max(needed, state.needed), needed
        if rank < len(basis):
            state.units[POWERS, rank : len(basis)], soundness[rank:] = state.units[POWERS, 0], 0.0
        return 2 * state.n + 1 + min(needed, len(basis) - 1) * (2 * state.n + 2)
