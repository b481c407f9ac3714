"""A network's targets: numbers to regress on, or labels to tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.parameters import Parameter, checked
from harness.measuring.rows import Rows, numeric

Kind = Literal["regression", "classification"]
MAX_CLASSES = 1000
"""A target with more distinct values than this is likely to be a quantity or an id."""


@dataclass(frozen=True)
class Targets:
    """Targets as a matrix with a column for each output."""

    values: Array
    labels: NDArray[Any] | None
    """The classes, in the order of the outputs; None for regression."""
    is_flat: bool
    """They were given as one dimension."""
    names: Sequence[Any] | None = None
    """Of the outputs, if they were given as named columns."""

    @property
    def kind(self) -> Kind:
        """Which of the two they are."""
        return "regression" if self.labels is None else "classification"

    def described(self) -> str:
        """A sentence that says what the task is, and names the other one if that is possible too."""
        if self.labels is not None:
            other = " --task regression takes them as numbers." if self.labels.dtype.kind in "iuf" else ""
            return f"The task is classification, with {len(self.labels):,} classes.{other}"
        if self.values.shape[1] > 1:
            return f"The task is regression, with {self.values.shape[1]:,} outputs."
        return "The task is regression. --task classification takes the target's values as classes."


def encode(y: Any, rows: int, task: Kind | None) -> Targets:
    """Text, booleans and categories are classes, and numbers are not, unless `task` says otherwise."""
    task = checked("task", task, Kind | None, Parameter(None))
    if np.ma.is_masked(y):
        raise ValueError("y has masked values. Remove those rows.")
    values = np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):  # NumPy has made text of any NaN or number
        values = values if all(isinstance(label, str) for label in y) else np.array(y, object)
    if values.ndim not in (1, 2) or len(values) != rows:
        raise ValueError(f"X has {rows} rows, so y must have as many, but its shape is {values.shape}.")
    if task is None:
        task = "classification" if _holds_labels(y, values) else "regression"
    if task == "regression":
        if values.dtype.kind in "US" or any(isinstance(value, str) for value in values.flat[:1]):
            raise ValueError("The target holds text, so it cannot be regressed on. Choose classification.")
        matrix = numeric(y, "y").reshape(rows, -1)
        names = list(getattr(y, "columns", ())) or None
        return Targets(Rows(matrix, "y").normalise(False, False).read(), None, values.ndim == 1, names)
    if values.size != rows:
        raise ValueError(f"For classification, y must be one column of labels, not of shape {values.shape}.")
    labels, codes = _classes(values.ravel())
    one_hot = np.zeros((rows, len(labels)))
    one_hot[np.arange(rows), codes] = 1
    return Targets(one_hot, labels, True)


def like(own: Targets, trained: Targets, name: str) -> Targets:
    """The targets of the held-out rows `name`, with the outputs of the training rows."""
    outputs = trained.values.shape[1]
    if own.labels is None or trained.labels is None:
        if own.values.shape[1] != outputs:
            raise ValueError(
                f"The {name} y has {own.values.shape[1]} columns, but the training y has {outputs}."
            )
        return own
    places = {label: place for place, label in enumerate(trained.labels.tolist())}
    for label in own.labels.tolist():
        if label not in places:
            raise ValueError(f"The {name} rows have the class {label!r}, which no training row has.")
    one_hot = np.zeros((len(own.values), outputs))
    one_hot[:, [places[label] for label in own.labels.tolist()]] = own.values
    return Targets(one_hot, trained.labels, True)


def _holds_labels(y: Any, values: NDArray[Any]) -> bool:
    dtypes = list(y.dtypes) if hasattr(y, "columns") else [getattr(y, "dtype", None)]
    if values.dtype.kind in "bUS" or any(getattr(dtype, "name", "") == "category" for dtype in dtypes):
        return True
    return values.dtype.kind in "OT" and any(isinstance(value, str | bool) for value in values.flat)


def _classes(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    if values.dtype.kind in "fO":
        import pandas as pd

        if (missing := pd.isna(values)).any():
            raise ValueError(f"y has NaN or no label in row {missing.argmax()} (from 0). Remove that row.")
    try:
        labels, codes = np.unique(values, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes text and numbers. Give labels of one kind, or only numbers.") from None
    if len(labels) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it is a quantity, choose regression."
        )
    return labels, codes
