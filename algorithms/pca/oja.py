"""Oja's subspace rule."""

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import add_scaled, copy_row, dot, row_pass
from algorithms.kernels.simd import Code, Memory, Value, emitted
from algorithms.pca.parallel import RECENT, ParallelRule, slot
from algorithms.pca.schedule import TIME, common_steps, common_steps_flops
from algorithms.registry import register

_CAUTION = 2.0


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
    W, y = rows[:-RECENT], units[0]
    m, n, start = len(W), X.shape[1], int(clock[TIME])
    for t in range(len(X)):
        now = start + t
        x, r = rows[slot(now)], rows[slot(now - 1)]
        copy_row(X, t, x)
        step, last_step = units[1 + (now & 1)], units[2 - (now & 1)]
        _pass(W, n, step, rows[slot(now - 2)], r, x, y)
        add_scaled(m, y, dot(n, r, x), last_step)  # what the last sample's update, still waiting, adds to Wx
        common_steps(clock, n, x, m, y, step, _CAUTION, True)
    return len(X)


@register("oja")
class Oja(ParallelRule):
    """Oja's subspace rule: the principal subspace, and for one unit the first eigenvector.

        y = Wx,   ΔW = β(y xᵀ − y yᵀW) = βy rᵀ,   r = x − Wᵀy

    r needs every row before any can change, so an update waits for two samples and one pass does all.
    """

    ordered = False
    learn = _learn
    lag = 2
    least_soundness = 0.1

    def sample_flops(self, m: int, n: int) -> int:
        return 6 * m * n + 2 * (m + n) + common_steps_flops(m, n, self.is_default)
