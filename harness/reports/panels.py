"""Small figures with fixed margins and logarithmic scales.

A report has dozens, and Matplotlib's layout engines and ticks would take most of its time. So these plot
log₁₀ of the data on bare linear axes, and draw their own grid and labels.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from harness.reports.style import PANEL
from harness.reports.text import number

Ticks = tuple[Sequence[float], Sequence[str]]

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_BOTTOM, _TOP, _RIGHT, _GAP = 0.47, 0.1, 0.22, 0.06  # inches
_MOST_STEPS = 6


class Scale(NamedTuple):
    """One axis: what it shows, its two ends, and its ticks' places and labels."""

    label: str
    start: float
    end: float
    ticks: Ticks


def panel(height: float = PANEL[1], left: float = 0.8) -> Axes:
    """The bare axes of a new figure, to draw on and then pass to `finish`."""
    width = PANEL[0]
    box = (left / width, _BOTTOM / height, 1 - (left + _RIGHT) / width, 1 - (_BOTTOM + _TOP) / height)
    axes = Figure(figsize=(width, height)).add_axes(box)
    axes.set_axis_off()
    axes.set_title("", y=1)  # or it is placed by measuring everything else
    return axes


def finish(axes: Axes, x: Scale, y: Scale) -> Figure:
    """Give a panel its scales, grid and labels."""
    figure: Any = axes.figure
    axes.set(xlim=(x.start, x.end), ylim=(y.start, y.end))
    # Unlike `dpi_scale_trans`, this moves with the axes when a figure is cropped on saving.
    inches = Affine2D().scale(*1 / figure.get_size_inches()) + figure.transFigure
    (left, bottom), (right, top) = axes.get_position().get_points() * figure.get_size_inches()
    grid = []
    for place, label in zip(*x.ticks, strict=True):
        across = left + (right - left) * (place - x.start) / (x.end - x.start)
        grid += [(across, bottom - _GAP / 2), (across, top), (np.nan, np.nan)]
        figure.text(across, bottom - _GAP - 0.11, label, ha="center", transform=inches)
    for place, label in zip(*y.ticks, strict=True):
        up = bottom + (top - bottom) * (place - y.start) / (y.end - y.start)
        grid += [(left - _GAP / 2, up), (right, up), (np.nan, np.nan)]
        figure.text(left - _GAP, up - 0.045, label, ha="right", transform=inches)
    figure.text((left + right) / 2, 0.08, x.label, ha="center", transform=inches)
    figure.text(
        0.18, (bottom + top) / 2, y.label, ha="center", rotation=90, rotation_mode="anchor", transform=inches
    )
    frame = [(left, top), (left, bottom), (right, bottom)]
    for points, colour in ((grid, "#dedede"), (frame, "black")):
        xs, ys = np.transpose(points)
        figure.add_artist(Line2D(xs, ys, color=colour, linewidth=0.7, zorder=-1, transform=inches))
    return figure


def log(values: Any, floor: float = 0.0) -> np.ndarray:
    """log₁₀, and NaN, which is not drawn, where that is not finite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log10(np.maximum(np.asarray(values, float), floor))
    return np.where(np.isfinite(logs), logs, np.nan)


def log_ticks(low: float, high: float) -> Ticks:
    """Round values between two logarithms: their places and labels."""
    powers = range(math.floor(low), math.ceil(high) + 1)
    step = math.ceil((high - low) / _MOST_STEPS)
    for multiples in ((1,), (1, 3), (1, 2, 5), (1, 2, 3, 5, 7)):
        ticks = [
            (m, p) for p in powers for m in multiples if p % step == 0 and low <= p + math.log10(m) <= high
        ]
        if len(ticks) >= 3:
            break
    if all(-3 <= power <= 3 for _, power in ticks):
        labels = [number(multiple * 10.0**power) for multiple, power in ticks]
    else:
        labels = [f"{m}×10{str(power).translate(_RAISED)}".removeprefix("1×") for m, power in ticks]
    return [power + math.log10(multiple) for multiple, power in ticks], labels


def log_scale(label: str, extent: Any, ticks: Ticks | None = None) -> Scale:
    """A scale that holds the least and greatest of the logarithms drawn."""
    low, high = extent if extent[0] <= extent[1] else (0.0, 0.0)
    margin = max(0.05 * (high - low), 0.01 if ticks else (0.5 - (high - low)) / 2)
    low, high = low - margin, high + margin
    return Scale(label, low, high, ticks or log_ticks(low, high))
