"""The leading eigenvectors of a small positive semi-definite matrix, by Householder's reflections and QL.

The sweeps stop once the wanted eigenvalues have split off, and only their vectors are formed.
"""

import math

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, emitted
from algorithms.kernels.tally import tally
from algorithms.kernels.unpadded import ADDS, PLAIN, TRANSPOSED, write_product

_ROUNDING = 1e-16  # an entry that is this share of the trace counts as zero
_SWEEPS = 30  # for each eigenvalue, as in LAPACK. About two are needed


@kernel(allocates=False)
def _tridiagonalise(A: Array, d: Array, e: Array, pair: Array, crossed: Array) -> None:
    """Write the diagonal and the one beside it. Row j of A is left holding the v of reflection I − v vᵀ."""
    size = len(A)
    for j in range(size - 1):
        v, rest, corner = A[j, j + 1 :], size - j - 1, (j + 1) * (size + 1)
        square = 0.0
        for i in range(rest):
            square += v[i] * v[i]
        norm = math.sqrt(square) if square > _ROUNDING**2 else 0.0
        d[j], e[j] = A[j, j], -math.copysign(norm, v[0])
        gain = 1 / math.sqrt(square + abs(v[0]) * norm) if norm else 0.0
        v[0] -= e[j]
        for i in range(rest):
            v[i] = pair[0, i] = gain * v[i]
        write_product(pair, pair, A, (size, 0, corner), (1, rest, rest), PLAIN)
        half = 0.0
        for i in range(rest):
            half += v[i] * pair[1, i]
        half /= 2
        for i in range(rest):
            pair[1, i] = crossed[0, i] = half * v[i] - pair[1, i]
            crossed[1, i] = v[i]
        write_product(A, crossed, pair, (corner, 0, 0), (rest, 2, rest), ADDS | TRANSPOSED)
        tally(7 * rest + 7)
    d[-1], e[-1] = A[-1, -1], 0.0


@helper
def _sweep(d: Array, e: Array, first: int, last: int, turns: Array) -> None:
    """One QL step with Wilkinson's shift. `turns` gets the cosine and sine in each plane, from `first` on."""
    g = (d[first + 1] - d[first]) / (2 * e[first])
    g = d[last] - d[first] + e[first] / (g + math.copysign(math.sqrt(g * g + 1), g))
    sine, cosine, moved = 1.0, 1.0, 0.0
    for i in range(last - 1, first - 1, -1):
        f, b = sine * e[i], cosine * e[i]
        square = f * f + g * g
        e[i + 1] = math.sqrt(square)
        inverse = e[i + 1] * (1 / square)  # the root and the division overlap in time
        sine, cosine = (f * inverse, g * inverse) if square > _ROUNDING**18 else (0.0, 1.0)
        g = d[i + 1] - moved
        r = (d[i] - g) * sine + 2 * cosine * b
        moved = sine * r
        d[i + 1], g = g + moved, cosine * r - b
        turns[2 * (i - first)], turns[2 * (i - first) + 1] = cosine, sine
    d[first], e[first], e[last] = d[first] - moved, g, 0.0
    tally(20 * (last - first) + 12)


@helper
def _has_leading(d: Array, e: Array, done: int, count: int) -> bool:
    """Whether `count` of the first `done` eigenvalues exceed all that are left, by Sturm's sequence."""
    bound = -math.inf
    for i in range(done):
        above = 0
        for j in range(done):
            above += d[j] >= d[i]
        bound = max(bound, d[i]) if above >= count else bound
    pivot = -1.0
    for i in range(done, len(d)):
        pivot = d[i] - bound - e[i - 1] ** 2 / pivot
        tally(4)
        if not pivot < 0:
            return False
    return True


@emitted()
def _turn_back(code: Code, Z: Memory, first: Value, last: Value, turns: Memory) -> None:
    """Apply a sweep's rotations, last first, to the rows of Z, which are padded."""
    with code.loop(0, Z.shape[1], LANES) as j:
        upper = Variable(code, Z.row(first).load(j))
        with code.loop(first, last) as i:
            cosine, sine, lower = turns[(i - first) * 2], turns[(i - first) * 2 + 1], Z.row(i + 1).load(j)
            Z.row(i).store(j, cosine * upper.value + sine * lower)
            upper.value = cosine * lower - sine * upper.value
        Z.row(last).store(j, upper.value)


@kernel
def _diagonalise(d: Array, e: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of a tridiagonal matrix, and their vectors as padded columns."""
    size, done, sweeps, used = len(d), 0, 0, 0
    spans, turns = np.empty((_SWEEPS * size, 2), np.int64), np.empty(size * (4 * count + 8))
    while done < size:
        last = done
        while abs(e[last]) > _ROUNDING:
            last += 1
        if last == done:
            e[done], done = 0.0, done + 1
            if done >= count and _has_leading(d, e, done, count):
                break
            continue
        if sweeps == len(spans):
            raise ArithmeticError("The eigenvalues did not converge.")
        if used + 2 * size > len(turns):
            turns = np.concatenate((turns, turns))
        _sweep(d, e, done, last, turns[used:])
        spans[sweeps, 0], spans[sweeps, 1], sweeps, used = done, last, sweeps + 1, used + 2 * (last - done)
    values, Z = np.empty(count), np.zeros((size, count + -count % LANES))
    for j in range(count):
        i = d[:done].argmax()
        values[j], Z[i, j], d[i] = d[i], 1.0, -math.inf
    tally(3 * used * count)
    for sweep in range(sweeps - 1, -1, -1):
        used -= 2 * (spans[sweep, 1] - spans[sweep, 0])
        _turn_back(Z, spans[sweep, 0], spans[sweep, 1], turns[used:])
    return values, Z


@kernel
def leading_eigenvectors(A: Array, trace: float, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues as shares of the trace, and their vectors as padded columns. A is spoilt.

    The entry of largest magnitude in each vector is positive.
    """
    size, flat = len(A), A.reshape(-1)
    d, e, pair, crossed = np.empty(size), np.empty(size), np.empty((2, size)), np.empty((2, size))
    for i in range(len(flat)):
        flat[i] /= trace  # so that no square overflows
    _tridiagonalise(A, d, e, pair, crossed)
    values, Z = _diagonalise(d, e, count)
    width, along = Z.shape[1], np.empty((1, Z.shape[1]))
    for j in range(size - 2, -1, -1):
        v, rest, corner = j * size + j + 1, size - j - 1, (j + 1) * width
        write_product(along, A, Z, (0, v, corner), (1, rest, count), PLAIN)
        for i in range(count):
            along[0, i] = -along[0, i]
        write_product(Z, flat.reshape(-1, 1), along, (corner, v, 0), (rest, 1, count), ADDS)
    largest = np.zeros(count)
    for i in range(size):
        for j in range(count):
            largest[j] = Z[i, j] if abs(Z[i, j]) > abs(largest[j]) else largest[j]
    for i in range(size):
        for j in range(count):
            Z[i, j] = -Z[i, j] if largest[j] < 0 else Z[i, j]
    tally(size * size)
    return values, Z
