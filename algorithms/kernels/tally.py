"""The flops of routines that count their own, since their work depends on the data.

Kernels hold the GIL, so what is added between two calls of `take_tally` in one kernel is that kernel's own.
"""

from typing import Any

from algorithms.kernels.jit import kernel
from algorithms.kernels.linking import Shared
from algorithms.kernels.routines import INDEX, as_double
from algorithms.kernels.simd import Code, Value, emitted

_total = Shared("tally")


@emitted()
def tally(code: Code, flops: Value) -> None:
    """Add a whole number of flops."""
    code.builder.store((_total.load(code) + flops).raw, _total.pointer(code))


@emitted(returns=1)
def _take(code: Code) -> Value:
    total = _total.load(code)
    code.builder.store(INDEX(0), _total.pointer(code))
    return as_double(code, total)


@kernel(allocates=False)
def take_tally() -> float:
    """The flops since it was last called."""
    return _take()


def tallied(function: Any) -> Any:
    """A `kernel` that adds its flops to the tally, so that the count of a formula leaves them out."""
    compiled = kernel(function)
    compiled.is_tallied = True
    return compiled
