"""A network's loss and gradient on many rows, a tile of rows at a time.

    forward    Z ← f(Z′Wᵀ + b), from the layer below, Z′
    output     D ← Y − T, where Y is linear or a softmax
    backward   ∂E/∂W += DᵀZ′;  ∂E/∂b += ΣD;  D′ ← DW ∘ f′

The gradient is summed row after row, so it has the same bits however the rows are cut into calls.
Each activation f has its own compiled pass, and so has a network with no hidden layer, whose f is None.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from numba import types

from algorithms.kernels.activations import Activation
from algorithms.kernels.elementary import exp, of_each
from algorithms.kernels.jit import c_function, variant
from algorithms.kernels.layout import Layer, NetworkPlan, copy_padded, layer_inputs, read_layer, read_plan
from algorithms.kernels.products import add_product, multiply, multiply_transposed
from algorithms.kernels.routines import blocks, call_address, gather, minimum, subroutine
from algorithms.kernels.simd import Code, Memory, Value, Variable, emitted

# What a pass adds to the workspace's gradient and to its running total.
LOSS, LOSS_AND_OUTPUT_GRADIENT, LOSS_AND_GRADIENT, GRADIENT, GRADIENT_AND_MISFIT = range(5)
GRADIENT_BUT_FIRST = 5
"""For one tile of rows. It leaves the first layer's W to `add_first_gradient`."""


def pass_flops(sizes: tuple[int, ...], classify: bool, f: Activation | None, task: int) -> int:
    """The flops of a pass, for each row."""
    products = [2 * inputs * units for inputs, units in itertools.pairwise(sizes)]
    hidden, outputs = sum(sizes[1:-1]), sizes[-1]
    flops = sum(products) + (hidden * f.flops if f else 0) + (6 * outputs + 1 if classify else 2 * outputs)
    if task <= LOSS_AND_GRADIENT:
        flops += 2 * outputs + (3 if classify else 2)
    if task >= LOSS_AND_GRADIENT:
        flops += 2 * sum(products) - products[0] + outputs
        flops += (f.slope_flops + 1) * hidden - (outputs == 1) * sizes[-2] if f else 0
    return flops + (2 * outputs if task == GRADIENT_AND_MISFIT else 0)


def misfit_of(code: Code, plan: NetworkPlan, error: Value) -> Value:
    """An output's part of the misfit: (y − t)², or for a class 2|y − t|. It stands for a fall in the loss."""
    return error * code.select(plan.classify.equals(1), code.math("copysign", 2.0, error), error)


@subroutine
def _activate(code: Code, Z: Memory, count: Value, *, f: Activation) -> None:
    for at, vectors in blocks(code, count, (4, 1), code.lanes):
        places = [at + v * code.lanes for v in range(vectors)]
        for place, z in zip(places, of_each(code, f.on_vectors, list(map(Z.load, places))), strict=True):
            Z.store(place, z)


def _through(
    code: Code, work: Memory, index: Value, rows: Value, f: Activation, from_single_output: bool
) -> None:
    """D ← D ∘ f′ in a hidden layer, and its rows are added to the gradient of the bias.

    Below a single output, the same pass forms D and adds to the gradient of the output's weights.
    """
    layer, above = read_layer(code, work, index), read_layer(code, work, index + 1)
    gradient = work.at(read_plan(code, work).span)
    starts = (layer.b, above.W) if from_single_output else (layer.b,)
    for column, vectors in blocks(code, layer.width, (4, 3, 2, 1), code.lanes):
        places = [column + v * code.lanes for v in range(vectors)]
        sums = [[Variable(code, gradient.load(start + j)) for start in starts] for j in places]
        weights = [work.load(above.W + j) for j in places] if from_single_output else []
        with code.loop(0, rows) as row:
            Z, D = (work.at(start + row * layer.width + column) for start in (layer.z, layer.d))
            error = work[above.d + row]
            for v, totals in enumerate(sums):
                z = Z.load(v * code.lanes)
                if from_single_output:
                    totals[1].value += error * z
                d = f.times_slope(
                    code, z, error * weights[v] if from_single_output else D.load(v * code.lanes)
                )
                D.store(v * code.lanes, d)
                totals[0].value += d
        for j, totals in zip(places, sums, strict=True):
            for start, total in zip(starts, totals, strict=True):
                gradient.store(start + j, total.value)


@subroutine
def _deltas(code: Code, work: Memory, index: Value, rows: Value, *, f: Activation) -> None:
    _through(code, work, index, rows, f, from_single_output=False)


@subroutine
def _deltas_from_single_output(code: Code, work: Memory, index: Value, rows: Value, *, f: Activation) -> None:
    _through(code, work, index, rows, f, from_single_output=True)


