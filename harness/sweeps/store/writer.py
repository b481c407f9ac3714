"""Adding a sweep's runs to a store as they end."""

import contextlib
import datetime
import json
import logging
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np

from harness.measuring.measurement import Measurement
from harness.sweeps.store.connection import connect
from harness.sweeps.store.schema import BEST_LAST, Cell, Origin
from harness.sweeps.workers.local import Outcome
from harness.sweeps.workers.protocol import Settings

_COMMIT_SECONDS = 0.2
"""The most work that a kill may lose. Each commit waits for the disk."""
_IS_FINAL = "status != 'failed' AND (status != 'timeout' OR timeout >= ?)"
"""Whether a run's status would stay the same under a given time-out."""


class Writer:
    """One sweep's use of a store."""

    def __init__(
        self, folder: Path, connection: sqlite3.Connection, settings: Settings, command: str, notes: str
    ) -> None:
        self.folder, self._connection, self._committed = folder, connection, time.monotonic()
        self._timeout, self._count_flops = settings.timeout, settings.count_flops
        self.repositories: dict[str, str] = {}
        """The user's own commits, which are kept with each machine's details."""
        self._machines: set[tuple[str, int]] = set()
        started = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S")
        row = started, _encodable(command), _encodable(notes)
        self.sweep = connection.execute("INSERT INTO sweeps VALUES (NULL, ?, ?, ?)", row).lastrowid

    def find_cell(self, cell: Cell) -> int | None:
        """The number of the latest stored cell that has this one's key."""
        query = "SELECT max(id) FROM cells WHERE cache_key = ?"
        return self._connection.execute(query, (cell.cache_key,)).fetchone()[0]

    def add_cell(self, cell: Cell) -> int:
        """Store a new cell, and give its number."""
        statement = f"INSERT INTO cells VALUES (NULL{', ?' * len(cell)})"
        return self._connection.execute(statement, list(map(_encodable, cell))).lastrowid or 0

    def first_run(self, cell: int) -> Measurement | None:
        """The status, seed and curve of a run in the cell that may be reused; if possible, of a whole one."""
        query = f"""SELECT status, seed, curve_columns, curves, checkpoints FROM runs WHERE cell = ?
            AND {_IS_FINAL} ORDER BY status = 'timeout', checkpoints = 0, seed, id DESC LIMIT 1"""
        for status, seed, names, curves, count in self._connection.execute(query, (cell, self._timeout)):
            table = np.frombuffer(curves, "<f8").reshape(len(columns := json.loads(names)), count)
            return Measurement({"status": status, "seed": seed}, columns, table)
        return None

    def request(self, cell: int, seeds: dict[int, str], origin: Origin) -> list[int]:
        """Record that these seeds are wanted, each on the data with that hash. Give those that need work.

        A run is done again if it failed or was disturbed, if it timed out and now has longer, or if it has no
        flops and they are now to be counted.
        """
        request = self.sweep, cell, json.dumps(list(seeds.items())), json.dumps(origin._asdict())
        self._connection.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?)", request)
        query = f"""SELECT seed, data_hash, NOT busy AND NOT (needs_count AND ?) AND {_IS_FINAL}
            FROM runs WHERE cell = ? ORDER BY {BEST_LAST}"""
        attempts = self._connection.execute(query, (self._count_flops, self._timeout, cell))
        is_reusable = {(seed, data_hash): verdict for seed, data_hash, verdict in attempts}
        return [seed for seed, data_hash in seeds.items() if not is_reusable.get((seed, data_hash))]

    def add(self, cell: int, outcome: Outcome) -> None:
        """Store a run. It is safe once `commit` has been called."""
        job, run, machine, jobs = outcome
        name = machine["machine"]
        if (name, jobs) not in self._machines:  # a cluster may grow
            self._machines.add((name, jobs))
            details = (self.sweep, name, jobs, json.dumps(machine | self.repositories))
            self._connection.execute("INSERT OR REPLACE INTO machines VALUES (?, ?, ?, ?)", details)
        shapes = {title: picture.shape for title, picture in run.pictures.items()}
        values = (
            *(cell, job.seed, job.data_hash, self.sweep, name, run.row["status"], run.is_blamed),
            *(run.row.get("busy", False), run.lacks_flops() and not self._count_flops),
            *(self._timeout, run.curves.shape[-1]),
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
def open_sweep(folder: Path | None, settings: Settings, command: str, notes: str) -> Iterator[Writer]:
    """Start a sweep in a folder, after any other that is at work there; with None, in a temporary one."""
    with contextlib.ExitStack() as stack:
        if folder:
            place = stack.enter_context(_locked(folder))
        else:
            place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        connection = stack.enter_context(connect(place, writing=True, is_temporary=not folder))
        writer = Writer(place, connection, settings, command, notes)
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
