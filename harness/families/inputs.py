"""A user's inputs, and the one encoding that makes numbers of them: in training, held out and in use."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from algorithms.parameters import Parameter, checked
from harness.families.named_columns import by_name
from harness.measuring.rows import IN_MEMORY_BYTES, Indices, Rows, is_sparse
from harness.measuring.sparse import matrix_from, rows_of

Missing = Literal["drop", "mean"] | None
"""What becomes of rows with missing values. With None they are refused."""
_log = logging.getLogger("learnbench")


def checked_missing(missing: Any) -> Missing:
    """The option `missing`, or a ValueError."""
    return checked("missing", missing, Missing, Parameter(None))


@dataclass(frozen=True)
class Inputs:
    """Some `rows` and `columns` of a matrix X, and each of those rows' label in any categorical columns."""

    X: Any
    rows: Indices | None = None
    columns: Indices | None = None
    names: Sequence[Any] | None = None
    """Of the numeric columns."""
    categories: dict[Any, NDArray[Any]] = field(default_factory=dict)
    label: str = "X"
    marks: dict[Any, str] = field(default_factory=dict)
    """The decimal marks of columns whose numbers were given as text."""

    def __len__(self) -> int:
        return self.X.shape[0] if self.rows is None else len(self.rows)

    @property
    def width(self) -> int:
        """The number of numeric columns."""
        return self.X.shape[1] if self.columns is None else len(self.columns)

    def numbers(self) -> Rows:
        """The numeric columns, as they were given."""
        return rows_of(self.X, self.label, self.rows, self.columns)

    def finite_numbers(self) -> Rows:
        """The same, or a ValueError that says where a value is not finite."""
        return self.numbers().normalise(False, False, self.names)

    def matrix(self) -> Any:
        """The chosen rows and columns as a matrix of their own, which is sparse if X is."""
        X = self.X if self.rows is None else self.X[self.rows]
        return (X if self.columns is None else X[:, self.columns]).astype(np.float64, copy=False)

    def part(self, chosen: Indices) -> Self:
        """Those of the rows, in their first order."""
        chosen = np.sort(chosen)
        categories = {name: labels[chosen] for name, labels in self.categories.items()}
        return replace(self, rows=chosen if self.rows is None else self.rows[chosen], categories=categories)

    def complete(self) -> Self:
        """The rows that have no NaN."""
        if not self.width:
            return self
        gaps = self.numbers().rows_with_nan()
        return self.part(np.flatnonzero(~gaps)) if gaps.any() else self


def of_table(table: Any) -> Inputs:
    """The inputs of a `Dataset`."""
    X = matrix_from(table.X, "X")
    return Inputs(X, table.rows, table.inputs, table.columns, table.categories, marks=table.marks)


def numeric_inputs(X: Any, is_column: bool = False) -> Inputs:
    """An array, a sparse matrix or a frame of numbers. One dimension is an error, unless it `is_column`."""
    matrix = matrix_from(X, "X")
    matrix = matrix.reshape(-1, 1) if is_column and matrix.ndim < 2 else matrix
    if matrix.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and columns, not shape {matrix.shape}.")
    if not matrix.shape[0]:
        raise ValueError("X has no rows.")
    return Inputs(matrix, names=list(getattr(X, "columns", ())) or None)


def network_inputs(X: Any) -> Inputs:
    """As `numeric_inputs`, but a frame's other columns are read as those of a file are."""
    X = X.to_frame() if hasattr(X, "to_frame") and X.dtype.kind not in "biuf" else X
    if not (hasattr(X, "iloc") and X.ndim == 2) or all(dtype.kind in "biuf" for dtype in X.dtypes):
        return numeric_inputs(X, is_column=True)
    found = _of_frame(X, keep=[str(name) for name, dtype in X.dtypes.items() if dtype.kind in "biuf"])
    if unused := [name for name in X.columns if name not in (*(found.names or ()), *found.categories)]:
        _log.warning("These columns hold neither quantities nor categories, and are left out: %s.", unused)
    return found


