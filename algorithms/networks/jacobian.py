"""A regression network as a sum of squares: y − t for each row and output, and √(Nλ)·W for weight decay."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from algorithms.arrays import Array
from algorithms.kernels.activations import ACTIVATIONS, Activation
from algorithms.kernels.jit import c_function, helper, variant
from algorithms.kernels.simd import LANES, Code, Memory, Value, aligned_zeros, emitted, padded
from algorithms.optimisers.handles import C_SIGNATURE, CONTEXT, ROWS, SIZE, WIDTH, Entry, view
from algorithms.optimisers.residuals import Residuals

# The context. The layers' sizes follow it. The scratch is Z and then D, each a row for every layer.
_X, _T, _SAMPLES, _SCRATCH, _PITCH, _DECAY, _LAYERS, _SIZES = range(CONTEXT, CONTEXT + 8)


def residual_count(sizes: tuple[int, ...], rows: int, weight_decay: float) -> int:
    """The residuals of a network on so many rows."""
    return rows * sizes[-1] + (sum(a * b for a, b in itertools.pairwise(sizes)) if weight_decay else 0)


def network_residuals(network: Any, X: Array, T: Array) -> Residuals:
    """The residuals of a `Network` on X and T, which are read in place."""
    sizes, units = network.sizes, ACTIVATIONS[network.activation]
    count = residual_count(sizes, len(X), network.weight_decay)

    def entry() -> Entry:
        scratch = aligned_zeros(2 * len(sizes), padded(max(sizes)))
        root = np.array([math.sqrt(len(X) * network.weight_decay)])
        x, t, work, decay = (array.ctypes.data for array in (X, T, scratch, root))
        context = [x, t, len(X), work, scratch.shape[1], decay, len(sizes), *sizes]
        return _compiled(units).address, context, (X, T, scratch, root)

    products, hidden = [a * b for a, b in itertools.pairwise(sizes)], sum(sizes[1:-1])
    forward = 2 * sum(products) + units.flops * hidden
    backward = units.slope_flops * hidden + sum(products[:-1]) + 2 * sum(products[1:-1])
    flops = len(X) * (forward + sizes[-1] * (backward + 4)) + 3 * (count - T.size) + 1
    return Residuals(count, network.size, flops, entry)


@helper
def _weigh(out: Array, block: Array, inputs: Array, count: int) -> None:
    """out ← b + Wx for a hidden layer, whose block of weights is b and then Wᵀ."""
    for j in range(count):
        out[j] = block[j]
    for i in range(len(inputs)):
        x, weights = inputs[i], block[(i + 1) * count :]
        for j in range(count):
            out[j] += x * weights[j]


@helper
def _dot(u: Array, v: Array) -> float:
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total


@helper
def _derivatives(out: Array, inputs: Array, deltas: Array) -> None:
    """Write the derivatives by a hidden layer's block of weights."""
    for j in range(len(deltas)):
        out[j] = deltas[j]
    for i in range(len(inputs)):
        x, part = inputs[i], out[(i + 1) * len(deltas) :]
        for j in range(len(deltas)):
            part[j] = x * deltas[j]


@helper
def _decay_rows(table: Array, w: Array, sizes: Any, root: float) -> float:
    """Write a row for each weight that is not a bias, and give their sum of squares."""
    row, start, total = 0, 0, 0.0
    for layer in range(1, len(sizes)):
        first = start + (sizes[layer] if layer < len(sizes) - 1 else 0)
        for j in range(first, first + sizes[layer - 1] * sizes[layer]):
            table[row, :] = 0.0
            table[row, j], table[row, len(w)] = root, root * w[j]
            total += table[row, len(w)] * table[row, len(w)]
            row += 1
        start += (sizes[layer - 1] + 1) * sizes[layer]
    return total


@functools.cache
def _compiled(units: Activation) -> Any:
    @emitted()
    def activate(code: Code, z: Memory, count: Value) -> None:
        with code.loop(0, count, LANES) as j:
            z.store(j, units.on_vectors(code, z.load(j)))

    @emitted()
    def times_slope(code: Code, d: Memory, z: Memory, count: Value) -> None:
        with code.loop(0, count, LANES) as j:
            d.store(j, units.times_slope(code, z.load(j), d.load(j)))

    @variant(units.name)
    def residuals(handle: Any, weights: Any, out: Any) -> float:
        n, rows, last = handle[SIZE], handle[_SAMPLES], handle[_LAYERS] - 2
        sizes = view(handle, (_SIZES + last + 2,))[_SIZES:]
        w, table = view(weights, (n,)), view(out, (handle[ROWS], handle[WIDTH]))
        width, outputs = sizes[last], sizes[last + 1]
        X = view(handle[_X], (rows, sizes[0]))
        T = view(handle[_T], (rows, outputs))
        scratch = view(handle[_SCRATCH], (2, last + 2, handle[_PITCH]))
        Z, D, top, total = scratch[0], scratch[1], n - (width + 1) * outputs, 0.0
        for row in range(rows):
            for i in range(sizes[0]):
                Z[0, i] = X[row, i]
            start = 0
            for layer in range(1, last + 1):
                _weigh(Z[layer], w[start:], Z[layer - 1][: sizes[layer - 1]], sizes[layer])
                activate(Z[layer], sizes[layer])
                start += (sizes[layer - 1] + 1) * sizes[layer]
            for k in range(outputs):
                line, own, bias = table[row * outputs + k], top + k * width, n - outputs + k
                for j in range(top, n):
                    line[j] = 0.0
                for j in range(width):
                    line[own + j], D[last, j] = Z[last, j], w[own + j]
                line[bias], line[n] = 1.0, _dot(Z[last][:width], w[own:]) + w[bias] - T[row, k]
                total += line[n] * line[n]
                start = top
                for layer in range(last, 0, -1):
                    below, count = sizes[layer - 1], sizes[layer]
                    start -= (below + 1) * count
                    times_slope(D[layer], Z[layer], count)
                    _derivatives(line[start:], Z[layer - 1][:below], D[layer][:count])
                    for i in range(below if layer > 1 else 0):
                        D[layer - 1, i] = _dot(D[layer][:count], w[start + (i + 1) * count :])
        if len(table) > rows * outputs:
            total += _decay_rows(table[rows * outputs :], w, sizes, view(handle[_DECAY], (1,))[0])
        return 0.5 * total

    return c_function(residuals, C_SIGNATURE)
