"""A data set's rows for training, for validation and for testing."""

import dataclasses
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.families.named_columns import by_name
from harness.families.networks import targets
from harness.measuring.rows import Indices, Rows, numeric
from harness.measuring.task import random

ENOUGH_ROWS = 100
"""A network problem with this many rows holds a fifth of them out."""
USUAL_SHARE = 0.1
"""Of the rows, for validation or for testing, where no other share is given."""


@dataclass(frozen=True)
class Examples:
    """Some `rows` and `columns` of X, and a target for each of those rows."""

    X: NDArray[Any]
    y: targets.Targets
    rows: Indices | None = None
    columns: Indices | None = None
    names: Sequence[Any] | None = None
    label: str = "X"

    def __len__(self) -> int:
        return len(self.y.values)

    @property
    def width(self) -> int:
        """The number of inputs."""
        return self.X.shape[1] if self.columns is None else len(self.columns)

    def tables(self) -> tuple[Rows, Rows]:
        """The inputs and the targets, as they were given."""
        return Rows(self.X, self.label, self.rows, self.columns), Rows(self.y.values, "y")

    def part(self, chosen: Indices) -> "Examples":
        """Those of the examples, in their first order."""
        chosen = np.sort(chosen)
        y = dataclasses.replace(self.y, values=self.y.values[chosen])
        return dataclasses.replace(self, y=y, rows=chosen if self.rows is None else self.rows[chosen])


def examples(X: Any, y: Any, task: targets.Kind | None) -> Examples:
    """A user's arrays or frames."""
    matrix = _matrix(X, "X")
    return Examples(
        matrix, targets.encode(y, len(matrix), task), names=list(getattr(X, "columns", ())) or None
    )


def _matrix(X: Any, label: str) -> NDArray[Any]:
    matrix = numeric(X, label)
    matrix = matrix[:, None] if matrix.ndim == 1 else np.atleast_2d(matrix)
    if not len(matrix):
        raise ValueError(f"{label} has no rows.")
    return matrix


@dataclass(frozen=True)
class Splits:
    """Rows that are `pooled` are dealt by each seed into a half for validation and a half for testing."""

    train: Examples
    validation: Examples | None = None
    test: Examples | None = None
    pooled: Examples | None = None

    def held_out(self, seed: int) -> tuple[Examples | None, Examples | None]:
        """The validation rows and the test rows of every run with that seed."""
        if self.pooled is None:
            return self.validation, self.test
        order = random(seed, "held out").permutation(len(self.pooled))
        return self.pooled.part(order[: len(order) // 2]), self.pooled.part(order[len(order) // 2 :])

    @property
    def counts(self) -> tuple[int, int]:
        """How many rows are for validation, and how many for testing."""
        pooled = len(self.pooled or ())
        return len(self.validation or ()) + pooled // 2, len(self.test or ()) + pooled - pooled // 2


def _shuffled(count: int) -> Indices:
    return random(0, "split").permutation(count)


def pooling(data: Examples, count: int) -> Splits:
    """Hold out the last `count` of a fixed shuffle of the rows."""
    if not count:
        return Splits(data)
    order = _shuffled(len(data))
    return Splits(data.part(order[:-count]), pooled=data.part(order[-count:]))


def split(data: Examples, validation: Any = None, test: Any = None) -> Splits:
    """Each split is a share of `data`, a pair (X, y), `Examples`, or None for the usual share."""
    if validation is None and test is None:
        return pooling(data, len(data) // 5 if len(data) >= ENOUGH_ROWS else 0)
    parts, taken = {}, 0
    for name, given in (("test", test), ("validation", validation)):
        if given is None:
            given = USUAL_SHARE if len(data) >= ENOUGH_ROWS else 0
        if not isinstance(given, numbers.Real):
            parts[name] = _matching(given, data, name)
        elif isinstance(given, bool) or not 0 <= float(given) < 1:
            raise ValueError(f"As a share of the rows, {name} must be at least 0 and under 1, not {given}.")
        elif given:
            count = max(round(float(given) * len(data)), 1)
            if taken + count >= len(data):
                raise ValueError(f"Of {len(data):,} rows, validation and test would leave none to train on.")
            order = _shuffled(len(data))[::-1]
            parts[name], taken = data.part(order[taken : taken + count]), taken + count
    return Splits(data.part(order[taken:]) if taken else data, **parts)


def _matching(given: Any, train: Examples, name: str) -> Examples:
    """Held-out rows, with the columns and the classes of the training rows."""
    label = f"The {name} X"
    if isinstance(given, tuple | list) and len(given) == 2:
        try:
            X = _matrix(by_name(given[0], train.names), "X")
            given = Examples(X, targets.encode(given[1], len(X), train.y.kind))
        except ValueError as error:
            raise ValueError(f"In the {name} rows: {error}") from None
    if not isinstance(given, Examples):
        raise ValueError(f"{name} must be a pair (X, y) or a share of the rows, not {type(given).__name__}.")
    if given.width != train.width:
        raise ValueError(f"{label} has {given.width} columns, but the training X has {train.width}.")
    given = dataclasses.replace(given, y=targets.like(given.y, train.y, name), label=label)
    given.tables()[0].normalise(False, False, train.names)  # which refuses what is not finite
    return given
