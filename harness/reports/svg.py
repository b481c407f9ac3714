"""A chart as SVG, in points."""

import base64
import html
import io
from collections.abc import Iterator

import numpy as np

from harness.reports.chart import BAND_OPACITY, LEVEL_STYLE, Axis, Chart
from harness.reports.style import SETTINGS, Style
from harness.reports.text import printable

_LEFT, _RIGHT, _TOP, _BOTTOM, _DIGIT = 22, 16, 7, 34, 5.7
"""The margins, of which the left one also has room for its widest tick, at so much a character."""
_FAR = 1e4
"""Points beyond this are out of sight, and are brought nearer to be written in few digits."""
_MARKERS = {
    "o": "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
    "s": "M-1-1H1V1H-1Z",
    "^": "M0-1L1 1H-1Z",
    "v": "M0 1L1-1H-1Z",
    "D": "M0-1.4L1.4 0L0 1.4L-1.4 0Z",
    "x": "M-1-1L1 1M-1 1L1-1",
}


def svg(chart: Chart) -> str:
    """The whole file."""
    width, height = (72 * inches for inches in chart.size)
    left, right, top, bottom, parts = 0.0, width, 0.0, height, list[str]()
    if chart.x.label:
        left = _LEFT + _DIGIT * max(6, *map(len, chart.y.labelled_ticks().values()))
        right, top, bottom = width - _RIGHT, _TOP, height - _BOTTOM
        parts += _frame(chart, left, right, top, bottom)
    parts.append(f'<clipPath id="in"><path d="M{left} {top}H{right}V{bottom}H{left}Z"/></clipPath>')
    parts += ['<g clip-path="url(#in)">', *_contents(chart, (left, right), (bottom, top)), "</g>"]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="DejaVu Sans,Verdana,sans-serif" '
        f'font-size="{SETTINGS["font.size"]}" stroke-linejoin="round">{"".join(parts)}</svg>'
    )


def swatch(style: Style) -> str:
    """A piece of a line, for a legend."""
    line = _line(np.array([0, 15, 30]), np.full(3, 5), {**style, "markevery": slice(1, 2)})
    return f'<svg width="44" height="14" viewBox="0 0 30 10" aria-hidden="true">{line}</svg>'


@np.errstate(over="ignore")
def _placed(axis: Axis, values: object, ends: tuple[float, float]) -> np.ndarray:
    scale = np.log if axis.is_log else np.asarray
    low, high = scale(axis.span())
    shares = (scale(np.asarray(values, float)) - low) / (high - low)
    return np.clip(ends[0] + shares * (ends[1] - ends[0]), -_FAR, _FAR)


def _frame(chart: Chart, left: float, right: float, top: float, bottom: float) -> Iterator[str]:
    across, up, grid = chart.x.labelled_ticks(), chart.y.labelled_ticks(), ""
    for x, label in zip(_placed(chart.x, list(across), (left, right)), across.values(), strict=True):
        grid += f"M{x:.1f} {top}V{bottom}"
        yield _text(x, bottom + 9, label, 'text-anchor="middle"')
    for y, label in zip(_placed(chart.y, list(up), (bottom, top)), up.values(), strict=True):
        grid += f"M{left} {y:.1f}H{right}"
        yield _text(left - 4, y, label, 'text-anchor="end"')
    yield f'<path d="{grid}" stroke="{SETTINGS["grid.color"]}" stroke-width="0.7"/>'
    yield f'<path d="M{left} {top}V{bottom}H{right}" fill="none" stroke="#000" stroke-width="0.7"/>'
    yield _text((left + right) / 2, bottom + 24, chart.x.label, 'text-anchor="middle"')
    yield _text(-(top + bottom) / 2, 9, chart.y.label, 'text-anchor="middle" transform="rotate(-90)"')


def _contents(chart: Chart, across: tuple[float, float], up: tuple[float, float]) -> Iterator[str]:
    pinned = Axis(limits=(0, 1))
    for x, *edges, colour in chart.bands:
        x, (low, high) = _placed(chart.x, x, across), _placed(chart.y, edges, up)
        for own in _pieces(x + low + high):
            outline = _path(np.append(x[own], x[own][::-1]), np.append(low[own], high[own][::-1]))
            yield f'<path d="{outline}" fill="{colour}" opacity="{BAND_OPACITY}"/>'
    for pixels, box in chart.images:
        (left, right), (bottom, top) = _placed(chart.x, box[:2], across), _placed(chart.y, box[2:], up)
        yield (
            f'<image x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}" '
            'preserveAspectRatio="none" style="image-rendering:pixelated" '
            f'href="data:image/png;base64,{base64.b64encode(_png(pixels)).decode()}"/>'
        )
    for level in chart.levels:
        yield _line(np.array(across), _placed(chart.y, [level, level], up), LEVEL_STYLE)
    for x, y, style, is_pinned in chart.lines:
        yield _line(_placed(chart.x, x, across), _placed(pinned if is_pinned else chart.y, y, up), style)
    for text in chart.texts:
        look = f'font-size="8" fill="{text.colour}" text-anchor="{"start" if text.side == "left" else "end"}"'
        yield _text(_placed(chart.x, text.x, across), _placed(pinned, text.height, up), text.text, look)


def _text(x: object, y: object, text: str, look: str) -> str:
    words = html.escape(printable(text))
    return f'<text x="{x:.1f}" y="{y:.1f}" dy=".35em" xml:space="preserve" {look}>{words}</text>'


def _pieces(values: np.ndarray) -> list[slice]:
    """The stretches that have no NaN."""
    edges = np.flatnonzero(np.diff(np.isnan(values), prepend=True, append=True))
    return [slice(*ends) for ends in edges.reshape(-1, 2)]


def _path(x: np.ndarray, y: np.ndarray) -> str:
    return "M" + " %.1f %.1f" * len(x) % tuple(np.column_stack([x, y]).ravel().tolist())


def _line(x: np.ndarray, y: np.ndarray, style: Style) -> str:
    """Points, with those keywords of `Axes.plot` that charts use."""
    colour, dashes, found = style["color"], style.get("linestyle", "-"), ""
    if dashes:
        width = style.get("linewidth", SETTINGS["lines.linewidth"])
        pattern = (
            "none" if isinstance(dashes, str) else " ".join(f"{width * length:g}" for length in dashes[1])
        )
        across, up = (x.repeat(2)[1:], y.repeat(2)[:-1]) if "drawstyle" in style else (x, y)
        found += (
            f'<path d="{"".join(_path(across[own], up[own]) for own in _pieces(across + up))}" fill="none" '
            f'stroke-width="{width}" stroke-dasharray="{pattern}" opacity="{style.get("alpha", 1)}"/>'
        )
    if shape := _MARKERS.get(style.get("marker", "")):
        radius = style.get("markersize", SETTINGS["lines.markersize"]) / 2
        points = np.column_stack([x, y])[style.get("markevery", slice(None))]
        found += f'<g stroke-width="{style.get("markeredgewidth", 1) / radius:.2f}">'
        for a, b in points[~np.isnan(points).any(axis=1)].tolist():
            found += f'<path transform="translate({a:.1f} {b:.1f})scale({radius})" d="{shape}"/>'
        found += "</g>"
    face = style.get("markerfacecolor", colour)
    return f'<g stroke="{html.escape(str(colour))}" fill="{html.escape(str(face))}">{found}</g>'


def _png(pixels: np.ndarray) -> bytes:
    from PIL import Image

    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()
