"""The comparison report, as a page and in a notebook."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.names import Names
from harness.reports import boards, method
from harness.reports.advice import advice, cautions
from harness.reports.formats import check_formats
from harness.reports.gallery import Gallery
from harness.reports.overview import Overview
from harness.reports.page import render, write_page
from harness.reports.section import Section, Table
from harness.reports.tables import breakdowns, details
from harness.reports.verdicts import verdict_table
from harness.results import Results


def write_report(
    results: Results,
    folder: str | Path,
    *,
    title: str | None = None,
    figures: Iterable[str] = (),
    tables: Iterable[str] = (),
    sections: Sequence[Section] = (),
    by: str | None = None,
    at: str | None = None,
    names: Names | None = None,
    everything: bool = False,
) -> Path:
    """Write `folder/report.html`, one page that needs no network, and return its path.

    `figures`, `tables` and `everything` are as for `write_page`. `sections` of your own follow the verdicts
    and broken runs. `by` is a measure to rank by, `at` is where a held-out one is read, and `names` gives
    display names by spec.
    """
    figures, tables = check_formats(figures, tables)
    content, paragraphs = list(sections), []
    if not results.runs.empty:
        overview = Overview(results, by, names, at)
        results = dataclasses.replace(results, by=overview.results.by, names=overview.names)
        gallery = Gallery(overview)
        last = Section("Statistics", tables=[boards.ranking_table(overview), *details(overview)])
        content = [*_opening(overview, gallery.beside), *sections, *gallery.sections(), last]
        paragraphs = method.paragraphs(overview)
    options: dict[str, Any] = {"figures": figures, "tables": tables, "everything": everything}
    title = title or "Learning rules compared"
    return write_page(results, folder, title=title, sections=content, method=paragraphs, **options)


def _opening(overview: Overview, beside: Callable[[Section, str], Section]) -> list[Section]:
    families, notes = overview.families, [cautions(overview, family) for family in overview.families]
    first, *others = (beside(Section("", tables=[boards.summary(overview, name)]), name) for name in families)
    sentences = [advice(overview, family) for family in families]
    verdicts = verdict_table(overview)
    deciding = Table("verdicts", verdicts.frame[overview.winners.decides], extra=True)
    sections = [
        dataclasses.replace(first, title="Which rule to use", paragraphs=sentences, subsections=others),
        Section("Verdicts", list(filter(None, notes)), [deciding, verdicts]),
    ]
    if len((broken := breakdowns(overview)).frame):
        text = "These diverged, failed or timed out, and count as misses."
        sections.append(Section("Broken runs", [text], [broken]))
    return sections


def notebook_html(results: Results) -> str:
    """The opening, the verdicts and the broken runs, as a fragment of HTML."""
    sections = [] if results.runs.empty else _opening(Overview(results), lambda section, _: section)
    return render("notebook.html", results, sections=sections)
