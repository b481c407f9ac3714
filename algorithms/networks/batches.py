"""The loop of every rule on mini-batches: gather a batch from the stream, then update each weight."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.general.paths import VECTOR
from algorithms.kernels.backprop import (
    GRADIENT,
    GRADIENT_AND_MISFIT,
    GRADIENT_BUT_FIRST,
    add_first_gradient,
    emit_pass,
    pass_flops,
)
from algorithms.kernels.jit import helper, kernel, keyed_kernel
from algorithms.kernels.layout import check_rows, copy_weights, emit_read, read_layer, read_plan
from algorithms.kernels.penalty import add_penalty_gradient, penalty_flops
from algorithms.kernels.products import BLOCK_HEIGHT
from algorithms.kernels.routines import as_double, integer_at, minimum, until
from algorithms.kernels.rows import sum_over
from algorithms.kernels.simd import Code, Memory, Value, Variable, aligned_zeros, emitted, lanes_of
from algorithms.networks.formula import Formula, Strip
from algorithms.networks.model import Network
from algorithms.networks.schedule import EmittedSchedule, ScheduledNetworkRule

_PROGRESS = np.dtype(
    [
        ("batch_size", np.int64),
        ("task", np.int64),  # what the pass finds, as in `kernels.backprop`
        ("samples", np.int64),  # in an epoch
        ("learned", np.int64),  # rows in batches that are finished
        ("seen", np.int64),  # those of them in this epoch
        ("held", np.int64),  # rows of the present batch, whose summed gradient is in the workspace
        ("fused", np.int64),  # the most rows whose gradient in the first layer is left to the update
        ("misfit", np.float64),  # their misfit, if the task finds it
    ]
)

_NO_PASS = -1  # the task where the rule takes its own gradients
_STRIP = 2048  # weights, whose gradient and state fit the first-level cache together
_CACHE_SIZE = 64  # templates, each of which holds an array in proportion to its network
_kernels: dict[str, Any] = {}
_templates: dict[tuple[Any, ...], "_RunTemplate"] = {}


def network_of(setup: Setup) -> Network:
    """Its network, or a ValueError."""
    if setup.network is None or setup.weights.shape != (setup.network.size,) or setup.samples < 1:
        raise ValueError("This rule needs a network, starting weights of its size, and samples.")
    return setup.network


class Workspace:
    """A network's weights, laid out for the kernels."""

    path = VECTOR

    def __init__(self, setup: Setup) -> None:
        self.network = network_of(setup)
        self.work = self.network.workspace()
        copy_weights(self.work, setup.weights, True)

    def weights(self) -> Array:
        w = np.empty(self.network.size, self.work.dtype)
        copy_weights(self.work, w, False)
        return w


class Batching:
    """What is the same in every run of a rule on one network, and would take longer than a short run."""

    def __init__(self, rule: ScheduledNetworkRule, setup: Setup, takes_rows: bool = False) -> None:
        """For a rule that `takes_rows`, a batch's gradient is found only if the rate needs it."""
        rule, network, adapts = rule.in_run(setup), network_of(setup), rule.has_adaptive_rate
        self.finds_gradient = adapts or not takes_rows
        task = GRADIENT_AND_MISFIT if adapts else GRADIENT if self.finds_gradient else _NO_PASS
        self.batch_size = min(rule.batch_size or setup.samples, setup.samples)
        self.progress = np.array([(self.batch_size, task, setup.samples, 0, 0, 0, 0, 0.0)], _PROGRESS)
        self.schedule, self.real_lanes = rule.first_schedule(network.weight_decay), _real_lanes(network)
        self.row_flops, self.batch_flops = 0, rule.schedule_flops
        """Those of a batch's rate and its penalty, apart from the update."""
        if self.finds_gradient:
            self.row_flops = pass_flops(network.sizes, network.classify, network.units, task)
            self.batch_flops += 1 + (2 * network.size + 3 if adapts else 0)
            self.batch_flops += penalty_flops(network.sizes, with_loss=False) if network.weight_decay else 0


class _RunTemplate(Batching):
    """With a formula's vector kernel."""

    def __init__(self, rule: ScheduledNetworkRule, formula: Formula, setup: Setup) -> None:
        super().__init__(rule, setup)
        network = network_of(setup)
        self.vectors = np.array(formula.vectors, np.float64).reshape(-1, 1)
        self.shape = len(self.vectors), network.layout()[1].span
        needs_whole_gradient = formula.has_sums or rule.has_adaptive_rate or network.weight_decay
        if network.units and network.sizes[0] * network.sizes[1] > 2 * _STRIP and not needs_whole_gradient:
            self.progress["fused"] = network.layout()[1].tile
        if formula.key not in _kernels:
            _kernels[formula.key] = _kernel(formula)
        self.kernel = _kernels[formula.key]
        self.update_flops = formula.weight_flops * network.size + formula.shared_flops + self.batch_flops


