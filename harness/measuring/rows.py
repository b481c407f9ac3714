"""A user's matrix, seen as centred float64 rows without ever being converted whole if it is large."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from algorithms.contract import Array
from algorithms.kernels.rows import row_length
from algorithms.kernels.simd import aligned_zeros, padded
from harness.measuring.copying import Indices, add_moments, add_output_products, gather

IN_MEMORY_BYTES = 128 << 20
"""Data of up to this size as float64 may be copied."""
LARGEST_VALUE = 1e100
"""Beyond this, products of values would overflow; and below its inverse, underflow."""


def is_sparse(values: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices, which is told without importing SciPy."""
    return hasattr(values, "toarray")


def numeric(values: Any, label: str) -> NDArray[Any]:
    """`values` as an array of real numbers, not copied where it already is one."""
    if is_sparse(values):
        raise ValueError(f"{label} is sparse. Pass {label}.toarray().")
    if np.ma.is_masked(values):
        raise ValueError(f"{label} has masked values. Remove or fill them.")
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        for column, dtype in values.dtypes.items():
            if dtype.kind not in "biuf":
                raise ValueError(f"Column {column!r} of {label} holds {dtype}, not numbers. Leave it out.")
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        array = values if isinstance(values, np.memmap) else np.asarray(values)
        array = array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise ValueError(f"{label} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{label} must hold real numbers, not {array.dtype}.")
    return array


