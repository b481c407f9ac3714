"""Register-blocked matrix products, for matrices whose rows are padded to whole vectors.

Each element is summed in one fixed order, whatever block it falls in. So a row's result does not depend on
its neighbours, and a sum that is stopped and taken up again has the same bits as one that is not.
"""

import functools
from typing import Any

from numba import types

from algorithms.kernels.jit import c_function, variant
from algorithms.kernels.routines import blocks, call_address, minimum, pinned, prefetch, subroutine
from algorithms.kernels.simd import LANES, REGISTERS, Code, Memory, Value, Variable, emitted

# For each height of block, in rows, its widths in vectors. Sums and operands fill the registers.
_BLOCKS = ({8: (3, 2, 1)} if REGISTERS == 32 else {6: (2, 1)}) | {4: (2, 1), 2: (4, 2, 1), 1: (4, 2, 1)}
BLOCK_HEIGHT = max(_BLOCKS)
_LARGEST = BLOCK_HEIGHT, max(_BLOCKS[BLOCK_HEIGHT])
_PART = 65536  # about so many entries of B at a time, which then stay in the second-level cache
_ROWS_AHEAD = 8  # enough to hide the latency of that cache
Shape = tuple[Value, Value, Value]
"""Rows, depth and width."""
Steps = tuple[Value | int, Value | int]


@subroutine
def _short_product(
    code: Code, C: Memory, first: Memory, first_step: Value, A: Memory, row_step: Value, depth_step: Value,
    B: Memory, rows: Value, depth: Value, width: Value,
) -> None:  # fmt: skip
    for row, height in blocks(code, rows, tuple(_BLOCKS)):
        for column, vectors in blocks(code, width, _BLOCKS[height], code.lanes):
            cells = [(r, v * code.lanes) for r in range(height) for v in range(vectors)]
            sums = {
                (r, v): Variable(code, first.at((row + r) * first_step + column).load(v)) for r, v in cells
            }
            a = [pinned(code, A, (row + r) * row_step) for r in range(height)]
            # Each block of columns in turn fetches one row of A for the next block of rows.
            ahead = pinned(code, A, (row + height + column // (vectors * code.lanes) % height) * row_step)
            with code.loop(0, depth) as k:
                b = B.at(k * width + column)
                if (height, vectors) == _LARGEST:
                    prefetch(code, ahead, k * depth_step)
                    if REGISTERS == 16:  # the block takes only one cache line from each row of B
                        prefetch(code, b, _ROWS_AHEAD * width)
                for r, v in cells:
                    sums[r, v].value += a[r][k * depth_step] * b.load(v)
            for r, v in cells:
                C.at((row + r) * width + column).store(v, sums[r, v].value)


@emitted()
def _product(
    code: Code, C: Memory, first: Memory, first_step: Value, A: Memory, row_step: Value, depth_step: Value,
    B: Memory, rows: Value, depth: Value, width: Value,
) -> None:  # fmt: skip
    _short_product(code, C, first, first_step, A, row_step, depth_step, B, rows, depth, width)


@functools.cache
def compiled_product(precision: str) -> Any:
    """The C function at whose `address` a `Product` is found. All networks and rules share it."""

    @variant(precision)
    def product(
        C: Any, first: Any, first_step: int, A: Any, row_step: int, depth_step: int, B: Any, rows: int,
        depth: int, width: int,
    ) -> float:  # fmt: skip
        _product(C, first, first_step, A, row_step, depth_step, B, rows, depth, width)
        return 0.0

    reals, size = types.CPointer(getattr(types, precision)), types.int64
    return c_function(product, types.float64(reals, reals, size, reals, size, size, reals, size, size, size))


class Product:
    """Calls `compiled_product`. A is rows×depth, with the strides `steps`, and B is depth×width."""

    def __init__(self, code: Code, address: Value) -> None:
        self._code, self._call = code, functools.partial(call_address, code, address)

    def write(self, C: Memory, first: Memory, A: Memory, B: Memory, shape: Shape, steps: Steps) -> None:
        """C = AB + `first`, a row added to every row."""
        code, (rows, depth, width) = self._code, shape
        part = (width + _PART) // width
        self._call(C, first, 0, A, *steps, B, rows, minimum(code, depth, part), width)
        with code.loop(part, depth, part) as k:
            rest = minimum(code, depth - k, part)
            self.add(C, A.at(k * steps[1]), B.at(k * width), (rows, rest, width), steps)

    def add(self, C: Memory, A: Memory, B: Memory, shape: Shape, steps: Steps) -> None:
        """C += AB, for a B that fits the cache."""
        self._call(C, C, shape[2], A, *steps, B, *shape)


def row_dots(code: Code, outs: list[Memory], A: Memory, B: Memory, width: Value, count: int) -> None:
    """Write to `outs[r]` the dot products of row r of A with the first `count` rows of B."""
    sums = [[Variable(code, code.splat(0.0)) for _ in range(count)] for _ in outs]
    with code.loop(0, width, code.lanes) as j:
        for lane in range(count):
            for r in range(len(outs)):
                sums[r][lane].value += A.at(width * r).load(j) * B.at(width * lane).load(j)
    for out, row in zip(outs, sums, strict=True):
        code.store_totals(out, [each.value for each in row], count)


@subroutine
def multiply_transposed(
    code: Code, C: Memory, step: Value, A: Memory, B: Memory, rows: Value, columns: Value, width: Value
) -> None:
    """C = ABᵀ, with `step` between rows of C. Columns are done in whole vectors, so B needs spare rows."""
    for row, height in blocks(code, rows, (3, 1)):
        with code.loop(0, columns, LANES) as column:  # in float32, a whole vector would need too many sums
            outs = [C.at((row + r) * step + column) for r in range(height)]
            row_dots(code, outs, A.at(row * width), B.at(column * width), width, LANES)
