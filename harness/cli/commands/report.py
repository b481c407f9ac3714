"""`learnbench report`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options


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
    by: options.By = None,
    names: options.Names = None,
    suite: Annotated[
        str | None, typer.Option(metavar="FILE", help="A suite whose `by` and display names are to be used.")
    ] = None,
) -> None:
    """Write report.html from saved results."""
    from harness import reports
    from harness.sweeps.store.tables import load

    figures, tables = reports.check_formats(figures or [], tables or [])
    results, named = load(folder), options.display_names(names)
    if suite is not None:
        from harness.suites import read_suite

        chosen = read_suite(suite)
        results = dataclasses.replace(results, by=chosen.by, names=chosen.names)
    path = reports.write_report(results, out or folder, figures=figures, tables=tables, by=by, names=named)
    print(f"Report: {path}")
