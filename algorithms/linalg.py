"""Routines for formulas on blocks. On small matrices they are several times as fast as BLAS and LAPACK.

Each takes matrices, leaves them as they are, and counts the flops that it executes.
"""

import math

import numba
import numpy as np
from numba.extending import overload

from algorithms.contract import Array
from algorithms.kernels.eigen import leading_eigenvectors
from algorithms.kernels.jit import helper, routine
from algorithms.kernels.linking import linked_apart
from algorithms.kernels.tally import tallied, tally
from algorithms.kernels.unpadded import (
    ADDS,
    LOWER,
    PLAIN,
    SYMMETRIC,
    TRANSPOSED,
    aligned_empty,
    write_dots,
    write_product,
)
from algorithms.pca.basis import orthonormalise

_LEAST_PIVOT = 1e-3  # as a share of its diagonal entry. Cholesky's rows are orthogonal to 1e-16 over this
_RESOLVED = 1e-10  # a Gram matrix gives six digits of an eigenvector whose gap is this share of its trace
_ROUNDING = 1e-28  # the share of a matrix's sum of squares that rounding leaves when all is taken from it


def _matrix(A: Array) -> Array:
    return np.ascontiguousarray(np.asarray(A, np.float64))


@overload(_matrix, inline="always")
def _compiled_matrix(A):  # type: ignore[no-untyped-def]
    return (
        (lambda A: A)
        if (A.dtype, A.layout) == (numba.float64, "C")
        else lambda A: A.astype(np.float64).copy()
    )


@linked_apart
def _copy(out: Array, A: Array) -> None:
    """Into the first rows of `out`, at the speed that Numba's assignment to a slice lacks."""
    target, source = out.reshape(-1), A.reshape(-1)
    for i in range(len(source)):
        target[i] = source[i]


@helper
def _square(row: Array) -> float:
    total = 0.0
    for j in range(len(row)):
        total += row[j] * row[j]
    tally(2 * len(row))
    return total


@tallied
def dots(A: Array, B: Array) -> Array:
    """`A @ B.T`."""
    if A.shape[1] != B.shape[1]:
        raise ValueError("dots needs rows of one length.")
    C = np.empty((len(A), len(B)))
    write_dots(C, _matrix(A), _matrix(B), PLAIN)
    return C


@tallied
def product(A: Array, B: Array, base: Array | None = None) -> Array:
    """`A @ B`, or in the same time `base + A @ B`."""
    if A.shape[1] != len(B):
        raise ValueError("product needs a row of B for each column of A.")
    C = aligned_empty(len(A), B.shape[1])
    if base is None:
        write_product(C, C, _matrix(A), _matrix(B), PLAIN)
    elif base.shape == C.shape:
        write_product(C, _matrix(base), _matrix(A), _matrix(B), ADDS)
    else:
        raise ValueError("product needs a base of the shape of A @ B.")
    return C


@tallied
def squared_lengths(A: Array) -> Array:
    """`(A * A).sum(axis=1, keepdims=True)`."""
    rows, squares = _matrix(A), np.empty((len(A), 1))
    for i in range(len(A)):
        squares[i, 0] = _square(rows[i])
    return squares


@linked_apart
def _add_scaled(out: Array, W: Array, steps: Array, G: Array) -> None:
    for i in range(len(W)):
        step, row, old, change = steps[i, 0], out[i], W[i], G[i]
        for j in range(len(row)):
            row[j] = old[j] + step * change[j]
    tally(2 * W.size)


@tallied
def add_scaled(W: Array, steps: Array, G: Array) -> Array:
    """`W + steps * G`, for a column of steps."""
    if W.shape != G.shape or steps.shape != (len(W), 1):
        raise ValueError("add_scaled needs matrices of one shape, and a column with a step for each row.")
    out = aligned_empty(len(W), W.shape[1])
    _add_scaled(out, _matrix(W), _matrix(steps), _matrix(G))
    return out


