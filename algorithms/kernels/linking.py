"""Reaching numbers and routines by name, since code that holds an address cannot be cached."""

import ctypes
import inspect
import itertools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir

from algorithms.kernels.code_key import hash_at_import
from algorithms.kernels.jit import c_function, helper, routine, variant
from algorithms.kernels.numba_internals import raise_exception_at
from algorithms.kernels.routines import INDEX, call_address
from algorithms.kernels.simd import Code, Memory, Value, emitted

_POINTER = numba.types.CPointer(numba.float64)
_kept: list[Any] = []
"""All whose addresses compiled code may hold."""


class Shared:
    """An integer that Python and every kernel can reach."""

    def __init__(self, name: str) -> None:
        self._symbol, self.number = f"learnbench_{name}", ctypes.c_int64()
        binding.add_symbol(self._symbol, ctypes.addressof(self.number))
        _kept.append(self)

    def pointer(self, code: Code) -> ir.Value:
        module = code.builder.module
        return module.globals.get(self._symbol) or ir.GlobalVariable(module, INDEX, self._symbol)

    def load(self, code: Code) -> Value:
        return Value(code, code.builder.load(self.pointer(code)))


def linked_apart(function: Callable[..., None]) -> Any:
    """A large routine for kernels, of C-contiguous matrices and whole numbers, as its annotations say.

    It is compiled, or read from disk, at its first call. Numba would otherwise optimise all its code again in
    each caller, and in each caller of those.
    """
    name, parameters = function.__name__.strip("_"), inspect.signature(function).parameters
    address = Shared(name)

    def first_call(*arguments: Any) -> float:
        try:
            _kept.append(compiled := _as_c_function(function))
            address.number.value = compiled.address
            return prototype(compiled.address)(*arguments)
        except BaseException as error:
            _kept.append(error)
            return -id(error)

    count = sum(1 if each.annotation is int else 3 for each in parameters.values())
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64] * count)
    _kept.append(stand_in := prototype(first_call))
    address.number.value = ctypes.cast(stand_in, ctypes.c_void_p).value or 0

    def emit(code: Code, *symbols: Any) -> Value:
        parts: list[Any] = [(each, *each.shape) if isinstance(each, Memory) else (each,) for each in symbols]
        return call_address(code, address.load(code), *itertools.chain(*parts))

    names = (
        inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in ("code", *parameters)
    )
    emit.__signature__ = inspect.Signature(list(names))  # type: ignore[attr-defined]
    jump = emitted(returns=1)(emit)

    def call(*arguments: Any) -> None:
        answer = jump(*arguments)
        if answer < 0:
            raise_exception_at(int(-answer))
        if not answer:  # the routine raised, which only an allocation can
            raise MemoryError

    return helper(variant(name)(call))


def _as_c_function(function: Any) -> Any:
    """It takes each matrix as its address and shape, and gives 1."""
    kinds: dict[str, Any] = {}
    arguments = []
    for name, each in inspect.signature(function).parameters.items():
        if each.annotation is int:
            kinds[name] = numba.int64
            arguments.append(name)
        else:
            kinds |= {name: _POINTER, f"{name}_rows": numba.int64, f"{name}_columns": numba.int64}
            arguments.append(f"carray({name}, ({name}_rows, {name}_columns))")
    source = f"lambda {', '.join(kinds)}: (body({', '.join(arguments)}), 1.0)[1]"
    scope = {"body": routine(function), "carray": numba.carray, "__name__": __name__}
    key = f"{function.__name__} {hash_at_import(function.__code__.co_filename)}"
    entry = variant(key)(eval(compile(source, __file__, "eval"), scope))
    return c_function(entry, numba.float64(*kinds.values()), makes_views=True)
