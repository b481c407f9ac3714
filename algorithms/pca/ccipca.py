"""Weng, Zhang and Hwang's candid covariance-free incremental PCA."""

import math

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import copy_row, dot, scale, sum_over
from algorithms.kernels.simd import Code, Memory, Value, emitted
from algorithms.pca.parallel import POWERS, RECENT, ParallelRule, State
from algorithms.pca.schedule import IS_DEFAULT, NEGLIGIBLE, POWER, TICK_FLOPS, TINY, tick
from algorithms.registry import register

_START = 0.01  # the default's first λ, as a share of the first sample's power


@emitted(returns=1)
def _deflate(
    code: Code, n: Value, u: Memory, a: Value, b: Value, c: Value, x: Memory, after: Memory
) -> Value:
    """u ← au + bx, then x −= cu. Return after·x. 7n flops."""

    def term(j: Value) -> Value:
        sample = x.load(j)
        new = a * u.load(j) + b * sample
        rest = sample - code.for_adder(c * new)
        u.store(j, new)
        x.store(j, rest)
        return after.load(j) * rest

    return sum_over(code, n, term)


@kernel(allocates=False)
def _learn(rows: Array, units: Array, clock: Array, X: Array) -> int:
    m, n, eigenvalues = len(rows) - RECENT, X.shape[1], units[POWERS]
    for t in range(len(X)):
        x = rows[-1]
        copy_row(X, t, x)
        f, power, along = tick(clock), dot(n, x, x), dot(n, rows[0], x)
        if clock[IS_DEFAULT] and clock[POWER] == 0.0:
            clock[POWER] = power
            for i in range(m):
                eigenvalues[i] = _START * power
        size = power + eigenvalues[0] + TINY  # v is measured in this, as ‖v‖² itself could overflow
        kept, added = (1.0 - f) / size, f / size
        floor = NEGLIGIBLE * power / size
        for i in range(m):
            # v = au + bx, whose length and product with x follow from ‖u‖ = 1, u·x and ‖x‖².
            a, b = kept * eigenvalues[i], added * along
            a = max(a, floor) if clock[IS_DEFAULT] else a
            overlap = a * along + b * power
            square = a * (a + b * along) + b * overlap
            vanishes = square < TINY
            if vanishes:  # v = 0 has no direction, so u stays
                a, b, overlap, square = 1.0, 0.0, along, 1.0
            length = math.sqrt(square)
            eigenvalues[i] = (0.0 if vanishes else length) * size
            inverse = length * (1.0 / square)  # the root and the division overlap in time
            output = overlap * inverse
            along = _deflate(n, rows[i], a * inverse, b * inverse, output, x, rows[i + 1])
            power = max(power - output * output, along * along)
    return len(X)


@kernel(allocates=False)
def _split_lengths(W: Array, n: int, eigenvalues: Array) -> None:
    """Split each row v into λ = ‖v‖ and u = v/λ."""
    for i in range(len(W)):
        eigenvalues[i] = math.sqrt(dot(n, W[i], W[i]))
        scale(n, W[i], 1.0 / max(eigenvalues[i], TINY), W[i])


@register("ccipca")
class CCIPCA(ParallelRule):
    """Candid covariance-free incremental PCA: the eigenvectors, in order.

        for each i:   v = (1 − f)λᵢuᵢ + f(uᵢ·x)x,   λᵢ = ‖v‖,   uᵢ = v/λᵢ,   x −= (uᵢ·x)uᵢ

    `rate` is f, and each starting row is the first v. By default f = (1 + ℓ)/(t + 1) with ℓ = 2, at most ¾.
    """

    learn = _learn
    lag = 0
    forgetting = (3.0, 2.0, 0.75)

    def sample_flops(self, m: int, n: int) -> int:
        return m * (7 * n + 20) + 4 * n + TICK_FLOPS + 7

    def reset(self, state: State) -> None:
        _split_lengths(state.W, state.n, state.units[POWERS])
        state.owed = len(state.W) * (3 * state.n + 2)

    def restart(self, state: State, basis: Array, first: int) -> None:
        state.W[first:] = basis[first:]
