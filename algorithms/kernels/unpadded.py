"""Register-blocked products of small matrices as they lie, without the set-up of a call of BLAS."""

import itertools

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, routine
from algorithms.kernels.linking import linked_apart
from algorithms.kernels.routines import blocks, minimum, store_first
from algorithms.kernels.simd import CACHE_LINE, LANES, REGISTERS, Code, Memory, Value, Variable, emitted
from algorithms.kernels.tally import tally

_Triple = tuple[int, int, int]

PLAIN, ADDS, TRANSPOSED, LOWER, SYMMETRIC = 0, 1, 2, 4, 8
"""The forms of a product, which combine: it is added; Aᵀ stands for A; A has zeros above its diagonal; and
C is symmetric."""
_ALIGNED = 512  # the entries from which aligned loads repay a slower allocation
_PACKED = 24  # from so many rows of both A and B, it pays to copy B's columns to where they lie together
_HEIGHTS = (6, 4, 2, 1) if REGISTERS == 32 else (4, 2, 1)
_WIDTHS = (4, 2, 1) if REGISTERS == 32 else (2, 1)  # so that a block's sums stay in the registers
_SPAN = 512  # long rows are taken so many columns at a time, which then stay in the cache
_PANEL = _WIDTHS[0] * LANES


@emitted()
def _dots(code: Code, C: Memory, A: Memory, B: Memory, start: Value, n: Value, reach: Value) -> None:
    whole = n - n % LANES
    for i, height in blocks(code, A.shape[0], _HEIGHTS):
        for j, width in blocks(code, minimum(code, B.shape[0], i + height + reach), _WIDTHS):
            left, right = [A.row(i + r) for r in range(height)], [B.row(j + c) for c in range(width)]
            ends = [[row.load_first(whole, n - whole) for row in rows] for rows in (left, right)]
            sums = [[Variable(code, a * b) for b in ends[1]] for a in ends[0]]
            with code.when(start > 0):
                for r, c in itertools.product(range(height), range(width)):
                    sums[r][c].value += code.select(code.lane_numbers() < 1, C.row(i + r)[j + c], 0.0)
            with code.loop(start, whole, LANES) as k:
                for a, row in zip(left, sums, strict=True):
                    for b, each in zip(right, row, strict=True):
                        each.value += a.load(k) * b.load(k)
            for r, row in enumerate(sums):
                code.store_totals(C.row(i + r).at(j), [each.value for each in row], width)


@linked_apart
def write_dots(C: Array, A: Array, B: Array, form: int) -> None:
    """C = ABᵀ. If it is SYMMETRIC, only half is worked out."""
    n, is_symmetric = A.shape[1], form == SYMMETRIC
    span = max(n, 1) if n < 2 * _SPAN else _SPAN
    for start in range(0, max(n, 1), span):
        _dots(C, A, B, start, min(start + span, n), 0 if is_symmetric else len(B))
    for i in range(len(A) if is_symmetric else 0):
        for j in range(i):
            C[j, i] = C[i, j]
    tally(A.shape[1] * len(A) * (len(A) + 1 if is_symmetric else 2 * len(B)))


@emitted()
def _product(
    code: Code, C: Memory, base: Memory, c_at: Value, A: Memory, a_at: Value, row_step: Value,
    depth_step: Value, B: Memory, b_at: Value, rows: Value, depth: Value, columns: Value, reach: Value,
    adds: Value,
) -> None:  # fmt: skip
    def strip(column: Value, vectors: int, lanes: Value | None) -> None:
        def load(row: Memory, v: int) -> Value:
            return row.load(column + v * LANES) if lanes is None else row.load_first(column, lanes)

        for i, height in blocks(code, rows, _HEIGHTS):
            outs = [C.row(i + r).at(c_at) for r in range(height)]
            sums = {(r, v): Variable(code, code.splat(0.0)) for r in range(height) for v in range(vectors)}
            with code.when(adds > 0):
                for (r, v), each in sums.items():
                    each.value = load(base.row(i + r).at(c_at), v)
            with code.loop(0, minimum(code, depth, i + height + reach)) as k:
                b = [load(B.row(k).at(b_at), v) for v in range(vectors)]
                for (r, v), each in sums.items():
                    each.value += A[a_at + (i + r) * row_step + k * depth_step] * b[v]
            for (r, v), each in sums.items():
                if lanes is None:
                    outs[r].store(column + v * LANES, each.value)
                else:
                    store_first(code, outs[r], column, lanes, each.value)

    for column, vectors in blocks(code, columns, _WIDTHS, LANES):
        strip(column, vectors, None)
    with code.when(columns % LANES > 0):
        strip(columns - columns % LANES, 1, columns % LANES)


@linked_apart
def _write(
    C: Array, base: Array, A: Array, B: Array, c_at: int, a_at: int, b_at: int, rows: int, depth: int,
    columns: int, form: int,
) -> None:  # fmt: skip
    row_step, depth_step = (1, A.shape[1]) if form & TRANSPOSED else (A.shape[1], 1)
    reach = 0 if form & LOWER else depth
    _product(C, base, c_at, A, a_at, row_step, depth_step, B, b_at, rows, depth, columns, reach, form & ADDS)
    tally(rows * columns * (depth + 1 if form & LOWER else 2 * depth))


@helper
def write_part(C: Array, A: Array, B: Array, corners: _Triple, sizes: _Triple, form: int) -> None:
    """C = AB, for the parts that start at those flat offsets. `sizes` are A's rows, A's columns and B's."""
    _write(C, C, A, B, corners[0], corners[1], corners[2], sizes[0], sizes[1], sizes[2], form)


@routine
def aligned_empty(rows: int, columns: int) -> Array:
    """A matrix that starts on a cache line, unless it is too small to gain by that."""
    if rows * columns < _ALIGNED:
        return np.empty((rows, columns))
    spare = np.empty(rows * columns + CACHE_LINE)
    first = -(np.int64(spare.ctypes.data) // 8) % CACHE_LINE
    return spare[first : first + rows * columns].reshape(rows, columns)


@emitted()
def _pack(code: Code, panel: Memory, B: Memory, first: Value, width: Value) -> None:
    with code.loop(0, B.shape[0]) as k:
        for j in range(0, _PANEL, LANES):
            panel.row(k).store(j, B.row(k).load_first(first + j, width - j))


@linked_apart
def _write_by_panels(C: Array, base: Array, A: Array, B: Array, form: int) -> None:
    (rows, columns), depth = C.shape, len(B)
    panel = aligned_empty(depth, _PANEL)
    for first in range(0, columns, _PANEL):
        width = min(_PANEL, columns - first)
        _pack(panel, B, first, width)
        height = first + width if form & SYMMETRIC else rows
        _write(C, base, A, panel, first, 0, 0, height, depth, width, form)
    for i in range(rows if form & SYMMETRIC else 0):
        for j in range(i):
            C[i, j] = C[j, i]


@helper
def write_product(C: Array, base: Array, A: Array, B: Array, form: int) -> None:
    """C = AB, for as many rows as C has, and plus `base` if it ADDS."""
    (rows, columns), depth = C.shape, len(B)
    if min(rows, depth) < _PACKED or columns <= _PANEL:
        _write(C, base, A, B, 0, 0, 0, rows, depth, columns, form)
    else:
        _write_by_panels(C, base, A, B, form)
