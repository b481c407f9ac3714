"""Where a compiled formula keeps its values, and the count of what it spends on them.

Everything lies in one block of memory, padded with zeros to whole vectors. An m×m matrix is stored by
columns. An m×n matrix is stored in strips of a few vectors' width, each holding all m rows.
"""

import contextlib
import functools
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from typing import Any

from algorithms.formulas.graph import ARITHMETIC, LITERALS, Node
from algorithms.kernels.routines import as_double, integer_at
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable

STRIP = 8 * LANES
"""The most numbers in one row of a strip."""


class Layout:
    """What all the routines of one kernel share: a place for each value, and the table's order."""

    def __init__(self, constants: list[Node]) -> None:
        self.constants = constants
        self.places: dict[Hashable, Counter[str]] = {}
        self.taken: Counter[str] = Counter()
        self.strip_vectors = 0

    def length(self, code: Code, m: Value, n: Value, taken: Counter[str] | None = None) -> Value:
        """The numbers in the whole block, or in that many values of each kind."""
        rows, columns = rounded_up(m), rounded_up(n)
        sizes: dict[str, Any] = {"": LANES, "i": rows, "ik": rows * rows, "j": columns, "ij": m * columns}
        sizes |= {"lanes": rows * LANES, "strip": m * STRIP}
        counts = self.taken if taken is None else taken
        return sum((sizes[kind] * count for kind, count in counts.items()), Value(code, code.raw(0)))


def rounded_up(count: Value) -> Value:
    """A count rounded up to whole vectors."""
    builder = count.code.builder
    return Value(count.code, builder.and_((count + (LANES - 1)).raw, count.code.raw(-LANES)))


def flops_at(flops: Counter[tuple[int, int]], m: Value, n: Value) -> Value:
    """A frame's flops at those sizes. Six times each coefficient is a whole number."""
    sixths = m * 0
    for (units, inputs), each in flops.items():
        sixths += functools.reduce(operator.mul, [m] * units + [n] * inputs, int(6 * each))
    return sixths // 6


class Frame:
    """One routine's view of the block."""

    def __init__(
        self, code: Code, layout: Layout, block: Memory, table: Memory, first: Value, m: Value, n: Value
    ) -> None:
        self.code, self.layout, self.m, self.n = code, layout, m, n
        self._block, self._table, self._first = block, table, first
        self.numbers: dict[Node, Value] = {}
        self.outside: dict[Node, tuple[Memory, Value]] = {}
        """Inputs and outputs that lie elsewhere, each with the distance between its rows."""
        self.kept: set[Node] = set()
        """The vectors that are stored, as a later step reads them."""
        self.flops: Counter[tuple[int, int]] = Counter()
        """The coefficient of each power of m and n."""
        self.rare_flops = Variable(code, 0)
        """Further flops, which are counted as they are spent."""

    def memory(self, key: Hashable, kind: str = "") -> Memory:
        """The memory of a node, or of anything else of that kind. An m×m matrix has its shape."""
        padded = rounded_up(self.m)
        if isinstance(key, Node):
            if key in self.outside:
                return Memory(self.code, self.outside[key][0].pointer, (padded, self.outside[key][1]))
            if key.op == "given":
                return self._given(key)
            kind = key.axes
        if key not in self.layout.places:
            self.layout.places[key] = self.layout.taken.copy()
            self.layout.taken[kind] += 1
        start = self._block.at(self.layout.length(self.code, self.m, self.n, self.layout.places[key]))
        return Memory(self.code, start.pointer, (padded, padded))

    def _given(self, node: Node) -> Memory:
        """The table gives each fixed array's place and the length of its columns."""
        entry = len(self.layout.constants) + 2 * node.value
        start, pitch = (integer_at(self.code, self._table, entry + field) for field in (0, 1))
        skipped = {"j": 0, "i": self._first, "ik": self._first * (pitch + 1)}[node.axes]
        return Memory(self.code, self._table.at(start + skipped).pointer, (pitch, pitch))

    def number(self, node: Node) -> Value:
        """The value of a node that has no axes."""
        if node in self.numbers:
            return self.numbers[node]
        if node.op == "size":
            return as_double(self.code, self.m if node.value == "m" else self.n)
        if node.op != "constant":
            return self.memory(node)[0]
        if node.value in LITERALS:
            return Value(self.code, self.code.raw(node.value))
        return self._table[self.layout.constants.index(node)]

    def within(self, vector: Value, start: Value, count: Value) -> Value:
        """The vector that begins at `start`, with zeros from `count` on."""
        return self.code.select(self.code.lane_numbers() < count - start, vector, 0.0)

    def spend(self, each: float | Fraction, m: int, n: int = 0) -> None:
        """Count `each` flops times those powers of m and n."""
        self.flops[m, n] += each  # type: ignore[assignment]

    @contextlib.contextmanager
    def rarely(self, condition: Value) -> Iterator[None]:
        """Emit `if condition`, with what it spends going to `rare_flops`."""
        usual, self.flops = self.flops, Counter()
        with self.code.when(condition):
            yield
            self.rare_flops.value += flops_at(self.flops, self.m, self.n)
        self.flops = usual

    def count(self, nodes: Iterable[Node], axes: str | None = None) -> None:
        """Count the arithmetic and the sums among the nodes, over their own axes unless others are given."""
        for node in nodes:
            if node.op in ARITHMETIC or node.op in ("sum", "running"):
                over = axes or (node.operands[0].axes if node.op == "sum" else node.axes)
                self.spend(1, len(over.replace("j", "")), over.count("j"))
            elif node.op in ("mix", "gram"):
                self.spend(2, 2, 1)
