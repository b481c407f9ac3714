"""Numba's products and solvers, for a float32 array beside a float64 one, which they would refuse.

In compiled code a float32 array times a parameter is float64, so most formulas come to mix the two.
"""

import operator
from typing import Any

import numba
import numpy as np
from numba.extending import overload


def _let_mix(function: Any) -> None:
    @overload(function)
    def widened(a, b):  # type: ignore[no-untyped-def]
        if {getattr(each, "dtype", None) for each in (a, b)} == {numba.float32, numba.float64}:
            return lambda a, b: function(np.asarray(a, np.float64), np.asarray(b, np.float64))
        return None


for _function in (operator.matmul, np.dot, np.vdot, np.outer, np.linalg.solve, np.linalg.lstsq):
    _let_mix(_function)