class Batches(Workspace):
    """The state of a rule on mini-batches."""

    def __init__(self, rule: Any, formula: Formula, setup: Setup) -> None:
        super().__init__(setup)
        self._rule, self._formula = rule, formula
        if (key := (formula, self.network, setup.samples, setup.epochs)) not in _templates:
            if len(_templates) >= _CACHE_SIZE:
                _templates.clear()
            _templates[key] = _RunTemplate(rule, formula, setup)
        start = _templates[key]
        vectors = aligned_zeros(*start.shape, dtype=self.work.dtype)
        vectors[:] = start.vectors
        changing = start.progress.copy(), start.schedule.copy(), formula.scalars.copy(), vectors
        self._arrays, self._start = (self.work, start.real_lanes, *changing), start

    def learn(self, X: Array, T: Array) -> int:
        """Learn from these rows, and give the flops."""
        start = self._start
        return len(X) * start.row_flops + start.kernel(*self._arrays, X, T) * start.update_flops

    def weights(self) -> Array:
        w, (_, lanes, progress, _, scalars, vectors) = super().weights(), self._arrays
        if not (self._rule.scored and progress[0]["learned"]):
            return w
        is_real = (np.arange(lanes_of(w.dtype)) < lanes.view(np.int64)[:, None]).ravel()
        return self._rule._score(w, self._formula.state(scalars, vectors[:, is_real]))


@functools.lru_cache(maxsize=_CACHE_SIZE)
def _real_lanes(network: Network) -> Array:
    """For each vector of the laid-out weights, the lanes that are not padding, as the bits of an int64."""
    work, plan = network.workspace(), network.layout()[1]
    copy_weights(work, np.ones(network.size, work.dtype), True)
    vectors = work[plan.weights : plan.weights + plan.span].reshape(-1, lanes_of(work.dtype))
    return np.count_nonzero(vectors, axis=1).astype(np.int64).view(np.float64)


@emitted(returns=1)
def _add_rows(
    code: Code, work: Memory, X: Memory, T: Memory, first: Value, rows: Value, task: Value, misfit: Value
) -> Value:
    return emit_pass(code, work, X.row(first), T.row(first), rows, task, misfit)


@helper
def _fill(work: Array, s: Any, X: Array, T: Array, first: int) -> tuple[int, int, int]:
    """Add rows from `first` on to the batch. Give the next row, and a whole batch's length and fused rows."""
    length = min(s.batch_size, s.samples - s.seen)
    rows = min(length - s.held, len(X) - first)
    fused = min(rows, s.fused) if s.held + rows == length else 0
    if s.task != _NO_PASS and fused < rows:
        s.misfit = _add_rows(work, X, T, first, rows - fused, s.task, s.misfit if s.held else 0.0)
    if fused:
        _add_rows(work, X, T, first + rows - fused, fused, GRADIENT_BUT_FIRST, 0.0)
    s.held += rows
    if s.held < length:
        return first + rows, 0, 0
    s.held = 0
    s.seen = s.seen + length if s.seen + length < s.samples else 0
    return first + rows, length, fused


def _unpadded(code: Code, lanes: Memory, j: Value, vector: Value) -> Value:
    place = Value(code, code.builder.udiv(j.raw, code.raw(code.lanes)))
    return code.select(code.lane_numbers() < integer_at(code, lanes, place), vector, 0.0)


def _close_batch(
    code: Code, work: Memory, lanes: Memory, steps: Memory, learned: Value, rows: Value, misfit: Value
) -> tuple[Value, Value]:
    """Step the schedule and add the penalty's gradient. Give the rate, and each row's share of the batch."""
    plan, schedule, share = read_plan(code, work), EmittedSchedule(code, steps), 1.0 / as_double(code, rows)
    G = work.at(plan.weights + plan.span)

    def squares() -> tuple[Value, Value]:
        square = sum_over(code, plan.span, lambda j: _unpadded(code, lanes, j, G.load(j)) * G.load(j))
        return square * share * share, misfit * share

    rate = schedule.rate(learned, squares)
    schedule.save()
    add_penalty_gradient(code, work, rows)
    return rate, share


