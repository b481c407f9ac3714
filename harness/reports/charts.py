"""The figures of costs and errors. Each draws the rules in `styles`, and gives None if it would be empty."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.reports.axes import fixed_axes, new_axes
from harness.reports.style import Style, literal
from harness.reports.text import number
from harness.statistics.attainment import ROUNDING

Styles = Mapping[str, Style]
_LABEL_LENGTH = 46
_DEPTH, _ROOM = 1e3, 20
"""A rule this many times under the rest is left out, and the axis ends this many times under them."""


def _by_rule(frame: pd.DataFrame, styles: Styles) -> Iterator[tuple[dict[str, np.ndarray], Style]]:
    """Each drawn rule's columns, with its style."""
    columns = {name: frame[name].to_numpy() for name in frame}
    for rule, style in styles.items():
        if (own := columns["algorithm"] == rule).any():
            yield {name: values[own] for name, values in columns.items()}, {**style, "label": rule}


def _marks(place: int, points: int) -> tuple[int, int] | None:
    """A few markers along a line, staggered from those of other lines."""
    step = points // 4
    return (place * 7 % step, step) if points > 12 else None


def _drawable(values: Any, floor: float | None = 0.0) -> np.ndarray:
    """The values raised to `floor`, and NaN for those off a log axis, or with None off a linear one."""
    values = np.maximum(np.asarray(values, float), -np.inf if floor is None else floor)
    return np.where(np.isfinite(values) & ((values > 0) | (floor is None)), values, np.nan)


def convergence(
    bands: pd.DataFrame,
    diverged: list[tuple[str, Any, Any]],
    styles: Styles,
    labels: tuple[str, str],
    target: float = 0.0,
    floor: float | None = ROUNDING,
) -> Figure | None:
    """A measure against a cost, on a log scale down to `floor`, or with None on a linear one.

    Each of `diverged` is a run's rule, costs and errors, which may be one NaN.
    """
    figure, axes = new_axes(*labels, "x") if floor is None else fixed_axes(*labels, "xy")
    for place, (band, style) in enumerate(_by_rule(bands, styles)):
        x = _drawable(band["spent"])
        low, median, high = (_drawable(band[name], floor) for name in ("low", "median", "high"))
        if np.isnan(x + median).all():
            continue
        if len(x) == 1:
            axes.plot([x[0], x[0]], [low[0], high[0]], color=style["color"], linewidth=1)
        elif (high > low).any():
            axes.fill_between(x, low, high, color=style["color"], alpha=0.16, linewidth=0)
        axes.plot(x, median, **style, markevery=_marks(place, len(x)))
    for rule, spent, error in diverged:
        x, y = _drawable(spent), _drawable(error, floor)
        look: dict[str, Any] = {"marker": "x", "markersize": 7, "markeredgewidth": 1.8}
        look |= {"color": styles[rule]["color"], "label": rule}
        if np.isfinite(x + y)[-1]:
            axes.plot(x, y, linewidth=0.7, linestyle=styles[rule]["linestyle"], markevery=[-1], **look)
        elif np.isfinite(x[-1]):
            axes.plot(x[-1], 0.97, transform=axes.get_xaxis_transform(), **look)
    if not axes.lines:
        return None
    if target > 0:
        axes.update_datalim([(1, target)], updatex=False)
        axes.axhline(target, color="#777777", linewidth=0.9, zorder=1.8)
    if floor is not None:
        _leave_out_depths(axes, bands.assign(x=bands.spent), styles, floor, target or np.inf)
    return figure


