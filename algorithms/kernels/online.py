"""Gradient descent on one sample at a time.

A sample's update is made during the next sample's forward pass, so each weight is read and written once a
sample. The samples take turns in two rows of each layer's activations.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from algorithms.kernels.activations import Activation
from algorithms.kernels.backprop import misfit_of
from algorithms.kernels.elementary import exp, of_each
from algorithms.kernels.layout import (
    Layer,
    NetworkPlan,
    copy_padded,
    layer_inputs,
    read_layer,
    read_plan,
    weight_decay_of,
)
from algorithms.kernels.products import row_dots
from algorithms.kernels.routines import blocks, gather, steps
from algorithms.kernels.simd import Code, Memory, Value, Variable

RateOf = Callable[[Value, Callable[[], tuple[Value, Value]]], Value]
"""Gives η for a row. It may call its second argument to emit the row's ‖∇E‖² and misfit."""


class PendingStep:
    """The update that waits for the next pass: w ← w + change, after any weight decay."""

    def __init__(self, code: Code, work: Memory, decays: bool) -> None:
        self._decay = weight_decay_of(work) if decays else None
        self._factor, self._kept = Variable(code, 0.0), Variable(code, 1.0)

    def set_rate(self, rate: Value) -> None:
        self._factor.value = -rate
        if self._decay is not None:
            self._kept.value = 1.0 - rate * self._decay

    @property
    def factor(self) -> Value:
        """−η."""
        return self._factor.value

    def updated(self, w: Value, change: Value, x: Value) -> Value:
        """w after decay, plus change·x. The second product is the fused one, in every copy of the code."""
        return w.code.math("fmuladd", change, x, w if self._decay is None else self._kept.value * w)


class _Sample(NamedTuple):
    """A row of inputs to a layer, and which of the two rows of activations is its."""

    x: Memory
    turn: Value


def hidden_blocks(code: Code, layer: Layer, often: bool) -> Iterator[list[Value]]:
    """Where each vector of a block of units starts. Code that runs `often` gets more sizes of block.

    A width that is known while compiling is that of one vector.
    """
    sizes = (1,) if isinstance(layer.width, int) else (4, 2, 1) if often else (4, 1)
    for column, vectors in blocks(code, layer.width, sizes, code.lanes):
        yield [column + v * code.lanes for v in range(vectors)]


def hidden_block(
    code: Code, work: Memory, layer: Layer, f: Activation, places: list[Value], step: PendingStep,
    changes: list[Value], old: Memory | None, new: Memory | None,
) -> list[Value]:  # fmt: skip
    """b += changes and W += changes·oldᵀ, and then f(W·new + b), for one block of units."""
    sums = [Variable(code, work.load(layer.b + j)) for j in places]
    for j, total, change in zip(places, sums, changes, strict=False):
        total.value += change
        work.store(layer.b + j, total.value)
    with code.loop(0, layer.inputs) as i:
        row = work.at(layer.W + i * layer.width + places[0])
        x_old, x_new = (code.splat(x[i] if x else 0.0) for x in (old, new))
        for v, total in enumerate(sums):
            w = row.load(v * code.lanes)
            if old:
                w = step.updated(w, changes[v], x_old)
                row.store(v * code.lanes, w)
            if new:
                total.value += x_new * w
    found = of_each(code, f.on_vectors, [total.value for total in sums]) if new else []
    if found and f.at_zero:  # or the padding's units would learn
        found[-1] = code.select(code.lane_numbers() < layer.units - places[-1], found[-1], 0.0)
    return found


def _hidden_layer(
    code: Code,
    work: Memory,
    layer: Layer,
    f: Activation,
    old: _Sample | None,
    step: PendingStep,
    new: _Sample | None,
) -> None:
    """W −= η·d·xᵀ for the old sample, and then z ← f(Wx + b) for the new one."""
    for places in hidden_blocks(code, layer, bool(old and new)):
        changes = [step.factor * work.load(layer.d + j) for j in places] if old else []
        found = hidden_block(
            code, work, layer, f, places, step, changes, old.x if old else None, new.x if new else None
        )
        if new:
            for j, z in zip(places, found, strict=True):
                work.store(layer.z + new.turn * layer.width + j, z)


