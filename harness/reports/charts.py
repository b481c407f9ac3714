"""The charts of costs and errors. Each draws the rules in `styles`, and labels its lines with them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from harness.reports.chart import LEAST_LOG_RANGE, Axis, Chart, Text
from harness.reports.style import Style
from harness.reports.text import number
from harness.statistics.attainment import ROUNDING

Styles = Mapping[str, Style]
REFERENCE_STYLE: Style = {"color": "#000000", "linestyle": (0, (1, 1.2)), "linewidth": 1.6, "marker": ""}
_RING = {"linestyle": "", "marker": "o", "markersize": 9.5, "markerfacecolor": "none", "markeredgewidth": 1.3}
_DEPTH, _ROOM = 1e4, 20
"""An axis does not follow a rule this many times under the usual, and ends this many times under the rest."""


def _by_rule(frame: pd.DataFrame, styles: Styles, *names: str) -> Iterator[Any]:
    """Each drawn rule's style, and then its values in these columns."""
    rules, columns = frame.algorithm.to_numpy(), [frame[name].to_numpy(float) for name in names]
    for rule, style in styles.items():
        if (own := rules == rule).any():
            yield {**style, "label": rule}, *(column[own] for column in columns)


def _marks(place: int, points: int) -> slice:
    """A few markers along a line, staggered from those of other lines."""
    return slice(place * 7 % (points // 4), None, points // 4) if points > 12 else slice(None)


def _axis_for(values: pd.Series, label: str) -> Axis:
    """It is linear for values that are narrow or not positive."""
    axis = Axis(label)
    axis.include(axis.drawable(values))
    return Axis(label, is_log=bool(0 < LEAST_LOG_RANGE * axis.least <= axis.most))


def curves(
    bands: pd.DataFrame,
    diverged: pd.DataFrame,
    styles: Styles,
    labels: tuple[str, str],
    target: float,
    floor: float,
) -> Chart:
    """A measure against a cost, with a mark at the top edge for each of the runs that `diverged`."""
    cost, label = labels
    chart = Chart(Axis(cost, True), Axis(label, True) if floor else _axis_for(bands["median"], label))
    for place, (style, x, *band) in enumerate(_by_rule(bands, styles, "spent", "low", "median", "high")):
        low, median, high = np.maximum(band, floor or -np.inf)
        if len(x) == 1:
            chart.plot([x[0], x[0]], [low[0], high[0]], {"color": style["color"], "linewidth": 1})
        elif (high > low).any():
            chart.fill(x, low, high, style["color"])
        chart.plot(x, median, style, markevery=_marks(place, len(x)))
    if floor:
        _leave_out_depths(chart, target)
    for style, x in _by_rule(diverged, styles, cost):
        chart.plot(x, 0.97, style, is_pinned=True, linestyle="", marker="x", markeredgewidth=1.6)
    if target > 0:
        chart.levels.append(target)
        chart.y.include(target)
    return chart


def _leave_out_depths(chart: Chart, target: float) -> None:
    """End the axis above the few rules, such as an exact one, that lie so low as to flatten all the others.

    Their lines leave by the bottom edge, and one that is never in view is marked there with its value.
    """
    lines = [line for line in chart.lines if "label" in line.style]
    lows = np.sort([np.nanmin(line.y) for line in lines])
    if not len(lows) or lows[0] >= (limit := np.fmin(lows[len(lows) // 2], target) / _DEPTH):
        return
    bottom = np.fmin(np.min(lows, where=lows >= limit, initial=np.inf), target) / _ROOM
    chart.y.limits = Axis(is_log=True, least=bottom, most=np.fmax(chart.y.most, target)).span()
    for place, (x, y, style, _) in enumerate(line for line in lines if np.nanmax(line.y) <= bottom):
        height = 0.04 + 0.07 * place
        chart.plot(x[-1], height, style, is_pinned=True, linestyle="", markevery=slice(None))
        chart.texts.append(Text(x[-1], height, f"↓ {number(np.nanmin(y), 1)}  ", style["color"], "right"))


def add_best_checkpoints(chart: Chart, best: pd.DataFrame, styles: Styles) -> None:
    """Ring each rule's `value` at its `samples`, and let one that overfits wildly leave by the top."""
    best = best[best.algorithm.isin(list(styles)) & np.isfinite(best.value)]
    start = min((line.y[0] for line in chart.lines if not line.is_pinned), default=0)
    for style, x, y in _by_rule(best, styles, "samples", "value"):
        chart.plot(x, y, _RING, color=style["color"])
    top = LEAST_LOG_RANGE * max(best.value.max(), start / 2)
    if best.geometric.all() and chart.y.least < top < chart.y.most:
        chart.y.limits = 0.9 * chart.y.least, top


def _medians(curves: pd.DataFrame, column: str) -> tuple[pd.Index, pd.Series]:
    """Each checkpoint, and the median over seeds there."""
    values = curves.drop_duplicates(["seed", "samples"]).groupby("samples")[column].median().dropna()
    return values.index, values.clip(lower=ROUNDING)


def add_reference(chart: Chart, curves: pd.DataFrame, label: str) -> None:
    """Draw a problem's reference, if it has one, on its chart of error against samples."""
    if "reference_error" in curves and curves.reference_error.notna().any():
        chart.plot(*_medians(curves, "reference_error"), {**REFERENCE_STYLE, "label": label})


def along_the_stream(curves: pd.DataFrame, styles: Styles, error: str) -> Chart:
    """One problem's errors against samples on an even scale, where each change can be seen."""
    chart = Chart(Axis("samples"), Axis(error, True))
    for place, (rule, own) in enumerate(curves.groupby("algorithm")):
        x, y = _medians(own, "error")
        chart.plot(x, y, {**styles[str(rule)], "label": rule}, markevery=_marks(place, len(x)))
    return chart


def frontier(points: pd.DataFrame, styles: Styles, cost: str, label: str) -> Chart:
    """Each rule's `value` against a cost. Those that no other beats on both are ringed and joined."""
    points = points.assign(worse=points.value * points.sign).dropna(subset=[cost, "value"])
    chart, points = (
        Chart(Axis(cost, True), _axis_for(points.value, label)),
        points.sort_values([cost, "worse"]),
    )
    best = points[~(points.worse >= points.worse.cummin().shift())]
    chart.plot(best[cost], best.value, {"color": "#999999", "linewidth": 0.9, "drawstyle": "steps-post"})
    chart.plot(best[cost], best.value, _RING, color="#555555")
    for style, x, y in _by_rule(points.reset_index(), styles, cost, "value"):
        chart.plot(x, y, style, linestyle="", markersize=6)
    return chart


def scaling(costs: pd.DataFrame, styles: Styles, size: str, label: str) -> Chart:
    """A cost against problem size, with hollow markers where some seeds missed the target."""
    chart = Chart(Axis(size, True), Axis(label, True))
    for style, x, y, success in _by_rule(costs.sort_values("size"), styles, "size", "expected", "success"):
        chart.plot(x, y, style)
        chart.plot(x[success < 1], y[success < 1], style, linestyle="", markerfacecolor="white")
    return chart


def profile(ratios: pd.DataFrame, styles: Styles, label: str) -> Chart:
    """The share of instances that each rule solves within a `ratio`."""
    shares = {0: "0", 0.25: "25%", 0.5: "50%", 0.75: "75%", 1: "100%"}
    chart = Chart(Axis(label, True), Axis("share of instances", limits=(-0.04, 1.04), ticks=shares))
    finite = ratios.ratio[np.isfinite(ratios.ratio) & (ratios.ratio > 0)]
    x = np.geomspace(min(1, finite.min()), max(3.2, 1.5 * finite.max()), 400)
    for place, (style, own) in enumerate(_by_rule(ratios, styles, "ratio")):
        solved = np.searchsorted(np.sort(own), x * (1 + 1e-12)) / len(own)
        chart.plot(x, solved, style, drawstyle="steps-post", markevery=_marks(5 * place, len(x)))
    return chart


def components(errors: pd.DataFrame, styles: Styles) -> Chart:
    """The weight error of each component, with its range over seeds."""
    last = int(errors.component.max())
    ticks = {float(each): str(each) for each in range(1, last + 1, 1 + (last - 1) // 8)}
    across = Axis("component", limits=(0.5 - last / 50, 0.5 + 1.02 * last), ticks=ticks)
    chart, errors = Chart(across, Axis("weight error", True)), errors.sort_values("component")
    for place, (style, x, *band) in enumerate(_by_rule(errors, styles, "component", "low", "median", "high")):
        x, (low, median, high) = x + 0.3 * ((place + 0.5) / len(styles) - 0.5), np.maximum(band, ROUNDING)
        ranges = np.repeat(x, 3), np.column_stack([low, high, low * np.nan]).ravel()
        chart.plot(*ranges, {"color": style["color"], "linewidth": 0.8, "alpha": 0.6})
        chart.plot(x, median, style, markevery=slice(None, None, max(1, len(x) // 12)))
    _leave_out_depths(chart, np.nan)
    return chart
