"""Routines for formulas on blocks. On small matrices they are several times as fast as BLAS and LAPACK.

Each takes matrices, leaves them as they are, and counts the flops that it executes.
"""

import math

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.eigen import leading_eigenvectors
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import copy_row
from algorithms.kernels.tally import tallied, tally
from algorithms.kernels.unpadded import ADDS, LOWER, PLAIN, TRANSPOSED, write_dots, write_product
from algorithms.pca.basis import orthonormalise

_LEAST_PIVOT = 1e-3  # as a share of its diagonal entry. Cholesky's rows are orthogonal to 1e-16 over this
_RESOLVED = 1e-10  # a Gram matrix gives six digits of an eigenvector with this share of its trace
_ROUNDING = 1e-28  # the share of a matrix's sum of squares that rounding leaves when all is taken from it
_WHOLE = (0, 0, 0)


@kernel
def _matrix(A: Array) -> Array:
    return np.ascontiguousarray(np.asarray(A, np.float64))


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
    write_dots(C, _matrix(A), _matrix(B), False)
    return C


@tallied
def product(A: Array, B: Array) -> Array:
    """`A @ B`."""
    if A.shape[1] != len(B):
        raise ValueError("product needs a row of B for each column of A.")
    C = np.empty((len(A), B.shape[1]))
    write_product(C, _matrix(A), _matrix(B), _WHOLE, (len(A), len(B), B.shape[1]), PLAIN)
    return C


@tallied
def squared_lengths(A: Array) -> Array:
    """`(A * A).sum(axis=1, keepdims=True)`."""
    rows, squares = _matrix(A), np.empty((len(A), 1))
    for i in range(len(A)):
        squares[i, 0] = _square(rows[i])
    return squares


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


@kernel
def _orthonormal(W: Array) -> Array:
    (m, n), Q = W.shape, np.empty(W.shape)
    G, L = np.empty((m, m)), np.zeros((m, m))
    write_dots(G, W, W, True)
    if _invert_factor(G, L):
        write_product(Q, L, W, _WHOLE, (m, m, n), LOWER)
        return Q
    if not np.isfinite(G).all():
        return np.full(W.shape, np.nan)
    Q = W.copy()
    tally(orthonormalise(Q, n, 0, np.empty(m), True))
    return Q


@tallied
def orthonormal(W: Array) -> Array:
    """The rows that Gram–Schmidt gives, which are QR's up to their signs. A dependent one is replaced.

    They come from Cholesky's factor of WWᵀ, where that is accurate.
    """
    if len(W) > W.shape[1]:
        raise ValueError("orthonormal needs no more rows than columns.")
    return _orthonormal(_matrix(W))


@kernel
def _resolve(A: Array, out: Array, floor: float) -> tuple[int, float]:
    """Write the leading rows of ΣVᵀ that A's smaller Gram matrix resolves. Give their number, and its trace."""
    (rows, n), size = A.shape, min(A.shape)
    G, count, trace = np.empty((size, size)), min(len(out), size), 0.0
    if rows <= n:
        write_dots(G, A, A, True)
    else:
        write_product(G, A, A, _WHOLE, (n, rows, n), TRANSPOSED)
    for i in range(size):
        trace += G[i, i]
    if not floor < trace < math.inf:
        return 0, trace
    shares, Z = leading_eigenvectors(G, trace, count)
    while shares[count - 1] < _RESOLVED:
        count -= 1
    if rows <= n:
        write_product(out, Z, A, _WHOLE, (count, rows, n), TRANSPOSED)
        return count, trace
    for i in range(count):
        length = math.sqrt(shares[i] * trace)
        for j in range(n):
            out[i, j] = length * Z[j, i]
    tally(count * (n + 2))
    return count, trace


@kernel
def _leading_rows(W: Array, X: Array, count: int) -> Array:
    n, found, floor = W.shape[1], 0, 0.0
    A, out = np.empty((len(W) + len(X), n)), np.zeros((count, n))
    for i in range(len(A)):
        copy_row(W if i < len(W) else X, i if i < len(W) else i - len(W), n, A[i])
    while count:
        more, trace = _resolve(A, out[found:], floor)
        found, floor = found + more, max(floor, _ROUNDING * trace)
        if not trace < math.inf:
            return np.full(out.shape, np.nan)
        if not more or found == min(count, *A.shape):
            break
        V, along = _orthonormal(out[:found]), np.empty((len(A), found))
        write_dots(along, A, V, False)
        write_product(A, -along, V, _WHOLE, (len(A), found, n), ADDS)
    return out


@tallied
def leading_rows(W: Array, X: Array, count: int) -> Array:
    """The first `count` rows of ΣVᵀ in the SVD of W stacked on X, with zeros beyond its rank.

    They come from a Gram matrix. Any that are too weak for it are found again in what the others leave.
    """
    if W.shape[1] != X.shape[1]:
        raise ValueError("leading_rows needs rows of one length.")
    return _leading_rows(_matrix(W), _matrix(X), count)
