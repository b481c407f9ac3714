"""What rules on mini-batches share: their state, and gathering a batch from pieces of the stream."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.backprop import emit_pass, pass_flops
from algorithms.kernels.jit import helper
from algorithms.kernels.layout import copy_weights, read_plan
from algorithms.kernels.simd import Code, Memory, Value, aligned_zeros, emitted

_BATCH = [
    ("batch_size", np.int64),
    ("task", np.int64),  # what the pass finds, as in `kernels.backprop`
    ("samples", np.int64),  # in an epoch
    ("seen", np.int64),  # rows of this epoch, in batches that are finished
    ("held", np.int64),  # rows of the present batch, whose summed gradient is in the workspace
    ("misfit", np.float64),  # their misfit, if the task finds it
]


def scalars_type(*names: str) -> np.dtype:
    """The record of a rule's own doubles, after the fields that `fill` uses."""
    return np.dtype([*_BATCH, *((name, np.float64) for name in names)])


@dataclass(slots=True)
class State:
    """A rule's memory, and what its work costs."""

    work: Array
    moments: Array
    """Rows with an entry for each weight, laid out as in the workspace."""
    scalars: Any
    size: int
    row_flops: int
    update_flops: int = 0

    @classmethod
    def of(
        cls, setup: Setup, batch_size: int, task: int, moments: int, kind: np.dtype, *own: float
    ) -> "State":
        """The state before any learning. `own` are the doubles of `kind`, which `scalars_type` made."""
        network = setup.network
        if network is None or setup.weights.shape != (network.size,) or setup.samples < 1:
            raise ValueError("This rule needs a network, starting weights of its size, and samples.")
        work = network.workspace()
        copy_weights(work, setup.weights, True)
        scalars = np.array([(min(batch_size, setup.samples), task, setup.samples, 0, 0, 0.0, *own)], kind)
        rows = aligned_zeros(moments, network.layout()[1].span) if moments else _NO_MOMENTS
        return cls(work, rows, scalars, network.size, pass_flops(network.sizes, network.classify, task))

    def weights(self) -> Array:
        w = np.empty(self.size)
        copy_weights(self.work, w, False)
        return w


_NO_MOMENTS = np.empty((0, 0))


def weights_and_gradient(code: Code, work: Memory) -> tuple[Memory, Memory, Value]:
    """Where the weights and their summed gradient are, and the length of each."""
    plan = read_plan(code, work)
    return work.at(plan.weights), work.at(plan.weights + plan.span), plan.span


@emitted(returns=1)
def _add_rows(
    code: Code, work: Memory, X: Memory, T: Memory, first: Value, rows: Value, task: Value, misfit: Value
) -> Value:
    return emit_pass(code, work, X.row(first), T.row(first), rows, task, misfit)


@helper
def fill(work: Array, s: Any, X: Array, T: Array, first: int) -> tuple[int, int]:
    """Add rows from `first` on to the batch. Give the next row, and the batch's length if it is now whole."""
    length = min(s.batch_size, s.samples - s.seen)
    rows = min(length - s.held, len(X) - first)
    s.misfit = _add_rows(work, X, T, first, rows, s.task, s.misfit if s.held else 0.0)
    s.held += rows
    if s.held < length:
        return first + rows, 0
    s.held = 0
    s.seen = s.seen + length if s.seen + length < s.samples else 0
    return first + rows, length
