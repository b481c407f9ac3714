"""The store's format. docs/sweeps.md describes it.

A cell is one algorithm on one problem under fixed source and conditions. Changing either makes a new cell,
so a run never answers for other code or data. Runs are only ever added: a retry is a further row.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"lrnb")


class Versions(NamedTuple):
    """The hashes that say which cells supersede which."""

    code: str
    """The rule's class, whatever its parameters."""
    state: str
    """The values in the rule's files. It is unique if the rule was not fully seen."""
    data: str
    """A user's data, and the budget."""
    context: str
    """The harness, and the problem's code and its values. It is unique if the problem was not fully seen."""
    seen: str
    """All that was seen of these. A crash counts against every cell that shares it."""


class Origin(NamedTuple):
    """Where a user's data came from. Other data of the same name and origin are an edit of these."""

    file: str = ""
    selection: str = ""
    """A hash of the options that they were read with, or of their content."""


@dataclass(frozen=True)
class Cell:
    """One algorithm on one problem. `conditions` hashes all else that a run must share to be reused."""

    algorithm: str
    problem: str
    source: str
    conditions: str
    versions: Versions
    origin: Origin
    details: dict[str, Any]
    """Columns that all its runs share."""


_UNCHANGED_TABLES = """
CREATE TABLE sweeps (id INTEGER PRIMARY KEY, started TEXT, command TEXT, notes TEXT);
CREATE TABLE machines (sweep INTEGER, machine TEXT, jobs INTEGER, details TEXT, PRIMARY KEY (sweep, machine));
"""
_TABLES = """
CREATE TABLE cells (
    id INTEGER PRIMARY KEY, algorithm TEXT, problem TEXT, source TEXT, conditions TEXT, details TEXT,
    versions TEXT, UNIQUE (algorithm, problem, source, conditions)
);
CREATE TABLE requests (id INTEGER PRIMARY KEY, sweep INTEGER, cell INTEGER, seeds TEXT, origin TEXT);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, needs_count INTEGER,
    cell INTEGER, seed INTEGER, sweep INTEGER, machine TEXT, status TEXT, timeout REAL, checkpoints INTEGER,
    row TEXT, curve_columns TEXT, curves BLOB, components BLOB, picture_shapes TEXT, pictures BLOB
);
CREATE INDEX runs_of_cell ON runs (cell, seed);
"""
_FROM_FORMAT_1 = {
    "cells": """*, json_object(
        'code', source, 'state', '', 'data', conditions, 'context', '', 'seen', source || conditions
    ) AS versions""",
    "requests": "*, '{}' AS origin",
    "runs": "rowid AS id, 0 AS needs_count, *",
}
"""For each table that has changed, its columns in terms of those of format 1."""


def _write_format(connection: sqlite3.Connection, script: str) -> None:
    stamp = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
    connection.executescript(f"BEGIN; {script} {stamp} COMMIT;")


def _migrate(connection: sqlite3.Connection) -> None:
    """Rewrite a store of format 1, wholly or not at all."""
    before = "".join(f"ALTER TABLE {table} RENAME TO old_{table};" for table in _FROM_FORMAT_1)
    after = "".join(
        f"INSERT INTO {table} SELECT {columns} FROM old_{table}; DROP TABLE old_{table};"
        for table, columns in _FROM_FORMAT_1.items()
    )
    _write_format(connection, before + _TABLES + after)


def _view_as_current(connection: sqlite3.Connection) -> None:
    """Let this connection read a store of format 1, and leave the file as it is."""
    for table, columns in _FROM_FORMAT_1.items():
        connection.execute(f"CREATE TEMP VIEW {table} AS SELECT {columns} FROM main.{table}")


@contextlib.contextmanager
def connect(folder: Path, writing: bool = False, is_temporary: bool = False) -> Iterator[sqlite3.Connection]:
    """The folder's store, in the current format. SQLite's errors come out as ValueError or OSError."""
    path = folder / FILE_NAME
    nothing_here = ValueError(f"There are no results in '{folder}'. Make some with: learnbench run --out DIR")
    if not writing and not path.is_file():
        raise nothing_here
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=600)) as connection:
            if is_temporary:
                connection.execute("PRAGMA synchronous = OFF")
            if not writing:
                connection.execute("PRAGMA temp_store = MEMORY")
                connection.execute("BEGIN")  # one view of a store that a sweep may be adding to
            query = """SELECT * FROM pragma_application_id, pragma_user_version,
                (SELECT count() FROM sqlite_master)"""
            application, version, tables = connection.execute(query).fetchone()
            if not tables:
                if not writing:
                    raise nothing_here
                _write_format(connection, _UNCHANGED_TABLES + _TABLES)
            elif application != _APPLICATION_ID:
                raise ValueError(f"'{path}' is not a learnbench store. Choose another folder.")
            elif version > FORMAT_VERSION:
                raise ValueError(
                    f"'{path}' has format {version}, which is newer than the {FORMAT_VERSION} that this "
                    "learnbench reads. Upgrade learnbench."
                )
            elif version == 1:
                (_migrate if writing else _view_as_current)(connection)
            yield connection
    except sqlite3.OperationalError as error:
        raise OSError(
            f"Cannot use '{path}': {error}. The runs that were saved are safe. If the disk is full, make "
            "room and repeat the command."
        ) from error
    except sqlite3.DatabaseError as error:
        raise ValueError(f"'{path}' is damaged, or is not a learnbench store: {error}.") from error
