"""Compiled kernels on disk, keyed on all the source that goes into one and on the processor.

Numba's own `cache=True` looks only at the file that defines a function, so it serves stale code after a
change to a callee or constant in another file. It also trusts its files, and two processes that update its
index at once can pair one's key with the other's code. Here there is no index. An entry is one file, which
is named by its key, starts with a checksum and appears whole by a rename.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult

from algorithms.sources import source_hash

_LANES = os.environ.get("LEARNBENCH_LANES")
_OPTIONS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
"""Those of `numba.config` that change the code."""
_CHECKSUM_SIZE = hashlib.sha256().digest_size

_hash_at_import = functools.cache(source_hash)


class KernelCache(caching.NullCache):
    """One function's entries. A cache that is damaged, full or out of reach costs only a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("learnbench"))
        self._folder = root / f"numba-{numba.__version__}" / _hash_at_import(code.co_filename)
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._key = self._name, code.co_firstlineno, sys.implementation.cache_tag, _LANES

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def _path(self, signature: Any, codegen: Any) -> Path:
        options = [getattr(numba.config, name) for name in _OPTIONS]
        processor = codegen.magic_tuple()  # the system, the model and its features
        key = repr((self._key, options, signature, processor))
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, body = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if checksum != _checksum(path, body):
            return None
        try:
            stored_signature, parts = pickle.loads(body)
        except (ImportError, AttributeError):  # it names another program's class
            return None
        # Two types may print alike.
        return CompileResult._rebuild(context, *parts) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:
            warnings.warn(f"{self._name} holds an address or a large array, so is not cached.", stacklevel=1)
            return
        path = self._path(signature, compiled.codegen)
        body = serialize.dumps((signature, compiled._reduce()))
        draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_checksum(path, body) + body)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()
