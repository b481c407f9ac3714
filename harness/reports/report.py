"""The comparison report, as a page and in a notebook."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from harness import statistics
from harness.reports import method, provenance, tables
from harness.reports.formats import check_formats
from harness.reports.page import render, write_page
from harness.reports.section import Section, Table
from harness.reports.style import house_style
from harness.reports.verdicts import verdicts
from harness.results import Results
from harness.statistics.standing import Standings, standings

NOTEBOOK_ROWS = 40


def write_report(
    results: Results,
    folder: str | Path,
    *,
    title: str | None = None,
    figures: Iterable[str] = (),
    tables: Iterable[str] = (),
    sections: Sequence[Section] = (),
) -> Path:
    """Write `folder/report.html`, one page that needs no network, and return its path.

    `figures` are formats among pdf, svg and png, written to `folder/figures`; `tables` are among latex,
    markdown and csv, written to `folder/tables`. `sections` of your own follow the winners and broken runs.
    """
    figures, tables = check_formats(figures, tables)
    content, paragraphs = (list(sections), []) if results.runs.empty else _content(results, sections)
    title = title or "Learning rules compared"
    return write_page(
        results, folder, title=title, sections=content, figures=figures, tables=tables, method=paragraphs
    )


def _content(results: Results, extra: Sequence[Section]) -> tuple[list[Section], list[str]]:
    from harness.reports.gallery import Gallery

    results = tables.in_reading_order(results)
    found, spacing = standings(results), statistics.checkpoint_spacing(results)
    board, expected = tables.leaderboard(found), statistics.expected_costs(results)
    details = [
        Table("ranking", board, "The ranking on every problem", found.ranking, folded=True),
        tables.targets(expected),
        *([tables.pairs(found.comparisons)] if len(found.comparisons) else []),
        *([tables.seconds_by_machine(expected, results.runs)] if results.runs.machine.nunique() > 1 else []),
    ]
    with house_style():
        drawn = Gallery(results, board).sections()
    opening = _opening(results, found, spacing)
    return [*opening, *extra, *drawn, Section("Statistics", tables=details)], method.paragraphs(spacing)


def _opening(results: Results, found: Standings, spacing: pd.DataFrame) -> list[Section]:
    caption = f"{method.READING} {method.spacing_sentence(spacing)}"
    winners = Table("winners", verdicts(found), caption, found.winners, verdicts=True)
    sections = [Section("Winners, by the cost of reaching the target", tables=[winners])]
    if len((broken := tables.breakdowns(results.runs)).frame):
        sections.append(
            Section("Broken runs", ["These diverged, failed or timed out, and count as misses."], [broken])
        )
    return sections


def notebook_html(results: Results) -> str:
    """The winners, the broken runs and the ranking, as a fragment of HTML."""
    sections, warnings = [], provenance.warnings(results)
    if not results.runs.empty:
        ordered = tables.in_reading_order(results)
        found = standings(ordered)
        board = tables.leaderboard(found)
        caption = "Expected costs to the target, and median final error"
        ranking = Table("ranking", board, caption, folded=len(board) > NOTEBOOK_ROWS)
        sections = [
            *_opening(ordered, found, statistics.checkpoint_spacing(ordered)),
            Section("", tables=[ranking]),
        ]
    return render("notebook.html", summary=provenance.summary(results), warnings=warnings, sections=sections)
