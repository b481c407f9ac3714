"""The decorators that compile kernels."""

import contextlib
import functools
import hashlib
import types
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from algorithms.kernels import numba_internals
from algorithms.kernels.cache import KernelCache, UserCache
from algorithms.kernels.code_key import hash_at_import
from algorithms.sources import is_own

# Sums may be reordered and so vectorised, but unlike `fastmath=True` this keeps checks for NaN.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}

TRACING_EVENT = "learnbench:tracing"
"""The kind of Numba event that lasts while a formula is traced."""


def tracing() -> contextlib.AbstractContextManager[None]:
    """Announce that a formula is traced or tried. The harness stops the clock, but counts no compilation."""
    return event.trigger_event(TRACING_EVENT)


def kernel(function: Callable[..., Any] | None = None, *, allocates: bool = True) -> Any:
    """`numba.njit` with the settings of every built-in rule, for a function that Python calls.

    `allocates=False` promises that no array is made or returned, and drops all reference counting.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates)
    if numba.config.DISABLE_JIT:
        return function
    if not is_own(function.__module__ or ""):
        return _user_kernel(function, allocates)
    function = _uniquely_named(function)
    return numba_internals.quick_njit(function, KernelCache(function), allocates, **_OPTIONS)


def _user_kernel(function: Any, allocates: bool) -> Any:
    """It may read values that no file holds, so it is kept on disk only if they can all be hashed."""
    function = _copy(function)
    cache = UserCache(function, f"{allocates} {hash_at_import(__file__)}")
    compiled = numba_internals.njit(function, cache, allocates, **_OPTIONS)
    compiled.code_key = cache.code_key
    return compiled


def formula_kernel(function: Any, key: str, is_kept: bool) -> Any:
    """A kernel of code that was written for NumPy, which checks its indices. `key` is as for `variant`."""
    function = variant(key)(function)
    cache = KernelCache(function, is_quiet=True) if is_kept else None
    return numba_internals.njit(function, cache, True, boundscheck=True, **_OPTIONS)


def formula_callee(function: Any, key: str) -> Any:
    """The same for code that only a `formula_kernel` calls."""
    return numba_internals.inner_njit(variant(key)(function), True, boundscheck=True, **_OPTIONS)


def _copy(function: Any) -> Any:
    copy = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(copy, name, getattr(function, name))
    return copy


def keyed_kernel(function: Callable[..., Any], key: str) -> Any:
    """A kernel that makes no array, cached as the `variant` with that key."""
    return kernel(variant(key)(function), allocates=False)


def variant(key: str) -> Callable[[Any], Any]:
    """Mark a closure, under `kernel` or `c_function`, as one of several that are cached apart.

    `key` is any text that stands for all that the closure holds, beyond its module's source. It goes into
    the name of the cache's entry and of the machine code's symbols: were those shared by two kernels from
    the cache, a call to one could reach the other.
    """

    def mark(function: Any) -> Any:
        copy = _copy(function)
        copy.__qualname__ = f"{function.__qualname__}_{hashlib.sha256(key.encode()).hexdigest()[:24]}"
        copy.is_variant = True
        return copy

    return mark


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call and that makes no array. It is inlined into them."""
    return numba_internals.callee(function, False, forceinline=True, **_OPTIONS)


def routine(function: Callable[..., Any]) -> Any:
    """As `helper`, for a function that makes arrays or is too large to be copied to each call."""
    return numba_internals.callee(function, True, **_OPTIONS)


def c_function(function: Callable[..., Any], signature: Any, makes_views: bool = False) -> Any:
    """Compile a function that kernels call by its `.address`, and so need not compile again themselves.

    The result must be kept for as long as the address is in use. `numba.carray` needs `makes_views`.
    """
    function = _uniquely_named(function)
    return numba_internals.cfunc(function, signature, KernelCache(function), makes_views, **_OPTIONS)


def _uniquely_named(function: Callable[..., Any]) -> Callable[..., Any]:
    """A closure that was given no key has the pickle of what it holds for one."""
    if not function.__closure__ or hasattr(function, "is_variant"):
        return function
    held = numba_internals.dumps([cell.cell_contents for cell in function.__closure__])
    return variant(held.hex())(function)
