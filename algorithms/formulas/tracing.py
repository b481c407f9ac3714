"""Stand-ins for arrays, which record what NumPy is asked to do with them."""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from algorithms.formulas import algebra
from algorithms.formulas.graph import ELEMENTWISE, FormulaError, Graph, Node

Dims = tuple[str, ...]
"""The shape of an array, with each length named "m", "n" or "1"."""

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""What each NumPy function does to stand-ins. `functions` fills it."""


class Trace:
    """The recording of one formula, with m units and n inputs."""

    def __init__(self, m: int, n: int, hints: Sequence[tuple[Dims, Any]] = ()) -> None:
        """`hints` are the `seen` of a trace at other sizes, for where these leave a shape in doubt."""
        self.graph, self.lengths, self._hints = Graph(), {"1": 1, "m": m, "n": n}, list(hints)
        self.seen: list[tuple[Dims, Any]] = []
        """The shape and the band of each real array that the formula used."""
        self.arrays: list[np.ndarray] = []
        """Those that have no simple pattern. A node "given" holds its array's place here."""

    def input(self, name: str, *dims: str) -> "Symbol":
        """A stand-in for an argument."""
        return Symbol(self, self.graph.input(name, axes_of(dims)), dims)

    def identity(self, scale: float = 1.0) -> "Operator":
        """A stand-in for a multiple of the n×n identity."""
        return Operator(self, lambda B: B * scale, lambda B: B * scale)

    def symbol(self, value: Any) -> "Symbol":
        """A stand-in for a number or a real array."""
        if isinstance(value, Symbol):
            return value
        if not isinstance(value, numbers.Real | np.bool_ | np.ndarray | list | tuple):
            raise FormulaError(f"it has a {type(value).__name__} where an array or a number is needed")
        array = np.asarray(value, np.float64)
        if not array.ndim:
            return Symbol(self, self.graph.constant(float(array)), ())
        dims, band = self._pattern(array)
        self.seen.append((dims, band))
        if dims == ("n", "n") and band == (0, 0):
            return self.identity(array[0, 0])
        if dims == ("n", "n"):
            raise FormulaError("it uses a fixed n×n array other than the identity")
        if band == (None, None):
            return Symbol(self, self.graph.constant(array.flat[0]), dims)
        if band:
            return Symbol(
                self, algebra.band(self.graph.constant(array.flat[np.abs(array).argmax()]), *band), dims
            )
        if axes_of(dims) not in ("i", "j", "ik"):
            raise FormulaError(f"it uses a fixed array of shape {array.shape}")
        self.arrays.append(
            array.reshape([length for length, dim in zip(array.shape, dims, strict=True) if dim != "1"])
        )
        return Symbol(self, self.graph.node("given", axes_of(dims), value=len(self.arrays) - 1), dims)

    def _pattern(self, array: np.ndarray) -> tuple[Dims, Any]:
        """An array's named shape, and the band outside which it is zero if it is one number within it."""
        dims, hinted = self._hints.pop(0) if self._hints else ((), None)
        if tuple(self.lengths[dim] for dim in dims) != array.shape:
            names = {length: dim for dim, length in reversed(self.lengths.items())}
            if array.ndim > 2 or not names.keys() >= set(array.shape):
                raise FormulaError(f"it uses an array of shape {array.shape}, whose lengths are not m or n")
            dims = tuple(names[length] for length in array.shape)
        value = array.flat[np.abs(array).argmax()]
        bands: list[Any] = [(None, None)]
        if dims in (("m", "m"), ("n", "n")):
            bands = [hinted] * bool(hinted) + [
                (None, None),
                (0, 0),
                (None, 0),
                (None, -1),
                (0, None),
                (1, None),
            ]
        for low, high in bands:
            pattern = np.full(array.shape, value)
            pattern = pattern if low is None else np.triu(pattern, low)
            if np.array_equal(array, pattern if high is None else np.tril(pattern, high)):
                return dims, (low, high)
        return dims, None


def axes_of(dims: Dims) -> str:
    """The axes of the node for an array of that shape."""
    return {0: "", 1: "i", 2: "ik"}[dims.count("m")] + "j" * dims.count("n")


