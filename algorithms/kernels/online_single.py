"""`online` for the commonest network, with one hidden layer and one linear output y = v·z + c.

There the deltas are the error e = y − t times v ∘ f′, which is known before e is. So a sample takes one
pass, and e goes to the next in a register. Small networks wait on that chain and on nothing else.
"""

import contextlib

from algorithms.kernels.activations import Activation
from algorithms.kernels.layout import Layer, read_layer
from algorithms.kernels.numba_internals import alloca_once
from algorithms.kernels.online import PendingStep, RateOf, hidden_block, hidden_blocks, square_of
from algorithms.kernels.routines import shuffle
from algorithms.kernels.simd import Code, Memory, Value, Variable

_MIN_SKIPPED_SPAN = 4  # lanes; a shuffle across fewer is too quick to be worth a branch


def _total_for_each_unit(code: Code, vector: Value, units: Value) -> Value:
    """The sum of the units' lanes, in each of them. The next sample waits on it, so padding is skipped."""
    total = Variable(code, vector)
    for span in (1 << level for level in range(code.lanes.bit_length() - 1)):
        with code.when(units > span) if span >= _MIN_SKIPPED_SPAN else contextlib.nullcontext():
            total.value += shuffle(
                code, total.value, total.value, [lane ^ span for lane in range(code.lanes)]
            )
    return total.value


def emit_single_descent(
    code: Code, work: Memory, X: Memory, T: Memory, f: Activation, step: PendingStep, rate_of: RateOf
) -> None:
    """w ← w − η∇E for each row in turn."""
    layer = read_layer(code, work, 0)
    with code.when(layer.width > code.lanes):
        _descend(code, work, layer, work.at(layer.z), X, T, f, step, rate_of)
    with code.when(
        layer.width.equals(code.lanes)
    ):  # the layer is one vector, so z too can stay in a register
        z = Memory(code, alloca_once(code.builder, code.real, size=code.lanes))
        _descend(code, work, layer._replace(width=code.lanes), z, X, T, f, step, rate_of)


def _descend(
    code: Code, work: Memory, layer: Layer, Z: Memory, X: Memory, T: Memory, f: Activation, step: PendingStep,
    rate_of: RateOf,
) -> None:  # fmt: skip
    top, rows = read_layer(code, work, 1), X.shape[0]
    error = Variable(code, code.splat(0.0))

    def sweep(old: Memory | None, new: Memory | None, t: Value | None) -> None:
        c, y = work[top.b], Variable(code, code.splat(0.0))
        if old:
            change = step.factor * error.value
            work[top.b] = c = c + code.lane(change, 0)
        if t is not None:
            y.value = code.select(code.lane_numbers().equals(0), c - t, 0.0)
        for places in hidden_blocks(code, layer, bool(old and new)):
            changes = []
            for j in places if old else []:
                v, z = work.load(top.W + j), Z.load(j)
                changes.append(f.times_slope(code, z, step.factor * v) * error.value)
                work.store(top.W + j, step.updated(v, change, z))
            found = hidden_block(code, work, layer, f, places, step, changes, old, new)
            for j, z in zip(places, found, strict=False):
                Z.store(j, z)
                y.value += work.load(top.W + j) * z
        error.value = _total_for_each_unit(code, y.value, layer.units)

    def squared_slope(x: Memory) -> Value:
        """‖∇y‖²."""
        below, above = Variable(code, code.splat(0.0)), Variable(code, code.splat(0.0))
        with code.loop(0, layer.width, code.lanes) as j:
            z = Z.load(j)
            slope = f.times_slope(code, z, work.load(top.W + j))
            below.value += slope * slope
            above.value += z * z
        return code.total(below.value * (square_of(code, x, layer.inputs) + 1.0) + above.value) + 1.0

    def squares(x: Memory) -> tuple[Value, Value]:
        misfit = code.lane(error.value * error.value, 0)
        return misfit * squared_slope(x), misfit

    with code.loop(0, rows) as row:
        with code.when(row.equals(0)):
            sweep(None, X.row(row), T[row])
        with code.when(row > 0):
            sweep(X.row(row - 1), X.row(row), T[row])
        step.set_rate(rate_of(row, lambda: squares(X.row(row))))
    with code.when(rows > 0):
        sweep(X.row(rows - 1), None, None)


def single_descent_flops(sizes: tuple[int, ...], f: Activation, adapts: bool) -> int:
    """The flops of `emit_single_descent` for each row, without those of the rate or of weight decay."""
    inputs, hidden, _ = sizes
    flops = (4 * inputs + 7 + f.flops + f.slope_flops) * hidden + 3
    return flops + (2 * inputs + (4 + f.slope_flops) * hidden + 6 if adapts else 0)
