"""Weight decay: each row's loss holds ½λ‖W‖², summed over the layers' matrices and not their biases."""

import itertools
from collections.abc import Iterator

from algorithms.kernels.layout import read_layer, read_plan, weight_decay_of
from algorithms.kernels.routines import as_double
from algorithms.kernels.rows import sum_over
from algorithms.kernels.simd import Code, Memory, Value, Variable


def _matrices(code: Code, work: Memory) -> Iterator[tuple[Memory, Value]]:
    """Emit a loop over the layers, giving each one's W and its padded length."""
    hidden = read_plan(code, work).hidden
    with code.loop(0, hidden + 1) as index:
        layer = read_layer(code, work, index)
        yield work.at(layer.W), layer.pitch * code.select(index < hidden, layer.width, layer.units)


def add_penalty_gradient(code: Code, work: Memory, rows: Value) -> None:
    """Add the penalty of so many rows to the workspace's gradient."""
    decay, span = weight_decay_of(work), read_plan(code, work).span
    with code.when(decay > 0.0):
        factor = decay * as_double(code, rows)
        for W, length in _matrices(code, work):
            with code.loop(0, length, code.lanes) as j:
                W.store(span + j, W.load(span + j) + factor * W.load(j))


def with_penalty(code: Code, work: Memory, rows: Value, loss: Value) -> Value:
    """The loss of so many rows, with their penalty added."""
    decay, total = weight_decay_of(work), Variable(code, loss)
    with code.when(decay > 0.0):
        factor = 0.5 * decay * as_double(code, rows)
        for W, length in _matrices(code, work):
            total.value += factor * sum_over(code, length, lambda j, W=W: W.load(j) * W.load(j))  # type: ignore[misc]
    return total.value


def penalty_flops(sizes: tuple[int, ...], with_loss: bool) -> int:
    """The flops of `add_penalty_gradient`, and optionally of `with_penalty` too."""
    weights = sum(inputs * units for inputs, units in itertools.pairwise(sizes))
    return 2 * weights + 1 + (2 * (weights + len(sizes)) if with_loss else 0)
