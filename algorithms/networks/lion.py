"""Lion (Chen and others 2023):

w ← w − η(sign(β₁m + (1 − β₁)g) + λw),   m ← β₂m + (1 − β₂)g.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register


@register("lion")
class Lion(PerWeight):
    """Lion: every weight moves by the same step, against the sign of its recent gradients."""

    rate: float = param(1e-4, "the step η", above=0, search=(1e-5, 0.03))
    weight_decay: float = param(0.0, "λ: each step takes off ηλw", least=0, search=[0.0, 0.01, 0.1, 1.0])
    beta1: float = param(0.9, "β₁, the share of the past in each step", least=0, below=1)
    beta2: float = param(0.99, "β₂, the memory of the gradient's mean", least=0, below=1)

    def update(self, w: Array, g: Array, rate: float, m: Any = 0) -> Any:
        sign = np.sign(self.beta1 * m + (1 - self.beta1) * g)
        return (1 - rate * self.weight_decay) * w - rate * sign, self.beta2 * m + (1 - self.beta2) * g