def _output_layer(
    code: Code,
    work: Memory,
    top: Layer,
    old: _Sample | None,
    step: PendingStep,
    new: _Sample | None,
    t: Memory | None,
) -> None:
    """As `_hidden_layer`, without f. It leaves Wx + b − t, or with no t the outputs, in place of d."""
    with code.loop(0, top.units) as k:
        b, row, total = work[top.b + k], work.at(top.W + k * top.pitch), Variable(code, code.splat(0.0))
        if old:
            change = step.factor * work[top.d + k]
            work[top.b + k] = b = b + change
        with code.loop(0, top.pitch, code.lanes) as j:
            w = row.load(j)
            if old:
                w = step.updated(w, change, old.x.load(j))
                row.store(j, w)
            if new:
                total.value += w * new.x.load(j)
        if new:
            work[top.d + k] = code.total(total.value) + (b - t[k] if t else b)


def _softmax_errors(code: Code, y: Memory, t: Memory, count: Value) -> None:
    """y ← softmax(y) − t."""
    top = Variable(code, float("-inf"))
    with code.loop(0, count) as k:
        top.value = code.select(y[k] > top.value, y[k], top.value)
    powers, lanes = Variable(code, code.splat(0.0)), code.lane_numbers()
    with code.loop(0, count, code.lanes) as k:
        outputs = gather(
            code, [y[k + lane] for lane in range(code.lanes)]
        )  # one load would wait for the stores
        power = code.select(lanes < count - k, exp(code, outputs - top.value), 0.0)
        y.store(k, power)
        powers.value += power
    scale = 1.0 / code.total(powers.value)
    with code.loop(0, count, code.lanes) as k:
        y.store(k, y.load(k) * scale - t.load_first(k, count - k))


def _sweep(
    code: Code,
    work: Memory,
    plan: NetworkPlan,
    f: Activation | None,
    old: _Sample | None,
    step: PendingStep,
    new: _Sample | None,
    t: Memory,
) -> None:
    """Update every layer for the old sample, and find the output errors of the new one."""

    def fed_to(index: Value, sample: _Sample | None) -> _Sample | None:
        if sample is None:
            return None
        return _Sample(layer_inputs(code, work, sample.x, index, sample.turn), sample.turn)

    top = read_layer(code, work, plan.hidden)
    before, now = (
        each and each._replace(x=work.at(plan.features + each.turn * top.pitch)) for each in (old, new)
    )
    if f:
        with code.loop(0, plan.hidden) as index:
            layer = read_layer(code, work, index)
            _hidden_layer(code, work, layer, f, fed_to(index, old), step, fed_to(index, new))
    elif new and now:
        copy_padded(code, now.x, new.x, plan.inputs)
    with code.when(plan.classify.equals(0)):
        _output_layer(code, work, top, before, step, now, t)
    with code.when(plan.classify.equals(1)):
        _output_layer(code, work, top, before, step, now, None)
        if new:
            _softmax_errors(code, work.at(top.d), t, top.units)


def _backward(code: Code, work: Memory, plan: NetworkPlan, f: Activation, turn: Value) -> None:
    """Each hidden layer's deltas, from the output errors."""

    def through_units(layer: Layer, j: Value, sums: Value) -> None:
        z = work.load(layer.z + turn * layer.width + j)
        work.store(layer.d + j, f.times_slope(code, z, sums))

    top, last = read_layer(code, work, plan.hidden), read_layer(code, work, plan.hidden - 1)
    for column, vectors in blocks(code, last.width, (4, 1), code.lanes):
        sums = [Variable(code, code.splat(0.0)) for _ in range(vectors)]
        with code.loop(0, top.units) as k:
            for v, total in enumerate(sums):
                total.value += work[top.d + k] * work.load(top.W + k * top.pitch + column + v * code.lanes)
        for v, total in enumerate(sums):
            through_units(last, column + v * code.lanes, total.value)
    with code.loop(1, plan.hidden) as done:
        above, layer = (read_layer(code, work, plan.hidden - done - down) for down in (0, 1))
        with code.loop(0, layer.width, code.lanes) as j:
            weights = work.at(above.W + j * above.width)
            row_dots(code, [work.at(layer.d + j)], work.at(above.d), weights, above.width, code.lanes)
            through_units(layer, j, work.load(layer.d + j))


