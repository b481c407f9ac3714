"""A runner's end of one worker process: starting it, talking to it and ending it."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from harness.measuring.measurement import Measurement
from harness.sweeps.workers.descendants import kill_worker
from harness.sweeps.workers.protocol import Call, Disconnected, Job, receive, send

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_START = """\
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
if {root!r} not in sys.path: sys.path.insert(0, {root!r})
from harness.measuring.measurement import Measurement
from harness.sweeps.workers.descendants import contain
contain()
{preamble}
from harness.sweeps.workers.process import main
main()
"""
_EXIT_SECONDS = 5


class Connection:
    """A worker process, started when it is first needed and again after each time that it ends."""

    def __init__(self, greeting: Any, environment: dict[str, str], preamble: str = "") -> None:
        self._greeting, self._environment = greeting, os.environ | _ONE_THREAD | environment
        # Dask sets this, and with it the C library maps every large temporary array afresh.
        self._environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        self._program = _START.format(root=str(Path(__file__).parents[3]), preamble=preamble)
        self._child: Any = None
        self._lock, self._is_killed = threading.Lock(), False

    @property
    def is_open(self) -> bool:
        """Whether the process that had the last request is still there."""
        return self._child is not None

    def send(self, request: Job | Call) -> None:
        """Send a request, to a new process if there is none."""
        with self._lock:
            if self._is_killed:
                raise Disconnected("")
            if is_new := not self.is_open:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-c", self._program],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        with contextlib.suppress(OSError):  # EPIPE, or EINVAL on Windows; `receive` finds out why
            if is_new:
                send(self._child.stdin, self._greeting)
                self.receive()
            send(self._child.stdin, request)

    def receive(self) -> Any:
        """The next answer. A process that says that it is unfit for another run is closed first."""
        try:
            answer, is_unfit = receive(self._child.stdout)
        except pickle.UnpicklingError as error:
            answer, is_unfit = Measurement.failure(str(error)), True
        if is_unfit:
            self.close(wait=0)
        return answer

    def close(self, wait: float = _EXIT_SECONDS) -> int:
        """Give the process that long to exit, kill what is left, and give its exit status."""
        with self._lock:
            child, self._child = self._child, None
        if child is None:
            return 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(wait)
        status = kill_worker(child)
        for pipe in (child.stdin, child.stdout):
            with contextlib.suppress(OSError):
                pipe.close()
        return status

    def kill(self) -> None:
        """End the process for good. Any thread may call this."""
        with self._lock:
            self._is_killed = True
            if self._child:
                kill_worker(self._child)
