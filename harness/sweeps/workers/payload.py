"""Carrying rules and problems to a worker, with the very source that their hashes were taken from.

A worker imports a user's modules from the payload and not from disk, so it needs no shared disk, and a file
that is edited during a sweep changes nothing.
"""

import ast
import contextlib
import functools
import importlib.abc
import importlib.machinery
import io
import linecache
import mmap
import pickle
import re
import sys
import types
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from algorithms.kernels.numba_internals import without_numba_cache
from algorithms.parameters import Configurable
from algorithms.sources import Files, import_root, is_own
from harness.families.family import PACKAGES
from harness.measuring.rows import is_sparse
from harness.sweeps.workers.buffers import keeping_large
from harness.sweeps.workers.hashing import CodeHash, is_importable, value_hash

_DATA_PACKAGES = ("builtins", "collections", "datetime", "numpy", "pandas", "pathlib", "pyarrow", "scipy")
"""Those whose objects a built-in problem may hold as data."""
_LRU_CACHE = type(functools.cache(len))
_STAMP_VALUES = 256
"""Enough of a mapped file's values to tell it from one that has taken its place."""
_MOST_SENT_BYTES = 100e6
"""A larger array in a user's module is not copied to workers, whose own import must give the same."""


def _stamp(array: np.memmap) -> tuple[int, bytes]:
    """When the file was last written, and a sample of what this mapping of it holds."""
    flat = array.reshape(-1, order="A")
    return Path(str(array.filename)).stat().st_mtime_ns, flat[:: max(flat.size // _STAMP_VALUES, 1)].tobytes()


def _map_file(path: str, stamp: tuple[int, bytes], *layout: Any) -> np.memmap:
    if _stamp(array := np.memmap(path, layout[0], "r", *layout[1:])) != stamp:
        raise RuntimeError(f"{path} has changed since it was read. Read it again.")
    return array


def _with_cache(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


class _Pickler(cloudpickle.Pickler):
    """Also sends a script's cached functions, empty, and lets a local worker map a file for itself."""

    def __init__(self, value: Any, is_local: bool, buffers: list[memoryview] | None = None) -> None:
        callback = None if buffers is None else keeping_large(buffers)
        super().__init__(buffer := io.BytesIO(), buffer_callback=callback)
        self._is_local = is_local
        self.modules: set[str] = set()
        """Those of the classes and functions that were sent. Any that goes by value brings in cloudpickle."""
        self.dump(value)
        self.pickled = buffer.getvalue()

    def reducer_override(self, value: Any) -> Any:
        self.modules.add(str(getattr(value if callable(value) else type(value), "__module__", "")))
        if type(value) is _LRU_CACHE and not is_importable(value):
            return _with_cache, (value.__wrapped__, value.cache_parameters())
        if type(value) is functools.cached_property:
            return type(value), (value.func,), {"attrname": value.attrname}
        is_mapped = isinstance(value, np.memmap) and isinstance(value.base, mmap.mmap) and value.mode == "r"
        if is_mapped and self._is_local:
            layout = value.dtype, value.offset, value.shape, "F" if value.flags.fnc else "C"
            return _map_file, (str(value.filename), _stamp(value), *layout)
        return super().reducer_override(value)


class Packed(NamedTuple):
    """A rule or a problem on its way to a worker."""

    pickled: bytes
    buffers: list[np.ndarray]
    """Views of its large arrays, which the pickle leaves out."""
    checksums: list[int]
    """Of those arrays as they were hashed. Their owner can still write to them, until a worker starts."""
    owner: int
    """Zero if it runs none of a user's code. Otherwise a number that all of its class share."""
    values: list[tuple[str, str]]
    """The keys of its modules' values."""


@dataclass
class Payload:
    """Rules and problems, each known by its index in `entries`."""

    is_local: bool
    entries: list[Packed] = field(default_factory=list)
    files: Files = field(default_factory=dict)
    values: dict[tuple[str, str], tuple[str, bytes]] = field(default_factory=dict)
    """What users' modules hold in the sweep's own process: each value's hash and its pickle, if sent."""
    own_modules: set[str] = field(default_factory=lambda: {f"{each}.family" for each in PACKAGES})
    """The modules of learnbench that the entries are made from, and the libraries that those require."""
    import_path: list[str] = field(default_factory=lambda: [str(Path(entry).resolve()) for entry in sys.path])

    def add(self, entry: Configurable, *codes: CodeHash) -> int:
        """Pack a rule or a problem, and give its index."""
        for code in codes:
            self._add_modules(code)
        views: list[memoryview] = []
        try:
            pickler = _Pickler(entry, self.is_local, views)
        except Exception as error:
            raise ValueError(
                f"{entry.name} uses something that cannot be sent to a worker ({error}). "
                "Move it to a file of its own, and load that as a plug-in."
            ) from error
        for base in type(entry).__mro__:
            if is_own(base.__module__):
                self.own_modules |= {base.__module__, *getattr(base, "requires", ())}
        is_built_in = all(
            is_own(name) or name.partition(".")[0] in _DATA_PACKAGES for name in pickler.modules
        )
        values = [key for code in codes for key in code.values]
        buffers = [np.frombuffer(view, np.uint8) for view in views]  # which, unlike views, can be pickled
        owner = 0 if is_built_in else id(type(entry))
        self.entries.append(Packed(pickler.pickled, buffers, [*map(zlib.crc32, views)], owner, values))
        return len(self.entries) - 1

    def _add_modules(self, code: CodeHash) -> None:
        for name, (path, source) in code.files.items():
            if self.files.setdefault(name, (path, source))[1] != source:
                raise ValueError(
                    f"{path} and {self.files[name][0]} are both the module '{name}'. Rename one."
                )
        for key in code.values.keys() - self.values.keys():
            (digest, value), pickled = code.values[key], b""
            with contextlib.suppress(Exception):  # it matters only if the worker's differs
                array = value.data if is_sparse(value) else value
                is_large = isinstance(array, np.ndarray) and array.nbytes > _MOST_SENT_BYTES
                pickled = b"" if is_large else _Pickler(value, self.is_local).pickled
            self.values[key] = digest, pickled

    def install(self) -> None:
        """In a process for users' code: import their modules from the payload."""
        sys.meta_path.insert(0, _Importer(self.files))
        if self.is_local:
            roots = (str(import_root(name, path)) for name, (path, _) in self.files.items())
            sys.path += [
                entry for entry in dict.fromkeys([*self.import_path, *roots]) if entry not in sys.path
            ]
        importlib.invalidate_caches()

    def unpack(self, index: int) -> Any:
        """In a worker: the entry at that index, with its modules as the sweep's own process holds them."""
        packed = self.entries[index]
        if [zlib.crc32(buffer.data) for buffer in packed.buffers] != packed.checksums:
            raise RuntimeError("An array has changed since the sweep began. Give the sweep a copy of it.")
        with without_numba_cache():
            entry = pickle.loads(packed.pickled, buffers=packed.buffers)
            for key in filter(self.values.__contains__, packed.values):
                _adopt(*key, *self.values[key], self.files[key[0]][1])
                del self.values[key]  # from here on it is the rule's to change
        return entry


def _adopt(module: str, dotted_name: str, digest: str, pickled: bytes, source: bytes) -> None:
    """Give a freshly imported module the sweep's value, unless that contradicts a constant in its file."""
    *classes, name = dotted_name.split(".")
    owner = functools.reduce(getattr, classes, importlib.import_module(module))
    if value_hash(fresh := vars(owner).get(name)) == digest:
        return
    if not pickled:
        raise RuntimeError(f"{dotted_name} differs when its file is imported afresh. Reload the file.")
    if _is_constant(name, source):
        raise RuntimeError(
            f"{dotted_name} is {pickle.loads(pickled)!r:.80} where the sweep was started, but {fresh!r:.80} "
            "when its file is imported afresh. Reload the file if it was edited. To vary a value, make it a "
            "parameter."
        )
    setattr(owner, name, pickle.loads(pickled))


def _is_constant(name: str, source: bytes) -> bool:
    """Whether the file spells out the value in numbers or text. None and empty containers wait to be set."""
    body = ast.parse(source).body
    for scope in (body, *(each.body for each in body if isinstance(each, ast.ClassDef))):
        for statement in (each for each in scope if isinstance(each, ast.Assign | ast.AnnAssign)):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if statement.value and name in re.findall(r"\w+", " ".join(map(ast.unparse, targets))):
                parts = list(ast.walk(statement.value))
                has_literal = any(isinstance(each, ast.Constant) and each.value is not None for each in parts)
                return has_literal and not any(isinstance(each, ast.Name) for each in parts)
    return False


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, files: Files) -> None:
        self._files = files

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name in self._files:
            file = self._files[name][0]
            spec = importlib.machinery.ModuleSpec(name, self, origin=str(file))
            spec.has_location = True
            spec.submodule_search_locations = [str(file.parent)] if file.stem == "__init__" else None
            return spec
        for other, (file, _) in self._files.items():
            if other.startswith(f"{name}."):  # a package with no __init__.py
                spec = importlib.machinery.ModuleSpec(name, self, is_package=True)
                depth = other.count(".") - name.count(".") - (file.stem != "__init__")
                spec.submodule_search_locations = [str(file.parents[depth])]
                return spec
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__name__ in self._files:
            file, source = self._files[module.__name__]
            lines = source.decode(errors="replace").splitlines(keepends=True)
            linecache.cache[str(file)] = (len(source), None, lines, str(file))
            with without_numba_cache():
                exec(compile(source, file, "exec", dont_inherit=True), vars(module))
