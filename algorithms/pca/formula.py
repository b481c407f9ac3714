"""What a Hebbian rule's methods mean. This runs on real arrays, and on the vector compiler's stand-ins."""

import contextlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.general.state import FormulaError, Values, as_floats, conformed, copied
from algorithms.pca.schedules import PerUnitSteps, RescaledSteps, Schedule, State

DISTINCT_SIZES = (5, 7)
"""Sizes at which the shape of any array says whether a length is m or n."""
_FACTORS = (2.0**-20, 2.0**20)  # far enough from 1 to meet any clipping or small constant, and exact
_ROUNDING = 1e-9  # the share of a term that rounding is taken to explain
_PERTURBATION = 0.05  # of orthonormal rows, at which many terms would vanish


def made_up(m: int, n: int, samples: int) -> tuple[Array, Array]:
    """Nearly orthonormal rows, and samples of about unit length."""
    rng = np.random.default_rng(0)
    W, X = (rng.standard_normal((rows, n)) / np.sqrt(n) for rows in (m, samples))
    return (np.linalg.qr(W[::-1].T)[0].T + _PERTURBATION * W if m <= n else W).copy(), X


def scheduled(
    schedule: Schedule, counts: State, x: Any, y: Any, term: Callable[[], Any]
) -> tuple[Any, State]:
    """The rate and the schedule's next state. `term` gives the Hebbian term, if it is needed."""
    if isinstance(schedule, RescaledSteps):
        return schedule.step_for(term(), counts, x, y)
    return schedule.step(counts, x, y)


def named_state(rule: Any, rows: Any, power: Any) -> State:
    """W and all that the rule's `initial` names."""
    further = rule.initial(rows.copy(), power)
    parameters = inspect.signature(rule.update).parameters
    taken = [name for name in parameters if name in further and name != "W"]
    if taken != [name for name in further if name in taken]:
        raise FormulaError("update must take and return its state in the order that initial gives it")
    return {"W": rows.copy()} | further


def real_state(state: State, convert: Callable[[Values], Values]) -> State:
    """A first state in arrays of its own, with all but W taken by `convert`."""
    values = tuple(np.array(each) if isinstance(each, list | tuple) else each for each in state.values())
    return dict(zip(state, copied((*as_floats(values[:1]), *convert(values[1:]))), strict=True))


def names_scored(rule: Any) -> bool:
    """Whether it has a method `scored`, which gives the weights to score."""
    return callable(getattr(rule, "scored", None))


def taken_by_scored(rule: Any, names: Iterable[str]) -> list[str]:
    """Those names of further state that its method `scored` takes."""
    parameters = inspect.signature(rule.scored).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in names if takes_all or name in parameters]


def scored_weights(rule: Any, state: State) -> Any:
    """What its method `scored` gives, or else W."""
    further = state.copy()
    W = found = further.pop("W")
    if names_scored(rule):
        found = rule.scored(W, **{name: further[name] for name in taken_by_scored(rule, further)})
    if getattr(found, "shape", None) != W.shape:
        raise FormulaError("scored must return an array of the shape of W")
    return found


class HebbianFormula:
    """A rule of m units on n inputs, with its schedule. `convert` is how a real first state is taken."""

    def __init__(self, rule: Any, m: int, n: int, convert: Callable[[Values], Values] = as_floats) -> None:
        self.rule, self.m, self.n, self._convert = rule, m, n, convert
        self.schedule: Schedule = rule.chosen_schedule()
        self.wide: set[str] = set()
        """With rescaled steps, the names of the states that are shaped as W."""
        if isinstance(self.schedule, PerUnitSteps) and self._needs_rescaling():
            self.schedule = RescaledSteps(**vars(self.schedule), steps=self.schedule)

    def first_state(self, rows: Any, powers: Any) -> State:
        return named_state(self.rule, rows, powers.mean() if self.rule.steps == "adaptive" else 1.0)

    def real_first_state(self, rows: Array, powers: Array) -> State:
        return real_state(self.first_state(rows, powers), self._convert)

    def output(self, state: State, x: Any) -> Any:
        further = state.copy()
        return self.rule.output(further.pop("W"), x, **further)

    def scored_output(self, state: State, x: Any) -> Any:
        """The output of the filter that is read out."""
        return scored_weights(self.rule, state) @ x if names_scored(self.rule) else self.output(state, x)

    def learn(self, state: State, counts: State, x: Any) -> tuple[State, State]:
        """The states of the rule and of its schedule after one more sample."""
        y = self.output(state, x)
        rate, counts = scheduled(self.schedule, counts, x, y, lambda: self._term(state, x, y, 1.0))
        return self._updated(state, x, y, rate), counts

    def after(self, rows: Array, powers: Array, X: Array) -> State:
        """The state after learning from the rows of X, in NumPy."""
        state, counts = self.real_first_state(rows, powers), self.schedule.initial(0.0, powers)
        for x in X:
            state, counts = self.learn(state, counts, x.copy())
        return state

    def _updated(self, state: State, x: Any, y: Any, rate: Any) -> State:
        further = state.copy()
        new = self.rule.update(further.pop("W"), x, y, rate, **further)
        return dict(zip(state, conformed(new, tuple(state.values()), ", ".join(state)), strict=True))

    def _term(self, state: State, x: Any, y: Any, rate: float) -> Any:
        """What the update adds to weights of zero, such as rate·y xᵀ."""
        without = {name: each * (0.0 if name in self.wide else 1) for name, each in state.items()}
        rates = rate if self.rule.rate_is == "one step" else rate * np.ones_like(y)[:, None]
        return self._updated(without, x.copy(), y.copy(), rates)["W"]

    def _needs_rescaling(self) -> bool:
        """Whether the Hebbian term grows as the rate does, but is not just of degree two in x and y.

        It is found from values, so the steps do not depend on how the formula was typed.
        """
        for m, n in (DISTINCT_SIZES, (self.m, self.n)):  # it may hold arrays of the true sizes
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                W, (x,) = made_up(m, n, 1)
                state, y = self.real_first_state(W, np.ones(m)), W @ x
                self.wide = {name for name, each in state.items() if np.shape(each) == W.shape}
                term = self._term(state, x, y, 1.0)
                is_linear = all(_is_close(self._term(state, x, y, c), c * term) for c in _FACTORS)
                other = {name: _shifted(each) for name, each in state.items()}
                return is_linear and not all(
                    _is_close(self._term(other, c * x, c * y, 1.0), c * c * term) for c in _FACTORS
                )
        return False


def _shifted(value: Any) -> Any:
    """Another value that the state might have."""
    return 1.5 * value + 0.25 if np.asarray(value).dtype.kind == "f" else value


def _is_close(found: Array, expected: Array) -> bool:
    """False for zeros and NaN."""
    return bool(abs(found - expected).max() < _ROUNDING * abs(expected).max())
