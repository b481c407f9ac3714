"""Matrix products as sums over an index, in the cheapest form that their operands' structure allows.

An m×n expression is a sum of terms, each a factor for the row times something as wide as the input. A
product with an outer product is then a total down the rows, and with its lower triangle a running total. So
Sanger's rule, which takes m²n flops as it is printed, costs 6mn.
"""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from algorithms.formulas.graph import ELEMENTWISE, Node


def summed(node: Node, axis: str) -> Node:
    """The sum over one axis. Over i, the node must not vary with k."""
    graph = node.graph
    if axis not in node.axes:
        return node * graph.node("size", "", value="n" if axis == "j" else "m")
    if node.axes == "k":
        return summed(transposed(node), "i")
    return graph.node("sum", node.axes.replace(axis, ""), collected(node), value=axis)


def transposed(node: Node, symmetric: frozenset[Node] = frozenset()) -> Node:
    """The node with i and k exchanged. The inputs in `symmetric` are their own transposes."""
    graph = node.graph
    if not node.axes or node in symmetric:
        return node
    if node.axes == "i":
        return graph.node("across", "k", node)
    if node.op in ("across", "transpose"):
        return node.operands[0]
    if node.op in ELEMENTWISE:
        return graph.apply(node.op, *(transposed(each, symmetric) for each in node.operands))
    if node.op == "band":
        (low, high), (inner,) = node.value, node.operands
        if low == high == 0:
            return node
        return band(
            transposed(inner, symmetric), None if high is None else -high, None if low is None else -low
        )
    if node.op == "gram":
        return graph.node("gram", "ik", *node.operands[::-1])
    return graph.node("transpose", "ik", node)


def band(node: Node, low: int | None, high: int | None) -> Node:
    """The m×m matrix that is the node where low ≤ k − i ≤ high, and elsewhere zero. None is no bound."""
    if node.is_constant(0):
        return node
    if node.op == "band":
        lows, highs = (
            [end for end in pair if end is not None] for pair in zip(node.value, (low, high), strict=True)
        )
        low, high = max(lows, default=None), min(highs, default=None)
        is_empty = lows and highs and max(lows) > min(highs)
        return node.graph.constant(0) if is_empty else band(node.operands[0], low, high)
    return node.graph.node("band", "ik", diagonal(node) if low == high == 0 else node, value=(low, high))


def diagonal(node: Node) -> Node:
    """The vector of an m×m matrix's diagonal."""
    graph = node.graph
    if "k" not in node.axes:
        return node
    if node.op in ELEMENTWISE:
        return graph.apply(node.op, *map(diagonal, node.operands))
    if node.op == "across":
        return node.operands[0]
    if node.op == "band":
        low, high = node.value
        return diagonal(node.operands[0]) if (low or 0) <= 0 <= (high or 0) else graph.constant(0)
    if node.op == "gram":
        return summed(node.operands[0] * node.operands[1], "j")
    return graph.node("diagonal", "i", node)


def is_strictly_lower(node: Node, assumed: frozenset[Node]) -> bool:
    """Whether an m×m matrix is zero on and above its diagonal, if the `assumed` inputs are."""
    found = [is_strictly_lower(each, assumed) for each in node.operands if node.op in (*_LINEAR, "band")]
    if node.op == "band":
        return found[0] or (node.value[1] or 0) < 0
    if node.op in _LINEAR:
        return found[0] if node.op == "divide" else any(found) if node.op == "multiply" else all(found)
    return node.is_constant(0) or node in assumed


_LINEAR = ("add", "subtract", "negative", "multiply", "divide")


class _Term(NamedTuple):
    """weight × the factors, which vary only with the row, × `rest`."""

    weight: float
    factors: tuple[Node, ...]
    rest: Node

    @property
    def coefficient(self) -> Node:
        numbers_first = sorted(self.factors, key=lambda each: each.axes)
        return functools.reduce(operator.mul, numbers_first, self.rest.graph.constant(self.weight))


