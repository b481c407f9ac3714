"""The report in a terminal. Everything is printed as `Text`, so nothing is read as markup."""

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from harness.names import Names
from harness.reports import boards, provenance, tables
from harness.reports.advice import advice, cautions
from harness.reports.formats import cells, layout, pieces
from harness.reports.overview import Overview
from harness.reports.section import Table
from harness.reports.text import counted, printable
from harness.reports.verdicts import verdict_table
from harness.results import Results

MAX_BOARDS, MAX_VERDICTS, MAX_COLUMNS = 4, 20, 40
"""The most problems for which each has a table, its main verdict, and a column in its family's."""
MAX_RULES, MAX_BROKEN = 40, 12


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """Print a paragraph."""
    line = Text(printable(text), style, overflow="fold")
    console.print(Padding(line, (0, 0, 0, indent), expand=False) if indent else line)


def say_rest(console: Console, count: int, most: int, noun: str) -> None:
    """Say how many are not shown, if any."""
    if count > most:
        say(console, f"… and {counted(count - most, f'more {noun}')}", "dim", 2)


def _wrapped(text: str, width: int) -> str:
    lines = [""]
    for piece in pieces(text):
        if lines[-1] and cell_len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def _print_table(console: Console, table: Table) -> None:
    headings, rows, numeric = cells(frame := table.frame.head(MAX_RULES))
    widths, blocks = layout(frame, console.width, cell_len)
    for block in blocks:
        grid = rich.table.Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
        for c in block:
            heading = Text(_wrapped(headings[c], widths[c]))
            grid.add_column(heading, justify="right" if numeric[c] else "left", overflow="fold")
        for r, row in enumerate(rows):
            grid.add_row(
                *(Text(_wrapped(row[c], widths[c]), "bold" if (r, c) in table.bold else "") for c in block)
            )
        console.print(grid, *([""] if block is not blocks[-1] else []))
    say_rest(console, len(table.frame), MAX_RULES, "rule")
    say(console, table.caption, "dim", 2)


def _print_contests(overview: Overview, console: Console) -> None:
    problems = overview.problems.index
    for family in overview.families:
        say(console, advice(overview, family))
        console.print()
        if len(problems) <= MAX_COLUMNS:
            _print_table(console, boards.summary(overview, family))
            console.print()
        if text := cautions(overview, family):
            say(console, text)
            console.print()
    details = boards.boards(overview, problems) if len(problems) <= MAX_BOARDS else {}
    verdicts = verdict_table(overview).frame
    verdicts = verdicts[overview.winners.decides | bool(details)]
    for problem in problems if len(problems) <= MAX_VERDICTS else ():
        say(console, problem, "bold")
        if details:
            _print_table(console, details[problem])
        for row in verdicts[verdicts.problem == problem].itertuples():
            say(console, f"By {row.by}, {row.verdict}", indent=2)
        if details:
            console.print()
    if not details:
        say(console, f"The report has every verdict and table of the {len(problems):,} problems.", "dim")


def print_ranking(
    results: Results,
    console: Console,
    *,
    by: str | None = None,
    at: str | None = None,
    names: Names | None = None,
) -> None:
    """Print each family's advice and table, each problem's verdicts, and what went wrong."""
    if not results.runs.empty:
        _print_contests(overview := Overview(results, by, names, at), console)
        results = overview.results
        broken = tables.breakdowns(overview).frame
        for run in broken.head(MAX_BROKEN).itertuples():
            seeds = f"seed {run.seeds}" if run.seeds.isdigit() else f"seeds {run.seeds}"
            colour = "yellow" if run.status == "diverged" else "red"
            say(console, f"{run.status}: {run.rule} on {run.problem}, {seeds}", colour)
            say(console, run.message, indent=2)
        say_rest(console, len(broken), MAX_BROKEN, "broken case")
    for warning in provenance.warnings(results):
        say(console, warning, "yellow")
    say(console, provenance.summary(results))
