"""Waiting for other processes."""

import contextlib
import time

import psutil


def wait_until(condition):
    deadline = time.monotonic() + 120  # only so that a fault does not hang the suite
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_until_gone(*pids):
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            wait_until(lambda pid=pid: psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
