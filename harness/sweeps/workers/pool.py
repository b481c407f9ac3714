"""Starting worker processes, and keeping them between sweeps so that the next need not wait for imports.

This module is light, so that a command can start a worker before its own imports.
"""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import psutil

from harness.sweeps.workers.protocol import Died, Settings, receive, send

IDLE_SECONDS = 300
"""A worker that has had no sweep for this long exits."""

_ROOT = Path(__file__).parents[3]
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_START = """\
import gc, signal, sys
gc.disable()  # imports make much to keep and little to collect
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
if {root!r} not in sys.path: sys.path.insert(0, {root!r})
{preamble}
from harness.sweeps.workers.server import main
main({parent}, {idle_seconds})
"""


class Process:
    """This end of a process that takes requests, and that leads a process group of its own."""

    def __init__(self, pid: int, requests: IO[bytes], answers: IO[bytes], wait: Callable[[], int]) -> None:
        self.pid, self._requests, self._answers, self._wait = pid, requests, answers, wait
        self.status: int | None = None
        """Its exit status, once it has been ended."""

    def send(self, message: Any) -> None:
        """Send a request. If the process has gone, `receive` says why."""
        with contextlib.suppress(OSError):
            send(self._requests, message)

    def receive(self) -> Any:
        """The next answer, raised if it is an exception; or `Died`."""
        try:
            answer = receive(self._answers)
        except EOFError as report:
            raise Died(str(report), self.end()) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        """Kill it and all that it started. Any thread may call this."""
        if self.status is not None:
            return
        with contextlib.suppress(psutil.Error):
            leader = psutil.Process(self.pid)
            for process in (leader, *leader.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        if sys.platform != "win32":  # if it has died, its orphans are still in its group
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def end(self) -> int:
        """Kill it, release its pipes, and give its exit status."""
        if self.status is None:
            self.kill()
            self.status = self._wait()
            self.close_pipes()
        return self.status

    def close_pipes(self) -> None:
        for pipe in (self._requests, self._answers):
            with contextlib.suppress(OSError):
                pipe.close()


def _environment() -> dict[str, str]:
    environment = os.environ | _ONE_THREAD
    # Dask sets this, and with it the C library maps every large temporary array afresh.
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    return environment


def _spawn(variables: dict[str, str], preamble: str) -> Process:
    program = _START.format(root=str(_ROOT), parent=os.getpid(), preamble=preamble, idle_seconds=IDLE_SECONDS)
    started = subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=_environment() | variables,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert started.stdin and started.stdout
    return Process(started.pid, started.stdin, started.stdout, started.wait)


_idle: list[Process] = []


def _take() -> Process | None:
    with contextlib.suppress(IndexError):
        return _idle.pop()
    return None


def cores() -> list[int]:
    """Those that this process may use."""
    process = psutil.Process()
    return process.cpu_affinity() if hasattr(process, "cpu_affinity") else list(range(os.cpu_count() or 1))


def connect(settings: Settings, counts_flops: bool = False, is_child: bool = False) -> Process:
    """A worker that has begun the sweep in this process's environment and folder, and on its cores."""
    from harness.measuring.flops import process as counting

    variables, preamble = (counting.environment(), counting.PREAMBLE) if counts_flops else ({}, "")
    while True:
        kept = None if counts_flops else _take()
        process = kept or _spawn(variables, preamble)
        try:
            process.send((_environment() | variables, Path.cwd(), cores(), settings, counts_flops, is_child))
            if process.receive() == settings.version:
                return process
            reason = "it has another version of learnbench. Install the same one on every machine."
        except Died as death:
            reason = (
                f"it ended with status {death.args[1]}. If memory is short, free some or use fewer workers."
            )
        process.end()
        if not kept:  # one that was kept may have ended, or be out of date
            raise OSError(f"A worker could not start: {reason} The same command does the runs that are left.")


def keep(process: Process) -> None:
    """Hold a worker for a later sweep; at most one for each core."""
    if len(_idle) < (os.cpu_count() or 1):
        _idle.append(process)
    else:
        process.end()


def start_early() -> None:
    """Have a worker do its imports while this process prepares a sweep."""
    if not _idle:
        keep(_spawn({}, ""))


@atexit.register
def end_idle() -> None:
    """End the idle workers."""
    while process := _take():
        process.end()


def _disown() -> None:
    """In a fork of this process, whose workers these are not."""
    while process := _take():
        process.close_pipes()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
