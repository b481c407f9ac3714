"""Rankings and changes for the terminal. Everything is printed as `Text`, so nothing is read as markup."""

import textwrap
from dataclasses import replace

import pandas as pd
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from harness.names import Names
from harness.reports import provenance, tables
from harness.reports.advice import advice, overall_table
from harness.reports.formats import cells
from harness.reports.labels import rule_labels, schedules
from harness.reports.overview import Overview
from harness.reports.text import counted, listed, number, p_value, printable, span, words
from harness.reports.verdicts import Verdict
from harness.results import COSTS, Results
from harness.statistics.attainment import time_limited
from harness.statistics.regression import shared_runs

MAX_BLOCKS, MAX_PROBLEMS = 4, 20
"""With more problems than the first, each has only its main verdicts; past the second, not even those."""
MAX_RULES = 40
MAX_BROKEN = 12
MAX_UNCLEAR = 10
_HEADING_WIDTH, _MEASURE_WIDTH = 8, 12


def _say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    line = Text(printable(text), style, overflow="fold")
    console.print(Padding(line, (0, 0, 0, indent), expand=False) if indent else line)


def _grid(frame: pd.DataFrame, width: int) -> Table:
    """A table with no rows yet. Headings wrap to make room for the names, which wrap rather than be cut."""
    headings, rows, _ = cells(frame)
    needed = sum(2 + max(map(len, column)) for column in zip(headings, *rows, strict=True))
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    table.add_column(Text(headings[0]), overflow="fold")
    for heading in headings[1:]:
        lines = [heading]
        if needed > width:
            lines = textwrap.wrap(heading.replace("_", "_ "), _HEADING_WIDTH, break_long_words=False)
        table.add_column(Text("\n".join(lines).replace("_ ", "_")), justify="right", no_wrap=True)
    return table


def _add_rows(table: Table, frame: pd.DataFrame) -> None:
    for row in cells(frame.head(MAX_RULES))[1]:
        table.add_row(*map(Text, row))
    if len(frame) > MAX_RULES:
        table.add_row(Text(f"… and {counted(len(frame) - MAX_RULES, 'more rule')}", "dim"))


def _rest(console: Console, count: int, most: int, noun: str) -> None:
    if count > most:
        _say(console, f"… and {counted(count - most, f'more {noun}')}", "dim", 2)


def _print_table(console: Console, frame: pd.DataFrame) -> None:
    _add_rows(grid := _grid(frame, console.width), frame)
    console.print(grid)


def _print_overall(overview: Overview, console: Console) -> None:
    """One table, in which each family is a heading, as a column of them would leave the names no room."""
    table = overall_table(overview)
    frame = table.frame.drop(columns="family", errors="ignore")
    grid, parts = _grid(frame, console.width), frame.groupby(overview.overall.family, sort=False)
    for family, own in parts:
        if len(parts) > 1:
            grid.add_row(Text(printable(overview.families[str(family)].title), "dim"))
        _add_rows(grid, own)
    console.print(grid)
    _say(console, table.caption, "dim")


def _print_blocks(overview: Overview, console: Console) -> None:
    """Each problem's tables, with every verdict and its evidence."""
    for problem, row in overview.verdicts().items():
        console.print()
        _say(console, f"{problem}  (target: {overview.target_of(problem)})", "bold")
        if held_out := overview.held_out_on(problem):
            _say(console, held_out.reading(problem), "dim", 2)
            _print_table(console, held_out.board_of(problem))
            _print_verdicts(console, {words(held_out.measure(problem)): held_out.verdicts[problem]})
            console.print()
        _say(console, overview.reading(problem), "dim", 2)
        _print_table(console, overview.board_of(problem))
        _print_verdicts(console, row)
        _print_safeguards(overview, problem, console)


def _print_headlines(overview: Overview, console: Console) -> None:
    """Each problem's verdicts on held-out error and on what orders its board, without their evidence."""
    console.print()
    for problem, row in overview.verdicts().items():
        chosen = {overview.cost: row[overview.cost]} if overview.cost in row else row
        if held_out := overview.held_out_on(problem):
            chosen = {words(held_out.measure(problem)): held_out.verdicts[problem], **chosen}
        _say(console, problem, "bold")
        _print_verdicts(console, {name: replace(each, evidence="") for name, each in chosen.items()})
        _print_safeguards(overview, problem, console)


def _print_safeguards(overview: Overview, problem: str, console: Console) -> None:
    if sentence := overview.safeguards_on(problem):
        _say(console, sentence, "dim", 2)


def _print_verdicts(console: Console, row: dict[str, Verdict]) -> None:
    """Each verdict once, beside the measures that it is on."""
    lines = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    lines.add_column(style="dim", no_wrap=True, min_width=_MEASURE_WIDTH)
    lines.add_column(overflow="fold")
    for verdict in dict.fromkeys(row.values()):
        measures = [name for name in row if row[name] == verdict]
        text = Text(printable(str(verdict)))
        text.stylize("bold green" if verdict.clear else "", 0, len(printable(verdict.headline)))
        lines.add_row(
            Text(printable(f"by {'every cost' if measures == COSTS else ', '.join(measures)}")), text
        )
    console.print(lines)


