"""Starting worker processes, and keeping them between sweeps so that the next need not wait for imports.

A kept process has run none of a user's code. This module is light, so that a command can start a worker
before its own imports.
"""

import atexit
import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

from harness.sweeps.workers.descendants import kill_worker

IDLE_SECONDS = 300
"""A worker that has had no sweep for this long exits."""

_ROOT = Path(__file__).parents[3]
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_PASSING = ("PYTEST_CURRENT_TEST", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK")
"""Variables that pytest and scikit-learn set as they go. A worker is told of them, and need not restart."""
_START = """\
import gc, signal, sys
gc.disable()  # imports make much to keep and little to collect
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
if {root!r} not in sys.path: sys.path.insert(0, {root!r})
from harness.sweeps.workers.descendants import contain
contain({parent})
{preamble}
from harness.sweeps.workers.server import main
main({idle_seconds})
"""


class Launch:
    """How a worker is started. Where two `key`s are equal, a worker from one will do for the other."""

    def __init__(self, variables: dict[str, str] | None = None, preamble: str = "") -> None:
        self.environment = os.environ | _ONE_THREAD | (variables or {})
        # Dask sets this, and with it the C library maps every large temporary array afresh.
        self.environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        self.program = _START.format(
            root=str(_ROOT), parent=os.getpid(), preamble=preamble, idle_seconds=IDLE_SECONDS
        )
        lasting = {name: value for name, value in self.environment.items() if name not in _PASSING}
        self.key = sys.executable, self.program, lasting, _inherited(), _installed()


class Process(subprocess.Popen[bytes]):
    """A worker process, which takes requests on standard input and answers on standard output."""

    def __init__(self, launch: Launch) -> None:
        self.key = launch.key
        super().__init__(
            [sys.executable, "-P", "-c", launch.program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=launch.environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def end(self) -> int:
        """Kill it with its descendants, release its pipes, and give its exit status."""
        status = kill_worker(self)
        self.close_pipes()
        return status

    def close_pipes(self) -> None:
        for pipe in filter(None, (self.stdin, self.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()


def _inherited() -> list[Any]:
    """What a new process would take from this one: folder, error stream, priority, cores and limits."""
    me = psutil.Process()
    state: list[Any] = [me.nice()]
    for file in (os.curdir, 2):
        with contextlib.suppress(OSError):  # there may be no error stream
            found = os.stat(file)  # noqa: PTH116
            state.append((found.st_dev, found.st_ino))
    if sys.platform in ("linux", "win32"):
        state.append(me.cpu_affinity())
    if sys.platform != "win32":
        import resource

        limits = (value for name, value in vars(resource).items() if name.startswith("RLIMIT_"))
        state += [os.geteuid(), *map(resource.getrlimit, limits)]
    return state


def _installed() -> set[Any]:
    """What a new process would import: the libraries' releases, and when learnbench's files were written."""
    found: set[Any] = set()
    for entry in sys.path.copy():
        with contextlib.suppress(OSError):
            found.update(name for name in os.listdir(entry) if name.endswith(".dist-info"))  # noqa: PTH208
    folders: list[Any] = [_ROOT / "algorithms", _ROOT / "harness"]
    for folder in folders:  # it grows
        for file in os.scandir(folder):
            if file.name.endswith(".py"):
                with contextlib.suppress(OSError):  # an editor's lock may be a link to nothing
                    found.add((file.path, file.stat().st_mtime_ns, file.stat().st_size))
            elif file.is_dir() and file.name != "__pycache__":
                folders.append(file.path)
    return found


_idle: list[Process] = []
_lock = threading.Lock()


def take(launch: Launch) -> Process | None:
    """An idle worker that is as a new one would be. Those that are out of date are ended."""
    with _lock:
        for process in _idle.copy():
            if process.key != launch.key:
                _idle.remove(process)
                process.end()
        return _idle.pop() if _idle else None


def keep(process: Process) -> None:
    """Hold a worker for a later sweep; at most one for each core."""
    with _lock:
        _idle.append(process)
        if len(_idle) > (os.cpu_count() or 1):
            _idle.pop(0).end()


def start_early() -> None:
    """Have a worker do its imports while this process prepares a sweep."""
    launch = Launch()
    process = take(launch)
    if process and process.poll() is not None:
        process.close_pipes()
        process = None
    keep(process or Process(launch))


@atexit.register
def end_idle() -> None:
    """End the idle workers."""
    with _lock:
        while _idle:
            _idle.pop().end()


def _disown() -> None:
    """In a fork of this process, whose workers these are not."""
    global _lock
    _lock = threading.Lock()
    while _idle:
        process = _idle.pop()
        process.returncode = 0  # or it would be waited for
        process.close_pipes()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
