"""A worker's life: one sweep after another.

The worker runs only learnbench's own code, and so can be kept. Each of a user's rules gets a child process,
which ends with the sweep, and the built-in rules share one for users' problems. On Linux a child is a fork.
"""

import contextlib
import ctypes
import faulthandler
import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, NoReturn

import numpy as np
import psutil

from algorithms.kernels.numba_internals import load_numba
from harness.measuring import busy
from harness.measuring.call_cost import forget_call_costs
from harness.measuring.trial import forget_warm_ups
from harness.sweeps.workers import pool
from harness.sweeps.workers.protocol import NOTHING, Compiling, Died, Job, Settings, TaskReady, receive, send
from harness.sweeps.workers.worker import Worker, version

_PR_SET_PDEATHSIG = 1
_MOST_IDLE_BYTES = 500e6
"""A worker that holds more after a sweep is not worth keeping."""


def main(parent: int, idle_seconds: float) -> None:
    """Serve sweeps until standard input closes, or none has come for that long."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(2, 1)  # what a rule prints is shown, and stays out of the answers
    sys.stdout = sys.stderr  # which takes any character, and writes each line at once
    faulthandler.enable(answers, all_threads=False)
    if sys.platform != "win32":
        # A fork must not hold the pipe open after this process dies.
        os.register_at_fork(after_in_child=lambda: os.dup2(0, answers.fileno()))
        signal.signal(signal.SIGCONT, lambda number, _: busy.suspensions.append(number))
    if sys.platform == "linux":  # the signal also comes when only the thread that started this one ends
        signal.signal(signal.SIGHUP, lambda *_: os.getppid() == parent or _exit())
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGHUP)
    own_version = version()
    load_numba()
    gc.freeze()
    gc.enable()
    with contextlib.suppress(EOFError, OSError):
        while True:
            os.chdir(Path(sys.executable).anchor)  # Windows cannot delete a folder that a process is in
            faulthandler.dump_traceback_later(idle_seconds, file=0, exit=True)
            requests.peek()
            faulthandler.cancel_dump_traceback_later()
            _serve_sweep(requests, answers, own_version)
            send(answers, psutil.Process().memory_info().rss < _MOST_IDLE_BYTES)
    _exit()


def _exit() -> NoReturn:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()
    os._exit(0)


def _serve_sweep(requests: IO[bytes], answers: IO[bytes], own_version: tuple[int, str]) -> None:
    environment, folder, cores, settings, counts_flops, is_child = receive(requests)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    if hasattr(psutil.Process, "cpu_affinity"):
        psutil.Process().cpu_affinity(cores)
    send(answers, own_version)
    server = _Server(settings, counts_flops, requests, answers)
    if is_child:
        server.serve_as_child()
    else:
        server.serve()


class _Server:
    """One sweep in a worker, or in one of its children."""

    def __init__(
        self, settings: Settings, counts_flops: bool, requests: IO[bytes], answers: IO[bytes]
    ) -> None:
        self._settings, self._counts_flops = settings, counts_flops
        self._requests, self._answers = requests, answers
        self._worker = Worker(settings, answers)
        self._children: dict[int, pool.Process] = {}

    def serve(self) -> None:
        """Do the jobs that run none of a user's code, and hand the others to children."""
        self._serve(lambda job: self._delegate(job) if any(self._owners(job)) else self._worker.do(job))
        self._worker.close()
        self._settings.payload.entries.clear()
        for child in self._children.values():
            child.end()
        if self._children and sys.platform != "linux":
            pool.start_early()

    def serve_as_child(self) -> None:
        self._settings.payload.install()
        self._serve(self._worker.do)

    def _serve(self, do: Callable[[Job], None]) -> None:
        forget_warm_ups()  # in a fork, the first touch of each page is slow
        forget_call_costs()
        while (jobs := receive(self._requests)) is not None:
            self._worker.announce_again()
            try:
                for job in jobs:
                    do(job)
            except (Died, OSError) as error:
                send(self._answers, error)

    def _owners(self, job: Job) -> list[int]:
        entries = self._settings.payload.entries
        return [0 if index == NOTHING else entries[index].owner for index in (job.rule, job.problem)]

    def _delegate(self, job: Job) -> None:
        child = self._children.get(key := self._owners(job)[0])
        if child is None or child.status is not None:
            if sys.platform == "linux":
                child = self._children[key] = self._fork(job)
            else:
                child = self._children[key] = pool.connect(self._settings, self._counts_flops, is_child=True)
        child.send([job])
        while isinstance(answer := child.receive(), TaskReady | Compiling):
            send(self._answers, answer)
        send(self._answers, answer)

    def _fork(self, job: Job) -> pool.Process:
        # What is built in is loaded here, where other children and later sweeps find it too.
        with contextlib.suppress(Exception):  # the job will say why
            for module in self._settings.payload.own_modules:
                importlib.import_module(module)
            if job.problem != NOTHING and not self._owners(job)[1]:
                self._worker.prepare_task(job)
        gc.freeze()
        (requests, to_child), (from_child, answers) = os.pipe(), os.pipe()
        if not (pid := os.fork()):
            try:
                os.setsid()
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                signal.signal(signal.SIGHUP, signal.SIG_DFL)
                for new, old in ((requests, self._requests), (answers, self._answers)):
                    os.dup2(new, old.fileno(), inheritable=False)
                    os.close(new)
                np.random.seed()  # as in a new process
                self.serve_as_child()
            finally:
                os._exit(1)
        os.close(requests)
        os.close(answers)
        pipes = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        return pool.Process(pid, *pipes, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
