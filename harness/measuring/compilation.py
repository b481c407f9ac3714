"""Keeping compilation off the clock."""

import threading
import time
from collections.abc import Callable
from typing import Any

from numba.core import event


class _Compiler(threading.local):
    """What Numba's compiler has done in this thread, loading from its cache included."""

    seconds = 0.0
    depth = 0
    since = 0.0
    on_change: Callable[[bool], None] | None = None
    """Told when compilation starts (True) and ends (False)."""


class _Listener(event.Listener):
    def on_start(self, _: Any) -> None:
        compiler.depth += 1
        if compiler.depth == 1:
            compiler.since = time.perf_counter()
            if compiler.on_change:
                compiler.on_change(True)

    def on_end(self, _: Any) -> None:
        compiler.depth -= 1
        if compiler.depth == 0:
            compiler.seconds += time.perf_counter() - compiler.since
            if compiler.on_change:
                compiler.on_change(False)


compiler = _Compiler()
event.register("numba:compiler_lock", _Listener())
