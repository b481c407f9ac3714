"""Stand-ins for arrays, which record what NumPy is asked to do with them."""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from algorithms.formulas import algebra, fixed
from algorithms.formulas.graph import COMPARISONS, ELEMENTWISE, Graph, Node, Untraceable

Dims = tuple[str, ...]
"""The shape of an array, with each length named "m", "n" or "1"."""

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""What each NumPy function does to stand-ins. `functions` fills it."""
_MORE_THAN_LINEAR = "it does more with an n×n matrix than add it, scale it and multiply by it"


class Trace:
    """The recording of one formula, with m units and n inputs."""

    def __init__(self, m: int, n: int, hints: Sequence[tuple[Dims, Any]] = ()) -> None:
        """`hints` are the `seen` of a trace at other sizes, for where these leave a shape in doubt."""
        self.graph, self.lengths, self._hints = Graph(), {"1": 1, "m": m, "n": n}, list(hints)
        self.seen: list[tuple[Dims, Any]] = []
        """The shape and the band of each real array that the formula used."""
        self.arrays: list[np.ndarray] = []
        """Those that have no simple pattern. A node "given" holds its array's place here."""
        self.has_operators = False
        """Whether the formula has an n×n matrix, which NumPy would have to form."""

    def input(self, name: str, *dims: str) -> "Symbol":
        """A stand-in for an argument."""
        return Symbol(self, self.graph.input(name, axes_of(dims)), dims)

    def symbol(self, value: Any) -> "Symbol":
        """A stand-in for a number or a real array."""
        if isinstance(value, Symbol):
            return value
        if not isinstance(value, numbers.Real | np.bool_ | np.ndarray | list | tuple):
            raise Untraceable(f"it has a {type(value).__name__} where an array or a number is needed")
        array = np.asarray(value, np.float64)
        if not array.ndim:
            return Symbol(self, self.graph.constant(float(array)), ())
        dims, hinted = self._hints.pop(0) if self._hints else ((), None)
        if tuple(self.lengths[dim] for dim in dims) != array.shape:
            names = {length: dim for dim, length in reversed(self.lengths.items())}
            if array.ndim > 2 or not names.keys() >= set(array.shape):
                raise Untraceable(f"it uses an array of shape {array.shape}, whose lengths are not m or n")
            dims = tuple(names[length] for length in array.shape)
        band = fixed.band_of(array, hinted, is_square=dims in (("m", "m"), ("n", "n")))
        self.seen.append((dims, band))
        if dims != ("n", "n"):
            return Symbol(self, fixed.node_of(self.graph, array, axes_of(dims), band, self.arrays), dims)
        if not np.array_equal(array, np.diag(array.diagonal())):
            raise Untraceable("it uses a fixed n×n array that is not diagonal")
        scales = array.diagonal()
        row = fixed.node_of(self.graph, scales, "j", fixed.band_of(scales), self.arrays)
        return FUNCTIONS[np.diag](Symbol(self, row, ("n",)))


def axes_of(dims: Dims) -> str:
    """The axes of the node for an array of that shape."""
    return {0: "", 1: "i", 2: "ik"}[dims.count("m")] + "j" * dims.count("n")


