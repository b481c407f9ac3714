"""The compiled passes over a matrix's rows."""

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.simd import LANES, Code, Memory, emitted

Indices = NDArray[np.int64]

_AHEAD = 256
"""Values fetched ahead of the copy. In rows longer than this, the processor sees what is coming."""


@emitted()
def _copy_row(code: Code, row: Memory, later: Memory | None, mean: Memory, gain: Memory, out: Memory) -> None:
    n = mean.shape[0]
    with code.loop(0, n - n % LANES, LANES) as j:
        if later is not None:
            for_reading = map(ir.IntType(32), (0, 3, 1))
            code.call("llvm.prefetch.p0", ir.VoidType(), [later.at(j).pointer, *for_reading])
        out.store(j, (row.load(j) - mean.load(j)) * gain.load(j))
    with code.loop(n - n % LANES, n) as j:
        out[j] = (row[j] - mean[j]) * gain[j]


@kernel(allocates=False)
def gather(X: Array, rows: Indices, mean: Array, gain: Array, out: Array) -> None:
    """outᵢ = (X[rowsᵢ] − mean) × gain."""
    n, count = len(mean), len(rows)
    if n < LANES:
        for j in range(n):
            shift, factor = mean[j], gain[j]
            for i in range(count):
                out[i, j] = (X[np.uint64(rows[i]), j] - shift) * factor
    elif n <= _AHEAD and X.size > 1 << 16 and rows[-1] - rows[0] != count - 1:  # scattered, and out of cache
        for i in range(count):
            _copy_row(X[rows[i]], X[rows[min(i + _AHEAD // n, count - 1)]], mean, gain, out[i])
    else:
        for i in range(count):
            _copy_row(X[rows[i]], None, mean, gain, out[i])


@kernel(allocates=False)
def add_moments(X: Array, origin: Array, sums: Array, squares: Array) -> None:
    """Add the columns' sums, and sums of squares, of X − origin."""
    for i in range(len(X)):
        row = X[i]
        for j in range(len(origin)):
            difference = row[j] - origin[j]
            sums[j] += difference
            squares[j] += difference * difference
