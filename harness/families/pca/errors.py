"""How far learned components are from the true ones. Each function takes a stack of checkpoints."""

from collections.abc import Callable

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.pca.basis import orthonormalise
from harness.families.pca.truth import Truth


@kernel(allocates=False)
def _orthonormalise_each(stack: Array, outside: Array) -> None:
    for k in range(len(stack)):  # indexing keeps rows contiguous to Numba, as iterating would not
        orthonormalise(stack[k], stack.shape[2], 0, outside, False)


def orthonormal(W: Array) -> Array:
    """Orthonormal rows with the span of W's, and a row of zeros for each direction lost."""
    Q = np.array(W, order="C")
    _orthonormalise_each(Q.reshape(-1, *Q.shape[-2:]), np.empty(Q.shape[-2]))
    return Q


def squares(rows: Array) -> Array:
    """The squared length of each row."""
    return np.vecdot(rows, rows)


def ritz(Q: Array, covariance: Array) -> tuple[Array, Array]:
    """The Ritz values and vectors of the span of Q, largest first, from the covariance QRQᵀ."""
    lost = squares(Q) == 0
    if lost.any():  # they go last, and do not mix with directions that have no variance
        covariance = covariance - (covariance.max() or 1) * lost[..., None] * np.eye(Q.shape[-2])
    values, turn = np.linalg.eigh(covariance)
    return np.maximum(values[..., ::-1], 0), np.ascontiguousarray(turn.mT[..., ::-1, :]) @ Q


def subspace_error(Q: Array, truth: Truth) -> Array:
    """Mean sin² of the principal angles, from the residual so that tiny angles are resolved."""
    m = Q.shape[-2]
    tie = next((tie for tie in truth.ties if tie.rows.stop == m), None)
    fixed = truth.vectors[: tie.rows.start if tie else m]
    residual = (Q @ fixed.T) @ fixed
    if tie:  # any part of the last eigenspace is right, so take the nearest
        U, s, Vt = np.linalg.svd(tie.project(Q), full_matrices=False)
        free = m - len(fixed)
        residual += (U[..., :free] * s[..., None, :free]) @ Vt[..., :free, :]
    residual -= Q
    return (squares(residual) + (squares(Q) == 0)).sum(axis=-1) / m


def weight_errors(P: Array, truth: Truth) -> Array:
    """min ‖p ∓ e‖² for each row; within a tie, the distance to the eigenspace's nearest basis."""
    difference = np.copysign(1.0, np.vecdot(P, truth.vectors))[..., None] * truth.vectors
    difference -= P
    errors = squares(difference)
    for tie in truth.ties:
        inside = tie.project(P[..., tie.rows, :])
        U, s, _ = np.linalg.svd(inside, full_matrices=False)
        errors[..., tie.rows] = squares(P[..., tie.rows, :] - inside) + squares(U * (s - 1)[..., None, :])
    return errors


def _alignment(W: Array, truth: Truth) -> Array:
    overlaps = (W @ truth.vectors.T) ** 2
    for tie in truth.ties:
        overlaps[:, tie.rows] = squares(tie.project(W))[:, None]
    return _share(overlaps.max(axis=1), squares(W))


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, 1)


_ZERO_EIGENVALUE = 1e-12
"""An eigenvalue under this share of the largest may be zero, so its error is measured against the largest."""
_CHUNK_BYTES = 4 << 20
"""The weights that are scored at a time, so that their temporaries stay in cache."""


def score(W: Array, truth: Truth, ordered: bool) -> tuple[dict[str, Array], Array, Array]:
    """The errors at each checkpoint; and, for the last, the table of components and their vectors."""
    Q, (count, m), values = orthonormal(W), W.shape[:2], truth.values
    covariance = truth.covariance.between(Q)  # at once, as it may pass over the data
    subspace, (learned, weight) = np.empty(count), np.empty((2, count, m))
    step = max(_CHUNK_BYTES // W[0].nbytes, 1)
    for start in range(0, count, step):
        chunk = slice(start, start + step)
        learned[chunk], P = _estimates(W[chunk], Q[chunk], covariance[chunk], ordered)
        subspace[chunk], weight[chunk] = subspace_error(Q[chunk], truth), weight_errors(P, truth)
    absolute, captured = abs(learned - values), covariance.trace(axis1=1, axis2=2)
    relative = _share(absolute, np.where(values < _ZERO_EIGENVALUE * values[0], values[0], values))
    errors = {
        "subspace_error": subspace,
        "weight_error": weight.sum(axis=1) / m,
        "eigenvalue_error": relative.sum(axis=1) / m,
        "variance_gap": np.maximum(1 - captured / values.sum(), 0) if truth.total else np.zeros(count),
        "captured_variance": captured / truth.total if truth.total else np.ones(count),
    }
    table = values, learned[-1], relative[-1], absolute[-1], weight[-1], _alignment(W[-1], truth)
    return errors, np.array(table).T.copy(), P[-1]


def _estimates(W: Array, Q: Array, covariance: Array, ordered: bool) -> tuple[Array, Array]:
    """The variance along each of the rule's components, and the components."""
    if not ordered:
        return ritz(Q, covariance)
    mixtures = W @ Q.mT
    return _share(np.maximum(np.vecdot(mixtures @ covariance, mixtures), 0), squares(W)), W


@np.errstate(all="ignore")
def components_of(W: Array, between: Callable[[Array], Array], ordered: bool) -> tuple[Array, Array]:
    """The rows at unit length, or the Ritz vectors of their span, and the variance along each.

    `between` gives the covariance QRQᵀ of rows Q.
    """
    if ordered:
        vectors = _share(W, np.sqrt(squares(W))[:, None])
        return vectors, between(vectors).diagonal().copy()
    basis = orthonormal(W)
    return ritz(basis, between(basis))[::-1]


def with_positive_peaks(vectors: Array) -> Array:
    """The rows, each signed so that its entry of largest magnitude is positive."""
    return vectors * np.copysign(1.0, vectors[np.arange(len(vectors)), abs(vectors).argmax(axis=1)])[:, None]
