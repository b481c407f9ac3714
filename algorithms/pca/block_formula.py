"""A formula on blocks at one size, on the fastest path that gives NumPy's values."""

import copy
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof
from numba.extending import overload

from algorithms.contract import Array
from algorithms.general.compiling import reading_key
from algorithms.general.counting import FlopCount
from algorithms.general.loop import Diverged, Loop
from algorithms.general.paths import TRIAL_STEPS, Guard, Mismatch, fastest
from algorithms.general.state import (
    FormulaError,
    Values,
    conformed,
    copied,
    method_of,
    settled,
    with_floats_or_as_given,
    with_state,
)
from algorithms.kernels.jit import tracing
from algorithms.kernels.tally import take_tally
from algorithms.pca.block_steps import RATES, BlockSteps, step_through
from algorithms.pca.formula import made_up, named_state, real_state, scored_weights
from algorithms.pca.schedules import Schedule, State

Parts = tuple[Array, Array]

_TRIAL_VALUES = 1 << 18  # the most in a block of a trial, which keeps it cheap


def _lent(block: Array) -> Array:
    """In NumPy a copy, which a formula may change or keep. Numba refuses a change, and copies to keep it."""
    return block.copy()


overload(_lent)(lambda block: lambda block: block)


def _learning(names: str, takes_rate: bool, kind: BlockSteps, copies: bool, update: Any) -> Any:
    is_column, varies = kind.is_column, not kind.is_constant

    def rate(steps: Any) -> Any:
        if is_column:
            return steps[RATES].copy()
        return steps[RATES][0, 0]

    def given(block: Array) -> Array:
        if copies:
            return block.copy()
        return _lent(block)

    def learn(self: Any, state: Values, parts: Parts, size: int, steps: Any) -> tuple[Values, float]:
        flops = 0.0 * take_tally()
        for X in parts:
            for first in range(0, len(X), size):
                block = X[first : first + size]
                if varies:
                    flops += step_through(steps, state[0], block)
                if takes_rate:
                    state = conformed(update(self, state, given(block), rate(steps)), state, names)
                else:
                    state = conformed(update(self, state, given(block)), state, names)
        return state, flops + take_tally()

    return learn


def _parts(first: Array, second: Array | None = None) -> Parts:
    """As read-only views, so that there is one type to compile for."""
    views = first.view(), first[:0] if second is None else second.view()
    for view in views:
        view.setflags(write=False)
    return views


def _forms(values: Values) -> list[tuple[Any, ...]]:
    return [(typeof(each), np.shape(each)) for each in values]


def _reads(rule: Any) -> str:
    return reading_key(rule, "update", "initial", "block_size", "scored")


