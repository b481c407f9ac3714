"""The step sizes of the PCA rules, apart from the rules and the same for all.

A schedule is plain NumPy, as a rule is, and is compiled together with it. t counts samples from 0.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from algorithms.kernels.jit import helper
from algorithms.step_shapes import UNSHAPED, StepShape, decayed, enveloped

State = dict[str, Any]

TINY = 1e-300
"""Added to a divisor that may be zero. Its inverse is still finite."""
NEGLIGIBLE = 1e-14
"""The share of the input's power below which a direction holds only rounding error."""
_INNER = "steps_"  # begins the names of a wrapped schedule's state


@helper
def inverse_time_decay(
    t: Any, numerator: float, delay: float, lowest: float, highest: float, exponent: float = 1.0
) -> Any:
    """c/(t + t₀), or a fall from c/t₀ with another exponent, held between two bounds."""
    rate = numerator / (t + delay) if exponent == 1 else decayed(numerator / delay, t, delay, exponent)
    return np.minimum(np.maximum(rate, lowest), highest)


@helper
def damping(power: Any, explained: Any) -> Any:
    """Twice the power that the outputs fail to explain. With it, one sample moves a row by 1/√8 at most."""
    return 2.0 * abs(power - explained) + (NEGLIGIBLE * power + TINY)


@dataclass(frozen=True)
class Schedule:
    """The rate c/(t + t₀), held between two bounds. Subclasses make it depend on the data."""

    numerator: float
    delay: float
    lowest: float = 0.0
    highest: float = np.inf
    shape: StepShape = field(default=UNSHAPED, kw_only=True)

    @classmethod
    def constant(cls, rate: float) -> "Schedule":
        """The same rate throughout."""
        return cls(0.0, 1.0, np.float64(rate), np.float64(rate))  # so that a division by zero diverges

    def adjusted(self, gain: float, delay: float | None) -> "Schedule":
        """The schedule with its first value times `gain`, and with `delay` for t₀ if that is given."""
        delay = delay or self.delay
        return replace(self, numerator=gain * self.numerator * delay / self.delay, delay=delay)

    def at(self, t: Any) -> Any:
        """The value at a sample."""
        (exponent, warmup, descent), rate = self.shape, self.lowest
        if self.lowest != self.highest:
            rate = inverse_time_decay(t, self.numerator, self.delay, self.lowest, self.highest, exponent)
        return enveloped(rate, t, warmup, descent)

    def initial(self, t: Any, powers: Any) -> State:
        """The state after t samples, whose outputs had about those mean squares."""
        return {} if self.lowest == self.highest and self.shape == UNSHAPED else {"t": t}

    def step(self, state: State, x: Any, y: Any) -> tuple[Any, State]:
        """The rate for a sample x with outputs y, and the next state."""
        return (self.at(state["t"]), {"t": state["t"] + 1}) if state else (self.lowest, {})


class PowerNormalised(Schedule):
    """c/(t + t₀), over the mean of ‖x‖² so far."""

    def initial(self, t: Any, powers: Any) -> State:
        return {"count": 0.0, "delay": t + self.delay, "total": 0.0}  # after a restart, the mean starts again

    def step(self, state: State, x: Any, y: Any) -> tuple[Any, State]:
        count, delay = state["count"], state["delay"]
        if self.shape == UNSHAPED:
            rate = inverse_time_decay(count, self.numerator, delay, self.lowest, self.highest)
        else:
            rate = self.at(count + (delay - self.delay))
        count, total = count + 1, state["total"] + x @ x
        return np.where(total > 0, rate * count / total, 0.0), state | {"count": count, "total": total}


