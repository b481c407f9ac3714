"""Workers on a Dask cluster. Dask only schedules the jobs: an ordinary runner does them there."""

import contextlib
import itertools
import logging
import pickle
import queue
import threading
import uuid
import warnings
from collections.abc import Generator, Iterator
from typing import Any

from harness.measuring.measurement import Measurement
from harness.origin import describe_machine
from harness.sweeps.workers.local import PULSE, Outcome
from harness.sweeps.workers.protocol import Job, Settings
from harness.sweeps.workers.runner import Runner

CONNECT_SECONDS = 10
_TASKS_AHEAD = 4
"""For each worker, so that none waits for the next."""

_lock = threading.Lock()
_runners: dict[int, tuple[str, Runner]] = {}
"""By thread, its latest sweep and that sweep's runner."""
_ended: set[str] = set()


def _run_jobs(sweep: str, settings: bytes, jobs: list[Job]) -> list[Outcome]:
    """On a Dask worker: do the jobs with this thread's runner."""
    with _lock:
        if sweep in _ended:
            return []
        latest, runner = _runners.get(thread := threading.get_ident(), ("", None))
        if latest != sweep:
            if runner:  # its client has been killed, or shares the cluster
                runner.close(keep=True)
            _runners[thread] = sweep, Runner(pickle.loads(settings))
        runner = _runners[thread][1]
    return [Outcome(*run, describe_machine()) for run in runner.run(jobs)]


def _end_sweep(sweep: str) -> None:
    """On a Dask worker: kill the sweep's processes, even in mid-run."""
    with _lock:
        _ended.add(sweep)
        ended = [_runners.pop(thread)[1] for thread in list(_runners) if _runners[thread][0] == sweep]
    for runner in ended:
        runner.stop()
        runner.close()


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


class ClusterWorkers:
    """As `LocalWorkers`. Jobs whose Dask worker dies are done again on another."""

    def __init__(self, settings: Settings, client: Any) -> None:
        self._client, self._sweep = client, uuid.uuid4().hex
        self._running: dict[Any, list[Job]] = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task, unlike scattered data, it outlives any worker.
            self._settings = client.submit(bytes, pickle.dumps(settings), key=f"learnbench-{self._sweep}")

    def run(self, jobs: Iterator[Job], count: int) -> Generator[Outcome | None, None, None]:
        """The jobs of one problem and seed go together, so that runs that are compared share a machine."""
        client, running = self._client, self._running
        batches = (list(batch) for _, batch in itertools.groupby(jobs, lambda job: (job.problem, job.seed)))
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # Jobs are submitted even to no workers, since they are what makes an adaptive cluster start some.
        if not (most := sum(client.nthreads().values())):
            logging.getLogger("learnbench").warning("Waiting for a worker to join the cluster.")
        while True:
            for batch in itertools.islice(batches, _TASKS_AHEAD * (most + 1) - len(running)):
                future = client.submit(_run_jobs, self._sweep, self._settings, batch, pure=False)
                running[future] = batch
                future.add_done_callback(ended.put)
            if not running:
                return
            try:
                future = ended.get(timeout=PULSE)
            except queue.Empty:
                future = None
            most = max(most, sum(client.nthreads().values()), 1)
            if future is None:
                yield None
            else:
                yield from (each._replace(workers=most) for each in _outcomes(future, running.pop(future)))

    def close(self) -> None:
        """End the sweep's processes on every worker."""
        with contextlib.suppress(Exception):  # the scheduler may be what has gone
            self._client.cancel(list(self._running))
            self._client.run(_end_sweep, self._sweep, on_error="ignore")


def _outcomes(future: Any, jobs: list[Job]) -> list[Outcome]:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        failure = Measurement.failure("Every Dask worker that took this run died.")
        return [Outcome(job, failure, describe_machine()) for job in jobs]
    except Exception as error:
        raise ConnectionError(
            f"The cluster could not do a job ({error!r}). Check that the scheduler is up, and that this "
            "version of learnbench is installed on every worker."
        ) from error
