"""The parameters that choose a PCA rule's schedule, and where tuning looks for them."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Literal, get_args

from algorithms.contract import PCARule
from algorithms.parameters import param
from algorithms.pca import schedules
from algorithms.pca.schedules import Schedule
from algorithms.prepared import PreparedCache
from algorithms.scheduling import Scheduled
from algorithms.step_shapes import UNSHAPED

_RateIs = Literal["a step for each unit", "one step", "a share of the past"]
_DEFAULT_RATE, _DEFAULT_DECAY = 1e-3, 1000.0  # for a constant or decaying schedule that is given none
# The adaptive schedule forgets the share c/(t + t₀) at each sample, so it recalls about the last tenth of
# them. The limit is its value at the start, which a gain may not raise.
_ADAPTIVE_NUMERATOR, _ADAPTIVE_DELAY, _MAX_FORGETTING = 10, 40.0, 0.25
# The plain schedule's c and t₀. They are only where tuning starts.
_PLAIN_STEP, _PLAIN_SHARE = schedules.PowerNormalised(50.0, 1000.0), Schedule(1.0, 2.0)
_ADJUSTMENTS = {"gain": (0.03, 30.0), "decay": (10.0, 100_000.0)}
_SEARCH_SPACES: dict[str, dict[str, Any]] = {
    "adaptive": {"gain": (0.1, 10.0), "memory": [None, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0]},
    "plain": _ADJUSTMENTS,
    "published": _ADJUSTMENTS,
    "constant": {"rate": (1e-7, 0.3)},
    "cosine": {"rate": (1e-7, 0.3)},
    "decaying": {"rate": (1e-7, 0.3), "decay": (10.0, 100_000.0)},
}

prepared = PreparedCache(1024)


class ScheduledPCARule(Scheduled, PCARule):
    """A PCA rule with the shared schedules."""

    rate_is: ClassVar[_RateIs] = "a step for each unit"
    """What the rule does with `rate`, and so what the adaptive schedule gives it."""
    _rate_position = 3
    _schedule_parameters = ("schedule", "rate", "decay", "gain", "memory", "safeguards")

    schedule: Literal["adaptive", "plain", "published", "constant", "decaying", "cosine"] = param(
        "adaptive", "adaptive needs no tuning; plain falls as 1/t; published is the paper's, if it has one"
    )
    rate: float | None = param(None, "a constant step, used as given", above=0)
    decay: float | None = param(
        None, "the samples after which a rate, or a plain or published step, has halved", above=0
    )
    gain: float = param(1.0, "a multiplier of the adaptive, plain or published steps", above=0)
    memory: float | None = param(
        None, "forget: the adaptive schedule's memory stops at this many samples", least=4
    )
    safeguards: bool | None = param(None, "mend rows that go wrong; by default, only with adaptive steps")

    @property
    def steps(self) -> str:
        if not self.has_schedule:
            return ""
        if self.schedule == "cosine" or (self.rate is None and self.schedule != "constant"):
            return self.schedule
        return "constant" if self.decay is None and self.schedule != "decaying" else "decaying"

    @property
    def needs_budget(self) -> bool:
        return self.schedule == "cosine" and self.has_schedule

    @property
    def _decays(self) -> bool:
        return self.steps in ("plain", "published", "decaying")

    @property
    def has_safeguards(self) -> bool:
        return self.steps == "adaptive" if self.safeguards is None else self.safeguards and self.has_schedule

    def validate(self) -> None:
        super().validate()
        if self.rate_is not in get_args(_RateIs):
            raise ValueError(f"rate_is must be one of {', '.join(map(repr, get_args(_RateIs)))}.")
        if not self.has_schedule:
            return
        if self.steps == "published":
            self._validate_published()
        self._validate_shape()
        if self.schedule in ("plain", "published") and isinstance(self.rate, float):
            raise ValueError(
                f"a rate replaces the {self.schedule} schedule. Give only one, or adjust it by gain."
            )
        if self.decay is not None and (self.steps == "adaptive" or self.schedule == "constant"):
            raise ValueError("decay needs a number for rate, as in rate=0.01,decay=1000.")
        if self.memory is not None and self.steps != "adaptive":
            raise ValueError("memory adjusts the default schedule, which a rate or another replaces.")
        if self.gain != 1 and self.steps in ("constant", "decaying", "cosine"):
            raise ValueError("gain adjusts the default, plain or published schedule, which a rate replaces.")

    def _validate_shape(self) -> None:
        if self._shared("warmup") and self.steps == "adaptive":
            raise ValueError("adaptive steps size themselves. For a warmup, give a rate or schedule=plain.")
        if self.steps == "cosine" and self.has_safeguards:
            raise ValueError("the safeguards restart the steps, which a cosine cannot follow. Drop either.")

    def _validate_published(self) -> None:
        if (published := self.published()) is None:
            raise ValueError(
                "it has no published step. For one that falls as 1/t, write schedule=plain, and tune it "
                "with `learnbench tune`."
            )
        is_shaped = self._shared("exponent") or self._shared("warmup")
        if is_shaped and type(published) not in (Schedule, schedules.PowerNormalised):
            raise ValueError("its published schedule is its own code, so takes no exponent or warmup.")
        if (self.gain != 1 or self.decay or is_shaped) and not published.numerator:
            raise ValueError("its published schedule has no step to adjust. Give a rate instead.")

    def search_space(self) -> dict[str, Any]:
        kind = "decaying" if self.steps == "constant" and self.rate is not None else self.steps
        return super().search_space() | _SEARCH_SPACES.get(kind, {})

    def published(self) -> Schedule | None:
        """The schedule that the rule's paper fixes, if it fixes one."""
        return None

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

    def rate_schedule(self) -> Schedule:
        """The schedule that the parameters ask for. With a warm-up or a cosine, ask `in_run(setup)`."""
        rates, shape = self._unshaped_schedule(), self.step_shape
        return rates if shape == UNSHAPED else replace(rates, shape=shape)

    def _unshaped_schedule(self) -> Schedule:
        if not self.steps:
            return Schedule.constant(0.0)
        if self.steps == "adaptive":
            return self.adaptive()
        if self.steps == "published" and (published := self.published()):
            return published.adjusted(self.gain, self.decay)
        if self.steps == "plain":
            plain = _PLAIN_SHARE if self.rate_is == "a share of the past" else _PLAIN_STEP
            return plain.adjusted(self.gain, self.decay)
        rate, decay = self.rate or _DEFAULT_RATE, self.decay or _DEFAULT_DECAY
        return Schedule(rate * decay, decay) if self.steps == "decaying" else Schedule.constant(rate)

    def chosen_schedule(self) -> Schedule:
        """Those rates, with the outputs' covariance beside them if the safeguards need it."""
        rates = self.rate_schedule()
        if isinstance(rates, schedules.Forgetting):
            return replace(rates, keeps_products=self.has_safeguards)
        if not self.has_safeguards:
            return rates
        return schedules.Monitored(_ADAPTIVE_NUMERATOR, _ADAPTIVE_DELAY, 0.0, _MAX_FORGETTING, steps=rates)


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
