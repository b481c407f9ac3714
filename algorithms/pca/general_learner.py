"""A Hebbian formula on the general path, as a `Learner`. Its schedule is a `Learner` within it.

A block holds the schedule's block, and then the formula's state.
"""

import contextlib
import ctypes
import functools
import threading
from typing import Any, NamedTuple

import numpy as np

from algorithms.arrays import Array, doubles_at
from algorithms.general.counting import FlopCount
from algorithms.general.loop import Diverged, Loop
from algorithms.general.state import (
    Packing,
    Values,
    conformed,
    copied,
    method_of,
    settled,
    with_state,
    with_zeros,
)
from algorithms.kernels.jit import kernel, tracing
from algorithms.kernels.learner import BLOCK_LENGTH, LEARN, LOAD, READ, Learner, call, perform
from algorithms.kernels.simd import padded
from algorithms.pca.formula import HebbianFormula, made_up, names_scored, scheduled, taken_by_scored
from algorithms.pca.groups import padded_length
from algorithms.pca.schedules import RescaledSteps
from algorithms.pca.traced import schedule_learner
from algorithms.pca.trial import HebbianTrial

_AS_C_FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_double, ctypes.c_int64, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 5
)
_raised = threading.local()  # keeps an exception alive until the kernel has raised it


class UnitRange(NamedTuple):
    """Which of a rule's units a task is for."""

    first: int
    m: int


@kernel
def _next_rates(steps: Any, x: Array, y: Array, term: Array) -> tuple[Array, float]:
    """Step the schedule of the m units from `offset` on. Give a rate for each output, and the flops."""
    address, table, block, extra, first, m, offset = steps
    n, side, rates = len(x), padded_length(m), np.zeros(len(y))
    if len(y) < offset + m:
        raise ValueError("output must give a number for each unit.")
    for i in range(m):
        extra[i] = y[offset + i]
        for j in range(n if len(term) else 0):
            extra[2 * side + i * padded_length(n) + j] = term[offset + i, j]
    flops = call(address, LEARN, block, table, x, extra, first, m, n, n, 1)
    for i in range(m):
        rates[offset + i] = extra[side + i]
    return rates, flops


def _learning(names: str, rate_ndim: int, rescales: bool, output: Any, update: Any, cleared: Any) -> Any:
    is_number, tail = rate_ndim == 0, (1,) * (rate_ndim - 1)

    def shaped(rates: Array, offset: int) -> Any:
        if is_number:
            return rates[offset]
        return rates.reshape((len(rates), *tail))

    def learn(self: Any, state: Values, X: Array, steps: Any) -> tuple[Values, float]:
        flops, term = 0.0, np.zeros((0, 0))
        for t in range(len(X)):
            x = X[t, : state[0].shape[1]].copy()
            y = output(self, state, x)
            if rescales:
                ones = shaped(np.ones(len(y)), 0)
                new = update(self, cleared(self, state), x.copy(), y.copy(), ones)
                term = conformed(new, state, names)[0]
            rates, spent = _next_rates(steps, x, np.ascontiguousarray(y), np.ascontiguousarray(term))
            state = conformed(update(self, state, x, y, shaped(rates, steps[-1])), state, names)
            flops += spent
        return state, flops

    return learn


def _reading(output: Any) -> Any:
    def read(self: Any, state: Values, columns: int) -> Array:
        m, n = state[0].shape
        F = np.zeros((m, n))
        for j in range(columns):
            x = np.zeros(n)
            x[j] = 1.0
            y = output(self, state, x)
            for i in range(m):
                F[i, j] = y[i]
        return F

    return read


def _scoring(scored: Any) -> Any:
    return lambda self, state, _columns: scored(self, state)


def _product(_self: Any, state: Values, x: Array) -> Array:
    return state[0] @ x


class _Form(NamedTuple):
    """How a group of units is run."""

    size: int
    """The rows of W. If the formula runs only at its whole size, those outside the group are zeros."""
    packing: Packing
    learning: FlopCount
    reading: FlopCount
    """For one sample, and one column of the filter or one call of `scored`."""


