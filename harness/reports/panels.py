"""Small figures with fixed margins and logarithmic scales.

A report has dozens. Matplotlib's layout engines and logarithmic ticks would take most of its time, so these
plot log₁₀ of the data on linear axes.
"""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from harness.reports.style import PANEL
from harness.reports.text import number

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_BOTTOM, _TOP, _RIGHT = 0.47, 0.1, 0.22  # inches
_MOST_STEPS = 6


def panel(xlabel: str, ylabel: str = "", height: float = PANEL[1], left: float = 0.8) -> tuple[Figure, Axes]:
    """A figure with one pair of labelled axes."""
    width = PANEL[0]
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes(
        (left / width, _BOTTOM / height, 1 - (left + _RIGHT) / width, 1 - (_BOTTOM + _TOP) / height)
    )
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    # Placing these by hand spares Matplotlib from measuring every tick label several times.
    axes.xaxis.set_label_coords(0.5, -0.27 / (height - _BOTTOM - _TOP))
    axes.yaxis.set_label_coords((0.18 - left) / (width - left - _RIGHT), 0.5)
    axes.set_title("", y=1)
    axes.grid(linewidth=0.6)
    return figure, axes


def log(values: Any, floor: float = 0.0) -> np.ndarray:
    """log₁₀, and NaN, which is not drawn, where that is not finite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log10(np.maximum(np.asarray(values, float), floor))
    return np.where(np.isfinite(logs), logs, np.nan)


def log_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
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


def log_scale(axis: Axis, ticks: tuple[Any, list[str]] | None = None) -> None:
    """Fit an axis to the logarithms drawn on it, and label it with the values that they stand for."""
    low, high = axis.get_data_interval()
    low, high = (low, high) if low <= high else (0.0, 0.0)
    margin = max(0.05 * (high - low), (0.5 - (high - low)) / 2)
    low, high = low - margin, high + margin
    axis.set_ticks(*(ticks or log_ticks(low, high)))
    axes: Any = axis.axes
    (axes.set_xlim if axis is axes.xaxis else axes.set_ylim)(low, high)
