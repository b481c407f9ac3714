"""A user's own data as a problem."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from algorithms.parameters import Parameter, checked, param
from harness.arguments import is_several
from harness.families.contract import Problem
from harness.families.networks import own_splits, targets
from harness.families.networks.default_target import default_target
from harness.families.networks.problem import NetworkProblem
from harness.families.networks.splits import Examples, Splits, split
from harness.families.networks.task import Hidden
from harness.families.pca.problem import PCAProblem
from harness.families.pca.task import PCATask
from harness.measuring.rows import IN_MEMORY_BYTES, Indices, Rows, numeric
from harness.measuring.task import Task


@dataclass(frozen=True)
class _Contents:
    X: Any
    rows: Indices | None = None
    columns: Indices | None = None
    splits: Splits | None = None

    def inputs(self) -> Rows:
        return Rows(self.X, "X", self.rows, self.columns)


class _UserData(Problem):
    seeded = False
    contents: ClassVar[_Contents]  # set on each instance, but no parameter
    _remarks = ("notes", "call", "file", "options")  # these say where the data came from, and change no run

    header: bool | None = param(None, "whether the file starts with the columns' names")
    sep: str | None = param(None, "what separates its cells")
    decimal: str | None = param(None, "its decimal mark")
    sheet: str | None = param(None, "the sheet, array or zipped file")
    transpose: bool = param(False, "its samples are columns")
    drop: tuple[str, ...] | None = param(None, "the columns left out")
    keep: tuple[str, ...] | None = param(None, "the columns kept in spite of their looks")

    def shape(self) -> tuple[int, int] | None:
        if not hasattr(self, "contents"):
            return None
        X, rows, columns = self.contents.X, self.contents.rows, self.contents.columns
        return len(X if rows is None else rows), X.shape[1] if columns is None else len(columns)

    def _data_bytes(self) -> float:
        X, splits = self.contents.X, self.contents.splits
        apart = (
            [each.X for each in (splits.validation, splits.test) if each and each.X is not X]
            if splits
            else []
        )
        return sum(map(_bytes_for, [X, *apart]))


def _bytes_for(X: Any) -> float:
    sent = 0 if isinstance(X, np.memmap) else 3 * X.nbytes  # a mapped file is read where it lies
    return sent + min(8 * X.size, IN_MEMORY_BYTES) + 16 * len(X)


class _UserPCA(_UserData, PCAProblem):
    def build(self, rng: np.random.Generator) -> Task:
        return PCATask(self.contents.inputs().normalise(center=True, scale=False), self.components)


class _UserNetwork(_UserData, NetworkProblem):
    column: str | None = param(None, "the target column")
    validation: float | str | None = param(None, "the share of the rows, or the file, to validate on")
    test: float | str | None = param(None, "the share of the rows, or the file, to test on")

    def build(self, rng: np.random.Generator) -> Task:
        assert self.contents.splits
        return self.network_task(self.contents.splits)


def _given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _names(columns: Any) -> tuple[str, ...] | None:
    """One column or several, in the one form that a spec shows."""
    if columns is None:
        return None
    several = columns if is_several(columns) else [columns]
    return tuple(sorted(set(map(str, several)))) or None


def Data(
    data: Any,
    y: Any = None,
    *,
    target: str | int | None = None,
    name: str | None = None,
    components: int | None = None,
    hidden: Hidden | None = None,
    activation: str | None = None,
    weight_decay: float | None = None,
    task: targets.Kind | None = None,
    target_error: float | None = None,
    validation: Any = None,
    test: Any = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    transpose: bool = False,
    drop: str | int | Sequence[str | int] | None = None,
    keep: str | int | Sequence[str | int] | None = None,
) -> Problem:
    """A problem from a file, a DataFrame or an array: PCA, or with `y` or a `target` column, a network.

    `validation` and `test` are each a share of the rows, a file or DataFrame like `data`, or a pair (X, y).
    The keywords from `header` on say how to read the table. Its `notes` say what was read and left out.
    """
    if y is not None and target is not None:
        raise ValueError("Give the targets either as y or as the name of a target column, not both.")
    is_file, is_given_y = isinstance(data, str | os.PathLike), y is not None
    checked("name", name, str | None, Parameter(None))
    network = _given(hidden=hidden, activation=activation, weight_decay=weight_decay)
    reading = _given(header=header, sep=sep, decimal=decimal, sheet=sheet, transpose=transpose or None)
    reading |= _given(drop=_names(drop), keep=_names(keep))
    options = _given(target=target, name=name, components=components, **network, task=task)
    held_out = _given(validation=validation, test=test)
    options |= _given(target_error=target_error, **reading) | own_splits.as_options(held_out)
    values = reading | _given(sheet=None if sheet is None else str(sheet))
    if y is None and (is_file or hasattr(data, "columns")):
        from harness import datafiles

        table = datafiles.read(data, target, supervised=bool(network or task or held_out), **reading)
        contents, y, notes = _Contents(table.X, table.rows, table.inputs), table.y, table.notes
        values |= {"column": str(table.target)} if y is not None else {}
        task = task or ("classification" if table.classes and y is not None else None)
    elif is_file or target is not None:
        raise ValueError("A file's targets are named by `target`, and an array's are given as y.")
    elif reading:
        raise ValueError(f"{next(iter(reading))} is for a file, or for a DataFrame that is given without y.")
    else:
        X = numeric(data, "X")
        contents, notes = _Contents(X[:, None] if X.ndim == 1 and y is not None else X), []
        table = None
    inputs = contents.inputs().normalise(False, False, getattr(data, "columns", None) if not notes else None)
    if y is None:
        for key in [*network, *held_out, *_given(task=task)]:
            raise ValueError(f"{key} is for networks, which need a target. Name one.")
        cls: type[Problem] = _UserPCA
        values["components"] = min(PCAProblem.components, inputs.width) if components is None else components
    else:
        if components is not None:
            raise ValueError("components is for PCA, which has no target. Leave one of them out.")
        names = table.columns if table else list(getattr(data, "columns", ())) or None
        rows = Examples(
            contents.X, targets.encode(y, inputs.count, task), contents.rows, contents.columns, names
        )
        held_out, remarks = own_splits.read(held_out, data, table, rows, target, reading)
        splits, notes = split(rows, **held_out), [*notes, *remarks]
        contents = dataclasses.replace(contents, splits=splits)
        cls = _UserNetwork
        values |= network | own_splits.as_parameters(options)
    if target_error is not None:
        values["target"] = checked("target_error", target_error, float, cls.parameters()["target"])
    words = [
        repr(str(data)) if is_file else "X",
        *(["y"] if is_given_y else []),
        *(f"{k}={k if k in held_out and v == own_splits.GIVEN else repr(v)}" for k, v in options.items()),
    ]
    name = name or (Path(data).name if is_file else "data")
    problem = cls.__new__(cls)
    vars(problem).update(name=name, contents=contents, notes=notes, call=f"harness.Data({', '.join(words)})")
    vars(problem).update(file=str(Path(data).expanduser().resolve()) if is_file else None, options=options)
    problem.__init__(**values)  # type: ignore[misc]
    if isinstance(problem, NetworkProblem) and target_error is None:
        # It follows from the data, so it stays out of the spec: edited data then supersede the old.
        vars(problem).update(spec=problem.spec, target=default_target(problem, splits.train))
    return problem
