"""AdamW (Loshchilov and Hutter 2019), with the decay scaled by the rate, as PyTorch and optax have it:

    w ← w − η(m̂/(√v̂ + ε) + λw),   m̂ = m/c₁,   v̂ = v/c₂.

Biases decay too. This λ is no part of the loss, unlike a problem's `weight_decay`.
"""

from typing import Any

from algorithms.contract import Array
from algorithms.networks.adam import Adam
from algorithms.parameters import param
from algorithms.registry import register


@register("adamw")
class AdamW(Adam):
    """AdamW: Adam, with weights that decay apart from their gradient."""

    rate: float = param(0.001, "the step η", above=0, search=(1e-4, 0.1))
    weight_decay: float = param(0.01, "λ: each step takes off ηλw", least=0, search=(1e-4, 1.0))

    def update(
        self, w: Array, g: Array, rate: float, m: Any = 0, v: Any = 0, c1: float = 0, c2: float = 0
    ) -> Any:
        return Adam.update(self, (1 - rate * self.weight_decay) * w, g, rate, m, v, c1, c2)
