"""One offline HTML page from sections, with its figures and tables exported beside it."""

from __future__ import annotations

import base64
import functools
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.export import replacing, write_csv
from harness.names import formulas
from harness.reports import formats, provenance
from harness.reports.section import Plot, Section, Table
from harness.reports.style import add_legend, house_style
from harness.reports.text import unique_slug

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from harness.results import Results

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
    with house_style({"svg.fonttype": "none"}):  # text stays text, which a browser can draw in any script
        page = render(
            "page.html",
            title=title,
            summary=provenance.summary(results),
            warnings=provenance.warnings(results),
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
    with house_style():
        for kind in figures:
            _export_figures(plots, folder / "figures", kind, maths)
    for kind in tables:
        _export_tables(chosen, folder / "tables", kind, maths)
    return folder / "report.html"


def render(template: str, **values: Any) -> str:
    """Fill one of the templates."""
    return _environment().get_template(template).render(**values)


@functools.cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        cells=formats.cells, pieces=formats.pieces, image=_image, dashes=_dashes, MAX_ROWS=MAX_ROWS
    )
    return environment


def _dashes(style: Mapping[str, Any]) -> str:
    """A line's dashes as SVG writes them."""
    line = style["linestyle"]
    return "none" if isinstance(line, str) else " ".join(str(2 * length) for length in line[1])


def _save(figure: Figure, kind: str) -> bytes:
    # Cropping draws a figure twice, so those with fixed margins and no legend are spared it.
    crop = "tight" if figure.legends or figure.get_layout_engine() else None
    file = io.BytesIO()
    figure.savefig(file, format=kind, bbox_inches=crop, pad_inches=0.05, metadata=_UNDATED[kind])
    return file.getvalue()


def _image(figure: Figure) -> str:
    """The figure as a data address."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        return "data:image/svg+xml;base64," + base64.b64encode(_save(figure, "svg")).decode()


def _walk(sections: Sequence[Section]) -> Iterator[Section]:
    for section in sections:
        yield section
        yield from _walk(section.subsections)


def _export_figures(plots: list[tuple[Plot, Mapping]], folder: Path, kind: str, maths: set[str]) -> None:
    taken: set[str] = set()
    for plot, legend in plots:
        if legend and not plot.figure.legends:
            from harness.reports.charts import drawn  # which loads Matplotlib

            shown = drawn(plot.figure)
            add_legend(
                plot.figure, {label: legend[label] for label in legend if label in shown}, plot.note, maths
            )
        folder.mkdir(exist_ok=True)
        with replacing(folder / f"{unique_slug(plot.name, taken)}.{kind}") as path:
            path.write_bytes(_save(plot.figure, kind))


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
