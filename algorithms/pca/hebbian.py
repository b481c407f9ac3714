"""A PCA rule that is its paper's formula, in plain NumPy."""

import contextlib
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.formulas import FormulaError, Symbol, Trace
from algorithms.formulas.graph import Node
from algorithms.formulas.lowering import Formulas, compile_learner
from algorithms.formulas.tracing import shape_of
from algorithms.kernels.learner import Learner
from algorithms.pca.guarded import Guarded
from algorithms.pca.schedules import Schedule, State

_DISTINCT = (5, 7)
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
        raise ValueError(f"{self.name} has no method update(self, W, x, y, rate). Define one.")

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
        schedule, state = self.chosen_schedule(), {"W": np.array(W, float)} | self.initial(W, 1.0)
        counts = schedule.initial(0.0, np.ones(len(W)))
        for x in X:
            state, counts = self._learn(schedule, state, counts, x.copy())
        return self.output(state.pop("W"), np.eye(W.shape[1]), **state)

    def _learn(self, schedule: Schedule, state: State, counts: State, x: Any) -> tuple[State, State]:
        further = state.copy()
        W = further.pop("W")
        y = self.output(W, x, **further)
        rate, counts = schedule.step(counts, x, y)
        new = self.update(W, x, y, rate, **further)
        new = new if isinstance(new, tuple) else (new,)
        if len(new) != len(state) or any(each is None for each in new):
            raise ValueError(f"{self.name}: update must return the new {', '.join(state)}.")
        return dict(zip(state, new, strict=True)), counts

    @np.errstate(all="ignore")
    def learner(self, m: int, n: int) -> tuple[Learner, bool]:
        hints = Trace(*_DISTINCT)
        if m in (1, n):
            with contextlib.suppress(ValueError):
                self._trace(hints)
        trace = Trace(m, n, hints.seen)
        try:
            formulas, is_stateless = self._trace(trace)
        except FormulaError as error:
            hint = ""
            if self.steps == "adaptive" and "shape" in str(error):
                hint = " Mind that rate is a column: write rate * np.outer(y, x), not np.outer(rate * y, x)."
            raise FormulaError(
                f"{self.name} cannot be compiled as a Hebbian formula: {error}.{hint} A subclass of PCARule "
                "can do anything, in NumPy or Numba."
            ).with_traceback(error.__traceback__) from None
        return compile_learner(formulas, trace.arrays), is_stateless

    def _trace(self, trace: Trace) -> tuple[Formulas, bool]:
        schedule, rows, powers = (
            self.chosen_schedule(),
            trace.input("rows", "m", "n"),
            trace.input("powers", "m"),
        )
        power = powers.mean() if self.steps == "adaptive" else 1.0
        firsts = {"W": rows} | self.initial(rows.copy(), power), schedule.initial(trace.input("time"), powers)
        firsts = tuple({name: trace.symbol(value) for name, value in each.items()} for each in firsts)  # type: ignore[assignment]

        def old() -> list[State]:  # afresh each time, as `W += …` changes a stand-in
            return [
                {name: trace.input(f"{owner} {name}", *value.dims) for name, value in each.items()}
                for owner, each in zip(("rule", "schedule"), firsts, strict=True)
            ]

        state, counts = old()
        the_filter = self.output(state.pop("W"), trace.identity(), **state)
        read = {rows.node: _node(trace, the_filter, rows, "the output for x = I, which is the filter,")}
        if "products" in counts:
            covariance = counts["products"] * schedule.at(counts["t"])
            read[trace.input("covariance", "m", "m").node] = covariance.node
        load, learn = {}, {}
        state, counts = old()
        following = self._learn(schedule, state, counts, trace.input("x", "n"))
        for before, first, after in zip(old(), firsts, following, strict=True):
            for name, value in before.items():
                load[value.node], learn[value.node] = first[name].node, _node(trace, after[name], value, name)
        return Formulas(load, learn, read), len(state) == 1


def _node(trace: Trace, value: Any, like: Symbol, name: str) -> Node:
    symbol = trace.symbol(value)
    if symbol.dims != like.dims:
        raise FormulaError(f"{name} must have shape {shape_of(like)}, but comes out as {shape_of(symbol)}")
    return symbol.node
