"""Batch PCA by LAPACK, which says when no online rule is worth its while."""

import numpy as np

from algorithms.contract import Array, PCARule
from algorithms.registry import register

_MIN_EIGENVALUE_RATIO = 1e-11
"""Rounding in XᵀX is about 1e-16 of its largest eigenvalue, so a smaller one keeps under five digits."""


@register("exact_pca")
class ExactPCA(PCARule):
    """Exact batch PCA: LAPACK's top eigenvectors of the covariance.

    With fewer rows than columns it uses the Gram matrix XXᵀ instead, so that no n×n matrix is built.
    Where the eigenvalues span more than such products resolve, it goes on to an SVD of X.
    """

    one_shot = True
    baseline = True
    requires = ("scipy.linalg",)

    def advance(self, state: Array, X: Array) -> None:
        from scipy.linalg import eigh, qr, svd

        (m, n), is_wide = state.shape, len(X) < X.shape[1]
        products = X @ X.T if is_wide else X.T @ X
        size = len(products)
        count = min(m, size)
        values, vectors = eigh(
            products.T, subset_by_index=(size - count, size - 1), overwrite_a=True, check_finite=False
        )
        top = vectors.T[::-1]
        if values[0] < _MIN_EIGENVALUE_RATIO * values[-1]:
            top = svd(X, full_matrices=False, check_finite=False)[2][:count]
        elif is_wide:
            top = top @ X
        if is_wide:  # QR normalises, and completes the basis where the data's rank is below m
            columns = np.vstack([top, np.zeros((m - count, n))]).T
            top = qr(columns, mode="economic", overwrite_a=True, check_finite=False)[0].T
        state[:] = top