def _targets(code: Code, T: Memory, outputs: Value | int, row: Value, rows: Value, k: Value) -> Value:
    """Column k of T from `row` on, with a row in each lane. Nothing past the last row is read."""
    if isinstance(outputs, int):  # there is only one column
        return T.load_first(row, rows - row)
    return gather(code, [T[minimum(code, row + lane, rows - 1) * outputs + k] for lane in range(code.lanes)])


def _softmax_errors(
    code: Code, Y: Memory, b: Memory, target: Callable[[Value], Value], plan: NetworkPlan, scored: Value
) -> Value:
    """Y ← softmax(Y + b) − T. The result is the cross-entropy, if it is to be scored."""
    top = Variable(code, code.splat(float("-inf")))
    with code.loop(0, plan.outputs) as k:
        y = Y.load(k * plan.tile) + b[k]
        Y.store(k * plan.tile, y)
        top.value = code.select(y > top.value, y, top.value)
    total, chosen = Variable(code, code.splat(0.0)), Variable(code, code.splat(0.0))
    with code.loop(0, plan.outputs) as k:
        y = Y.load(k * plan.tile) - top.value
        with code.when(scored):
            chosen.value += target(k) * y
        power = exp(code, y)
        Y.store(k * plan.tile, power)
        total.value += power
    scale = 1.0 / total.value
    with code.loop(0, plan.outputs) as k:
        Y.store(k * plan.tile, Y.load(k * plan.tile) * scale - target(k))
    with code.when(scored):
        total.value = code.math("log", total.value) - chosen.value
    return total.value


def _linear_errors(
    code: Code, Y: Memory, b: Memory, target: Callable[[Value], Value], plan: NetworkPlan, scored: Value
) -> Value:
    """Y ← Y + b − T. The result is half its square, if it is to be scored."""
    total = Variable(code, code.splat(0.0))
    with code.loop(0, plan.outputs) as k:
        error = Y.load(k * plan.tile) + b[k] - target(k)
        Y.store(k * plan.tile, error)
        with code.when(scored):
            total.value += error * error
    with code.when(scored):
        total.value *= 0.5
    return total.value


@subroutine
def _errors(code: Code, work: Memory, T: Memory, rows: Value, task: Value, loss: Memory) -> None:
    """Turn the output layer's products into y − t, with a row in each lane. `loss` is a vector of sums."""
    plan = read_plan(code, work)
    top = read_layer(code, work, plan.hidden)
    b, scored = work.at(top.b), task <= LOSS_AND_GRADIENT
    sums = Variable(code, loss.load(0))
    single = code.select(plan.classify.equals(0), plan.outputs, 0).equals(1)
    kind = code.select(single, 0, plan.classify + 1)
    for case, errors in enumerate((_linear_errors, _linear_errors, _softmax_errors)):
        with code.when(kind.equals(case)), code.loop(0, rows, code.lanes) as row:
            shape = plan if case else plan._replace(outputs=1)
            target = functools.partial(_targets, code, T, shape.outputs, row, rows)
            losses = errors(code, work.at(top.d + row), b, target, shape, scored)
            with code.when(scored):
                sums.value += code.select(code.lane_numbers() < rows - row, losses, 0.0)
    loss.store(0, sums.value)


def _forward(
    code: Code, work: Memory, plan: NetworkPlan, top: Layer, X: Memory, rows: Value, f: Activation | None
) -> None:
    features = work.at(plan.features)
    if f:
        with code.loop(0, plan.hidden) as index:
            layer, A = read_layer(code, work, index), layer_inputs(code, work, X, index)
            Z, W = work.at(layer.z), work.at(layer.W)
            multiply(
                code,
                plan.product,
                Z,
                work.at(layer.b),
                A,
                W,
                rows,
                layer.inputs,
                layer.width,
                (layer.pitch, 1),
            )
            _activate(code, Z, rows * layer.width, f=f)
    else:
        with code.loop(0, rows) as row:
            copy_padded(code, features.at(row * top.pitch), X.at(row * top.inputs), top.inputs)
    multiply_transposed(code, work.at(top.d), plan.tile, work.at(top.W), features, top.units, rows, top.pitch)


def _output_gradient(
    code: Code, work: Memory, plan: NetworkPlan, top: Layer, rows: Value, of_W: Value
) -> None:
    gradient, errors = work.at(plan.span), work.at(top.d)
    for first, count in blocks(code, top.units, (4, 1)):  # several sums, since each waits on itself
        totals = [(k, Variable(code, gradient[top.b + k])) for k in (first + i for i in range(count))]
        with code.loop(0, rows) as row:
            for k, total in totals:
                total.value += errors[k * plan.tile + row]
        for k, total in totals:
            gradient[top.b + k] = total.value
    with code.when(of_W):
        features = work.at(plan.features)
        add_product(
            code,
            plan.product,
            gradient.at(top.W),
            errors,
            features,
            top.units,
            rows,
            top.pitch,
            (plan.tile, 1),
        )


