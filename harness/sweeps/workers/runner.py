"""Doing jobs in a worker process, so that a crash or a time-out costs one run and no more."""

import contextlib
import re
import signal
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from algorithms.sources import is_users
from harness.measuring.measurement import Measurement
from harness.sweeps.workers import pool
from harness.sweeps.workers.protocol import Compiling, Died, Job, Settings, TaskReady

_WINDOWS_CRASHES = 0xC0000000
"""Exit statuses from here up are Windows' codes for a crash."""
_CRASHES = {getattr(signal, f"SIG{name}", 0) for name in ("SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP", "SYS")}
"""The signals that code brings on itself. Any other came from outside."""


class Runner:
    """One worker, with a second for counting flops if that is asked for. Each starts when first needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.is_stopped = settings, False
        self.on_compiling: Callable[[], Any] = lambda: None
        self._workers: dict[bool, pool.Process] = {}
        """By whether it counts flops."""
        self._scratch = tempfile.TemporaryDirectory(prefix="learnbench-") if settings.timeout else None

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
        """Each job with its answer, in order."""
        if self._scratch:
            jobs = [job._replace(journal=Path(self._scratch.name, "journal")) for job in jobs]
        if not self._settings.count_flops:
            yield from self.answers(jobs)
            return
        for each in jobs:  # one at a time, since counting would disturb the timing
            for job, answer in self.answers([each]):
                if job.action == "measure" and answer.lacks_flops():
                    self._count(job, answer)
                if not self.is_stopped:
                    yield job, answer

    def answers(self, jobs: Sequence[Job], counting: bool = False) -> Iterator[tuple[Job, Any]]:
        """The worker gets all the jobs at once, so that it never waits. A job that breaks gets a failure."""
        left, must_send, was_interrupted = deque(jobs), True, False
        task_columns: dict[tuple[int, int], dict[str, Any]] = {}
        while left and not self.is_stopped:
            job = left[0]
            try:
                if must_send:
                    self._worker(counting).send(list(left))
                answer, must_send = self._workers[counting].receive(), False
            except Died as death:
                (report, status), must_send = death.args, True
                if self.is_stopped or (_is_from_outside(status) and not was_interrupted):
                    was_interrupted = True
                    continue
                answer = self._failure(job, report, status, (job.problem, job.seed) in task_columns)
            if isinstance(answer, Compiling):
                self.on_compiling()
                continue
            if isinstance(answer, TaskReady):
                task_columns[job.problem, job.seed] = answer.columns
                continue
            if isinstance(answer, Measurement):
                answer.row = task_columns.get((job.problem, job.seed), {}) | answer.row
            was_interrupted = False
            yield left.popleft(), answer

    def _worker(self, counting: bool) -> pool.Process:
        if counting not in self._workers or self._workers[counting].status is not None:
            self._workers[counting] = pool.connect(self._settings, counting)
        if self.is_stopped:  # while it was starting
            self._workers[counting].kill()
        return self._workers[counting]

    def _count(self, job: Job, run: Measurement) -> None:
        # Counting is slower, so under a budget in seconds it is given the samples that the time paid for.
        epochs = run.row["samples"] / run.row["rows"] if job.seconds else job.epochs
        for _, answer in self.answers([job._replace(action="count", epochs=epochs, data_hash="")], True):
            if isinstance(answer, Measurement):
                run.add_message(f"Flops not counted: {answer.row['message']}")
            else:
                run.set_flops(*answer)

    def _failure(self, job: Job, report: str, status: int, had_task: bool) -> Measurement:
        frames = re.findall(r'File "([^<].*)", line (\d+)', report)
        where = next((f" ({file}, line {line})" for file, line in frames if is_users(file)), "")
        if re.search(r"^Timeout \(", report, re.MULTILINE):
            return self._timed_out(job, f"It passed the time-out of {self._settings.timeout:g} s{where}.")
        if status >= _WINDOWS_CRASHES:
            message = f"The worker crashed: Windows error 0x{status:X}{where}."
        elif status >= 0:
            message = f"The worker exited with status {status}{where}."
        elif not _is_from_outside(status):
            message = f"The worker crashed: signal {-status}, {signal.strsignal(-status)}{where}."
        elif -status == signal.SIGKILL:
            return Measurement.failure(
                "The worker was killed twice in this run. It may need too much memory."
            )
        else:
            raise InterruptedError(
                f"Signal {-status} keeps ending the workers. The same command does the runs that are left."
            )
        return Measurement.failure(message, is_blamed=had_task)

    def _timed_out(self, job: Job, message: str) -> Measurement:
        """With the run's curve so far, which the next process scores."""
        run = Measurement.failure(message, "timeout")
        if job.action in ("measure", "replay"):
            for _, found in self.answers([job._replace(action="recover")]):
                run.curve_columns, run.curves = found.curve_columns, found.curves
        return run

    def stop(self) -> None:
        """Kill the workers at once. Any thread may call this."""
        self.is_stopped = True
        for worker in list(self._workers.values()):
            worker.kill()

    def close(self, keep: bool = False) -> None:
        """End the workers, or `keep` the idle one for a later sweep. Any job must have been stopped."""
        worker = self._workers.get(False)
        if keep and worker and worker.status is None and not self.is_stopped:
            with contextlib.suppress(Died):
                worker.send(None)
                if worker.receive():
                    pool.keep(self._workers.pop(False))
        for worker in list(self._workers.values()):
            worker.end()
        if self._scratch:
            self._scratch.cleanup()


def _is_from_outside(status: int) -> bool:
    return status < 0 and -status not in _CRASHES
