"""Yang's projection approximation subspace tracking (1995)."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.pca.schedules import Schedule
from algorithms.registry import register


@register("past")
class PAST(Hebbian):
    """Projection approximation subspace tracking, by recursive least squares: the principal subspace.

    The forgetting factor ρ is 1 − rate, and `inverse` is P, the inverse of the outputs' summed products.
    """

    ordered = False
    rate_is = "a share of the past"
    resettable = True

    def published(self) -> Schedule:
        return Schedule.constant(0.0)  # ρ = 1: the step is that of least squares alone

    def initial(self, W: Any, power: Any) -> dict[str, Any]:
        return {"inverse": np.eye(len(W)) / power}

    def update(self, W: Any, x: Any, y: Any, rate: Any, inverse: Any) -> Any:
        h, kept = inverse @ y, 1 - rate
        share = 1 / (kept + y @ h)
        return W + np.outer(share * h, x - y @ W), (inverse - share * np.outer(h, h)) / kept
