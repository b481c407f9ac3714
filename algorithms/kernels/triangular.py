"""Upper triangular factors U with UᵀU = AᵀA: by Cholesky from the Gram matrix, and by Householder from A.

Rows are padded with zeros to `block_width`. What lies below a diagonal is unspecified. Each function gives
its flops, as they are at one lane.
"""

import math

import numpy as np
from numpy.typing import NDArray

from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.routines import blocks, subroutine
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, emitted

Matrix = NDArray[np.float64]

_HEIGHT = 4  # the rows of a panel
_VECTORS = (4, 2, 1) if LANES == 8 else (3, 2, 1)  # across a block, whose sums stay in registers
_TILE = 64  # the rows of A taken together, which stay in the cache


def block_width(count: int) -> int:
    """`count` rounded up to whole panels and whole vectors."""
    return count + -count % max(_HEIGHT, LANES)


@subroutine
def _panel(code: Code, C: Memory, A: Memory, row: Value, depth: Value, width: Value) -> None:
    first = row // LANES * LANES
    for offset, vectors in blocks(code, width - first, _VECTORS, LANES):
        cells = [(r, v * LANES) for r in range(_HEIGHT) for v in range(vectors)]
        corner = C.at(row * width + first + offset)
        sums = {(r, v): Variable(code, corner.at(width * r).load(v)) for r, v in cells}
        with code.loop(0, depth) as k:
            left, right = A.at(k * width + row), A.at(k * width + first + offset)
            for r, v in cells:
                sums[r, v].value -= left[r] * right.load(v)
        for r, v in cells:
            corner.at(width * r).store(v, sums[r, v].value)


@emitted()
def _subtract_panel(code: Code, C: Memory, A: Memory, row: Value, depth: Value) -> None:
    """C −= AᵀA, in the panel from `row` down and from the diagonal on, for the first `depth` rows of A."""
    _panel(code, C, A, row, depth, C.shape[1])


@helper
def _panel_flops(columns: int, row: int, depth: int) -> int:
    return 2 * _HEIGHT * depth * (columns + -columns % _HEIGHT - row)


@emitted()
def _add_row(code: Code, target: Memory, factor: Value, source: Memory, first: Value) -> None:
    """target += factor·source, from the vector that holds column `first`."""
    with code.loop(first // LANES * LANES, target.shape[0], LANES) as j:
        target.store(j, target.load(j) + factor * source.load(j))


@emitted()
def _scale_row(code: Code, target: Memory, factor: Value, source: Memory, first: Value) -> None:
    """target = factor·source, likewise."""
    with code.loop(first // LANES * LANES, target.shape[0], LANES) as j:
        target.store(j, factor * source.load(j))


@emitted()
def column_squares(code: Code, out: Memory, A: Memory, n: Value) -> None:
    """The squared norms of A's first n columns. 2n flops a row."""
    with code.loop(0, n, LANES) as j:
        out.store(j, 0.0)
    with code.loop(0, A.shape[0]) as i, code.loop(0, n, LANES) as j:
        entries = A.row(i).load(j)
        out.store(j, out.load(j) + entries * entries)


@kernel(allocates=False)
def minus_gram(G: Matrix, A: Matrix, n: int) -> int:
    """G ← −AᵀA, in its first n rows and n + 1 columns."""
    flops = 0
    G[:] = 0.0
    for first in range(0, len(A), _TILE):
        tile = A[first : first + _TILE]
        for row in range(0, n, _HEIGHT):
            _subtract_panel(G, tile, row, len(tile))
            flops += _panel_flops(n + 1, row, len(tile))
    return flops


@kernel(allocates=False)
def cholesky(U: Matrix, G: Matrix, added: Matrix, n: int, least: float) -> tuple[bool, int]:
    """Factor −G with `added` on its diagonal. Column n is carried along, and becomes U⁻ᵀ times itself.

    It fails at a pivot that has fallen to `least` times its diagonal entry.
    """
    flops, width = 0, n + 1 + -(n + 1) % _HEIGHT
    for row in range(0, n, _HEIGHT):
        last = min(row + _HEIGHT, n)
        for i in range(row, row + _HEIGHT):
            _scale_row(U[i], -1.0, G[i], row)
        _subtract_panel(U, U, row, row)
        flops += _panel_flops(n + 1, row, row) + _HEIGHT * (width - row)
        for i in range(row, last):
            pivot = U[i, i] + added[i]
            if not pivot > least * (added[i] - G[i, i]):
                return False, flops + 3
            U[i, i] = pivot
            _scale_row(U[i], 1 / math.sqrt(pivot), U[i], i)
            flops += 5 + width - i
            for below in range(i + 1, last):
                _add_row(U[below], -U[i, below], U[i], below)
                flops += 2 * (width - below)
    return True, flops


@kernel(allocates=False)
def absorb(R: Matrix, A: Matrix, work: Matrix, n: int, is_diagonal: bool) -> int:
    """Reflect the rows of A into R, so that RᵀR grows by AᵀA. Column n is carried along, and A is spoilt."""
    flops, width = 0, n + 1 + -(n + 1) % _HEIGHT
    for first in range(0, len(A), _TILE):
        for j in range(first if is_diagonal else 0, n):
            last = min(first + _TILE, j + 1 if is_diagonal else len(A))
            square = 0.0
            for k in range(first, last):
                square += A[k, j] * A[k, j]
            flops += 2 * (last - first)
            if square == 0:
                continue
            top = R[j, j]
            norm = math.copysign(math.sqrt(top * top + square), top)
            head = top + norm  # the reflection is about (head, A[:, j])
            _scale_row(work, head, R[j], j + 1)
            for k in range(first, last):
                _add_row(work, A[k, j], A[k], j + 1)
            factor = -1 / (head * norm)
            _add_row(R[j], factor * head, work, j + 1)
            for k in range(first, last):
                _add_row(A[k], factor * A[k, j], work, j + 1)
            R[j, j] = -norm
            flops += 7 + last - first + (3 + 4 * (last - first)) * (width - j - 1)
    return flops


@helper
def back_substitute(U: Matrix, x: Matrix, n: int) -> int:
    """x ← U⁻¹ times column n of U."""
    for i in range(n - 1, -1, -1):
        total, row, known = U[i, n], U[i, i + 1 : n], x[i + 1 : n]
        for j in range(len(known)):
            total -= row[j] * known[j]
        x[i] = total / U[i, i]
    return n * n


@helper
def inverse_square(U: Matrix, x: Matrix, n: int) -> tuple[float, int]:
    """‖U⁻ᵀx‖², which spoils x."""
    total = 0.0
    for i in range(n):
        y, row, rest = x[i] / U[i, i], U[i, i + 1 : n], x[i + 1 : n]
        total += y * y
        for j in range(len(rest)):
            rest[j] -= y * row[j]
    return total, n * (n + 2)
