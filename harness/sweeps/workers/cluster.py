"""Workers on a Dask cluster. Dask only schedules each job: an ordinary runner does it there."""

import contextlib
import dataclasses
import itertools
import logging
import pickle
import queue
import threading
import uuid
import warnings
from collections.abc import Iterator
from typing import Any

from harness.measuring.measurement import Measurement
from harness.origin import describe_machine
from harness.sweeps.workers.local import PULSE, Outcome
from harness.sweeps.workers.protocol import Job
from harness.sweeps.workers.runner import Runner, Settings

CONNECT_SECONDS = 10
_IDLE_SECONDS = 60
"""A runner with nothing to do for this long is closed, in case its client has been killed."""

_lock = threading.Lock()
_idle: dict[tuple[str, int], tuple[Runner, threading.Timer]] = {}
_busy: dict[tuple[str, int], Runner] = {}
_ended: set[str] = set()


def _run_job(sweep: str, settings: bytes, job: Job) -> list[Outcome]:
    """On a Dask worker: do a job with this thread's runner."""
    key = sweep, threading.get_ident()
    with _lock:
        if sweep in _ended:
            return []
        runner, timer = _idle.pop(key, None) or (Runner(pickle.loads(settings)), None)
        _busy[key] = runner
    if timer:
        timer.cancel()
    try:
        return [Outcome(*run, describe_machine()) for run in runner.run([job])]
    finally:
        timer = threading.Timer(0 if runner.is_stopped else _IDLE_SECONDS, _close_idle, [key])
        timer.daemon = True
        with _lock:
            _idle[key] = _busy.pop(key), timer
        timer.start()


def _close_idle(key: tuple[str, int]) -> None:
    with _lock:
        runner, timer = _idle.pop(key, (None, None))
    if runner and timer:
        timer.cancel()
        runner.close()


def _end_sweep(sweep: str) -> None:
    """On a Dask worker: kill the sweep's processes, even in mid-run."""
    with _lock:
        _ended.add(sweep)
        busy, idle = dict(_busy), list(_idle)
    for key, runner in busy.items():
        if key[0] == sweep:
            runner.stop()
    for key in idle:
        if key[0] == sweep:
            _close_idle(key)


@contextlib.contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address, closed afterwards; or the caller's own client."""
    if not isinstance(scheduler, str):
        if not hasattr(scheduler, "submit"):
            raise ValueError(f"scheduler must be an address or a distributed.Client, not {scheduler!r}.")
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('A scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at '{scheduler}': {error}") from None
    with client:
        yield client


def _count_workers(client: Any) -> int:
    """The runs that the cluster does at once."""
    return sum(client.nthreads().values())


def run_on_cluster(jobs: Iterator[Job], settings: Settings, client: Any) -> Iterator[Outcome | None]:
    """As `run_locally`. A job whose Dask worker dies is done again on another."""
    sweep = uuid.uuid4().hex
    running: dict[Any, Job] = {}
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, unlike scattered data, it outlives any worker.
        payload = client.submit(bytes, pickle.dumps(settings), key=f"learnbench-payload-{sweep}")
    # Jobs are submitted even to no workers, since they are what makes an adaptive cluster start its workers.
    if not (most := _count_workers(client)):
        logging.getLogger("learnbench").warning("Waiting for a worker to join the cluster.")
    try:
        while True:
            for job in itertools.islice(jobs, 4 * most + 4 - len(running)):
                future = client.submit(_run_job, sweep, payload, job, pure=False)
                running[future] = job
                future.add_done_callback(ended.put)
            if not running:
                return
            try:
                future = ended.get(timeout=PULSE)
            except queue.Empty:
                future = None
            most = max(most, _count_workers(client), 1)
            if future is None:
                yield None
            else:
                for outcome in _outcomes(future, running.pop(future)):
                    yield dataclasses.replace(outcome, workers=most)
    finally:
        with contextlib.suppress(Exception):  # the scheduler may be what has gone
            client.cancel(list(running))
            client.run(_end_sweep, sweep, on_error="ignore")


def _outcomes(future: Any, job: Job) -> list[Outcome]:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        failure = Measurement.failure("Every Dask worker that took this run died.")
        return [Outcome(job, rule, failure, describe_machine()) for rule in job.rules]
    except Exception as error:
        raise ConnectionError(
            f"The cluster could not do a job ({error!r}). Check that the scheduler is up, and that this "
            "version of learnbench is installed on every worker."
        ) from error
