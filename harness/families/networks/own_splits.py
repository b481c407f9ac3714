"""The `validation` and `test` of `harness.Data`: shares, pairs of arrays, and tables like the first."""

from __future__ import annotations

import numbers
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.families.inputs import of_table
from harness.families.networks import targets
from harness.families.networks.splits import Examples

if TYPE_CHECKING:
    from harness.datafiles import Dataset

GIVEN = "given"
"""Stands in a spec for rows that were given in memory."""


def as_options(held_out: dict[str, Any]) -> dict[str, Any]:
    """Each split as a share, a path or `GIVEN`."""
    return {
        name: float(each) if isinstance(each, numbers.Real) else str(each) if is_file(each) else GIVEN
        for name, each in held_out.items()
    }


def as_parameters(options: dict[str, Any]) -> dict[str, Any]:
    """The splits among those options, as a spec shows them."""
    shown = {name: options[name] for name in ("validation", "test") if name in options}
    return {name: Path(each).name if isinstance(each, str) else each for name, each in shown.items()}


def is_file(source: Any) -> bool:
    """Whether data are given by a path."""
    return isinstance(source, str | os.PathLike)


def read_tables(
    data: Any, reading: dict[str, Any], held_out: dict[str, Any], for_test: dict[str, Any]
) -> dict[str, Dataset]:
    """The table of `data` as "train", and those of the splits that are files or frames, read as it was.

    `for_test` has the `sheet` and `target` of the test rows, where they differ. A sheet alone is in `data`.
    """
    from harness.datafiles import read

    sources = {name: each for name, each in held_out.items() if is_file(each) or hasattr(each, "columns")}
    if "sheet" in for_test and "test" not in held_out:
        sources["test"] = data
    if for_test and "test" not in sources:
        raise ValueError(f"test_{next(iter(for_test))} needs a file or sheet of test rows. Name one.")
    train = read(data, **reading)
    if train.y is None:
        return {"train": train}
    # The targets go by their names, whatever position or file of labels gave them.
    like = reading | {"like": train, "target": train.targets}
    asked = {"train": (data, reading)} | {
        name: (each, like | (for_test if name == "test" else {})) for name, each in sources.items()
    }
    tables = {"train": train}
    for name, source in sources.items():
        try:
            tables[name] = read(source, **asked[name][1])
        except ValueError as error:
            lacks_target = name == "test" and re.search(
                f"no \\w+ {re.escape(repr(train.targets[0]))}", str(error)
            )
            raise ValueError(f"{error} Name it with --test-target." if lacks_target else error) from None
    _refuse_overlap({name: each for name, (each, _) in asked.items()}, tables)
    if train.features:  # LIBSVM files state neither their width nor their first index
        spans = [table.features for table in tables.values() if table.features]
        shared = range(min(span.start for span in spans), max(span.stop for span in spans))
        for name, (source, how) in asked.items():
            if tables[name].features not in (None, shared):
                tables[name] = read(source, **how, features=shared)
    return tables


def _refuse_overlap(sources: dict[str, Any], tables: dict[str, Dataset]) -> None:
    """No file, sheet or array may serve two splits."""
    files = {name: Path(each).expanduser().resolve() for name, each in sources.items() if is_file(each)}
    if len({(file, tables[name].sheet) for name, file in files.items()}) < len(files):
        raise ValueError(
            "Training, validation and test rows must differ, but one file or sheet is given twice."
        )
    train = tables["train"]
    is_shared = train.has_target_array and "test" in files and files["test"] == files["train"]
    if is_shared and set(tables["test"].targets) & set(train.targets):
        raise ValueError(f"{train.targets[0]!r} holds the training rows' targets. Give --test-target too.")


def examples_of(table: Dataset, task: targets.Kind | None) -> Examples:
    """A table's inputs and targets."""
    y = targets.encode(table.y, len(inputs := of_table(table)), task)
    return Examples(**vars(inputs), y=replace(y, names=table.targets if len(table.targets) > 1 else None))


def _with_trained_spellings(other: Dataset, table: Dataset) -> Dataset:
    """Held-out labels that differ from one trained class only in case are that class."""
    from harness.datafiles.table import category

    if other.y is None or table.y is None or not other.y.dtype.kind == table.y.dtype.kind == "U":
        return other
    classes = set(table.y.tolist())
    usual = {category(label): label for label in classes}
    if len(usual) < len(classes):  # cases were kept apart
        return other
    return replace(other, y=np.array([usual.get(category(label), label) for label in other.y.tolist()]))


def matched(other: Dataset, table: Dataset, kind: targets.Kind, name: str) -> Examples:
    """The held-out rows `other`, with their columns matched to those of the training `table` by name."""
    places = {column: place for place, column in enumerate(other.columns)}
    for column in (*table.columns, *table.categories):
        if column not in places and column not in other.categories:
            raise ValueError(f"The {name} rows lack the column {column!r}, which is trained on.")
    if len(places) > len(table.columns):
        raise ValueError(
            f"The {name} rows have {len(places)} inputs, and the training rows {len(table.columns)}."
        )
    found = examples_of(_with_trained_spellings(other, table), kind)
    if other.columns != table.columns:
        order = np.array([places[column] for column in table.columns])
        found = replace(found, columns=order if other.inputs is None else other.inputs[order])
    return replace(found, names=table.columns)
