"""A hash of all that decides how a rule or a problem behaves.

Code in files is known by its source, a library by its version, and code from a script or a notebook by its
bytecode. A user's code is also known by every value that it refers to. Only the kinds of value that are
understood are hashed. Any other is listed as unseen, and then equal hashes prove nothing.
"""

import functools
import hashlib
import sys
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from algorithms.sources import (
    Files,
    digest,
    import_root,
    imported_packages,
    in_large_package,
    is_own,
    is_users,
    locate,
    source_files,
    user_roots,
)
from harness.sweeps.workers import bytecode, values
from harness.sweeps.workers.constants import constants_of
from harness.sweeps.workers.libraries import Libraries

_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}
    | {"__annotations__", "__annotate_func__", "__annotations_cache__", "_value2member_map_"}
    | {"__orig_bases__", "__parameters__", "__type_params__"}
)
_HEAP_TYPE = 1 << 9  # the flag of a class that was made as the program ran


def _file_of(module: str) -> str:
    if module in sys.modules:
        return str(getattr(sys.modules[module], "__file__", None) or "")
    return str(locate(module, user_roots()) or "")


def module_files(*names: str) -> Files:
    """The source that goes into imported or importable modules; nothing for one that has none."""
    files: Files = {}
    for name in names:
        if name not in files and _has_source(name):
            files |= source_files(name, Path(_file_of(name)))
    return files


def _has_source(module: str) -> bool:
    file = Path(_file_of(module))
    return (
        module != "__main__"
        and file.suffix == ".py"
        and file.is_file()
        and not in_large_package(module, file)
    )


