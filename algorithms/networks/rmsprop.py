"""RMSprop (Tieleman and Hinton 2012): uncentred, with no momentum, and with ε outside the root."""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register


@register("rmsprop")
class RMSprop(PerWeight):
    """RMSprop: mini-batch descent that divides each weight's gradient by its recent size."""

    rate: float = 0.001
    beta: float = param(0.9, "β, the memory of the gradient's square", least=0, below=1)
    epsilon: float = param(1e-8, "ε, added to the divisor", least=1e-300)

    def update(self, w: Array, g: Array, rate: float, v: Any = 0) -> Any:
        v = self.beta * v + (1 - self.beta) * g**2
        return w - rate * g / (np.sqrt(v) + self.epsilon), v
