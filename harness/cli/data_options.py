"""--data and the options that go with it, shared by the commands that run sweeps."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Entries = list[dict[str, Any]]


def _option(kind: Any, metavar: str | None, help: str, *flags: str) -> Any:
    return Annotated[kind | None, typer.Option(*flags, metavar=metavar, help=help, show_default=False)]


# All but the first are keywords of `harness.Data`.
_OPTIONS = {
    "data": _option(str, "FILE", "Your own data: text, xlsx, npy, mat, ARFF and more, or openml:ID."),
    "components": _option(int, "K", "Components to find in --data."),
    "target": _option(list[str], "COLUMN", "A column of --data to predict: a name, or from 0. Repeatable."),
    "hidden": _option(str, "N", "Hidden units for --data; 8,8 is two layers, 0 none."),
    "activation": _option(str, "NAME", "tanh, relu or logistic, for --data."),
    "weight_decay": _option(float, "L", "The weight decay, for --data."),
    "precision": _option(str, "TYPE", "float64, or float32 for rules that learn from batches, for --data."),
    "task": _option(str, "KIND", "regression or classification, for --data."),
    "target_error": _option(float, "E", "The error to reach on --data."),
    "validation": _option(str, "FILE|SHARE", "Rows that choose each run's best checkpoint, for --data."),
    "test": _option(str, "FILE|SHARE", "Rows that score that checkpoint, for --data."),
    "test_sheet": _option(str, "NAME", "The sheet or array of test rows, in --test or else in --data."),
    "test_target": _option(list[str], "NAME", "The test rows' target, if it has another name. Repeatable."),
    "missing": _option(str, "drop|mean", "Leave out rows with missing cells, or fill those with means."),
    "standardize": _option(
        bool,
        None,
        "Scale columns to unit variance. Only networks do by default.",
        "--standardize/--no-standardize",
    ),
    "center": _option(bool, None, "Subtract the mean of --data, for PCA.", "--center/--no-center"),
    "shuffle": _option(
        bool, None, "Feed the rows of --data in a new order each epoch.", "--shuffle/--no-shuffle"
    ),
    "header": _option(bool, None, "Whether --data starts with the columns' names.", "--header/--no-header"),
    "sep": _option(str, "CHAR", "What separates the cells of --data: a character, tab or space."),
    "decimal": _option(str, "CHAR", "The decimal mark of --data: a point or a comma."),
    "sheet": _option(str, "NAME", "The sheet, array or zipped file to read: a name, or from 0."),
    "transpose": _option(bool, None, "The samples of --data are its columns.", "--transpose"),
    "drop": _option(list[str], "COLUMN", "Leave out a column of --data. Repeatable."),
    "keep": _option(list[str], "COLUMN", "Keep a column that looks like a counter or date. Repeatable."),
}


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Put these options in place of a command's parameter `data`, which then gets a suite's entries."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(data=_entries(**{name: given.pop(name) for name in _OPTIONS}), **given)

    parameters = []
    for each in inspect.signature(command).parameters.values():
        ours = [each.replace(name=name, annotation=kind, default=None) for name, kind in _OPTIONS.items()]
        parameters += ours if each.name == "data" else [each]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    return wrapper


def _entries(data: str | None, **options: Any) -> Entries:
    given = {name: value for name, value in options.items() if value not in (None, [])}
    if data is None:
        for name in given:
            raise ValueError(f"--{name.replace('_', '-')} goes with --data. A problem's own is in its spec.")
        return []
    if "hidden" in given:
        sizes = [size.strip() for size in given["hidden"].strip("()").split(",") if size.strip()]
        if not sizes or not all(map(str.isdecimal, sizes)):
            raise ValueError(f"--hidden takes whole numbers, such as 16 or 8,8, not '{given['hidden']}'.")
        given["hidden"] = list(map(int, sizes))
    given |= {name: given[name][0] for name in ("target", "test_target") if len(given.get(name, ())) == 1}
    for name in given.keys() & {"validation", "test"}:
        with contextlib.suppress(ValueError):  # what is no share is a file
            given[name] = float(given[name])
    return [{"file": data, **given}]
