"""The decorators that compile kernels, and a cache keyed on all the source that goes into one.

Numba's own `cache=True` looks only at the file that defines a function, so it serves stale code after a
change to a callee or constant in another file.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
import platformdirs
from numba.core import caching
from numba.core.ccallback import CFunc

from algorithms.sources import is_own, source_hash

# Sums may be reordered and so vectorised, but unlike `fastmath=True` this keeps checks for NaN.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
_SETTINGS = ("LEARNBENCH_LANES", "NUMBA_BOUNDSCHECK", "NUMBA_OPT")

_hash_at_import = functools.cache(source_hash)


class _Locator(caching.UserProvidedCacheLocator):
    """A folder for each version of the source, outside the installation, which may be read-only."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        self._key = "-".join([_hash_at_import(file), *filter(None, map(_setting, _SETTINGS))])

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("learnbench"))
        return str(root / f"numba-{numba.__version__}" / self._key)

    def get_source_stamp(self) -> str:
        return self._key


def _setting(name: str) -> str:
    return f"{name}={os.environ[name]}" if name in os.environ else ""


class _Cache(caching.FunctionCache):
    """A cache that cannot be reached, or is full, costs only a compilation."""

    _impl_class = type("_Impl", (caching.CompileResultCacheImpl,), {"_locator_classes": [_Locator]})

    def _guard_against_spurious_io_errors(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.suppress(OSError)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        if hasattr(self._py_func, "variant"):  # Numba would hash its closure, which differs in each process
            return signature, codegen.magic_tuple()
        return super()._index_key(signature, codegen)


def variant(key: str) -> Callable[[Any], Any]:
    """Mark a closure, under `kernel` or `c_function`, as one of several that are cached apart.

    `key` is a short word that must stand for all that the closure holds, beyond its module's source.
    """

    def mark(function: Any) -> Any:
        function.variant = key
        function.__qualname__ = f"{function.__name__}_{key}"  # which names its cache file and its symbols
        return function

    return mark


def kernel(function: Callable[..., Any] | None = None, *, allocates: bool = True) -> Any:
    """`numba.njit` with the settings of every built-in rule, for a function that Python calls.

    `allocates=False` promises that no array is made or returned, and drops all reference counting.
    Only learnbench's own kernels are cached on disk: a user's may depend on values that no file holds.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates)
    compiled = numba.njit(function, no_cfunc_wrapper=True, _nrt=allocates, **_OPTIONS)
    if is_own(function.__module__) and not numba.config.DISABLE_JIT:
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call and that makes no array. It is inlined into them."""
    return numba.extending.register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function)


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels call by its `.address`, and so need not compile again themselves.

    The result must be kept for as long as the address is in use.
    """
    compiled = CFunc(function, (signature.args, signature.return_type), {}, {"_nrt": False, **_OPTIONS})
    compiled._cache = _Cache(function)
    compiled.compile()
    return compiled
