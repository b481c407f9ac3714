"""Small textbook problems for networks and optimisers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.parameters import param
from harness.measuring.network_task import Hidden
from harness.problems.contract import NetworkProblem, ObjectiveProblem, hidden_units, register, target_error


@register("sine")
class Sine(NetworkProblem):
    """The ten noisy points of sin 2πx from Bishop's Pattern Recognition and Machine Learning."""

    seeded = False
    epochs = 4000

    hidden: Hidden = hidden_units(4)
    target: float = target_error(0.05)

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        first_half = [0.349486, 0.830839, 1.007332, 0.971507, 0.133066]
        second_half = [0.166823, -0.848307, -0.445686, -0.563567, 0.261502]
        return np.linspace(0, 1, 10).round(6), first_half + second_half

    def shape(self) -> tuple[int, int]:
        return 10, 1


@register("parity")
class Parity(NetworkProblem):
    """Whether a string of bits has an odd number of ones, for every string."""

    seeded = False
    epochs = 2000

    bits: int = param(4, "inputs", least=1, most=20)
    target: float = target_error(0.01)

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        X = np.arange(2**self.bits)[:, None] >> np.arange(self.bits) & 1
        return X, X.sum(axis=1) % 2 == 1

    def shape(self) -> tuple[int, int]:
        return 2**self.bits, self.bits


@kernel
def _rosenbrock(w: Array) -> tuple[float, Array]:
    value, gradient = 0.0, np.zeros(len(w))
    for i in range(len(w) - 1):
        bend, gap = w[i + 1] - w[i] * w[i], 1 - w[i]
        value += 100 * bend * bend + gap * gap
        gradient[i] -= 400 * w[i] * bend + 2 * gap
        gradient[i + 1] += 200 * bend
    return value, gradient


@register("rosenbrock")
class Rosenbrock(ObjectiveProblem):
    """Rosenbrock's curved valley, from near (−1.2, 1, −1.2, …)."""

    n: int = param(2, "variables", least=2)

    def start(self, rng: np.random.Generator) -> Array:
        return np.resize([-1.2, 1.0], self.n) + rng.normal(0, 0.1, self.n)

    def objective(self) -> Callable[[Array], tuple[float, Array]]:
        return _rosenbrock

    def flops(self) -> float:
        return 15 * (self.n - 1)

    def memory(self) -> float:
        return 8 * 40 * self.n
