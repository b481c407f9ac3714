"""Keeping compilation off the clock: Numba's, and JAX's where a rule uses it."""

import functools
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numba.core import event

from algorithms.kernels.jit import TRACING_EVENT

_JAX_COMPILING = "/jax/core/compile/"
"""How the names of JAX's events for tracing, lowering and compiling begin."""


@dataclass
class CompileTotals:
    """What compilers have done in one thread, loading from a cache included."""

    seconds: float = 0.0
    kernels: int = 0
    """How often it was Numba's."""


class _Compiler(threading.local):
    depth = 0
    since = 0.0
    on_change: Callable[[bool], None] | None = None
    """Told when compilation starts (True) and ends (False)."""

    def __init__(self) -> None:
        self.totals = CompileTotals()

    def enter(self) -> None:
        self.depth += 1
        if self.depth == 1:
            self.since = time.perf_counter()
            if self.on_change:
                self.on_change(True)

    def enter_numba(self) -> None:
        self.totals.kernels += 1
        self.enter()

    def leave(self) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.totals.seconds += time.perf_counter() - self.since
            if self.on_change:
                self.on_change(False)


@dataclass(eq=False)
class _Listener(event.Listener):
    started: Callable[[], Any]
    ended: Callable[[], Any] = lambda: None

    def on_start(self, _: Any) -> None:
        self.started()

    def on_end(self, _: Any) -> None:
        self.ended()


def on_cache_miss(action: Callable[[], None]) -> Any:
    """A context in which `action` is called whenever Numba begins to compile a function."""
    return event.install_listener("numba:compile", _Listener(action))


def watch_libraries() -> None:
    """Hear of JAX's compilations from now on, if it has been imported."""
    if sys.modules.get("jax"):
        _watch_jax()


@functools.cache
def _watch_jax() -> None:
    monitoring = sys.modules["jax"].monitoring

    def listener(action: Callable[[], None]) -> Callable[..., None]:
        return lambda name, _value, **_: action() if name.startswith(_JAX_COMPILING) else None

    if hasattr(monitoring, "register_scalar_listener"):  # older versions do not say when they begin
        monitoring.register_scalar_listener(listener(compiler.enter))
        monitoring.register_event_duration_secs_listener(listener(compiler.leave))


compiler = _Compiler()
event.register("numba:compiler_lock", _Listener(compiler.enter_numba, compiler.leave))
# A formula is traced for each new instance of its rule, so a run may do that every time.
event.register(TRACING_EVENT, _Listener(compiler.enter, compiler.leave))
