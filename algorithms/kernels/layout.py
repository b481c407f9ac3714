"""A network's workspace: one array that holds its shape, its weights, their gradient and its activations.

    plan | a record for each layer | weights | gradient | a row of zeros | activations and deltas

The plan and the records are int64s. Every row is padded with zeros to whole vectors, and hidden units lie
along rows. So a hidden layer is stored as b and then Wᵀ, and the output layer as W and then b. The flat
vector of weights has the same order, without the padding.

The padding's weights stay zero. Its gradient need not, since a padding unit's output f(0) may not be.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorithms.arrays import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.routines import DOUBLE, as_double, integer_at, steps
from algorithms.kernels.rows import along_unpadded
from algorithms.kernels.simd import CACHE_LINE, Code, Memory, Value, Variable, emitted, lanes_of, padded

_TILE = 96  # a whole number of every block of rows, and of vectors
_LARGE = 8192  # from so many weights, a pass over them costs more than a tile that outgrows the cache


class NetworkPlan(NamedTuple):
    """The whole network. The fields are integers, or their symbols in emitted code."""

    propagate: Any  # the address of the compiled forward and backward pass
    product: Any  # and that of the matrix product
    hidden: Any  # hidden layers
    inputs: Any
    outputs: Any
    classify: Any
    tile: Any  # rows taken through the network together
    size: Any  # weights, without padding
    weights: Any  # where they start
    span: Any  # their length with padding, and so the distance from a weight to its gradient
    zeros: Any
    features: Any  # what feeds the output layer: the last activations, or with none a padded copy of X
    weight_decay: Any  # the bits of a double


class Layer(NamedTuple):
    """One layer's sizes, and where its arrays start."""

    inputs: Any
    pitch: Any  # the length of a row of inputs, which is padded except in the first hidden layer
    units: Any
    width: Any  # units, padded
    W: Any
    b: Any
    z: Any  # activations, tile×width; in the output layer, room for sums
    d: Any  # deltas ∂E/∂a, tile×width; outputs×tile in the output layer


def lay_out(
    sizes: tuple[int, ...], classify: bool, weight_decay: float, precision: str, addresses: tuple[int, int]
) -> tuple[NDArray[np.int64], NetworkPlan, int]:
    """The integers that head a workspace, its plan, and its length."""
    lanes, per_integer = lanes_of(precision), 8 // np.dtype(precision).itemsize
    line = CACHE_LINE * per_integer
    end = (len(NetworkPlan._fields) + len(Layer._fields) * (len(sizes) - 1)) * per_integer

    def reserve(count: int, alignment: int = lanes) -> int:
        nonlocal end
        start = end + -end % alignment
        end = start + padded(count, lanes)
        return start

    size = sum((inputs + 1) * units for inputs, units in itertools.pairwise(sizes))
    tile, hidden = _TILE * (1 if size < _LARGE else 3), len(sizes) - 2
    pitches = [sizes[0] if hidden and not i else padded(size, lanes) for i, size in enumerate(sizes)]
    weights = reserve(0, line)
    places = []
    for pitch, width in itertools.pairwise(pitches[:-1]):
        b = reserve(width)
        places.append((reserve(pitch * width), b))
    places.append((reserve(sizes[-1] * pitches[-2]), reserve(sizes[-1])))
    span = reserve(0) - weights
    reserve(span)
    zeros = reserve(max(pitches[1:]))
    layers = []
    for i, (width, (W, b)) in enumerate(zip(pitches[1:], places, strict=True)):
        z, d = reserve(tile * width, line), reserve(tile * width, line)
        layers.append(Layer(sizes[i], pitches[i], sizes[i + 1], width, W, b, z, d))
    features = layers[-2].z if hidden else reserve(tile * pitches[0], line)
    decay = np.float64(weight_decay).view(np.int64)
    plan = NetworkPlan(
        *addresses, hidden, sizes[0], sizes[-1], classify, tile, size, weights, span, zeros, features, decay
    )
    return np.concatenate([plan, *layers], dtype=np.int64), plan, end


def read_plan(code: Code, work: Memory) -> NetworkPlan:
    return NetworkPlan(*(integer_at(code, work, field) for field in range(len(NetworkPlan._fields))))


def read_layer(code: Code, work: Memory, index: Value | int) -> Layer:
    first = index * len(Layer._fields) + len(NetworkPlan._fields)
    return Layer(*(integer_at(code, work, first + field) for field in range(len(Layer._fields))))


