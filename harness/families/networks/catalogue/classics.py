"""Small textbook problems for networks."""

from typing import Any

import numpy as np

from algorithms.parameters import param
from harness.families.contract import register, target_error
from harness.families.networks.problem import NetworkProblem, hidden_units
from harness.families.networks.task import Hidden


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
    version = 2

    bits: int = param(4, "inputs", least=1, most=20)
    target: float = target_error(0.01)

    def data(self, rng: np.random.Generator) -> dict[str, Any]:
        X = np.arange(2**self.bits)[:, None] >> np.arange(self.bits) & 1
        return {"train": (X, X.sum(axis=1) % 2 == 1)}

    def shape(self) -> tuple[int, int]:
        return 2**self.bits, self.bits
