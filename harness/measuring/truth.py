"""The true principal components of a data set."""

import itertools
from dataclasses import dataclass

import numpy as np

from algorithms.contract import Array
from harness.measuring.rows import Rows

_TIE = 1e-8
"""Eigenvalues closer than this share of their size are equal."""
_ROUNDING = 1e-14
"""As are those closer than this share of the largest, which is all that a covariance matrix resolves."""


@dataclass(frozen=True)
class Eigenspace:
    """Components with one eigenvalue. Those past the m asked for have no row."""

    rows: slice
    basis: Array
    is_null: bool
    """The eigenvalue is zero, and `basis` spans all that the eigenspace is not."""

    def project(self, vectors: Array) -> Array:
        """The part of each vector that lies in the eigenspace."""
        along = vectors @ self.basis.T @ self.basis
        return vectors - along if self.is_null else along


class Truth:
    """The leading m eigenpairs of the covariance R = FᵀF, where F's rows are √λᵢ eᵢ, largest first."""

    def __init__(self, factor: Array, m: int) -> None:
        values = np.einsum("ij,ij->i", factor, factor)
        rank = int(np.count_nonzero(values > _ROUNDING * values[0]))
        self.factor, self.total = factor[:rank], values.sum()
        self.values = np.zeros(m)
        self.values[:rank] = values[: min(m, rank)]
        gaps = -np.diff(values[:rank]) > _TIE * values[1:rank] + _ROUNDING * values[0]
        edges = sorted({0, *(np.flatnonzero(gaps) + 1).tolist(), rank})
        spans = [(start, stop) for start, stop in itertools.pairwise(edges) if start < m]
        basis = _unit_rows(factor[: spans[-1][1] if spans else 0])
        self.vectors = np.zeros((m, factor.shape[1]))
        self.vectors[: len(basis)] = basis[:m]
        self.ties = [Eigenspace(slice(a, min(b, m)), basis[a:b], False) for a, b in spans if b - a > 1]
        if rank < m:
            self.ties.append(Eigenspace(slice(rank, m), basis, True))

    @classmethod
    def of(cls, data: Rows, m: int) -> "Truth":
        """The truth for centred rows, through the smaller of their covariance and Gram matrices."""
        if data.count < data.width:
            X = data.read()
            return cls(np.linalg.eigh(X @ X.T)[1].T[::-1] / np.sqrt(data.count) @ X, m)
        scatter = np.zeros((data.width, data.width))
        for piece in map(data.read, data.spans()):
            scatter += piece.T @ piece
        values, vectors = np.linalg.eigh(scatter / data.count)
        return cls(np.ascontiguousarray((vectors * np.sqrt(np.maximum(values, 0))).T[::-1]), m)


def _unit_rows(rows: Array) -> Array:
    """Nearly orthogonal rows, made orthonormal."""
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)