def layer_inputs(code: Code, work: Memory, X: Memory, index: Value, row: Value | int = 0) -> Memory:
    """What feeds a layer: X, or the activations of the layer below from `row` on."""
    below = read_layer(code, work, code.select(index > 0, index - 1, 0))
    Z = work.at(below.z + row * below.width)
    return Memory(code, code.builder.select((index > 0).raw, Z.pointer, X.pointer))


def weight_decay_of(work: Memory) -> Value:
    code = work.code
    return Value(code, code.builder.bitcast(read_plan(code, work).weight_decay.raw, DOUBLE))


def copy_padded(code: Code, out: Memory, x: Memory, count: Value) -> None:
    """Copy `count` numbers, and fill the last vector with zeros."""
    along_unpadded(code, count, lambda j, load: out.store(j, load(x, j)))


_INPUTS, _OUTPUTS, _SIZE = map(NetworkPlan._fields.index, ("inputs", "outputs", "size"))


@emitted(returns=1)
def _field(code: Code, work: Memory, index: Value) -> Value:
    return as_double(code, integer_at(code, work, index))


@helper
def weight_count(work: Array) -> int:
    """The length of the network's flat vector."""
    return int(_field(work, _SIZE))


@helper
def check_rows(work: Array, X: Array, T: Array) -> None:
    """Refuse data of another shape than the network's, which the kernels would read beyond."""
    if X.shape[1] != _field(work, _INPUTS) or T.shape[1] != _field(work, _OUTPUTS) or len(X) != len(T):
        raise ValueError("X must be rows×inputs and T rows×outputs, as in the network's sizes.")


def _each_row(code: Code, work: Memory, flat: Memory, copy: Callable[[Value, Memory, Value], None]) -> None:
    """Emit `copy(offset in the workspace, place in the flat vector, length)` for every run of weights."""
    plan, done = read_plan(code, work), Variable(code, 0)
    with code.loop(0, plan.hidden + 2) as part:  # the hidden layers, the output's W, the output's b
        is_hidden, is_bias = part < plan.hidden, part > plan.hidden
        layer = read_layer(code, work, code.select(is_bias, plan.hidden, part))
        cases = zip(
            (layer.b, layer.inputs + 1, layer.units, layer.width),
            (layer.W, layer.units, layer.inputs, layer.pitch),
            (layer.b, 1, layer.units, layer.width),
            strict=True,
        )
        start, rows, length, step = (
            code.select(is_hidden, h, code.select(is_bias, b, W)) for h, W, b in cases
        )
        unpadded = length.equals(step)
        rows, length = code.select(unpadded, 1, rows), code.select(unpadded, rows * length, length)
        with code.loop(0, rows) as row:
            copy(start + row * step, flat.at(done.value), length)
            done.value += length


def emit_load(code: Code, work: Memory, w: Memory) -> None:
    """Copy the flat weights into the workspace, and clear its gradient."""
    span = read_plan(code, work).span

    def copy(offset: Value, source: Memory, length: Value) -> None:
        def put(j: Value, vector: Value) -> None:
            work.store(offset + j, vector)
            work.store(offset + span + j, 0.0)

        at = Variable(code, 0)
        for j in steps(code, at, length, code.lanes):
            put(j, source.load(j))
        with code.when(at.value < length):
            put(at.value, source.load_first(at.value, length - at.value))

    _each_row(code, work, w, copy)


def emit_read(code: Code, work: Memory, shift: Value | int, out: Memory) -> None:
    """Copy out the weights, or with a `shift` of the plan's span their gradient, as a flat vector."""

    def copy(offset: Value, target: Memory, length: Value) -> None:
        source, at = work.at(offset + shift), Variable(code, 0)
        for j in steps(code, at, length, code.lanes):
            target.store(j, source.load(j))
        for lane in range(code.lanes - 1):
            j = at.value + lane
            with code.when(j < length):
                target[j] = source[j]

    _each_row(code, work, out, copy)


@emitted()
def _copy(code: Code, work: Memory, w: Memory, inward: Value) -> None:
    with code.when(inward):
        emit_load(code, work, w)
    with code.when(Value(code, code.builder.not_(inward.raw))):
        emit_read(code, work, 0, w)


@kernel(allocates=False)
def copy_weights(work: Array, w: Array, inward: bool) -> None:
    """Copy the flat vector `w` into the workspace, or the workspace's weights out to `w`."""
    _copy(work, w, inward)
