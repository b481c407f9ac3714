"""The figures of costs and errors. Each draws the rules in `styles`, and labels its lines with them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.reports.axes import fixed_axes, new_axes
from harness.reports.style import Style
from harness.reports.text import number
from harness.statistics.attainment import ROUNDING

Styles = Mapping[str, Style]
REFERENCE_STYLE: Style = {"color": "#000000", "linestyle": (0, (1, 1.2)), "linewidth": 1.6, "marker": ""}
_RING: dict[str, Any] = {"s": 90, "facecolors": "none", "linewidths": 1.3, "zorder": 3}
_DEPTH, _ROOM = 1e4, 20
"""An axis does not follow a rule this many times under the usual, and ends this many times under the rest."""
_LEAST_LOG_RANGE = 3
"""A measure that varies by less than this factor reads better on a linear axis."""


def drawn(figure: Figure) -> set[str]:
    """The labels of what the figure shows."""
    lines = [
        line
        for axes in figure.axes
        for line in axes.lines
        if np.isfinite(line.get_xydata()).all(axis=1).any()
    ]
    labels = {str(artist.get_label()) for artist in (*lines, *figure.axes[0].images)}
    return {label for label in labels if not re.fullmatch(r"_child\d+", label)}


def _by_rule(frame: pd.DataFrame, styles: Styles) -> Iterator[tuple[dict[str, np.ndarray], Style]]:
    """Each drawn rule's columns, with its style."""
    columns = {name: frame[name].to_numpy() for name in frame}
    for rule, style in styles.items():
        if (own := columns["algorithm"] == rule).any():
            yield {name: values[own] for name, values in columns.items()}, {**style, "label": rule}