def rows_within(size: int, width: int) -> int:
    """The rows that fill `size` bytes, but enough to be worth a call: 32, or fewer if they pass 4 MB."""
    return max(size // (8 * width), min(32, (4 << 20) // (8 * width)), 1)


_READ_IN_PLACE = np.dtype(np.float64), np.dtype(np.float32)


def frozen(X: Any, dtype: DTypeLike | None = None) -> Array:
    """A read-only, C-contiguous view or copy, by default in a type that the kernels read as it lies."""
    dtype = dtype or (X.dtype if X.dtype in _READ_IN_PLACE else np.float64)
    view = np.ascontiguousarray(X.toarray() if is_sparse(X) else X, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


class Rows:
    """Some rows and columns of a matrix. They come out as (x − mean) × gain, at first unchanged."""

    is_sparse = False

    def __init__(
        self, X: Any, label: str = "X", rows: Indices | None = None, columns: Indices | None = None
    ) -> None:
        if X.ndim != 2:
            raise ValueError(f"{label} must have two dimensions, rows and columns, not shape {X.shape}.")
        self.count = X.shape[0] if rows is None else len(rows)
        self.width = X.shape[1] if columns is None else len(columns)
        if not self.count or not self.width:
            raise ValueError(f"{label} has no {'columns' if self.count else 'rows'}.")
        self.label, self._X, self._rows, self._columns = label, X, rows, columns
        self._places = rows, columns
        self.is_small = 8 * self.count * self.width <= IN_MEMORY_BYTES
        is_contiguous = not is_sparse(X) and X.flags.c_contiguous
        self._is_plain = columns is None and X.dtype in _READ_IN_PLACE and is_contiguous
        if self.is_small:
            self._X, self._rows, self._columns, self._is_plain = self._raw(slice(None)), None, None, True
        elif self._is_plain:
            self._X = frozen(X)
        self.mean, self.gain = np.zeros(self.width), np.ones(self.width)

    def normalise(self, center: bool, scale: bool, names: Sequence[Any] | None = None) -> "Rows":
        """Refuse values that are not finite, and set the mean and the gain. Constant columns become 0."""
        origin = self._raw(slice(1))[0].astype(np.float64)  # which keeps a large offset out of the sums
        sums, squares = self._moments(origin)
        if not squares.sum() + np.vdot(origin, origin) < LARGEST_VALUE:
            self._refuse_bad_values(names)
        if squares.sum() < LARGEST_VALUE**-2 and self._varies(origin):
            raise ValueError(f"{self.label} varies by less than {1 / LARGEST_VALUE:g}. Rescale it.")
        if center:
            self.mean = origin + sums / self.count
        if scale:
            deviation = np.sqrt(np.maximum(squares - sums * sums / self.count, 0) / self.count)
            varies = deviation > 4e-16 * np.abs(origin)  # by more than rounding
            self.gain = 1 / np.where(varies, deviation, 1)
        return self

    def like(self, other: "Rows") -> "Rows":
        """Take the mean and gain of other rows."""
        self.mean, self.gain = other.mean, other.gain
        return self

    @property
    def is_as_given(self) -> bool:
        """Whether the rows come out just as they lie in memory."""
        return self._is_plain and self._rows is None and not self.mean.any() and bool((self.gain == 1).all())

    def repeated(self, copies: int) -> Array:
        """Rows that are as given, that many times over, and read-only."""
        return self._X if copies == 1 else frozen(np.tile(self._X, (copies, 1)))

    def take(self, indices: Indices, out: Array) -> None:
        """Write those rows to `out`."""
        if self._is_plain:
            gather(self._X, indices if self._rows is None else self._rows[indices], self.mean, self.gain, out)
        else:
            gather(self._raw(indices), np.arange(len(indices)), self.mean, self.gain, out)

    def covariance_along(self, directions: Array) -> Array:
        """The mean of y yᵀ, where y is a row's products with some directions. It takes one pass."""
        (m, n), count = directions.shape, 12 * min(max(200 // self.width, 1), 4)
        U, Y, products = (
            aligned_zeros(rows, row_length(length)) for rows, length in ((m, n), (count, m), (m, m))
        )
        U[:, :n] = directions
        buffer = np.empty((0 if self.is_as_given else count, n))
        for span in self.spans():
            add_output_products(self._raw(span), self.mean, self.gain, U, buffer, Y, products)
        return products[:, :m] / self.count

    def covariance_times(self, directions: Array) -> Array:
        """directions @ R, where R is the mean of x xᵀ. It takes one pass."""
        product = np.zeros(directions.shape)
        for block in self.blocks():
            product += (block @ directions.T).T @ block
        return product / self.count

    def outputs(self, directions: Array) -> Iterator[Array]:
        """Each row's products with some directions, a block of rows at a time."""
        return (block @ directions.T for block in self.blocks())

    def column_squares(self) -> Array:
        """The sum of squares of each column."""
        return sum((np.vecdot(block.T, block.T) for block in self.blocks()), np.zeros(self.width))

    def rows_with_nan(self) -> NDArray[np.bool_]:
        """Whether each row has a NaN."""
        return np.concatenate([np.isnan(self._raw(span)).any(axis=1) for span in self.spans()])

    def stored(self) -> Iterator[Any]:
        """Arrays that together fix what the rows are."""
        return self.blocks()

    def spans(self, size: int = 8 << 20) -> Iterator[slice]:
        """Consecutive slices of about `size` bytes that cover the rows."""
        step = rows_within(size, self.width)
        return (slice(start, min(start + step, self.count)) for start in range(0, self.count, step))

    def read(self, span: slice = slice(None), dtype: DTypeLike = np.float64) -> Array:
        """A copy of a span of rows, by default all."""
        raw = self._raw(span)
        out = np.empty(raw.shape, dtype)
        gather(raw, np.arange(len(raw)), self.mean, self.gain, out)
        return out

    def blocks(self, size: int = 8 << 20) -> Iterator[Array]:
        """All the rows in order, about `size` bytes at a time. A block is valid until the next is drawn."""
        buffer = None
        for span in self.spans(size):
            buffer = np.empty((span.stop, self.width)) if buffer is None else buffer
            yield self._normalised(span, slice(None), buffer[: span.stop - span.start])

    def column_blocks(self, size: int = 8 << 20) -> Iterator[tuple[slice, Array]]:
        """Consecutive slices of the columns, each with its values in all the rows."""
        step = max(size // (8 * self.count), 32)
        for start in range(0, self.width, step):
            columns = slice(start, min(start + step, self.width))
            yield (
                columns,
                self._normalised(slice(None), columns, np.empty((self.count, columns.stop - start))),
            )

    def _normalised(self, span: slice, columns: slice, out: Array) -> Array:
        rows: Any = span if self._rows is None else self._rows[span]
        chosen: Any = columns if self._columns is None else self._columns[columns]
        are_lists = self._rows is not None and self._columns is not None
        block = self._X[np.ix_(rows, chosen) if are_lists else (rows, chosen)]
        out[:] = block.toarray() if self.is_sparse else block
        out -= self.mean[columns]
        if (self.gain[columns] != 1).any():
            out *= self.gain[columns]
        return out

    def _raw(self, which: slice | Indices) -> Array:
        block = self._X[which if self._rows is None else self._rows[which]]
        return frozen(block if self._columns is None else block[:, self._columns])

    def _moments(self, origin: Array) -> tuple[Array, Array]:
        """The sums, and the sums of squares, of the columns less `origin`."""
        sums, squares = np.zeros((2, padded(self.width)))
        for span in self.spans():
            add_moments(self._raw(span), origin, sums, squares)
        return sums[: self.width], squares[: self.width]

    def _varies(self, origin: Array) -> bool:
        return any((self._raw(span) != origin).any() for span in self.spans())

    def _refuse_bad_values(self, names: Sequence[Any] | None) -> None:
        for span in self.spans():
            block = frozen(self._raw(span), np.float64)
            for i, j in np.argwhere(~(np.abs(block) <= LARGEST_VALUE))[:1].tolist():
                self._refuse(span.start + i, j, block[i, j], names)

    def _refuse(self, i: int, j: int, value: float, names: Sequence[Any] | None) -> None:
        rows, columns = self._places
        row = i if rows is None else rows[i]
        column = repr(names[j]) if names is not None else j if columns is None else columns[j]
        raise ValueError(
            f"{self.label} has {'NaN' if np.isnan(value) else value} in row {row} (from 0), column {column}. "
            f"Every value must be finite and within ±{LARGEST_VALUE:g}: remove, fill or rescale it."
        )