def _terms(node: Node) -> list[_Term]:
    """A matrix as a sum of terms. One that is constant along its rows has a `rest` of 1."""
    graph = node.graph
    if node.op == "constant":
        return [_Term(node.value, (), graph.constant(1))] if node.value else []
    if node.axes in ("", "i"):
        is_product = node.op == "multiply"
        return _times(_terms(node.operands[0]), node.operands[1]) if is_product else _times(_ones(node), node)
    if node.op in _LINEAR and len(node.axes) > 1:
        first, last = node.operands[0], node.operands[-1]
        if node.op in ("add", "subtract", "negative"):
            signed = _times(_terms(last), graph.constant(1 if node.op == "add" else -1))
            return signed if node.op == "negative" else _terms(first) + signed
        if last.axes in ("", "i"):
            return _times(_terms(first), last if node.op == "multiply" else graph.apply("divide", 1.0, last))
        if node.op == "multiply" and first.axes in ("", "i"):
            return _times(_terms(last), first)
        if node.op == "multiply" and node.axes == "ik":
            left, right = _merged(first), _merged(last)
            if all(term.rest.op == "band" or "i" not in term.rest.axes for term in left + right):
                return [
                    _Term(a.weight * b.weight, a.factors + b.factors, _masked(a.rest, b.rest))
                    for a, b in itertools.product(left, right)
                ]
    return [_Term(1.0, (), node)]


def _masked(A: Node, B: Node) -> Node:
    """The product of two m×m matrices, element by element, with any band taken outside."""
    for one, other in ((A, B), (B, A)):
        if one.op == "band":
            return band(_masked(one.operands[0], other), *one.value)
    return A * B


def _ones(like: Node) -> list[_Term]:
    return [_Term(1.0, (), like.graph.constant(1))]


def _times(terms: list[_Term], factor: Node) -> list[_Term]:
    if factor.op == "multiply":
        return functools.reduce(_times, factor.operands, terms)
    if factor.op == "negative":
        return _times([term._replace(weight=-term.weight) for term in terms], factor.operands[0])
    if factor.op == "constant":
        return [term._replace(weight=term.weight * factor.value) for term in terms]
    return [term._replace(factors=(*term.factors, factor)) for term in terms]


def _total(parts: Iterable[tuple[float, Node]], like: Node) -> Node:
    """The weighted sum, with a subtraction for each negative weight."""
    total = like.graph.constant(0)
    for weight, node in sorted(parts, key=lambda part: part[0] < 0):
        total = total - node * -weight if weight < 0 else total + node * weight
    return total


def _merged(node: Node) -> list[_Term]:
    """The terms, one for each `rest`."""
    alike: dict[Node, list[_Term]] = {}
    for term in _terms(node):
        alike.setdefault(term.rest, []).append(term)
    return [
        terms[0] if len(terms) == 1 else _Term(1.0, (_total(map(_signed, terms), rest),), rest)
        for rest, terms in alike.items()
    ]


def _signed(term: _Term) -> tuple[float, Node]:
    return -1.0 if term.weight < 0 else 1.0, term._replace(weight=abs(term.weight)).coefficient


def collected(node: Node) -> Node:
    """An m×n expression with equal factors collected, so that each is applied once."""
    if node.axes != "ij":
        return node
    groups: dict[frozenset[tuple[Node, int]], list[_Term]] = {}
    for term in _merged(node):
        groups.setdefault(frozenset(Counter(term.factors).items()), []).append(term)
    parts = []
    for first, *others in (sorted(terms, key=lambda term: len(term.rest.axes)) for terms in groups.values()):
        inner = _within(first.rest)
        for term in others:
            inner = _added(inner, term.weight / first.weight, _within(term.rest))
        sign, coefficient = _signed(first)
        parts.append((sign, coefficient * inner))
    return _total(parts, node)


def _within(node: Node) -> Node:
    is_function = node.op in ELEMENTWISE and node.axes == "ij"
    return node.graph.apply(node.op, *map(collected, node.operands)) if is_function else node


def _added(total: Node, weight: float, node: Node) -> Node:
    """total + weight × node. A running total takes the vector that it is added to as its start."""
    if node.op == "running" and total.axes == "j" and node.operands[0].is_constant(0):
        return node.graph.node("running", "ij", total, collected(node.operands[1] * weight), value=node.value)
    return _total([(1.0, total), (weight, node)], node)


def running(node: Node, inclusive: bool = True) -> Node:
    """For each row, the sum of the rows above it, and with `inclusive` its own."""
    graph = node.graph
    if "j" not in node.axes:
        return summed(band(transposed(node), None, 0 if inclusive else -1), "k")
    return graph.node("running", "ij", graph.constant(0), collected(node), value=inclusive)


def _sum_of(nodes: Iterable[Node], like: Node) -> Node:
    return functools.reduce(operator.add, nodes, like.graph.constant(0))


