"""Adaptive principal component recursive learning: one unit at a time."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.rows import BLOCK, row_length
from algorithms.kernels.simd import aligned_zeros
from algorithms.parameters import param
from algorithms.pca import aprl_kernel as kernel
from algorithms.pca.aprl_kernel import FACTORS, GROUP, OMEGA, OUTPUTS, RATIOS
from algorithms.pca.basis import DEPENDENT, orthonormalise
from algorithms.pca.scheduled import ScheduledPCARule
from algorithms.registry import register

Numbers = float | tuple[float, ...]

_DEFAULT_THRESHOLD = 1e-4  # on a sweep's change in p and ω, which are of about unit length
_UNLIMITED = 2**60  # sweeps; it can be doubled within an int64
_MAX_KEPT_OUTPUTS = 2**24  # which take 128 MB
_MEMORIES_A_TURN = 4  # the longest turn of a rule that forgets, so that no unit falls far behind a change
_NO_NUMBERS = np.empty(0, np.int64)


@dataclass(slots=True)
class APRLState:
    """The kernel's arrays, and the starting weights."""

    rows: Array
    units: Array
    plans: Any
    given: Array
    kept: Array


@register("aprl")
class APRL(ScheduledPCARule):
    """Adaptive principal component recursive learning: the eigenvectors, one at a time.

        y = Px,   z = p·x + ω·y,   Δp = β(zx − z²p),   Δω = −γ(zy + z²ω)

    P is the frozen units, and p the one in training. The article's rates, for M samples a sweep, are
    `rate=sigma`, β = 1/(Mσf), and `rate=eigenvalue` or `schedule=published`, β = 1/(Mλₖ₋₁f). Its
    safeguard keeps p orthogonal to P and of unit length; without that, p is frozen as learned.
    """

    grows = True
    takes_row_numbers = True

    rate: float | Literal["sigma", "eigenvalue"] | None = param(  # type: ignore[assignment]
        None, "a constant step, or one of the article's rates; none needs no tuning", above=0
    )
    f: Numbers | None = param(None, "divides the article's rate; (1,10) is coarse, then fine", above=0)
    lateral_rate: Numbers | None = param(
        None, "with a number for rate: γ, or one for each frozen unit", least=0
    )
    lateral_ratio: Numbers | None = param(None, "with any rate: γ/β, or one for each frozen unit", least=0)
    start_scale: float | None = param(None, "with any rate: start from random p and ω of this size", above=0)
    threshold: float | None = param(None, "move on when a sweep changes p and ω by less than this", least=0)
    epochs_per_unit: int | None = param(None, "make one pass, with this many sweeps at each f", least=1)
    variance: float | None = param(None, "add units only until they explain this share", above=0, most=1)
    keep_outputs: bool = param(True, "on a finite data set, keep y = Px from sweep to sweep")

    @property
    def steps(self) -> str:
        is_articles = isinstance(self.rate, str) or (self.rate is None and self.f is not None)
        return "published" if is_articles else super().steps

    def search_space(self) -> dict[str, Any]:
        """The article's rates do not fall with time, so they have no decay."""
        return {"gain": (0.03, 30.0)} if self.steps == "published" else super().search_space()

    def _validate_published(self) -> None:
        if self.decay is not None:
            raise ValueError("decay needs a number for rate, as the article's rates do not fall with time.")
        if self.exponent or self.warmup:
            raise ValueError("exponent and warmup need a number for rate, or schedule=plain.")
        if self.schedule not in ("adaptive", "published"):
            raise ValueError(
                f"the article's rates are not {self.schedule}. Drop the schedule, or f and their rate."
            )

    def validate(self) -> None:
        super().validate()
        if self.f is not None and isinstance(self.rate, float):
            raise ValueError("f divides the article's rates. Drop it, or give rate=sigma or rate=eigenvalue.")
        if self.lateral_rate is not None and self.lateral_ratio is not None:
            raise ValueError("lateral_rate and lateral_ratio both set γ. Give only one.")
        if self.lateral_rate is not None and not isinstance(self.rate, float):
            raise ValueError("lateral_rate needs a number for rate. With the article's, give lateral_ratio.")
        for name in ("lateral_ratio", "start_scale"):
            if self.steps == "adaptive" and getattr(self, name) is not None:
                raise ValueError(f"{name} needs a rate or f, as the default schedule has its own.")

    def start(self, setup: Setup) -> APRLState:
        m, n = setup.weights.shape
        factors = self.f if isinstance(self.f, tuple) else (self.f or 1.0,)
        rows = aligned_zeros(m + 1, row_length(n))
        rows[:m, :n] = setup.weights
        units = aligned_zeros(
            OUTPUTS + GROUP + (m if self.start_scale else 0), row_length(max(m + BLOCK, len(factors)))
        )
        units[FACTORS, : len(factors)] = np.divide(factors, self.gain)
        units[RATIOS, : m - 1] = self._ratios(m - 1)
        if self.start_scale:
            laterals = np.random.default_rng(setup.seed).normal(scale=n**-0.5, size=(m, m))
            units[OUTPUTS + GROUP :, :m] = np.tril(laterals, -1)
        keeps = self.keep_outputs and setup.samples * m <= _MAX_KEPT_OUTPUTS
        kept = np.empty((setup.samples if keeps else 0, m))
        state = APRLState(rows, units, self._plan(setup, len(factors)), setup.weights, kept)
        if self.has_safeguards:
            outside = np.empty(setup.frozen)
            orthonormalise(rows[: setup.frozen], n, 0, outside, True)
            if setup.frozen and outside.min() <= DEPENDENT:
                raise ValueError("aprl cannot grow from rows that are zero or repeated. Leave them out.")
        self.advance(state, np.empty((0, n)))
        return state

    def advance(self, state: APRLState, X: Array, numbers: kernel.Numbers = _NO_NUMBERS) -> int:
        numbers = numbers if len(state.kept) else _NO_NUMBERS
        return kernel.learn(state.rows, state.units, state.plans, X, numbers, state.kept)

    def weights(self, state: APRLState) -> Array:
        (m, n), plan = state.given.shape, state.plans[0]
        W = state.rows[:m].copy()
        if self.has_safeguards and not plan["finished"]:
            orthonormalise(W[: plan["started"]], n, int(plan["unit"]), np.empty(m), True)
        if frozen := plan["frozen"]:
            W[:frozen, :n] = state.given[:frozen]
        if self.variance:
            W[plan["used"] :] = 0.0
        return W[:, :n]

    def finished(self, state: APRLState) -> bool:
        return bool(state.plans[0]["finished"])

    def diagnostics(self, state: APRLState) -> dict[str, float]:
        plan = dict(zip(kernel.PLAN.names or (), state.plans.item(), strict=True))
        k = min(plan["unit"], len(state.given) - 1)
        omega = state.units[OMEGA, :k]
        return {
            "restarts": 0,
            "orthonormalisations": plan["orthonormalisations"],
            "unit": k + 1,
            "units_done": plan["done"],
            "units_used": plan["used"],
            "sweeps": plan["sweeps"],
            "lateral_norm": math.hypot(*omega.tolist()),
            "leak": math.hypot(*(state.rows[:k] @ state.rows[k] + omega).tolist()),
            "sigma": plan["sigma"] if plan["sweeps"] else math.nan,
            "beta": plan["beta"],
            "frozen_share": plan["share"] if plan["sweeps"] and self.variance else math.nan,
        }

    def _ratios(self, count: int) -> Numbers | Array:
        """γ/β for each of `count` frozen units."""
        name = "lateral_ratio" if self.lateral_rate is None else "lateral_rate"
        given = getattr(self, name)
        if given is None:
            return 1.0
        if isinstance(given, tuple):
            if len(given) < count:
                raise ValueError(
                    f"aprl: {name} needs a value for each of {count} frozen units, but has {len(given)}. "
                    "Give more, or one number for all."
                )
            given = np.array(given[:count])
        return given if self.lateral_rate is None else given / self.rate

    def _plan(self, setup: Setup, stages: int) -> Any:
        m, frozen = len(setup.weights), setup.frozen
        kind, schedule = kernel.SIGMA if self.rate == "sigma" else kernel.EIGENVALUE, {}
        if self.steps != "published":
            kind = {"adaptive": kernel.ADAPTIVE, "plain": kernel.PLAIN}.get(self.steps, kernel.NUMBER)
            rates = self.in_run(setup).rate_schedule()
            schedule = vars(rates) | rates.shape._asdict() | {"shape_flops": rates.shape.flops}
        threshold = 0.0 if self.epochs_per_unit else _DEFAULT_THRESHOLD
        values = {
            **schedule,
            "kind": kind,
            "is_guarded": self.has_safeguards,
            "samples": setup.samples,
            "stages": stages,
            "single_pass": self.epochs_per_unit is not None,
            "cap": min(self.epochs_per_unit or 1, _UNLIMITED),
            "longest_cap": math.ceil(
                min(_MEMORIES_A_TURN * (self.memory or math.inf) / setup.samples, _UNLIMITED)
            ),
            "threshold": threshold if self.threshold is None else self.threshold,
            "variance": (self.variance or 0.0) * (1 - kernel.SUM_TOLERANCE),  # or 1 could be out of reach
            "start_scale": self.start_scale or 0.0,
            "used": max(frozen, 1) if self.variance else m,
            "finished": frozen == m,
            **dict.fromkeys(("frozen", "unit", "started", "done"), frozen),
        }
        return np.array([tuple(values.get(name, 0) for name in kernel.PLAN.names or ())], kernel.PLAN)
