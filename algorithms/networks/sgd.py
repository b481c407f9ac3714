"""Stochastic gradient descent, with momentum.

The adaptive rate is multiplied by 1 − μ, so that momentum smooths its steps without lengthening them.
"""

from typing import Any

from algorithms.contract import Array
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register


@register("sgd")
class SGD(PerWeight):
    """Stochastic gradient descent, with mini-batches and momentum."""

    batch_size: int | None = 1
    momentum: float = param(
        0.0, "μ, the share of each step that is kept for the next", least=0, below=1, search=[0.0, 0.5, 0.9]
    )

    def update(self, w: Array, g: Array, rate: float, v: Any = 0) -> Any:
        v = self.momentum * v - rate * (1 if self.rate else 1 - self.momentum) * g
        return w + v, v
