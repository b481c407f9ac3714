"""The step sizes that every PCA rule shares: constant, 1/t, a default that needs no tuning, and forgetting.

All four are one formula, c/(t + t₀) held between two bounds. Where `rate` is a number, that is the step.
By default it is the share of the past that each sample displaces, and a Hebbian rule's step is one over
the power of its outputs summed with that forgetting, as in recursive least squares. So the default is
the same at any scale of the data.
"""

import math
from typing import ClassVar

import numpy as np

from algorithms.contract import Array, PCARule
from algorithms.kernels.jit import helper
from algorithms.kernels.rows import dot, scale
from algorithms.kernels.simd import LANES, Code, Memory, Value, emitted
from algorithms.parameters import param

# The fields of a clock. TIME counts samples, and POWER is what the rule has gathered of the data's scale.
TIME, NUMERATOR, DELAY, LOWEST, HIGHEST, IS_DEFAULT, POWER, LATERAL_RATIO = range(8)

TINY = 1e-300
NEGLIGIBLE = 1e-14
"""The share of the input's power below which a direction holds only rounding error."""
_RESIDUAL_WEIGHT = 2.0  # one sample then moves a row by about 1/√8 at most


class Scheduled(PCARule):
    """A PCA rule with the shared schedules."""

    rate: float | None = param(None, "a constant step, used as given; none needs no tuning", above=0)
    decay: float | None = param(None, "with a rate: the step at sample t is rate/(1 + t/decay)", above=0)
    memory: float | None = param(None, "forget: the default's memory stops at this many samples", least=4)
    gain: float = param(1.0, "a multiplier of the default schedule", above=0, search=(0.1, 10.0))

    forgetting: ClassVar[tuple[float, float, float]] = (10.0, 40.0, 0.25)
    """The default's c, t₀ and upper bound."""

    @property
    def is_default(self) -> bool:
        """Whether the rule finds its own steps, and has the safeguards that go with them."""
        return self.rate is None

    def validate(self) -> None:
        if self.decay is not None and not isinstance(self.rate, float):
            raise ValueError("decay needs a number for rate, as in rate=0.01,decay=1000.")
        if not self.is_default and (self.memory is not None or self.gain != 1):
            name = "gain" if self.memory is None else "memory"
            raise ValueError(f"{name} adjusts the default schedule, which a rate replaces. Give only one.")

    def clock(self, lateral_ratio: float = 1.0) -> Array:
        """The schedule at its start, in the form that kernels take."""
        if not isinstance(self.rate, float):
            c, delay, highest = self.forgetting
            formula = c * self.gain, delay, 1 / (self.memory or math.inf), highest
        elif self.decay is None:
            formula = 0.0, 1.0, self.rate, self.rate
        else:
            formula = self.rate * self.decay, self.decay, 0.0, self.rate
        return np.array((0.0, *formula, self.is_default, 0.0, lateral_ratio))


class WithLaterals(Scheduled):
    """A rule whose lateral weights may have a step of their own."""

    lateral_rate: float | None = param(None, "with a rate: the laterals' step, if it differs", least=0)

    def validate(self) -> None:
        super().validate()
        if self.lateral_rate is not None and not isinstance(self.rate, float):
            raise ValueError("lateral_rate needs a number for rate, as in rate=0.01,lateral_rate=0.02.")

    def clock(self, lateral_ratio: float = 1.0) -> Array:
        if isinstance(self.lateral_rate, float) and isinstance(self.rate, float):
            lateral_ratio = self.lateral_rate / self.rate
        return super().clock(lateral_ratio)


TICK_FLOPS = 3


@helper
def tick(clock: Array) -> float:
    """The schedule's value for this sample."""
    value = clock[NUMERATOR] / (clock[TIME] + clock[DELAY])
    clock[TIME] += 1.0
    return min(max(value, clock[LOWEST]), clock[HIGHEST])


@helper
def restraint(power: float, explained: float) -> float:
    """What the default adds to a unit's summed power, so that no sample can throw its row far. 5 flops."""
    return _RESIDUAL_WEIGHT * abs(power - explained) + (NEGLIGIBLE * power + TINY)


@emitted()
def _divide_by_power(
    code: Code, m: Value, y: Memory, S: Memory, kept: Value, extra: Value, step: Memory
) -> None:
    with code.loop(0, m, LANES) as i:
        output = y.load(i)
        total = kept * S.load(i) + output * output
        S.store(i, total)
        step.store(i, output / (total + extra))


@helper
def own_steps(clock: Array, n: int, x: Array, m: int, y: Array, S: Array, step: Array) -> float:
    """Set stepᵢ = βᵢyᵢ, where by default each unit has its own β, from the summed power Sᵢ of its output.

    Outputs with more power than the input show how far the strong units jitter. That also holds the steps
    down, or the jitter would swamp the weak units. Returns the schedule's value.
    """
    value = tick(clock)
    if clock[IS_DEFAULT]:
        kept, power, explained, jitter = 1.0 - value, dot(n, x, x), dot(m, y, y), clock[POWER]
        _divide_by_power(m, y, S, kept, restraint(power, explained) + 2.0 * math.sqrt(jitter), step)
        excess = min(max(explained - power, 0.0), 1e150)  # its square must not overflow
        clock[POWER] = kept * jitter + excess * excess
    else:
        scale(m, step, value, y)
    return value


def own_steps_flops(m: int, n: int, is_default: bool) -> int:
    """The cost of `own_steps`."""
    return TICK_FLOPS + (2 * n + 7 * m + 13 if is_default else m)


@helper
def common_steps(clock: Array, n: int, x: Array, m: int, y: Array, step: Array, caution: float) -> None:
    """Set step = βy with one β, for a rule whose outputs are mixtures of the components.

    By default β‖x‖² and β‖y‖² stay under 1/caution. The weakest component sets the pace, so the power that
    is summed is a guess at its own: half the outputs' mean. One sample can add only so much, or an outlier
    would stop all learning.
    """
    value = tick(clock)
    if clock[IS_DEFAULT]:
        power, output, S = dot(n, x, x), dot(m, y, y), clock[POWER]
        added, most = output / (2 * m), (4.0 * value + 0.1) * S
        added = min(added, most if S > 0.0 else added)
        clock[POWER] = S = (1.0 - value) * S + added
        value = 1.0 / (S + caution * max(power, output) + TINY)
    scale(m, step, value, y)


def common_steps_flops(m: int, n: int, is_default: bool) -> int:
    """The cost of `common_steps`."""
    return TICK_FLOPS + m + (2 * n + 2 * m + 11 if is_default else 0)


@emitted()
def oja_decay(code: Code, m: Value, y: Memory, step: Memory, keep: Memory) -> None:
    """keepᵢ = 1 − βyᵢ², the share of its row that a unit keeps. 2m flops."""
    with code.loop(0, m, LANES) as i:
        keep.store(i, 1.0 - step.load(i) * y.load(i))
