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
        commands=[command] if command else provenance.commands(results),
    )
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / "report.html") as path:
        path.write_text(page, encoding="utf-8")
    maths, parts = formulas(results.names), list(_walk(sections))
    plots = [(plot, part.legend) for part in parts for plot in part.figures if everything or not plot.extra]
    chosen = [table for part in parts for table in part.tables if everything or not table.extra]
    if figures:
        with house_style():
            _export_figures(plots, folder / "figures", figures, maths)
    for kind in tables:
        _export_tables(chosen, folder / "tables", kind, maths)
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


def _export_figures(
    plots: list[tuple[Plot, Mapping]], folder: Path, kinds: list[str], maths: set[str]
) -> None:
    taken: set[str] = set()
    for plot, legend in plots:
        figure = plot.figure.figure() if isinstance(plot.figure, Chart) else plot.figure
        if legend and not figure.legends:
            shown = {artist.get_label() for axes in figure.axes for artist in axes.lines}
            add_legend(figure, {label: legend[label] for label in legend if label in shown}, plot.note, maths)
        folder.mkdir(exist_ok=True)
        name = unique_slug(plot.name, taken)
        for kind in kinds:
            with replacing(folder / f"{name}.{kind}") as path:
                path.write_bytes(_save(figure, kind))


def _export_tables(tables: list[Table], folder: Path, kind: str, maths: set[str]) -> None:
    taken: set[str] = set()
    for table in tables:
        folder.mkdir(exist_ok=True)
        file = folder / f"{unique_slug(table.name, taken)}.{formats.TABLE_SUFFIXES[kind]}"
        if kind == "csv":
            write_csv(table.frame if table.data is None else table.data, file)
        else:
            with replacing(file) as path:
                write = formats.latex if kind == "latex" else formats.markdown
                path.write_text(write(table, maths), encoding="utf-8")
