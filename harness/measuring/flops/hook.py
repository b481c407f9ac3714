"""The one use of Numba's private `CPUCodeLibrary.add_ir_module`, through which all its code passes."""

import ctypes
from typing import Any

from llvmlite import binding
from numba.core.codegen import CPUCodeLibrary

from harness.measuring.flops.instrument import SYMBOL, instrument, tally


def install() -> None:
    """Make all that Numba compiles from now on count its work in `tally`. It cannot be undone."""
    add_ir_module = CPUCodeLibrary.add_ir_module

    def add_counting_module(library: Any, module: Any) -> None:
        instrument(module)
        add_ir_module(library, module)

    binding.add_symbol(SYMBOL, ctypes.addressof(tally))  # by name, so that the code can be cached
    CPUCodeLibrary.add_ir_module = add_counting_module