def _marks(place: int, points: int) -> tuple[int, int] | None:
    """A few markers along a line, staggered from those of other lines."""
    return (place * 7 % (points // 4), points // 4) if points > 12 else None


def _drawable(values: Any, floor: float = 0.0) -> np.ndarray:
    """The values raised to `floor`, and NaN for those off the axis, which is linear if that is negative."""
    values = np.maximum(np.asarray(values, float), floor)
    return np.where(np.isfinite(values) & ((values > 0) | (floor < 0)), values, np.nan)


def _axes_for(values: Any, labels: tuple[str, str], floor: float) -> tuple[Figure, Axes, float]:
    """Axes against a cost, and their floor. They are linear for values that are narrow or not positive."""
    values = _drawable(values, -np.inf)
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=0)
    if not floor and (low <= 0 or high < _LEAST_LOG_RANGE * low):
        return *new_axes(*labels, "x"), -np.inf
    return *fixed_axes(*labels, "xy"), floor


def curves(
    bands: pd.DataFrame,
    diverged: pd.DataFrame,
    styles: Styles,
    labels: tuple[str, str],
    target: float,
    floor: float,
) -> Figure:
    """A measure against a cost, with a mark at the top edge for each of the runs that `diverged`."""
    figure, axes, floor = _axes_for(bands["median"], labels, floor)
    for place, (band, style) in enumerate(_by_rule(bands, styles)):
        x = _drawable(band["spent"])
        low, median, high = (_drawable(band[name], floor) for name in ("low", "median", "high"))
        if len(x) == 1:
            axes.plot([x[0], x[0]], [low[0], high[0]], color=style["color"], linewidth=1)
        elif (high > low).any():
            axes.fill_between(x, low, high, color=style["color"], alpha=0.14, linewidth=0)
        axes.plot(x, median, **style, markevery=_marks(place, len(x)))
    for runs, style in _by_rule(diverged, styles):
        look = {"color": style["color"], "label": style["label"], "transform": axes.get_xaxis_transform()}
        axes.plot(
            _drawable(runs[labels[0]]), np.full(len(runs["seed"]), 0.97), "x", markeredgewidth=1.6, **look
        )
    if target > 0:
        axes.update_datalim([(1, target)], updatex=False)
        axes.axhline(target, color="#777777", linewidth=0.9, zorder=1.8)
    if floor > 0:
        _leave_out_depths(axes, bands.assign(x=bands.spent), styles, floor, target)
    return figure


def _leave_out_depths(axes: Axes, points: pd.DataFrame, styles: Styles, floor: float, target: float) -> None:
    """End the axis above the few rules, such as an exact one, that lie so low as to flatten all the others.

    Their lines leave by the bottom edge, and one that is never in view is marked there with its value.
    """
    lines = [(own["x"], _drawable(own["median"], floor), style) for own, style in _by_rule(points, styles)]
    lines = [line for line in lines if np.isfinite(line[1]).any()]
    lows = np.sort([np.nanmin(y) for _, y, _ in lines])
    if not len(lows) or lows[0] >= (limit := np.fmin(lows[len(lows) // 2], target) / _DEPTH):
        return
    bottom, top = np.fmin(np.min(lows, where=lows >= limit, initial=np.inf), target) / _ROOM, axes.dataLim.y1
    axes.set_ylim(bottom, top * (top / bottom) ** 0.05)
    for place, (x, y, style) in enumerate(line for line in lines if np.nanmax(line[1]) <= bottom):
        spot, edge = (x[-1], 0.04 + 0.07 * place), axes.get_xaxis_transform()
        axes.plot(*spot, **{**style, "linestyle": ""}, transform=edge)
        look: dict[str, Any] = {"ha": "right", "va": "center", "color": style["color"], "fontsize": 8}
        axes.annotate(f"↓ {number(np.nanmin(y), 1)}  ", spot, xycoords=edge, **look)


def add_best_checkpoints(figure: Figure, best: pd.DataFrame, styles: Styles) -> None:
    """Ring each rule's `value` at its `samples`, and let one that overfits wildly leave by the top."""
    axes, best = figure.axes[0], best[best.algorithm.isin(list(styles)) & np.isfinite(best.value)]
    axes.scatter(
        best.samples, best.value, edgecolors=[styles[rule]["color"] for rule in best.algorithm], **_RING
    )
    start = min((y for line in axes.lines for y in np.asarray(line.get_ydata())[:1]), default=0)
    top = _LEAST_LOG_RANGE * max(best.value.max(), start / 2)
    if best.geometric.all() and axes.dataLim.y0 < top < axes.dataLim.y1:
        axes.set_ylim(0.9 * axes.dataLim.y0, top)


def _medians(curves: pd.DataFrame, column: str) -> pd.Series:
    """The median over seeds at each checkpoint."""
    values = curves.drop_duplicates(["seed", "samples"]).groupby("samples")[column].median()
    return values.dropna().clip(lower=ROUNDING)


def add_reference(figure: Figure, curves: pd.DataFrame, label: str) -> None:
    """Draw a problem's reference, if it has one, on its figure of error against samples."""
    if "reference_error" in curves:
        figure.axes[0].plot(_medians(curves, "reference_error"), label=label, zorder=3, **REFERENCE_STYLE)


def along_the_stream(curves: pd.DataFrame, styles: Styles, error: str) -> Figure:
    """One problem's errors against samples on an even scale, where each change can be seen."""
    figure, axes = fixed_axes("samples", error, "y")
    for rule, own in curves.groupby("algorithm"):
        axes.plot(_medians(own, "error"), **styles[str(rule)], label=rule, markevery=0.3)
    return figure


def frontier(points: pd.DataFrame, styles: Styles, cost: str, label: str) -> Figure:
    """Each rule's `value` against a cost. Those that no other beats on both are ringed and joined."""
    points = points.assign(x=points[cost], worse=points.value * points.sign).dropna(subset=["x", "value"])
    figure, axes, _ = _axes_for(points.value, (cost, label), 0.0)
    points = points.sort_values(["x", "worse"])
    best = points[~(points.worse >= points.worse.cummin().shift())]
    axes.plot(best.x, best.value, color="#999999", linewidth=0.9, drawstyle="steps-post")
    axes.scatter(best.x, best.value, edgecolors="#555555", **_RING)
    for point, style in _by_rule(points.reset_index(), styles):
        axes.plot(point["x"], point["value"], **{**style, "linestyle": ""}, markersize=6)
    axes.margins(0.08)
    return figure


def scaling(costs: pd.DataFrame, styles: Styles, labels: tuple[str, str]) -> Figure:
    """A cost against problem size, with hollow markers where some seeds missed the target."""
    figure, axes = fixed_axes(*labels, "xy")
    for line, style in _by_rule(costs.sort_values("size"), styles):
        x, y, partial = line["size"], _drawable(line["expected"]), line["success"] < 1
        axes.plot(x, y, **style)
        if partial.any():
            axes.plot(x[partial], y[partial], **{**style, "linestyle": ""}, markerfacecolor="white")
    return figure


def profile(ratios: pd.DataFrame, styles: Styles, label: str) -> Figure:
    """The share of instances that each rule solves within a `ratio`."""
    figure, axes = fixed_axes(label, "share of instances", "x")
    finite = ratios.ratio[np.isfinite(ratios.ratio) & (ratios.ratio > 0)]
    x = np.geomspace(min(1, finite.min()), max(3.2, 1.5 * finite.max()), 400)
    for place, (line, style) in enumerate(_by_rule(ratios, styles)):
        solved = np.searchsorted(np.sort(line["ratio"]), x * (1 + 1e-12)) / len(line["ratio"])
        axes.plot(x, solved, **style, drawstyle="steps-post", markevery=_marks(5 * place, len(x)))
    axes.set_ylim(-0.04, 1.04)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])
    return figure


def components(errors: pd.DataFrame, styles: Styles) -> Figure:
    """The weight error of each component, with its range over seeds."""
    figure, axes = fixed_axes("component", "weight error", "y")
    errors = errors.assign(x=errors.component).sort_values("x")
    for place, (line, style) in enumerate(_by_rule(errors, styles)):
        x = line["x"].astype(float) + 0.3 * ((place + 0.5) / len(styles) - 0.5)
        low, median, high = (_drawable(line[name], ROUNDING) for name in ("low", "median", "high"))
        ranges = np.repeat(x, 3), np.column_stack([low, high, low * np.nan]).ravel()
        axes.plot(*ranges, color=style["color"], linewidth=0.8, alpha=0.6)
        axes.plot(x, median, **style, markevery=max(1, len(x) // 12))
    last = int(errors.component.max())
    axes.set(xticks=range(1, last + 1, 1 + (last - 1) // 8), xlim=(0.5 - last / 50, 0.5 + 1.02 * last))
    _leave_out_depths(axes, errors, styles, ROUNDING, np.nan)
    return figure
