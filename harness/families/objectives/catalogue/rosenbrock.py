"""Rosenbrock's function in any number of variables."""

from collections.abc import Callable

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.parameters import param
from harness.families.contract import register
from harness.families.objectives.problem import ObjectiveProblem

_GENTLE, _STEEP, _MINUS_TWICE_STEEP = 2**0.5, 200**0.5, -(800**0.5)  # the value is ½‖r‖²


@kernel
def _rosenbrock(w: Array) -> tuple[float, Array]:
    value, gradient = 0.0, np.zeros(len(w))
    for i in range(len(w) - 1):
        bend, gap = w[i + 1] - w[i] * w[i], 1 - w[i]
        value += 100 * bend * bend + gap * gap
        gradient[i] -= 400 * w[i] * bend + 2 * gap
        gradient[i + 1] += 200 * bend
    return value, gradient


@kernel
def _residuals(w: Array) -> tuple[Array, Array]:
    r, J = np.empty(2 * len(w) - 2), np.zeros((2 * len(w) - 2, len(w)))
    for i in range(len(w) - 1):
        r[2 * i], r[2 * i + 1] = _STEEP * (w[i + 1] - w[i] * w[i]), _GENTLE * (1 - w[i])
        J[2 * i, i], J[2 * i, i + 1], J[2 * i + 1, i] = _MINUS_TWICE_STEEP * w[i], _STEEP, -_GENTLE
    return r, J


@register("rosenbrock")
class Rosenbrock(ObjectiveProblem):
    """Rosenbrock's curved valley, from near (−1.2, 1, −1.2, …)."""

    n: int = param(2, "variables", least=2)
    factor: float = param(1.0, "start from this many times the standard point", above=0)

    def start(self, rng: np.random.Generator) -> Array:
        return self.factor * np.resize([-1.2, 1.0], self.n) + rng.normal(0, 0.1, self.n)

    def objective(self) -> Callable[[Array], tuple[float, Array]]:
        return _rosenbrock

    def flops(self) -> float:
        return 15 * (self.n - 1)

    def residuals(self) -> Callable[[Array], tuple[Array, Array]]:
        return _residuals

    def residual_flops(self) -> float:
        return 6 * (self.n - 1)

    def memory(self) -> float:
        return 8 * 40 * self.n
