"""What differences show of an objective around a point, in steps that follow the problem's own scales."""

import functools
import math

import numpy as np

from algorithms.contract import Array
from algorithms.optimisers.objective import Objective

_STEP = 1e-6
"""The share of a variable's size in a finite difference: far over rounding, and far under the curvature."""
_VALUE_NOISE, _CANCELLATION_NOISE, _VARIABLE_NOISE = 1e-13, 1e-14, 1e-24
"""Bounds on rounding: in a long sum, in squares of differences that nearly cancel, and in w itself."""

# Checking the gradient, over steps that grow tenfold.
_GROUPS = 32  # The variables, or runs of them, that are checked one by one. Each costs many evaluations.
_DECADES = 18  # Enough to reach steps far beyond the variables' sizes, for one that starts near zero.
_CLEAR_CHANGE = 1e3  # A change of this many resolutions gives a slope to three digits,
_SLOPE_TOLERANCE = 1e-3  # and so the gradient must agree with it to three.
_AGREEING_STEPS = 3  # The successive steps that must give one slope, so that noise accuses no gradient,
_AGREEMENT = 0.1  # to within this share of its distance from the gradient's.
_LONG_STEP = 0.1  # Over more than this share of a variable's size, any bounded function has no slope.

# Finding the step for a column of the Hessian.
_MOST_TRIES = 32  # Enough growth to cross any range of scales.
_GROWTH, _SHRINKAGE = 30, 100  # For a step that shows nothing, and for one that shows more than a parabola.
_MOST_SHRINKS = 2  # More would not help at a kink.
_LEAST_STEP = 1e-30  # Of the largest size, so that a step of zero can grow.
_VALUE_DISCOUNT = 100  # Differences of values are this much noisier than those of gradients.
_PARABOLA_TOLERANCE = 0.8  # How far the two may disagree on the curvature. Loose, so that a quartic passes.
_ROOM_TO_SHRINK = 1e4  # A change of this many resolutions still shows after shrinking, which squares.
_PLATEAU_WIDTH = 1e-2  # Nothing changed within this share of the variable's size.