def square_of(code: Code, x: Memory, count: Value) -> Value:
    """‖x‖², for an x that need not be padded."""
    total, at = Variable(code, code.splat(0.0)), Variable(code, 0)
    for j in steps(code, at, count, code.lanes):
        total.value += x.load(j) * x.load(j)
    with code.when(at.value < count):
        rest = x.load_first(at.value, count - at.value)
        total.value += rest * rest
    return code.total(total.value)


def _squares(code: Code, work: Memory, x: Memory, turn: Value) -> tuple[Value, Value]:
    """‖∇E‖² and the misfit of the latest sample. A layer's part of the first is ‖d‖²(‖x‖² + 1)."""
    plan = read_plan(code, work)
    inputs, total = Variable(code, square_of(code, x, plan.inputs)), Variable(code, 0.0)
    with code.loop(0, plan.hidden) as index:
        layer = read_layer(code, work, index)
        total.value += square_of(code, work.at(layer.d), layer.width) * (inputs.value + 1.0)
        inputs.value = square_of(code, work.at(layer.z + turn * layer.width), layer.width)
    errors = work.at(read_layer(code, work, plan.hidden).d)
    square, misfit = Variable(code, 0.0), Variable(code, 0.0)
    with code.loop(0, plan.outputs) as k:
        misfit.value += misfit_of(code, plan, errors[k])
        square.value += errors[k] * errors[k]
    return total.value + square.value * (inputs.value + 1.0), misfit.value


def emit_descent(
    code: Code, work: Memory, X: Memory, T: Memory, f: Activation | None, step: PendingStep, rate_of: RateOf
) -> None:
    """w ← w − η∇E for each row in turn."""
    plan, rows = read_plan(code, work), X.shape[0]

    def sample(row: Value) -> _Sample:
        return _Sample(X.row(row), Value(code, code.builder.and_(row.raw, code.raw(1))))

    with code.loop(0, rows) as row:
        new = sample(row)
        with code.when(row.equals(0)):
            _sweep(code, work, plan, f, None, step, new, T.row(row))
        with code.when(row > 0):
            _sweep(code, work, plan, f, sample(row - 1), step, new, T.row(row))
        if f:
            _backward(code, work, plan, f, new.turn)
        step.set_rate(rate_of(row, lambda: _squares(code, work, *new)))
    with code.when(rows > 0):
        _sweep(code, work, plan, f, sample(rows - 1), step, None, T)


def descent_flops(sizes: tuple[int, ...], classify: bool, f: Activation | None, adapts: bool) -> int:
    """The flops of `emit_descent` for each row, without those of the rate or of weight decay."""
    products = [2 * inputs * units for inputs, units in itertools.pairwise(sizes)]
    hidden, outputs = sum(sizes[1:-1]), sizes[-1]
    flops = 3 * sum(products) - products[0] + (8 * outputs + 1 if classify else 4 * outputs)
    flops += (f.flops + f.slope_flops + 2) * hidden if f else 0
    return flops + (2 * sum(sizes) + 2 * sum(sizes[1:]) + 3 * len(products) if adapts else 0)


def decay_flops(sizes: tuple[int, ...]) -> int:
    """What weight decay adds for each row."""
    return sum(inputs * units for inputs, units in itertools.pairwise(sizes)) + 2
