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
from pathlib import Path
from typing import IO, NoReturn

import numpy as np
import psutil
from algorithms.kernels.numba_internals import load_numba

from harness.measuring import busy
from harness.sweeps.workers import pool
from harness.sweeps.workers.protocol import NOTHING, Died, Job, Settings, TaskReady, receive, send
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
    _report_crashes_to(answers)
    if sys.platform != "win32":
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


def _report_crashes_to(answers: IO[bytes]) -> None:
    faulthandler.enable(answers, all_threads=False)
    if sys.platform != "win32":  # a fork must not hold the pipe open after this process dies
        os.register_at_fork(after_in_child=lambda: os.dup2(0, answers.fileno()))


def _serve_sweep(requests: IO[bytes], answers: IO[bytes], own_version: tuple[int, str]) -> None:
    environment, folder, cores, settings, counts_flops, is_child = receive(requests)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    if cores:
        psutil.Process().cpu_affinity(cores)
    send(answers, own_version)
    if is_child:
        _serve_as_child(settings, requests, answers)
    worker, children = Worker(settings, answers), _Children(settings, counts_flops, answers)
    while (jobs := receive(requests)) is not None:
        worker.announce_again()
        try:
            for job in jobs:
                (worker.do if children.key(job) is None else children.do)(job)
        except (Died, OSError) as error:
            send(answers, error)
    worker.close()
    children.close()


def _serve_as_child(settings: Settings, requests: IO[bytes], answers: IO[bytes]) -> None:
    settings.payload.install()
    worker = Worker(settings, answers)
    while True:
        job = receive(requests)
        worker.announce_again()
        try:
            worker.do(job)
        except OSError as error:
            send(answers, error)


class _Children:
    """The processes in which a sweep runs users' code."""

    def __init__(self, settings: Settings, counts_flops: bool, answers: IO[bytes]) -> None:
        self._settings, self._counts_flops, self._answers = settings, counts_flops, answers
        self._processes: dict[int | None, pool.Process] = {}

    def key(self, job: Job) -> int | None:
        """Which child the job is for, if any."""
        entries = self._settings.payload.entries
        rule, problem = (0 if index == NOTHING else entries[index].owner for index in (job.rule, job.problem))
        return rule if rule or problem else None

    def do(self, job: Job) -> None:
        """Have the child do the job, and pass on what it says."""
        child = self._processes.get(key := self.key(job))
        if child is None or child.status is not None:
            child = self._processes[key] = self._start()
        child.send(job)
        while isinstance(answer := child.receive(), TaskReady):
            send(self._answers, answer)
        send(self._answers, answer)

    def _start(self) -> pool.Process:
        if sys.platform != "linux":
            return pool.connect(self._settings, self._counts_flops, is_child=True)
        for module in self._settings.payload.own_modules:  # here, where the next sweep finds them too
            with contextlib.suppress(ImportError):  # the run that needs it will say why
                importlib.import_module(module)
        gc.freeze()
        (requests, to_child), (from_child, answers) = os.pipe(), os.pipe()
        if not (pid := os.fork()):
            try:
                os.setsid()
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                signal.signal(signal.SIGHUP, signal.SIG_DFL)
                np.random.seed()  # as in a new process
                _report_crashes_to(pipe := os.fdopen(answers, "wb"))
                _serve_as_child(self._settings, os.fdopen(requests, "rb"), pipe)
            finally:
                os._exit(1)
        os.close(requests)
        os.close(answers)
        pipes = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        return pool.Process(pid, *pipes, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

    def close(self) -> None:
        for child in self._processes.values():
            child.end()
        if self._processes and sys.platform != "linux":
            pool.start_early()
