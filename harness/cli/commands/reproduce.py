"""`learnbench reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness import studies
from harness.cli import options

if TYPE_CHECKING:
    from harness.studies.evidence import Claim

_COLOURS = {"holds": "green", "fails": "red"}


def command(
    name: Annotated[str, typer.Argument(metavar="STUDY", help=f"{' or '.join(studies.NAMES)}.")],
    out: options.Out = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs of each case.")] = studies.SEEDS,
    figures: options.Figures = None,
    tables: options.Tables = None,
    fresh: options.Fresh = False,
) -> None:
    """Rerun a published study, with a verdict on each of its claims.

    The report goes to results/STUDY unless --out is given. Runs that are already there are not done again.
    """
    from harness import reports

    figures, tables = reports.check_formats(figures or [], tables or [])
    study, typed = studies.find(name), options.command_line()
    out = (out or Path("results", name)).expanduser()
    with options.sweeping(out) as progress:
        measured = study.measure(out, seeds, fresh=fresh, progress=progress, command=typed)
    for results in measured.values():
        for run in results.runs[results.runs.status == "failed"].head(1).itertuples():
            typer.echo(f"No verdicts, as {run.algorithm} failed on {run.problem}: {run.message}", err=True)
    options.exit_if_unmeasured(*measured.values())
    _print(study.report(measured, out, figures, tables, typed))
    options.say_reused(*measured.values())
    typer.echo(f"Report: {out / 'report.html'}")


def _print(claims: "list[Claim]") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.HORIZONTALS, show_lines=True, expand=True)
    for heading, ratio in (("claim", 3), ("measurement", 5), ("verdict", 2)):
        table.add_column(heading, ratio=ratio, overflow="fold")
    for claim, measurement, verdict in claims:
        table.add_row(Text(claim), Text(measurement), Text(verdict, _COLOURS.get(verdict, "yellow")))
    Console().print(table)
