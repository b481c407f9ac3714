"""A PCA rule's compiled core, in the one form through which the safeguards drive every rule.

It is a C function `f(task, block, table, rows, extra, first, m, n, pitch, count)`, for m units on n inputs.
They are the units from `first` on, of a rule that may have more. Their state is `block`, and `rows` lie
`pitch` apart. Each task but BLOCK_LENGTH returns its flops, which are NaN if they are not known. To raise a
Python exception, a task returns minus its address.

    BLOCK_LENGTH  gives the numbers in a block, which must be zeros before LOAD
    LOAD          starts from `rows`, which are padded with zeros. `extra` holds the samples that the schedule
                  is to count as seen, and then the mean power of each unit's output
    LEARN         learns from `count` samples in `rows`, which need no padding
    READ          writes the filter to `rows`, and the outputs' recent covariance to `extra`
"""

from typing import NamedTuple

import numpy as np
from numba import types

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.numba_internals import raise_exception_at
from algorithms.kernels.routines import as_doubles, call_address
from algorithms.kernels.simd import Code, Memory, Value, emitted, padded

BLOCK_LENGTH, LOAD, LEARN, READ = range(4)
SIGNATURE = types.float64(types.int64, *[types.CPointer(types.float64)] * 4, *[types.int64] * 5)


class Learner(NamedTuple):
    """The function's address, and the constants that it reads."""

    address: int
    table: Array

    def block_length(self, m: int, n: int) -> int:
        return int(perform(*self, BLOCK_LENGTH, self.table, self.table[None], self.table, 0, m, n))

    def loaded(self, W: Array, powers: Array) -> Array:
        """A new block, which starts from those rows and outputs of those mean squares."""
        m, n = W.shape
        block, rows = np.zeros(self.block_length(m, n) + 1), np.zeros((m, padded(n)))
        extra = np.zeros(1 + padded(m))
        rows[:, :n], extra[1 : 1 + m] = W, powers
        perform(*self, LOAD, block, rows, extra, 0, m, n)
        return block


@emitted(returns=1)
def _call(
    code: Code, address: Value, task: Value, block: Memory, table: Memory, rows: Memory, extra: Memory,
    first: Value, m: Value, n: Value, pitch: Value, count: Value,
) -> Value:  # fmt: skip
    pointers = (as_doubles(code, each) for each in (block, table, rows, extra))
    return call_address(code, address, task, *pointers, first, m, n, pitch, count)


@helper
def call(
    address: int, task: int, block: Array, table: Array, rows: Array, extra: Array, first: int, m: int,
    n: int, pitch: int, count: int,
) -> float:  # fmt: skip
    """Call a learner from a kernel, and raise whatever it raised."""
    answer = _call(address, task, block, table, rows, extra, first, m, n, pitch, count)
    if answer < 0:
        raise_exception_at(int(-answer))
    return answer


@kernel(allocates=False)
def perform(
    address: int, table: Array, task: int, block: Array, rows: Array, extra: Array, first: int, m: int, n: int
) -> float:
    """Call a learner from Python, on all the `rows`."""
    return call(address, task, block, table, rows, extra, first, m, n, rows.shape[1], len(rows))
