"""The store's format. docs/sweeps.md describes it.

A cell is one algorithm on one problem under fixed source and conditions. Changing either makes a new cell,
so a measured run is never overwritten, and never answers for other code or data.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"lrnb")

_TABLES = f"""
BEGIN;
CREATE TABLE sweeps (id INTEGER PRIMARY KEY, started TEXT, command TEXT, notes TEXT);
CREATE TABLE machines (sweep INTEGER, machine TEXT, jobs INTEGER, details TEXT, PRIMARY KEY (sweep, machine));
CREATE TABLE cells (
    id INTEGER PRIMARY KEY, algorithm TEXT, problem TEXT, source TEXT, conditions TEXT, details TEXT,
    UNIQUE (algorithm, problem, source, conditions)
);
CREATE TABLE requests (id INTEGER PRIMARY KEY, sweep INTEGER, cell INTEGER, seeds TEXT);
CREATE TABLE runs (
    cell INTEGER, seed INTEGER, sweep INTEGER, machine TEXT, status TEXT, timeout REAL, checkpoints INTEGER,
    row TEXT, curve_columns TEXT, curves BLOB, components BLOB, picture_shapes TEXT, pictures BLOB,
    UNIQUE (cell, seed)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@contextlib.contextmanager
def connect(folder: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """The folder's store, its format checked. SQLite's errors come out as ValueError or OSError."""
    path = folder / FILE_NAME
    nothing_here = ValueError(f"There are no results in '{folder}'. Make some with: learnbench run --out DIR")
    if not create and not path.is_file():
        raise nothing_here
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=600)) as connection:
            query = """SELECT * FROM pragma_application_id, pragma_user_version,
                (SELECT count() FROM sqlite_master)"""
            application, version, tables = connection.execute(query).fetchone()
            if not tables:
                if not create:
                    raise nothing_here
                connection.executescript(_TABLES)
            elif application != _APPLICATION_ID:
                raise ValueError(f"'{path}' is not a learnbench store. Choose another folder.")
            elif version > FORMAT_VERSION:
                raise ValueError(
                    f"'{path}' has format {version}, which is newer than the {FORMAT_VERSION} that this "
                    "learnbench reads. Upgrade learnbench."
                )
            yield connection
    except sqlite3.OperationalError as error:
        raise OSError(
            f"Cannot use '{path}': {error}. The runs that were saved are safe. If the disk is full, make "
            "room and repeat the command."
        ) from error
    except sqlite3.DatabaseError as error:
        raise ValueError(f"'{path}' is damaged, or is not a learnbench store: {error}.") from error
