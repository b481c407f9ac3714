"""Stochastic gradient descent. With g the mean gradient of a batch,

    v ← μv − ηg,   w ← w + v.

The adaptive η is multiplied by 1 − μ, so that momentum smooths its steps without lengthening them.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.simd import Code, Memory, Value, aligned_zeros
from algorithms.networks.batches import Batches, Update, batch_kernel
from algorithms.networks.model import Network
from algorithms.networks.samples import Samples
from algorithms.networks.schedule import Scheduled, batch_rows
from algorithms.parameters import param
from algorithms.registry import register


def _emit(code: Code, rate: Value, scalars: Memory, velocity: Memory) -> Any:
    momentum, step = scalars[0], scalars[1] * rate

    def updated(j: Value, w: Value, g: Value) -> Value:
        v = momentum * velocity.load(j) - step * g
        velocity.store(j, v)
        return w + v

    return updated


_KERNEL = batch_kernel(_emit, "sgd")


@register("sgd")
class SGD(Scheduled):
    """Stochastic gradient descent, with mini-batches and momentum."""

    batch_size: int | None = batch_rows(1)
    momentum: float = param(
        0.0, "μ, the share of each step that is kept for the next", least=0, below=1, search=[0.0, 0.5, 0.9]
    )

    def _update(self, network: Network) -> Update:
        scalars = np.array([self.momentum, 1.0 if self.rate else 1 - self.momentum])
        return Update(_KERNEL, scalars, aligned_zeros(1, network.layout()[1].span), 4 * network.size + 1)

    def start(self, setup: Setup) -> Batches | Samples:
        if self.batch_size == 1 and not self.momentum:
            return Samples(self, setup)
        return Batches(self, setup, self._update)

    def advance(self, state: Batches | Samples, X: Array, T: Array) -> int:
        return state.learn(X, T)

    def weights(self, state: Batches | Samples) -> Array:
        return state.weights()