def _refuse(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(what)

    return refuse


class Symbol(NDArrayOperatorsMixin):
    """An array whose values are not known. An n×n one is never formed: it is an `Operator`."""

    dtype = np.dtype(np.float64)

    def __init__(self, trace: Trace, node: Node, dims: Dims) -> None:
        self.trace, self.dims, self.is_boolean = trace, dims, False
        self._stored, self._is_transposed = [node], False  # its views share the list

    @property
    def node(self) -> Node:
        return algebra.transposed(self._stored[0]) if self._is_transposed else self._stored[0]

    def _view(self, *dims: str, is_transposed: bool = False) -> "Symbol":
        """The same elements in another shape. As in NumPy, a change in place to either changes both."""
        view = self.like(self.node, *dims)
        view.is_boolean, view._is_transposed = self.is_boolean, self._is_transposed != is_transposed
        if dims:
            view._stored = self._stored
        return view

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
        return self._view(*self.dims[::-1], is_transposed=self.dims == ("m", "m"))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "Symbol":
        """Only axes of length one can be added or dropped."""
        parts, left, dims = index if isinstance(index, tuple) else (index,), list(self.dims), []
        for place, part in enumerate(parts):
            if part is None:
                dims.append("1")
            elif part is Ellipsis:
                while len(left) > sum(each is not None for each in parts[place + 1 :]):
                    dims.append(left.pop(0))
            elif left and isinstance(part, slice) and part == slice(None):
                dims.append(left.pop(0))
            elif not (left and isinstance(part, int) and part == 0 and left.pop(0) == "1"):
                raise Untraceable("it picks elements or rows out of an array")
        if len(dims + left) > 2:
            raise Untraceable("it makes an array of three dimensions")
        return self._view(*dims, *left)

    def reshape(self, *shape: Any) -> "Symbol":
        """A vector as a row, a column or a flat array."""
        lengths = np.empty(self.shape).reshape(*shape).shape
        asked = np.ravel(shape).tolist()
        if lengths == self.shape and self.size > 1:
            return self._view(*self.dims)
        long = [dim for dim in self.dims if dim != "1"] or ["1"]
        if len(long) > 1 or len(lengths) > 2 or max(lengths) != self.size:
            raise Untraceable(f"it reshapes or flattens an array of shape {shape_of(self)}")
        place = asked.index(-1) if -1 in asked else lengths.index(self.size)
        return self._view(*(long[0] if at == place else "1" for at in range(len(lengths))))

    def copy(self) -> "Symbol":
        copy = self.like(self.node, *self.dims)
        copy.is_boolean = self.is_boolean
        return copy

    def flatten(self) -> "Symbol":
        return self.reshape(-1).copy()

    def astype(self, dtype: Any) -> "Symbol":
        if np.dtype(dtype) != self.dtype:
            raise Untraceable(f"it converts an array to {np.dtype(dtype)}")
        return self.like(self.node, *self.dims)

    def _assign(self, value: "Symbol") -> "Symbol":
        """Change it in place, as `r -= y @ W` does."""
        if value.shape != self.shape:
            raise Untraceable(f"it writes an array of shape {shape_of(value)} into one of {shape_of(self)}")
        self._stored[0] = algebra.transposed(value.node) if self._is_transposed else value.node
        self.dims = value.dims
        return self

    def __getattr__(self, name: str) -> Any:
        """Methods that are NumPy functions too, such as `sum`."""
        function: Any = getattr(np, name, None)
        if name.startswith("_") or not (callable(function) or hasattr(np.ndarray, name)):
            raise AttributeError(f"an array has no attribute '{name}'")
        return functools.partial(
            function if function in FUNCTIONS else _refuse(f"it uses the method {name}"), self
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(hasattr(type(each), "__array_ufunc__") and not isinstance(each, _OPERANDS) for each in inputs):
            return NotImplemented
        (out,) = options.pop("out", (None,))
        if method == "__call__" and not options and ufunc in FUNCTIONS:
            result = FUNCTIONS[ufunc](*inputs)
        elif method == "__call__" and not options and ufunc.__name__ in ELEMENTWISE:
            result = elementwise(ufunc.__name__, *inputs)
        else:
            raise Untraceable(f"it uses np.{ufunc.__name__}{'' if method == '__call__' else f'.{method}'}")
        if isinstance(out, np.ndarray) and out is not inputs[0]:
            raise Untraceable("it writes into a fixed array")
        result.is_boolean = ufunc.__name__ in _LOGICAL
        if ufunc in (np.add, np.multiply) and all(getattr(each, "is_boolean", False) for each in inputs):
            result = result != 0  # NumPy adds truths as `or`
        return out._assign(result) if type(out) in (Symbol, Operator) and out.dims else result

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if not all(issubclass(each, _OPERANDS) for each in types):
            return NotImplemented
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        return FUNCTIONS.get(function, _refuse(f"it uses {name}"))(*arguments, **options)

    __bool__ = _refuse("it branches on a value that is learned. For `if`, write np.where")
    __float__ = __int__ = __index__ = _refuse(
        "it makes a Python number of a value. For math.sqrt, write np.sqrt"
    )
    __array__ = _refuse("it makes a real array of a value, as np.array and other libraries do")
    __iter__ = _refuse("it loops over an array")
    __setitem__ = _refuse("it assigns to elements of an array")


_OPERANDS = (Symbol, np.ndarray, np.generic)
_LOGICAL = COMPARISONS | {"greater", "greater_equal", "invert", "bitwise_and", "bitwise_or"}
_LOGICAL |= {"logical_and", "logical_or", "logical_not"}


class Operator(Symbol):
    """An n×n matrix A, known only by what it does: `right(B)` is BA, and `left(B)` is BAᵀ."""

    def __init__(self, trace: Trace, right: Callable[[Any], Any], left: Callable[[Any], Any]) -> None:
        self.trace, self.dims, self.right, self.left = trace, ("n", "n"), right, left
        self.is_boolean, trace.has_operators = False, True

    @property
    def T(self) -> "Operator":
        return Operator(self.trace, self.left, self.right)

    def copy(self) -> "Operator":
        return Operator(self.trace, self.right, self.left)

    def _assign(self, value: Any) -> "Operator":
        self.right, self.left = value.right, value.left
        return self

    @property
    def node(self) -> Node:
        raise Untraceable(_MORE_THAN_LINEAR)


def _combined(op: str, operands: list[Symbol]) -> Operator:
    """Arithmetic that gives an n×n matrix."""
    first, last, function = operands[0], operands[-1], getattr(np, op)
    matrices = [each for each in operands if isinstance(each, Operator)]
    if op == "multiply" and not matrices:
        column, row = (each.like(each.node, "n") for each in sorted(operands, key=lambda each: each.dims[-1]))
        return Operator(first.trace, lambda B: _spread(B @ column, row), lambda B: _spread(B @ row, column))
    is_scaling = (op == "multiply" and not (first.dims and last.dims)) or (op == "divide" and not last.dims)
    if not (is_scaling or (op in ("add", "subtract", "negative") and len(matrices) == len(operands))):
        raise Untraceable(_MORE_THAN_LINEAR)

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
        raise Untraceable(f"it combines arrays of shapes {' and '.join(shape_of(each) for each in operands)}")
    dims = tuple(min(names, default="1") for names in lengths)
    if dims == ("n", "n"):
        return _combined(op, [each.copy() for each in operands])  # it reads them later
    nodes = [
        algebra.transposed(each.node) if dims == ("m", "m") and shape == ("1", "m") else each.node
        for each, shape in zip(operands, shapes, strict=True)
    ]
    return operands[0].like(operands[0].trace.graph.apply(op, *nodes), *dims)


def shape_of(symbol: Symbol) -> str:
    """A shape as messages give it."""
    return f"({symbol.dims[0]},)" if symbol.ndim == 1 else f"({', '.join(symbol.dims)})"
