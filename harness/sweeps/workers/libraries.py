"""Knowing the libraries that a user's code imports, without following their imports file by file."""

import contextlib
import hashlib
import importlib.machinery
import importlib.util
import itertools
import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from algorithms.sources import is_own, is_users, package_files

_IMPORT = re.compile(rb"^[ \t]*(?:from|import) +(\w+)", re.MULTILINE)


class Libraries:
    """`versions` holds each library's release, or a hash of its files if it has none.

    `folders` are where those without a release are imported from.
    """

    def __init__(self, names: Iterable[str], near: Iterable[Path]) -> None:
        """`near` are folders to look in before the import path."""
        self.versions: dict[str, str] = {}
        self.folders: set[str] = set()
        self._near = list(map(str, near))
        for name in sorted(itertools.filterfalse(is_own, names)):
            self._add(name)

    def _add(self, name: str) -> None:
        if name in self.versions or name in sys.stdlib_module_names:
            return
        homes = self._homes(name)
        is_installed = homes and not is_own(name) and not any(map(is_users, homes))
        self.versions[name] = _release(name) if is_installed else ""
        if homes and not self.versions[name]:
            self.folders |= {str(home.parent) for home in homes}
            self.versions[name] = self._hash(homes)

    def _homes(self, name: str) -> list[Path]:
        """The package's folders, or the module's file."""
        if name in sys.modules:
            spec = getattr(sys.modules[name], "__spec__", None)
        else:
            near = importlib.machinery.PathFinder.find_spec(name, self._near)
            spec = near if near and near.origin else importlib.util.find_spec(name) or near
        found = spec and (spec.submodule_search_locations or [spec.origin])
        return [Path(home) for home in found or () if home and Path(home).exists()]

    def _hash(self, homes: list[Path]) -> str:
        hasher, imported = hashlib.sha256(), set()
        for home in homes:
            for file in sorted(package_files(home)) if home.is_dir() else [home]:
                content = file.read_bytes()
                hasher.update(bytes(file.relative_to(home)) + hashlib.sha256(content).digest())
                imported |= set(_IMPORT.findall(content)) if file.suffix == ".py" else set()
        for name in sorted(name.decode() for name in imported):
            if is_own(name) or any(map(is_users, self._homes(name))):
                self._add(name)
        return hasher.hexdigest()[:16]


def _release(name: str) -> str:
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(name)  # most are named as they are imported, which saves a slow search
    return " ".join(sorted(map(metadata.version, metadata.packages_distributions().get(name, ()))))
