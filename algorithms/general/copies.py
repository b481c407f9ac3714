"""Copies of functions that read stand-ins for their globals and closures."""

from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from algorithms.kernels.code_key import variables


def blank_copy(function: FunctionType, builtins: dict[str, Any] | None = None) -> FunctionType:
    """The same code, with nothing to read until `fill`. In two steps, functions can refer to one another."""
    scope = {"__name__": function.__module__, "__builtins__": builtins or function.__builtins__}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def fill(copy: FunctionType, function: FunctionType, stand_in: Callable[[Any], Any]) -> None:
    """Give the copy a stand-in for each value that the function reads."""
    scope, closure = variables(function)
    copy.__globals__.update({name: stand_in(value) for name, value in scope.items()})
    for name, cell in zip(function.__code__.co_freevars, copy.__closure__ or (), strict=True):
        if name in closure:
            cell.cell_contents = stand_in(closure[name])