@dataclass(frozen=True)
class Forgetting(Schedule):
    """The adaptive schedule for a rule that averages: each sample displaces the share φ = c/(t + t₀).

    A sample of zeros displaces nothing.
    """

    keeps_products: bool = True
    """Whether it sums y yᵀ with the same forgetting, for the safeguards."""

    def initial(self, t: Any, powers: Any) -> State:
        return {"t": t, "products": np.diag(powers / self.at(t))} if self.keeps_products else {"t": t}

    def step(self, state: State, x: Any, y: Any) -> tuple[Any, State]:
        share, following = np.where(x @ x > 0, self.at(state["t"]), 0.0), {"t": state["t"] + 1}
        if self.keeps_products:
            following["products"] = (1 - share) * state["products"] + np.outer(y, y)
        return share, following


@dataclass(frozen=True, kw_only=True)
class Monitored(Forgetting):
    """Other `steps`, unchanged, beside the sum that the safeguards need. It starts at 0, as any scale may."""

    steps: Schedule

    def initial(self, t: Any, powers: Any) -> State:
        return super().initial(t, 0 * powers) | _prefixed(self.steps.initial(t, powers))

    def step(self, state: State, x: Any, y: Any) -> tuple[Any, State]:
        inner = {name.removeprefix(_INNER): each for name, each in state.items() if name.startswith(_INNER)}
        rate, following = self.steps.step(inner, x, y)
        return rate, super().step(state, x, y)[1] | _prefixed(following)


def _prefixed(state: State) -> State:
    return {_INNER + name: each for name, each in state.items()}


class PerUnitSteps(Forgetting):
    """The adaptive step 1/(Sᵢ + damping), where Sᵢ sums yᵢ² with forgetting, as in least squares."""

    def initial(self, t: Any, powers: Any) -> State:
        return super().initial(t, powers) | {"squares": powers / self.at(t)}

    def step(self, state: State, x: Any, y: Any) -> tuple[Any, State]:
        share, following = super().step(state, x, y)
        squares = (1 - share) * state["squares"] + y * y
        return self.from_squares(squares, x, y), following | {"squares": squares}

    def from_squares(self, squares: Any, x: Any, y: Any) -> Any:
        return (1 / (squares + damping(x @ x, y @ y)))[:, None]


class SubspaceSteps(PerUnitSteps):
    """The same, scaled down where Σβᵢyᵢ² would pass ½, as all the units chase one residual."""

    def from_squares(self, squares: Any, x: Any, y: Any) -> Any:
        rates = super().from_squares(squares, x, y)
        return rates / np.maximum(2 * (rates[:, 0] @ (y * y)), 1.0)


class SharedStep(PerUnitSteps):
    """One adaptive step for all the units: that of the weakest, so far as the strongest allow."""

    def from_squares(self, squares: Any, x: Any, y: Any) -> Any:
        weakest = 1 / np.mean(1 / (squares + TINY))
        return 1 / (weakest + 2 * np.maximum(x @ x, y @ y) + TINY)


@dataclass(frozen=True, kw_only=True)
class RescaledSteps(Forgetting):
    """Adaptive `steps` for a rule whose Hebbian term is not y xᵀ but, say, sign(y)xᵀ or y xᵀ/‖x‖².

    If that term's part along x is h xᵀ, they are multiplied by Σyᵢ²/Σ|hᵢyᵢ|. So the rule learns as fast as a
    linear one, at any scale of the data, and still weighs the samples in its own way.
    """

    steps: Schedule

    def initial(self, t: Any, powers: Any) -> State:
        return self.steps.initial(t, powers) | {"linear": 0 * powers, "actual": 0 * powers}

    def step_for(self, term: Any, state: State, x: Any, y: Any) -> tuple[Any, State]:
        """As `step`, given the Hebbian term of this sample."""
        (rate, following), kept = self.steps.step(state, x, y), 1 - self.at(state["t"])
        h = term @ x / (x @ x)
        sums = {
            "linear": kept * state["linear"] + y * y,
            "actual": kept * state["actual"] + np.where(abs(h) < np.inf, abs(h * y), 0.0),
        }
        linear, actual = (each[:, None] if np.ndim(rate) else each.sum() for each in sums.values())
        return rate * np.where(actual > 0, linear / actual, 1.0), following | sums
