"""Adam (Kingma and Ba 2015). With g the mean gradient of batch t,

    m ← β₁m + (1 − β₁)g,   v ← β₂v + (1 − β₂)g²,   w ← w − η m̂/(√v̂ + ε),

where m̂ = m/c₁, v̂ = v/c₂ and cᵢ = 1 − βᵢᵗ. The corrections are folded into η and ε, which changes nothing.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.simd import Code, Memory, Value, aligned_zeros
from algorithms.networks.batches import Batches, Update, batch_kernel
from algorithms.networks.model import Network
from algorithms.networks.schedule import Scheduled, step_size
from algorithms.parameters import param
from algorithms.registry import register


def _emit(code: Code, rate: Value, scalars: Memory, moments: Memory) -> Any:
    beta1, beta2, epsilon, c1, c2 = (scalars[i] for i in range(5))
    rest1, rest2 = 1.0 - beta1, 1.0 - beta2
    scalars[3], scalars[4] = c1, c2 = beta1 * c1 + rest1, beta2 * c2 + rest2
    root = code.math("sqrt", c2)
    step, floor = rate * root / c1, epsilon * root

    def updated(j: Value, w: Value, g: Value) -> Value:
        m = beta1 * moments.row(0).load(j) + rest1 * g
        v = beta2 * moments.row(1).load(j) + rest2 * g * g
        moments.row(0).store(j, m)
        moments.row(1).store(j, v)
        return w - step * m / (code.math("sqrt", v) + floor)

    return updated


_KERNEL = batch_kernel(_emit, "adam")


@register("adam")
class Adam(Scheduled):
    """Adam: mini-batch descent with a step for each weight, from running moments of its gradient."""

    rate: float | None = step_size(0.001, search=(1e-4, 0.3))
    beta1: float = param(0.9, "β₁, the memory of the gradient's mean", least=0, below=1)
    beta2: float = param(0.999, "β₂, the memory of its square", least=0, below=1)
    epsilon: float = param(1e-8, "ε, added to the divisor", least=1e-300)

    def _update(self, network: Network) -> Update:
        scalars = np.array([self.beta1, self.beta2, self.epsilon, 0.0, 0.0])
        return Update(_KERNEL, scalars, aligned_zeros(2, network.layout()[1].span), 12 * network.size + 10)

    def start(self, setup: Setup) -> Batches:
        return Batches(self, setup, self._update)

    def advance(self, state: Batches, X: Array, T: Array) -> int:
        return state.learn(X, T)

    def weights(self, state: Batches) -> Array:
        return state.weights()
