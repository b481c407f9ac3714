"""Oja's subspace rule."""

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import add_scaled, blend, copy_row, dot, row_pass, scale
from algorithms.kernels.simd import Code, Memory, Value, emitted
from algorithms.pca.basis import mix_rows, orthonormalise
from algorithms.pca.parallel import POWERS, RECENT, VECTORS, ParallelRule, State, slot
from algorithms.pca.schedule import IS_DEFAULT, TIME, TINY, own_steps, own_steps_flops
from algorithms.registry import register

_CAUTION = 2.0  # by default Σβᵢyᵢ² stays under one over this, as all units chase the same residual


@emitted()
def _pass(
    code: Code, W: Memory, n: Value, step: Memory, old_r: Memory, r: Memory, x: Memory, y: Memory
) -> None:
    """Learn from the sample before last, turn the last sample into its residual r, and set y = Wx."""

    def update(w: Value, y: Value, step: Value, old_r: Value, r: Value) -> tuple[Value, Value]:
        w = w + code.for_adder(step * old_r)
        return w, r - y * w

    row_pass(code, W, n, x, y, update, per_row=(y, step), shared=(old_r,), carried=(r,))


@kernel(allocates=False)
def _learn(rows: Array, units: Array, clock: Array, X: Array) -> int:
    W, y, S, C = rows[:-RECENT], units[0], units[POWERS], units[VECTORS:]  # C sums yyᵀ, as S does y²
    m, n, start = len(W), X.shape[1], int(clock[TIME])
    for t in range(len(X)):
        now = start + t
        x, r = rows[slot(now)], rows[slot(now - 1)]
        copy_row(X, t, x)
        step, last_step = units[1 + (now & 1)], units[2 - (now & 1)]
        _pass(W, n, step, rows[slot(now - 2)], r, x, y)
        add_scaled(m, y, dot(n, r, x), last_step)  # what the last sample's update, still waiting, adds to Wx
        forgotten = own_steps(clock, n, x, m, y, S, step)
        if clock[IS_DEFAULT]:
            scale(m, step, 1.0 / max(1.0, _CAUTION * dot(m, step, y)), step)
            kept = 1.0 - forgotten
            for i in range(m):
                blend(m, C[i], kept, y[i], y)
    return len(X)


@kernel(allocates=False)
def _separate_scales(W: Array, old_W: Array, units: Array, n: int) -> int:
    """Turn W towards the axes of its outputs' covariance C, by one step of orthogonal iteration.

    One step is enough to part components whose powers differ widely, and only those need parting.
    """
    m, S = len(W), units[POWERS]
    C, R, RC = units[VECTORS : VECTORS + m], units[VECTORS + m : VECTORS + 2 * m], units[VECTORS + 2 * m :]
    largest = TINY
    for i in range(m):
        largest = max(largest, S[i])
    for i in range(m):
        scale(m, R[i], 1.0 / largest, C[i])  # so that its squares stay in range
    flops = orthonormalise(R, m, 0, S) + mix_rows(W, R, old_W, n) + mix_rows(RC, R, C, m)
    for i in range(m):
        for j in range(m):
            C[i, j] = 0.0
        C[i, i] = S[i] = abs(dot(m, RC[i], R[i]))
    return flops + m * (3 * m + 1)


@register("oja")
class Oja(ParallelRule):
    """Oja's subspace rule: the principal subspace, and for one unit the first eigenvector.

        y = Wx,   ΔW = β(y xᵀ − y yᵀW) = βy rᵀ,   r = x − Wᵀy

    r needs every row before any can change, so an update waits for two samples and one pass does all.

    By default each unit has its own β, so that a strong component does not slow the weak ones. For that a
    unit must carry one scale, so the rows are turned within their span at each check.
    """

    ordered = False
    learn = _learn
    lag = 2
    matrices = 3
    least_soundness = 0.1

    def sample_flops(self, m: int, n: int) -> int:
        extra = 3 * m * (m + 1) + 3 if self.is_default else 0
        return 6 * m * n + 2 * (m + n) + own_steps_flops(m, n, self.is_default) + extra

    def turn(self, W: Array, units: Array, n: int) -> int:
        return _separate_scales(W, W.copy(), units, n)

    def restart(self, state: State, basis: Array, first: int) -> None:
        state.W[:] = basis
