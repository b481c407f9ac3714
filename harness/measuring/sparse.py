"""Rows that are held as a CSR matrix. They are dense only as they are fed, and centred only implicitly."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from algorithms.contract import Array
from algorithms.kernels.simd import aligned_zeros
from harness.measuring import copying
from harness.measuring.copying import SPARSE_OUTPUTS, Indices
from harness.measuring.rows import IN_MEMORY_BYTES, LARGEST_VALUE, Rows, is_sparse, numeric
from harness.memory import available_memory

ENTRY_BYTES = 12
"""Of a stored value and its column."""
_HASHED_AT_ONCE = 1 << 20
"""Entries, so that their temporary copies stay small."""


def has_sparse_columns(frame: Any) -> bool:
    """Whether it is a DataFrame whose columns are all sparse, with 0 for what is absent."""
    dtypes = frame.dtypes if hasattr(frame, "iloc") and frame.ndim == 2 else ()
    return len(dtypes) > 0 and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes)


def matrix_from(values: Any, label: str) -> Any:
    """As `numeric`, but sparse values give a CSR array of float64, which shares what memory it can."""
    if has_sparse_columns(values):
        values = values.sparse.to_coo()
    if not is_sparse(values):
        return numeric(values, label)
    from scipy.sparse import csr_array

    if values.dtype.kind not in "biuf":
        raise ValueError(f"{label} must hold real numbers, not {values.dtype}.")
    X = csr_array(values if values.ndim == 2 else values.reshape(1, -1))
    X = csr_array((X.data.astype(np.float64, copy=False), X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        (X := X.copy()).sum_duplicates()
    return X


def rows_of(X: Any, label: str = "X", rows: Indices | None = None, columns: Indices | None = None) -> Rows:
    """Some rows and columns of a matrix from `matrix_from`. A small one is quicker to use dense."""
    found = Rows(X, label, rows, columns)
    return SparseRows(X, label, rows, columns) if is_sparse(X) and not found.is_small else found


class SparseRows(Rows):
    """Each pass over these rows costs in proportion to their stored entries."""

    is_sparse = True

    def __init__(
        self, X: Any, label: str = "X", rows: Indices | None = None, columns: Indices | None = None
    ) -> None:
        super().__init__(X, label, rows, columns)
        X = X if rows is None else X[rows]
        self._X, self._rows, self._columns = X if columns is None else X[:, columns], None, None
        self._is_plain = False

    def take(self, indices: Indices, out: Array) -> None:
        X = self._X
        copying.scatter(X.data, X.indices, X.indptr, indices, self.mean, self.gain, out)

    def read(self, span: slice = slice(None), dtype: DTypeLike = np.float64) -> Array:
        indices = np.arange(*span.indices(self.count))
        needed = 8 * len(indices) * self.width
        if needed > IN_MEMORY_BYTES and needed > available_memory():
            raise ValueError(
                f"{self.label} is sparse, and would take {needed / 1e9:,.0f} GB as one dense array. "
                "Choose a rule that learns from a few rows at a time."
            )
        self.take(indices, out := np.empty((len(indices), self.width), dtype))
        return out

    def outputs(self, directions: Array) -> Iterator[Array]:
        starts = range(0, len(directions), SPARSE_OUTPUTS)
        parts = [self._outputs(directions[start : start + SPARSE_OUTPUTS]) for start in starts]
        yield parts[0] if len(parts) == 1 else np.hstack(parts)

    def covariance_along(self, directions: Array) -> Array:
        (outputs,) = self.outputs(directions)
        return outputs.T @ outputs / self.count

    def covariance_times(self, directions: Array) -> Array:
        X, products, pairs = self._X, np.empty(directions.shape), np.empty((self.width, 2))
        for scaled, product in zip(directions * self.gain, products, strict=True):
            pairs[:, 0], pairs[:, 1] = scaled, 0
            total = copying.add_weighted_rows(X.data, X.indices, X.indptr, self.mean @ scaled, pairs)
            product[:] = pairs[:, 1] - total * self.mean
        return products * (self.gain / self.count)

    def column_squares(self) -> Array:
        return self._moments(self.mean)[1] * self.gain**2

    def rows_with_nan(self) -> NDArray[np.bool_]:
        rows = np.searchsorted(self._X.indptr, np.flatnonzero(np.isnan(self._X.data)), "right") - 1
        return np.isin(np.arange(self.count), rows)

    def stored(self) -> Iterator[Any]:
        yield from (self.mean, self.gain, np.diff(self._X.indptr))
        for start in range(0, self._X.nnz, _HASHED_AT_ONCE):
            yield from (each[start : start + _HASHED_AT_ONCE] for each in (self._X.data, self._X.indices))

    def _outputs(self, directions: Array) -> Array:
        X, m, scaled = self._X, len(directions), directions * self.gain
        U, outputs = aligned_zeros(self.width, SPARSE_OUTPUTS), aligned_zeros(self.count, SPARSE_OUTPUTS)
        U[:, :m], outputs[:, :m] = scaled.T, -(scaled @ self.mean)
        copying.add_sparse_product(X.data, X.indices, X.indptr, U, outputs)
        return outputs[:, :m]

    def _moments(self, origin: Array) -> tuple[Array, Array]:
        sums, squares, stored = np.zeros((3, self.width))
        copying.add_sparse_moments(self._X.data, self._X.indices, origin, sums, squares, stored)
        zeros = self.count - stored
        with np.errstate(all="ignore"):  # what is not finite is refused later
            return sums - zeros * origin, squares + zeros * origin**2

    def _varies(self, origin: Array) -> bool:
        return (self._X.max(axis=0) != self._X.min(axis=0)).nnz > 0

    def _refuse_bad_values(self, names: Sequence[Any] | None) -> None:
        X = self._X
        for at in np.flatnonzero(~(np.abs(X.data) <= LARGEST_VALUE))[:1]:
            self._refuse(int(np.searchsorted(X.indptr, at, "right")) - 1, X.indices[at], X.data[at], names)
