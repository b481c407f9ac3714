"""Workers on this machine."""

import contextlib
import functools
import itertools
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from typing import Any, NamedTuple

from harness.origin import describe_machine
from harness.sweeps.workers import pool
from harness.sweeps.workers.protocol import Job, Settings
from harness.sweeps.workers.runner import Runner

PULSE = 0.1
"""The longest that workers stay silent, in seconds, so that finished runs are committed soon."""
_LARGEST_BATCH = 256
"""Enough jobs that a worker hardly ever waits for more."""
_BATCHES_EACH = 16
"""With several workers, so many for each, so that all finish at about the same time."""


class Outcome(NamedTuple):
    """A job's answer, where it was done, and how many workers were in use."""

    job: Job
    answer: Any
    machine: dict[str, str]
    workers: int = 1


class LocalWorkers:
    """They last for all the rounds of a sweep, and so keep what they have compiled."""

    def __init__(self, settings: Settings, count: int) -> None:
        self._settings, self._runners = settings, [Runner(settings) for _ in range(count)]

    def warm_up(self, jobs: list[Job], meanwhile: Callable[[], None]) -> list[tuple[Job, Any]]:
        """Do jobs that are on no run's clock, and so may share the machine.

        If they have to compile, a spare worker fills the kernel cache from the other end of the list.
        """
        first, spare = self._runners[0], Runner(self._settings)
        with contextlib.closing(spare), futures.ThreadPoolExecutor(2) as threads:
            if len(pool.cores()) > 1:
                first.on_compiling = functools.cache(lambda: threads.submit(list, spare.run(jobs[:0:-1])))
            answers = threads.submit(lambda: list(first.run(jobs)))
            try:
                meanwhile()
                while not answers.done():  # an endless wait would not hear Ctrl-C on Windows
                    futures.wait([answers], PULSE)
                return answers.result()
            finally:
                for runner in [spare] if answers.done() else [spare, first]:
                    runner.stop()

    def run(self, jobs: Iterator[Job], count: int) -> Generator[Outcome | None, None, None]:
        """Each of so many jobs as it ends, and None while there is nothing new. Closing early kills them."""
        runners, machine = self._runners[:count], describe_machine()
        size = count // (_BATCHES_EACH * len(runners)) if len(runners) > 1 else count
        size = min(max(size, 1), _LARGEST_BATCH)
        outcomes: queue.SimpleQueue[Outcome | BaseException] = queue.SimpleQueue()
        taking = threading.Lock()

        def next_batch() -> list[Job]:
            with taking:
                return list(itertools.islice(jobs, size))

        def serve(runner: Runner) -> None:
            try:
                while not runner.is_stopped and (batch := next_batch()):
                    for job, answer in runner.run(batch):
                        outcomes.put(Outcome(job, answer, machine, len(runners)))
            except BaseException as error:
                outcomes.put(error)

        for runner in runners:
            threading.Thread(target=serve, args=(runner,), daemon=True).start()
        try:
            while count:
                try:
                    outcome = outcomes.get(timeout=PULSE)
                except queue.Empty:
                    outcome = None
                if isinstance(outcome, BaseException):
                    raise outcome
                count -= outcome is not None
                yield outcome
        finally:
            for runner in runners if count else ():
                runner.stop()

    def close(self) -> None:
        """Leave the workers for a later sweep, unless they were stopped."""
        for runner in self._runners:
            runner.close(keep=True)
