"""A user's own data as a problem."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from algorithms.networks.model import Precision
from algorithms.parameters import Parameter, checked, param
from harness.arguments import is_several
from harness.families.contract import Problem
from harness.families.inputs import Encoding, Inputs, Missing, checked_missing, numeric_inputs, of_table
from harness.families.networks import own_splits, targets
from harness.families.networks.default_target import default_target
from harness.families.networks.problem import NetworkProblem
from harness.families.networks.splits import Splits, examples, split
from harness.families.networks.task import Hidden
from harness.families.pca.problem import PCAProblem
from harness.families.pca.task import PCATask
from harness.measuring.rows import IN_MEMORY_BYTES, is_sparse
from harness.measuring.sparse import ENTRY_BYTES, has_sparse_columns
from harness.measuring.task import Task

Columns = str | int | Sequence[str | int]


@dataclass(frozen=True)
class _Contents(Inputs):
    splits: Splits | None = None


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
    missing: Missing = param(None, "what becomes of rows with missing values")

    def shape(self) -> tuple[int, int] | None:
        return (len(self.contents), self.contents.width) if hasattr(self, "contents") else None

    def nonzeros(self) -> int | None:
        return self.contents.X.nnz if is_sparse(self.contents.X) else None

    def _data_bytes(self) -> float:
        own, splits = self.contents, self.contents.splits
        held_out = [each.X for each in (splits.validation, splits.test) if each] if splits else []
        is_cut = bool(splits) or own.rows is not None or own.columns is not None
        part = 2 * ENTRY_BYTES * (self.nonzeros() or 0) * is_cut  # part of a sparse matrix is a copy
        return part + sum(map(_bytes_for, [own.X, *(X for X in held_out if X is not own.X)]))


def _bytes_for(X: Any) -> float:
    """Of a worker's copy, and of what is made from it. A mapped file is read where it lies."""
    sent = ENTRY_BYTES * X.nnz if is_sparse(X) else 0 if isinstance(X, np.memmap) else X.nbytes
    return sent + min(8 * X.shape[0] * X.shape[1], IN_MEMORY_BYTES) + 16 * X.shape[0]


class _UserPCA(_UserData, PCAProblem):
    center: bool = param(True, "subtract the mean")
    standardize: bool = param(False, "divide each column by its standard deviation")

    def build(self, rng: np.random.Generator) -> Task:
        data = self.contents.numbers().normalise(self.center, self.standardize)
        return PCATask(data, self.components, self.shuffle)


class _UserNetwork(_UserData, NetworkProblem):
    column: str | tuple[str, ...] | None = param(None, "the target columns")
    validation: float | str | None = param(None, "the share of the rows, or the file, to validate on")
    test: float | str | None = param(None, "the share of the rows, or the file, to test on")
    test_sheet: str | None = param(None, "the sheet or array to test on")
    test_target: str | tuple[str, ...] | None = param(None, "the test rows' targets")

    def build(self, rng: np.random.Generator) -> Task:
        assert self.contents.splits
        return self.network_task(self.contents.splits)


def _given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _names(columns: Any) -> tuple[str, ...] | None:
    """One column or several, in the one form that a spec shows."""
    if columns is None:
        return None
    several = columns if is_several(columns) and not isinstance(columns, dict) else [columns]
    return tuple(sorted(set(map(str, several)))) or None


def _in_order(columns: Any) -> Any:
    """One column as it is, or several as a tuple."""
    several = tuple(columns) if is_several(columns) else (columns,)
    return several if len(several) > 1 else next(iter(several), None)


def _as_text(value: Any) -> Any:
    return tuple(map(str, value)) if isinstance(value, tuple) else str(value)


def _left_out(inputs: Inputs) -> list[str]:
    """A note on the rows of an array that had missing values. A file's reading makes its own."""
    lost = (given := inputs.X.shape[0]) - len(inputs)
    return [f"Left out {lost:,} of {given:,} rows, for missing values."] if lost else []


def _for_network(
    data: Any, y: Any, tables: dict[str, Any], held_out: dict[str, Any], task: Any, missing: Missing
) -> tuple[_Contents, list[str]]:
    """The splits, and notes on the task and on the held-out tables."""
    if table := tables.get("train"):
        rows = own_splits.examples_of(table, task or ("classification" if table.classes else None))
    else:
        rows = examples(data, y, task, missing)
        for name in (name for name, each in held_out.items() if own_splits.is_file(each)):
            raise ValueError(f"With X and y, {name} must be a pair (X, y) or a share of the rows.")
    rows = rows.complete() if missing == "drop" else rows
    notes, held_out = [*([] if table else _left_out(rows)), rows.y.described()], dict(held_out)
    for name in (name for name in tables if name != "train"):
        held_out[name] = own_splits.matched(tables[name], tables["train"], rows.y.kind, name)
        notes += [f"For {name}: {note}" for note in tables[name].notes]
    # Workers need only the numbers, and so no scikit-learn.
    splits = dataclasses.replace(split(rows, **held_out, missing=missing), encoding=None)
    train = splits.train
    train.finite_numbers()
    return _Contents(train.X, rows.rows if train.X is rows.X else None, train.columns, splits=splits), notes


