"""Loading a user's file of rules and problems."""

import contextlib
import hashlib
import importlib
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from algorithms.kernels.numba_internals import without_numba_cache
from algorithms.registry import Registry, rules
from algorithms.sources import explain, is_users, locate
from harness.arguments import checked_path, is_several
from harness.families.contract import problems
from harness.shadowing import name_clash

_helpers: dict[Path, set[str]] = {}
"""For each plug-in, the user's modules that it was the first to import."""

_RUNTIME_VARIABLES = ("NUMBA_", "NPY_", "OPENBLAS_", "MKL_", "OMP_", "MALLOC_", "PYTHON", "LEARNBENCH_")


@contextlib.contextmanager
def _worker_settings_kept() -> Iterator[None]:
    """Undo changes that workers would inherit, and that would alter every rule's speed."""

    def variables() -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name.startswith(_RUNTIME_VARIABLES)}

    with contextlib.ExitStack() as undo:
        if sys.platform in ("linux", "win32"):
            undo.callback(psutil.Process().cpu_affinity, psutil.Process().cpu_affinity())
        undo.callback(os.environ.update, variables())
        undo.callback(lambda: list(map(os.environ.pop, variables())))
        yield


def plugin_files(plugins: Any) -> list[str]:
    """The paths in a `plugins` argument, which is one, several or None."""
    files = list(plugins) if is_several(plugins) else [] if plugins is None else [plugins]
    for file in files:
        checked_path("Each of plugins", file, "a Python file")
    return list(map(os.fspath, files))


def load_plugin(file: str | os.PathLike[str]) -> list[str]:
    """Run a Python file afresh, and give the names of the rules and problems that it registers.

    It may import other files from its own folder.
    """
    path = checked_path("A plug-in", file, "a Python file").resolve()
    if not path.is_file():
        raise ValueError(f"There is no plug-in file '{file}'.")
    name = f"_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    _forget(name, path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    registries: tuple[Registry[Any], ...] = (rules, problems)
    registered, imported = [dict(registry) for registry in registries], set(sys.modules)
    sys.path.insert(0, str(path.parent))
    importlib.invalidate_caches()
    # Bytecode is matched to its source by the second, so it could hide a quick edit to a helper.
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with without_numba_cache(), _worker_settings_kept():
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        for registry in registries:
            registry.forget(name)
        clash = name_clash(path.parent) if "'algorithms" in str(error) else ""
        raise ValueError(f"Cannot load the plug-in '{file}': {explain(error)} {clash}".rstrip()) from error
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = writes_none
        files = {each: getattr(sys.modules[each], "__file__", None) for each in set(sys.modules) - imported}
        _helpers[path] = {each for each, found in files.items() if found and is_users(found)}
        vars(module)["__helpers__"] = sorted(_helpers[path])  # some may have been imported by a computed name
    for each in {name, *_helpers[path]}:
        vars(sys.modules[each])["__plugin__"] = _LoadedOnUnpickling(path)
    return [
        key
        for registry, before in zip(registries, registered, strict=True)
        for key, cls in registry.items()
        if before.get(key) is not cls
    ]


class _LoadedOnUnpickling:
    """The `__plugin__` of a plug-in's modules. Pickled before its rules, it takes them to a new process."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_if_new, (str(self._path),)


def _load_if_new(file: str) -> None:
    if Path(file) not in _helpers and Path(file).is_file():
        load_plugin(file)


def _forget(name: str, path: Path) -> None:
    """Undo an earlier loading, and free the names of other plug-ins' helpers that this folder also uses."""
    stale = {name, *_helpers.pop(path, ())}
    for module in stale:
        rules.forget(module)
        problems.forget(module)
    for other, names in _helpers.items():
        if other.parent != path.parent:
            stale |= {each for each in names if locate(each, [path.parent])}
    for module in stale:
        sys.modules.pop(module, None)