@helper
def _invert_factor(G: Array, L: Array) -> bool:
    """Write to L, which is zeros, the inverse of G's Cholesky factor, unless a pivot is too small."""
    for i in range(len(G)):
        pivot = G[i, i]
        for j in range(i):
            along = 0.0
            for k in range(j + 1):
                along += L[j, k] * G[i, k]
            for k in range(j + 1):
                L[i, k] -= along * L[j, k]
            pivot -= along * along
        tally(2 * i * (i + 2) + i + 4)
        if not _LEAST_PIVOT * G[i, i] < pivot < math.inf:
            return False
        L[i, i], gain = 1.0, 1 / math.sqrt(pivot)
        for k in range(i + 1):
            L[i, k] *= gain
    return True


@linked_apart
def _orthonormalise(Q: Array, W: Array) -> None:
    (m, n), pair = W.shape, np.zeros((2, len(W), len(W)))
    G, L = pair[0], pair[1]
    write_dots(G, W, W, SYMMETRIC)
    if _invert_factor(G, L):
        write_product(Q, Q, L, W, LOWER)
    elif np.isfinite(G).all():
        _copy(Q, W)
        tally(orthonormalise(Q, n, 0, np.empty(m), True))
    else:
        Q.fill(np.nan)


@tallied
def orthonormal(W: Array) -> Array:
    """The rows that Gram–Schmidt gives, which are QR's up to their signs. A dependent one is replaced.

    They come from Cholesky's factor of WWᵀ, where that is accurate.
    """
    if len(W) > W.shape[1]:
        raise ValueError("orthonormal needs no more rows than columns.")
    Q = aligned_empty(len(W), W.shape[1])
    _orthonormalise(Q, _matrix(W))
    return Q


@routine
def _resolve(A: Array, out: Array, floor: float) -> tuple[int, float]:
    """Write the leading rows of ΣVᵀ that A's smaller Gram matrix resolves. Give how many, and its trace."""
    (rows, n), size = A.shape, min(A.shape)
    G, count, trace = np.empty((size, size)), min(len(out), size), 0.0
    if rows <= n:
        write_dots(G, A, A, SYMMETRIC)
    else:
        write_product(G, G, A, A, TRANSPOSED | SYMMETRIC)
    for i in range(size):
        trace += G[i, i]
    if not floor < trace < math.inf:
        return 0, trace
    shares, Z = leading_eigenvectors(G, trace, count)
    for i in range(count - 1, 0, -1):
        if min(shares[i], shares[i - 1] - shares[i]) < _RESOLVED:
            count = i
    if rows <= n:
        write_product(out[:count], out, Z, A, TRANSPOSED)
        return count, trace
    for i in range(count):
        length = math.sqrt(shares[i] * trace)
        for j in range(n):
            out[i, j] = length * Z[j, i]
    tally(count * (n + 2))
    return count, trace


@linked_apart
def _write_leading_rows(out: Array, A: Array) -> None:
    """`out` starts as zeros, and A is spoilt."""
    count, found, floor = len(out), 0, 0.0
    while count:
        more, trace = _resolve(A, out[found:], floor)
        found, floor = found + more, max(floor, _ROUNDING * trace)
        if not trace < math.inf:
            out.fill(np.nan)
        if not more or found == min(count, len(A), A.shape[1]):
            break
        V, along = np.empty((found, A.shape[1])), np.empty((len(A), found))
        _orthonormalise(V, out[:found])
        write_dots(along, A, V, PLAIN)
        write_product(A, A, -along, V, ADDS)


@tallied
def leading_rows(W: Array, X: Array, count: int) -> Array:
    """The first `count` rows of ΣVᵀ in the SVD of W stacked on X, with zeros beyond its rank.

    They come from a Gram matrix. Any too weak or too close for it are found in what the others leave.
    """
    if W.shape[1] != X.shape[1]:
        raise ValueError("leading_rows needs rows of one length.")
    stack = aligned_empty(len(W) + len(X), W.shape[1])
    _copy(stack, _matrix(W))
    _copy(stack[len(W) :], _matrix(X))
    out = np.zeros((count, W.shape[1]))
    _write_leading_rows(out, stack)
    return out
