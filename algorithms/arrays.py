"""The type of weights and data, and views of memory as that type."""

import ctypes

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def doubles_at(address: int, count: int) -> Array:
    """A view of memory that compiled code has lent."""
    return np.asarray(memoryview((ctypes.c_double * count).from_address(address)))
