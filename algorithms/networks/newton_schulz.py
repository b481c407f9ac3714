"""The Newton–Schulz iteration, which brings a matrix's singular values near 1 and keeps its vectors.

Each step multiplies X by B = a + bA + cA², where A = XXᵀ. All these commute and are symmetric, so the steps
are taken on A alone, as A ← BAB, and X is multiplied once, by the product of the Bs.
"""

import math

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.simd import LANES, Code, Memory, Value, emitted, padded
from algorithms.kernels.tally import tallied, tally
from algorithms.kernels.unpadded import PLAIN, SYMMETRIC, TRANSPOSED, write_dots, write_part

Coefficients = tuple[float, float, float]

_STEPS_A_GRAM = 5  # each multiplies A's rounding error by a², so A is then formed afresh
_LEAST_SQUARE = 1e-300  # a smaller sum of squares may have no inverse, and counts as zero
_BAND = 32  # rows of a symmetric product that are found together, as far as the diagonal
_WHOLE = (0, 0, 0)
_padded = helper(padded)


@emitted()
def _blend(code: Code, B: Memory, b: Value, A: Memory, c: Value) -> None:
    """B ← bA + cB, for padded rows."""
    with code.loop(0, A.shape[0] * A.shape[1], LANES) as j:
        B.store(j, b * A.load(j) + c * B.load(j))


@emitted()
def _scale(code: Code, A: Memory, factor: Value) -> None:
    with code.loop(0, A.shape[0] * A.shape[1], LANES) as j:
        A.store(j, factor * A.load(j))


@kernel(allocates=False)
def _symmetric_product(C: Array, A: Array, B: Array) -> None:
    """C = AB, for square matrices whose rows are padded with zeros. The padding's flops are taken back."""
    size, pitch = A.shape
    for first in range(0, size, _BAND):
        end = min(first + _BAND, size)
        corners, rows = (first * pitch, first * pitch, 0), end - first
        write_part(C, A, B, corners, (rows, size, _padded(end)), PLAIN)
        tally(2 * rows * size * (end - _padded(end)))
        for j in range(first):
            for i in range(first, end):
                C[j, i] = C[i, j]


@helper
def _polynomial(B: Array, A: Array, coefficients: Coefficients) -> None:
    a, b, c = coefficients
    _symmetric_product(B, A, A)
    _blend(B, b, A, c)
    for i in range(len(A)):
        B[i, i] += a
    tally(len(A) * (3 * len(A) + 1))


@kernel(allocates=False)
def _steps(
    out: Array, X: Array, work: Array, coefficients: Coefficients, count: int, normalises: bool
) -> None:
    (rows, columns), A, B, Q, spare = X.shape, work[0], work[1], work[2], work[3]
    if rows <= columns:
        write_dots(A, X, X, SYMMETRIC)
    else:
        write_part(A, X, X, _WHOLE, (columns, rows, columns), TRANSPOSED)
    share = 1.0
    if normalises:
        square = 0.0
        for i in range(len(A)):
            square += A[i, i]
        share = 0.0 if square < _LEAST_SQUARE else 1 / square
        _scale(A, share)
    _polynomial(Q, A, coefficients)
    for step in range(1, count):
        last = Q if step == 1 else B
        _symmetric_product(spare, last, A)
        _symmetric_product(A, spare, last)
        _polynomial(B, A, coefficients)
        _symmetric_product(spare, B, Q)
        Q, spare = spare, Q
    _scale(Q, math.sqrt(share))
    tally(len(A) ** 2 + 1 + normalises * (len(A) ** 2 + len(A) + 1))
    if rows <= columns:
        write_part(out, Q, X, _WHOLE, (rows, rows, columns), PLAIN)
    else:
        write_part(out, X, Q, _WHOLE, (rows, columns, columns), PLAIN)


@tallied
def newton_schulz(M: Array, coefficients: Coefficients, steps: int) -> Array:
    """X after so many steps of X ← aX + (bA + cA²)X, where A = XXᵀ, from X = M/‖M‖. Zeros stay zeros."""
    if steps < 1:
        raise ValueError("newton_schulz needs at least one step.")
    X, size = np.ascontiguousarray(M), min(M.shape)
    room = np.zeros(4 * size * _padded(size) + LANES)
    work = room[-(np.int64(room.ctypes.data) // 8) % LANES :][: len(room) - LANES].reshape(
        4, size, -1
    )  # aligned
    for done in range(0, steps, _STEPS_A_GRAM):
        out = np.empty(X.shape)
        _steps(out, X, work, coefficients, min(steps - done, _STEPS_A_GRAM), done == 0)
        X = out
    return X
