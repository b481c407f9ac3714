"""The leading eigenvectors of a small positive semi-definite matrix, with no work spent on the others.

Reflections make it tridiagonal, bisection finds the eigenvalues, and twisted factorisations their vectors.
"""

import math

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, routine
from algorithms.kernels.routines import blocks
from algorithms.kernels.simd import LANES, Code, Memory, Variable, emitted
from algorithms.kernels.tally import tally
from algorithms.kernels.unpadded import ADDS, PLAIN, TRANSPOSED, write_part

_NEGLIGIBLE = 1e-20  # a share of the trace, below rounding, that stands in for a zero which would divide
_HALVINGS = 54  # of the interval from 0 to the trace, after which only rounding is left


@helper
def _tridiagonalise(A: Array, d: Array, e: Array, pair: Array, crossed: Array) -> None:
    """Write the diagonal and the one beside it. Row j of A is left holding the v of reflection I − v vᵀ."""
    size = len(A)
    for j in range(size - 1):
        v, rest, corner = A[j, j + 1 :], size - j - 1, (j + 1) * (size + 1)
        square = 0.0
        for i in range(rest):
            square += v[i] * v[i]
        norm = max(math.sqrt(square), _NEGLIGIBLE)
        d[j], e[j] = A[j, j], -math.copysign(norm, v[0])
        gain = 1 / math.sqrt(square + abs(v[0]) * norm) if norm > _NEGLIGIBLE else 0.0
        v[0] -= e[j]
        for i in range(rest):
            v[i] = pair[0, i] = gain * v[i]
        write_part(pair, pair, A, (size, 0, corner), (1, rest, rest), PLAIN)
        half = 0.0
        for i in range(rest):
            half += v[i] * pair[1, i]
        half /= 2
        for i in range(rest):
            pair[1, i] = crossed[0, i] = half * v[i] - pair[1, i]
            crossed[1, i] = v[i]
        write_part(A, crossed, pair, (corner, 0, 0), (rest, 2, rest), ADDS | TRANSPOSED)
        tally(7 * rest + 7)
    d[-1], e[-1] = A[-1, -1], 0.0


@emitted()
def _bisect(code: Code, values: Memory, d: Memory, e: Memory) -> None:
    """Replace each rank, from 0 for the largest, by its eigenvalue. Sturm's pivots count those above x."""
    for first, vectors in blocks(code, values.shape[0], (3, 2, 1), LANES):
        ranks = [values.load(first + v * LANES) for v in range(vectors)]
        points, step = [Variable(code, code.splat(0.5)) for _ in ranks], Variable(code, 0.25)
        with code.loop(0, _HALVINGS):
            pivots, counts = ([Variable(code, code.splat(start)) for _ in ranks] for start in (1.0, 0.0))
            square = Variable(code, 0.0)
            with code.loop(0, d.shape[0]) as i:
                for x, pivot, above in zip(points, pivots, counts, strict=True):
                    pivot.value = d[i] - x.value - square.value / pivot.value
                    above.value += code.select(pivot.value >= 0.0, 1.0, 0.0)
                square.value = e[i] * e[i]
            for x, above, rank in zip(points, counts, ranks, strict=True):
                x.value += code.select(above.value > rank, step.value, -step.value)
            step.value *= 0.5
        for v, x in enumerate(points):
            values.store(first + v * LANES, x.value)


@helper
def _nonzero(pivot: float) -> float:
    return pivot if abs(pivot) > _NEGLIGIBLE**2 else _NEGLIGIBLE**2


@routine
def _twisted_vectors(d: Array, e: Array, values: Array) -> Array:
    """The tridiagonal matrix's eigenvectors, as columns. Each grows both ways from its largest entry."""
    size, count = len(d), len(values)
    down, up, Z = np.zeros((size + 1, count)), np.zeros((size + 1, count)), np.zeros((size + 1, count))
    least, peaks = np.full(count, np.inf), np.zeros(count, np.int64)
    for i in range(size):  # the multipliers of the factorisations from each end. Row −1 of each is zeros
        k, before, after = size - 1 - i, down[i - 1], up[size - i]
        upper, lower, beside_upper, beside_lower = e[i - 1], e[k], e[i], e[k - 1]
        for j in range(count):
            down[i, j] = beside_upper / _nonzero(d[i] - values[j] - upper * before[j])
            up[k, j] = beside_lower / _nonzero(d[k] - values[j] - lower * after[j])
    for i in range(size):
        before, upper = down[i - 1], e[i - 1]
        for j in range(count):
            residual = abs(d[i] - values[j] - upper * before[j] - e[i] * up[i + 1, j])
            peaks[j], least[j] = (i, residual) if residual < least[j] else (peaks[j], least[j])
    for i in range(size - 1, -1, -1):
        for j in range(count):
            Z[i, j] = 1.0 if i == peaks[j] else -down[i, j] * Z[i + 1, j]
    for i in range(1, size):
        for j in range(count):
            Z[i, j] = -up[i, j] * Z[i - 1, j] if i > peaks[j] else Z[i, j]
    tally(15 * size * count)
    return Z[:size]


@helper
def _normalise(Z: Array, squares: Array, largest: Array) -> None:
    """Give each column unit length, with its entry of largest magnitude positive. The rest start as zeros."""
    size, count = Z.shape
    for i in range(size):
        for j in range(count):
            squares[j] += Z[i, j] * Z[i, j]
            largest[j] = Z[i, j] if abs(Z[i, j]) > abs(largest[j]) else largest[j]
    for j in range(count):
        squares[j] = math.copysign(1 / math.sqrt(squares[j]), largest[j])
    for i in range(size):
        for j in range(count):
            Z[i, j] *= squares[j]
    tally(count * (3 * size + 2))


@routine
def leading_eigenvectors(A: Array, trace: float, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues as shares of the trace, and their vectors as columns. A is spoilt.

    Two vectors are orthogonal to about 1e-16 over the gap between their shares, so ties give one twice.
    """
    size, flat = len(A), A.reshape(-1, 1)
    d, e, pair, crossed = np.empty(size), np.empty(size), np.empty((2, size)), np.empty((2, size))
    for i in range(len(flat)):
        flat[i, 0] /= trace  # so that no square overflows
    _tridiagonalise(A, d, e, pair, crossed)
    values = np.arange(0.0, count + -count % LANES)
    _bisect(values, d, e)
    Z, along = _twisted_vectors(d, e, values[:count]), np.empty((1, count))
    for j in range(size - 2, -1, -1):
        v, rest, corner = j * size + j + 1, size - j - 1, (j + 1) * count
        write_part(along, A, Z, (0, v, corner), (1, rest, count), PLAIN)
        for i in range(count):
            along[0, i] = -along[0, i]
        write_part(Z, flat, along, (corner, v, 0), (rest, 1, count), ADDS)
    _normalise(Z, np.zeros(count), np.zeros(count))
    tally(size * size + _HALVINGS * (size + count * (3 * size + 1)))
    return values[:count], Z
