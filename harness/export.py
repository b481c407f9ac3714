"""Write result tables for other programs."""

import contextlib
import functools
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from harness.results import Results

TABLES = ("runs", "curves", "components")

# Where a formula could start. A spreadsheet set to split at semicolons or tabs ignores our quotes, so for it
# a cell also starts after one of those, or after a line end.
_FORMULA = re.compile(r"""(^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@＝＋－＠])|^(?=\s)""")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextlib.contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(path)
    temporary = path.with_name(f".{path.stem}-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _inert(value: Any) -> Any:
    """A cell with an apostrophe before any text that a spreadsheet would run."""
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    return _FORMULA.sub("'", value)


def write_csv(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write a table, without its index, as CSV that is safe to open in a spreadsheet."""
    import pandas as pd

    safe, inert = frame.copy(deep=False), functools.cache(_inert)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            cells = [
                inert(cell) if isinstance(cell, str) else cell for cell in frame.iloc[:, position].tolist()
            ]
            safe.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    with replacing(path) as temporary:
        # Excel reads UTF-8 only after a byte-order mark.
        safe.rename(columns=_inert).to_csv(
            temporary, index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )


def _write_parquet(frame: "pd.DataFrame", path: Path) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        frame.to_parquet(file, index=False)


def export(results: "Results", folder: str | Path, format: str = "csv") -> list[Path]:
    """Write `runs`, `curves` and `components` into `folder`, and return their paths."""
    writers = {"csv": write_csv, "parquet": _write_parquet}
    format = format.lower()
    if format not in writers:
        raise ValueError(f"The format must be csv or parquet, not {format!r}.")
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder for the tables.")
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}.{format}" for name in TABLES]
    for path in paths:
        writers[format](getattr(results, path.stem), path)
    return paths
