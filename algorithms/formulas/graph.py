"""A formula as a graph of operations, in index notation.

A node's `axes` say what it varies with: i and k run over the m units, and j over the n inputs. So "" is a
number, "i" and "j" are vectors, "ik" is m×m and "ij" is m×n. Along any other axis a node is constant.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

ARITHMETIC = frozenset(
    {"add", "subtract", "multiply", "divide", "power", "sqrt", "tanh", "exp", "log", "cos", "sin"}
)
"""The operations on single elements that cost a flop. Like the others, they have their NumPy names."""
COMPARISONS = frozenset({"less", "less_equal", "equal", "not_equal"})
ELEMENTWISE = ARITHMETIC | COMPARISONS | {"negative", "absolute", "sign", "maximum", "minimum", "where"}
LITERALS = (0.0, 1.0, -1.0)
"""Constants that are compiled in. Any other is read from memory, so that all its values share one kernel."""
_MAX_EXPANDED_POWER = 8  # up to here, a few products are quicker than `pow` and about as exact


class Untraceable(Exception):
    """A formula does something that the vector compiler does not take."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operation. Equal operations on equal operands are the same node."""

    graph: "Graph"
    number: int
    op: str
    axes: str
    operands: tuple["Node", ...]
    value: Any

    def is_constant(self, value: float) -> bool:
        """Whether it is that number everywhere."""
        return self.op == "constant" and self.value == value

    def __add__(self, other: "Node | float") -> "Node":
        return self.graph.apply("add", self, other)

    def __sub__(self, other: "Node | float") -> "Node":
        return self.graph.apply("subtract", self, other)

    def __mul__(self, other: "Node | float") -> "Node":
        return self.graph.apply("multiply", self, other)

    def __neg__(self) -> "Node":
        return self.graph.apply("negative", self)


class Graph:
    """The nodes of one formula."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def node(self, op: str, axes: str, *operands: Node, value: Any = None) -> Node:
        """The node of that operation, as it stands."""
        key = (op, axes, operands, value)
        if key not in self._nodes:
            self._nodes[key] = Node(self, len(self._nodes), op, axes, operands, value)
        return self._nodes[key]

    def constant(self, value: float) -> Node:
        """A number that is known while tracing."""
        return self.node("constant", "", value=float(value))

    def input(self, name: str, axes: str) -> Node:
        """A value that the formula is given."""
        return self.node("input", axes, value=name)

    def apply(self, op: str, *given: Node | float) -> Node:
        """An operation on single elements, less any arithmetic that constants make needless."""
        operands = [each if isinstance(each, Node) else self.constant(each) for each in given]
        if all(each.op == "constant" for each in operands):
            with np.errstate(all="ignore"):
                return self.constant(getattr(np, op)(*(each.value for each in operands)))
        if op in ("add", "multiply"):
            operands.sort(key=lambda each: (each.op == "constant", each.number))
        if simpler := self._simplified(op, *operands):
            return simpler
        axes = "".join(sorted({axis for each in operands for axis in each.axes}))
        return self.node(op, axes, *operands)

    def _simplified(self, op: str, first: Node, *rest: Node) -> Node | None:
        if op == "negative" and first.op == "negative":
            return first.operands[0]
        if op == "subtract" and first.is_constant(0):
            return -rest[0]
        if op == "where" and first.op == "constant":
            return rest[0] if first.value else rest[1]
        if op == "divide" and first.axes not in ("", "i") and not rest[0].axes:  # a product is far faster
            return first * self.apply("divide", 1.0, rest[0])
        if not rest or rest[0].op != "constant":
            return None
        value = rest[0].value
        if value == {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1}.get(op):
            return first
        if op == "multiply" and value in (0, -1):
            return -first if value else rest[0]
        return self._power(first, value) if op == "power" else None

    def _power(self, base: Node, exponent: float) -> Node | None:
        """Small whole and half powers, by multiplication and roots."""
        if not (abs(exponent) <= _MAX_EXPANDED_POWER and (2 * exponent).is_integer()):
            return None
        if exponent < 0:
            return self.apply("divide", 1.0, self.apply("power", base, -exponent))
        if exponent <= 0.5:
            return self.apply("sqrt", base) if exponent else self.constant(1)
        half = exponent // 2 or 1
        return self.apply("power", base, half) * self.apply("power", base, exponent - half)


def postorder(results: Iterable[Node], is_known: Callable[[Node], bool] = lambda _: False) -> list[Node]:
    """The results and all that they need, each after its operands. Known nodes are not entered or listed."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found and not is_known(node):
            for operand in node.operands:
                visit(operand)
            found[node] = None

    for result in results:
        visit(result)
    return list(found)


def constants_of(results: Iterable[Node]) -> list[Node]:
    """The constants that a kernel for these results reads from memory."""
    return [node for node in postorder(results) if node.op == "constant" and node.value not in LITERALS]


def structure_key(results: Iterable[Node]) -> str:
    """A text that is the same for formulas that differ only in their `constants_of`."""
    results = list(results)
    numbers = {node: number for number, node in enumerate(postorder(results))}
    variable = set(constants_of(results))
    lines = [
        (
            node.op,
            node.axes,
            [numbers[each] for each in node.operands],
            None if node in variable else node.value,
        )
        for node in numbers
    ]
    return repr((lines, [numbers[result] for result in results]))
