"""The true principal components of a data set."""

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
    """The leading m eigenpairs of a covariance R, and a `factor` F with R = FᵀF."""

    def __init__(self, values: Array, vectors: Array, m: int) -> None:
        """From all the eigenvalues that may be positive, largest first, and their eigenvectors as rows."""
        spectrum = values.tolist()
        floor = _ROUNDING * max(spectrum[0], 0)
        rank = sum(value > floor for value in spectrum)
        self.factor = np.sqrt(values[:rank])[:, None] * vectors[:rank]
        self.total = sum(spectrum[:rank])
        self.values, self.vectors = np.zeros(m), np.zeros((m, vectors.shape[1]))
        self.values[:rank], self.vectors[:rank] = values[: min(m, rank)], vectors[: min(m, rank)]
        self.ties = []
        start = 0
        for stop in range(1, rank + 1):
            if start < m and (stop == rank or spectrum[stop - 1] > (1 + _TIE) * spectrum[stop] + floor):
                if stop - start > 1:
                    self.ties.append(Eigenspace(slice(start, min(stop, m)), vectors[start:stop], False))
                start = stop
        if rank < m:
            self.ties.append(Eigenspace(slice(rank, m), vectors[:rank], True))

    @classmethod
    def of(cls, data: Rows, m: int) -> "Truth":
        """The truth for centred rows, through the smaller of their covariance and Gram matrices."""
        if data.count < data.width:
            X = data.read()
            vectors = np.ascontiguousarray(np.linalg.eigh(X @ X.T)[1].T[::-1]) @ X
            squares = np.vecdot(vectors, vectors)
            vectors /= np.sqrt(np.where(squares > 0, squares, 1))[:, None]
            leading = vectors[: min(m, np.count_nonzero(squares > _ROUNDING * squares[0]))]
            leading[:] = np.linalg.qr(leading.T)[0].T  # those of small eigenvalues come out a little askew
            return cls(squares / data.count, vectors, m)
        scatter = sum(piece.T @ piece for piece in map(data.read, data.spans()))
        values, vectors = np.linalg.eigh(scatter)
        return cls(values[::-1] / data.count, np.ascontiguousarray(vectors.T[::-1]), m)
