"""Doing a sweep's jobs in this process, and answering."""

import contextlib
import errno
import faulthandler
import functools
import gc
import time
from collections.abc import Iterator
from typing import IO, Any

from algorithms.contract import Rule
from algorithms.sources import explain
from harness.measuring import observation
from harness.measuring.compilation import compiler, on_cache_miss
from harness.measuring.measure import MEASUREMENT_VERSION, describe, measure, recover
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.measuring.trial import import_requirements, warm_up
from harness.sweeps.workers.hashing import rules_hash
from harness.sweeps.workers.protocol import NOTHING, Compiling, Job, Settings, TaskReady, send

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_TASKS_KEPT = 16
"""Of problems whose data are the same for every seed: as many as a suite has."""
_SHORTEST_ALARM = 1e-3
"""`faulthandler` refuses a time that is not positive."""


def version() -> tuple[int, str]:
    """What two copies of learnbench must share for their runs to be alike."""
    return MEASUREMENT_VERSION, rules_hash()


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
            faulthandler.dump_traceback_later(max(self._left, _SHORTEST_ALARM), file=self._pipe, exit=True)


class Worker:
    """A sweep's rules and problems, as this process has unpacked them. Each action of a `Job` is a method."""

    def __init__(self, settings: Settings, pipe: IO[bytes]) -> None:
        self._pipe, self._watchdog = pipe, _Watchdog(settings.timeout, pipe)
        self._entry = functools.cache(settings.payload.unpack)
        self._shared_task = functools.lru_cache(_TASKS_KEPT)(lambda index: self._entry(index).task(0))
        self._task: Any = None
        self._task_of: tuple[int, int] | None = None
        self._is_announced, self._compiled_before = False, 0.0

    def announce_again(self) -> None:
        """Have the next job announce its task, even if it is the last one's."""
        self._is_announced = False

    def close(self) -> None:
        """Let go of the sweep's data."""
        self._entry.cache_clear()
        self._shared_task.cache_clear()
        self._task = None

    def do(self, job: Job) -> None:
        """Send the job's result or its failure. A full disk is neither, and is raised."""
        context, is_blamed = "The problem could not be made. ", False
        try:
            if job.problem != NOTHING:
                self.prepare_task(job)
            context, self._compiled_before = "", compiler.totals.seconds
            if rule := job.rule != NOTHING and self._entry(job.rule):
                import_requirements(rule)
            is_blamed = True
            send(self._pipe, getattr(self, job.action)(rule, self._task, job))
        except BaseException as error:
            if isinstance(error, OSError) and error.errno in _DISK_FULL:
                raise OSError("The disk is full. Make room, and the same command does the rest.") from None
            is_blamed &= not isinstance(error, MemoryError)
            send(self._pipe, Measurement.failure(context + _explain(error), is_blamed=is_blamed))

    def prepare_task(self, job: Job) -> None:
        """Make the job's task, unless it is the last one's, and announce it."""
        if self._task_of != (job.problem, job.seed):
            self._task = self._task_of = None
            problem = self._entry(job.problem)
            task = problem.task(job.seed) if problem.seeded else self._shared_task(job.problem)
            task.prepare()
            if job.data_hash and self.observe(None, task, job) != job.data_hash:
                raise ValueError(
                    f"{problem.name} made other data for seed {job.seed} than when the sweep began, so rules "
                    "would not get the same. Draw all its random numbers from rng, and keep the files that "
                    "it reads the same, on every machine, until the sweep ends."
                )
            self._task, self._is_announced = task, False
            self._task_of = None if job.action == "observe" else (job.problem, job.seed)
        if not self._is_announced:
            send(self._pipe, TaskReady(describe(self._task, job.epochs)))
            self._is_announced = True

    def observe(self, _: Any, task: Task, job: Job) -> str:
        """A hash of the data that the problem made."""
        return observation.data_hash(task, job.seed, 1 if job.seconds and task.is_steady else job.epochs)

    def probe(self, _: Any, task: Task, job: Job) -> str:
        """A hash of what the problem's own measures give."""
        with self._watchdog.watching():
            return observation.measures_hash(task, job.seed)

    def measure(self, rule: Rule, task: Task, job: Job) -> Measurement:
        opened = job.journal.open("wb") if job.journal else contextlib.nullcontext()
        with opened as journal, self._watchdog.watching():
            if warm_up(rule, task, job.seed):
                gc.freeze()  # so that no collection on the clock has all of Numba to go through
            budget = job.epochs, job.checkpoints, job.seconds, job.until
            run = measure(rule, task, job.seed, *budget, journal, self._watchdog.restart)
        run.row["compile_seconds"] = compiler.totals.seconds - self._compiled_before
        return run

    replay = measure

    def warm(self, rule: Rule, task: Task, job: Job) -> Measurement:
        """Load or compile what a run needs, by doing its very start.

        A sweep's own first checkpoint may be its last, or late enough to have the cost of a call measured.
        """
        with on_cache_miss(lambda: send(self._pipe, Compiling())):
            return self.measure(rule, task, job._replace(checkpoints=None, until=1))

    def recover(self, rule: Rule, task: Task, job: Job) -> Measurement:
        """The curve so far of a run that timed out."""
        assert job.journal
        with job.journal.open("rb") as journal, self._watchdog.watching():
            return recover(rule, task, job.seed, journal)

    def count(self, rule: Rule, task: Task, job: Job) -> Any:
        """The samples and measured flops at each checkpoint, or a failure that says why there are none."""
        from harness.measuring.flops.counting import Unseen, counts_of

        try:
            return counts_of(rule, task, job.seed, job.epochs, job.checkpoints)[:2]
        except Unseen as reason:
            return Measurement.failure(str(reason))

    def call(self, rule: Rule, _: Any, job: Job) -> Any:
        assert job.function
        with self._watchdog.watching():
            return job.function(rule)


def _explain(error: BaseException) -> str:
    try:
        return explain(error)
    except Exception:  # its text itself may raise
        return type(error).__name__
