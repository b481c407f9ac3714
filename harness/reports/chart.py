"""A figure as data. Matplotlib is slow to load and to draw, so a page's charts become SVG without it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from harness.reports.style import PANEL, Style
from harness.reports.text import number

BAND_OPACITY = 0.14
LEVEL_STYLE: Style = {"color": "#777777", "linewidth": 0.9}
LEAST_LOG_RANGE = 3
"""The factor that a logarithmic axis spans at least, so that round values lie on it."""
_MARGIN = 0.05
"""The share of the data's range that is left clear at each end of an axis."""
_MOST_STEPS = 6
"""Between an axis's ticks, whose labels would otherwise touch."""
_EXTREME = 1e300
"""Limits stay within this, so that their arithmetic does not overflow."""
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def log_ticks(low: float, high: float) -> np.ndarray:
    """Powers of ten, and round values between them where there are too few."""
    first, last = math.log10(low), math.log10(high)
    stride = 1 + int((last - first) / _MOST_STEPS)
    powers = 10.0 ** np.arange(first // stride * stride, last + 1e-9, stride)
    for multiples in ((1,), (1, 3), (1, 2, 5), (1, 2, 3, 5, 7)):
        ticks = np.outer(powers, multiples).ravel()
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) >= 3:
            break
    return ticks


def log_labels(ticks: Sequence[float]) -> list[str]:
    """Plain numbers, or else powers of ten."""
    if all(1e-3 <= tick < 1e4 for tick in ticks):
        return [number(tick, 4) for tick in ticks]
    parts = (f"{tick:.3e}".split("e") for tick in ticks)
    return [f"{float(a):g}×10{str(int(b)).translate(_RAISED)}".removeprefix("1×") for a, b in parts]


@dataclass
class Axis:
    """An axis, whose `limits` and `ticks` follow the data unless they are given."""

    label: str = ""
    is_log: bool = False
    limits: tuple[float, float] | None = None
    ticks: dict[float, str] | None = None
    least: float = np.inf
    most: float = -np.inf

    def drawable(self, values: Any) -> np.ndarray:
        """The values, with NaN for those that have no place."""
        values = np.array(values, float, ndmin=1)
        return np.where(np.isfinite(values) & ((values > 0) | (not self.is_log)), values, np.nan)

    def include(self, values: Any) -> None:
        """Make room for these values."""
        self.least = np.fmin.reduce(values, axis=None, initial=self.least)
        self.most = np.fmax.reduce(values, axis=None, initial=self.most)

    def span(self) -> tuple[float, float]:
        """The values at its ends."""
        if self.limits:
            return self.limits
        ends = np.clip([self.least, self.most], -_EXTREME, _EXTREME) if self.least <= self.most else [1, 1]
        if self.is_log:
            low, high = np.log(np.maximum(ends, 1 / _EXTREME))
            room = min(max(_MARGIN * (high - low), (math.log(LEAST_LOG_RANGE) - high + low) / 2), 10)
            return math.exp(low - room), math.exp(high + room)
        low, high = (end if abs(end) > 1 / _EXTREME else 0.0 for end in ends)
        room = _MARGIN * ((abs(high) or 1) if math.isclose(low, high) else high - low)
        return low - room, high + room

    def labelled_ticks(self) -> dict[float, str]:
        """The label of each tick, by its value."""
        if self.ticks is not None:
            return self.ticks
        low, high = self.span()
        if self.is_log:
            ticks = log_ticks(low, high).tolist()
            return dict(zip(ticks, log_labels(ticks), strict=True))
        least = (high - low) / _MOST_STEPS
        power = math.floor(math.log10(least))
        step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= least)
        digits = 2 + math.floor(math.log10(max(-low, high))) - power
        ticks = [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return {tick: number(tick, digits) for tick in ticks}


class Line(NamedTuple):
    """Points in a style of `Axes.plot`. If it `is_pinned`, y is a share of the height."""

    x: np.ndarray
    y: np.ndarray
    style: Style
    is_pinned: bool


class Text(NamedTuple):
    """Words that end or start at x, at a share of the height."""

    x: float
    height: float
    text: str
    colour: str = "#000000"
    side: str = "left"


@dataclass(eq=False)
class Chart:
    """One panel. Without a label on its x axis, it has no axes at all."""

    x: Axis
    y: Axis
    size: tuple[float, float] = PANEL
    lines: list[Line] = field(default_factory=list)
    bands: list[tuple[np.ndarray, np.ndarray, np.ndarray, str]] = field(default_factory=list)
    """Each has x, the least and most y, and a colour."""
    images: list[tuple[np.ndarray, tuple[float, float, float, float]]] = field(default_factory=list)
    """Each has bytes of red, green and blue, and its left, right, bottom and top."""
    levels: list[float] = field(default_factory=list)
    """The values of y that are ruled across, in grey."""
    texts: list[Text] = field(default_factory=list)
    drawn: set[str] = field(default_factory=set)
    """The labels of what it shows."""

    def plot(self, x: Any, y: Any, style: Style, is_pinned: bool = False, **changes: Any) -> None:
        """Add a line, which breaks at each point that has no place."""
        x, y = self.x.drawable(x), np.full(np.size(x), y) if is_pinned else self.y.drawable(y)
        if (is_drawn := ~np.isnan(x + y)).any():
            self.x.include(x[is_drawn])
            self.y.include([] if is_pinned else y[is_drawn])
            self.lines.append(Line(x, y, {**style, **changes}, is_pinned))
            self.drawn |= {style["label"]} if "label" in style else set()

    def fill(self, x: Any, low: Any, high: Any, colour: str) -> None:
        """Add a band."""
        x, low, high = self.x.drawable(x), self.y.drawable(low), self.y.drawable(high)
        self.y.include(np.array([low, high])[:, ~np.isnan(x + low + high)])
        self.bands.append((x, low, high, colour))
