"""A PCA rule that is its paper's formula, in plain NumPy."""

import contextlib
import dataclasses
import inspect
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.formulas import FormulaError, Symbol, Trace
from algorithms.formulas.graph import Node, constants_of, degree, structure_key
from algorithms.formulas.linear import matrix_of
from algorithms.formulas.lowering import Formulas, compile_learner
from algorithms.formulas.tracing import shape_of
from algorithms.kernels.learner import Learner
from algorithms.pca.guarded import Guarded
from algorithms.pca.schedules import PerUnitSteps, RescaledSteps, Schedule, State
from algorithms.sources import is_own

_DISTINCT_SIZES = (5, 7)
"""Sizes at which the shape of any array says whether a length is m or n."""


class Hebbian(Guarded):
    """Subclasses define `update`, and for further state `initial` and perhaps `output`.

    Those methods are traced once and compiled, with the schedule, into one vector kernel.
    """

    def __init_subclass__(cls) -> None:
        used = getattr(getattr(cls.update, "__code__", None), "co_names", ())
        for name in ("decay", "gain", "memory", "schedule"):
            if name in vars(cls) and name in used:
                raise ValueError(
                    f"{name} is a parameter of the schedule. Call yours another, such as weight_{name}."
                )
        super().__init_subclass__()

    def update(self, W: Any, x: Any, y: Any, rate: Any, *_: Any, **state: Any) -> Any:
        """The next W, from a sample x and its outputs y. With further state, a tuple of W and all of that.

        W is m×n. `rate` is a number or a column of m numbers.
        """
        raise FormulaError("it has no method update(self, W, x, y, rate). Define one")

    def initial(self, W: Any, power: Any) -> State:
        """Further state, by name, at the start. An entry "W" replaces the starting weights.

        `power` is 1, except that the adaptive schedule gives a rough value of y², for state that has a scale.
        """
        return {}

    def output(self, W: Any, x: Any, *_: Any, **state: Any) -> Any:
        """The outputs y, which must be linear in x."""
        return W @ x

    def reference(self, W: Array, X: Array) -> Array:
        """The filter after learning from the rows of X, by the same methods in NumPy, with no safeguards."""
        firsts = {"W": W} | self.initial(np.array(W, float), 1.0)
        state = {name: np.array(value, float)[()] for name, value in firsts.items()}
        (m, n), schedule = np.shape(W), self.chosen_schedule()
        with contextlib.suppress(Exception):  # NumPy can run more than can be traced
            schedule = self._schedule(Trace(m, n, self._hints(m, n)))
        counts = schedule.initial(0.0, np.ones(m))
        for x in X:
            state, counts = self._learn(schedule, state, counts, x.copy())
        W = state.pop("W")
        return np.transpose([self.output(W, x, **state) for x in np.eye(n)])

    def _learn(self, schedule: Schedule, state: State, counts: State, x: Any) -> tuple[State, State]:
        further = state.copy()
        y = self.output(further.pop("W"), x, **further)
        if isinstance(schedule, RescaledSteps):
            rate, counts = schedule.step_for(self._hebbian_term(state, x, y, 1.0), counts, x, y)
        else:
            rate, counts = schedule.step(counts, x, y)
        return self._updated(state, x, y, rate), counts

    def _updated(self, state: State, x: Any, y: Any, rate: Any) -> State:
        further = state.copy()
        new = self.update(further.pop("W"), x, y, rate, **further)
        new = new if isinstance(new, tuple | list) else (new,)
        if len(new) != len(state) or any(each is None for each in new):
            raise FormulaError(f"update must return the new {', '.join(state)}")
        return dict(zip(state, new, strict=True))

    def _hebbian_term(self, state: State, x: Any, y: Any, rate: Any) -> Any:
        """What the update adds to weights of zero, such as rate·y xᵀ."""
        without = {name: each * (0.0 if _is_wide(each, state["W"]) else 1.0) for name, each in state.items()}
        rate = rate if self.rate_is == "one step" else rate * np.ones_like(y)[:, None]
        with np.errstate(all="ignore"):
            return self._updated(without, x.copy(), y.copy(), rate)["W"]

    @np.errstate(all="ignore")
    def learner(self, m: int, n: int) -> tuple[Learner, bool]:
        try:
            hints = self._hints(m, n)
            schedule = self._schedule(Trace(m, n, hints))
            hints = self._hints(m, n, schedule)
            formulas, arrays, is_stateless = self._trace(Trace(m, n, hints), schedule)
            if not is_own(type(self).__module__):
                again, more, _ = self._trace(Trace(m, n, hints), schedule)
                if _trace_key(formulas, arrays) != _trace_key(again, more):
                    raise FormulaError("it draws random numbers, or changes something that is not its state")
            return compile_learner(formulas, arrays), is_stateless
        except Exception as error:
            reason = str(error) if isinstance(error, FormulaError) else f"{type(error).__name__}: {error}"
            hint = ""
            if self.steps == "adaptive" and self.rate_is == "a step for each unit" and "shape" in reason:
                hint = " Mind that rate is a column: write rate * np.outer(y, x), or np.ravel(rate) * y."
            raise FormulaError(
                f"{self.name} cannot be compiled as a Hebbian formula: {reason.rstrip('. ')}.{hint} A "
                "subclass of PCARule can do anything, in NumPy or Numba."
            ).with_traceback(error.__traceback__) from None

    def _hints(self, m: int, n: int, schedule: Schedule | None = None) -> list[Any]:
        """What `_trace` sees at distinct sizes, or without a schedule what `_schedule` does."""
        trace = Trace(*_DISTINCT_SIZES)
        if m in (1, n):
            with contextlib.suppress(Exception):  # it may hold arrays of the true sizes
                self._trace(trace, schedule) if schedule else self._schedule(trace)
        return trace.seen

    def _first_state(self, trace: Trace) -> dict[str, Symbol]:
        rows = trace.input("rows", "m", "n")
        power = trace.input("powers", "m").mean() if self.steps == "adaptive" else 1.0
        further = self.initial(rows.copy(), power)
        names = [
            name for name in inspect.signature(self.update).parameters if name in further and name != "W"
        ]
        if names != [name for name in further if name in names]:
            raise FormulaError("update must take and return its state in the order that initial gives it")
        return {name: trace.symbol(value) for name, value in ({"W": rows} | further).items()}

    def _schedule(self, trace: Trace) -> Schedule:
        """The chosen schedule. Adaptive steps are rescaled if the Hebbian term is not of degree two in x."""
        schedule = self.chosen_schedule()
        if not isinstance(schedule, PerUnitSteps):
            return schedule
        x, y, rate = trace.input("x", "n"), trace.input("y", "m"), trace.input("rate")
        term = trace.symbol(self._hebbian_term(_inputs("rule", self._first_state(trace)), x, y, rate)).node
        if (
            degree(term, {rate.node: 1}, 0) != 1
            or degree(term, {x.node: 1, y.node: 1, rate.node: 0}, np.nan) == 2
        ):
            return schedule
        return RescaledSteps(*dataclasses.astuple(schedule), steps=schedule)

    def _trace(self, trace: Trace, schedule: Schedule) -> tuple[Formulas, list[Array], bool]:
        first_state = self._first_state(trace)
        first_counts = schedule.initial(trace.input("time"), trace.input("powers", "m"))
        firsts = first_state, {name: trace.symbol(value) for name, value in first_counts.items()}

        def old() -> list[State]:  # afresh each time, as `W += …` changes a stand-in
            return [_inputs(owner, each) for owner, each in zip(("rule", "schedule"), firsts, strict=True)]

        state, counts = old()
        W, rows = state.pop("W"), trace.input("rows", "m", "n")
        the_filter = matrix_of(lambda x: self.output(W, x, **state), trace)
        read = {rows.node: _node(trace, the_filter, rows, "the matrix that takes x to the output")}
        if "products" in counts:
            covariance = counts["products"] * schedule.at(counts["t"])
            read[trace.input("covariance", "m", "m").node] = covariance.node
        load, learn = {}, {}
        state, counts = old()
        following = self._learn(schedule, state, counts, trace.input("x", "n"))
        for before, first, after in zip(old(), firsts, following, strict=True):
            for name, value in before.items():
                load[value.node], learn[value.node] = first[name].node, _node(trace, after[name], value, name)
        return (
            Formulas(load, learn, read),
            trace.arrays,
            len(state) == 1 and first_state["W"].node is rows.node,
        )


def _inputs(owner: str, firsts: dict[str, Symbol]) -> State:
    return {name: value.trace.input(f"{owner} {name}", *value.dims) for name, value in firsts.items()}


def _is_wide(value: Any, W: Any) -> bool:
    return value.dims == W.dims if isinstance(value, Symbol) else np.shape(value) == W.shape


def _trace_key(formulas: Formulas, arrays: list[Array]) -> str:
    constants = [node.value for node in constants_of(formulas.nodes())]
    return repr((structure_key(formulas.nodes()), constants, [each.tobytes() for each in arrays]))


def _node(trace: Trace, value: Any, like: Symbol, name: str) -> Node:
    symbol = trace.symbol(value)
    if symbol.dims != like.dims:
        raise FormulaError(f"{name} must have shape {shape_of(like)}, but comes out as {shape_of(symbol)}")
    return symbol.node