def is_importable(value: Any) -> bool:
    """Whether a worker gets this function or class by importing it."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str)) or module == "__main__":
        return False
    found = functools.reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module)
    )
    return found is value


class Fingerprint:
    """What is known of a value and of all that it reaches.

    `hash` covers the code, and the values that are sent with it. `state` covers the values that users' files
    hold, which can change while their source does not. `unseen` says what neither covers.
    """

    def __init__(self, value: Any, home: str = "", requires: Iterable[str] = ()) -> None:
        """The source of the module `home` counts even if it is installed. `requires` are further modules."""
        self.files: Files = {}
        self.unseen: list[str] = []
        self._home = home.partition(".")[0]
        self._libraries: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._in_files: list[Any] = []
        self._hasher = code = hashlib.sha256()
        self._is_in_file = False
        self._walk((value, *map(self._module, requires)))

        self._hasher, self._is_in_file = hashlib.sha256(), True
        for definition in self._in_files:  # it grows as they refer to others
            self._walk_parts(definition, self._definition)
        self.state = self._hasher.hexdigest()[:16]

        users = {name: file for name, file in self.files.items() if is_users(file[0])}
        self.libraries = Libraries(
            self._libraries | imported_packages(users),
            sorted({import_root(name, path) for name, (path, _) in users.items()}),
        )
        self.constants = constants_of(self.files)
        constants = sorted((name, text) for (_, name), text in self.constants.items())
        code.update(ascii((digest(self.files), sorted(self.libraries.versions.items()), constants)).encode())
        self.hash = code.hexdigest()[:16]

    def _write(self, *words: Any) -> None:
        self._hasher.update(ascii(words).encode())

    def _walk(self, value: Any) -> None:
        if type(value) in values.ATOMS:
            self._write(value)
        elif type(value) is tuple:
            self._write("tuple", len(value))
            for item in value:
                self._walk(item)
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value  # kept alive, so that its id is not reused
            self._walk_parts(value, self._parts)

    def _walk_parts(self, value: Any, parts: Any) -> None:
        try:
            self._walk(parts(value))
        except Exception:  # whatever stops a value from being taken apart, it has not been seen
            self.unseen.append(f"it uses an object of type {type(value).__module__}.{type(value).__name__}")

    def _parts(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return self._module_parts(value)
        if isinstance(value, types.CodeType):
            arguments = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            return value.co_code, value.co_exceptiontable, value.co_consts, arguments, names
        if callable(value) and is_importable(value):
            return self._imported(value)
        if isinstance(value, type) and not value.__flags__ & _HEAP_TYPE:
            return self._module(value.__module__), value.__qualname__
        return self._definition(value)

    def _module(self, name: str) -> str:
        """Note a module's source or version. Give its name, unless that is only where a user keeps a file."""
        package = name.partition(".")[0]
        if not (self._is_users(name) or is_own(name) or (package == self._home and _has_source(name))):
            self._libraries.add(package)
            return name
        if name not in self.files:
            self.files |= module_files(name)
            for helper in getattr(sys.modules.get(name), "__helpers__", ()):
                self._module(helper)
        return "" if self._is_users(name) else name

    @staticmethod
    def _is_users(module: str) -> bool:
        return not is_own(module) and is_users(_file_of(module)) and _has_source(module)

    def _module_parts(self, module: types.ModuleType) -> Any:
        if module.__name__ == "__main__":
            raise values.Opaque
        if sys.modules.get(module.__name__) is not module:
            return {name: value for name, value in vars(module).items() if name != "__builtins__"}
        # The worker imports it by name, and two of a user's files may hold the same names.
        return self._module(module.__name__), module.__name__

    def _imported(self, value: Any) -> Any:
        name = value.__qualname__
        if self._is_users(value.__module__):
            self._in_files.append(value)
            return self._module(value.__module__), name, digest({"": self.files[value.__module__]})
        if not is_own(value.__module__) and name.rpartition(".")[2] in bytecode.READERS:
            self.unseen.append(f"it uses {name}")
        ancestors = value.__mro__[1:] if isinstance(value, type) else ()
        for base in filter(is_own, (each.__module__ for each in ancestors)):
            self._module(base)
        return self._module(value.__module__), name

    def _definition(self, value: Any) -> Any:
        if (parts := values.parts_of(value)) is not None:
            return parts
        if isinstance(value, type):
            members = sorted(pair for pair in vars(value).items() if pair[0] not in _BOOKKEEPING)
            return type(value), value.__name__, value.__bases__, *members
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if self._is_in_file and callable(value) and hasattr(value, "__wrapped__"):
            return type(value), value.__wrapped__  # the file's source says how it is wrapped
        for module in values.pickling_modules(type(value)):
            if values.package_of(module) not in values.PICKLED_WHOLE and self._is_library(module):
                raise values.Opaque
        return values.pickled_parts(value)

    def _is_library(self, module: str) -> bool:
        file = _file_of(module)
        return module != "__main__" and bool(file) and not self._is_users(module)

    def _function(self, function: types.FunctionType) -> Any:
        code, scope = function.__code__, function.__globals__
        cells = tuple(_contents(cell) for cell in function.__closure__ or ())
        own = code, function.__defaults__, function.__kwdefaults__, vars(function), cells
        module = scope.get("__name__") or ""
        if self._is_library(module) and vars(sys.modules[module]) is scope:
            return self._module(module), own
        if self._is_users(module):
            self._module(module)
        self.unseen += [f"{function.__name__} uses {name}" for name in bytecode.outside_reads(code)]
        used = {name: scope[name] for name in bytecode.global_names(code) if name in scope}
        if any(value is sys.modules["os"].environ for value in used.values()):
            self.unseen.append(f"{function.__name__} uses environ")
            return None
        imports = list(map(self._imported_later, bytecode.imported_modules(code)))
        modules = [each for each in (*used.values(), *cells) if isinstance(each, types.ModuleType)]
        return own, used, imports, self._attributes(modules, bytecode.attribute_names(code))

    def _imported_later(self, name: str) -> str:
        """Note a module that is imported as a rule runs, and so has no values here to be hashed."""
        for path, source in module_files(name).values() if self._is_users(name) else ():
            if is_users(path):
                reads = bytecode.outside_reads(compile(source, path, "exec", dont_inherit=True))
                self.unseen += [f"{path.name} uses {each}" for each in reads]
        return self._module(name)

    def _attributes(self, modules: list[types.ModuleType], names: list[str]) -> list[Any]:
        """What code that reads attributes of these names may take from users' modules or learnbench's."""
        found = []
        for module in modules:  # it grows as they hold others
            if is_own(module.__name__) or self._is_users(module.__name__):
                for value in (getattr(module, name) for name in names if name in dir(module)):
                    found.append(value)
                    if isinstance(value, types.ModuleType) and value not in modules:
                        modules.append(value)
        return found


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that has not been set
        return "empty cell"
