"""Keeping hold of the processes that a rule starts, so that none outlives its run.

This is imported before anything else in a worker, and is kept light.
"""

import contextlib
import ctypes
import mmap
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_JOB_ACCOUNTING, _JOB_LIMITS, _KILL_ON_JOB_CLOSE = 1, 9, 0x2000
_REPORT_BYTES = 1 << 20

_job = ctypes.c_void_p()
"""On Windows, the job object that holds the worker and its descendants."""


def contain(parent: int) -> None:
    """In a new worker: have all its descendants killed when it ends, however it ends."""
    if sys.platform == "linux":
        _fork_from_supervisor(parent)
    elif sys.platform == "win32":
        windows = ctypes.windll.kernel32
        _job.value = windows.CreateJobObjectW(None, None)
        limits = (ctypes.c_uint32 * 36)(
            0, 0, 0, 0, _KILL_ON_JOB_CLOSE
        )  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        windows.SetInformationJobObject(_job, _JOB_LIMITS, limits, ctypes.sizeof(limits))
        windows.AssignProcessToJobObject(_job, ctypes.c_void_p(windows.GetCurrentProcess()))


def has_children() -> bool:
    """In a worker: whether a process that it started is still running."""
    if sys.platform == "win32":
        counts = (ctypes.c_uint32 * 12)()  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
        ctypes.windll.kernel32.QueryInformationJobObject(
            _job, _JOB_ACCOUNTING, counts, ctypes.sizeof(counts), None
        )
        return counts[10] > 1  # ActiveProcesses
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def kill_worker(worker: "subprocess.Popen[bytes]") -> int:
    """In a runner: kill a worker and its descendants, and give its exit status."""
    if sys.platform != "linux" and sys.platform != "win32" and worker.poll() is None:
        _kill_descendants(worker.pid)
    if sys.platform == "linux":
        worker.terminate()  # its supervisor does the rest
    else:
        worker.kill()
    status = worker.wait()
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
    return status


def _kill_descendants(pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()


def in_fork(work: Callable[[], list[str]]) -> list[str]:
    """In a worker on Linux: the words that `work` gives in a fork. If that dies, this process dies alike."""
    with mmap.mmap(-1, _REPORT_BYTES) as report:
        if not (child := _fork()):
            try:
                report.write(" ".join(work()).encode()[: _REPORT_BYTES - 1] + b"\n")
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        if (end := report.find(b"\n")) < 0:
            _exit_alike(status)
        _kill_orphans()
        return report[:end].decode().split()


def _fork() -> int:
    """Fork a child that adopts its own orphaned descendants, and is killed when this process ends."""
    if not (child := os.fork()):
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1)
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return child


def _fork_from_supervisor(parent: int) -> None:
    """Return in a child, which is the worker. This process waits, kills what is left, and ends as it did.

    Both are subreapers, so a process that detaches itself is adopted by the worker, and then by this one.
    """
    prctl, awaited = ctypes.CDLL(None).prctl, {signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    prctl(_PR_SET_PDEATHSIG, signal.SIGHUP)  # it also comes when only the thread that started this ends
    if not (worker := _fork()):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, awaited)
        return
    os.closerange(0, 2)
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        if os.getppid() != parent or signal.sigwait(awaited) == signal.SIGTERM:
            os.kill(worker, signal.SIGKILL)
            ended = os.waitpid(worker, 0)
            break
    _kill_orphans()
    _exit_alike(ended[1])


def _kill_orphans() -> None:
    while has_children():
        _kill_descendants(os.getpid())


def _exit_alike(wait_status: int) -> NoReturn:
    if (status := os.waitstatus_to_exitcode(wait_status)) < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # it would replace the child's core dump
        with contextlib.suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        signal.raise_signal(-status)
    os._exit(status)
