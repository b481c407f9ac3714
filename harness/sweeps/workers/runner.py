"""Doing jobs in a process of their own, so that a crash or a time-out costs one run and no more."""

import dataclasses
import re
import signal
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from algorithms.sources import is_users
from harness.measuring.measurement import Measurement
from harness.sweeps.workers.connection import Connection
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.pool import Launch
from harness.sweeps.workers.protocol import Call, Disconnected, Job

_WINDOWS_CRASHES = 0xC0000000
"""Exit statuses from here up are Windows' codes for a crash."""
_PLENTY, _NO_WAIT, _GATHERING = 4, 1e-4, 5e-3
"""Jobs in hand; the seconds in which an answer that is already there is read; and those of a pause."""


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
        self._timer = Connection((settings.payload, settings.timeout, False), Launch(), is_pooled=True)
        self._scratch = tempfile.TemporaryDirectory(prefix="learnbench-") if settings.timeout else None
        self._counter = None
        if settings.count_flops:
            from harness.measuring.flops.process import PREAMBLE, environment

            launch = Launch(environment(), PREAMBLE)
            self._counter = Connection((settings.payload, None, True), launch, is_pooled=False)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, int, Measurement]]:
        """Each job with each of its rules and the measurement, in order."""
        if not self._counter:
            yield from self._time(jobs)
            return
        for job in jobs:
            for _, rule, measurement in list(self._time([job])):  # counting would disturb the timing
                if measurement.lacks_flops():
                    self._count(self._counter, dataclasses.replace(job, rules=(rule,)), measurement)
                if self.is_stopped:
                    return
                yield job, rule, measurement

    def ask(self, call: Call, counting: bool = False) -> Any:
        """The call's result, or a failed `Measurement` if it raised, crashed or hung."""
        process = self._counter if counting else self._timer
        assert process, "the settings do not ask for counting"
        try:
            process.send(call)
            return process.receive()
        except Disconnected as error:
            return self._failure(str(error), process.close(), call.timeout)

    def _time(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, int, Measurement]]:
        """The worker gets all the jobs at once, so that it never waits between them."""
        if self._scratch:
            jobs = [dataclasses.replace(job, journal=Path(self._scratch.name, "journal")) for job in jobs]
        about_task: dict[str, Any] = {}
        left, done, is_sent = deque(jobs), 0, False
        while left:
            job = left[0]
            try:
                if not (is_sent and self._timer.is_open):
                    is_sent = True
                    self._timer.send([dataclasses.replace(job, rules=job.rules[done:]), *list(left)[1:]])
                answer = self._receive(has_plenty=len(left) > _PLENTY)
            except Disconnected as error:
                if self.is_stopped:
                    return
                answer, is_sent = self._failure(str(error), self._timer.close()), False
                if answer.row["status"] == "timeout" and not job.recovers:
                    self._recover(dataclasses.replace(job, rules=(job.rules[done],), recovers=True), answer)
            if isinstance(answer, dict):
                about_task = answer
                continue
            answer.row = about_task | answer.row
            yield job, job.rules[done], answer
            if (done := done + 1) == len(job.rules):
                left.popleft()
                about_task, done = {}, 0

    def _receive(self, has_plenty: bool) -> Any:
        """The next answer. Those of very short runs are left to gather, as each waking slows the worker."""
        began = time.perf_counter()
        answer = self._timer.receive()
        if has_plenty and _NO_WAIT < time.perf_counter() - began < _GATHERING / 2:
            time.sleep(_GATHERING)
        return answer

    def _recover(self, job: Job, timed_out: Measurement) -> None:
        """Give a run its curve so far, which the next worker scores."""
        for _, _, found in self._time([job]):
            timed_out.curve_columns, timed_out.curves = found.curve_columns, found.curves

    def _count(self, counter: Connection, job: Job, measurement: Measurement) -> None:
        if job.seconds:  # counting is slower, so it is given the samples that the time paid for
            job = dataclasses.replace(job, epochs=measurement.row["samples"] / measurement.row["rows"])
        try:
            counter.send([job])
            answer = counter.receive()
        except Disconnected as error:
            answer = self._failure(str(error), counter.close()).row["message"]
        if isinstance(answer, str):
            measurement.add_message(f"Flops not counted: {answer}")
        else:
            measurement.set_flops(*answer)

    def _failure(self, report: str, status: int, timeout: float | None = None) -> Measurement:
        frames = re.findall(r'File "(.+)", line (\d+)', report)
        where = next((f" ({file}, line {line})" for file, line in frames if _is_users_file(file)), "")
        if re.search(r"^Timeout \(", report, re.MULTILINE):
            limit = timeout or self._timeout
            return Measurement.failure(f"It passed the time-out of {limit:g} s{where}.", "timeout")
        if status >= _WINDOWS_CRASHES:
            return Measurement.failure(f"The worker crashed: Windows error 0x{status:X}{where}.")
        if status >= 0:
            return Measurement.failure(f"The worker exited with status {status}{where}.")
        hint = " It may have run out of memory." if -status == signal.SIGKILL else ""
        cause = f"signal {-status}, {signal.strsignal(-status)}"
        return Measurement.failure(f"The worker crashed: {cause}{where}.{hint}")

    def release(self) -> None:
        """Leave the worker for a later sweep. Only the thread that runs jobs may call this."""
        self._timer.release()

    def stop(self) -> None:
        """Kill the processes at once. Any thread may call this."""
        self.is_stopped = True
        for process in filter(None, (self._timer, self._counter)):
            process.kill()

    def close(self) -> None:
        """Stop, and release the pipes. Only the thread that runs jobs may call this."""
        self.stop()
        for process in filter(None, (self._timer, self._counter)):
            process.close()
        if self._scratch:
            self._scratch.cleanup()


def _is_users_file(file: str) -> bool:
    return not file.startswith("<") and is_users(file)
