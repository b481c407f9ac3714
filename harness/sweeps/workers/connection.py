"""A runner's end of one worker process: getting it, talking to it and letting it go."""

import contextlib
import pickle
import subprocess
import threading
from typing import Any

from harness.measuring.measurement import Measurement
from harness.sweeps.workers import pool
from harness.sweeps.workers.descendants import kill_worker
from harness.sweeps.workers.protocol import Call, Disconnected, Job, receive, send

_EXIT_SECONDS = 5


class Connection:
    """A worker process, found or started when it is first needed and again after each time that it ends."""

    def __init__(self, greeting: tuple[Any, ...], launch: pool.Launch, is_pooled: bool) -> None:
        self._greeting, self._launch, self._is_pooled = (launch.environment, *greeting), launch, is_pooled
        self._child: Any = None
        self._lock, self._is_killed = threading.Lock(), False

    @property
    def is_open(self) -> bool:
        """Whether the process that had the last request is still there."""
        return self._child is not None

    def send(self, request: list[Job] | Call) -> None:
        """Send a request, to another process if there is none."""
        if self._is_killed or not self.is_open:
            self._open()
        self._write(request)

    def _open(self) -> None:
        with self._lock:
            if self._is_killed:
                raise Disconnected("")
            kept = pool.take(self._launch) if self._is_pooled else None
            self._child = kept or pool.Process(self._launch)
        try:
            self._write(self._greeting)
            self.receive()
        except Disconnected:
            if not kept:
                raise
            self.close(wait=0)  # it ended while idle, which is no run's fault
            self._open()

    def _write(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # EPIPE, or EINVAL on Windows; `receive` finds out why
            send(self._child.stdin, message)

    def receive(self) -> Any:
        """The next answer. A process that says that it is unfit for another run is closed first."""
        try:
            answer, is_unfit = receive(self._child.stdout)
        except pickle.UnpicklingError as error:
            answer, is_unfit = Measurement.failure(str(error)), True
        if is_unfit:
            self.close(wait=0)
        return answer

    def release(self) -> None:
        """End the sweep, and leave the process for the next one, or a new process if this is unfit."""
        if not self.is_open:
            return
        with contextlib.suppress(Disconnected):
            self._write(None)
            self.receive()
            with self._lock:
                if not self._is_killed:
                    child, self._child = self._child, None
                    pool.keep(child or pool.Process(self._launch))

    def close(self, wait: float = _EXIT_SECONDS) -> int:
        """Give the process that long to exit, kill what is left, and give its exit status."""
        with self._lock:
            child, self._child = self._child, None
        if child is None:
            return 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(wait)
        return child.end()

    def kill(self) -> None:
        """End the process for good. Any thread may call this."""
        with self._lock:
            self._is_killed = True
            if self._child:
                kill_worker(self._child)
