"""`learnbench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options


def command(
    old: Annotated[Path, typer.Argument(help="The folder of results from before a change.")],
    new: Annotated[Path, typer.Argument(help="The folder of results from after it.")],
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Ignore changes of time up to this share.  [default: 0.25]"),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="MEASURE", help="Test only this final measure, or this cost.")
    ] = None,
    at: options.At = None,
) -> None:
    """Show what got slower, costlier or less accurate; exit 1 on a clear regression."""
    from rich.console import Console

    from harness.reports import print_changes
    from harness.statistics.regression import TOLERANCE, changes
    from harness.sweeps.store.tables import load

    tolerance = TOLERANCE if tolerance is None else tolerance
    before, after = load(old), load(new)
    found = changes(before, after, tolerance, by, at)
    print_changes(before, after, found, tolerance, Console())
    raise typer.Exit(int(found.verdict.eq("worse").any()))