def Data(
    data: Any,
    y: Any = None,
    *,
    target: Columns | None = None,
    name: str | None = None,
    components: int | None = None,
    hidden: Hidden | None = None,
    activation: str | None = None,
    weight_decay: float | None = None,
    precision: Precision | None = None,
    task: targets.Kind | None = None,
    target_error: float | None = None,
    validation: Any = None,
    test: Any = None,
    test_sheet: str | int | None = None,
    test_target: Columns | None = None,
    missing: Missing = None,
    standardize: bool | None = None,
    center: bool | None = None,
    shuffle: bool | None = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    transpose: bool = False,
    drop: Columns | None = None,
    keep: Columns | None = None,
) -> Problem:
    """A problem from a file, a DataFrame or a matrix: PCA, or with `y` or `target` columns, a network.

    `validation` and `test` are each a share of the rows, a file or DataFrame like `data`, or a pair (X, y).
    The keywords from `header` on say how to read the table. Its `notes` say what was read and left out.
    """
    if y is not None and target is not None:
        raise ValueError("Give the targets either as y or as the name of a target column, not both.")
    is_file, target, missing = own_splits.is_file(data), _in_order(target), checked_missing(missing)
    checked("name", name, str | None, Parameter(None))
    network = _given(hidden=hidden, activation=activation, weight_decay=weight_decay, precision=precision)
    held_out = _given(validation=validation, test=test)
    for_test = _given(sheet=test_sheet, target=_in_order(test_target))
    test_names = {f"test_{key}": value for key, value in for_test.items()}
    only_networks = network | _given(task=task) | held_out | test_names
    only_pca = _given(components=components, center=center)
    reading = _given(header=header, sep=sep, decimal=decimal, sheet=sheet, transpose=transpose or None)
    reading |= _given(drop=_names(drop), keep=_names(keep))
    either = _given(missing=missing, standardize=standardize, shuffle=shuffle)
    options = (
        _given(target=target, name=name) | only_pca | network | _given(task=task, target_error=target_error)
    )
    options |= reading | either | own_splits.as_options(held_out) | test_names
    values = reading | either | only_pca | network | own_splits.as_parameters(options)
    values |= {key: _as_text(value) for key, value in (_given(sheet=sheet) | test_names).items()}

    tables: dict[str, Any] = {}
    is_frame = hasattr(data, "columns") and (target is not None or not has_sparse_columns(data))
    if y is None and (is_file or is_frame):
        how = reading | {"target": target, "supervised": bool(only_networks), "missing": missing}
        tables = own_splits.read_tables(data, how, held_out, for_test)
    elif is_file or target is not None:
        raise ValueError("A file's targets are named by `target`, and an array's are given as y.")
    elif for_files := reading | test_names:
        raise ValueError(
            f"{next(iter(for_files))} is for a file, or for a DataFrame that is given without y."
        )
    table = tables.get("train")
    is_pca, notes = (table.y if table else y) is None, table.notes if table else []
    for key in only_networks if is_pca else only_pca:
        why = (
            "networks, which need a target. Name one" if is_pca else "PCA, which has no target. Leave it out"
        )
        raise ValueError(f"{key} is for {why}.")
    cls: type[Problem] = _UserPCA if is_pca else _UserNetwork
    if is_pca:
        inputs = of_table(table) if table else numeric_inputs(data)
        inputs = inputs.complete() if missing == "drop" else inputs
        notes, inputs = notes or _left_out(inputs), Encoding.fitted(inputs, missing == "mean").encoded(inputs)
        inputs.finite_numbers()
        contents = _Contents(inputs.X, inputs.rows, inputs.columns)
        values.setdefault("components", min(PCAProblem.components, inputs.width))
    else:
        contents, remarks = _for_network(data, y, tables, held_out, task, missing)
        notes = [*notes, *remarks]
        values |= {"column": _in_order(table.targets)} if table else {}
    if target_error is not None:
        values["target"] = checked("target_error", target_error, float, cls.parameters()["target"])
    words = [
        repr(str(data)) if is_file else "X",
        *([] if y is None else ["y"]),
        *(f"{k}={k if k in held_out and v == own_splits.GIVEN else repr(v)}" for k, v in options.items()),
    ]
    name = name or (Path(data).name if is_file else "data")
    problem = cls.__new__(cls)
    vars(problem).update(name=name, contents=contents, notes=notes, call=f"harness.Data({', '.join(words)})")
    vars(problem).update(file=str(Path(data).expanduser().resolve()) if is_file else None, options=options)
    problem.__init__(**values)  # type: ignore[misc]
    if isinstance(problem, NetworkProblem) and contents.splits and target_error is None:
        # It follows from the data, so it stays out of the spec: edited data then supersede the old.
        vars(problem).update(spec=problem.spec, target=default_target(problem, contents.splits.train))
    return problem
