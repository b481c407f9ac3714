"""The worker process. It measures the jobs that arrive on standard input, and answers on standard output."""

import contextlib
import ctypes
import faulthandler
import functools
import gc
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import IO, Any

from algorithms.contract import Rule
from algorithms.sources import explain
from harness.measuring.compilation import compiler
from harness.measuring.measure import describe, measure
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.measuring.trial import import_requirements, warm_up
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import Ended, Errand, Job, receive, send


class _Watchdog:
    """Ends this process when a run passes its time-out, whatever the run is doing. Compilation is free."""

    def __init__(self, timeout: float | None, pipe: IO[bytes]) -> None:
        self._timeout, self._pipe = timeout, pipe
        self._left = self._since = 0.0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        if self._timeout is None:
            yield
            return
        self._left, compiler.on_change = self._timeout, self._pause
        self._pause(False)
        try:
            yield
        finally:
            self._pause(True)
            compiler.on_change = None

    def _pause(self, paused: bool) -> None:
        if paused:
            faulthandler.cancel_dump_traceback_later()
            self._left -= time.perf_counter() - self._since
        else:
            self._since = time.perf_counter()
            faulthandler.dump_traceback_later(max(self._left, 1e-3), file=self._pipe, exit=True)


class _Worker:
    def __init__(self, payload: Payload, watchdog: _Watchdog, pipe: IO[bytes]) -> None:
        self._watchdog, self._pipe = watchdog, pipe
        self._entry = functools.cache(payload.unpack)
        self._shared_task = functools.lru_cache(maxsize=16)(lambda index: self._entry(index).task(0))

    def _task(self, job: Job) -> Task:
        problem = self._entry(job.problem)
        task = problem.task(job.seed) if problem.seeded else self._shared_task(job.problem)
        task.prepare()
        return task

    def measure(self, job: Job) -> None:
        """Send what is known of the task, then a measurement for each rule."""
        try:
            task = self._task(job)
        except Exception as error:
            for _ in job.rules:
                send(self._pipe, Measurement.failure(f"The problem could not be made. {explain(error)}"))
            return
        send(self._pipe, describe(task, job.epochs))
        for index in job.rules:
            try:
                measurement = self._measure(index, task, job)
            except (Exception, SystemExit) as error:
                measurement = Measurement.failure(explain(error))
            send(self._pipe, measurement)

    def _measure(self, index: int, task: Task, job: Job) -> Measurement:
        compiling = compiler.seconds
        rule: Rule = self._entry(index)
        import_requirements(rule)
        with self._watchdog.watching():
            if warm_up(rule, task, job.seed):
                gc.freeze()  # so that no collection on the clock has all of Numba to go through
        with self._watchdog.watching():
            measurement = measure(rule, task, job.seed, job.epochs, job.checkpoints)
        measurement.row["compile_seconds"] = compiler.seconds - compiling
        return measurement

    def count(self, job: Job) -> None:
        """Send, for each rule, the samples and measured flops at its checkpoints, or why there are none."""
        from harness.measuring.flops.counting import count_run

        for index in job.rules:
            try:
                answer: Any = count_run(
                    self._entry(index), self._task(job), job.seed, job.epochs, job.checkpoints
                )
            except Exception as error:
                answer = str(error) or type(error).__name__
            send(self._pipe, answer)

    def do(self, errand: Errand) -> None:
        """Send the errand's result, or a failure."""
        try:
            with _Watchdog(errand.timeout, self._pipe).watching():
                answer = errand.function(self._entry(errand.rule))
        except (Exception, SystemExit) as error:
            answer = Measurement.failure(explain(error))
        send(self._pipe, answer)


def _die_with_parent() -> None:
    """Elsewhere than on Linux, an orphan ends when its run does and it finds the pipe closed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


def main() -> None:
    """Serve jobs until standard input closes."""
    _die_with_parent()
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a rule prints is shown, and stays out of the answers
    if hasattr(os, "register_at_fork"):  # a rule's child must not hold the pipe open after this process dies
        os.register_at_fork(
            after_in_child=lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), answers.fileno())
        )
    faulthandler.enable(answers, all_threads=False)
    with contextlib.suppress(Ended, BrokenPipeError):
        payload, timeout, is_counting = receive(requests)
        send(answers, None)  # fails if the parent died before this process was tied to it
        payload.install()
        worker = _Worker(payload, _Watchdog(timeout, answers), answers)
        while True:
            if isinstance(request := receive(requests), Errand):
                worker.do(request)
            else:
                (worker.count if is_counting else worker.measure)(request)
    os._exit(0)
