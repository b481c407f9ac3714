"""Carrying rules and problems to a worker, with the very source that their fingerprints were taken from.

A worker imports a user's modules from the payload and not from disk, so it needs no shared disk, and a file
that is edited during a sweep changes nothing.
"""

import contextlib
import functools
import importlib.abc
import importlib.machinery
import io
import linecache
import mmap
import pickle
import sys
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from algorithms.kernels.numba_internals import without_numba_cache
from algorithms.parameters import Configurable
from algorithms.sources import Files, digest, is_own, is_users
from harness.sweeps.workers.constants import Constants, check_constants, constants_of
from harness.sweeps.workers.fingerprint import Fingerprint, is_importable, module_files
from harness.sweeps.workers.values import LRU_CACHE

_DATA_PACKAGES = ("builtins", "collections", "datetime", "numpy", "pandas", "pathlib", "pyarrow", "scipy")
"""Those whose objects a built-in problem may hold as data. A mapped file is not to outlast its sweep."""


def _stamp(array: np.memmap) -> tuple[int, bytes]:
    """When the file was last written, and a sample of what this mapping of it holds."""
    flat = array.reshape(-1, order="A")
    return Path(str(array.filename)).stat().st_mtime_ns, flat[:: max(flat.size // 256, 1)].tobytes()


def _map_file(path: str, stamp: tuple[int, bytes], *layout: Any) -> np.memmap:
    if _stamp(array := np.memmap(path, layout[0], "r", *layout[1:])) != stamp:
        raise RuntimeError(f"{path} has changed since it was read. Read it again.")
    return array


def _with_cache(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


class _Pickler(cloudpickle.Pickler):
    """Also sends a script's cached functions and properties, with their caches empty."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        """Those of the classes and functions that were sent. Any that goes by value brings in cloudpickle."""

    def reducer_override(self, value: Any) -> Any:
        self.modules.add(str(getattr(value if callable(value) else type(value), "__module__", "")))
        if type(value) is LRU_CACHE and not is_importable(value):
            return _with_cache, (value.__wrapped__, value.cache_parameters())
        if type(value) is functools.cached_property:
            return type(value), (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


class _LocalPickler(_Pickler):
    """For a worker on this machine, which can map a file for itself."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.memmap) and isinstance(value.base, mmap.mmap) and value.mode == "r":
            self.modules.add("mmap")
            order = "F" if value.flags.fnc else "C"
            return _map_file, (
                str(value.filename),
                _stamp(value),
                value.dtype,
                value.offset,
                value.shape,
                order,
            )
        return super().reducer_override(value)


@dataclass
class Payload:
    """Rules and problems, each known by its index in `entries`."""

    is_local: bool
    entries: list[bytes] = field(default_factory=list)
    own_sources: list[tuple[str, str]] = field(default_factory=list)
    """For each entry, its module and that module's hash, if it is one of learnbench's own."""
    files: Files = field(default_factory=dict)
    constants: list[Constants] = field(default_factory=list)
    """For each entry, those of the users' modules behind it."""
    is_built_in: bool = True
    """Whether the entries run no code but learnbench's and its dependencies'."""
    own_modules: set[str] = field(default_factory=set)
    """The modules of learnbench's classes that the entries are made from, and those that they require."""
    _as_imported: Constants = field(default_factory=dict)
    import_path: list[str] = field(default_factory=lambda: [str(Path(entry).resolve()) for entry in sys.path])

    def add(self, entry: Configurable, *fingerprints: Fingerprint) -> int:
        """Pack a rule or a problem, and give its index."""
        folders = {folder for each in fingerprints for folder in each.libraries.folders}
        self.import_path += sorted(folders.difference(self.import_path))
        for name, (path, source) in (file for each in fingerprints for file in each.files.items()):
            if is_users(path) and self.files.setdefault(name, (path, source))[1] != source:
                raise ValueError(
                    f"{path} and {self.files[name][0]} are both the module '{name}'. Rename one."
                )
        pickler = (_LocalPickler if self.is_local else _Pickler)(buffer := io.BytesIO())
        try:
            pickler.dump(entry)
        except Exception as error:
            raise ValueError(
                f"{entry.name} uses something that cannot be sent to a worker ({error}). "
                "Move it to a file of its own, and load that as a plug-in."
            ) from error
        self.entries.append(buffer.getvalue())
        self.is_built_in &= all(
            is_own(name) or name.partition(".")[0] in _DATA_PACKAGES for name in pickler.modules
        )
        for base in type(entry).__mro__:
            if is_own(base.__module__):
                self.own_modules |= {base.__module__, *getattr(base, "requires", ())}
        self.constants.append(dict(pair for each in fingerprints for pair in each.constants.items()))
        module = type(entry).__module__ if is_own(type(entry).__module__) else ""
        if not (self.own_sources and self.own_sources[-1][0] == module):
            self.own_sources.append((module, digest(module_files(module)) if module else ""))
        else:
            self.own_sources.append(self.own_sources[-1])
        return len(self.entries) - 1

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """In a worker: import users' modules from the payload."""
        importer, path = _Importer(self.files), sys.path.copy()
        sys.meta_path.insert(0, importer)
        if self.is_local:
            sys.path += [entry for entry in self.import_path if entry not in sys.path]
        importlib.invalidate_caches()
        yield
        sys.meta_path[:], sys.path[:] = [each for each in sys.meta_path if each is not importer], path

    def unpack(self, index: int) -> Any:
        """In a worker: the entry at that index."""
        with without_numba_cache():
            entry = pickle.loads(self.entries[index])
        if self.constants[index].keys() - self._as_imported.keys():
            self._as_imported = constants_of(self.files) | self._as_imported
        check_constants(self.constants[index], self._as_imported)
        module, expected = self.own_sources[index]
        if module and _hash_at_first_use(module) != expected:
            raise RuntimeError(f"This worker's learnbench has another {module} than the sweep started with.")
        return entry


@functools.cache
def _hash_at_first_use(module: str) -> str:
    return digest(module_files(module))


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
