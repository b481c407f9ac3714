"""Doing jobs in a process of their own, so that a crash or a time-out costs one run and no more."""

import contextlib
import dataclasses
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from algorithms.sources import is_users
from harness.measuring.measurement import Measurement
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import Ended, Errand, Job, receive, send

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_START = """\
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
if {root!r} not in sys.path: sys.path.insert(0, {root!r})
{preamble}
from harness.sweeps.workers.process import main
main()
"""


class _Process:
    """A worker process, started when it is first needed and again after each death."""

    def __init__(self, greeting: Any, environment: dict[str, str], preamble: str = "") -> None:
        self._greeting, self._environment = greeting, os.environ | _ONE_THREAD | environment
        self._program = _START.format(root=str(Path(__file__).parents[3]), preamble=preamble)
        self._child: Any = None
        self._lock, self._closed = threading.Lock(), False

    def send(self, job: Job | Errand) -> None:
        with self._lock:
            if self._closed:
                raise Ended("")
            if is_new := self._child is None:
                command, pipe = [sys.executable, "-P", "-c", self._program], subprocess.PIPE
                self._child = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, env=self._environment, start_new_session=True
                )
        with contextlib.suppress(BrokenPipeError):  # `receive` finds out why
            if is_new:
                send(self._child.stdin, self._greeting)
                self.receive()
            send(self._child.stdin, job)

    def receive(self) -> Any:
        return receive(self._child.stdout)

    def bury(self) -> int:
        """Clear up after the process, and give its exit status."""
        with self._lock:
            child, self._child = self._child, None
        if child is None:
            return 0
        with contextlib.suppress(BrokenPipeError), child:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(5)
            _kill_group(child)
        return child.wait()

    def kill(self) -> None:
        """End the process for good. Any thread may call this."""
        with self._lock:
            self._closed = True
            if self._child:
                _kill_group(self._child)
                self._child.wait()


@dataclasses.dataclass(frozen=True)
class Settings:
    """What all of a sweep's jobs share."""

    payload: Payload
    timeout: float | None
    count_flops: bool


class Runner:
    """One worker, with a second process for counting flops if that is asked for."""

    def __init__(self, settings: Settings) -> None:
        self._timeout, self.is_stopped = settings.timeout, False
        self._timer = _Process((settings.payload, settings.timeout, False), {})
        self._counter = None
        if settings.count_flops:
            from harness.measuring.flops.process import PREAMBLE, environment

            self._counter = _Process((settings.payload, None, True), environment(), PREAMBLE)

    def run(self, job: Job) -> Iterator[Measurement]:
        """A measurement for each of the job's rules, in order."""
        if not self._counter:
            yield from self._time(job)
            return
        # Counting waits for the timing to end, so as not to disturb it.
        for index, measurement in zip(job.rules, list(self._time(job)), strict=False):
            if measurement.lacks_flops():
                self._count(self._counter, dataclasses.replace(job, rules=(index,)), measurement)
            if not self.is_stopped:
                yield measurement

    def ask(self, errand: Errand, counting: bool = False) -> Any:
        """The errand's result, or a failed `Measurement` if it raised, crashed or hung."""
        process = self._counter if counting else self._timer
        assert process, "the settings do not ask for counting"
        try:
            process.send(errand)
            return process.receive()
        except Ended as death:
            return self._post_mortem(str(death), process.bury(), errand.timeout)

    def _time(self, job: Job) -> Iterator[Measurement]:
        about_task: dict[str, Any] = {}
        done, is_sent = 0, False
        while done < len(job.rules):
            try:
                if not is_sent:
                    is_sent = True
                    self._timer.send(dataclasses.replace(job, rules=job.rules[done:]) if done else job)
                answer = self._timer.receive()
            except Ended as death:
                if self.is_stopped:
                    return
                answer, is_sent = self._post_mortem(str(death), self._timer.bury()), False
            if isinstance(answer, dict):
                about_task = answer
            else:
                answer.row |= about_task
                done += 1
                yield answer

    def _count(self, counter: _Process, job: Job, measurement: Measurement) -> None:
        try:
            counter.send(job)
            answer = counter.receive()
        except Ended as death:
            answer = self._post_mortem(str(death), counter.bury()).row["message"]
        if isinstance(answer, str):
            measurement.row["message"] = f"{measurement.row['message']} Flops not counted: {answer}".strip()
        else:
            measurement.set_flops(*answer)

    def _post_mortem(self, last_words: str, status: int, timeout: float | None = None) -> Measurement:
        frames = re.findall(r'File "(.+)", line (\d+)', last_words)
        where = next((f" ({file}, line {line})" for file, line in frames if _is_users_file(file)), "")
        if last_words.startswith("Timeout"):
            limit = timeout or self._timeout
            return Measurement.failure(f"It passed the time-out of {limit:g} s{where}.", "timeout")
        if status >= 0:
            return Measurement.failure(f"The worker exited with status {status}{where}.")
        hint = " It may have run out of memory." if -status == signal.SIGKILL else ""
        cause = f"signal {-status}, {signal.strsignal(-status)}"
        return Measurement.failure(f"The worker crashed: {cause}{where}.{hint}")

    def stop(self) -> None:
        """Kill the processes at once. Any thread may call this."""
        self.is_stopped = True
        for process in filter(None, (self._timer, self._counter)):
            process.kill()

    def close(self) -> None:
        """Stop, and release the pipes. Only the thread that runs jobs may call this."""
        self.stop()
        for process in filter(None, (self._timer, self._counter)):
            process.bury()


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    """Kill a worker, and any processes that a rule has started."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()


def _is_users_file(file: str) -> bool:
    return not file.startswith("<") and is_users(file)
