"""The NumPy functions that a formula may use, besides those on single elements."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.formulas import algebra
from algorithms.formulas.graph import Node, Untraceable
from algorithms.formulas.tracing import FUNCTIONS, Operator, Symbol, elementwise, shape_of, symbols


def _implements(*originals: Any) -> Callable[[Any], Any]:
    def add(function: Any) -> Any:
        FUNCTIONS.update(dict.fromkeys(originals, function))
        return function

    return add


def _square(A: Symbol, name: str) -> Symbol:
    if A.dims != ("m", "m"):
        raise Untraceable(f"it gives {name} an array of shape {shape_of(A)}, and not (m, m)")
    return A


@_implements(np.matmul)
def matmul(first: Any, second: Any) -> Any:
    A, B = (each.copy() for each in symbols(first, second))  # an Operator reads them later
    if A.dims and B.dims and A.shape[-1] == B.shape[0] == 1 and {A.dims[-1], B.dims[0]} == {"1", "m"}:
        # With one unit, a fixed array does not show which of its lengths are m.
        A, B = A.like(A.node, *A.dims[:-1], "m"), B.like(B.node, "m", *B.dims[1:])
    if not (A.dims and B.dims and A.dims[-1] == B.dims[0]):
        raise Untraceable(f"it multiplies arrays of shapes {shape_of(A)} and {shape_of(B)}")
    if isinstance(A, Operator) and isinstance(B, Operator):
        return Operator(A.trace, lambda C: C @ A @ B, lambda C: C @ B.T @ A.T)
    if isinstance(B, Operator):
        return B.right(A)
    if isinstance(A, Operator):
        return A.left(B.T).T
    inner, dims = B.dims[0], A.dims[:-1] + B.dims[1:]
    if inner == "1":
        return A * B if len(dims) == 2 else np.ravel(A) * np.ravel(B) if dims else A[0] * B[0]
    if dims == ("n", "n"):
        return Operator(A.trace, lambda C: C @ A @ B, lambda C: C @ B.T @ A.T)
    if A.dims[0] == "n" and A.ndim == 2 and inner == "m":
        return matmul(B.T, A.T).T
    a, b, is_wide = A.node, B.node, A.dims[:-1] == ("m",)
    if inner == "n":
        if dims == ("m", "m"):
            return A.like(algebra.row_products(a, b), *dims)
        return A.like(algebra.times_vector(*((a, b) if is_wide else (b, a))), *dims)
    if B.dims == ("m", "m") and not is_wide:
        return A.like(algebra.mixed_rows(algebra.transposed(b), a), *dims)
    return A.like(algebra.mixed_rows(a, b) if is_wide else algebra.sum_of_rows(a * b), *dims)


@_implements(np.dot)
def _dot(first: Any, second: Any) -> Any:
    return matmul(first, second) if all(each.dims for each in symbols(first, second)) else first * second


@_implements(np.inner)
def _inner(first: Any, second: Any) -> Any:
    return _dot(first, second.T)


@_implements(np.ravel)
def _ravel(v: Symbol) -> Symbol:
    return v.reshape(-1)


@_implements(np.outer)
def _outer(first: Any, second: Any) -> Any:
    u, v = symbols(first, second)
    return _ravel(u)[:, None] * _ravel(v)[None, :]


@_implements(np.tril)
def _tril(A: Symbol, k: int = 0) -> Symbol:
    return A.like(algebra.band(_square(A, "np.tril").node, None, operator.index(k)), *A.dims)


@_implements(np.triu)
def _triu(A: Symbol, k: int = 0) -> Symbol:
    return A.like(algebra.band(_square(A, "np.triu").node, operator.index(k), None), *A.dims)


class _Diagonal(Symbol):
    """As in NumPy, a view that follows changes in place to its matrix."""

    def __init__(self, matrix: Symbol) -> None:
        self.trace, self.dims, self.is_boolean, self._matrix = matrix.trace, ("m",), False, matrix

    @property
    def node(self) -> Node:
        return algebra.diagonal(self._matrix.node)

    def _view(self, *dims: str, is_transposed: bool = False) -> Symbol:
        view = _Diagonal(self._matrix)
        view.dims = dims
        return view


@_implements(np.diagonal)
def _diagonal(A: Symbol) -> Symbol:
    return _Diagonal(_square(A, "np.diag"))


@_implements(np.diag)
def _diag(v: Symbol, k: int = 0) -> Symbol:
    if k:
        raise Untraceable("it gives np.diag an offset")
    if v.dims == ("n",):
        v = v.copy()
        return Operator(v.trace, lambda B: B * v, lambda B: B * v)
    return v.like(algebra.band(v.node, 0, 0), "m", "m") if v.dims == ("m",) else _diagonal(v)


@_implements(np.sum)
def _sum(A: Symbol, axis: int | None = None, keepdims: bool = False) -> Symbol:
    node, dims = A.node, list(A.dims)
    for place in reversed(range(A.ndim)) if axis is None else [range(A.ndim)[axis]]:
        if dims == ["m", "m"]:
            node = algebra.summed(node if place else algebra.transposed(node), "k")
        elif dims[place] != "1":
            node = algebra.summed(node, "j") if dims[place] == "n" else algebra.sum_of_rows(node)
        dims[place : place + 1] = ["1"] if keepdims else []
    return A.like(node, *dims)


@_implements(np.mean)
def _mean(A: Symbol, axis: int | None = None, keepdims: bool = False) -> Symbol:
    return _sum(A, axis, keepdims) / _sum(np.ones_like(A), axis, keepdims)


@_implements(np.cumsum)
def _cumsum(A: Symbol, axis: int | None = None) -> Symbol:
    if A.dims not in (("m",), ("m", "1"), ("m", "n")) or axis not in ((0,) if A.ndim > 1 else (0, -1, None)):
        raise Untraceable("it takes np.cumsum along another axis than that of the units")
    return A.like(algebra.running(A.node), *A.dims)


@_implements(np.linalg.norm)
def _norm(A: Symbol, ord: Any = None, axis: int | None = None, keepdims: bool = False) -> Any:
    is_vector = A.ndim == 1 or axis is not None
    if ord == 1 and is_vector:
        return _sum(abs(A), axis, keepdims)
    if ord not in (None, 2 if is_vector else "fro"):
        raise Untraceable(f"it takes the norm of order {ord}")
    return np.sqrt(_sum(A * A, axis, keepdims))


@_implements(np.linalg.inv)
def _inv(A: Symbol) -> Symbol:
    return A.like(A.trace.graph.node("inverse", "ik", _square(A, "np.linalg.inv").node), *A.dims)


@_implements(np.linalg.solve)
def _solve(first: Any, second: Any) -> Any:
    """The node solves (cI − N)y = b, for c = 1 where A is written so, as with lateral weights, or else 0."""
    A, b = symbols(first, second)
    if b.dims not in (("m",), ("m", "1")):
        return _inv(A) @ b
    graph, node = A.trace.graph, _square(A, "np.linalg.solve").node
    identity = algebra.band(graph.constant(1), 0, 0)
    if node.op in ("add", "subtract") and identity in node.operands[: 2 if node.op == "add" else 1]:
        rest = node.operands[1 if node.operands[0] is identity else 0]
        N, c = -rest if node.op == "add" else rest, 1.0
    else:
        N, c = -node, 0.0
    return b.like(graph.node("solve", "i", N, b.node, value=c), *b.dims)


@_implements(np.clip)
def _clip(A: Any, a_min: Any = None, a_max: Any = None) -> Any:
    A = A if a_min is None else np.maximum(A, a_min)
    return A if a_max is None else np.minimum(A, a_max)


@_implements(np.where)
def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return elementwise("where", condition, chosen, otherwise)


_ONE_LINERS: dict[Any, Any] = {
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.logical_and: lambda a, b: np.where(a, np.not_equal(b, 0), 0.0),
    np.bitwise_and: lambda a, b: np.where(a, np.not_equal(b, 0), 0.0),
    np.logical_or: lambda a, b: np.where(a, 1.0, np.not_equal(b, 0)),
    np.bitwise_or: lambda a, b: np.where(a, 1.0, np.not_equal(b, 0)),
    np.logical_not: lambda a: a == 0,
    np.invert: lambda a: a == 0,
    np.positive: Symbol.copy,
    np.copy: Symbol.copy,
    np.square: lambda a: a * a,
    np.reciprocal: lambda a: 1 / a,
    np.fabs: np.absolute,
    np.transpose: lambda A: A.T,
    np.reshape: Symbol.reshape,
    np.trace: lambda A: _sum(_diagonal(A)),
    np.shape: lambda A: A.shape,
    np.ndim: lambda A: A.ndim,
    np.zeros_like: lambda A: A.like(A.trace.graph.constant(0), *A.dims),
    np.ones_like: lambda A: A.like(A.trace.graph.constant(1), *A.dims),
    np.full_like: lambda A, value: np.ones_like(A) * value,
}
FUNCTIONS.update(_ONE_LINERS)
