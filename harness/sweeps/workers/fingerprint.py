"""A hash of all that decides how a rule or a problem behaves.

Code in files is known by its source. Code from a script or a notebook has no file of its own, so it is
known by its bytecode and by every value that it refers to.
"""

import dis
import hashlib
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np

from algorithms.parameters import Configurable
from algorithms.sources import Files, digest, is_own, is_users, locate, source_files, user_roots
from harness.sweeps.workers.constants import constants_of

_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}
    | {"__annotations__", "__annotate_func__", "__annotations_cache__", "__match_args__"}
    | {"__dataclass_fields__", "__dataclass_params__"}
)


_HEAP_TYPE = 1 << 9  # the flag of a class that a `class` statement made


def _file_of(module: str) -> str:
    return str(getattr(sys.modules.get(module), "__file__", None) or locate(module, user_roots()) or "")


def module_files(name: str) -> Files:
    """The source that goes into an imported or importable module; nothing for one that has none."""
    files: Files = {}
    for module in (name, *getattr(sys.modules.get(name), "__helpers__", ())):
        if (file := _file_of(module)).endswith(".py"):
            files |= source_files(module, Path(file))
    return files


class Fingerprint:
    """`hash` covers a value and all that it reaches. `files` holds the source behind it."""

    def __init__(self, value: Any, home: str = "") -> None:
        """`home` is a module whose source counts even if it is an installed library's."""
        self._hasher, self._home = hashlib.sha256(), home.partition(".")[0]
        self._seen: dict[int, tuple[int, Any]] = {}
        self._modules: set[str] = set()
        self.files: Files = {}
        self._walk(value)
        self.constants = constants_of(self.files)
        self._write(digest(self.files), sorted((name, text) for (_, name), text in self.constants.items()))
        self.hash = self._hasher.hexdigest()[:16]

    def _write(self, *words: Any) -> None:
        self._hasher.update(repr(words).encode(errors="backslashreplace"))

    def _walk(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic | np.dtype):
            return self._write(value)
        if isinstance(value, tuple):
            self._write("tuple", len(value))
            for item in value:
                self._walk(item)
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value  # kept alive, so that its id is not reused
            self._walk(self._parts(value))

    def _parts(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return self._module(value.__name__)
        if isinstance(value, list | dict | set | frozenset):
            items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return type(value).__name__, *(value.items() if isinstance(value, dict) else items)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return self._array(value)
        if isinstance(value, types.CodeType):
            imports = (each.argval for each in dis.get_instructions(value) if each.opname == "IMPORT_NAME")
            return value.co_code, value.co_names, value.co_consts, *map(self._module, imports)
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        if isinstance(value, property):
            return value.fget
        if isinstance(value, Configurable):  # its parameters are in its spec
            extra = vars(value).keys() - value.parameters().keys() - {"spec", "notes", "call"}
            return type(value), *((name, vars(value)[name]) for name in sorted(extra))
        if isinstance(getattr(value, "py_func", None), types.FunctionType):
            declared = [] if getattr(value, "_can_compile", True) else value.nopython_signatures
            return (
                value.py_func,
                getattr(value, "targetoptions", None),
                str(declared),
                str(getattr(value, "locals", "")),
            )
        if isinstance(value, type | types.FunctionType):
            return self._definition(value)
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:
            return type(value)
        return reduced if isinstance(reduced, str) else (*reduced[:3], *(list(r or ()) for r in reduced[3:5]))

    def _module(self, name: str) -> Any:
        """Note a module's source. A library is known by its version, and a user's file by no name at all."""
        top = name.partition(".")[0]
        file = _file_of(name)
        if name == "__main__" or not (is_own(name) or top == self._home or (file and is_users(file))):
            return name, str(getattr(sys.modules.get(top), "__version__", ""))
        if name not in self._modules:
            self._modules.add(name)
            self.files |= module_files(name)
        return None

    def _definition(self, value: Any) -> Any:
        file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
        has_file = value.__module__ != "__main__" and Path(file).is_file()
        is_library = not is_users(file) if has_file else _is_built_in(value)
        origin = (self._module(value.__module__), value.__qualname__) if has_file or is_library else None
        if origin and (is_library or _is_written_in(value, file)):
            return origin
        if isinstance(value, type):
            members = [(name, member) for name, member in vars(value).items() if name not in _BOOKKEEPING]
            written = [pair for pair in members if not _is_generated(*pair)]
            return origin, value.__bases__, *sorted(written, key=lambda pair: pair[0])
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        used = [
            (name, value.__globals__[name]) for name in _names(value.__code__) if name in value.__globals__
        ]
        return origin, value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), cells, *used

    def _array(self, array: np.ndarray) -> Any:
        in_order = np.atleast_1d(array.T if array.flags.fnc else array)
        step = max((8 << 20) // max(in_order[:1].nbytes, 1), 1)
        for start in range(0, len(in_order), step):
            self._hasher.update(np.ascontiguousarray(in_order[start : start + step]).view(np.uint8).data)
        return array.dtype, array.shape, array.flags.fnc


def _is_built_in(value: Any) -> bool:
    """Whether it is the interpreter's own. What `exec` defines also claims to be from `builtins`."""
    if not isinstance(value, type) or value.__module__ not in sys.builtin_module_names:
        return False
    return (
        not value.__flags__ & _HEAP_TYPE or getattr(sys.modules[value.__module__], value.__name__, 0) is value
    )


def _is_written_in(value: Any, file: str) -> bool:
    """Whether the file's source alone says what this function or class does."""
    members = vars(value).items() if isinstance(value, type) else [("", value)]
    functions = [
        each for name, each in members if hasattr(each, "__code__") and not _is_generated(name, each)
    ]
    return "<" not in value.__qualname__ and all(each.__code__.co_filename == file for each in functions)


def _is_generated(name: str, member: Any) -> bool:
    """Whether `dataclasses` wrote this method."""
    code = getattr(getattr(member, "__wrapped__", member), "__code__", None)
    return name.startswith("__") and code is not None and code.co_filename == "<string>"


def _names(code: types.CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names(each))
    return sorted({*code.co_names, *inner})