def _of_frame(frame: Any, **options: Any) -> Inputs:
    """All of the rows, gaps and all, under the frame's own names, which need not be text."""
    from harness import datafiles

    if frame.columns.has_duplicates:
        raise ValueError("Several columns of X have one name. Give each its own.")
    own = dict(zip(map(str, frame.columns), frame.columns, strict=True))
    table = datafiles.read(frame.set_axis(list(own), axis=1), supervised=True, missing="mean", **options)
    categories = {own[name]: labels for name, labels in table.categories.items()}
    return Inputs(
        table.X, names=[own[name] for name in table.columns], categories=categories, marks=table.marks
    )


@dataclass(frozen=True)
class Encoding:
    """The numeric columns, with gaps filled if that was asked for, and then each categorical one, one-hot."""

    width: int
    """The number of numeric columns."""
    names: Sequence[Any] | None = None
    categorical: Sequence[Any] = ()
    _imputer: Any = None
    _encoder: Any = None
    _marks: dict[Any, str] = field(default_factory=dict)

    @classmethod
    def fitted(cls, train: Inputs, fills: bool = False) -> "Encoding":
        """With the categories of the training rows, and their means if it `fills` gaps."""
        imputer = encoder = None
        if fills and train.width:
            from sklearn.impute import SimpleImputer

            imputer = SimpleImputer(keep_empty_features=True).fit(train.matrix())
        if train.categories:
            from sklearn.preprocessing import OneHotEncoder

            encoder = OneHotEncoder(handle_unknown="ignore").fit(
                np.column_stack([*train.categories.values()])
            )
        return cls(train.width, train.names, [*train.categories], imputer, encoder, train.marks)

    def read(self, X: Any) -> Inputs:
        """New rows, or one, with the trained columns. A DataFrame or a Series is matched by its names."""
        names = [*(self.names or ()), *self.categorical]
        X = by_name(X, names)
        if not (self.categorical or (self._marks and hasattr(X, "iloc"))):
            matrix = matrix_from(X, "X")
            found = numeric_inputs(matrix[None] if matrix.ndim == 1 and self.width > 1 else matrix, True)
            if found.width != self.width:
                raise ValueError(f"X has {found.width} columns, but the training X has {self.width}.")
            return replace(found, names=self.names)
        if not hasattr(X, "iloc"):
            raise ValueError(
                f"X must be a DataFrame, as the inputs {list(self.categorical)} are categorical."
            )
        from harness.datafiles import Dataset

        frame = X if X.ndim == 2 else X.to_frame(names[0]) if len(names) == 1 else X.to_frame().T
        numeric, categorical = [*map(str, self.names or ())], {str(x): np.empty(0) for x in self.categorical}
        like = Dataset(None, None, None, None, numeric, [], [], categorical, marks=self._marks)
        return _of_frame(frame.infer_objects(), like=like)

    def encoded(self, inputs: Any) -> Any:
        """`Inputs` of any kind, with only numbers. Those that need no change are not copied."""
        if self._imputer is self._encoder is None:
            return inputs
        X = self._imputer.transform(inputs.matrix()) if self._imputer else inputs.matrix()
        names = list(self.names or ())
        if self._encoder:
            from scipy import sparse

            one_hot = self._one_hot(inputs)
            is_small = 8 * len(inputs) * one_hot.shape[1] <= IN_MEMORY_BYTES and not is_sparse(X)
            X = (
                np.hstack([X, one_hot.toarray()])
                if is_small
                else sparse.hstack([sparse.csr_array(X), one_hot])
            )
            names += list(self._encoder.get_feature_names_out([*map(str, self.categorical)]))
        return replace(
            inputs, X=matrix_from(X, "X"), rows=None, columns=None, names=names or None, categories={}
        )

    def _one_hot(self, inputs: Inputs) -> Any:
        from harness.datafiles.table import listed

        for name, known in zip(self.categorical, self._encoder.categories_, strict=True):
            if unknown := sorted(set(inputs.categories[name]) - set(known)):
                message = "No training row has %s in %r. Such a label sets none of the column's inputs."
                _log.warning(message, listed(unknown), name)
        return self._encoder.transform(
            np.column_stack([inputs.categories[name] for name in self.categorical])
        )

    def rows(self, X: Any) -> Rows:
        """New rows as numbers, which are checked to be finite."""
        return self.encoded(self.read(X)).finite_numbers()
