"""Compiled kernels on disk, keyed on all the source that goes into one and on the processor.

Numba's own `cache=True` looks only at the file that defines a function, so it serves stale code after a
change to a callee or constant in another file. It also trusts its files, and two processes that update its
index at once can pair one's key with the other's code. Here there is no index. An entry is one file, which
is named by its key, starts with a checksum and appears whole by a rename.
"""

import contextlib
import hashlib
import os
import sys
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

from algorithms.kernels.code_key import CodeKey, hash_at_import
from algorithms.kernels.numba_internals import DiskCache

_LANES = os.environ.get("LEARNBENCH_LANES")
_OPTIONS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
"""Those of `numba.config` that change the code."""
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def _root() -> Path:
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("learnbench"))
    return root / f"numba-{numba.__version__}"


class KernelCache(DiskCache):
    """One function's entries. A cache that is damaged, full or out of reach costs only a compilation."""

    def __init__(self, function: Callable[..., Any], is_quiet: bool = False) -> None:
        """It `is_quiet` about code that cannot be kept, if that may be a user's."""
        code, self._is_quiet = function.__code__, is_quiet
        self._folder = _root() / hash_at_import(code.co_filename)
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._key = self._name, code.co_firstlineno, sys.implementation.cache_tag, _LANES

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def _path(self, key: tuple[Any, ...]) -> Path:
        options = [getattr(numba.config, name) for name in _OPTIONS]
        whole_key = repr((self._key, options, *key))
        return self._folder / f"{hashlib.sha256(whole_key.encode()).hexdigest()[:32]}.nbc"

    def read(self, key: tuple[Any, ...]) -> bytes | None:
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, body = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        return body if checksum == _checksum(path, body) else None

    def warn_uncachable(self) -> None:
        if not self._is_quiet:
            warnings.warn(f"{self._name} holds an address or a large array, so is not cached.", stacklevel=1)

    def write(self, key: tuple[Any, ...], body: bytes) -> None:
        path = self._path(key)
        draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_checksum(path, body) + body)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


class UserCache(KernelCache):
    """The entries of a user's function, which is known by all that it reads when it is compiled."""

    def __init__(self, function: Callable[..., Any], options: str) -> None:
        """It renames `function`, as `jit.variant` does. `options` stands for those of the compiler."""
        self._function, self._name, self._options = function, function.__qualname__, options
        self._folder, self._is_quiet = _root() / "users", True
        self._compiled_as: str | None = None
        self._is_hashing = False

    def code_key(self) -> str:
        """Empty if the code cannot be kept: it is recursive, or holds values that have since changed."""
        if self._is_hashing:
            return ""
        self._is_hashing = True
        try:
            key = CodeKey(self._function, self._options)
        finally:
            self._is_hashing = False
        return key.digest if key.is_portable and self._compiled_as in (None, key.digest) else ""

    def read(self, key: tuple[Any, ...]) -> bytes | None:
        self._compiled_as = digest = self.code_key()
        self._key = digest, 0, sys.implementation.cache_tag, _LANES
        self._function.__qualname__ = f"{self._name}_{digest}" if digest else self._name
        return super().read(key) if digest else None

    def write(self, key: tuple[Any, ...], body: bytes) -> None:
        if self.code_key():
            super().write(key, body)


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()