@emitted(returns=2)
def _take_gradient(
    code: Code, work: Memory, lanes: Memory, steps: Memory, learned: Value, rows: Value, misfit: Value,
    g: Memory,
) -> tuple[Value, Value]:  # fmt: skip
    found, plan = _close_batch(code, work, lanes, steps, learned, rows, misfit), read_plan(code, work)
    emit_read(code, work, plan.span, g)
    with code.loop(0, plan.span, code.lanes) as j:
        work.store(plan.weights + plan.span + j, 0.0)
    return found


@emitted(returns=1)
def _given_rate(code: Code, steps: Memory, learned: Value) -> Value:
    return EmittedSchedule(code, steps).rate(learned, None)


@helper
def _keep(kept: Array, start: int, rows: Array) -> None:
    for i in range(len(rows) if len(kept) else 0):
        for j in range(rows.shape[1]):
            kept[start + i, j] = rows[i, j]


@kernel(allocates=False)
def next_batch(
    work: Array, lanes: Array, progress: Any, steps: Array, kept_X: Array, kept_T: Array, X: Array, T: Array,
    first: int, g: Array,
) -> tuple[int, int, float]:  # fmt: skip
    """Add rows from `first` on to the batch. Give the next row, and a whole batch's length and rate.

    The rows are kept, if there is room for any. A whole batch's mean gradient, if it is found, is written to
    g as a flat vector, in one flop a weight.
    """
    check_rows(work, X, T)
    s = progress[0]
    held, learned = s.held, s.learned
    row, length, _ = _fill(work, s, X, T, first)
    _keep(kept_X, held, X[first:row])
    _keep(kept_T, held, T[first:row])
    if not length:
        return row, 0, 0.0
    s.learned += length
    if s.task == _NO_PASS:
        return row, length, _given_rate(steps, learned)
    rate, share = _take_gradient(work, lanes, steps, learned, length, s.misfit, g)
    for i in range(len(g)):
        g[i] *= share
    return row, length, rate


def _strips(code: Code, work: Memory, X: Memory, rows: Value) -> Iterator[Strip]:
    """Cover the weights. Where there are fused rows X, the first layer's gradient is found strip by strip.

    If they are all the batch's `rows`, each strip takes the room of the first, and so stays in the cache.
    """
    plan, layer, fused = read_plan(code, work), read_layer(code, work, 0), X.shape[0]
    G, first = work.at(plan.weights + plan.span), layer.W - plan.weights
    height = (layer.width + _STRIP // BLOCK_HEIGHT - 1) // layer.width * BLOCK_HEIGHT
    done = Variable(code, 0)
    for start in until(code, done, plan.span):
        stop, shift = Variable(code, code.select(start < first, first, plan.span)), Variable(code, 0)
        row = (start - first) // layer.width
        with code.when(fused > 0), code.when(start >= first), code.when(row < layer.inputs):
            count = minimum(code, layer.inputs - row, height)
            stop.value = start + count * layer.width
            shift.value = code.select(fused.equals(rows), first - start, 0)
            add_first_gradient(code, work, G.at(start + shift.value), X.at(row), fused, count)
        yield start, stop.value, G.at(shift.value)
        done.value = stop.value


def _kernel(formula: Formula) -> Any:
    """The loop round a formula. It gives the number of updates."""

    @emitted()
    def step(
        code: Code, work: Memory, lanes: Memory, steps: Memory, scalars: Memory, vectors: Memory,
        learned: Value, rows: Value, misfit: Value, X: Memory,
    ) -> None:  # fmt: skip
        plan = read_plan(code, work)
        w, G = work.at(plan.weights), work.at(plan.weights + plan.span)
        rate, share = _close_batch(code, work, lanes, steps, learned, rows, misfit)
        given = {"rate": rate, "share": share, "n": as_double(code, plan.size)}
        unpadded, strips = functools.partial(_unpadded, code, lanes), _strips(code, work, X, rows)
        formula.emit(code, given, w, G, plan.span, scalars, vectors, unpadded, strips)

    def learn(
        work: Array,
        lanes: Array,
        progress: Any,
        steps: Array,
        scalars: Array,
        vectors: Array,
        X: Array,
        T: Array,
    ) -> int:
        check_rows(work, X, T)
        s, row, updates = progress[0], 0, 0
        while row < len(X):
            row, length, fused = _fill(work, s, X, T, row)
            if length:
                step(work, lanes, steps, scalars, vectors, s.learned, length, s.misfit, X[row - fused : row])
                s.learned += length
                updates += 1
        return updates

    return keyed_kernel(learn, formula.key)