def _backward(
    code: Code,
    work: Memory,
    plan: NetworkPlan,
    top: Layer,
    X: Memory,
    rows: Value,
    task: Value,
    f: Activation,
) -> None:
    gradient, errors = work.at(plan.span), work.at(top.d)
    with code.when(top.units.equals(1)):
        _deltas_from_single_output(code, work, plan.hidden - 1, rows, f=f)
    with code.when(top.units > 1):
        D, W, zeros = map(work.at, (read_layer(code, work, plan.hidden - 1).d, top.W, plan.zeros))
        multiply(code, plan.product, D, zeros, errors, W, rows, top.units, top.pitch, (1, plan.tile))
        _deltas(code, work, plan.hidden - 1, rows, f=f)
    with code.loop(0, plan.hidden - code.select(task.equals(GRADIENT_BUT_FIRST), 1, 0)) as done:
        index = plan.hidden - 1 - done
        layer, A = read_layer(code, work, index), layer_inputs(code, work, X, index)
        D = work.at(layer.d)
        add_product(
            code, plan.product, gradient.at(layer.W), A, D, layer.inputs, rows, layer.width, (1, layer.pitch)
        )
        with code.when(index > 0):
            below = work.at(read_layer(code, work, index - 1).d)
            multiply_transposed(code, below, layer.pitch, D, work.at(layer.W), rows, layer.pitch, layer.width)
            _deltas(code, work, index - 1, rows, f=f)


def add_first_gradient(code: Code, work: Memory, G: Memory, X: Memory, rows: Value, inputs: Value) -> None:
    """Add to G the gradient of the first layer's weights from so many inputs, which start at X."""
    plan, layer = read_plan(code, work), read_layer(code, work, 0)
    add_product(code, plan.product, G, X, work.at(layer.d), inputs, rows, layer.width, (1, layer.pitch))


def _pass(
    code: Code,
    work: Memory,
    X: Memory,
    T: Memory,
    count: Value,
    task: Value,
    misfit: Value,
    f: Activation | None,
) -> Value:
    total = Variable(code, misfit)
    plan = read_plan(code, work)
    top = read_layer(code, work, plan.hidden)
    loss, goes_back = work.at(top.z), code.select(plan.hidden > 0, task, LOSS) >= LOSS_AND_GRADIENT
    loss.store(0, 0.0)
    with code.loop(0, count, plan.tile) as first:
        rows, inputs = minimum(code, count - first, plan.tile), X.at(first * plan.inputs)
        _forward(code, work, plan, top, inputs, rows, f)
        _errors(code, work, T.at(first * plan.outputs), rows, task, loss)
        with (
            code.when(task.equals(GRADIENT_AND_MISFIT)),
            code.loop(0, rows) as row,
            code.loop(0, top.units) as k,
        ):
            error = work[top.d + k * plan.tile + row]
            total.value += misfit_of(code, plan, error)
        with code.when(task > LOSS):  # a single output's weights are left to the pass below it, if any
            _output_gradient(code, work, plan, top, rows, top.units > code.select(goes_back, 1, 0))
        if f:
            with code.when(goes_back):
                _backward(code, work, plan, top, inputs, rows, task, f)
    return code.select(task <= LOSS_AND_GRADIENT, code.total(loss.load(0)), total.value)


@functools.cache
def compiled_pass(f: Activation | None, precision: str) -> Any:
    """The pass as a C function, whose address a workspace holds."""

    @emitted(returns=1)
    def run(code: Code, work: Memory, X: Memory, T: Memory, rows: Value, task: Value, misfit: Value) -> Value:
        return _pass(code, work, X, T, rows, task, misfit, f)

    @variant(f"{f and f.name} {precision}")
    def propagate(work: Any, X: Any, T: Any, rows: int, task: int, misfit: float) -> float:
        return run(work, X, T, rows, task, misfit)

    reals = types.CPointer(getattr(types, precision))
    return c_function(propagate, types.float64(reals, reals, reals, types.int64, types.int64, types.float64))


def emit_pass(
    code: Code,
    work: Memory,
    X: Memory,
    T: Memory,
    rows: Value,
    task: Value | int,
    misfit: Value | float = 0.0,
) -> Value:
    """Run the pass. It gives the loss if the task has one, and otherwise `misfit` plus any new misfit."""
    if not work.pointer.type == X.pointer.type == T.pointer.type:
        raise TypeError("X and T must have the precision of the network")
    return call_address(code, read_plan(code, work).propagate, work, X, T, rows, task, misfit)
