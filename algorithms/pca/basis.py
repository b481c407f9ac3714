"""Changes of basis: Gram–Schmidt, which keeps a rule's rows independent, and mixtures of rows."""

import math

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import add_scaled, dot, scale

_LOST = 1e-24  # a row with less of its squared length outside the earlier rows has no direction of its own


@kernel(allocates=False)
def orthonormalise(W: Array, n: int, first: int, soundness: Array) -> int:
    """Make each row from `first` on a unit vector orthogonal to those before it, and return the flops.

    A row in the span of the earlier ones is replaced by a coordinate axis, made orthogonal in turn.
    `soundness` gets 1 for a row that was right already, and less, down to 0, the shorter its part outside
    that span was or the longer the whole row.
    """
    flops = 0
    for i in range(first, len(W)):
        w, axis = W[i], i
        whole = before = dot(n, w, w)
        for attempt in range(3 * n + 3):  # bounded, in case the rows are not finite
            for j in range(i):
                add_scaled(n, w, -dot(n, w, W[j]), W[j])
            length = dot(n, w, w)
            flops += (4 * n + 1) * i + 2 * n + 2
            if attempt == 0:
                soundness[i] = length / max(1.0, whole * whole)
            if length <= _LOST * whole:
                for j in range(n):
                    w[j] = 1.0 if j == axis else 0.0
                axis, whole, length = (axis + 1) % n, 1.0, 1.0
            elif not length < 0.01 * before:  # after heavy cancellation, one pass is not enough
                break
            before = length
        scale(n, w, 1.0 / math.sqrt(length), w)
        flops += 3 * n + 4
    return flops


@kernel(allocates=False)
def mix_rows(out: Array, A: Array, W: Array, n: int) -> int:
    """out = AW, for the square of A that fits W, and return the flops."""
    for i in range(len(W)):
        scale(n, out[i], A[i, 0], W[0])
        for j in range(1, len(W)):
            add_scaled(n, out[i], A[i, j], W[j])
    return len(W) * (2 * len(W) - 1) * n
