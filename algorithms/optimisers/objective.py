"""A function with its gradient, in a form that both Python and compiled optimisers can call.

Compiled code sees only the `handle`, an int64 array. It holds the address of a C function
`double f(int64 *handle, double *w, double *gradient)`, which may skip the gradient if that is null. So an
optimiser is compiled once, whatever it minimises.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, is_jitted
from numpy.typing import ArrayLike, NDArray

from algorithms.arrays import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.routines import INDEX, as_memory, call_address
from algorithms.kernels.simd import Code, Memory, Value, emitted

Handle = NDArray[np.int64]
Function = Callable[[Array], tuple[float, Array]]

# The handle's fields. From CONTEXT on they belong to the C function.
_ADDRESS, _EVALUATIONS, _SIZE, _ERROR, CONTEXT = range(5)
_DOUBLES = types.CPointer(types.float64)
C_SIGNATURE = types.float64(types.CPointer(types.int64), _DOUBLES, _DOUBLES)
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


@emitted(returns=1)
def _call(code: Code, address: Value, handle: Value, w: Memory | Value, gradient: Memory | Value) -> Value:
    """Call a C function of `C_SIGNATURE`, with arrays, pointers or addresses."""
    return call_address(code, address, *(as_memory(code, each) for each in (handle, w, gradient)))


@intrinsic
def _raise(_typing: Any, address: Any) -> Any:
    """Raise the Python exception that lives at an address."""

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, raws: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        error = builder.inttoptr(raws[0], python.pyobj)
        python.err_set_object(python.get_type(error), error)
        python.gil_release(lock)
        context.call_conv.return_exc(builder)
        builder.position_at_end(builder.append_basic_block("unreached"))
        return context.get_dummy_value()

    return types.void(address), generate


@helper
def _unrecorded(handle: Handle, w: Array, gradient: Array | int) -> float:
    loss = _call(handle[_ADDRESS], handle.ctypes.data, w, gradient)
    error = handle[_ERROR]
    if error:
        handle[_ERROR] = 0
        _raise(error)
    return loss


@kernel(allocates=False)
def evaluate(handle: Handle, w: Array, gradient: Array) -> float:
    """The loss at w, for compiled code. It fills in `gradient`, and counts as one evaluation."""
    if len(w) < handle[_SIZE] or len(gradient) < handle[_SIZE]:
        raise ValueError("evaluate needs w and gradient to have the objective's size.")
    handle[_EVALUATIONS] += 1
    return _unrecorded(handle, w, gradient)


@kernel(allocates=False)
def _survey(handle: Handle, weights: Array, gradient: Array, losses: Array, norms: Array) -> None:
    for k in range(len(weights)):
        losses[k] = _unrecorded(handle, weights[k], gradient.ctypes.data if len(gradient) else np.uintp(0))
        square = 0.0 if len(gradient) else np.nan
        for i in range(len(gradient)):
            square += gradient[i] * gradient[i]
        norms[k] = np.sqrt(square)


class Objective:
    """A loss and its gradient. `Objective.of` and `Network.objective` make one."""

    def __init__(
        self, address: int, size: int, flops: float | None, context: Sequence[int], keep: Any
    ) -> None:
        self.size = size
        """The number of variables."""
        self.flops = flops
        """The flops of one evaluation, or None if uncounted."""
        self.handle: Handle = np.array([address, 0, size, 0, *context], dtype=np.int64)
        """What compiled code passes to `evaluate`. It is valid for as long as the objective is kept."""
        self._keep = keep  # all that the handle points to

    @classmethod
    def of(cls, function: Function, size: int, flops: float | None = None) -> "Objective":
        """The objective of `function(w) -> (loss, gradient)`, which is plain Python or `@njit`."""
        errors: list[BaseException] = []
        callback = _CALLBACK(functools.partial(_call_python, function, size, errors))
        address = ctypes.cast(callback, ctypes.c_void_p).value or 0
        compiled = _compile(function) if is_jitted(function) else None
        return cls(compiled.address if compiled else address, size, flops, [address], (callback, compiled))

    @property
    def evaluations(self) -> int:
        """How often it has been evaluated, from Python or from compiled code."""
        return self.handle.item(_EVALUATIONS)

    def __call__(self, w: ArrayLike) -> tuple[float, Array]:
        """The loss at w, and its gradient."""
        gradient = np.empty(self.size)
        return evaluate(self.handle, self._checked(w, 1), gradient), gradient

    def survey(self, weights: ArrayLike, gradients: bool) -> tuple[Array, Array]:
        """The loss and the gradient's norm (NaN unless asked for) at each row. No evaluation is counted."""
        points = self._checked(weights, 2)
        losses, norms = np.empty(len(points)), np.empty(len(points))
        _survey(self.handle, points, np.empty(self.size if gradients else 0), losses, norms)
        return losses, norms

    def _checked(self, weights: ArrayLike, dimensions: int) -> Array:
        points = np.ascontiguousarray(weights, dtype=np.float64)
        if points.ndim != dimensions or points.shape[-1] != self.size:
            raise ValueError(f"The objective has {self.size} variables, but was given shape {points.shape}.")
        return points if points.flags.writeable else points.copy()  # read-only would compile again

    def __reduce__(self) -> NoReturn:
        raise TypeError("An Objective holds addresses, so it cannot be copied or pickled. Make another.")


def _call_python(
    function: Function, size: int, errors: list[BaseException], handle: int, w: int, gradient: int | None
) -> float:
    """The C function of a Python objective. No exception can cross C, so the handle carries it out."""
    doubles = ctypes.c_double * size
    try:
        result = function(np.ctypeslib.as_array(doubles.from_address(w)).copy())
        if not (isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 0):
            raise ValueError(
                "An objective must return a pair: its loss, which is one number, and its gradient."
            )
        if np.shape(result[1]) != (size,):
            raise ValueError(
                f"The objective's gradient must have shape ({size},), not {np.shape(result[1])}."
            )
        if gradient:
            np.ctypeslib.as_array(doubles.from_address(gradient))[:] = result[1]
        return float(result[0])
    except BaseException as error:
        errors[:] = [error]
        ctypes.c_int64.from_address(handle + 8 * _ERROR).value = id(error)
        return np.nan


@functools.lru_cache(maxsize=256)
def _compile(function: Function) -> Any:
    """The C function of an `@njit` objective, or None if its types are wrong.

    Whatever goes wrong is done again through Python, which reports it.
    """

    @numba.njit
    def attempt(w: Array, gradient: Array) -> tuple[bool, float]:
        try:
            loss, found = function(w.copy())
        except Exception:
            return False, 0.0
        if found.shape != w.shape:
            return False, 0.0
        for i in range(len(gradient)):
            gradient[i] = found[i]
        return True, float(loss)

    def call(handle: Any, w: Any, gradient: Any) -> float:
        size = handle[_SIZE]
        wanted = size if _address(gradient) else 0
        sound, loss = attempt(numba.carray(w, size), numba.carray(gradient, wanted))
        return loss if sound else _call(handle[CONTEXT], handle, w, gradient)

    try:
        return numba.cfunc(C_SIGNATURE)(call)
    except NumbaError:
        return None


@intrinsic
def _address(_typing: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _context, builder, _signature, raws: builder.ptrtoint(raws[0], INDEX)
