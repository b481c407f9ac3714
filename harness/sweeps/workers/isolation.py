"""Keeping what one rule does to its process from the rules after it.

Most settings are put back before each run. After a change that cannot be undone, the worker is replaced.
"""

import _thread
import contextlib
import ctypes
import functools
import gc
import os
import signal
import sys
import threading
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
import psutil
import threadpoolctl

from harness.c_library import C_LIBRARY
from harness.sweeps.workers.descendants import has_children

_FLOATING_POINT_BYTES = 64
"""Room for a `fenv_t` on any system."""


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], Any]


_process = functools.cache(psutil.Process)


def _cores(*cores: list[int]) -> Any:
    return _process(os.getpid()).cpu_affinity(*cores)


def _attribute(owner: Any, name: str) -> _Setting:
    return _Setting(functools.partial(getattr, owner, name), functools.partial(setattr, owner, name))


def _set_environment(variables: dict[Any, Any]) -> None:
    os.environ.clear()
    os.environ.update({os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()})


def _folder() -> str | None:
    with contextlib.suppress(FileNotFoundError):
        return os.getcwd()  # noqa: PTH109 (a Path takes longer than all the other settings)
    return None


def _set_warning_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters = list(filters)


def _floating_point_modes() -> bytes:
    """Rounding, traps and whether tiny numbers are flushed to zero."""
    C_LIBRARY.fegetenv(modes := ctypes.create_string_buffer(_FLOATING_POINT_BYTES))
    return modes.raw


_SETTINGS = [
    _Setting(sys.gettrace, sys.settrace),
    _Setting(sys.getprofile, sys.setprofile),
    _Setting(threading.gettrace, threading.settrace),
    _Setting(threading.getprofile, threading.setprofile),
    _Setting(tracemalloc.is_tracing, lambda is_on: tracemalloc.start() if is_on else tracemalloc.stop()),
    _Setting(sys.getswitchinterval, sys.setswitchinterval),
    _Setting(sys.getrecursionlimit, sys.setrecursionlimit),
    _Setting(gc.isenabled, lambda is_on: gc.enable() if is_on else gc.disable()),
    _Setting(gc.get_threshold, lambda thresholds: gc.set_threshold(*thresholds)),
    _Setting(gc.get_debug, gc.set_debug),
    _Setting(gc.callbacks.copy, functools.partial(gc.callbacks.__setitem__, slice(None))),
    _Setting(np.geterr, lambda modes: np.seterr(**modes)),
    _Setting(np.getbufsize, np.setbufsize),
    _Setting(_floating_point_modes, C_LIBRARY.fesetenv),
    _Setting(lambda: list(warnings.filters), _set_warning_filters),
    _Setting(vars(os.environ)["_data"].copy, _set_environment),  # `os.environ.copy` decodes every variable
    _Setting(_folder, lambda folder: os.chdir(folder or os.curdir)),
    _attribute(sys, "stdout"),
    _attribute(sys, "stderr"),
]
if sys.platform in ("linux", "win32"):
    _SETTINGS.append(_Setting(_cores, _cores))


def _irreversible_state() -> list[Any]:
    """Numba's options are here because shared kernels may have been compiled with them."""
    state = [
        _thread._count(),
        has_children(),
        _process(os.getpid()).nice(),
        vars(numba.config).copy(),
        sys.__stderr__ and sys.__stderr__.closed,
    ]
    if sys.version_info >= (3, 12):
        state += map(sys.monitoring.get_tool, range(6))
    if sys.platform != "win32":
        import resource

        state += map(signal.getitimer, (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF))
        limits = resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_DATA, resource.RLIMIT_NOFILE
        state += map(resource.getrlimit, limits)
    return state


class Isolation:
    """The state of this process as it was before any plug-in was imported."""

    def __init__(self) -> None:
        self._irreversible = _irreversible_state()
        self._initial = self.settings()
        self._modules = 0
        self._thread_pools: list[Any] = []

    @staticmethod
    def settings() -> list[Any]:
        """The present values of all that `restore` sets."""
        return [setting.read() for setting in _SETTINGS]

    def restore(self, settings: list[Any] | None = None) -> None:
        """Go back to those settings, or to the initial ones, and to one thread in BLAS and OpenMP."""
        for setting, value in zip(_SETTINGS, settings or self._initial, strict=True):
            if setting.read() != value:
                setting.write(value)
        if len(sys.modules) != self._modules:  # looking for libraries takes milliseconds
            self._thread_pools = threadpoolctl.ThreadpoolController().lib_controllers
            self._modules = len(sys.modules)
        for pool in self._thread_pools:
            if pool.num_threads != 1:
                pool.set_num_threads(1)

    def is_broken(self) -> bool:
        """Whether a thread or process is left running, or something else cannot be restored."""
        return _irreversible_state() != self._irreversible
