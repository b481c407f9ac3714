"""Opening a folder's store."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from harness.sweeps.store.migration import migrate
from harness.sweeps.store.schema import APPLICATION_ID, FILE_NAME, FORMAT_VERSION, TABLES

_LOCK_SECONDS = 600
"""A reader may wait this long for a writer, which may be converting a large store."""


@contextlib.contextmanager
def connect(folder: Path, writing: bool = False, is_temporary: bool = False) -> Iterator[sqlite3.Connection]:
    """The folder's store, in the current format. SQLite's errors come out as ValueError or OSError."""
    path = folder / FILE_NAME
    nothing_here = ValueError(f"There are no results in '{folder}'. Make some with: learnbench run --out DIR")
    if not writing and not path.is_file():
        raise nothing_here
    try:
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(contextlib.closing(sqlite3.connect(path, timeout=_LOCK_SECONDS)))
            if is_temporary:
                connection.execute("PRAGMA synchronous = OFF")
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute("BEGIN")  # a reader has one view, and a format is written wholly or not at all
            version = _format(connection, path)
            if not version:
                if not writing:
                    raise nothing_here
                for statement in TABLES:
                    connection.execute(statement)
            elif version < FORMAT_VERSION:
                if not writing:  # the file stays as it is
                    copy = stack.enter_context(contextlib.closing(sqlite3.connect(":memory:")))
                    connection.backup(connection := copy)
                migrate(connection)
            yield connection
    except sqlite3.OperationalError as error:
        raise OSError(
            f"Cannot use '{path}': {error}. The runs that were saved are safe. If the disk is full, make "
            "room and repeat the command."
        ) from error
    except sqlite3.DatabaseError as error:
        raise ValueError(f"'{path}' is damaged, or is not a learnbench store: {error}.") from error


def _format(connection: sqlite3.Connection, path: Path) -> int:
    """The store's format, or 0 if it is empty."""
    query = "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count() FROM sqlite_master)"
    application, version, tables = connection.execute(query).fetchone()
    if tables and application != APPLICATION_ID:
        raise ValueError(f"'{path}' is not a learnbench store. Choose another folder.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"'{path}' has format {version}, which is newer than the {FORMAT_VERSION} that this "
            "learnbench reads. Upgrade learnbench."
        )
    return version if tables else 0
