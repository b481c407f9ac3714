"""The `validation` and `test` of `harness.Data`: shares, pairs of arrays, and tables like the first."""

from __future__ import annotations

import numbers
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.families.networks import targets
from harness.families.networks.splits import Examples

if TYPE_CHECKING:
    from harness.datafiles import Dataset

GIVEN = "given"
"""Stands in a spec for rows that were given in memory."""


def as_options(held_out: dict[str, Any]) -> dict[str, Any]:
    """Each split as a share, a path or `GIVEN`."""
    return {
        name: float(each) if isinstance(each, numbers.Real) else str(each) if _is_file(each) else GIVEN
        for name, each in held_out.items()
    }


def as_parameters(options: dict[str, Any]) -> dict[str, Any]:
    """The splits among those options, as a spec shows them."""
    shown = {name: options[name] for name in ("validation", "test") if name in options}
    return {name: Path(each).name if isinstance(each, str) else each for name, each in shown.items()}


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read(
    held_out: dict[str, Any],
    data: Any,
    table: Dataset | None,
    train: Examples,
    target: Any,
    reading: dict[str, Any],
) -> tuple[dict[str, Any], list[str]]:
    """The splits with their files and frames read as `data` was read into `table`, and notes on that."""
    from harness import datafiles

    found, notes = dict(held_out), []
    files = [Path(each).expanduser().resolve() for each in (data, *held_out.values()) if _is_file(each)]
    if len(set(files)) < len(files):
        raise ValueError("Training, validation and test rows must differ, but one file is given twice.")
    for name, source in held_out.items():
        if not (_is_file(source) or hasattr(source, "columns")):
            continue
        if table is None:
            raise ValueError(f"With X and y, {name} must be a pair (X, y) or a share of the rows.")
        if table.classes and target is not None and str(target).endswith(("ubyte", "ubyte.gz")):
            target = None  # it named the training rows' own file of labels
        other = datafiles.read(source, target, supervised=True, **reading)
        found[name] = _examples(other, table, train, name)
        notes += [f"For {name}: {note}" for note in other.notes if not note.startswith("The target is")]
    return found, notes


def _examples(other: Dataset, table: Dataset, train: Examples, name: str) -> Examples:
    """The rows of `other`, with its columns matched to the training table's by name."""
    places = {column: place for place, column in enumerate(other.columns)}
    for column in table.columns:
        if column not in places:
            raise ValueError(f"The {name} rows lack the numeric column {column!r}, which is trained on.")
    if other.y is None or (other.target != table.target and not table.classes):
        raise ValueError(f"The {name} rows lack the target {table.target!r}. Give it by name.")
    if len(places) > len(table.columns) and table.columns[-1].startswith("column "):
        raise ValueError(
            f"The {name} rows have {len(places)} inputs, but the training rows have {train.width}."
        )
    order = np.array([places[column] for column in table.columns])
    columns = (
        other.inputs
        if other.columns == table.columns
        else order
        if other.inputs is None
        else other.inputs[order]
    )
    return Examples(other.X, targets.encode(other.y, len(other.y), train.y.kind), other.rows, columns)
