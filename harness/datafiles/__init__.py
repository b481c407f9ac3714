"""Read a user's data file or DataFrame into numbers. docs/data.md gives the rules.

Text, workbooks and frames each become a `Grid` of classified cells. `layout` finds the table within a grid,
and `columns` chooses its inputs and target. An npy file stays a memory map, and takes its own path.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.datafiles.table import Table

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Table", "read"]

_FORMATS = "Save the table as CSV, xlsx, Parquet or npy."
_ARCHIVES = {".7z", ".bz2", ".gz", ".tar", ".xz", ".zip", ".zst"}
_OTHERS = {
    *(".arrow", ".db", ".docx", ".feather", ".h5", ".hdf5", ".htm", ".html", ".joblib", ".json", ".jsonl"),
    *(".mat", ".npz", ".numbers", ".pdf", ".pickle", ".pkl", ".pt", ".rds", ".sqlite", ".xml"),
}


def read(source: "str | Path | pd.DataFrame", target: str | int | None = None) -> Table:
    """Read a local file or a DataFrame. `target` is a column's name, or its position from 0."""
    if not isinstance(source, str | Path):
        from harness.datafiles.frames import read_frame

        return read_frame(source, target)
    if "://" in str(source):
        raise ValueError(f"{source}: Only local files are read. Download it first.")
    try:
        return _read_file(Path(source).expanduser(), target)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    except OSError as error:
        raise ValueError(f"{source}: The file cannot be read: {error.strerror or error}.") from None


def _read_file(path: Path, target: str | int | None) -> Table:
    if not path.exists():
        raise ValueError("There is no such file.")
    if not path.is_file():
        raise ValueError(f"This is {'a folder' if path.is_dir() else 'a pipe or device'}. Name a data file.")
    with path.open("rb") as file:
        signature = file.read(6)
    suffix = path.suffix.lower()
    if not signature:
        raise ValueError("The file is empty.")
    if suffix in _ARCHIVES:
        raise ValueError("Compressed files are not read. Unpack it first.")
    if suffix in _OTHERS:
        raise ValueError(f"{suffix} files are not read. {_FORMATS}")

    if signature == b"\x93NUMPY":
        from harness.datafiles.arrays import read_npy as reader
    elif signature.startswith(b"PAR1" if suffix == ".parquet" else b"PAR1\x15"):  # PAR1 may name a column
        from harness.datafiles.frames import read_parquet as reader
    elif signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from harness.datafiles.workbooks import read_workbook as reader
    elif suffix in (".npy", ".parquet"):
        raise ValueError(f"This is not a {suffix} file, despite its name. {_FORMATS}")
    else:
        from harness.datafiles.delimited import read_delimited as reader
    return reader(path, target)
