"""The flops of a formula, from a run of it on arrays that count.

Its arguments, and all that it reads, are replaced by stand-ins. Arrays become `_Counted`, and modules,
functions and other objects `_Watched`. So every call leaves through `_Watched`, where it is either priced or
found to be unknown. Arithmetic on parameters alone is not counted, as the vector compiler does it only once.
"""

import builtins
import contextvars
import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from algorithms.general import costs
from algorithms.general.copies import blank_copy, fill
from algorithms.kernels.code_key import instructions, is_followed


@dataclass
class FlopCount:
    """What some calls have cost."""

    seen: int = 0
    unseen: str = ""
    """The first work that could not be counted."""
    varies: bool = False
    """Whether other values of the same shapes might cost more or less."""

    @property
    def executed(self) -> float:
        """The flops of these calls, or NaN."""
        return math.nan if self.unseen else self.seen

    @property
    def for_any_data(self) -> float:
        """The flops of any such calls, or NaN."""
        return math.nan if self.varies else self.executed

    @property
    def obstacle(self) -> str:
        """Why `for_any_data` is NaN."""
        return self.unseen or ("its work depends on the data" if self.varies else "")

    def add(self, flops: int | None, name: str) -> None:
        if flops is None:
            self.unseen = self.unseen or f"the cost of {name} is not known"
        else:
            self.seen += flops


_current: contextvars.ContextVar[FlopCount] = contextvars.ContextVar("count")


def counting(function: Callable[..., Any], count: FlopCount, package: str = "") -> Callable[..., Any]:
    """The function, made to add its flops to `count`. The functions of `package` are entered too."""
    watcher = _Watcher(package)

    def call(*arguments: Any) -> Any:
        token = _current.set(count)
        try:
            return _plain(watcher.stand_in(function)(*(watcher.stand_in(each, True) for each in arguments)))
        finally:
            _current.reset(token)

    return call


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    """The function of a value, or of all that a container holds."""
    if isinstance(value, tuple) or type(value) is list:
        items = [_each(function, each) for each in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if type(value) is dict:
        return {key: _each(function, each) for key, each in value.items()}
    return function(value)


def _counted(value: Any) -> Any:
    return (
        np.asarray(value).view(_Counted)
        if isinstance(value, np.ndarray | np.generic | float | int)
        else value
    )


def _plain(value: Any, met: list[Any] | None = None) -> Any:
    """The value without its stand-ins. Those that are arrays are added to `met`."""

    def one(each: Any) -> Any:
        if isinstance(each, _Counted):
            if met is not None:
                met.append(each)
            array = np.ndarray.view(each, np.ndarray)
            return array if array.ndim else array[()]
        return each.original if type(each) is _Watched else each

    return _each(one, value)


def _call(function: Any, arguments: Any, options: dict[str, Any]) -> Any:
    """Call a library's function, and count it."""
    count, name = _current.get(), getattr(function, "__name__", type(function).__name__)
    met: list[Any] = []
    arguments, options = _plain((arguments, options), met)
    if type(out := options.get("out")) is tuple and np.isscalar(out[0]):
        del options["out"]  # `t += 1` makes a new number
    result = function(*arguments, **options)
    if isinstance(ufunc := getattr(function, "__self__", function), np.ufunc):
        flops = costs.ufunc_flops(ufunc, name, result, arguments)
    else:
        flops = costs.function_flops(function, result, arguments, options)
        takes_length = any(not each.ndim and each.dtype.kind in "iu" for each in met)
        count.varies |= takes_length and isinstance(result, np.ndarray)
        count.varies |= name in costs.VARYING or (name == "where" and len(arguments) == 1)
    is_constant = not met and np.isscalar(result) and flops is not None
    if is_constant or name in costs.ABOUT_SHAPES:
        return result
    count.add(flops, name)
    return _each(_counted, result)


def _decision(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def method(self: Any) -> Any:
        _current.get().varies = True
        return convert(_plain(self))

    return method


def _priced(name: str) -> Callable[..., Any]:
    """A method that NumPy would not pass to `__array_ufunc__`."""

    def method(array: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(array, name)(*arguments, **options)

    method.__name__, method.__module__ = name, "numpy"
    return lambda *arguments, **options: _call(method, arguments, options)


class _Counted(np.ndarray):
    """An array, or with no dimensions a number, whose values are learned."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _call(getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        return _call(function, arguments, options)

    def __getitem__(self, index: Any) -> Any:
        met: list[Any] = []
        found = np.ndarray.view(self, np.ndarray)[_plain(index, met)]
        _current.get().varies |= any(each.dtype == bool for each in met)
        return _counted(found)

    def __setitem__(self, index: Any, value: Any) -> None:
        np.ndarray.view(self, np.ndarray)[_plain(index)] = _plain(value)

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    def __float__(self) -> float:
        _current.get().add(None, "arithmetic on Python's own numbers")
        return float(_plain(self))

    __bool__, __int__, __index__, __hash__ = map(_decision, (bool, int, operator.index, hash))  # type: ignore[assignment]
    dot, argmax, argmin, nonzero, item, tolist, astype, round = map(
        _priced, ("dot", "argmax", "argmin", "nonzero", "item", "tolist", "astype", "round")
    )
    flat = property(lambda self: self.reshape(-1))


class _Watched:
    """A module, a library's function or any other object."""

    __slots__ = ("_watcher", "original")

    def __init__(self, original: Any, watcher: "_Watcher") -> None:
        self.original, self._watcher = original, watcher

    def __getattr__(self, name: str) -> Any:
        return self._watcher.stand_in(getattr(self.original, name))

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return _call(self.original, arguments, options)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(_plain(value), self.original)


class _Watcher:
    """Makes the stand-ins, with one copy of each function that is entered."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._copies: dict[FunctionType, FunctionType] = {}
        self._builtins = vars(builtins) | {"__import__": self._import, "super": self._super}
        self._builtins |= {
            each.__name__: _Watched(each, self) for each in (float, int, min, max, round, sorted)
        }

    def stand_in(self, value: Any, is_learned: bool = False) -> Any:
        """Only where it `is_learned` is a single number counted."""
        return _each(functools.partial(self._one, is_learned=is_learned), value)

    def _one(self, value: Any, is_learned: bool) -> Any:
        if isinstance(value, np.ndarray) or np.isscalar(value):
            return _counted(value) if is_learned or isinstance(value, np.ndarray) else value
        if value is None or (isinstance(value, type) and issubclass(value, BaseException)):
            return value
        if hasattr(value, "is_tallied"):
            return _Watched(value, self)
        function = value.py_func if is_jitted(value) else value
        if isinstance(value, MethodType) and is_followed(value.__func__, self._package):
            return MethodType(self._copy(value.__func__), _Watched(value.__self__, self))  # type: ignore[arg-type]
        is_entered = isinstance(function, FunctionType) and is_followed(function, self._package)
        return self._copy(function) if is_entered else _Watched(value, self)

    def _copy(self, function: FunctionType) -> FunctionType:
        if function not in self._copies:
            self._copies[function] = copy = blank_copy(function, self._builtins)
            fill(copy, function, self.stand_in)
            copy.__defaults__ = self.stand_in(function.__defaults__)
            if any(step.opname == "CHECK_EXC_MATCH" for step in instructions(function.__code__)):
                _current.get().varies = True  # an `except` is a branch too
        return self._copies[function]

    def _import(self, *arguments: Any) -> Any:
        return _Watched(__import__(*arguments), self)

    def _super(self, *arguments: Any) -> Any:
        caller = sys._getframe(1)
        arguments = arguments or (caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]])
        return _Watched(super(*_plain(arguments)), self)
