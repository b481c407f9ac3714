"""Resilient propagation (Riedmiller and Braun 1993), in the form iRprop⁻ (Igel and Hüsken 2000).

Each weight moves against its gradient's sign by its own step, which grows while that sign holds. When the
sign turns, the step shrinks and the weight rests for one update. No step is taken back.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register


@register("rprop")
class Rprop(PerWeight):
    """Rprop (iRprop⁻): full-batch descent on the gradient's signs, with a step for each weight."""

    rate: float = 0.01
    batch_size: int | None = param(None, "rows in a batch; none is all, as its signs need", least=1)
    increase: float = param(1.2, "η⁺, the factor of a step whose sign holds", above=1)
    decrease: float = param(0.5, "η⁻, the factor of a step whose sign turns", above=0, below=1)
    least_step: float = param(1e-6, "the least step", above=0)
    most_step: float = param(50.0, "the greatest step", above=0)

    @property
    def steps(self) -> str:
        """`rate` is only where each weight's own step starts."""
        return "" if super().steps == "constant" else super().steps

    def validate(self) -> None:
        super().validate()
        if self.least_step > self.most_step:
            raise ValueError("least_step must not be greater than most_step.")

    def update(self, w: Array, g: Array, rate: float, scale: Any = 1, last: Any = 0) -> Any:
        sign = np.sign(g)
        held, turned = sign * last > 0, sign * last < 0
        scale = scale * np.where(held, self.increase, np.where(turned, self.decrease, 1))
        step = np.clip(rate * scale, self.least_step, self.most_step)
        sign = np.where(turned, 0, sign)
        return w - step * sign, step / rate, sign