class Neighbourhood:
    """An objective near w. A point where it raises, or is not finite, gives NaN."""

    def __init__(self, objective: Objective, w: Array, start: Array) -> None:
        self.objective, self.w, self.start = objective, w, start
        self.value, self.gradient = self.at(w)
        sizes = np.maximum(abs(w), abs(start))
        self.sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)

    def at(self, w: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        try:
            value, gradient = self.objective(w)
        except Exception:  # outside the function's domain, where the optimiser never went
            value = math.nan
        return (value, gradient) if math.isfinite(value) else (math.nan, np.full(len(w), math.nan))

    def value_at(self, w: Array) -> float:
        """The value alone, which for a network takes a third of the time."""
        try:
            value = self.objective.survey(w[None], False)[0][0]
        except Exception:
            return math.nan
        return value if math.isfinite(value) else math.nan

    @functools.cached_property
    def signs(self) -> Array:
        return np.random.default_rng(0).choice([-1.0, 1.0], len(self.w))

    @functools.cached_property
    def response(self) -> Array:
        """The change in the gradient, for each share of its size by which every variable moves."""
        return np.nan_to_num(abs(self.at(self.w * (1 + _STEP * self.signs))[1] - self.gradient) / _STEP)

    @functools.cached_property
    def stiffness(self) -> float:
        """About how much the value would rise, at this curvature, if every variable doubled."""
        return float(self.response @ abs(self.w))

    @functools.cached_property
    def resolution(self) -> float:
        """A change in the value that is well clear of rounding."""
        value, stiffness = abs(self.value), self.stiffness
        cancellation = _CANCELLATION_NOISE * math.sqrt(value) * math.sqrt(stiffness)
        return _VALUE_NOISE * value + cancellation + _VARIABLE_NOISE * stiffness

    def wrong_derivative(self, shortest: float) -> str:
        """Where the gradient contradicts the values, over steps from that share of the variables' sizes."""
        for group in np.array_split(np.arange(len(self.w)), min(len(self.w), _GROUPS)):
            direction = np.zeros(len(self.w))
            direction[group] = self.sizes[group] * self.signs[group]
            if (slope := self._contradicting_slope(direction, shortest)) is None:
                continue
            if len(group) > 1:
                return f"it contradicts the values somewhere in w[{group[0]}:{group[-1] + 1}]"
            i = group[0]
            found = slope / direction[i]
            return f"it makes the slope along w[{i}] {self.gradient[i]:.4g}, but the values give {found:.4g}"
        return ""

    def _contradicting_slope(self, direction: Array, shortest: float) -> float | None:
        """The slope that three lengths of step agree on, if not even a kink explains the gradient's."""
        claimed, slopes = self.gradient @ direction, list[float]()
        for h in shortest * 10.0 ** np.arange(_DECADES):
            up, down = (self.at(self.w + t * direction)[0] - self.value for t in (h, -h))
            if not max(abs(up), abs(down), abs(h * claimed)) <= _CLEAR_CHANGE * self.resolution:
                slope = (up - down) / (2 * h)
                if not abs(slope - claimed) > _SLOPE_TOLERANCE * abs(claimed) + abs(up + down) / h:
                    return None
                slopes = [*slopes, slope][-_AGREEING_STEPS:] if up or down else []
                margin = min(abs(slope - claimed), abs(slope) if h > _LONG_STEP else math.inf)
                if len(slopes) == _AGREEING_STEPS and np.ptp(slopes) < _AGREEMENT * margin:
                    return slope
        return None

    def hessian(self) -> tuple[Array, list[int]]:
        """The second derivatives, and the variables that lie on a plateau."""
        columns, flat = zip(*map(self._column, range(len(self.w))), strict=True)
        H = np.array(columns)
        return (H + H.T) / 2, [i for i, is_flat in enumerate(flat) if is_flat]

    def _moved(self, i: int, step: float) -> tuple[float, Array]:
        w = self.w.copy()
        w[i] += step
        return self.at(w)

    def _column(self, i: int) -> tuple[Array, bool]:
        """Differences of the gradient over the shortest step that shows the curvature along w[i]."""
        w, g, size = self.w, self.gradient[i], abs(self.w[i])
        h, shrinks_left = _STEP * (size or _STEP * self.sizes[i]), _MOST_SHRINKS
        for _ in range(_MOST_TRIES):
            h = (w[i] + h) - w[i]
            sides = [(t, *self._moved(i, t)) for t in (h, -h)]
            sides = [side for side in sides if np.isfinite(side[2]).all()]
            if not sides:
                break
            bends = [t * (gradient[i] - g) for t, _, gradient in sides]
            rises = [value - self.value - t * g for t, value, _ in sides]
            change = max(*map(abs, bends), max(map(abs, rises)) / _VALUE_DISCOUNT)
            if change <= self.resolution:
                if len(sides) == 1:
                    break
                h, shrinks_left = max(_GROWTH * h, _LEAST_STEP * self.sizes.max()), 0
                continue
            is_parabola = all(
                abs(2 * r - b) < _PARABOLA_TOLERANCE * abs(b) for r, b in zip(rises, bends, strict=True)
            )
            if shrinks_left and not is_parabola and change > _ROOM_TO_SHRINK * self.resolution:
                h, shrinks_left = h / _SHRINKAGE, shrinks_left - 1
                continue
            slopes = [(gradient - self.gradient) / t for t, _, gradient in sides]
            column = (slopes[0] + slopes[-1]) / 2
            return column, not is_parabola and h > _PLATEAU_WIDTH * self.sizes[i]
        return np.zeros(len(w)), bool(w[i] != self.start[i])  # one that never moved may be unused
