"""The Newton–Schulz iteration, which brings a matrix's singular values near 1 and keeps its vectors.

Each step multiplies X by B = a + bA + cA², where A = XXᵀ. All these commute and are symmetric, so the steps
are taken on A alone, as A ← BAB, and X is multiplied once, by Q, the product of the Bs. Their rows are padded
with zeros.
"""

import math
from collections.abc import Callable

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.routines import blocks, shuffle, subroutine
from algorithms.kernels.simd import LANES, REGISTERS, Code, Memory, Value, Variable, emitted, padded
from algorithms.kernels.tally import tallied, tally
from algorithms.kernels.unpadded import PLAIN, SYMMETRIC, TRANSPOSED, write_dots, write_part

Coefficients = tuple[float, float, float]

_STEPS_A_GRAM = 5  # each multiplies A's rounding error by a², so A is then formed afresh
_LEAST_SQUARE = 1e-300  # a smaller sum of squares may have no inverse, and counts as zero
_HEIGHTS = (8, 4, 2, 1) if REGISTERS == 32 else (4, 2, 1)
_WIDTHS = (3, 2, 1)  # so that a block's sums and operands fill the registers
_WHOLE = (0, 0, 0)
_padded = helper(padded)


def _transposed(code: Code, vectors: list[Value]) -> list[Value]:
    """A square of LANES vectors, by interleaving its halves."""
    half = LANES // 2
    for _ in range(LANES.bit_length() - 1):
        vectors = [
            shuffle(code, first, second, [start + k // 2 + k % 2 * LANES for k in range(LANES)])
            for first, second in zip(vectors[:half], vectors[half:], strict=True)
            for start in (0, half)
        ]
    return vectors


@subroutine
def _symmetric_product(code: Code, C: Memory, A: Memory, B: Memory, size: Value, pitch: Value) -> None:
    """C = AB. Squares of LANES are found as far as the diagonal, and the rest are their mirror images."""
    for i, height in blocks(code, size, _HEIGHTS):
        for j, vectors in blocks(code, (i + height + (LANES - 1)) // LANES * LANES, _WIDTHS, LANES):
            sums = {
                (r, v * LANES): Variable(code, code.splat(0.0)) for r in range(height) for v in range(vectors)
            }
            with code.loop(0, size) as k:  # A's column i is its row i
                a, b = A.at(k * pitch + i), B.at(k * pitch + j)
                for (r, v), each in sums.items():
                    each.value += a[r] * b.load(v)
            for (r, v), each in sums.items():
                C.at((i + r) * pitch + j).store(v, each.value)
    with code.loop(LANES, size, LANES) as i, code.loop(0, i, LANES) as j:
        square = _transposed(code, [C.load((i + r) * pitch + j) for r in range(LANES)])
        for r, vector in enumerate(square):
            C.store((j + r) * pitch + i, vector)


@helper
def _product_flops(size: int) -> int:
    squares, rest = divmod(size, LANES)
    return 2 * size * (LANES * LANES * squares * (squares + 1) // 2 + rest * size)


@emitted()
def _iterate(
    code: Code, work: Memory, size: Value, share: Value, a: Value, b: Value, c: Value, count: Value
) -> None:
    """Find Q, for X times the root of `share`. A and Q are the first two of four squares in `work`."""
    pitch = work.shape[1]
    A, Q, B, spare = (work.at(place * pitch * pitch) for place in range(4))

    def write(out: Memory, value: Callable[[Value], Value]) -> None:
        with code.loop(0, size * pitch, LANES) as j:
            out.store(j, value(j))

    write(A, lambda j: share * A.load(j))
    with code.loop(0, count) as step:
        _symmetric_product(code, B, A, A, size, pitch)
        with code.loop(0, size) as i, code.loop(0, pitch, LANES) as j:
            at, diagonal = i * pitch + j, code.select(code.lane_numbers().equals(i - j), a, 0.0)
            B.store(at, diagonal + b * A.load(at) + c * B.load(at))
        with code.when(step.equals(0)):
            root = code.math("sqrt", share)
            write(Q, lambda j: root * B.load(j))
        with code.when(step > 0):
            _symmetric_product(code, spare, B, Q, size, pitch)
            write(Q, spare.load)
        with code.when(step + 1 < count):
            _symmetric_product(code, spare, B, A, size, pitch)
            _symmetric_product(code, A, spare, B, size, pitch)


@helper
def _inverse(square: float) -> float:
    return 0.0 if square < _LEAST_SQUARE else 1 / square


@kernel(allocates=False)
def _on_gram(out: Array, X: Array, work: Array, terms: Coefficients, count: int, normalises: bool) -> None:
    (rows, columns), size, pitch = X.shape, min(X.shape), work.shape[1]
    if rows <= columns:
        write_dots(work[:size], X, X, SYMMETRIC)
    else:
        write_part(work, X, X, _WHOLE, (size, rows, size), TRANSPOSED)
    square = 0.0 if normalises else 1.0
    for i in range(size if normalises else 0):
        square += work[i, i]
    _iterate(work, size, _inverse(square), terms[0], terms[1], terms[2], count)
    tally((4 * count - 3) * _product_flops(size) + (4 * count + 2) * size * size + normalises * size + 2)
    if rows <= columns:
        write_part(out, work[pitch:], X, _WHOLE, (rows, size, columns), PLAIN)
    else:
        write_part(out, X, work[pitch:], _WHOLE, (rows, size, columns), PLAIN)


@helper
def _of_vector(out: Array, x: Array, terms: Coefficients, count: int) -> None:
    """Its one singular value starts from 1."""
    square, value = 0.0, 1.0
    for i in range(len(x)):
        square += x[i] * x[i]
    for _ in range(count):
        power = value * value
        value *= terms[0] + power * (terms[1] + power * terms[2])
    factor = value * math.sqrt(_inverse(square))
    for i in range(len(x)):
        out[i] = factor * x[i]
    tally(3 * len(x) + 6 * count + 3)


@tallied
def newton_schulz(M: Array, coefficients: Coefficients, steps: int) -> Array:
    """X after so many steps of X ← aX + (bA + cA²)X, where A = XXᵀ, from X = M/‖M‖. Zeros stay zeros."""
    if steps < 1:
        raise ValueError("newton_schulz needs at least one step.")
    X = np.ascontiguousarray(np.asarray(M, np.float64))  # since A squares the condition number
    out, pitch = np.empty(M.shape), _padded(min(M.shape))
    if len(X) == 1:
        _of_vector(out[0], X[0], coefficients, steps)
        return out
    room = np.zeros(4 * pitch * pitch + LANES)
    aligned = -(np.int64(room.ctypes.data) // 8) % LANES
    work = room[aligned : aligned + 4 * pitch * pitch].reshape(4 * pitch, pitch)
    _on_gram(out, X, work, coefficients, min(steps, _STEPS_A_GRAM), True)
    for done in range(_STEPS_A_GRAM, steps, _STEPS_A_GRAM):
        _on_gram(out, out.copy(), work, coefficients, min(steps - done, _STEPS_A_GRAM), False)
    return out
