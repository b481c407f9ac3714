"""The step sizes that stream rules share: constant, decaying, or adaptive.

The adaptive step is η = 1/(b + κ). The curvature κ = ‖g‖²/M keeps a step from passing the targets, however
large an input is. M, the batch's mean misfit, is ‖y − t‖², or for classes 2‖y − t‖₁. As in WNGrad (Wu, Ward
and Bottou 2018), b grows by a share of each predicted fall in the loss, so the step shrinks only while noise
or overshooting keeps the gradient large. Here g leaves out weight decay, whose curvature λ is part of b.
"""

from collections.abc import Callable

import numpy as np

from algorithms.contract import Array, NetworkRule
from algorithms.kernels.routines import as_double
from algorithms.kernels.simd import Code, Memory, Value, Variable
from algorithms.parameters import param
from algorithms.scheduling import Scheduled

_FIRST_B = 2.0  # so that no step is longer than ½
_GROWTH = 0.1  # the share of each predicted fall in the loss that b gains


class ScheduledNetworkRule(Scheduled, NetworkRule):
    """A stream rule with the shared step sizes and batches."""

    _rate_position = 2
    _schedule_parameters = ("rate", "decay")

    rate: float | None = param(
        None, "the step η; none adapts it to the gradient", above=0, search=(1e-4, 1.0)
    )
    decay: float | None = param(
        None, "with a rate: the step at sample t is rate/(1 + t/decay)", above=0, search=[None, 1e3, 1e4, 1e5]
    )
    batch_size: int | None = param(
        32, "rows in a batch, whose gradient is their mean; none is all", least=1, search=[1, 8, 32, 128]
    )

    @property
    def has_adaptive_rate(self) -> bool:
        """Whether the step is the adaptive one, which needs the gradient's length and the misfit."""
        return self.has_schedule and self.rate is None

    @property
    def steps(self) -> str:
        if not self.has_schedule:
            return ""
        return "adaptive" if self.has_adaptive_rate else "constant" if self.decay is None else "decaying"

    def validate(self) -> None:
        super().validate()
        if self.decay is not None and self.has_adaptive_rate:
            raise ValueError("decay needs a number for rate, as in rate=0.01,decay=1000.")

    def schedule(self, weight_decay: float) -> Array:
        """The schedule at its start, as `EmittedSchedule` reads it. Zero stands for none."""
        rate, decay = (self.rate, self.decay) if self.has_schedule else (1.0, None)
        return np.array([rate or 0.0, decay or 0.0, _FIRST_B + weight_decay])

    @property
    def schedule_flops(self) -> int:
        """The cost of `EmittedSchedule.rate`, without that of its `squares`."""
        return 6 if self.has_adaptive_rate else 3 if self.decay and self.has_schedule else 0


class EmittedSchedule:
    """A schedule in emitted code. It is held in registers until `save`."""

    def __init__(self, code: Code, memory: Memory) -> None:
        self._code, self._memory = code, memory
        self._rate, self._decay, self._b = memory[0], memory[1], Variable(code, memory[2])

    def rate(self, t: Value, squares: Callable[[], tuple[Value, Value]]) -> Value:
        """η after t samples. `squares` emits ‖g‖² and the mean misfit, which only the adaptive step needs."""
        code, b, rate = self._code, self._b, Variable(self._code, self._rate)
        with code.when(self._decay > 0.0):
            rate.value = self._rate / (1.0 + as_double(code, t) / self._decay)
        with code.when(self._rate.equals(0.0)):
            square, misfit = squares()
            divisor = b.value * misfit + square
            rate.value = misfit / code.select(divisor.equals(0.0), 1.0, divisor)
            b.value += _GROWTH * square * rate.value
        return rate.value

    def save(self) -> None:
        self._memory[2] = self._b.value
