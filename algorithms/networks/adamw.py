"""AdamW (Loshchilov and Hutter 2019), with the decay scaled by the rate, as PyTorch and optax have it:

    w ← w − η(m̂/(√v̂ + ε) + λw),   m̂ = m/c₁,   v̂ = v/c₂.

Biases decay too. This λ is no part of the loss, unlike a problem's `weight_decay`.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register


@register("adamw")
class AdamW(PerWeight):
    """AdamW: Adam, with weights that decay apart from their gradient."""

    rate: float = param(0.001, "the step η", above=0, search=(1e-4, 0.1))
    weight_decay: float = param(0.01, "λ: each step takes off ηλw", least=0, search=(1e-4, 1.0))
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
        step = rate * root / c1 * m / (np.sqrt(v) + self.epsilon * root)
        return (1 - rate * self.weight_decay) * w - step, m, v, c1, c2
