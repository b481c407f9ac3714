"""Hashes of values and of code, which are the same in every process.

Code in a file is known by its source, code from a script or a notebook by its bytecode, and a library by its
version. What the code reads as it runs is not guessed at: `sweeps.replay` observes its effects.
"""

import contextlib
import ctypes
import dis
import functools
import hashlib
import itertools
import pickle
import re
import sys
import types
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from algorithms import sources
from algorithms.kernels.code_key import instructions, names_in, variables
from algorithms.sources import Files, is_own, is_users

_STRING_OR_COMMENT = re.compile(rb'''(?s)""".*?"""|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#[^\n]*''')


def is_importable(value: Any) -> bool:
    """Whether a worker gets this function or class by importing it."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str)) or module == "__main__":
        return False
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def _names(code: types.CodeType) -> set[str]:
    """All by which the code, or any within it, may refer to a variable or an attribute."""
    texts = (step.argval for step in instructions(code) if step.opcode in dis.hasconst)
    return {*names_in(code), *(text for text in texts if isinstance(text, str))}


class _HashingPickler(pickle.Pickler):
    def __init__(self, hasher: "Hasher") -> None:
        self.digest, self._hasher = hashlib.sha256(), hasher
        super().__init__(types.SimpleNamespace(write=self.digest.update), protocol=5)
        self.fast = True  # equal objects then give equal bytes, whether or not they are one object

    def persistent_id(self, value: Any) -> Any:
        return self._hasher.stand_in(value)


class Hasher:
    """Hashes values by their pickles, and notes the `modules` and `names` that any code in them refers to."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.names: set[str] = set()
        self._definitions: list[Any] = []

    def hash(self, value: Any) -> str:
        """The hash; empty for what cannot be pickled, such as a lock or an open file."""
        with contextlib.suppress(Exception):
            (pickler := _HashingPickler(self)).dump(value)
            return pickler.digest.hexdigest()[:16]
        return ""

    def stand_in(self, value: Any) -> Any:
        """What to pickle in place of a value whose own pickle varies or says too little; otherwise None."""
        if isinstance(value, ctypes.CDLL):
            raise pickle.PicklingError("Its handle means nothing to another process.")
        if isinstance(value, set | frozenset):
            return sorted(map(self.hash, value))
        if isinstance(value, types.MappingProxyType):
            return dict(value)
        if isinstance(value, np.memmap):
            return np.asarray(value)
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, types.CodeType):
            self.names |= _names(value)
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if callable(value) and is_importable(value):
            self.modules.add(value.__module__)
            return Path(_file_of(value.__module__)).stem, value.__qualname__
        if isinstance(value, type | types.FunctionType):
            return self._definition(value)
        if isinstance(value, property | functools.cached_property):
            return (value.fget, value.fset) if isinstance(value, property) else (value.func,)
        if isinstance(value, staticmethod | classmethod) or (
            callable(value) and hasattr(value, "__wrapped__")
        ):
            return value.__wrapped__, getattr(value, "targetoptions", None)  # the options are Numba's
        return None

    def _definition(self, value: type | types.FunctionType) -> Any:
        if value in self._definitions:
            return self._definitions.index(value)
        self._definitions.append(value)
        if isinstance(value, type):
            parts = {name: each for name, each in vars(value).items() if callable(each) or name[:2] != "__"}
            return value.__name__, value.__bases__, [(name, self.hash(parts[name])) for name in sorted(parts)]
        code, (read, closure) = value.__code__, variables(value)
        self.modules |= {step.argval for step in instructions(code) if step.opname == "IMPORT_NAME"} - {""}
        used = [*read.values(), *closure.values(), (value.__defaults__, value.__kwdefaults__, vars(value))]
        return code, [*read, *closure], list(map(self.hash, used))


def value_hash(*values: Any) -> str:
    """A hash of the values' content."""
    return Hasher().hash(values)


def _file_of(module: str) -> str:
    if module in sys.modules:
        return str(getattr(sys.modules[module], "__file__", None) or "")
    return str(sources.locate(module, sources.user_roots()) or "")