class BlockFormula:
    """A rule of m units on n inputs, with its schedule. If NumPy cannot run it, making this raises why."""

    @np.errstate(all="ignore")
    def __init__(self, rule: Any, schedule: Schedule, m: int, n: int) -> None:
        self._rule, self.size = rule, rule.block_size(m, n)
        self.steps = BlockSteps(rule, schedule, m, n)
        self._rows = min(self.size, max(_TRIAL_VALUES // n, 2))
        self._W, self._X = made_up(m, n, TRIAL_STEPS * self._rows)
        self._names = list(named_state(rule, self._W, 1.0))
        self._loop = self._new_loop()
        self._like: Values | None = None
        """A later state, if the first must be given its shapes and types."""
        self._flops: dict[int, float] = {}
        """Of an update, by the rows in its block."""
        self._convert: Callable[[Values], Values] = tuple
        self._convert = with_floats_or_as_given(self._try_with)
        guard = Guard(functools.partial(self._outcome, self._loop), self._W)
        count = self._count_in_trial(guard)
        self._loop, path = fastest(lambda: self._loop, lambda: self._by_numba(guard))
        self.path = path._replace(uncounted=count.obstacle)
        self._reads = _reads(rule) if path.name == "numba" and rule.steps != "published" else ""

    def serves(self, rule: Any) -> bool:
        """Whether another instance of the rule is known to read the same values, so needs no new trial."""
        return bool(self._reads) and self._reads == _reads(rule)

    def first(self, W: Array, powers: Array, given: State) -> tuple[Values, Array]:
        """The state, with those entries `given`, and the schedule's counts."""
        power = powers.mean() if self._rule.steps == "adaptive" else 1.0
        named = {"W": W} | self._rule.initial(W.copy(), power) | given
        values = tuple(real_state(named, self._convert).values())
        values = settled(values, self._like, self._names) if self._like else values
        return values, self.steps.first_counts(W, powers)

    def learn(self, values: Values, counts: Array, X: Array, more: Array) -> tuple[Values, float]:
        """The state after the block X and `more` whole ones, and the flops. `counts` moves on."""
        rows = min(len(X), self.size)
        try:
            if rows not in self._flops:
                with tracing():
                    count = self._count(values, counts.copy(), X[:rows])[1]
                self._flops[rows] = math.nan if self.path.uncounted else count.for_any_data
            arguments = _parts(X, more), self.size, self.steps.at(counts)
            (values, flops), counted = self._loop.run(values, *arguments, changes=[counts])
        except Diverged:
            return (np.full(values[0].shape, np.nan), *values[1:]), math.nan
        return values, flops + (
            (len(X) + len(more)) // rows * self._flops[rows] if counted is None else counted
        )

    def scored(self, values: Values) -> Array:
        """The weights to score."""
        if not np.isfinite(values[0]).all():
            return values[0]
        return scored_weights(self._rule, dict(zip(self._names, copied(values), strict=True)))

    def _new_loop(self, copies: bool = False) -> Loop:
        takes_rate = self._rule.takes_rate
        parameters = list(inspect.signature(self._rule.update).parameters.values())[2 + takes_rate :]
        for each in parameters:
            is_needed = each.kind is each.POSITIONAL_OR_KEYWORD and each.default is each.empty
            if is_needed and each.name not in self._names:
                hint = "Name state in initial, and call the step rate"
                raise FormulaError(f"update takes {each.name} after W and X, which nothing gives. {hint}")
        update = with_state(method_of(self._rule, "update"), 1 + takes_rate, self._names[1:])
        traits = ", ".join(self._names), takes_rate, self.steps, copies
        return Loop(self._rule, functools.partial(_learning, *traits), update)

    def _first_in_trial(self, scale: float) -> tuple[Values, Array]:
        return self.first(self._W, np.full(len(self._W), scale**2), {})

    def _after_trial(self, loop: Loop, scale: float) -> Values:
        values, counts = self._first_in_trial(scale)
        arguments = _parts(scale * self._X), self._rows, self.steps.at(counts)
        (values, _), _ = loop.run(values, *arguments, changes=[counts])
        return values

    def _try_with(self, convert: Callable[[Values], Values]) -> None:
        self._convert = convert
        self._after_trial(self._loop, 1.0)

    def _outcome(self, loop: Loop, scale: float) -> Array:
        values = self._after_trial(loop, scale)
        return np.array([values[0], self.scored(values)])

    def _count(self, values: Values, counts: Array, block: Array) -> tuple[Values, FlopCount]:
        (values, _), count = self._loop.count(
            copy.deepcopy(values), _parts(block), len(block), self.steps.at(counts)
        )
        return values, count

    def _count_in_trial(self, guard: Guard) -> FlopCount:
        """Settle the state's shapes if that changes no value, and see whether every block costs the same."""
        first, counts = self._first_in_trial(scale := guard.scale)
        values, found = first, []
        try:
            values = settled(first, self._after_trial(self._loop, scale), self._names)
            if _forms(values) != _forms(first):
                self._settle(values, guard)
            for block in np.split(scale * self._X, TRIAL_STEPS):
                values, count = self._count(values, counts, block)
                found.append(count)
        except FormulaError as error:
            return FlopCount(unseen=str(error))
        except Diverged:
            return FlopCount(unseen="it blew up in a trial")
        return next((each for each in found if each.obstacle), found[0])

    def _settle(self, like: Values, guard: Guard) -> None:
        try:
            guard.check_repeatable()
            self._like = like
            guard.check(functools.partial(self._outcome, self._loop))
        except Mismatch:
            self._like = None
            raise FormulaError("its state changes shape") from None

    def _by_numba(self, guard: Guard) -> Loop:
        guard.check_repeatable()
        values, counts = self._first_in_trial(guard.scale)
        arguments = values, _parts(self._X), self.size, self.steps.at(counts)
        try:
            (loop := self._new_loop()).compile(*arguments)
        except Exception:  # perhaps it writes to X
            (loop := self._new_loop(copies=True)).compile(*arguments)
        guard.check(functools.partial(self._outcome, loop))
        return loop