def _refuse(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise FormulaError(what)

    return refuse


class Symbol(NDArrayOperatorsMixin):
    """An array whose values are not known. An n×n one is never formed: it is an `Operator`."""

    dtype = np.dtype(np.float64)

    def __init__(self, trace: Trace, node: Node, dims: Dims) -> None:
        self.trace, self.node, self.dims = trace, node, dims

    def like(self, node: Node, *dims: str) -> "Symbol":
        """Another stand-in in the same trace."""
        return Symbol(self.trace, node, dims)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.trace.lengths[dim] for dim in self.dims)

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def T(self) -> "Symbol":
        return self.like(
            algebra.transposed(self.node) if self.dims == ("m", "m") else self.node, *self.dims[::-1]
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "Symbol":
        """Only axes of length one can be added or dropped."""
        parts, left, dims = index if isinstance(index, tuple) else (index,), list(self.dims), []
        for part in parts:
            if part is None:
                dims.append("1")
            elif left and isinstance(part, slice) and part == slice(None):
                dims.append(left.pop(0))
            elif not (left and isinstance(part, int) and part == 0 and left.pop(0) == "1"):
                raise FormulaError("it picks elements or rows out of an array")
        if len(dims + left) > 2:
            raise FormulaError("it makes an array of three dimensions")
        return self.like(self.node, *dims, *left)

    def reshape(self, *shape: Any) -> "Symbol":
        """A vector as a row, a column or a flat array."""
        lengths = np.empty(self.shape).reshape(*shape).shape
        asked = np.ravel(shape).tolist()
        if lengths == self.shape and self.size > 1:
            return self.copy()
        long = [dim for dim in self.dims if dim != "1"] or ["1"]
        if len(long) > 1 or len(lengths) > 2 or max(lengths) != self.size:
            raise FormulaError(f"it reshapes or flattens an array of shape {shape_of(self)}")
        place = asked.index(-1) if -1 in asked else lengths.index(self.size)
        return self.like(self.node, *(long[0] if at == place else "1" for at in range(len(lengths))))

    def copy(self) -> "Symbol":
        return self.like(self.node, *self.dims)

    def __getattr__(self, name: str) -> Any:
        """Methods that are NumPy functions too, such as `sum`."""
        function = getattr(np, {"flatten": "ravel"}.get(name, name), None)
        if name.startswith("_") or not (callable(function) or hasattr(np.ndarray, name)):
            raise AttributeError(f"an array has no attribute '{name}'")
        return functools.partial(FUNCTIONS.get(function) or _refuse(f"it uses the method {name}"), self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if method == "__call__" and not options and ufunc in FUNCTIONS:
            result = FUNCTIONS[ufunc](*inputs)
        elif method == "__call__" and not options and ufunc.__name__ in ELEMENTWISE:
            result = elementwise(ufunc.__name__, *inputs)
        else:
            raise FormulaError(f"it uses np.{ufunc.__name__}{'' if method == '__call__' else f'.{method}'}")
        if type(out) is type(result) is Symbol and out.dims:  # as in `r -= y @ W`
            out.node, out.dims = result.node, result.dims
            return out
        return result

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        return FUNCTIONS.get(function, _refuse(f"it uses {name}"))(*arguments, **options)

    __bool__ = _refuse("it branches on a value that is learned. For `if`, write np.where")
    __float__ = __int__ = __index__ = _refuse(
        "it makes a Python number of a value. For math.sqrt, write np.sqrt"
    )
    __array__ = _refuse("it makes a real array of a value, as np.array and other libraries do")
    __iter__ = _refuse("it loops over an array")
    __setitem__ = _refuse("it assigns to elements of an array")


class Operator(Symbol):
    """An n×n matrix A, known only by what it does: `right(B)` is BA, and `left(B)` is BAᵀ."""

    def __init__(self, trace: Trace, right: Callable[[Any], Any], left: Callable[[Any], Any]) -> None:
        self.trace, self.dims, self.right, self.left = trace, ("n", "n"), right, left

    @property
    def T(self) -> "Operator":
        return Operator(self.trace, self.left, self.right)

    def __getattr__(self, name: str) -> Any:
        if name == "node":
            raise FormulaError("it does more with an n×n matrix than add it, scale it and multiply by it")
        return super().__getattr__(name)


def _combined(op: str, operands: list[Symbol]) -> Operator:
    """Arithmetic that gives an n×n matrix."""
    first, last, function = operands[0], operands[-1], getattr(np, op)
    matrices = [each for each in operands if isinstance(each, Operator)]
    if op == "multiply" and not matrices:
        column, row = (each.like(each.node, "n") for each in sorted(operands, key=lambda each: each.dims[-1]))
        return Operator(first.trace, lambda B: _spread(B @ column, row), lambda B: _spread(B @ row, column))
    is_scaling = (op == "multiply" and not (first.dims and last.dims)) or (op == "divide" and not last.dims)
    if not (is_scaling or (op in ("add", "subtract", "negative") and len(matrices) == len(operands))):
        raise FormulaError("it does more with an n×n matrix than add it, scale it and multiply by it")

    def acting(side: str) -> Callable[[Any], Any]:
        return lambda B: function(*(getattr(each, side)(B) if each.dims else each for each in operands))

    return Operator(first.trace, acting("right"), acting("left"))


def _spread(column: Symbol, row: Symbol) -> Symbol:
    return column[:, None] * row if column.dims else column * row


def symbols(*values: Any) -> list[Symbol]:
    """All as stand-ins, where at least one is."""
    trace = next(value.trace for value in values if isinstance(value, Symbol))
    return [trace.symbol(value) for value in values]


def elementwise(op: str, *values: Any) -> Any:
    """An operation on single elements, with NumPy's broadcasting."""
    operands = symbols(*values)
    rank = max(each.ndim for each in operands)
    shapes = [("1",) * (rank - each.ndim) + each.dims for each in operands]
    lengths = [set(column) - {"1"} for column in zip(*shapes, strict=True)]
    if any(len(names) > 1 for names in lengths):
        raise FormulaError(
            f"it combines arrays of shapes {' and '.join(shape_of(each) for each in operands)}"
        )
    dims = tuple(min(names, default="1") for names in lengths)
    if dims == ("n", "n"):
        return _combined(op, operands)
    nodes = [
        algebra.transposed(each.node) if dims == ("m", "m") and shape == ("1", "m") else each.node
        for each, shape in zip(operands, shapes, strict=True)
    ]
    return operands[0].like(operands[0].trace.graph.apply(op, *nodes), *dims)


def shape_of(symbol: Symbol) -> str:
    """A shape as messages give it."""
    return f"({', '.join(symbol.dims)}{',' * (symbol.ndim == 1)})"
