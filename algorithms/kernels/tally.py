"""The flops of routines that count their own, since their work depends on the data.

Kernels hold the GIL, so what is added between two calls of `take_tally` in one kernel is that kernel's own.
"""

import ctypes
from typing import Any

from llvmlite import binding, ir

from algorithms.kernels.jit import kernel
from algorithms.kernels.routines import INDEX, as_double
from algorithms.kernels.simd import Code, Value, emitted

_SYMBOL, _total = "learnbench_routine_flops", ctypes.c_int64()
binding.add_symbol(_SYMBOL, ctypes.addressof(_total))  # by name, so that the code can be cached


def _variable(code: Code) -> ir.Value:
    module = code.builder.module
    return module.globals.get(_SYMBOL) or ir.GlobalVariable(module, INDEX, _SYMBOL)


@emitted()
def tally(code: Code, flops: Value) -> None:
    """Add a whole number of flops."""
    code.builder.store(code.builder.add(code.builder.load(_variable(code)), flops.raw), _variable(code))


@emitted(returns=1)
def _take(code: Code) -> Value:
    total = Value(code, code.builder.load(_variable(code)))
    code.builder.store(INDEX(0), _variable(code))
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
