"""The compiled passes over a matrix's rows."""

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.routines import blocks, prefetch
from algorithms.kernels.rows import Load, along_unpadded, project
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, emitted

Indices = NDArray[np.int64]

_TILE = 4
SPARSE_OUTPUTS = 16
"""The columns of U in a sparse product: two cache lines. More would push U out of the cache."""
_ENTRIES_AHEAD = 48
"""Enough to hide the wait for the last level of the cache."""
_STRIP = 1024
"""Columns whose means and gains stay in the first-level cache while they serve several rows."""
_AHEAD = 256
"""Values fetched ahead of the copy. In rows longer than this, the processor sees what is coming."""


@emitted()
def _copy_row(code: Code, mean: Memory, gain: Memory, row: Memory, later: Memory | None, out: Memory) -> None:
    n = mean.shape[0]
    with code.loop(0, n - n % LANES, LANES) as j:
        if later is not None:
            prefetch(code, later, j)
        out.store(j, (row.load(j) - mean.load(j)) * gain.load(j))
    last = n - LANES  # the last vector overlaps the one before
    out.store(last, (row.load(last) - mean.load(last)) * gain.load(last))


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
            _copy_row(mean, gain, X[rows[i]], X[rows[min(i + _AHEAD // n, count - 1)]], out[i])
    else:
        for i in range(count):
            _copy_row(mean, gain, X[rows[i]], None, out[i])


@kernel(allocates=False)
def scatter(
    values: Array, columns: Indices, starts: Indices, rows: Indices, mean: Array, gain: Array, out: Array
) -> None:
    """As `gather`, from the three arrays of a CSR matrix."""
    for left in range(0, len(mean), _STRIP):
        shifts, factors = mean[left : left + _STRIP], gain[left : left + _STRIP]
        for i in range(len(rows)):
            strip = out[i, left : left + _STRIP]
            for j in range(len(shifts)):
                strip[j] = (0.0 - shifts[j]) * factors[j]
    for i in range(len(rows)):
        for at in range(starts[rows[i]], starts[rows[i] + 1]):
            j = columns[at]
            out[i, j] = (values[at] - mean[j]) * gain[j]


@emitted()
def _add_row(code: Code, factor: Value, row: Memory, later: Memory, total: Memory) -> None:
    for j in range(0, SPARSE_OUTPUTS, LANES):
        prefetch(code, later, Value(code, code.raw(j)))
        total.store(j, total.load(j) + factor * row.load(j))


@kernel(allocates=False)
def add_sparse_product(values: Array, columns: Indices, starts: Indices, U: Array, out: Array) -> None:
    """Add XU, for a CSR matrix X. Fetching U's rows ahead makes it over twice as fast as SciPy's product."""
    last = len(values) - 1
    for i in range(len(out)):
        total = out[i]
        for at in range(starts[i], starts[i + 1]):
            row, later = columns[np.uint64(at)], columns[np.uint64(min(at + _ENTRIES_AHEAD, last))]
            _add_row(values[np.uint64(at)], U[np.uint64(row)], U[np.uint64(later)], total)


@kernel(allocates=False)
def add_weighted_rows(values: Array, columns: Indices, starts: Indices, offset: float, pairs: Array) -> float:
    """Add y x to pairs[:, 1] for each CSR row x, where y = x · pairs[:, 0] − offset. Give the sum of y.

    A column's sum lies beside its weight, so that one miss of the cache fetches both.
    """
    total = 0.0
    for i in range(len(starts) - 1):
        row, places = values[starts[i] : starts[i + 1]], columns[starts[i] : starts[i + 1]]
        y = -offset
        for k in range(len(row)):
            y += row[k] * pairs[np.uint64(places[k]), 0]
        for k in range(len(row)):
            pairs[np.uint64(places[k]), 1] += y * row[k]
        total += y
    return total


@kernel(allocates=False)
def add_sparse_moments(
    values: Array, columns: Indices, origin: Array, sums: Array, squares: Array, counts: Array
) -> None:
    """As `add_moments`, over only the stored entries, which are counted too."""
    for at in range(len(values)):
        j = columns[at]
        difference = values[at] - origin[j]
        sums[j] += difference
        squares[j] += difference * difference
        counts[j] += 1


@emitted()
def _add_moments(code: Code, origin: Memory, X: Memory, sums: Memory, squares: Memory) -> None:
    n = origin.shape[0]
    for first, count in blocks(code, X.shape[0], (_TILE, 1)):

        def add(j: Value, load: Load, first: Value = first, count: int = count) -> None:
            start, total, square = load(origin, j), sums.load(j), squares.load(j)
            for row in (X.row(first + i) for i in range(count)):
                prefetch(code, row, j + _TILE * n + _AHEAD)
                difference = load(row, j) - start
                total, square = total + difference, square + difference * difference
            sums.store(j, total)
            squares.store(j, square)

        along_unpadded(code, n, add)


@kernel(allocates=False)
def add_moments(X: Array, origin: Array, sums: Array, squares: Array) -> None:
    """Add the columns' sums, and sums of squares, of X − origin. Those two are padded to whole vectors."""
    _add_moments(origin, X, sums, squares)


@emitted()
def _add_products(code: Code, Y: Memory, count: Value, products: Memory) -> None:
    with code.loop(0, products.shape[0]) as i, code.loop(0, products.shape[0], LANES) as j:
        total = Variable(code, code.splat(0.0))
        with code.loop(0, count) as t:
            total.value += Y.row(t)[i] * Y.row(t).load(j)
        products.row(i).store(j, products.row(i).load(j) + total.value)


@kernel(allocates=False)
def add_output_products(
    X: Array, mean: Array, gain: Array, U: Array, buffer: Array, Y: Array, products: Array
) -> None:
    """Add y yᵀ for each row x, where y = U((x − mean) × gain). U, Y and `products` are padded.

    `buffer` has as many rows as Y, or none if the rows can be read as they lie.
    """
    n = X.shape[1]
    for start in range(0, len(X), len(Y)):
        rows = X[start : start + len(Y)]
        if len(buffer):
            for t in range(len(rows)):
                if n < LANES:
                    for j in range(n):
                        buffer[t, j] = (rows[t, j] - mean[j]) * gain[j]
                else:
                    _copy_row(mean, gain, rows[t], X[min(start + t + len(Y), len(X) - 1)], buffer[t])
            project(U, n, buffer[: len(rows)], Y, 0)
        else:
            project(U, n, rows, Y, 0)
        _add_products(Y, len(rows), products)