def _leave_out_depths(
    axes: Axes, points: pd.DataFrame, styles: Styles, floor: float, target: float = np.inf
) -> None:
    """End the axis above the few rules, such as an exact one, that lie so low as to flatten all the others.

    Their lines leave by the bottom edge, and one that is never in view is marked there with its value.
    """
    lines = [(own["x"], _drawable(own["median"], floor), style) for own, style in _by_rule(points, styles)]
    lines = sorted(
        (line for line in lines if np.isfinite(line[1]).any()), key=lambda line: -np.nanmin(line[1])
    )
    for above in reversed(range(1, len(lines))):
        level, below = min(np.nanmin(lines[above - 1][1]), target), lines[above:]
        bottom = level / _ROOM
        crossing = sum(np.nanmax(y) > bottom for _, y, _ in below)
        if np.nanmin(below[0][1]) < level / _DEPTH ** (2 if crossing else 1) and crossing <= above:
            break
    else:
        return
    top = axes.dataLim.y1
    axes.set_ylim(bottom, top * (top / bottom) ** 0.05)
    edge = axes.get_xaxis_transform()
    for place, (x, y, style) in enumerate(line for line in below if np.nanmax(line[1]) <= bottom):
        spot, is_right = (x[-1], 0.04 + 0.07 * place), x[-1] ** 2 > np.prod(axes.dataLim.intervalx)
        axes.plot(*spot, **{**style, "linestyle": ""}, transform=edge)
        look: dict[str, Any] = {
            "ha": "right" if is_right else "left",
            "va": "center",
            "color": style["color"],
        }
        look |= {"xytext": (-5 if is_right else 5, 0), "textcoords": "offset points", "fontsize": 8}
        axes.annotate(f"↓ {number(np.nanmin(y), 1)}", spot, xycoords=edge, **look)


def _rings(axes: Axes, rules: Any, x: Any, y: Any, styles: Styles) -> None:
    """A ring in each rule's colour."""
    found = [
        (a, b, styles[rule]["color"])
        for rule, a, b in zip(rules, x, y, strict=True)
        if rule in styles and np.isfinite(a + b)
    ]
    if found:
        x, y, colours = zip(*found, strict=True)
        axes.scatter(x, y, s=64, facecolors="none", edgecolors=colours, linewidths=1.5, zorder=3)


def mark_ranking(
    figure: Figure, board: pd.DataFrame, cost: str, target: float, bands: pd.DataFrame, styles: Styles
) -> None:
    """Ring the values that rank the rules: each cost on the target's line, or with none each final error."""
    if board[cost].notna().any():
        x, y = board[cost], np.full(len(board), target)
    else:
        x, y = (
            board.rule.map(bands.groupby("algorithm").spent.max()),
            board["final error"].where(board.samples.isna()),
        )
    _rings(figure.axes[0], board.rule, _drawable(x), _drawable(y), styles)


def through_means(bands: pd.DataFrame) -> pd.DataFrame:
    """The bands with their lines through the means that rank rules, as far as every seed has a value."""
    return bands.assign(median=bands["mean"].where(np.isfinite(bands["mean"]), bands["median"]))


def held_out(
    bands: pd.DataFrame, best: pd.DataFrame, styles: Styles, labels: tuple[str, str]
) -> Figure | None:
    """A test error against a cost, with each rule's `value` at its `best` checkpoints marked."""
    bands = through_means(bands)
    is_logged = bool(best.geometric.all())
    figure = convergence(
        bands.assign(low=np.nan, high=np.nan), [], styles, labels, floor=ROUNDING if is_logged else None
    )
    if figure is None:
        return None
    axes = figure.axes[0]
    _rings(axes, best.algorithm, _drawable(best[labels[0]]), best.value, styles)
    if is_logged:  # a rule that overfits wildly leaves the top, where it would flatten all the rest
        top = 1.5 * max(best.value.max(), bands.groupby("algorithm")["median"].first().median())
        least = min(best.value.min(), bands["median"].min())
        if least < top < axes.get_ylim()[1]:
            axes.set_ylim(least * (least / top) ** 0.06, top)
    return figure


