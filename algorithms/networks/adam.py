"""Adam (Kingma and Ba 2015), with both bias corrections:

    w ← w − η m̂/(√v̂ + ε),   m̂ = m/c₁,   v̂ = v/c₂.

The corrections are folded into η and ε, which changes nothing.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register


@register("adam")
class Adam(PerWeight):
    """Adam: mini-batch descent with a step for each weight, from running moments of its gradient."""

    rate: float = 0.001
    beta1: float = param(0.9, "β₁, the memory of the gradient's mean", least=0, below=1)
    beta2: float = param(0.999, "β₂, the memory of its square", least=0, below=1)
    epsilon: float = param(1e-8, "ε, added to the divisor", least=1e-300)

    def update(
        self, w: Array, g: Array, rate: float, m: Any = 0, v: Any = 0, c1: float = 0, c2: float = 0
    ) -> Any:
        m = self.beta1 * m + (1 - self.beta1) * g
        v = self.beta2 * v + (1 - self.beta2) * g * g
        c1 = self.beta1 * c1 + (1 - self.beta1)  # 1 − β₁ᵗ
        c2 = self.beta2 * c2 + (1 - self.beta2)
        root = np.sqrt(c2)
        return w - rate * root / c1 * m / (np.sqrt(v) + self.epsilon * root), m, v, c1, c2
