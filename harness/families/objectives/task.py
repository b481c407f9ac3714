"""Minimising any objective."""

from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.optimisers.objective import Objective
from harness.measuring.task import Scores, Task


class ObjectiveTask(Task):
    """Minimise `function(w) -> (value, gradient)`. One evaluation is one sample, and so one epoch."""

    rows = 1

    def __init__(
        self, function: Callable[[Array], Any], start: Array, minimum: float = 0.0, flops: float | None = None
    ) -> None:
        self._start, self._minimum = start, minimum
        self._objective = Objective.of(function, len(start), flops)
        self.sizes = {"n": len(start), "parameters": len(start)}
        if not np.isfinite(self.loss(start)):
            raise ValueError("The objective is not finite at its starting point. Start elsewhere.")

    def initial(self, seed: int) -> Array:
        return self._start

    def objective(self) -> Objective:
        return self._objective

    def loss(self, weights: Array) -> float:
        return self._objective.survey(weights[None], False)[0][0] - self._minimum

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        values, norms = self._objective.survey(weights, True)
        if (lower := values[values < self._minimum - 1e-6 * max(abs(self._minimum), 1)]).size:
            raise ValueError(
                f"The objective fell to {lower.min():g}, below its stated minimum of {self._minimum:g}. "
                "Set the problem's `minimum`."
            )
        return Scores({"loss": values - self._minimum, "gradient_norm": norms})