def scaling(costs: pd.DataFrame, styles: Styles, labels: tuple[str, str]) -> Figure | None:
    """A cost against problem size, with hollow markers where some seeds missed the target."""
    figure, axes = fixed_axes(*labels, "xy")
    for line, style in _by_rule(costs.sort_values("size"), styles):
        x, y, partial = line["size"], _drawable(line["expected"]), line["success"] < 1
        if np.isfinite(y).any():
            axes.plot(x, y, **style)
            if partial.any():
                axes.plot(x[partial], y[partial], **{**style, "linestyle": ""}, markerfacecolor="white")
    if not axes.lines:
        return None
    sizes = np.unique(costs["size"]).astype(float)
    axes.update_datalim([(sizes[0], 1), (sizes[-1], 1)], updatey=False)
    apart = np.diff(np.log(sizes))
    if len(apart) and apart.min() > apart.sum() * len(number(sizes[-1], 6)) / 30:
        axes.set_xticks(sizes, [number(size, 6) for size in sizes])
    return figure


def profile(ratios: pd.DataFrame, styles: Styles, cost: str) -> Figure | None:
    """The share of instances that each rule solves within a factor of the cheapest."""
    finite = ratios.ratio[np.isfinite(ratios.ratio)]
    if finite.empty:
        return None
    figure, axes = fixed_axes(f"{cost} to target, over the best", "share of instances", "x")
    x = np.geomspace(1, max(3.2, finite.max() ** 1.12), 400)
    for place, (line, style) in enumerate(_by_rule(ratios, styles)):
        solved = np.searchsorted(np.sort(line["ratio"]), x * (1 + 1e-12)) / len(line["ratio"])
        axes.plot(x, solved, **style, drawstyle="steps-post", markevery=_marks(5 * place, len(x)))
    axes.set_ylim(-0.04, 1.04)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])
    return figure


def components(errors: pd.DataFrame, styles: Styles) -> Figure | None:
    """The weight error of each component, with its range over seeds."""
    figure, axes = fixed_axes("component", "weight error", "y")
    for place, (line, style) in enumerate(_by_rule(errors.sort_values("component"), styles)):
        x = line["component"].astype(float) + 0.3 * ((place + 0.5) / len(styles) - 0.5)
        low, median, high = (_drawable(line[name], ROUNDING) for name in ("low", "median", "high"))
        axes.plot(*_bars(x, low, high), color=style["color"], linewidth=0.8, alpha=0.6)
        axes.plot(x, median, **style, markevery=max(1, len(x) // 12))
    if not axes.lines:
        return None
    last = int(errors.component.max())
    axes.set(xticks=range(1, last + 1, 1 + (last - 1) // 8), xlim=(0.5 - last / 50, 0.5 + 1.02 * last))
    _leave_out_depths(axes, errors.assign(x=errors.component).sort_values("x"), styles, ROUNDING)
    return figure


def _bars(places: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates of one broken line that draws a range at each place."""
    return np.repeat(places, 3), np.column_stack([low, high, low * np.nan]).ravel()


def shortened(label: str) -> str:
    """A name that fits across a panel."""
    half = _LABEL_LENGTH // 2
    return literal(label if len(label) <= _LABEL_LENGTH else f"{label[:half]}…{label[1 - half :]}")


def throughput(speeds: pd.DataFrame, styles: Styles) -> Figure:
    """GFLOP/s, with a row for each problem."""
    problems = {problem: row for row, problem in enumerate(speeds.problem.unique())}
    row_inches = 0.26 + 0.06 * len(styles)
    figure, axes = fixed_axes("GFLOP/s", "", "x", height=0.6 + row_inches * len(problems), left=0.22)
    axes.set(ylim=(len(problems), 0), yticks=[])
    for place, (line, style) in enumerate(_by_rule(speeds, styles)):
        y = np.array([problems[problem] for problem in line["problem"]]) + (0.23 + 0.06 * place) / row_inches
        axes.plot(*_bars(y, line["low"], line["high"])[::-1], color=style["color"], linewidth=1)
        axes.plot(line["median"], y, **{**style, "linestyle": ""})
    for problem, row in problems.items():
        axes.axhline(row, color="#bbbbbb", linewidth=0.6)
        label = shortened(problem)
        axes.text(
            0.01, row + 0.04 / row_inches, label, transform=axes.get_yaxis_transform(), va="top", fontsize=8
        )
    return figure
