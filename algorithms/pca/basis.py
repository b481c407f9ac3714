"""Gram–Schmidt, for the safeguards, for APRL and for scoring."""

import math

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel

DEPENDENT = 1e-16
"""A row with less of its squared length outside the earlier rows is linearly dependent on them."""
_REORTHOGONALISE = 0.25
"""A pass that leaves less of a row's squared length has cancelled heavily, and is repeated."""


@helper
def _project_out(W: Array, i: int, w: Array, n: int) -> None:
    """Subtract from w its part along each of the first i rows in turn. 4ni flops."""
    for earlier in range(i):
        along = 0.0
        for j in range(n):
            along += W[earlier, j] * w[j]
        for j in range(n):
            w[j] -= along * W[earlier, j]


@kernel(allocates=False)
def orthonormalise(W: Array, n: int, first: int, outside: Array, completes: bool) -> int:
    """Make each row from `first` on a unit vector orthogonal to those before it, and return the flops.

    `outside` gets the share of each row's squared length that lay outside the earlier rows. A dependent
    row becomes zeros, or if this `completes` the basis, a new direction.
    """
    flops = 0
    for i in range(first, len(W)):
        w, axis, whole, before = W[i], i, 0.0, 0.0
        for attempt in range(4 * n + 4):  # bounded, in case the rows are not finite
            square = 0.0
            for j in range(n):
                square += w[j] * w[j]
            flops += 2 * n + 3
            whole = whole or square
            if attempt < 2:
                outside[i] = square / whole if whole else 0.0
            if not square > DEPENDENT * whole:
                for j in range(n):
                    w[j] = 1.0 if completes and j == axis else 0.0
                axis, whole, square = (axis + 1) % n, 1.0, 1.0
                if not completes:
                    break
            elif i == 0 or (attempt > 0 and square > _REORTHOGONALISE * before):
                break
            before = square
            _project_out(W, i, w, n)
            flops += 4 * n * i
        gain = 1.0 / math.sqrt(square)
        for j in range(n):
            w[j] *= gain
        flops += n + 2
    return flops
