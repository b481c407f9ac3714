"""Hearing of NumPy's floating-point arithmetic, through its C API for replacing a ufunc's inner loops."""

import ctypes
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

_POINTER = ctypes.c_void_p
_LOOP = ctypes.CFUNCTYPE(None, _POINTER, ctypes.POINTER(ctypes.c_ssize_t), _POINTER, _POINTER)
_REPLACE_LOOP = 30  # the place of PyUFunc_ReplaceLoopBySignature in the API's table
_OPERATORS = (np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power, np.matmul)
_FUNCTIONS = (np.square, np.reciprocal, np.sqrt, np.exp, np.log, np.log2, np.log10, np.tanh, np.sin, np.cos)

_loops: list[Any] = []
"""Kept for as long as NumPy may call them."""


def listen(hear: Callable[[str, float], None]) -> None:
    """Call `hear(name, values)` before each inner loop from now on. It cannot be undone."""
    opened = ctypes.PYFUNCTYPE(ctypes.POINTER(_POINTER), ctypes.py_object, ctypes.c_char_p)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._UFUNC_API
    table = opened(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    replace = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, _LOOP, _POINTER, _POINTER)(
        table[_REPLACE_LOOP]
    )
    for ufunc in (*_OPERATORS, *_FUNCTIONS):
        for signature in dict.fromkeys(ufunc.types):
            kinds = [np.dtype(code) for code in signature.replace("->", "")]
            if kinds[-1].kind in "fc":
                original = _LOOP()
                _loops.append(_announced(ufunc, original, hear))
                numbers = (ctypes.c_int * len(kinds))(*(kind.num for kind in kinds))
                replace(ufunc, _loops[-1], numbers, ctypes.byref(original))


def _announced(ufunc: Any, original: Any, hear: Callable[[str, float], None]) -> Any:
    def loop(arrays: int, dimensions: Any, steps: int, data: int) -> None:
        hear(ufunc.__name__, math.inf if ufunc.signature else dimensions[0])
        original(arrays, dimensions, steps, data)

    return _LOOP(loop)
