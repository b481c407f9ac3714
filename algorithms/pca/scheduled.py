"""The parameters that choose a PCA rule's schedule, and where tuning looks for them."""

import math
from typing import Any, ClassVar, Literal, get_args

from algorithms.contract import PCARule
from algorithms.parameters import param
from algorithms.pca import schedules
from algorithms.pca.schedules import Schedule

_RateIs = Literal["a step for each unit", "one step", "a share of the past"]
_DEFAULT_RATE, _DEFAULT_DECAY = 1e-3, 1000.0  # for a constant or decaying schedule that is given none
# The adaptive schedule forgets the share c/(t + t₀) at each sample, so it recalls about the last tenth of
# them. The limit is its value at the start, which a gain may not raise.
_ADAPTIVE_NUMERATOR, _ADAPTIVE_DELAY, _MAX_FORGETTING = 10, 40.0, 0.25
_SEARCH_SPACES: dict[str, dict[str, Any]] = {
    "adaptive": {"gain": (0.1, 10.0), "memory": [None, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0]},
    "published": {"gain": (0.03, 30.0), "decay": (10.0, 100_000.0)},
    "constant": {"rate": (1e-7, 0.3)},
    "decaying": {"rate": (1e-7, 0.3), "decay": (10.0, 100_000.0)},
}


class ScheduledPCARule(PCARule):
    """A PCA rule with the shared schedules."""

    rate_is: ClassVar[_RateIs] = "a step for each unit"
    """What the rule does with `rate`, and so what the adaptive schedule gives it."""

    schedule: Literal["adaptive", "published", "constant", "decaying"] = param(
        "adaptive", "adaptive needs no tuning, and has safeguards; the others add nothing to the formula"
    )
    rate: float | None = param(None, "a constant step, used as given", above=0)
    decay: float | None = param(
        None, "the samples after which a rate, or a published step, has halved", above=0
    )
    gain: float = param(1.0, "a multiplier of the adaptive or published steps", above=0)
    memory: float | None = param(
        None, "forget: the adaptive schedule's memory stops at this many samples", least=4
    )

    @property
    def steps(self) -> str:
        if self.rate is None and self.schedule != "constant":
            return self.schedule
        return "constant" if self.decay is None and self.schedule != "decaying" else "decaying"

    def validate(self) -> None:
        if self.rate_is not in get_args(_RateIs):
            raise ValueError(f"rate_is must be one of {', '.join(map(repr, get_args(_RateIs)))}.")
        if self.schedule == "published" and isinstance(self.rate, float):
            raise ValueError("a rate replaces the published schedule. Give only one, or adjust it by gain.")
        if self.decay is not None and (self.steps == "adaptive" or self.schedule == "constant"):
            raise ValueError("decay needs a number for rate, as in rate=0.01,decay=1000.")
        if self.steps == "published" and (self.gain != 1 or self.decay) and not self.published().numerator:
            raise ValueError("its published schedule has no step to adjust. Give a rate instead.")
        if self.memory is not None and self.steps != "adaptive":
            raise ValueError("memory adjusts the default schedule, which a rate or another replaces.")
        if self.gain != 1 and self.steps not in ("adaptive", "published"):
            raise ValueError("gain adjusts the default schedule or the published one, which a rate replaces.")

    def search_space(self) -> dict[str, Any]:
        return super().search_space() | _SEARCH_SPACES["decaying" if self.rate is not None else self.steps]

    def published(self) -> Schedule:
        """The paper's schedule. Where it gives none, this is one step for all units that falls as 1/t."""
        if self.rate_is == "a share of the past":
            return Schedule(1.0, 2.0)
        return schedules.PowerNormalised(50.0, 1000.0)

    def adaptive(self) -> Schedule:
        """The schedule that needs no tuning."""
        kind = {
            "a step for each unit": schedules.PerUnitSteps if self.ordered else schedules.SubspaceSteps,
            "one step": schedules.SharedStep,
            "a share of the past": schedules.Forgetting,
        }[self.rate_is]
        return kind(
            _ADAPTIVE_NUMERATOR * self.gain, _ADAPTIVE_DELAY, 1 / (self.memory or math.inf), _MAX_FORGETTING
        )

    def chosen_schedule(self) -> Schedule:
        """The schedule that the parameters ask for."""
        if self.steps == "adaptive":
            return self.adaptive()
        if self.steps == "published":
            return self.published().adjusted(self.gain, self.decay)
        rate, decay = self.rate or _DEFAULT_RATE, self.decay or _DEFAULT_DECAY
        return Schedule.constant(rate) if self.steps == "constant" else Schedule(rate * decay, decay)


class WithLaterals(ScheduledPCARule):
    """A rule whose lateral weights may have a step of their own."""

    lateral_rate: float | None = param(None, "with a rate: the laterals' step, if it differs", least=0)

    @property
    def lateral_ratio(self) -> float:
        """The laterals' step over that of the weights."""
        return 1.0 if self.lateral_rate is None or self.rate is None else self.lateral_rate / self.rate

    def validate(self) -> None:
        super().validate()
        if self.lateral_rate is not None and self.rate is None:
            raise ValueError("lateral_rate needs a number for rate, as in rate=0.01,lateral_rate=0.02.")
