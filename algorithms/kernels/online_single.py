"""`online` for the commonest network, with one hidden layer and one linear output y = v·z + c.

There the deltas are the error e = y − t times v ∘ (1 − z²), which is known before e is. So a sample takes one
pass, and e goes to the next in a register. Small networks wait on that chain and on nothing else.
"""

from collections.abc import Callable

from numba.core import cgutils

from algorithms.kernels.layout import Layer, read_layer
from algorithms.kernels.online import hidden_block, hidden_blocks, square_of
from algorithms.kernels.routines import DOUBLE, shuffle
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable


def _total_in_every_lane(code: Code, vector: Value) -> Value:
    for level in range(LANES.bit_length() - 1):
        vector += shuffle(code, vector, vector, [lane ^ (1 << level) for lane in range(LANES)])
    return vector


def emit_single_descent(
    code: Code, work: Memory, X: Memory, T: Memory, rate: Value, adapt: Callable[[Value, Value], Value]
) -> None:
    """w ← w − η∇E for each row in turn. η is `rate`, or if that is zero `adapt(‖∇E‖², e²)`."""
    layer = read_layer(code, work, 0)
    with code.when(layer.width > LANES):
        _descend(code, work, layer, work.at(layer.z), X, T, rate, adapt)
    with code.when(layer.width.equals(LANES)):  # the layer is one vector, so z too can stay in a register
        z = Memory(code, cgutils.alloca_once(code.builder, DOUBLE, size=LANES))
        _descend(code, work, layer._replace(width=LANES), z, X, T, rate, adapt)


def _descend(
    code: Code, work: Memory, layer: Layer, Z: Memory, X: Memory, T: Memory, rate: Value,
    adapt: Callable[[Value, Value], Value],
) -> None:  # fmt: skip
    top, rows = read_layer(code, work, 1), X.shape[0]
    step, error = Variable(code, -rate), Variable(code, code.splat(0.0))

    def sweep(old: Memory | None, new: Memory | None, t: Value | None) -> None:
        c, y = work[top.b], Variable(code, code.splat(0.0))
        if old:
            change = step.value * error.value
            work[top.b] = c = c + code.lane(change, 0)
        if t is not None:
            y.value = code.select(code.lane_numbers().equals(0), c - t, 0.0)
        for places in hidden_blocks(code, layer, bool(old and new)):
            changes = []
            for j in places if old else []:
                v, z = work.load(top.W + j), Z.load(j)
                changes.append(step.value * v * (1.0 - z * z) * error.value)
                work.store(top.W + j, v + change * z)
            for j, z in zip(places, hidden_block(code, work, layer, places, changes, old, new), strict=False):
                Z.store(j, z)
                y.value += work.load(top.W + j) * z
        error.value = _total_in_every_lane(code, y.value)

    def squared_slope(x: Memory) -> Value:
        """‖∇y‖²."""
        below, above = Variable(code, code.splat(0.0)), Variable(code, code.splat(0.0))
        with code.loop(0, layer.width, LANES) as j:
            z = Z.load(j)
            slope = work.load(top.W + j) * (1.0 - z * z)
            below.value += slope * slope
            above.value += z * z
        return code.total(below.value * (square_of(code, x, layer.inputs) + 1.0) + above.value) + 1.0

    with code.loop(0, rows) as row:
        with code.when(row.equals(0)):
            sweep(None, X.row(row), T[row])
        with code.when(row > 0):
            sweep(X.row(row - 1), X.row(row), T[row])
        with code.when(rate.equals(0.0)):
            misfit = code.lane(error.value * error.value, 0)
            step.value = -adapt(misfit * squared_slope(X.row(row)), misfit)
    with code.when(rows > 0):
        sweep(X.row(rows - 1), None, None)


def single_descent_flops(sizes: tuple[int, ...], adapts: bool) -> int:
    """The flops of `emit_single_descent` for each row, without those of `adapt`."""
    inputs, hidden, _ = sizes
    return (4 * inputs + 11) * hidden + 3 + adapts * (2 * inputs + 7 * hidden + 6)
