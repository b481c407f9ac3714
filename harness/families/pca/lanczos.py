"""The leading eigenpairs of a large covariance, by block Lanczos with thick restarts, or by ARPACK.

A block finds every copy of a repeated eigenvalue, which a single vector does not, and it makes one pass
over the data serve many vectors.
"""

import contextlib
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from algorithms.contract import Array

TIE = 1e-8
"""Eigenvalues closer than this share of their size are equal."""
ROUNDING = 1e-14
"""As are those closer than this share of the largest, which is all that a covariance matrix resolves."""
_ANGLE = 1e-11
"""How far a vector may be from the true one. An error of 1e-14 is an angle of 1e-7."""
_SPARE = 11
"""The vectors in a block beyond those that are wanted."""
_BASIS_BYTES, _FEWEST_BLOCKS, _MOST_BLOCKS = 128 << 20, 4, 20
"""The basis before a restart. With fewer blocks it converges slowly, and with more its upkeep dominates."""
_SINGLE_BASIS, _SINGLE_RESIDUAL, _MOST_RESTARTS = 60, 1e-12, 100
"""For single vectors: the basis beyond those wanted, a residual's share of its eigenvalue, and a limit."""
_ROUGH_RESIDUAL = 1e-2
"""The next eigenvalue is first found to this share, and then only as closely as its gap requires."""
_JITTER = 1e-20
"""The length of the noise that gives a direction to a residual of exactly 0."""


def is_apart(larger: float, smaller: float, largest: float) -> bool:
    """Whether two eigenvalues can be told apart."""
    return larger > (1 + TIE) * smaller + ROUNDING * max(largest, 0)


def block_size(m: int) -> int:
    """The vectors that are improved together, where m are wanted."""
    return m + max(_SPARE, m // 4)


def has_room(m: int, n: int) -> bool:
    """Whether n dimensions are more than a full basis, short of which a whole decomposition is quicker."""
    return n > _MOST_BLOCKS * block_size(m)


def basis_size(m: int, n: int) -> int:
    """The most vectors that are held, each with its product."""
    block = block_size(m)
    return block * min(max(_BASIS_BYTES // (16 * n * block), _FEWEST_BLOCKS), _MOST_BLOCKS, n // block)


def leading(times: Callable[[Array], Array], n: int, m: int, passes: int) -> tuple[Array, Array] | None:
    """Eigenvalues, largest first, and eigenvectors as rows, where `times(rows)` is rows @ R.

    The first m, and all that tie with them, are exact; a few rough ones follow. The result is None if that
    cannot be shown within so many passes.
    """
    rng, block, most = np.random.default_rng(0), block_size(m), basis_size(m, n)
    basis, products, projected = np.empty((most, n)), np.empty((most, n)), np.zeros((most, most))
    fresh, held, earlier = rng.standard_normal((block, n)), 0, np.inf
    for _ in range(passes):
        for _ in range(2):
            fresh = np.linalg.qr((fresh - (fresh @ basis[:held].T) @ basis[:held]).T)[0].T
        new, held = slice(held, held + block), held + block
        basis[new], products[new] = fresh, times(np.ascontiguousarray(fresh))
        projected[new, :held] = products[new] @ basis[:held].T
        values, turn = np.linalg.eigh(projected[:held, :held])  # which reads the lower triangle
        values, turn = values[::-1], np.ascontiguousarray(turn.T[::-1])
        if values[0] <= 0:
            return values[:block], basis[:block].copy()
        vectors = turn[:block] @ basis[:held]
        fresh = (turn[:block] @ products[:held] - values[:block, None] * vectors) / values[0]
        residuals = np.sqrt(np.vecdot(fresh, fresh))
        shares = values[:block] / values[0]
        wanted = through_ties(shares, m)
        if wanted == block:
            return None  # the tie may have more members than a block can find
        beyond = shares[wanted] + residuals[wanted]
        if held > block and is_apart(shares[wanted - 1], beyond, 1) and (wanted >= m or beyond <= ROUNDING):
            allowed = _ANGLE * (shares[:wanted] - beyond)  # Davis and Kahan's bound
            if (residuals[:wanted] <= allowed).all():
                return values[:block], vectors
            if (residuals[:wanted] <= np.maximum(allowed, ROUNDING)).all():
                # Beside a far larger eigenvalue, a vector may go on improving. Its residual's part along
                # the basis is that eigenvalue's rounding, and would hide this.
                outside = fresh[:wanted] - (fresh[:wanted] @ basis[:held].T) @ basis[:held]
                excess = (np.linalg.norm(outside, axis=1) / allowed).max()
                if excess <= 1 or excess >= earlier:
                    return values[:block], vectors
                earlier = excess
        fresh += _JITTER / np.sqrt(n) * rng.standard_normal(fresh.shape)
        if held == most:
            kept = block * (most // block // 2)
            basis[:kept], products[:kept] = turn[:kept] @ basis, turn[:kept] @ products
            projected[:kept, :kept], held = np.diag(values[:kept]), kept
    return None


def leading_singly(times: Callable[[Array], Array], n: int, m: int) -> tuple[Array, Array] | None:
    """The first m eigenpairs by ARPACK, for products whose cost is in proportion to their vectors.

    One vector at a time needs far fewer of those, but may miss a copy of an eigenvalue. So the rest of the
    space is searched from a new start, and the result is None unless all of it lies clearly lower.
    """
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    rng = np.random.default_rng(0)

    def largest(count: int, known: Array, start: Array, residual: float) -> tuple[Array, Array]:
        def product(vector: Array) -> Array:
            found = times(vector.reshape(1, n))[0]
            return found - (known @ found) @ known

        operator, basis = LinearOperator((n, n), product, dtype=float), min(count + _SINGLE_BASIS, n)
        start = start - (known @ start) @ known
        values, vectors = eigsh(
            operator, count, which="LA", v0=start, ncv=basis, maxiter=_MOST_RESTARTS, tol=residual
        )
        return values[::-1], np.ascontiguousarray(vectors.T[::-1])

    # SciPy's and NumPy's BLAS take turns here, and their idle threads would starve each other.
    with threadpool_limits(1), contextlib.suppress(ArpackError):
        values, vectors = largest(m, np.empty((0, n)), rng.standard_normal(n), _SINGLE_RESIDUAL)
        start, residual = rng.standard_normal(n), _ROUGH_RESIDUAL
        while residual > TIE:
            (beyond,), (start,) = largest(1, vectors, start, residual)
            if is_apart(values[-1], max(beyond, 0) * (1 + 2 * residual), values[0]):
                return values, vectors
            residual = min(residual, values[-1] / beyond - 1 if beyond > 0 else 0) / 4
    return None


def through_ties(shares: Array, m: int) -> int:
    """How many eigenvalues are among the first m or tie with them, leaving out zeros."""
    rank = np.count_nonzero(shares > ROUNDING)
    count = min(m, int(rank))
    while count < rank and not is_apart(shares[count - 1], shares[count], 1):
        count += 1
    return count
