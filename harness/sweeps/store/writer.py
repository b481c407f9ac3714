"""Adding a sweep's runs to a store as they end."""

import contextlib
import datetime
import json
import logging
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np

from harness.measuring.measurement import Measurement
from harness.sweeps.store.schema import Cell, connect

_COMMIT_SECONDS = 0.2


class Writer:
    """One sweep's use of a store."""

    def __init__(self, folder: Path, connection: sqlite3.Connection, command: str, notes: str) -> None:
        self.folder, self._connection, self._committed = folder, connection, time.monotonic()
        self.repositories: dict[str, str] = {}
        """The user's own commits, which are kept with each machine's details."""
        self._machines: set[tuple[str, int]] = set()
        started = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S")
        row = started, _encodable(command), _encodable(notes)
        self.sweep = connection.execute("INSERT INTO sweeps VALUES (NULL, ?, ?, ?)", row).lastrowid

    def request(
        self, cell: Cell, seeds: Sequence[int], timeout: float | None, count_flops: bool
    ) -> tuple[int, list[int]]:
        """Record that these runs are wanted. Give the cell's number, and the seeds that need work.

        A sweep may ask for more seeds of a cell later. A run that failed is tried again, as is one that timed
        out if it now has longer, and one with no flops if they are now to be counted.
        """
        execute = self._connection.execute
        key = _encodable(cell.algorithm), _encodable(cell.problem), cell.source, cell.conditions
        row = *key, json.dumps(cell.details), json.dumps(cell.versions._asdict())
        execute("INSERT OR IGNORE INTO cells VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        query = "SELECT id FROM cells WHERE (algorithm, problem, source, conditions) = (?, ?, ?, ?)"
        (number,) = execute(query, key).fetchone()
        request = self.sweep, number, json.dumps(list(seeds)), json.dumps(cell.origin._asdict())
        execute("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", request)
        query = """SELECT seed FROM runs WHERE cell = ? AND status != 'failed'
            AND (status != 'timeout' OR timeout >= ?) AND NOT (needs_count AND ?)"""
        stored = {seed for (seed,) in execute(query, (number, timeout, count_flops))}
        return number, [seed for seed in seeds if seed not in stored]

    def add(
        self,
        cell: int,
        seed: int,
        run: Measurement,
        timeout: float | None,
        count_flops: bool,
        machine: dict[str, str],
        jobs: int,
    ) -> None:
        """Store a run. It is safe once `commit` has been called."""
        name = machine["machine"]
        if (name, jobs) not in self._machines:  # a cluster may grow
            self._machines.add((name, jobs))
            details = (self.sweep, name, jobs, json.dumps(machine | self.repositories))
            self._connection.execute("INSERT OR REPLACE INTO machines VALUES (?, ?, ?, ?)", details)
        shapes = {title: picture.shape for title, picture in run.pictures.items()}
        values = (
            run.lacks_flops() and not count_flops,
            *(cell, seed, self.sweep, name, run.row["status"], timeout, run.curves.shape[-1]),
            *(json.dumps(run.row), json.dumps(run.curve_columns), _doubles(run.curves)),
            None if run.components is None else _doubles(run.components),
            *((json.dumps(shapes), _doubles(*run.pictures.values())) if shapes else (None, None)),
        )
        self._connection.execute(f"INSERT INTO runs VALUES (NULL{', ?' * len(values)})", values)

    def commit(self, now: bool = True) -> None:
        """Make what has been added safe: at once, or else a few times a second."""
        if now or time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._connection.commit()
            self._committed = time.monotonic()


def _encodable(text: str) -> str:
    """SQLite refuses the surrogates that stand for a file name's stray bytes."""
    return text.encode(errors="backslashreplace").decode()


def _doubles(*arrays: np.ndarray) -> bytes:
    return b"".join(array.astype("<f8", copy=False).tobytes() for array in arrays)


@contextlib.contextmanager
def open_sweep(folder: Path | None, command: str, notes: str) -> Iterator[Writer]:
    """Start a sweep in a folder, after any other that is at work there; with None, in a temporary one."""
    with contextlib.ExitStack() as stack:
        if folder:
            place = stack.enter_context(_locked(folder))
        else:
            place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        connection = stack.enter_context(connect(place, writing=True, is_temporary=not folder))
        writer = Writer(place, connection, command, notes)
        stack.callback(writer.commit)
        yield writer


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"'{folder}' is a file. Results go in a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        logging.getLogger("learnbench").warning("Waiting for another sweep in '%s' to end.", folder)
        held = lock.acquire()
    with held:
        yield folder
