"""The forms that a covariance R takes. Scoring needs only its trace, and QRQᵀ for a few rows Q."""

import functools
from typing import Any

import numpy as np

from algorithms.contract import Array
from harness.measuring.rows import LARGEST_VALUE, Rows, numeric

_BLOCK_BYTES = 16 << 20
_SLACK = 1e-6
"""What rounding to float32 may leave of a matrix's asymmetry, or of its rows' overlap."""


def _finite(values: Any, label: str) -> Array:
    array = np.array(numeric(values, label), np.float64)
    if not (np.abs(array) <= LARGEST_VALUE).all():
        raise ValueError(f"{label} must be finite and within ±{LARGEST_VALUE:g}.")
    return array


def _times(Q: Array, matrix: Array) -> Array:
    """Q @ matrix for a stack Q, as one product."""
    return (Q.reshape(-1, Q.shape[-1]) @ matrix).reshape(*Q.shape[:-1], matrix.shape[1])


class Covariance:
    """Those variances along orthonormal `axes`, one in each row, plus white noise of variance `noise`."""

    def __init__(self, variances: Any, axes: Any, noise: float = 0.0) -> None:
        variances, axes = _finite(variances, "variances"), _finite(axes, "axes")
        if axes.ndim != 2 or variances.shape != axes.shape[:1] or not axes.size:
            raise ValueError(
                f"axes must have a row for each variance, not shape {axes.shape} for {variances.shape}."
            )
        if _finite(noise, "noise").ndim or noise < 0 or variances.min() < 0:
            raise ValueError("variances, and noise, which is one number, must be at least 0.")
        if np.abs(axes @ axes.T - np.eye(len(axes))).max() > _SLACK:
            raise ValueError("The rows of axes must be orthonormal.")
        order = np.argsort(-variances, kind="stable")
        self.variances, self.axes, self.noise = variances[order], axes[order], float(noise)

    @classmethod
    def of_eigenpairs(cls, values: Array, vectors: Array) -> "Covariance":
        """From LAPACK's eigenpairs, largest first, which need no checks."""
        found = cls.__new__(cls)
        found.variances, found.axes, found.noise = np.maximum(values, 0), np.ascontiguousarray(vectors), 0.0
        return found

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    @property
    def trace(self) -> float:
        return self.variances.sum() + self.width * self.noise

    def between(self, Q: Array) -> Array:
        """QRQᵀ, for rows Q or a stack of them."""
        outputs = _times(Q, self.axes.T) * np.sqrt(self.variances)
        return outputs @ outputs.mT + (self.noise * (Q @ Q.mT) if self.noise else 0)

    def equals(self, other: Any) -> bool:
        """Whether the other is given by the same numbers."""
        return (
            isinstance(other, Covariance)
            and self.noise == other.noise
            and np.array_equal(self.variances, other.variances)
            and np.array_equal(self.axes, other.axes)
        )


class Matrix:
    """A covariance that is held whole."""

    def __init__(self, entries: Array) -> None:
        self.entries, self.width, self.trace = entries, len(entries), float(entries.trace())

    @classmethod
    def checked(cls, values: Any, label: str) -> "Matrix":
        """A copy of a user's matrix, or a ValueError."""
        entries = _finite(values, label)
        if entries.ndim != 2 or entries.shape[0] != entries.shape[1] or not entries.size:
            raise ValueError(f"{label} must be a square matrix, not of shape {entries.shape}.")
        if np.abs(entries - entries.T).max() > _SLACK * np.abs(entries).max():
            raise ValueError(f"{label} is not symmetric.")
        if entries.diagonal().min() < 0:
            raise ValueError(f"{label} has a negative variance.")
        return cls(entries)

    def times(self, rows: Array) -> Array:
        """rows @ R."""
        return rows @ self.entries

    def between(self, Q: Array) -> Array:
        """QRQᵀ, for rows Q or a stack of them."""
        return _times(Q, self.entries) @ Q.mT

    def equals(self, other: Any) -> bool:
        """Whether the other is given by the same numbers."""
        return isinstance(other, Matrix) and np.array_equal(self.entries, other.entries)


class OfRows:
    """The covariance of centred rows, which is never formed: each use is a pass over them."""

    def __init__(self, data: Rows) -> None:
        self._data, self.width = data, data.width

    @functools.cached_property
    def trace(self) -> float:
        return float(self._data.column_squares().sum()) / self._data.count

    def times(self, rows: Array) -> Array:
        """rows @ R."""
        return self._data.covariance_times(rows)

    def between(self, Q: Array) -> Array:
        """QRQᵀ, for rows Q or a stack of them."""
        product = np.zeros((*Q.shape[:-1], Q.shape[-2]))
        if self._data.is_sparse:  # one pass for many would save nothing
            for each in np.ndindex(Q.shape[:-2]):
                product[each] = self._data.covariance_along(Q[each])
            return product
        for block in self._data.blocks(_BLOCK_BYTES):
            outputs = _times(Q, block.T)
            product += outputs @ outputs.mT
        return product / self._data.count