class GeneralLearner:
    """Its `learner` can be called for as long as it lives. It runs in NumPy, until `compile` succeeds."""

    def __init__(self, formula: HebbianFormula, is_product: bool) -> None:
        """The output `is_product` if it is just Wx."""
        self._c_function = _AS_C_FUNCTION(self._perform)
        self.learner = Learner(ctypes.cast(self._c_function, ctypes.c_void_p).value or 0, np.zeros(1))
        self._formula, self._schedule = formula, schedule_learner(formula.schedule, formula.m, formula.n)
        self._start = functools.cache(lambda m: self._schedule.block_length(m, formula.n))
        rule, (W, (x,)) = formula.rule, made_up(formula.m, formula.n, 1)
        self._names = names = list(formula.real_first_state(W, np.ones(len(W))))
        counts = formula.schedule.initial(0.0, np.ones(len(W)))
        rate_ndim = np.ndim(scheduled(formula.schedule, counts, x, W @ x, lambda: W)[0])
        output = _product if is_product else with_state(method_of(rule, "output"), 1, names[1:])
        update = with_state(method_of(rule, "update"), 3, names[1:])
        cleared = with_zeros([name in formula.wide for name in names])
        traits = ", ".join(names), rate_ndim, isinstance(formula.schedule, RescaledSteps)
        self._learn = Loop(rule, functools.partial(_learning, *traits), output, update, cleared)
        self._read = None if is_product else Loop(rule, _reading, output)
        if names_scored(rule):
            scored = with_state(method_of(rule, "scored"), 0, names[1:], taken_by_scored(rule, names[1:]))
            self._read = Loop(rule, _scoring, scored)
        self._example = self._made_up(formula.m)
        self._forms = {formula.m: self._measured(formula.m, *self._example)}

    def compile(self) -> None:
        state, X = self._example
        if self._read:  # the quicker to compile, so less is wasted if either fails
            self._read.compile(state, 1)
        self._learn.compile(state, X, self._steps(UnitRange(0, len(state[0])), X[0], len(state[0])))

    @property
    def uncounted(self) -> str:
        """Why its flops are not known, if they are not."""
        return self._forms[self._formula.m].learning.obstacle

    def _perform(self, task: int, block: int, _table: int, rows: int, extra: int, *sizes: int) -> float:
        first, m, _, pitch, count = sizes
        try:
            length = self._start(m) + self._forms[self._formula.m].packing.length
            if task == BLOCK_LENGTH:
                return length
            if not (height := count if task == LEARN else m):
                return 0.0
            arrays = doubles_at(block, length), doubles_at(rows, height * pitch).reshape(-1, pitch)
            if task == LEARN:
                return self._learn_from(UnitRange(first, m), *arrays)
            if task == LOAD:
                return self._load(UnitRange(first, m), *arrays, doubles_at(extra, 1 + m))
            return self._read_out(UnitRange(first, m), *arrays, doubles_at(extra, m * padded(m)))
        except BaseException as error:
            _raised.error = error
            return -id(error)

    def _load(self, units: UnitRange, block: Array, rows: Array, extra: Array) -> float:
        form, n = self._form(units.m), self._formula.n
        W, powers = np.zeros((form.size, n)), extra[1:]
        W[self._own(units)] = rows[:, :n]
        state = tuple(self._formula.real_first_state(W, powers).values())
        form.packing.write(self._packed(units, block), state)
        return perform(*self._schedule, LOAD, block, rows, extra, *units, n)

    def _learn_from(self, units: UnitRange, block: Array, X: Array) -> float:
        form, packed = self._form(units.m), self._packed(units, block)
        flops, steps = len(X) * form.learning.for_any_data, self._steps(units, block, form.size)
        try:
            changes = [block[: self._start(units.m)]]
            (state, spent), counted = self._learn.run(form.packing.read(packed), X, steps, changes=changes)
        except Diverged:
            packed[: form.size * self._formula.n] = np.nan
            return flops
        form.packing.write(packed, state)
        return spent + (flops if counted is None else counted)

    def _read_out(self, units: UnitRange, block: Array, rows: Array, covariance: Array) -> float:
        form, n = self._form(units.m), self._formula.n
        state = form.packing.read(self._packed(units, block))
        try:
            F, counted = self._read.run(state, n) if self._read else (state[0], None)
        except Diverged:
            F, counted = np.full_like(state[0], np.nan), None
        calls = 1 if names_scored(self._formula.rule) else n
        flops = calls * form.reading.for_any_data if counted is None else counted
        rows[:, :n] = F[self._own(units)]
        return flops + perform(*self._schedule, READ, block, rows, covariance, *units, n)

    def _packed(self, units: UnitRange, block: Array) -> Array:
        return block[self._start(units.m) :]

    def _own(self, units: UnitRange) -> slice:
        """A group's rows of its W."""
        return slice(0, units.m) if self._form(units.m).size == units.m else slice(units.first, sum(units))

    def _steps(self, units: UnitRange, block: Array, size: int) -> tuple[Any, ...]:
        """What `_next_rates` takes."""
        extra = np.zeros(2 * padded(units.m) + units.m * padded(self._formula.n))
        return *self._schedule, block, extra, *units, 0 if size == units.m else units.first

    def _form(self, m: int) -> _Form:
        if m not in self._forms:
            self._forms[m] = whole = self._forms[self._formula.m]
            with tracing(), contextlib.suppress(Exception), np.errstate(all="ignore"):
                if (form := self._measured(m, *self._made_up(m))).packing.length <= whole.packing.length:
                    self._forms[m] = form
        return self._forms[m]

    def _made_up(self, m: int) -> tuple[Values, Array]:
        """A first state of m units, in its lasting shapes and types, and a sample."""
        trial = HebbianTrial(self._formula, m, self._formula.n)
        guard = trial.guard()
        scale, self._learn.is_repeatable = guard.scale, guard.is_repeatable
        first, later = (tuple(state.values()) for state in (trial.state(scale, 0), trial.state(scale)))
        return settled(first, later, self._names), scale * trial.X[:1]

    def _measured(self, m: int, state: Values, X: Array) -> _Form:
        units, block = UnitRange(0, m), self._schedule.loaded(state[0], np.ones(m))
        learning = self._learn.count(copied(state), X, self._steps(units, block, m))[1]
        reading = self._read.count(state, 1)[1] if self._read else FlopCount()
        return _Form(m, Packing(state, self._names), learning, reading)
