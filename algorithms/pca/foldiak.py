"""Földiák's network of Hebbian units with anti-Hebbian feedback (1989)."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.pca.scheduled import WithLaterals
from algorithms.registry import register


@register("foldiak")
class Foldiak(WithLaterals, Hebbian):
    """Földiák's network, with anti-Hebbian feedback between all units: the principal subspace.

    Each sample solves y = Wx + Ly exactly. The laterals L stay symmetric only if all units take one step.
    """

    ordered = False
    rate_is = "one step"
    resettable = True

    @property
    def lateral_ratio(self) -> float:
        """At a ratio of 1, the outputs of a strong and a weak component are only just kept apart."""
        return 2.0 if self.steps == "adaptive" else super().lateral_ratio

    def initial(self, W: Any, power: Any) -> dict[str, Any]:
        return {"laterals": np.zeros((len(W), len(W)))}

    def output(self, W: Any, x: Any, laterals: Any) -> Any:
        return np.linalg.solve(np.eye(len(W)) - laterals, W @ x)

    def update(self, W: Any, x: Any, y: Any, rate: Any, laterals: Any) -> Any:
        between_units = np.outer(y, y) - np.diag(y * y)
        return (
            W + rate * (np.outer(y, x) - y[:, None] ** 2 * W),
            laterals - self.lateral_ratio * rate * between_units,
        )
