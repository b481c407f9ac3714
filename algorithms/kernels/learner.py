"""A PCA rule's compiled core, in the one form through which the safeguards drive every rule.

It is a C function `f(task, block, table, rows, extra, first, m, n, pitch, count)`, for m units on n inputs.
They are the units from `first` on, of a rule that may have more. Their state is `block`, and `rows` lie
`pitch` apart. Each task but BLOCK_LENGTH returns its flops.

    BLOCK_LENGTH  gives the numbers in a block, which must be zeros before LOAD
    LOAD          starts from `rows`, which are padded with zeros. `extra` holds the samples that the schedule
                  is to count as seen, and then the mean power of each unit's output
    LEARN         learns from `count` samples in `rows`, which need no padding
    READ          writes the filter to `rows`, and the outputs' recent covariance to `extra`
"""

from typing import NamedTuple

from numba import types

from algorithms.contract import Array
from algorithms.kernels.routines import as_memory, call_address
from algorithms.kernels.simd import Code, Memory, Value, emitted

BLOCK_LENGTH, LOAD, LEARN, READ = range(4)
SIGNATURE = types.float64(types.int64, *[types.CPointer(types.float64)] * 4, *[types.int64] * 5)


class Learner(NamedTuple):
    """The function's address, and the constants that it reads."""

    address: int
    table: Array


@emitted(returns=1)
def call(
    code: Code, address: Value, task: Value, block: Memory, table: Memory, rows: Memory, extra: Memory,
    first: Value, m: Value, n: Value, pitch: Value, count: Value,
) -> Value:  # fmt: skip
    """Call a learner, with arrays or addresses."""
    pointers = (as_memory(code, each) for each in (block, table, rows, extra))
    return call_address(code, address, task, *pointers, first, m, n, pitch, count)
