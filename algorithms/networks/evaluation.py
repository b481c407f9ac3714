"""A network's loss and gradient at flat weights: for an `Objective`, and for rules of users' own."""

import functools
from typing import Any

from algorithms.arrays import Array
from algorithms.kernels.backprop import LOSS, LOSS_AND_GRADIENT, LOSS_AND_OUTPUT_GRADIENT, emit_pass
from algorithms.kernels.jit import c_function, kernel
from algorithms.kernels.layout import check_rows, emit_load, emit_read, read_layer, read_plan, weight_count
from algorithms.kernels.penalty import add_penalty_gradient, with_penalty
from algorithms.kernels.routines import INDEX, as_double, as_memory, minimum
from algorithms.kernels.rows import sum_over
from algorithms.kernels.simd import Code, Memory, Value, emitted
from algorithms.optimisers.objective import C_SIGNATURE, CONTEXT


def _emit_loss(code: Code, work: Memory, w: Memory, X: Memory, T: Memory, rows: Value, g: Memory) -> Value:
    wanted = Value(code, code.builder.ptrtoint(g.pointer, INDEX)) > 0
    emit_load(code, work, w)
    loss = emit_pass(code, work, X, T, rows, code.select(wanted, LOSS_AND_GRADIENT, LOSS))
    with code.when(wanted):
        add_penalty_gradient(code, work, rows)
        emit_read(code, work, read_plan(code, work).span, g)
    return with_penalty(code, work, rows, loss)


@emitted(returns=1)
def _on_arrays(code: Code, work: Memory, w: Memory, X: Memory, T: Memory, g: Memory) -> Value:
    return _emit_loss(code, work, w, X, T, X.shape[0], g)


@emitted(returns=1)
def _on_addresses(code: Code, w: Value, g: Value, work: Value, X: Value, T: Value, rows: Value) -> Value:
    space, weights, inputs, targets, out = (as_memory(code, each) for each in (work, w, X, T, g))
    return _emit_loss(code, space, weights, inputs, targets, rows, out)


@kernel(allocates=False)
def gradient(work: Array, w: Array, X: Array, T: Array, g: Array) -> float:
    """The loss summed over the rows of X and T, weight decay included, with its gradient written to g.

    `work` is `Network.workspace()`. It can be called from Python and from `@njit` code. The
    arrays are C-contiguous, and of the network's precision.
    """
    check_rows(work, X, T)
    if len(w) != weight_count(work) or len(g) != len(w):
        raise ValueError("w and g must each have the network's size.")
    return _on_arrays(work, w, X, T, g)


@emitted()
def _add_output_gradient(code: Code, work: Memory, X: Memory, T: Memory, sums: Memory) -> None:
    plan = read_plan(code, work)
    pitch = read_layer(code, work, plan.hidden).pitch
    with code.loop(0, X.shape[0], plan.tile) as first:
        rows = minimum(code, X.shape[0] - first, plan.tile)
        sums[0] += emit_pass(code, work, X.row(first), T.row(first), rows, LOSS_AND_OUTPUT_GRADIENT)
        Z = work.at(plan.features)
        sums[1] += sum_over(code, rows * pitch, lambda j: Z.load(j) * Z.load(j)) + as_double(code, rows)


@kernel(allocates=False)
def add_output_gradient(work: Array, X: Array, T: Array, sums: Array) -> None:
    """Add to the workspace's gradient that of the output layer alone, without weight decay.

    `sums` gathers the loss and ‖z‖² + 1, where z is what feeds that layer.
    """
    check_rows(work, X, T)
    _add_output_gradient(work, X, T, sums)


def _objective(handle: Any, w: Any, g: Any) -> float:
    return _on_addresses(w, g, handle[CONTEXT], handle[CONTEXT + 1], handle[CONTEXT + 2], handle[CONTEXT + 3])


@functools.cache
def compiled_objective() -> Any:
    """The C function of an objective whose context is the addresses of a workspace, X and T, and the rows."""
    return c_function(_objective, C_SIGNATURE)
