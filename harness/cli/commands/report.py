"""`learnbench report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of results.")],
    figures: Annotated[
        list[str] | None, typer.Option(metavar="FORMAT", help="Also write the figures as pdf, svg or png.")
    ] = None,
    tables: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMAT", help="Also write the tables as latex, markdown or csv."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write, if not beside the results.")
    ] = None,
) -> None:
    """Write report.html from saved results."""
    from harness import reports
    from harness.sweeps.store.tables import load

    figures, tables = reports.check_formats(figures or [], tables or [])
    path = reports.write_report(load(folder), out or folder, figures=figures, tables=tables)
    print(f"Report: {path}")
