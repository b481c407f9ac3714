"""A worker's life: one sweep after another, with nothing that a user's code did in one left for the next.

A sweep of learnbench's own rules and problems runs in this process. On Linux any other runs in a fork of it,
which ends with the sweep. Elsewhere it runs here, and this process is then replaced.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import psutil
from numba.core.registry import cpu_target

from harness.sweeps.workers.descendants import in_fork
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.process import Worker
from harness.sweeps.workers.protocol import Disconnected, receive, send

_DEPENDENCIES = ("algorithms", "harness", "numba", "numpy", "pandas", "scipy", "sklearn")
"""Packages that are known to change nothing that a rule could notice by being imported."""
_MOST_IDLE_BYTES = 500e6


def main(idle_seconds: float) -> None:
    """Serve sweeps until standard input closes, or none has come for that long."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)  # what a rule prints is shown, and stays out of the answers
    sys.stdout = sys.stderr  # which takes any character, and writes each line at once
    faulthandler.enable(answers, all_threads=False)
    cpu_target.target_context.refresh()  # Numba's own imports, which its first kernel would wait for
    gc.freeze()
    gc.enable()
    with contextlib.suppress(Disconnected, OSError):
        while True:
            # Windows cannot delete a folder that a process is in.
            with contextlib.chdir(Path.cwd().anchor) if sys.platform == "win32" else contextlib.nullcontext():
                faulthandler.dump_traceback_later(idle_seconds, file=nowhere, exit=True)
                requests.peek()
                faulthandler.cancel_dump_traceback_later()
            _serve_sweep(requests, answers, nowhere)
    os._exit(0)


def _serve_sweep(requests: IO[bytes], answers: IO[bytes], nowhere: int) -> None:
    payload: Payload
    environment, payload, timeout, is_counting = receive(requests)
    send(answers, (None, False))
    os.environ.clear()
    os.environ.update(environment)

    def serve() -> None:
        with payload.installed():
            Worker(payload, timeout, requests, answers).serve(is_counting)

    def serve_users() -> list[str]:
        """Give the dependencies that were imported, which the next fork may as well start with."""
        if sys.platform != "win32":  # a rule's child must not hold the pipe open after this process dies
            os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, answers.fileno()))
        np.random.seed()
        before = set(sys.modules)
        with contextlib.suppress(Disconnected, OSError):
            serve()
            return [name for name in list(sys.modules) if name not in before and _is_dependency(name)]
        os._exit(0)

    is_fit, imported = True, []
    if payload.is_built_in:
        serve()
    elif sys.platform == "linux":
        _import(payload.own_modules)
        imported = in_fork(serve_users)
    else:
        serve_users()
        is_fit = False
    payload.entries.clear()
    send(answers, (None, not is_fit or psutil.Process().memory_info().rss > _MOST_IDLE_BYTES))
    _import(imported)


def _is_dependency(module: str) -> bool:
    return module.partition(".")[0] in _DEPENDENCIES


def _import(modules: Iterable[str]) -> None:
    for module in filter(_is_dependency, modules):
        with contextlib.suppress(Exception):  # the run that needs it will say why
            importlib.import_module(module)
    gc.freeze()
