"""The matrix of a formula that is linear in x."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from algorithms.formulas.graph import Untraceable
from algorithms.formulas.tracing import Symbol, Trace


def matrix_of(function: Callable[[Any], Any], trace: Trace) -> Symbol:
    """The F for which function(x) = Fx."""
    result = function(_Linear(np.diag(trace.input("x", "n") ** 0)))
    return result.matrix if isinstance(result, _Linear) else _refuse()


def _refuse(*_: Any) -> NoReturn:
    raise Untraceable("its output does more to x than add, scale, @ and np.linalg.solve")


class _Linear(NDArrayOperatorsMixin):
    """A stand-in for the vector or number `matrix @ x`."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape[:-1]

    def __len__(self) -> int:
        return self.shape[0]

    def copy(self) -> "_Linear":
        return _Linear(self.matrix)

    def dot(self, other: Any) -> Any:
        return self @ other

    def _scaled(self, factor: Any) -> Any:
        if factor.dims == ("n",) and self.shape:
            return np.diag(factor) @ self.matrix
        return factor[..., None] * self.matrix if factor.dims else factor * self.matrix

    def _combined(self, function: Any, first: Any, last: Any) -> Any:
        """The matrix of a function of two operands, of which this is one."""
        other = last if first is self else first
        if isinstance(other, _Linear):
            return function(first.matrix, last.matrix) if function in (np.add, np.subtract) else _refuse()
        other = self.matrix.trace.symbol(other)
        if function in (np.matmul, np.dot):
            return (other.T if first is self else other) @ self.matrix
        if function is np.linalg.solve and last is self:
            return np.linalg.solve(other, self.matrix)
        if function is np.multiply or (function is np.divide and first is self):
            return self._scaled(other if function is np.multiply else 1 / other)
        if function in (np.add, np.subtract) and other.node.is_constant(0):  # as an iteration starts
            return -self.matrix if function is np.subtract and last is self else self.matrix
        return _refuse()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (None,)) -> Any:
        if ufunc is np.negative:
            ufunc, inputs = np.multiply, (self, -1.0)
        result = self.__array_function__(ufunc if method == "__call__" else None, (), inputs, {})
        if isinstance(out[0], _Linear) and out[0].shape:
            out[0].matrix = result.matrix
            return out[0]
        return result

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        return (
            _Linear(self._combined(function, *arguments))
            if len(arguments) == 2 and not options
            else _refuse()
        )

    def __getattr__(self, name: str) -> Any:
        return _refuse() if name[0] != "_" else object.__getattribute__(self, name)

    __getitem__ = __setitem__ = __iter__ = __bool__ = __float__ = __array__ = _refuse
