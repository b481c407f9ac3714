"""Földiák's network of Hebbian units with anti-Hebbian feedback."""

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import add_scaled, copy_row, hebbian_pass, scale
from algorithms.pca.parallel import RECENT, VECTORS, ParallelRule, State, slot
from algorithms.pca.schedule import (
    IS_DEFAULT,
    LATERAL_RATIO,
    TIME,
    WithLaterals,
    common_steps,
    common_steps_flops,
    oja_decay,
)
from algorithms.pca.triangles import anti_hebbian, factorise, recur, recur_backwards
from algorithms.registry import register

_KEEP, _INVERSES = 2, 3
_CAUTION = 4.0
_DEFAULT_RATIO = 2.0  # α/β. At 1, strong components pull the rows together faster than L parts them
_LEAST_PIVOT = 0.05


@helper
def _matrix(units: Array, index: int) -> int:
    """The first row of L, or of one of the two factors of I − L."""
    return VECTORS + index * ((len(units) - VECTORS) // 3)


@kernel(allocates=False)
def _learn(rows: Array, units: Array, clock: Array, X: Array) -> int:
    Q, y, step, keep, inverses = rows[:-RECENT], units[0], units[1], units[_KEEP], units[_INVERSES]
    L, V, U = units[VECTORS:], units[_matrix(units, 1) :], units[_matrix(units, 2) :]
    m, n, start = len(Q), X.shape[1], int(clock[TIME])
    for t in range(len(X)):
        x = rows[slot(start + t)]
        copy_row(X, t, x)
        least_pivot = factorise(L, m, V, U, inverses)
        hebbian_pass(Q, n, keep, step, rows[slot(start + t - 1)], x, y)
        recur(V, m, y)
        recur_backwards(V, m, inverses, y)
        common_steps(clock, n, x, m, y, step, _CAUTION)
        oja_decay(m, y, step, keep)
        anti_hebbian(L, m, y, step, clock[LATERAL_RATIO], None)
        if clock[IS_DEFAULT] and least_pivot < _LEAST_PIVOT:
            return -(t + 1)
    return len(X)


@kernel(allocates=False)
def _solve_rows(Q: Array, units: Array, n: int) -> int:
    """Q ← (I − L)⁻¹Q, by the factors that the last sample used."""
    V = units[_matrix(units, 1) :]
    for i in range(len(Q)):
        for j in range(i):
            add_scaled(n, Q[i], V[j, i], Q[j])
    for i in range(len(Q) - 1, -1, -1):
        scale(n, Q[i], units[_INVERSES, i], Q[i])
        for j in range(i + 1, len(Q)):
            add_scaled(n, Q[i], V[i, j], Q[j])
    return len(Q) * (2 * len(Q) - 1) * n


@register("foldiak")
class Foldiak(WithLaterals, ParallelRule):
    """Földiák's network, with anti-Hebbian feedback between all units: the principal subspace.

        y = (I − L)⁻¹Qx,   Δqᵢ = βyᵢ(x − yᵢqᵢ),   ΔLᵢⱼ = −αyᵢyⱼ for i ≠ j

    L is symmetric, and each sample solves for y exactly. The weights read out are the filter (I − L)⁻¹Q.
    """

    ordered = False
    learn = _learn
    matrices = 3
    least_soundness = 0.01

    def sample_flops(self, m: int, n: int) -> int:
        solve = (m**3 - m) // 3 + m * (m + 3) // 2 + 2 * m * m
        return 5 * m * n + solve + m * m + 2 * m + common_steps_flops(m, n, self.is_default)

    def clock(self, lateral_ratio: float = 1.0) -> Array:
        return super().clock(_DEFAULT_RATIO if self.is_default else lateral_ratio)

    def reset(self, state: State) -> None:
        state.units[_KEEP] = 1.0

    def make_filter(self, W: Array, units: Array, n: int) -> int:
        return _solve_rows(W, units, n)
