"""A network as a sum of squares: y − t for each row and output, and √(Nλ)·W for weight decay.

A classifier's y are its probabilities.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from algorithms.arrays import Array
from algorithms.kernels.activations import ACTIVATIONS, Activation
from algorithms.kernels.jit import c_function, helper, variant
from algorithms.kernels.routines import store_first
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, aligned_zeros, emitted, padded
from algorithms.optimisers.handles import C_SIGNATURE, CONTEXT, ROWS, SIZE, WIDTH, Entry, view
from algorithms.optimisers.residuals import Residuals

# The context. The layers' sizes follow it. The scratch is Z and then D, each a row for every layer.
_X, _T, _SAMPLES, _SCRATCH, _PITCH, _DECAY, _CLASSIFY, _LAYERS, _SIZES = range(CONTEXT, CONTEXT + 9)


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
        context = [x, t, len(X), work, scratch.shape[1], decay, network.classify, len(sizes), *sizes]
        return _compiled(units).address, context, (X, T, scratch, root)

    products, hidden = [a * b for a, b in itertools.pairwise(sizes)], sum(sizes[1:-1])
    forward = 2 * sum(products) + units.flops * hidden
    backward = units.slope_flops * hidden + sum(products[:-1]) + 2 * sum(products[1:-1])
    flops = len(X) * (forward + sizes[-1] * (backward + 4)) + 3 * (count - T.size) + 1
    if network.classify:
        flops += T.size * 4 * (network.size + 1)
    return Residuals(count, network.size, flops, entry)


@emitted()
def _weigh(code: Code, out: Memory, w: Memory, start: Value, x: Memory, inputs: Value, count: Value) -> None:
    """out ← b + Wx for a hidden layer, whose weights from `start` are b and then Wᵀ."""
    with code.loop(0, count, LANES) as j:
        total = Variable(code, w.load_first(start + j, count - j))
        with code.loop(0, inputs) as i:
            total.value += x[i] * w.load_first(start + (i + 1) * count + j, count - j)
        out.store(j, total.value)


@emitted(returns=1)
def _dot(code: Code, u: Memory, w: Memory, start: Value, count: Value) -> Value:
    total = Variable(code, code.splat(0.0))
    with code.loop(0, count, LANES) as j:
        total.value += u.load_first(j, count - j) * w.load_first(start + j, count - j)
    return code.total(total.value)


@emitted()
def _copy(code: Code, out: Memory, to: Value, source: Memory, start: Value, count: Value) -> None:
    with code.loop(0, count, LANES) as j:
        store_first(code, out, to + j, count - j, source.load_first(start + j, count - j))


@emitted()
def _derivatives(
    code: Code, out: Memory, start: Value, x: Memory, inputs: Value, d: Memory, count: Value
) -> None:
    """Write the derivatives by a hidden layer's weights, from its inputs and its deltas."""
    with code.loop(0, count, LANES) as j:
        deltas = d.load(j)
        store_first(code, out, start + j, count - j, deltas)
        with code.loop(0, inputs) as i:
            store_first(code, out, start + (i + 1) * count + j, count - j, x[i] * deltas)


@emitted()
def _centre(code: Code, lines: Memory, start: Value, n: Value) -> None:
    """∂yₖ = yₖ(∂aₖ − Σyᵢ∂aᵢ), for a vector of the n columns. y follows them."""
    mean = Variable(code, code.splat(0.0))
    with code.loop(0, lines.shape[0]) as k:
        mean.value += lines.row(k)[n] * lines.row(k).load_first(start, n - start)
    with code.loop(0, lines.shape[0]) as k:
        line = lines.row(k)
        store_first(code, line, start, n - start, line[n] * (line.load_first(start, n - start) - mean.value))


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


@helper
def _through_softmax(lines: Array, n: int) -> None:
    """Turn a row's linear outputs, and their n derivatives before them, into those of the probabilities."""
    top, total = -math.inf, 0.0
    for k in range(len(lines)):
        top = max(top, lines[k, n])
    for k in range(len(lines)):
        lines[k, n] = math.exp(lines[k, n] - top)
        total += lines[k, n]
    for k in range(len(lines)):
        lines[k, n] /= total
    for start in range(0, n, LANES):
        _centre(lines, start, n)


@helper
def _add_errors(lines: Array, targets: Array, n: int, classify: int, total: float) -> float:
    """Turn a row's linear outputs into y − t, and add their squares to the total."""
    if classify:
        _through_softmax(lines, n)
    for k in range(len(lines)):
        lines[k, n] -= targets[k]
        total += lines[k, n] * lines[k, n]
    return total


@functools.cache
def _compiled(units: Activation) -> Any:
    @emitted()
    def activate(code: Code, z: Memory, count: Value) -> None:
        with code.loop(0, count, LANES) as j:
            z.store(j, units.on_vectors(code, z.load(j)))

    @emitted()
    def times_slope(code: Code, d: Memory, incoming: Memory, z: Memory, count: Value) -> None:
        with code.loop(0, count, LANES) as j:
            d.store(j, units.times_slope(code, z.load(j), incoming.load_first(j, count - j)))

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
            x, start = X[row], 0
            for layer in range(1, last + 1):
                _weigh(Z[layer], w, start, x, sizes[layer - 1], sizes[layer])
                activate(Z[layer], sizes[layer])
                x, start = Z[layer], start + (sizes[layer - 1] + 1) * sizes[layer]
            for k in range(outputs):
                line, own, bias = table[row * outputs + k], top + k * width, n - outputs + k
                for j in range(top, n if outputs > 1 else top):
                    line[j] = 0.0
                _copy(line, own, x, 0, width)
                line[bias], line[n] = 1.0, _dot(x, w, own, width) + w[bias]
                start = top
                for layer in range(last, 0, -1):
                    below, count = sizes[layer - 1], sizes[layer]
                    start -= (below + 1) * count
                    times_slope(D[layer], w[own:] if layer == last else D[layer], Z[layer], count)
                    _derivatives(line, start, Z[layer - 1] if layer > 1 else X[row], below, D[layer], count)
                    for i in range(below if layer > 1 else 0):
                        D[layer - 1, i] = _dot(D[layer], w, start + (i + 1) * count, count)
            total = _add_errors(
                table[row * outputs : (row + 1) * outputs], T[row], n, handle[_CLASSIFY], total
            )
        if len(table) > rows * outputs:
            total += _decay_rows(table[rows * outputs :], w, sizes, view(handle[_DECAY], (1,))[0])
        return 0.5 * total

    return c_function(residuals, C_SIGNATURE)
