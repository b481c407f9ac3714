"""Making a process count the flops of its compiled code."""

import ctypes

from llvmlite import binding

from algorithms.kernels.numba_internals import add_ir_pass
from harness.measuring.flops.instrument import LAPACK_SYMBOL, SYMBOL, instrument, lapack_flops, tally


def install() -> None:
    """Make all that Numba compiles from now on count its work in `tally`. It cannot be undone."""
    binding.add_symbol(SYMBOL, ctypes.addressof(tally))  # by name, so that the code can be cached
    binding.add_symbol(LAPACK_SYMBOL, ctypes.cast(lapack_flops, ctypes.c_void_p).value)
    add_ir_pass(instrument)
