"""Figures in Matplotlib: bare axes with the ticks of a `Chart`, and whole charts."""

from collections.abc import Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.reports.chart import BAND_OPACITY, LEAST_LOG_RANGE, LEVEL_STYLE, Chart, log_labels, log_ticks
from harness.reports.style import literal, new_figure


class _RoundValues(ticker.LogLocator):
    def nonsingular(self, vmin: float, vmax: float) -> tuple[float, float]:
        low, high = super().nonsingular(vmin, vmax)
        widening = max(LEAST_LOG_RANGE * low / high, 1) ** 0.5
        return low / widening, high * widening

    def tick_values(self, vmin: float, vmax: float) -> Any:
        return log_ticks(*sorted([vmin, vmax]))


class _Powers(ticker.LogFormatter):
    def format_ticks(self, values: Sequence[float]) -> list[str]:
        return log_labels(values)


def new_axes(xlabel: str, ylabel: str, logarithmic: str = "") -> tuple[Figure, Axes]:
    """A figure of one panel, whose margins fit its labels. `logarithmic` names axes, as in "xy"."""
    figure, axes = new_figure()
    axes.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    for name in logarithmic:
        getattr(axes, f"set_{name}scale")("log", nonpositive="mask")
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(_RoundValues())
        axis.set_major_formatter(_Powers())
        axis.set_minor_locator(ticker.NullLocator())
    return figure, axes


def figure_of(chart: Chart) -> Figure:
    """The chart in Matplotlib, for export."""
    figure, axes = new_axes(chart.x.label, chart.y.label, "x" * chart.x.is_log + "y" * chart.y.is_log)
    figure.set_size_inches(chart.size)
    axes.set(xlim=chart.x.span(), ylim=chart.y.span())
    for own, axis in ((chart.x, axes.xaxis), (chart.y, axes.yaxis)):
        ticks = own.labelled_ticks()
        axis.set_ticks(list(ticks), ticks.values())
    if not chart.x.label:
        axes.set_axis_off()
    for x, low, high, colour in chart.bands:
        axes.fill_between(x, low, high, color=colour, alpha=BAND_OPACITY, linewidth=0)
    for pixels, box in chart.images:
        axes.imshow(pixels, extent=box, aspect="auto", interpolation="none")
    for level in chart.levels:
        axes.axhline(level, **LEVEL_STYLE)
    pinned = axes.get_xaxis_transform()
    for line in chart.lines:
        axes.plot(line.x, line.y, **line.style, transform=pinned if line.is_pinned else axes.transData)
    for place, height, text, colour, side in chart.texts:
        look: Any = {"color": colour, "ha": side, "va": "center", "fontsize": 8, "clip_on": True}
        axes.text(place, height, literal(text), transform=pinned, **look)
    return figure
