"""The comparison report, as a page and in a notebook."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.names import Names
from harness.reports import boards, method, provenance, tables
from harness.reports.advice import advice, cautions
from harness.reports.formats import check_formats
from harness.reports.labels import with_specs
from harness.reports.overview import Overview
from harness.reports.page import render, write_page
from harness.reports.section import Section
from harness.reports.style import house_style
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
        results, content = dataclasses.replace(results, names=overview.names), _content(overview, sections)
        paragraphs = method.paragraphs(overview)
    options = {"figures": figures, "tables": tables, "method": paragraphs}
    title = title or "Learning rules compared"
    return write_page(results, folder, title=title, sections=content, everything=everything, **options)


def _content(overview: Overview, extra: Sequence[Section]) -> list[Section]:
    from harness.reports.gallery import Gallery  # which loads Matplotlib

    first, *opening = _opening(overview)
    with house_style():
        gallery = Gallery(overview)
        parts = [gallery.beside(*each) for each in zip(first.subsections, overview.families, strict=True)]
        drawn = gallery.sections()
    details = Section("Statistics", tables=[boards.ranking_table(overview), *tables.details(overview)])
    opening = [dataclasses.replace(first, subsections=parts), *opening]
    return [
        *(_with_specs(each, overview) for each in opening),
        *extra,
        *drawn,
        _with_specs(details, overview),
    ]


def _with_specs(section: Section, overview: Overview) -> Section:
    labels = overview.labels, overview.problem_labels
    exported = [
        table if table.data is None else dataclasses.replace(table, data=with_specs(table.data, *labels))
        for table in section.tables
    ]
    parts = [_with_specs(part, overview) for part in section.subsections]
    return dataclasses.replace(section, tables=exported, subsections=parts)


def _opening(overview: Overview) -> list[Section]:
    families, notes = overview.families, [cautions(overview, family) for family in overview.families]
    parts = [Section("", tables=[boards.summary(overview, family)]) for family in families]
    sections = [
        Section("Which rule to use", [advice(overview, family) for family in families], subsections=parts),
        Section("Verdicts", list(filter(None, notes)), [verdict_table(overview)]),
    ]
    if len((broken := tables.breakdowns(overview.results.runs)).frame):
        text = "These diverged, failed or timed out, and count as misses."
        sections.append(Section("Broken runs", [text], [broken]))
    return sections


def notebook_html(results: Results) -> str:
    """The opening, the verdicts and the broken runs, as a fragment of HTML."""
    sections = [] if results.runs.empty else _opening(Overview(results, None, None, None))
    warnings = provenance.warnings(results)
    return render("notebook.html", summary=provenance.summary(results), warnings=warnings, sections=sections)
