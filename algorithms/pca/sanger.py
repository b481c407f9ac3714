"""Sanger's generalised Hebbian algorithm."""

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import copy_row, row_pass
from algorithms.kernels.simd import Code, Memory, Value, emitted
from algorithms.pca.parallel import POWERS, RECENT, ParallelRule, State, slot
from algorithms.pca.schedule import TIME, own_steps, own_steps_flops
from algorithms.registry import register


@emitted()
def _pass(code: Code, W: Memory, n: Value, step: Memory, r: Memory, x: Memory, y: Memory) -> None:
    """Learn from the last sample, which r holds, and find the outputs y for x."""

    def update(w: Value, y: Value, step: Value, r: Value) -> tuple[Value, Value]:
        r = r - code.for_adder(y * w)
        return w + step * r, r

    row_pass(code, W, n, x, y, update, per_row=(y, step), carried=(r,))


@kernel(allocates=False)
def _learn(rows: Array, units: Array, clock: Array, X: Array) -> int:
    W, y, step, S = rows[:-RECENT], units[0], units[1], units[POWERS]
    m, n, start = len(W), X.shape[1], int(clock[TIME])
    for t in range(len(X)):
        x = rows[slot(start + t)]
        copy_row(X, t, x)
        _pass(W, n, step, rows[slot(start + t - 1)], x, y)
        own_steps(clock, n, x, m, y, S, step)
    return len(X)


@register("sanger")
class Sanger(ParallelRule):
    """Sanger's generalised Hebbian algorithm: the eigenvectors, in order.

        y = Wx,   ΔW = β(y xᵀ − LT(y yᵀ)W)

    LT keeps the lower triangle and the diagonal. Row by row from r = x, that is r −= yᵢwᵢ and Δwᵢ = βyᵢr.
    """

    learn = _learn

    def sample_flops(self, m: int, n: int) -> int:
        return 6 * m * n + own_steps_flops(m, n, self.is_default)

    def restart(self, state: State, basis: Array, first: int) -> None:
        state.W[first:] = basis[first:]
