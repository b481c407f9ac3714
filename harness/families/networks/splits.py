"""A data set's rows for training, for validation and for testing."""

import dataclasses
import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.families.inputs import Encoding, Inputs, Missing, network_inputs
from harness.families.named_columns import by_name
from harness.families.networks import targets
from harness.measuring.rows import Indices, Rows, is_sparse
from harness.measuring.task import random

ENOUGH_ROWS = 100
"""A network problem with this many rows holds a fifth of them out."""
USUAL_SHARE = 0.1
"""Of the rows, for validation or for testing, where no other share is given."""


@dataclass(frozen=True, kw_only=True)
class Examples(Inputs):
    """Inputs, and a target for each of their rows."""

    y: targets.Targets

    def tables(self) -> tuple[Rows, Rows]:
        """The numeric inputs and the targets, as they were given."""
        return self.numbers(), Rows(self.y.values, "y")

    def part(self, chosen: Indices) -> Self:
        y = dataclasses.replace(self.y, values=self.y.values[np.sort(chosen)])
        return dataclasses.replace(super().part(chosen), y=y)


def examples(X: Any, y: Any, task: targets.Kind | None, missing: Missing = None) -> Examples:
    """A user's arrays or frames."""
    return _labelled(network_inputs(X), y, task, missing)


def _labelled(inputs: Inputs, y: Any, task: targets.Kind | None, missing: Missing) -> Examples:
    """Under either choice of `missing`, rows without a target are left out."""
    y = y.toarray() if is_sparse(y) else y
    if missing and np.shape(y)[:1] == (len(inputs),):
        import pandas as pd

        given = np.array(y, object) if isinstance(y, list | tuple) else y
        if (unlabelled := np.asarray(pd.isna(given)).reshape(len(inputs), -1).any(axis=1)).any():
            if unlabelled.all():
                raise ValueError("Every row of y has a missing value.")
            inputs, y = inputs.part(np.flatnonzero(~unlabelled)), given[~unlabelled]
    return Examples(**vars(inputs), y=targets.encode(y, len(inputs), task))


@dataclass(frozen=True)
class Splits:
    """Rows that are `pooled` are dealt by each seed into a half for validation and a half for testing."""

    train: Examples
    validation: Examples | None = None
    test: Examples | None = None
    pooled: Examples | None = None
    encoding: Encoding | None = None
    """What made numbers of the inputs, unless they were given as those."""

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
    return _parts(data, {"pooled": _shuffled(len(data))[-count:]} if count else {}, {}, None)


def split(data: Examples, validation: Any = None, test: Any = None, missing: Missing = None) -> Splits:
    """Each split is a share of `data`, a pair (X, y), `Examples`, or None for the usual share."""
    data = data.complete() if missing == "drop" else data
    has_enough = len(data) >= ENOUGH_ROWS
    if validation is None and test is None:
        chosen = {"pooled": _shuffled(len(data))[-(len(data) // 5) :]} if has_enough else {}
        return _parts(data, chosen, {}, missing)
    chosen, apart, taken = {}, {}, 0
    for name, given in (("test", test), ("validation", validation)):
        if given is None:
            given = USUAL_SHARE if has_enough else 0
        if not isinstance(given, numbers.Real):
            apart[name] = given
        elif isinstance(given, bool) or not 0 <= float(given) < 1:
            raise ValueError(f"As a share of the rows, {name} must be at least 0 and under 1, not {given}.")
        elif given:
            count = max(round(float(given) * len(data)), 1)
            if taken + count >= len(data):
                raise ValueError(f"Of {len(data):,} rows, validation and test would leave none to train on.")
            chosen[name], taken = _shuffled(len(data))[::-1][taken : taken + count], taken + count
    return _parts(data, chosen, apart, missing)


def _parts(data: Examples, chosen: dict[str, Indices], apart: dict[str, Any], missing: Missing) -> Splits:
    """The `chosen` rows and those given `apart` are held out. All are encoded as the rest decide."""
    rest = np.delete(np.arange(len(data)), np.concatenate([*chosen.values()])) if chosen else None
    encoding = Encoding.fitted(data if rest is None else data.part(rest), missing == "mean")
    parts = {name: _matching(given, data.y, encoding, name, missing) for name, given in apart.items()}
    data = encoding.encoded(data)
    parts |= {name: data.part(rows) for name, rows in chosen.items()}
    return Splits(data if rest is None else data.part(rest), **parts, encoding=encoding)


def _matching(given: Any, y: targets.Targets, encoding: Encoding, name: str, missing: Missing) -> Examples:
    """Held-out rows, with the columns and the classes of the training rows."""
    if isinstance(given, tuple | list) and len(given) == 2:
        try:
            values = by_name(given[1], y.names, "y") if hasattr(given[1], "columns") else given[1]
            given = _labelled(encoding.read(given[0]), values, y.kind, missing)
        except ValueError as error:
            raise ValueError(f"In the {name} rows: {error}") from None
    if not isinstance(given, Examples):
        raise ValueError(f"{name} must be a pair (X, y) or a share of the rows, not {type(given).__name__}.")
    given = dataclasses.replace(given, y=targets.like(given.y, y, name), label=f"The {name} X")
    given = encoding.encoded(given.complete() if missing == "drop" else given)
    given.finite_numbers()
    return given
