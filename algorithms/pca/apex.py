"""Kung and Diamantaras's APEX network, with all its units learning at once."""

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import add_scaled, copy_row, hebbian_pass
from algorithms.pca.parallel import POWERS, RECENT, VECTORS, ParallelRule, State, slot
from algorithms.pca.schedule import LATERAL_RATIO, TIME, WithLaterals, oja_decay, own_steps, own_steps_flops
from algorithms.pca.triangles import anti_hebbian, recur
from algorithms.registry import register

_KEEP = 2


@kernel(allocates=False)
def _learn(rows: Array, units: Array, clock: Array, X: Array) -> int:
    P, z, step, keep, S = rows[:-RECENT], units[0], units[1], units[_KEEP], units[POWERS]
    omega = units[VECTORS:]  # unit i's laterals are column i
    m, n, start = len(P), X.shape[1], int(clock[TIME])
    for t in range(len(X)):
        x = rows[slot(start + t)]
        copy_row(X, t, x)
        hebbian_pass(P, n, keep, step, rows[slot(start + t - 1)], x, z)
        recur(omega, m, z)
        own_steps(clock, n, x, m, z, S, step)
        oja_decay(m, z, step, keep)
        anti_hebbian(omega, m, z, step, clock[LATERAL_RATIO], True)
    return len(X)


@kernel(allocates=False)
def _absorb_laterals(P: Array, units: Array, n: int) -> int:
    """P ← (I − ω)⁻¹P."""
    for i in range(len(P)):
        for j in range(i):
            add_scaled(n, P[i], units[VECTORS + j, i], P[j])
    return len(P) * (len(P) - 1) * n


@register("apex")
class Apex(WithLaterals, ParallelRule):
    """APEX, the parallel form of APRL: the eigenvectors, in order.

        zᵢ = pᵢ·x + Σⱼ ωᵢⱼzⱼ over j < i,   Δpᵢ = β(zᵢx − zᵢ²pᵢ),   Δωᵢⱼ = −γ(zᵢzⱼ + zᵢ²ωᵢⱼ)

    The weights read out are the filter (I − ω)⁻¹P, which takes x to z.
    """

    learn = _learn
    matrices = 1

    def sample_flops(self, m: int, n: int) -> int:
        return 5 * m * n + 5 * m * (m + 1) // 2 + own_steps_flops(m, n, self.is_default)

    def reset(self, state: State) -> None:
        state.units[_KEEP] = 1.0

    def make_filter(self, W: Array, units: Array, n: int) -> int:
        return _absorb_laterals(W, units, n)

    def restart(self, state: State, basis: Array, first: int) -> None:
        state.W[first:] = basis[first:]
        state.units[VECTORS:, first:] = 0.0
