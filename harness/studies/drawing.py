"""The two kinds of figure that the studies share: medians against a quantity, and maps of counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from algorithms.contract import Array
from harness.reports import add_legend, rule_styles
from harness.reports.axes import new_axes
from harness.reports.text import number
from harness.studies.evidence import median_interval

PREDICTIONS: list[dict[str, Any]] = [
    {"color": "#222222", "linestyle": (0, (4, 2)), "linewidth": 1.1},
    {"color": "#D55E00", "linestyle": (0, (1, 1.2)), "linewidth": 1.8},
]
"""The styles of lines that come from theory."""
_MOST_MARKERS = 6
"""The markers on a line. With no more points than this, each has a tick too."""


def medians(
    x: Any,
    series: Mapping[str, Array],
    xlabel: str,
    ylabel: str,
    logarithmic: str = "y",
    styles: Mapping[str, Any] | None = None,
    worst: float = np.inf,
) -> Figure:
    """For each array of seeds × x, the median and its interval."""
    figure, axes = new_axes(xlabel, ylabel, logarithmic)
    styles = {**rule_styles(series), **(styles or {})}
    for label, values in series.items():
        middle, low, high = median_interval(values, worst)
        axes.plot(x, middle, **styles[label], markevery=max(len(x) // _MOST_MARKERS, 1), label=label)
        axes.fill_between(x, low, high, color=styles[label]["color"], alpha=0.18, linewidth=0)
    if len(x) <= _MOST_MARKERS:
        axes.set_xticks(x)
    add_legend(figure)
    return figure


def count_map(
    passed: Any, x: Sequence[float], y: Sequence[float], xlabel: str, ylabel: str
) -> tuple[Figure, Axes]:
    """For flags of shape y × x × seeds, the seeds that pass in each cell. The axes hold log₁₀ of x and y."""
    figure, axes = new_axes(xlabel, ylabel)
    counts, across, up = np.sum(passed, axis=2), np.log10(x).tolist(), np.log10(y).tolist()
    shade: Any = {"cmap": "Blues", "vmin": 0, "vmax": 2.2 * np.shape(passed)[2]}  # light enough to write on
    axes.pcolormesh(across, up, counts, shading="nearest", edgecolors="white", linewidth=0.5, **shade)
    look: Any = {"ha": "center", "va": "center", "fontsize": 8, "in_layout": False}
    look["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]  # legible where a line crosses
    for (row, column), count in np.ndenumerate(counts):
        axes.text(across[column], up[row], str(count), **look)
    axes.set_xticks(across, [number(value) for value in x])
    axes.set_yticks(up, [number(value) for value in y])
    axes.grid(False)
    axes.autoscale(False)
    return figure, axes
