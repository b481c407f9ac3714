"""A Hebbian formula on the vector path: traced, and compiled with its schedule into one kernel."""

import contextlib
from typing import Any

from algorithms.formulas import Symbol, Trace, Untraceable
from algorithms.formulas.graph import Node
from algorithms.formulas.linear import matrix_of
from algorithms.formulas.lowering import Formulas, compile_learner
from algorithms.formulas.tracing import shape_of
from algorithms.general.paths import Mismatch, check_same_trace
from algorithms.general.state import FormulaError
from algorithms.kernels.learner import Learner
from algorithms.pca.formula import DISTINCT_SIZES, HebbianFormula, scheduled
from algorithms.pca.schedules import Schedule, State
from algorithms.sources import is_own


def vector_learner(formula: HebbianFormula) -> tuple[Learner, bool]:
    """The kernel, and whether the formula has an n×n matrix, which it never forms."""
    m, n, distinct = formula.m, formula.n, Trace(*DISTINCT_SIZES)
    if m in (1, n):
        with contextlib.suppress(Exception):  # it may hold arrays of the true sizes
            _traced(formula, distinct)
    trace = Trace(m, n, distinct.seen)
    return compile_learner(_traced(formula, trace), trace.arrays), trace.has_operators


def schedule_learner(schedule: Schedule, m: int, n: int) -> Learner:
    """The kernel of a schedule alone, which takes and gives what `Formulas.learn` says."""

    def traced() -> Learner:
        return compile_learner(_traced_schedule(schedule, trace := Trace(m, n)), trace.arrays)

    try:
        learner = traced()
        if not is_own(type(getattr(schedule, "steps", schedule)).__module__):
            check_same_trace(learner, traced())
        return learner
    except (Untraceable, Mismatch) as error:
        message = f"a schedule may use only what the vector path takes, but {error}"
        raise FormulaError(message).with_traceback(error.__traceback__) from None


def _traced_schedule(schedule: Schedule, trace: Trace) -> Formulas:
    firsts = _first_counts(schedule, trace)
    x, y, rates = trace.input("x", "n"), trace.input("y", "m"), trace.input("rate", "m")
    counts = _inputs("schedule", firsts)
    rate, following = scheduled(schedule, counts, x, y, lambda: trace.input("term", "m", "n"))
    if (rate := trace.symbol(rate)).node.axes not in ("", "i"):
        raise Untraceable(f"its rate has shape {shape_of(rate)}")
    load, learn = _assignments("schedule", firsts, following)
    return Formulas(load, learn | {rates.node: rate.node}, _covariance(schedule, firsts))


def _traced(formula: HebbianFormula, trace: Trace) -> Formulas:
    rows = trace.input("rows", "m", "n")
    first_state = formula.first_state(rows, trace.input("powers", "m"))
    first_state = {name: trace.symbol(value) for name, value in first_state.items()}
    first_counts = _first_counts(formula.schedule, trace)
    the_filter = matrix_of(lambda x: formula.scored_output(_inputs("rule", first_state), x), trace)
    read = {rows.node: _node(the_filter, rows, "the matrix that takes x to the output")}
    read |= _covariance(formula.schedule, first_counts)
    state, counts = formula.learn(
        _inputs("rule", first_state), _inputs("schedule", first_counts), trace.input("x", "n")
    )
    load, learn = _assignments("rule", first_state, state)
    load_counts, learn_counts = _assignments("schedule", first_counts, counts)
    return Formulas(load | load_counts, learn | learn_counts, read)


def _first_counts(schedule: Schedule, trace: Trace) -> dict[str, Symbol]:
    firsts = schedule.initial(trace.input("time"), trace.input("powers", "m"))
    return {name: trace.symbol(value) for name, value in firsts.items()}


def _covariance(schedule: Schedule, firsts: dict[str, Symbol]) -> dict[Node, Node]:
    if "products" not in (counts := _inputs("schedule", firsts)):
        return {}
    covariance = counts["products"] * schedule.at(counts["t"])
    return {covariance.trace.input("covariance", "m", "m").node: covariance.node}


def _inputs(owner: str, firsts: dict[str, Symbol]) -> State:
    """Made afresh for each use, as `W += …` changes a stand-in."""
    return {name: value.trace.input(f"{owner} {name}", *value.dims) for name, value in firsts.items()}


def _assignments(owner: str, firsts: dict[str, Symbol], following: State) -> list[dict[Node, Node]]:
    """Those that load a state, and those that step it."""
    inputs = _inputs(owner, firsts)
    return [
        {each.node: _node(values[name], each, name) for name, each in inputs.items()}
        for values in (firsts, following)
    ]


def _node(value: Any, like: Symbol, name: str) -> Node:
    symbol = like.trace.symbol(value)
    if symbol.dims != like.dims:
        raise Untraceable(f"{name} starts with shape {shape_of(like)}, but comes out as {shape_of(symbol)}")
    return symbol.node