def print_ranking(
    results: Results, console: Console, *, by: str | None = None, names: Names | None = None
) -> None:
    """Print which rule to use, the table over all problems, each problem's verdicts, and what went wrong."""
    notes = []
    if not results.runs.empty:
        overview = Overview(results, by, names)
        results, notes = overview.results, overview.notes() + overview.cost_notes()
        for paragraph in advice(overview):
            _say(console, paragraph)
            console.print()
        _print_overall(overview, console)
        if (problems := len(overview.problems)) <= MAX_BLOCKS:
            _print_blocks(overview, console)
        else:
            if problems <= MAX_PROBLEMS:
                _print_headlines(overview, console)
            _say(console, f"The report has every verdict and table of the {problems:,} problems.", "dim")
        console.print()
        broken = tables.breakdowns(results.runs).frame
        for run in broken.head(MAX_BROKEN).itertuples():
            seeds = f"seed {run.seeds}" if run.seeds.isdigit() else f"seeds {run.seeds}"
            colour = "yellow" if run.status == "diverged" else "red"
            _say(console, f"{run.status}: {run.rule} on {run.problem}, {seeds}", colour)
            _say(console, run.message, indent=2)
        _rest(console, len(broken), MAX_BROKEN, "broken case")
    for warning in (*notes, *provenance.warnings(results)):
        _say(console, warning, "yellow")
    _say(console, provenance.summary(results))


def print_changes(
    old: Results, new: Results, changes: pd.DataFrame, tolerance: float, console: Console
) -> None:
    """Print the result of `statistics.changes`, and what could not be compared."""
    labels = rule_labels(old) | rule_labels(new)
    ratio = changes.ratio.astype(float)
    large = (ratio > 1 + tolerance) | (ratio < 1 / (1 + tolerance)) | (changes.count_old != changes.count_new)
    large |= changes.difference.notna()
    unclear = changes[changes.verdict.eq("unclear") & large].sort_values("p", kind="stable")
    worse, better = changes[changes.verdict == "worse"], changes[changes.verdict == "better"]
    for heading, rows, style in (
        ("Worse", worse, "bold red"),
        ("Better", better, "bold green"),
        ("Moved, but not clearly", unclear.head(MAX_UNCLEAR), "bold"),
    ):
        if len(rows):
            _say(console, f"{heading} (new / old, with 95% intervals)", style)
            for (problem, rule), own in rows.groupby(tables.RULE, sort=False):
                _say(console, f"{labels[rule]} on {problem}", indent=2)
                for change in own.to_dict("records"):
                    _say(console, _change(change), indent=4)
            console.print()
    _rest(console, len(unclear), MAX_UNCLEAR, "unclear change")
    for note in _differences(old, new, labels):
        _say(console, note, "yellow")
    found = counted(len(worse), "clear regression") if len(worse) else "No clear regression"
    _say(
        console,
        f"{found} in {counted(len(changes), 'comparison')}; times within {tolerance:.0%} count as equal.",
    )


def _change(row: dict) -> str:
    seeds = int(row["seeds"])
    counts = f"{int(row['count_old'])} before, {int(row['count_new'])} now, of {seeds}"
    if row["measure"].endswith("runs"):
        return f"{row['measure']}: {counts}"
    parts = []
    has_interval = seeds > 1 and not row["obstacle"]
    if pd.notna(gap := row["difference"]):
        ends = (row["low"], row["high"]) if gap > 0 else (-row["high"], -row["low"])
        interval = f" ({span(*ends)})" if has_interval else ""
        parts.append(f"{'worse' if gap > 0 else 'better'} by {number(abs(gap))}{interval}")
    elif row["count_old"] and row["count_new"]:
        interval = f" ({span(row['low'], row['high'])})" if has_interval else ""
        parts.append(f"{number(row['ratio'])}×{interval}")
    if min(row["count_old"], row["count_new"]) < seeds:
        parts.append(f"{'finished' if row['measure'].startswith('final ') else 'reached'} {counts}")
    if row["obstacle"]:
        parts.append(f"the machine was {row['obstacle']}")
    else:
        parts.append(p_value(row["p_holm"]) if seeds > 1 else "one seed")
    return f"{row['measure']}: {'; '.join(parts)}"


def _differences(old: Results, new: Results, labels: dict[str, str]) -> list[str]:
    """Whatever makes the two sides less than comparable."""
    both, notes = shared_runs(old, new), []
    is_time_limited = time_limited(old.runs) or time_limited(new.runs)
    timed = "Times, and results under a budget in seconds," if is_time_limited else "Times"
    for column, what, effect in (
        ("machine", "Machines", f"{timed} are not compared there."),
        ("jobs", "Numbers of workers", f"{timed} are not compared there."),
        ("budget", "Budgets", "Final errors are not compared there, nor costs to a target that was missed."),
        ("target", "Targets", "Both sides are held to the old target."),
    ):
        before, after = both[column], both[f"{column}_other"]
        if len(problems := both.problem[(before != after) & (before.notna() | after.notna())].unique()):
            notes.append(f"{what} differ on {listed(problems, 4)}. {effect}")
    before_steps, after_steps = schedules(old), schedules(new)
    for rule, steps in before_steps.items():
        if steps and after_steps.get(rule) not in (None, "", steps):
            notes.append(f"{rule} ran with {steps} steps before, and with {after_steps[rule]} steps now.")
    shared = set(zip(both.problem, both.algorithm, strict=True))
    for side, results in (("old", old), ("new", new)):
        counts = results.runs.groupby(tables.RULE, sort=False).size()
        alone = [key for key in counts.index if key not in shared]
        if alone:
            cases = listed(f"{labels[rule]} on {where}" for where, rule in alone)
            notes.append(f"Only in the {side} results: {cases}.")
        if spare := counts.drop(alone).sum() - len(both):
            notes.append(f"{counted(spare, f'{side} run')} left out: the other side lacks those seeds.")
        notes += [f"In the {side} results: {warning}" for warning in provenance.warnings(results)]
    if both.groupby(tables.RULE).size().min() < 3:
        notes.append("With fewer than three shared seeds, hardly any change but a broken run can be clear.")
    return notes
