"""One sweep in a worker process: measuring the jobs that arrive, and answering."""

import contextlib
import faulthandler
import functools
import gc
import pickle
import time
from collections.abc import Callable, Iterator
from typing import IO, Any

from algorithms.contract import Rule
from algorithms.sources import explain
from harness.measuring.compilation import compiler
from harness.measuring.interruptions import forget_call_costs
from harness.measuring.measure import Watch, describe, measure, recover
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.measuring.trial import forget_warm_ups, import_requirements, warm_up
from harness.sweeps.workers.isolation import Isolation
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import Call, Job, receive, send

_MESSAGE_END = 1000
"""The characters kept from each end of a long message."""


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
        compiler.on_change = self._pause
        self.restart()
        try:
            yield
        finally:
            self._pause(True)
            compiler.on_change = None

    def restart(self) -> None:
        """Allow the whole time again."""
        if self._timeout is not None:
            self._left = self._timeout
            self._pause(False)

    def _pause(self, paused: bool) -> None:
        if paused:
            faulthandler.cancel_dump_traceback_later()
            self._left -= time.perf_counter() - self._since
        else:
            self._since = time.perf_counter()
            faulthandler.dump_traceback_later(max(self._left, 1e-3), file=self._pipe, exit=True)


class Worker:
    """A sweep's rules and problems, as this process has unpacked them."""

    def __init__(self, payload: Payload, timeout: float | None, requests: IO[bytes], pipe: IO[bytes]) -> None:
        self._payload, self._requests, self._pipe = payload, requests, pipe
        self._watchdog, self._isolation = _Watchdog(timeout, pipe), Isolation()
        self._entries: dict[int, Any] = {}
        self._settings: dict[str, list[Any]] = {}
        """By module, the process's settings as importing it left them."""
        self._shared_task = functools.lru_cache(maxsize=16)(lambda index: self._entries[index].task(0))

    def serve(self, is_counting: bool) -> None:
        """Answer requests until the sweep ends, then let go of its data."""
        forget_warm_ups()  # in a fork, the first touch of each page is slow
        forget_call_costs()
        while (request := receive(self._requests)) is not None:
            if isinstance(request, Call):
                self.call(request)
            else:
                for job in request:
                    (self.count if is_counting else self.measure)(job)
        self._isolation.restore()
        self._shared_task.cache_clear()
        self._entries.clear()

    def _switch_to(self, index: int) -> Any:
        """A rule or problem, with the process set as if nothing but its module had run."""
        if index not in self._entries:
            self._isolation.restore()
            self._entries[index] = entry = self._payload.unpack(index)
            self._settings.setdefault(type(entry).__module__, self._isolation.settings())
        entry = self._entries[index]
        if isinstance(entry, Rule):
            import_requirements(entry)
        if not self._payload.is_built_in:  # learnbench's own rules leave the process as they find it
            self._isolation.restore(self._settings[type(entry).__module__])
        return entry

    def _answer(self, work: Callable[[], Any], failure: Callable[[BaseException], Any]) -> None:
        """Send the work's result, or its failure. If it leaves this process unfit, wait to be killed."""
        try:
            answer = work()
        except BaseException as error:
            answer = failure(error)
        is_unfit = not self._payload.is_built_in and self._isolation.is_broken()
        try:
            send(self._pipe, (answer, is_unfit))
        except pickle.PicklingError as error:
            send(self._pipe, (failure(error), is_unfit))
        if is_unfit:
            receive(self._requests)

    def _task(self, job: Job) -> Task:
        problem = self._switch_to(job.problem)
        task = problem.task(job.seed) if problem.seeded else self._shared_task(job.problem)
        task.prepare()
        return task

    def measure(self, job: Job) -> None:
        """Send what is known of the task, then a measurement for each rule."""
        try:
            task = self._task(job)
            send(self._pipe, (describe(task, job.epochs), False))
        except BaseException as error:
            failure = Measurement.failure(f"The problem could not be made. {_explain(error)}")
            for _ in job.rules:
                self._answer(lambda: failure, _failed)
            return
        for index in job.rules:
            self._answer(functools.partial(self._measure, index, task, job), _failed)

    def _measure(self, index: int, task: Task, job: Job) -> Measurement:
        compiling = compiler.seconds
        rule: Rule = self._switch_to(index)
        opened = job.journal.open("rb" if job.recovers else "wb") if job.journal else contextlib.nullcontext()
        with opened as journal, self._watchdog.watching():
            if journal and job.recovers:
                return recover(rule, task, job.seed, journal)
            if warm_up(rule, task, job.seed):
                gc.freeze()  # so that no collection on the clock has all of Numba to go through
            watch = Watch(journal, self._watchdog.restart)
            measurement = measure(rule, task, job.seed, job.epochs, job.checkpoints, job.seconds, watch)
        measurement.row["compile_seconds"] = compiler.seconds - compiling
        return measurement

    def count(self, job: Job) -> None:
        """Send, for each rule, the samples and measured flops at its checkpoints, or why there are none."""
        for index in job.rules:
            self._answer(
                functools.partial(self._count, index, job), lambda error: str(error) or type(error).__name__
            )

    def _count(self, index: int, job: Job) -> Any:
        from harness.measuring.flops.counting import count_run

        task = self._task(job)
        return count_run(self._switch_to(index), task, job.seed, job.epochs, job.checkpoints)

    def call(self, call: Call) -> None:
        """Send the call's result, or a failure."""

        def work() -> Any:
            with _Watchdog(call.timeout, self._pipe).watching():
                return call.function(self._switch_to(call.rule))

        self._answer(work, _failed)


def _failed(error: BaseException) -> Measurement:
    return Measurement.failure(_explain(error))


def _explain(error: BaseException) -> str:
    """As `explain`, for an error whose text may be endless or may itself raise."""
    try:
        text = explain(error)
    except Exception:
        return type(error).__name__
    return text if len(text) <= 2 * _MESSAGE_END else f"{text[:_MESSAGE_END]} … {text[-_MESSAGE_END:]}"
