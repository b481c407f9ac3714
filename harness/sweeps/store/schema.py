"""The store's format. docs/sweeps.md describes it.

A cell is one version of an algorithm on one version of a problem, so a run never answers for other code or
data. Runs are only ever added: a retry is a further row.
"""

import hashlib
from typing import NamedTuple

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"lrnb")

TABLES = (
    "CREATE TABLE IF NOT EXISTS sweeps (id INTEGER PRIMARY KEY, started TEXT, command TEXT, notes TEXT)",
    """CREATE TABLE IF NOT EXISTS machines (
        sweep INTEGER, machine TEXT, jobs INTEGER, details TEXT, PRIMARY KEY (sweep, machine)
    )""",
    """CREATE TABLE cells (
        id INTEGER PRIMARY KEY, algorithm TEXT, problem TEXT, source TEXT, data TEXT, measurement TEXT,
        cache_key TEXT, details TEXT
    )""",
    "CREATE TABLE requests (id INTEGER PRIMARY KEY, sweep INTEGER, cell INTEGER, seeds TEXT, origin TEXT)",
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY, cell INTEGER, seed INTEGER, data_hash TEXT, sweep INTEGER, machine TEXT,
        status TEXT, blamed INTEGER, busy INTEGER, needs_count INTEGER, timeout REAL, checkpoints INTEGER,
        row TEXT, curve_columns TEXT, curves BLOB, components BLOB, picture_shapes TEXT, pictures BLOB
    )""",
    "CREATE INDEX cells_by_key ON cells (cache_key)",
    "CREATE INDEX runs_by_cell ON runs (cell, seed)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
BEST_LAST = "status NOT IN ('failed', 'timeout'), id"
"""The order of the attempts at a run. The latest counts, unless only an earlier one was measured."""


class Cell(NamedTuple):
    """One version of an algorithm on one version of a problem."""

    algorithm: str
    problem: str
    source: str
    """A hash of a user's rule. Empty for a built-in one, so that an upgrade hides none of its runs."""
    data: str
    """A hash of the problem's data and budget."""
    measurement: str
    """The harness's version of measuring."""
    cache_key: str
    """A hash of all that a run must share to be reused."""
    details: str
    """The columns that all its runs share, as JSON."""


class Origin(NamedTuple):
    """Where a user's data came from. Other data of the same name and origin are an edit of these."""

    file: str = ""
    selection: str = ""
    """A hash of the options that they were read with, or of their content."""


def data_version(content: str, epochs: float, seconds: float | None, version: int = 1) -> str:
    """A cell's `data`. `content` is a hash of the data, or empty for a built-in problem of that `version`."""
    parts = (content, float(epochs), seconds, *([] if version == 1 else [version]))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
