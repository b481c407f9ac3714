"""Adding a sweep's runs to a store as they end."""

import contextlib
import datetime
import json
import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from harness.measuring.measurement import Measurement
from harness.sweeps.store.schema import connect

_COMMIT_SECONDS = 0.2


@dataclass(frozen=True)
class Cell:
    """One algorithm on one problem. `conditions` hashes the data, the budget and the harness."""

    algorithm: str
    problem: str
    source: str
    conditions: str
    details: dict[str, Any]
    """Columns that all its runs share."""


class Writer:
    """One sweep's use of a store."""

    def __init__(self, connection: sqlite3.Connection, command: str, notes: str) -> None:
        self._connection, self._committed = connection, time.monotonic()
        self._machines: set[tuple[str, int]] = set()
        started = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S")
        printable = command.encode(errors="backslashreplace").decode()
        added = connection.execute("INSERT INTO sweeps VALUES (NULL, ?, ?, ?)", (started, printable, notes))
        self.sweep = added.lastrowid

    def request(self, cell: Cell, seeds: Sequence[int], timeout: float | None) -> tuple[int, set[int]]:
        """Record that these runs are wanted. Give the cell's number, and the seeds that need no work.

        A run that failed is tried again, as is one that timed out if it now has longer.
        """
        execute, key = self._connection.execute, (cell.algorithm, cell.problem, cell.source, cell.conditions)
        execute("INSERT OR IGNORE INTO cells VALUES (NULL, ?, ?, ?, ?, ?)", (*key, json.dumps(cell.details)))
        query = "SELECT id FROM cells WHERE (algorithm, problem, source, conditions) = (?, ?, ?, ?)"
        (number,) = execute(query, key).fetchone()
        execute("INSERT INTO requests VALUES (NULL, ?, ?, ?)", (self.sweep, number, json.dumps(list(seeds))))
        query = """SELECT seed FROM runs
            WHERE cell = ? AND status != 'failed' AND (status != 'timeout' OR timeout >= ?)"""
        return number, {seed for (seed,) in execute(query, (number, timeout))}

    def add(
        self,
        cell: int,
        seed: int,
        run: Measurement,
        timeout: float | None,
        machine: dict[str, str],
        jobs: int,
    ) -> None:
        """Store a run. It is safe once `commit` has been called."""
        name = machine["machine"]
        if (name, jobs) not in self._machines:  # a cluster may grow
            self._machines.add((name, jobs))
            details = (self.sweep, name, jobs, json.dumps(machine))
            self._connection.execute("INSERT OR REPLACE INTO machines VALUES (?, ?, ?, ?)", details)
        shapes = {title: picture.shape for title, picture in run.pictures.items()}
        values = (
            *(cell, seed, self.sweep, name, run.row["status"], timeout, run.curves.shape[-1]),
            *(json.dumps(run.row), json.dumps(run.curve_columns), _doubles(run.curves)),
            None if run.components is None else _doubles(run.components),
            *((json.dumps(shapes), _doubles(*run.pictures.values())) if shapes else (None, None)),
        )
        self._connection.execute(f"INSERT OR REPLACE INTO runs VALUES ({', '.join('?' * 13)})", values)

    def commit(self, now: bool = True) -> None:
        """Make what has been added safe: at once, or else a few times a second."""
        if now or time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._connection.commit()
            self._committed = time.monotonic()


def _doubles(*arrays: np.ndarray) -> bytes:
    return b"".join(array.astype("<f8", copy=False).tobytes() for array in arrays)


@contextlib.contextmanager
def open_sweep(folder: Path, command: str, notes: str) -> Iterator[Writer]:
    """Start a sweep in a folder, after any other that is at work there."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"'{folder}' is a file. Results go in a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        logging.getLogger("learnbench").warning("Waiting for another sweep in '%s' to end.", folder)
        held = lock.acquire()
    with held, connect(folder, create=True) as connection:
        writer = Writer(connection, command, notes)
        try:
            yield writer
        finally:
            writer.commit()
