"""Matplotlib's axes, with the ticks of a `Chart`."""

from collections.abc import Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.reports.chart import LEAST_LOG_RANGE, log_labels, log_ticks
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
