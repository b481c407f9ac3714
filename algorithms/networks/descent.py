"""A per-weight rule on an objective: one evaluation, and then one update."""

import functools
from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.general.paths import TRIAL_STEPS, VECTOR
from algorithms.general.state import Values, conformed
from algorithms.kernels.jit import kernel, keyed_kernel
from algorithms.kernels.routines import as_double
from algorithms.kernels.rows import sum_over_unpadded
from algorithms.kernels.simd import Code, Memory, Value, aligned_zeros, emitted, padded
from algorithms.kernels.tally import take_tally
from algorithms.networks.formula import Formula
from algorithms.networks.general_update import GeneralRun, GeneralUpdate, UpdateTrial
from algorithms.networks.schedule import EmittedSchedule, ScheduledNetworkRule
from algorithms.optimisers.objective import Handle, Objective, evaluate

_kernels: dict[str, Any] = {}


def _schedule(rule: ScheduledNetworkRule, setup: Setup) -> tuple[Array, int]:
    """The schedule at its start, and the flops of each rate."""
    rule = rule.in_run(setup)
    return rule.first_schedule(0.0), rule.schedule_flops + rule.has_adaptive_rate * (
        2 * len(setup.weights) + 1
    )


def _emit_rate(code: Code, steps: Memory, t: Value, g: Memory, size: Value) -> Value:
    def squares() -> tuple[Value, Value]:
        square = sum_over_unpadded(code, size, lambda j, load: load(g, j) * load(g, j))
        return square, code.math("sqrt", square)

    schedule = EmittedSchedule(code, steps)
    rate = schedule.rate(t, squares)
    schedule.save()
    return rate


class Descent:
    """The state of a formula's vector kernel."""

    path = VECTOR

    def __init__(self, rule: Any, formula: Formula, setup: Setup) -> None:
        self._rule, self._formula, self._size, self._t = rule, formula, len(setup.weights), 0
        self._rows = aligned_zeros(2 + len(formula.vectors), padded(self._size))  # w, g and the state
        self._rows[0, : self._size], self._rows[2:] = setup.weights, np.reshape(formula.vectors, (-1, 1))
        (self._steps, flops), self._scalars = _schedule(rule, setup), formula.scalars.copy()
        self._flops = flops + formula.weight_flops * self._size + formula.shared_flops
        if formula.key not in _kernels:
            _kernels[formula.key] = _kernel(formula)
        self._kernel = _kernels[formula.key]

    def learn(self, objective: Objective, evaluations: int) -> int:
        """Make so many updates, and give their own flops."""
        self._kernel(
            objective.handle, self._steps, self._scalars, self._rows, self._size, self._t, evaluations
        )
        self._t += evaluations
        return evaluations * self._flops

    def weights(self) -> Array:
        rows = self._rows[:, : self._size]
        if self._rule.scored and self._t:
            return self._rule._score(rows[0], self._formula.state(self._scalars, rows[2:]))
        return rows[0]


def _kernel(formula: Formula) -> Any:
    @emitted()
    def step(
        code: Code, steps: Memory, scalars: Memory, rows: Memory, vectors: Memory, size: Value, t: Value
    ) -> None:
        def unpadded(j: Value, vector: Value) -> Value:
            return code.select(code.lane_numbers() < size - j, vector, 0.0)

        given = {"rate": _emit_rate(code, steps, t, rows.row(1), size), "n": as_double(code, size)}
        w, g, span = rows.row(0), rows.row(1), rows.shape[1]
        formula.emit(code, given, w, g, span, scalars, vectors, unpadded, [(0, span, g)])

    def learn(
        handle: Handle, steps: Array, scalars: Array, rows: Array, size: int, first: int, count: int
    ) -> None:
        for t in range(first, first + count):
            evaluate(handle, rows[0], rows[1])
            step(steps, scalars, rows, rows[2:], size, t)

    return keyed_kernel(learn, formula.key)


@emitted(returns=1)
def _rate(code: Code, steps: Memory, t: Value, g: Memory) -> Value:
    return _emit_rate(code, steps, t, g, g.shape[0])


@kernel(allocates=False)
def _next_gradient(handle: Handle, steps: Array, count: Any, w: Array, g: Array) -> float:
    """Write the gradient at w to g, and give its rate."""
    evaluate(handle, w, g)
    count[0] += 1
    return _rate(steps, count[0] - 1, g)


class GeneralDescent(GeneralRun):
    """The same on the general path."""

    def __init__(self, update: GeneralUpdate, setup: Setup) -> None:
        super().__init__(update, setup)
        (self._steps, self._rate_flops), self._count = _schedule(update.rule, setup), np.zeros(1, np.int64)

    @classmethod
    def looping(cls, names: list[str], setup: Setup, update: Any) -> Any:
        listed = ", ".join(names)

        def learn(
            self: Any, state: Values, steps: Array, count: Any, handle: Handle, evaluations: int
        ) -> Any:
            flops = 0.0
            for _ in range(evaluations):
                g = np.empty(len(state[0]))
                rate = _next_gradient(handle, steps, count, np.ascontiguousarray(state[0]), g)
                take_tally()  # which the objective may have added to
                state = conformed(update(self, state, g, np.float64(rate)), state, listed)
                flops += take_tally()
            return state, evaluations, flops

        return learn

    def arguments(self, *work: Any) -> tuple[Any, ...]:
        return self._steps, self._count, work[0].handle, work[1]

    def learn(self, objective: Objective, evaluations: int) -> float:
        """Make so many updates, and give their own flops."""
        updates, flops = self._run((objective, evaluations), (self._steps, self._count, objective.handle))
        return flops + updates * self._rate_flops


def _bowl(scale: float, w: Array) -> tuple[float, Array]:
    curvatures = scale * np.linspace(0.5, 1.5, len(w))
    return float(curvatures @ w**2) / 2, curvatures * w


class ObjectiveTrial(UpdateTrial):
    """A few steps down a quadratic bowl."""

    general_run = GeneralDescent

    def __init__(self, size: int) -> None:
        self.setup = Setup(np.random.default_rng(0).standard_normal(size), 1, epochs=TRIAL_STEPS)

    def steps(self, scale: float) -> list[tuple[Any, Any]]:
        return [(Objective.of(functools.partial(_bowl, scale), len(self.setup.weights)), 1)] * TRIAL_STEPS
