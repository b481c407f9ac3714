"""The axes of every figure that learnbench draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.reports.style import PANEL, literal, new_figure
from harness.reports.text import number

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LEFT, _BOTTOM, _TOP, _RIGHT, _LABEL = 0.8, 0.47, 0.1, 0.22, 0.2  # inches


class _RoundValues(ticker.LogLocator):
    """Powers of ten, and round values between them where there are too few."""

    def nonsingular(self, vmin: float, vmax: float) -> tuple[float, float]:
        """Limits at least a factor of three apart, so that round values lie between them."""
        low, high = super().nonsingular(vmin, vmax)
        widening = max(3 * low / high, 1) ** 0.5
        return low / widening, high * widening

    def tick_values(self, vmin: float, vmax: float) -> Any:
        powers = np.asarray(super().tick_values(vmin, vmax))
        for multiples in ((1,), (1, 3), (1, 2, 5), (1, 2, 3, 5, 7)):
            ticks = np.outer(powers, multiples).ravel()
            ticks = ticks[(vmin <= ticks) & (ticks <= vmax)]
            if len(ticks) >= 3 or vmax > 1000 * vmin:
                break
        return ticks


class _Powers(ticker.Formatter):
    """Plain numbers, or powers of ten without mathtext, which is slow to lay out."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        mantissa, power = f"{x:.3e}".split("e")
        return f"{float(mantissa):g}×10{str(int(power)).translate(_RAISED)}".removeprefix("1×")

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        is_plain = all(1e-3 <= value < 1e4 for value in values)
        return [number(value, 4) if is_plain else self(value) for value in values]


def new_axes(xlabel: str, ylabel: str, logarithmic: str = "") -> tuple[Figure, Axes]:
    """A figure of one panel, whose margins fit its labels. `logarithmic` names axes, as in "xy"."""
    figure, axes = new_figure()
    return figure, _set_up(axes, xlabel, ylabel, logarithmic)


def fixed_axes(xlabel: str, ylabel: str, logarithmic: str) -> tuple[Figure, Axes]:
    """As `new_axes`, with margins fixed in inches: laying out a report's dozens of figures is slow."""
    width, height = PANEL
    across, up = width - _LEFT - _RIGHT, height - _BOTTOM - _TOP
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((_LEFT / width, _BOTTOM / height, across / width, up / height))
    axes.set_title("", y=1)  # or it, like the labels, is placed by measuring everything else
    axes.xaxis.set_label_coords(0.5, (_LABEL - _BOTTOM) / up)
    axes.yaxis.set_label_coords((_LABEL - _LEFT) / across, 0.5)
    return figure, _set_up(axes, xlabel, ylabel, logarithmic)


def _set_up(axes: Axes, xlabel: str, ylabel: str, logarithmic: str) -> Axes:
    axes.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    for name in logarithmic:
        getattr(axes, f"set_{name}scale")("log", nonpositive="mask")
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(_RoundValues(numticks=7))
        axis.set_major_formatter(_Powers())
        axis.set_minor_locator(ticker.NullLocator())
    return axes
