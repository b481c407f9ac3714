"""`learnbench export`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options


def command(
    folder: options.Folder,
    format: Annotated[str, typer.Option(metavar="csv|parquet", help="The kind of file to write.")] = "csv",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write; by default, DIR.")] = None,
) -> None:
    """Write the runs, curves and components tables as CSV or Parquet."""
    from harness.export import export
    from harness.sweeps.store.tables import load

    for path in export(load(folder), out or folder, format):
        print(f"Wrote {path}")
