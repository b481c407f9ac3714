"""The comparison report, as a page and in a notebook."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from harness import statistics
from harness.names import Names
from harness.reports import method, provenance, tables
from harness.reports.advice import advice, overall_table
from harness.reports.formats import check_formats
from harness.reports.labels import with_specs
from harness.reports.means import mean_tables
from harness.reports.overview import Overview
from harness.reports.page import render, write_page
from harness.reports.section import Section, Table
from harness.reports.style import house_style
from harness.results import Results
from harness.statistics.standing import standings

_RANKING = "The ranking on every problem"
NOTEBOOK_ROWS = 40
MAX_PROBLEMS = 20
"""With more problems, their verdicts are folded away."""


def write_report(
    results: Results,
    folder: str | Path,
    *,
    title: str | None = None,
    figures: Iterable[str] = (),
    tables: Iterable[str] = (),
    sections: Sequence[Section] = (),
    by: str | None = None,
    names: Names | None = None,
) -> Path:
    """Write `folder/report.html`, one page that needs no network, and return its path.

    `figures` are formats among pdf, svg and png, written to `folder/figures`; `tables` are among latex,
    markdown and csv, written to `folder/tables`. `sections` of your own follow the winners and broken runs.
    `by` is a measure to rank by, and `names` gives display names by spec.
    """
    figures, tables = check_formats(figures, tables)
    content, paragraphs = (
        (list(sections), []) if results.runs.empty else _content(Overview(results, by, names), sections)
    )
    title = title or "Learning rules compared"
    return write_page(
        results, folder, title=title, sections=content, figures=figures, tables=tables, method=paragraphs
    )


def _content(overview: Overview, extra: Sequence[Section]) -> tuple[list[Section], list[str]]:
    from harness.reports.gallery import gallery

    results, found = overview.results, overview.costs
    if overview.finals:
        found = standings(results, overview.contests.by)
    spacing, expected = statistics.checkpoint_spacing(results), statistics.expected_costs(results)
    details = [
        *mean_tables(overview),
        Table("ranking", overview.shown(overview.board), _RANKING, found.ranking, folded=True),
        tables.targets(expected),
        *([tables.pairs(found)] if len(found.comparisons) else []),
        *([tables.seconds_by_machine(expected, results.runs)] if results.runs.machine.nunique() > 1 else []),
    ]
    with house_style():
        drawn = gallery(overview)
    opening, rest = (
        [_exporting_specs(section, overview) for section in sections]
        for sections in (_opening(overview, spacing), [*drawn, Section("Statistics", tables=details)])
    )
    paragraphs = [method.rules_paragraph(results.runs, overview.labels), *method.paragraphs(spacing)]
    if overview.finals or overview.held_out:
        paragraphs.append(method.FINAL)
    return [*opening, *extra, *rest], paragraphs


def _exporting_specs(section: Section, overview: Overview) -> Section:
    labels = overview.labels, overview.problem_labels
    exported = [
        table if table.data is None else dataclasses.replace(table, data=with_specs(table.data, *labels))
        for table in section.tables
    ]
    return dataclasses.replace(section, tables=exported)


def _opening(overview: Overview, spacing: pd.DataFrame) -> list[Section]:
    sections = [Section("Which rule to use", advice(overview), [overall_table(overview)])]
    is_long = len(overview.problems) > MAX_PROBLEMS

    def winners(name: str, frame: pd.DataFrame, caption: str, data: pd.DataFrame) -> list[Table]:
        remarks = {problem: overview.safeguards_on(problem) for problem in frame.problem}
        return [Table(name, frame, caption, data, folded=is_long, verdicts=True, remarks=remarks)]

    for measure, found in overview.finals.items():
        rows = [(problem, each) for (problem, by), each in overview.final_verdicts.items() if by == measure]
        frame = pd.DataFrame(rows, columns=["problem", f"final {measure}"])
        is_asked = measure == overview.contests.by
        table = winners("winners" if is_asked else f"winners {measure}", frame, method.READING, found.winners)
        sections.append(Section(f"Winners, by final {measure}", overview.notes() if is_asked else [], table))
    if held_out := overview.held_out:
        frame = pd.DataFrame(held_out.verdicts.items(), columns=["problem", "held-out error"])
        table = winners("winners held out", frame, held_out.caption, held_out.standings.winners)
        sections.append(Section("Winners, by held-out error", tables=table))
    name = "winners by cost" if overview.contests.by in overview.finals else "winners"
    caption = f"{method.READING} {method.spacing_sentence(spacing)}"
    frame = overview.cost_verdicts[~overview.cost_verdicts.problem.isin(overview.contests.own_measure)]
    if len(frame):
        table = winners(name, frame, caption, overview.costs.winners)
        sections.append(Section("Winners, by the cost of reaching the target", overview.cost_notes(), table))
    if len((broken := tables.breakdowns(overview.results.runs)).frame):
        sections.append(
            Section("Broken runs", ["These diverged, failed or timed out, and count as misses."], [broken])
        )
    return sections


def notebook_html(results: Results) -> str:
    """The winners, the broken runs and the ranking, as a fragment of HTML."""
    sections, warnings = [], provenance.warnings(results)
    if not results.runs.empty:
        overview = Overview(results)
        board = overview.shown(overview.board)
        ranking = Table("ranking", board, _RANKING, folded=len(board) > NOTEBOOK_ROWS)
        sections = [
            *_opening(overview, statistics.checkpoint_spacing(overview.results)),
            Section("", tables=[ranking]),
        ]
    return render("notebook.html", summary=provenance.summary(results), warnings=warnings, sections=sections)