def row_products(A: Node, B: Node) -> Node:
    """ABᵀ, for m×n matrices."""

    def product(a: Node, b: Node) -> Node:
        if a.axes == b.axes == "ij":
            return a.graph.node("gram", "ik", a, b)
        return transposed(summed(a * b, "j")) if b.axes == "ij" else summed(a * b, "j")

    pairs = ((a, b) for a in _merged(A) for b in _merged(B))
    return _sum_of((a.coefficient * transposed(b.coefficient) * product(a.rest, b.rest) for a, b in pairs), A)


def times_vector(A: Node, v: Node) -> Node:
    """Av, for an A that is as wide as the input. MWv is found as M(Wv)."""

    def product(rest: Node) -> Node:
        if rest.op == "mix":
            return _times_column(rest.operands[0], times_vector(rest.operands[1], v))
        return summed(rest * v, "j")

    return _sum_of((term.coefficient * product(term.rest) for term in _merged(A)), A)


def sum_of_rows(B: Node) -> Node:
    """The sum of the rows of an m×n matrix, or of the entries of a column."""
    if B.axes != "ij":
        return summed(B, "i")
    terms = _merged(B)
    whole = _sum_of((term.coefficient * term.rest for term in terms if term.rest.axes == "ij"), B)
    outer = (summed(term.coefficient, "i") * term.rest for term in terms if term.rest.axes != "ij")
    return _sum_of([summed(whole, "i"), *outer], B)


def mixed_rows(A: Node, B: Node) -> Node:
    """AB, for an m×m matrix A and a B that is m×n, or m×m."""
    if "k" in B.axes:
        if product := _short_product(A, B):
            return product
        product = _short_product(transposed(B), transposed(A))
        return transposed(product) if product else A.graph.node("product", "ik", A, B)
    if "j" not in B.axes:
        return _times_column(A, B)
    products, dense, parts = [], [], _merged(B)
    if outers := [term for term in parts if term.rest.axes != "ij"]:
        products = [_times_column(A, term.coefficient) * term.rest for term in outers]
        B = _sum_of((term.coefficient * term.rest for term in parts if term not in outers), B)
        if B.is_constant(0):
            return _sum_of(products, A)
    for term in _merged(A):
        if (product := _structured(term.rest, B)) is None:
            dense.append(term.coefficient * term.rest)
        else:
            products.append(term.coefficient * product)
    if dense:
        products.append(A.graph.node("mix", "ij", _sum_of(dense, A), collected(B)))
    return _sum_of(products, A)


def _times_column(A: Node, v: Node) -> Node:
    """Av, for an m×m matrix. WWᵀv is found as W(Wᵀv)."""
    terms = _merged(A)
    if not (grams := [term for term in terms if term.rest.op == "gram"]):
        return summed(A * transposed(v), "k")
    others = _sum_of((term.coefficient * term.rest for term in terms if term not in grams), A)
    products = (
        term.coefficient * times_vector(term.rest.operands[0], sum_of_rows(v * term.rest.operands[1]))
        for term in grams
    )
    return _sum_of([_times_column(others, v), *products], A)


def _short_product(A: Node, B: Node) -> Node | None:
    """The product of m×m matrices in O(m²) flops, if A is made of diagonals and outer products."""
    products = []
    for term in _merged(A):
        if term.rest.op == "band" and term.rest.value == (0, 0):
            products.append(term.coefficient * term.rest.operands[0] * B)
        elif "i" not in term.rest.axes:
            products.append(
                term.coefficient * transposed(_times_column(transposed(B), transposed(term.rest)))
            )
        else:
            return None
    return _sum_of(products, A)


def _structured(A: Node, B: Node, low: int | None = None, high: int | None = None) -> Node | None:
    """The product of a band of A with B in O(mn) flops, or None if A has too little structure."""
    if A.op == "band" and low is high is None:
        terms = _merged(A.operands[0])
        products = [_structured(term.rest, B, *A.value) for term in terms]
        if None in products:
            return None
        return _sum_of(
            (term.coefficient * each for term, each in zip(terms, products, strict=True) if each), A
        )
    if low == high == 0:
        return diagonal(A) * B
    if "i" in A.axes:
        return None
    scaled = transposed(A) * B
    if low is None and high in (0, -1):
        return running(scaled, high == 0)
    if high is None and low in (0, 1):
        return sum_of_rows(scaled) - running(scaled, low == 1)
    return sum_of_rows(scaled) if low is high is None else None
