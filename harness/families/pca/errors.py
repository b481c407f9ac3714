"""How far learned components are from the true ones. Each function takes a stack of checkpoints."""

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
_ERRORS = ("subspace_error", "weight_error", "eigenvalue_error", "variance_gap", "captured_variance")


def score(W: Array, truth: Truth, ordered: bool) -> tuple[dict[str, Array], Array, Array]:
    """The errors at each checkpoint; and, for the last, the table of components and their vectors."""
    Q = orthonormal(W)
    covariance = np.ascontiguousarray(truth.covariance.between(Q))  # at once, as it may pass over the data
    step, errors = max(_CHUNK_BYTES // W[0].nbytes, 1), np.empty((len(_ERRORS), len(W)))
    table = np.empty((W.shape[1], 6))
    for start in range(0, len(W), step):
        chunk = slice(start, start + step)
        learned, P = _estimates(W[chunk], Q[chunk], covariance[chunk], ordered)
        errors[0, chunk] = subspace_error(Q[chunk], truth)
        weight, total = weight_errors(P, truth), float(truth.total)
        _summarise(
            np.ascontiguousarray(learned), weight, covariance, truth.values, total, start, errors, table
        )
    table[:, 5] = _alignment(W[-1], truth)
    return dict(zip(_ERRORS, errors, strict=True)), table, P[-1]


def _estimates(W: Array, Q: Array, covariance: Array, ordered: bool) -> tuple[Array, Array]:
    """The variance along each of the rule's components, and the components."""
    if not ordered:
        return ritz(Q, covariance)
    mixtures = W @ Q.mT
    return _share(np.maximum(np.vecdot(mixtures @ covariance, mixtures), 0), squares(W)), W


@kernel(allocates=False)
def _summarise(
    learned: Array,
    weight: Array,
    covariance: Array,
    values: Array,
    total: float,
    start: int,
    errors: Array,
    table: Array,
) -> None:
    """Fill in all but the first of `_ERRORS` from checkpoint `start` on, and the table for the last."""
    m = len(values)
    for k in range(len(learned)):
        weight_sum = relative_sum = captured = best = 0.0
        for i in range(m):
            scale = values[0] if values[i] < _ZERO_EIGENVALUE * values[0] else values[i]
            absolute = abs(learned[k, i] - values[i])
            relative = absolute / scale if scale > 0 else absolute
            weight_sum, relative_sum = weight_sum + weight[k, i], relative_sum + relative
            captured, best = captured + covariance[start + k, i, i], best + values[i]
            table[i, 0], table[i, 1], table[i, 2] = values[i], learned[k, i], relative
            table[i, 3], table[i, 4] = absolute, weight[k, i]
        gap = 1 - captured / best if total else 0.0
        errors[1, start + k], errors[2, start + k] = weight_sum / m, relative_sum / m
        errors[3, start + k], errors[4, start + k] = (
            0.0 if gap < 0 else gap,
            captured / total if total else 1.0,
        )
