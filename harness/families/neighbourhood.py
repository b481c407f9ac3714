"""What differences show of an objective around a point, in steps that follow the problem's own scales."""

import functools
import math

import numpy as np

from algorithms.contract import Array
from algorithms.optimisers.objective import Objective

_STEP = 1e-6  # of a variable's size
_GROUPS = 32  # the variables, or runs of them, whose derivatives are checked one by one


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
    def _signs(self) -> Array:
        return np.random.default_rng(0).choice([-1.0, 1.0], len(self.w))

    @functools.cached_property
    def response(self) -> Array:
        """The change in the gradient, for each share of its size by which every variable moves."""
        return np.nan_to_num(abs(self.at(self.w * (1 + _STEP * self._signs))[1] - self.gradient) / _STEP)

    @functools.cached_property
    def stiffness(self) -> float:
        """About how much the value would rise, at this curvature, if every variable doubled."""
        return float(self.response @ abs(self.w))

    @functools.cached_property
    def resolution(self) -> float:
        """A change in the value that is well clear of rounding."""
        value = abs(self.value)  # the middle term is for squares of differences that nearly cancel
        return 1e-13 * value + 1e-14 * math.sqrt(value) * math.sqrt(self.stiffness) + 1e-24 * self.stiffness

    def wrong_derivative(self, shortest: float) -> str:
        """Where the gradient contradicts the values, over steps from that share of the variables' sizes."""
        for group in np.array_split(np.arange(len(self.w)), min(len(self.w), _GROUPS)):
            direction = np.zeros(len(self.w))
            direction[group] = self.sizes[group] * self._signs[group]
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
        for h in shortest * 10.0 ** np.arange(18):
            up, down = (self.at(self.w + t * direction)[0] - self.value for t in (h, -h))
            if not max(abs(up), abs(down), abs(h * claimed)) <= 1e3 * self.resolution:
                slope = (up - down) / (2 * h)
                if not abs(slope - claimed) > 1e-3 * abs(claimed) + abs(up + down) / h:
                    return None
                slopes = [*slopes[-2:], slope] if up or down else []
                # Over long steps, any bounded function has no slope.
                margin = min(abs(slope - claimed), abs(slope) if h > 0.1 else math.inf)
                if len(slopes) == 3 and np.ptp(slopes) < 0.1 * margin:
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
        h, shortenings = _STEP * (size or 1e-6 * self.sizes[i]), 2
        for _ in range(32):
            h = (w[i] + h) - w[i]
            sides = [(t, *self._moved(i, t)) for t in (h, -h)]
            sides = [side for side in sides if np.isfinite(side[2]).all()]
            if not sides:
                break
            bends = [t * (gradient[i] - g) for t, _, gradient in sides]
            rises = [value - self.value - t * g for t, value, _ in sides]
            change = max(*map(abs, bends), max(map(abs, rises)) / 100)  # values are the noisier
            if change <= self.resolution:
                if len(sides) == 1:
                    break
                h, shortenings = max(30 * h, 1e-30 * self.sizes.max()), 0
                continue
            is_parabola = all(abs(2 * r - b) < 0.8 * abs(b) for r, b in zip(rises, bends, strict=True))
            if shortenings and not is_parabola and change > 1e4 * self.resolution:
                h, shortenings = h / 100, shortenings - 1
                continue
            slopes = [(gradient - self.gradient) / t for t, _, gradient in sides]
            column = (slopes[0] + slopes[-1]) / 2
            return column, not is_parabola and h > 1e-2 * self.sizes[i]
        return np.zeros(len(w)), bool(w[i] != self.start[i])  # one that never moved may be unused
