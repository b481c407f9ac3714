"""`learnbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.names import matched, merged, remember, specs_of


def command(
    folder: options.Folder,
    figures: options.Figures = None,
    tables: options.Tables = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write, if not beside the results.")
    ] = None,
    by: options.By = None,
    at: options.At = None,
    names: options.Names = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Export every table and figure, and not only those for a paper.")
    ] = False,
    suite: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A suite whose `by`, `at` and display names are to be used."),
    ] = None,
) -> None:
    """Write report.html from saved results."""
    from harness import reports
    from harness.sweeps.store.tables import load

    figures, tables = reports.check_formats(figures or [], tables or [])
    results = load(folder)
    named = matched(options.display_names(names), specs := specs_of(results.runs), strict=True)
    if suite is not None:
        from harness.suites import read_suite

        chosen = read_suite(suite)
        by, at = chosen.by if by is None else by, chosen.at if at is None else at
        named = merged(matched(chosen.names, specs), named)
    path = reports.write_report(
        results,
        out or folder,
        figures=figures,
        tables=tables,
        by=by,
        at=at,
        names=named,
        everything=everything,
    )
    folder = folder.expanduser()
    remember(folder if folder.is_dir() else folder.parent, named)
    print(f"Report: {path}")
