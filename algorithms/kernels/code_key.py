"""A hash of all that Numba would freeze into a user's function: its code, and the values that it reads."""

import contextlib
import dis
import functools
import hashlib
import random
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from algorithms.kernels.numba_internals import is_known_to_numba, overload_files
from algorithms.sources import is_own, is_users, source_hash

hash_at_import = functools.cache(source_hash)
"""Of one of learnbench's files, as this process runs it."""

_LIBRARIES = {"numpy", "numba", "builtins", "math", "cmath", "operator", "_operator", "random"}
"""Those whose functions Numba implements itself, so that their names say all."""
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_GENERATORS = (np.random.RandomState, random.Random)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=1024)
def instructions(code: CodeType) -> list[dis.Instruction]:
    """Those of the code, and of the functions and comprehensions within it."""
    return [step for each in _nested(code) for step in dis.get_instructions(each)]


def names_in(code: CodeType) -> list[str]:
    """The names of the globals and attributes that it uses."""
    return sorted({name for each in _nested(code) for name in each.co_names})


def variables(function: FunctionType) -> tuple[dict[str, Any], dict[str, Any]]:
    """The globals that a function reads, and its closure, by name."""
    code, scope, closure = function.__code__, function.__globals__, {}
    read = (step.argval for step in instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has not been set
            closure[name] = cell.cell_contents
    return {name: scope[name] for name in read if name in scope}, closure


def is_followed(value: Any, package: str = "") -> bool:
    """Whether it is a function or module of a user's, of learnbench's or of that package."""
    if isinstance(value, FunctionType):
        module, file = value.__module__ or "", value.__code__.co_filename
    elif isinstance(value, ModuleType) and getattr(value, "__file__", None):
        module, file = value.__name__, str(value.__file__)
    else:
        return False
    return is_own(module) or module.partition(".")[0] == package or is_users(file)


class CodeKey:
    """The `digest` of some functions and values. It holds in other processes only if it `is_portable`."""

    def __init__(self, *values: Any, package: str = "") -> None:
        self.is_portable = not any(is_users(file) and not file.startswith("<") for file in overload_files())
        self.names: set[str] = set()
        """Of all the globals and attributes that the code uses."""
        self.draws_random_numbers = False
        """From the global generator of NumPy or Python, for which Numba would put in one of its own."""
        self._package = package
        self._met: list[Any] = []
        self.digest = hashlib.sha256(repr(self._describe(values, [])).encode()).hexdigest()[:24]

    def _describe(self, value: Any, names: list[str]) -> Any:
        """Something whose `repr` stands for the value, as it is read by code that uses those names."""
        if type(value) in _PLAIN or isinstance(value, np.dtype | numba.types.Type):
            return value
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            content = hashlib.sha256(value.tobytes()).hexdigest()
            return type(value).__name__, value.dtype, value.shape, value.strides, content
        if isinstance(value, tuple):
            items = [self._describe(each, names) for each in value]
            return type(value).__name__, getattr(value, "_fields", ()), items
        if isinstance(value, frozenset):
            return sorted(repr(self._describe(each, names)) for each in value)
        if isinstance(value, CodeType):
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_exceptiontable
            words = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
            return value.co_code, shape, words, self._describe(value.co_consts, [])
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if is_followed(value, self._package) and not is_known_to_numba(value):
            return self._function(value)
        self.draws_random_numbers |= isinstance(getattr(value, "__self__", None), _GENERATORS)
        if not (name := _lasting_name(value)):
            self.is_portable = False
            self._met.append(value)  # so that its id stays its own
        return name or f"object {id(value)}"

    def _module(self, module: ModuleType, names: list[str]) -> Any:
        if (module, names) in (each for each in self._met if type(each) is tuple):
            return module.__name__
        self._met.append((module, names))
        return [(name, self._describe(vars(module)[name], names)) for name in names if name in vars(module)]

    def _function(self, function: FunctionType) -> Any:
        for place, each in enumerate(self._met):
            if each is function:
                return f"function {place}"
        self._met.append(function)
        names = names_in(function.__code__)
        self.names.update(names)
        read = (tuple(each.items()) for each in (*variables(function), function.__kwdefaults__ or {}))
        return self._describe((function.__code__, function.__defaults__, *read), names)


def _lasting_name(value: Any) -> str:
    """What stands for a callable in every process, or else nothing."""
    if is_jitted(value) and hasattr(value, "code_key"):
        return value.code_key()
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", None)
    if not (callable(value) and isinstance(name, str)):
        return ""
    if is_own(module) and (file := getattr(sys.modules.get(module), "__file__", None)):
        return f"{module}.{getattr(value, '__qualname__', name)} {hash_at_import(file)}"
    module = "numpy" if vars(np).get(name) is value else module
    is_library = module.partition(".")[0] in _LIBRARIES and getattr(sys.modules[module], name, None) is value
    return f"{module}.{name} {np.__version__}" if is_library else ""
