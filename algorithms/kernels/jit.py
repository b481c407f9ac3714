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
from algorithms.kernels.cache import KernelCache
from algorithms.sources import is_own

# Sums may be reordered and so vectorised, but unlike `fastmath=True` this keeps checks for NaN.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}

TRACING_EVENT = "learnbench:tracing"
"""The kind of Numba event that lasts while a formula is traced."""


def tracing() -> contextlib.AbstractContextManager[None]:
    """Announce the tracing of a formula. The harness stops the clock for it, but counts no compilation."""
    return event.trigger_event(TRACING_EVENT)


def kernel(function: Callable[..., Any] | None = None, *, allocates: bool = True) -> Any:
    """`numba.njit` with the settings of every built-in rule, for a function that Python calls.

    `allocates=False` promises that no array is made or returned, and drops all reference counting.
    Only learnbench's own kernels are cached on disk: a user's may depend on values that no file holds.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates)
    is_cached = is_own(function.__module__) and not numba.config.DISABLE_JIT
    function = _uniquely_named(function) if is_cached else function
    return numba_internals.njit(function, KernelCache(function) if is_cached else None, allocates, **_OPTIONS)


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
        copy: Any = types.FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
        )
        copy.__qualname__ = f"{function.__qualname__}_{hashlib.sha256(key.encode()).hexdigest()[:24]}"
        copy.is_variant = True
        return copy

    return mark


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call and that makes no array. It is inlined into them."""
    return numba_internals.inlined(function, **_OPTIONS)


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
