"""Minimising any objective."""

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.optimisers.objective import Objective
from harness.measuring.task import Scores, Task

_MINIMUM_TOLERANCE = 1e-6
"""The share by which a stated minimum may be too high, having been given to a few digits."""


class ObjectiveTask(Task):
    """Minimise an objective. One evaluation is one sample, and so one epoch."""

    rows = 1
    has_samples = False

    def __init__(self, objective: Objective, start: Array, minimum: float | None = None) -> None:
        self._objective, self._start, self._minimum = objective, start, minimum
        self.sizes = {"n": len(start), "parameters": len(start)}
        if not np.isfinite(self.loss(start)):
            raise ValueError("The objective is not finite at its starting point. Start elsewhere.")

    def initial(self, seed: int) -> Array:
        return self._start

    def objective(self) -> Objective:
        return self._objective

    def loss(self, weights: Array) -> float:
        return self._objective.survey(weights[None], False)[0][0] - (self._minimum or 0.0)

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        values, norms = self._objective.survey(weights, True)
        if self._minimum is not None:
            slack = _MINIMUM_TOLERANCE * max(abs(self._minimum), min(abs(self.loss(self._start)), 1))
            if (lower := values[values < self._minimum - slack]).size:
                raise ValueError(
                    f"The objective fell to {lower.min():g}, below its stated minimum of {self._minimum:g}. "
                    "Set the problem's `minimum`, to None if it is not known."
                )
            values = np.maximum(values - self._minimum, 0)
        return Scores({"loss": values, "gradient_norm": norms})
