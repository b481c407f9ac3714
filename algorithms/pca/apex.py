"""Kung and Diamantaras's APEX network (1990), with all its units learning at once."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.pca.scheduled import WithLaterals
from algorithms.registry import register


@register("apex")
class Apex(WithLaterals, Hebbian):
    """APEX, the parallel form of APRL: the eigenvectors, in order.

    Each unit adds to its output those of the units before it, through its lateral weights.
    """

    resettable = True

    def initial(self, W: Any, power: Any) -> dict[str, Any]:
        return {"laterals": np.zeros((len(W), len(W)))}

    def output(self, W: Any, x: Any, laterals: Any) -> Any:
        return np.linalg.solve(np.eye(len(W)) - laterals, W @ x)

    def update(self, W: Any, x: Any, y: Any, rate: Any, laterals: Any) -> Any:
        squares, lateral_rate = y[:, None] ** 2, self.lateral_ratio * rate
        return (
            W + rate * (np.outer(y, x) - squares * W),
            laterals - lateral_rate * (np.tril(np.outer(y, y), -1) + squares * laterals),
        )