@functools.cache
def _without_comments(source: bytes) -> bytes:
    """Of one of learnbench's files, where only docstrings are in triple quotes."""
    lines = map(bytes.rstrip, _STRING_OR_COMMENT.sub(rb"\1", source).splitlines())
    return b"\n".join(filter(None, lines))


def rules_hash() -> str:
    """A hash of the package `algorithms` as it is on disk, apart from its comments."""
    files = sorted(Path(sources.__file__).parent.rglob("[!.]*.py"))
    return value_hash(
        hashlib.sha256(b"".join(_without_comments(file.read_bytes()) for file in files)).digest()
    )


@functools.cache
def _release(package: str) -> str:
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(package)  # most are named as they are imported, which saves a slow search
    return " ".join(sorted(map(metadata.version, metadata.packages_distributions().get(package, ()))))


def _version(package: str) -> str:
    """A library's release. A user's package that is too large to follow has a hash of its files."""
    if not (file := _file_of(package)) or not is_users(file):
        return _release(package)
    path = Path(file)
    files = sorted(sources.package_files(path.parent)) if path.stem == "__init__" else [path]
    return value_hash([hashlib.sha256(each.read_bytes()).digest() for each in files if each.is_file()])


class CodeHash:
    """What goes into a rule or a problem: its class, and whatever the instance holds beyond its spec."""

    def __init__(self, value: Any, home: str = "", requires: tuple[str, ...] = ()) -> None:
        """The source of the module `home` counts even if it is installed. `requires` are further modules."""
        hasher, self._home = Hasher(), home.partition(".")[0]
        own_hash = hasher.hash(value)
        modules = {*hasher.modules, *requires} - {"__main__"}
        for module in modules.copy():  # a plug-in may have imported its helpers by computed names
            modules |= set(getattr(sys.modules.get(module), "__helpers__", ()))
        files: Files = {}
        for module in filter(self._has_source, sorted(modules)):
            files |= {} if module in files else sources.source_files(module, Path(_file_of(module)))

        self.files = {name: file for name, file in files.items() if is_users(file[0])}
        """The user's own."""
        self.values = _module_values(self.files, hasher.names)
        """What those modules and their classes hold, by module and dotted name, each with its hash."""
        packages = {name.partition(".")[0] for name in modules - files.keys()} | {"numba", "numpy"}
        packages = (packages | sources.imported_packages(self.files)) - sys.stdlib_module_names
        self.libraries = {name: _version(name) for name in sorted(itertools.filterfalse(is_own, packages))}
        texts = [
            _without_comments(source) if is_own(name) else source
            for name, (_, source) in files.items()
            if not name.startswith("harness.")  # it has a version of its own
        ]
        held = sorted((name, digest) for (_, name), (digest, _) in self.values.items())
        self.hash = value_hash(own_hash, sorted(hashlib.sha256(text).digest() for text in texts), held)

    def _has_source(self, module: str) -> bool:
        package, file = module.partition(".")[0], Path(_file_of(module))
        if package == "harness" or file.suffix != ".py" or not file.is_file():
            return False
        is_followed = is_own(module) or package == self._home or is_users(file)
        return is_followed and not sources.in_large_package(module, file)


def _module_values(files: Files, names: set[str]) -> dict[tuple[str, str], tuple[str, Any]]:
    """The variables that any function names, and the attributes of the modules' classes."""
    for path, source in files.values():
        constants = compile(source, path, "exec", dont_inherit=True).co_consts
        names = names.union(*(_names(each) for each in constants if isinstance(each, types.CodeType)))
    found: dict[tuple[str, str], Any] = {}
    for module in files.keys() & sys.modules.keys():
        for name, value in vars(sys.modules[module]).items():
            if isinstance(value, type) and value.__module__ == module and is_importable(value):
                found |= {(module, f"{name}.{key}"): each for key, each in vars(value).items()}
            elif name in names and not isinstance(value, types.ModuleType):
                found[module, name] = value
    hashed = {key: (value_hash(value), value) for key, value in found.items() if "__" not in key[1]}
    return {key: pair for key, pair in hashed.items() if pair[0]}
