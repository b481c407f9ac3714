"""Calling any function of w from compiled code.

Compiled code sees only a handle, an int64 array. It holds the address of a C function
`double f(int64 *handle, double *w, double *out)`, which returns the loss and writes derivatives to `out`
unless that is null. So an optimiser is compiled once, whatever it minimises.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, is_jitted
from numpy.typing import ArrayLike, NDArray

from algorithms.arrays import Array, doubles_at
from algorithms.kernels.jit import helper
from algorithms.kernels.numba_internals import array_at, raise_exception_at, unpack_tuple
from algorithms.kernels.routines import INDEX, as_doubles, call_address
from algorithms.kernels.simd import Code, Memory, Value, emitted

Handle = NDArray[np.int64]

# The handle's fields. `out` is ROWS × WIDTH. From CONTEXT on they belong to the C function.
_ADDRESS, EVALUATIONS, SIZE, ROWS, WIDTH, _ERROR, CONTEXT = range(7)
_DOUBLES = types.CPointer(types.float64)
C_SIGNATURE = types.float64(types.CPointer(types.int64), _DOUBLES, _DOUBLES)
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)

Entry = tuple[int, Sequence[int], Any]
"""A C function's address, its context, and all that those point to."""


def new_handle(address: int, size: int, shape: tuple[int, int], context: Sequence[int]) -> Handle:
    """The handle of a C function of `size` variables, whose `out` has that shape."""
    return np.array([address, 0, size, *shape, 0, *context], dtype=np.int64)


def checked_points(weights: ArrayLike, size: int, dimensions: int = 1) -> Array:
    """A point, or a stack of them, as compiled code takes it."""
    points = np.ascontiguousarray(weights, dtype=np.float64)
    if points.ndim != dimensions or points.shape[-1] != size:
        raise ValueError(f"The objective has {size} variables, but was given shape {points.shape}.")
    return points if points.flags.writeable else points.copy()  # read-only would compile again


@emitted(returns=1)
def _call(code: Code, address: Value, handle: Value, w: Memory | Value, out: Memory | Value) -> Value:
    """Call a C function of `C_SIGNATURE`, with arrays, pointers or addresses."""
    return call_address(code, address, *(as_doubles(code, each) for each in (handle, w, out)))


@helper
def call(handle: Handle, w: Array, out: Array | int) -> float:
    """Call the handle's function, and raise whatever it raised. No evaluation is counted."""
    loss = _call(handle[_ADDRESS], handle.ctypes.data, w, out)
    error = handle[_ERROR]
    if error:
        handle[_ERROR] = 0
        raise_exception_at(error)
    return loss


def entry_of(function: Callable[[Array], Any], check: Callable[[Any], tuple[Any, Any]], store: Any) -> Entry:
    """The C function of `function(w)`, which is plain Python or `@njit` and returns a pair.

    `check(result)` gives the pair in float64, or raises. The kernel `store(first, second, size, out)` writes
    `out`, which has no rows if it is not wanted, and gives whether the shapes were right, and the loss.
    """
    errors: list[BaseException] = []
    callback = _CALLBACK(functools.partial(_call_python, function, check, store, errors))
    address = ctypes.cast(callback, ctypes.c_void_p).value or 0
    compiled = _compile(function, store) if is_jitted(function) else None
    return compiled.address if compiled else address, [address], (callback, compiled)


def _call_python(
    function: Any, check: Any, store: Any, errors: list[BaseException], handle: int, w: int, out: int | None
) -> float:
    """No exception can cross C, so the handle carries it out."""
    fields = (ctypes.c_int64 * CONTEXT).from_address(handle)
    try:
        size, rows, width = fields[SIZE], fields[ROWS], fields[WIDTH]
        pair = check(function(doubles_at(w, size).copy()))
        room = doubles_at(out, rows * width).reshape(rows, width) if out else np.empty((0, width))
        return store(*pair, size, room)[1]
    except BaseException as error:
        errors[:] = [error]
        fields[_ERROR] = id(error)
        return np.nan


@functools.lru_cache(maxsize=256)
def _compile(function: Any, store: Any) -> Any:
    """The C function of an `@njit` function, or None if its types are wrong.

    Whatever goes wrong is done again through Python, which reports it.
    """

    def compiled(handle: Any, w: Any, out: Any) -> float:
        size, rows = handle[SIZE], handle[ROWS] if _address(out) else 0
        try:
            first, second = function(view(w, (size,)).copy())
            sound, loss = store(first, second, size, view(out, (rows, handle[WIDTH])))
        except Exception:
            sound, loss = False, 0.0
        return loss if sound else _call(handle[CONTEXT], handle, w, out)

    try:
        return numba.cfunc(C_SIGNATURE)(compiled)
    except NumbaError:
        return None


@intrinsic
def _address(_typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _context, builder, _signature, raws: builder.ptrtoint(raws[0], INDEX)


@intrinsic
def view(_typing: Any, address: Any, shape: Any) -> Any:
    """`numba.carray`, but quick to compile and fit for any kernel. An integer is the address of doubles."""
    kind = types.Array(getattr(address, "dtype", types.float64), len(shape), "C")

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, raws: Any) -> Any:
        return array_at(context, builder, kind, raws[0], unpack_tuple(builder, raws[1]))

    return kind(address, types.UniTuple(types.int64, len(shape))), generate
