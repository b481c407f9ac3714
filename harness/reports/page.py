"""One offline HTML page from sections, with its figures and tables exported beside it."""

from __future__ import annotations

import base64
import functools
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from harness.export import replacing, write_csv
from harness.names import formulas
from harness.reports import formats, provenance, svg
from harness.reports.chart import Chart
from harness.reports.section import Plot, Section, Table
from harness.reports.style import add_legend, house_style
from harness.reports.text import unique_slug
from harness.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS = 300
"""The rows of a table that a page shows. Exported tables are whole."""

_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def write_page(
    results: Results,
    folder: str | Path,
    *,
    title: str,
    sections: Sequence[Section],
    figures: Iterable[str] = (),
    tables: Iterable[str] = (),
    method: Sequence[str] = (),
    command: str | None = None,
    everything: bool = False,
) -> Path:
    """Write `folder/report.html`, holding these sections, then the method and the origin of `results`.

    `figures` are formats among pdf, svg and png, written to `folder/figures`; `tables` are among latex,
    markdown and csv, written to `folder/tables`. Those that are `extra` are written only with `everything`.
    `method` adds paragraphs to the account of how runs are measured. `command` is shown as the way to repeat
    the work, in place of each sweep's own command.
    """
    figures, tables = formats.check_formats(figures, tables)
    folder = Path(folder)
    sections = [*sections, Section("Method", [*provenance.measuring(results), *method])]
    taken = {"origin"}
    page = render(
        "page.html",
        results,
        title=title,
        sections=[(unique_slug(section.title, taken), section) for section in sections],
        origins=provenance.origins(results),
        commands=[command] if command else [line for line in results.origin.command.unique() if line],
    )
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / "report.html") as path:
        path.write_text(page, encoding="utf-8")
    maths, plots, grids = formulas(results.names), set[str](), set[str]()
    for part in _walk(sections):
        for plot in (plot for plot in part.figures if figures and (everything or not plot.extra)):
            stem = folder / "figures" / unique_slug(plot.name, plots)
            _export_figure(plot, part.legend, stem, figures, maths)
        for table in (table for table in part.tables if tables and (everything or not table.extra)):
            _export_table(table, folder / "tables" / unique_slug(table.name, grids), tables, maths)
    return folder / "report.html"


def render(template: str, results: Results, **values: Any) -> str:
    """Fill one of the templates, each of which opens with the results' summary and warnings."""
    opening = {"summary": provenance.summary(results), "warnings": provenance.warnings(results)}
    return _environment().get_template(template).render(**opening, **values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(cells=formats.cells, pieces=formats.pieces, MAX_ROWS=MAX_ROWS)
    environment.globals.update(image=_image, inches=_inches, swatch=svg.swatch)
    return environment


def _inches(figure: Figure | Chart) -> float:
    return figure.size[0] if isinstance(figure, Chart) else figure.get_figwidth()


def _save(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, bbox_inches="tight", pad_inches=0.05, metadata=_UNDATED[kind])
    return file.getvalue()


def _image(figure: Figure | Chart) -> str:
    """The figure as a data address. Its text stays text, which a browser can draw in any script."""
    if isinstance(figure, Chart):
        image = svg.svg(figure).encode()
    else:
        with house_style({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            image = _save(figure, "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(image).decode()


def _walk(sections: Sequence[Section]) -> Iterator[Section]:
    for section in sections:
        yield section
        yield from _walk(section.subsections)


def _export_figure(plot: Plot, legend: Mapping, stem: Path, kinds: list[str], maths: set[str]) -> None:
    from harness.reports.axes import figure_of  # which loads Matplotlib

    stem.parent.mkdir(exist_ok=True)
    with house_style():
        figure = figure_of(plot.figure) if isinstance(plot.figure, Chart) else plot.figure
        if legend and not figure.legends:
            shown = {artist.get_label() for axes in figure.axes for artist in axes.lines}
            add_legend(figure, {label: legend[label] for label in legend if label in shown}, plot.note, maths)
        for kind in kinds:
            with replacing(stem.with_suffix(f".{kind}")) as path:
                path.write_bytes(_save(figure, kind))


def _export_table(table: Table, stem: Path, kinds: list[str], maths: set[str]) -> None:
    stem.parent.mkdir(exist_ok=True)
    if "csv" in kinds:
        write_csv(table.frame if table.data is None else table.data, stem.with_suffix(".csv"))
    for kind, suffix, write in (("latex", ".tex", formats.latex), ("markdown", ".md", formats.markdown)):
        if kind in kinds:
            with replacing(stem.with_suffix(suffix)) as path:
                path.write_text(write(table, maths), encoding="utf-8")
