"""Real data for networks."""

from typing import Any

import numpy as np

from harness.families import bundled
from harness.families.contract import register, target_error
from harness.families.networks.problem import NetworkProblem, hidden_units
from harness.families.networks.task import Hidden


@register("diabetes")
class Diabetes(NetworkProblem):
    """Regression of the disease's progress in 442 patients (Efron, Hastie, Johnstone and Tibshirani)."""

    seeded = False
    epochs = 1000

    target: float = target_error(0.2)

    def shape(self) -> tuple[int, int]:
        return bundled.SHAPES["diabetes"]

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        return bundled.load("diabetes")


@register("digits_classify")
class DigitsClassify(NetworkProblem):
    """Telling apart the ten classes of the handwritten digits."""

    seeded = False
    epochs = 200
    kind = "classification"

    hidden: Hidden = hidden_units(16)
    target: float = target_error(0.01)

    def shape(self) -> tuple[int, int]:
        return bundled.SHAPES["digits"]

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        return bundled.load("digits")
