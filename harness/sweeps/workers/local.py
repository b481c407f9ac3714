"""Workers on this machine."""

import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.measuring.measurement import Measurement
from harness.origin import describe_machine
from harness.sweeps.workers.protocol import Job
from harness.sweeps.workers.runner import Runner, Settings

PULSE = 0.1
"""The longest that a pool stays silent, in seconds."""


@dataclass(frozen=True)
class Outcome:
    """A finished run: the rule's index in the payload, its job, and where it ran."""

    job: Job
    rule: int
    measurement: Measurement
    machine: dict[str, str]
    workers: int = 1
    """How many were in use."""


def run_locally(batches: Iterator[list[Job]], settings: Settings, workers: int) -> Iterator[Outcome | None]:
    """Each run as it ends, and None while there is nothing new.

    The workers are kept for a later sweep once the batches end. Closing this before then kills them.
    """
    outcomes: queue.SimpleQueue[Any] = queue.SimpleQueue()
    taking, machine = threading.Lock(), describe_machine()

    def next_batch() -> list[Job] | None:
        with taking:
            return next(batches, None)

    def serve(runner: Runner) -> None:
        try:
            while not runner.is_stopped and (jobs := next_batch()):
                for run in runner.run(jobs):
                    outcomes.put(Outcome(*run, machine, len(runners)))
            runner.release()
            outcomes.put(runner)
        except BaseException as error:
            outcomes.put(error)
        finally:
            runner.close()

    runners = [Runner(settings) for _ in range(workers)]
    try:
        for runner in runners:
            threading.Thread(target=serve, args=(runner,), daemon=True).start()
        while workers:
            try:
                item = outcomes.get(timeout=PULSE)
            except queue.Empty:
                item = None
            if isinstance(item, BaseException):
                raise item
            if isinstance(item, Runner):
                workers -= 1
            else:
                yield item
    finally:
        for runner in runners:
            runner.stop()
