"""The step sizes that stream rules share: constant, decaying, cosine or adaptive.

The adaptive step is η = 1/(b + κ). The curvature κ = ‖g‖²/M keeps a step from passing the targets, however
large an input is. M, the batch's mean misfit, is ‖y − t‖², or for classes 2‖y − t‖₁. As in WNGrad (Wu, Ward
and Bottou 2018), b grows by a share of each predicted fall in the loss, so the step shrinks only while noise
or overshooting keeps the gradient large. Here g leaves out weight decay, whose curvature λ is part of b.
An objective has no misfit, so there M is ‖g‖, and no step is longer than 1.
"""

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numba import types

from algorithms.contract import Array, NetworkRule
from algorithms.kernels.jit import c_function
from algorithms.kernels.routines import as_double, call_address, integer_at
from algorithms.kernels.simd import Code, Memory, Value, Variable
from algorithms.parameters import param
from algorithms.scheduling import Scheduled
from algorithms.step_shapes import UNSHAPED, decayed, enveloped

_FIRST_B = 2.0  # so that no step is longer than ½
_GROWTH = 0.1  # the share of each predicted fall in the loss that b gains
_RATE, _DECAY, _B, _SHAPER, _SHAPED_DECAY, _EXPONENT, _WARMUP, _DESCENT = range(8)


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
    schedule: Literal["cosine"] | None = param(
        None, "cosine makes the steps fall to zero at the end of the budget", gives_way=True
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
        if self.needs_budget:
            return "cosine"
        return "adaptive" if self.has_adaptive_rate else "constant" if self.decay is None else "decaying"

    @property
    def needs_budget(self) -> bool:
        return self._shared("schedule") == "cosine"

    @property
    def _decays(self) -> bool:
        return self.decay is not None

    def validate(self) -> None:
        super().validate()
        if self.decay is not None and self.has_adaptive_rate:
            raise ValueError("decay needs a number for rate, as in rate=0.01,decay=1000.")

    def search_space(self) -> dict[str, Any]:
        space = super().search_space()
        return {name: where for name, where in space.items() if name != "decay" or not self.needs_budget}

    def first_schedule(self, weight_decay: float) -> Array:
        """The schedule at its start, as `EmittedSchedule` reads it. Zero stands for none."""
        rate, decay = (self.rate, self.decay) if self.has_schedule else (1.0, None)
        if (shape := self.step_shape) == UNSHAPED:
            return np.array([rate or 0.0, decay or 0.0, _FIRST_B + weight_decay, 0.0])
        shaper = np.int64(_shaper().address).view(np.float64)
        return np.array([rate or 0.0, 0.0, _FIRST_B + weight_decay, shaper, decay or 0.0, *shape])

    @property
    def schedule_flops(self) -> int:
        """The cost of `EmittedSchedule.rate`, without that of its `squares`."""
        shape = self.step_shape
        decaying = 3 + (shape != UNSHAPED) if self.decay and self.has_schedule else 0
        return (6 if self.has_adaptive_rate else decaying) + shape.envelope_flops


def _shaped(steps: Any, rate: float, t: int) -> float:
    if steps[_SHAPED_DECAY]:
        rate = decayed(rate, t, steps[_SHAPED_DECAY], steps[_EXPONENT])
    return enveloped(rate, t, steps[_WARMUP], steps[_DESCENT])


@functools.cache
def _shaper() -> Any:
    return c_function(_shaped, types.float64(types.CPointer(types.float64), types.float64, types.int64))


class EmittedSchedule:
    """A schedule in emitted code. It is held in registers until `save`."""

    def __init__(self, code: Code, memory: Memory, may_be_shaped: bool = True) -> None:
        """A shape takes a call, and a tight loop that might make one keeps less in its registers."""
        self._code, self._memory, self._may_be_shaped = code, memory, may_be_shaped
        self._rate, self._decay, self._b = memory[_RATE], memory[_DECAY], Variable(code, memory[_B])

    def rate(self, t: Value, squares: Callable[[], tuple[Value, Value]] | None) -> Value:
        """η after t samples. `squares` emits ‖g‖² and the mean misfit, which only the adaptive step needs."""
        code, b, rate = self._code, self._b, Variable(self._code, self._rate)
        with code.when(self._decay > 0.0):
            rate.value = self._rate / (1.0 + as_double(code, t) / self._decay)
        if squares:
            with code.when(self._rate.equals(0.0)):
                square, misfit = squares()
                divisor = b.value * misfit + square
                rate.value = misfit / code.select(divisor.equals(0.0), 1.0, divisor)
                b.value += _GROWTH * square * rate.value
        if self._may_be_shaped:
            with code.when((shaper := integer_at(code, self._memory, _SHAPER)) > 0):
                rate.value = call_address(code, shaper, self._memory, rate.value, t)
        return rate.value

    def save(self) -> None:
        self._memory[_B] = self._b.value
