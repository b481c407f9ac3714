"""An update of each weight, traced from NumPy and emitted as passes over the laid-out weights.

Whatever is the same for all weights is found once. Each sum over the weights takes a pass of its own, and a
last pass updates the weights and the state.
"""

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from algorithms.arrays import Array
from algorithms.formulas import Trace, Untraceable
from algorithms.formulas.elementwise import emit_elementwise
from algorithms.formulas.graph import ARITHMETIC, ELEMENTWISE, Node, constants_of, postorder, structure_key
from algorithms.kernels.rows import sum_over
from algorithms.kernels.simd import Code, Memory, Value

_OPERATIONS = ELEMENTWISE | {"input", "constant", "sum", "size"}
Strip = tuple[Value | int, Value, Memory]
"""Where some weights start and stop, and what holds their gradient at those offsets."""


def _traced(
    update: Callable[..., Any], names: list[str], size: int, is_summed: bool
) -> tuple[Node, dict[Node, Node]]:
    """The new weights, and each state's new value. A state is one number until the update makes it more."""
    shapes: list[tuple[str, ...]] = [()] * len(names)
    while True:
        trace = Trace(size + 1, size)
        state = [trace.input(f"state {place}", *shape) for place, shape in enumerate(shapes)]
        old = [each.node for each in state]
        g = trace.input("summed gradient", "n") * (trace.input("share") if is_summed else 1)
        found = update(trace.input("w", "n"), g, trace.input("rate"), **dict(zip(names, state, strict=True)))
        w, *new = map(trace.symbol, found if isinstance(found, tuple) else (found,))
        if w.dims != ("n",) or any(each.dims not in ((), ("n",)) for each in new):
            raise Untraceable("its state is neither numbers nor arrays shaped as w")
        if (wider := [max(shape, each.dims) for shape, each in zip(shapes, new, strict=True)]) == shapes:
            return w.node, {before: after.node for before, after in zip(old, new, strict=True)}
        shapes = wider


def _is_descent(w: Node) -> bool:
    given = w.graph.input
    step = given("rate", "") * (given("summed gradient", "j") * given("share", ""))
    return w in (given("w", "j") - step, given("w", "j") + -step)


def _is_shared(node: Node) -> bool:
    return not node.axes


def _pass_flops(results: list[Node]) -> int:
    return sum(node.op in ARITHMETIC for node in postorder(results, _is_shared))


class Formula:
    """The trace of `update(w, g, rate, **state)` at some number of weights."""

    def __init__(
        self,
        update: Callable[..., Any],
        first: dict[str, Any],
        size: int,
        read: Sequence[str],
        is_summed: bool,
    ) -> None:
        """The states named in `read` are for `state`. A gradient that `is_summed` is made a mean."""
        if not all(isinstance(each, numbers.Real) for each in first.values()):
            raise Untraceable("its state does not start from numbers")
        w, new = _traced(update, list(first), size, is_summed)
        starts = dict(zip(new, map(float, first.values()), strict=True))
        self._read = {name: node for name, node in zip(first, new, strict=True) if name in read}
        kept = list(self._read.values())  # any other state that never reaches the weights is dropped
        while more := [
            node for node in postorder([w, *map(new.__getitem__, kept)]) if node in new and node not in kept
        ]:
            kept += more
        self._w, *values = self._results = [w, *map(new.__getitem__, kept)]
        self._new, nodes = dict(zip(kept, values, strict=True)), postorder(self._results)
        if any(node.op not in _OPERATIONS or node.axes not in ("", "j") for node in nodes):
            raise Untraceable("it uses an array that is not made from w, g or its state")
        self._scalars = [*constants_of(self._results), *filter(_is_shared, kept)]
        self._vectors = [node for node in kept if node.axes]

        self.key = structure_key([*self._results, *kept])
        """The same for formulas that differ only in their numbers."""
        self.scalars = np.array([starts.get(node, node.value) for node in self._scalars], np.float64)
        """Its constants, and the starting values of the state that all weights share."""
        self.vectors = [starts[node] for node in self._vectors]
        """The starting values of the state that each weight has."""
        self.is_descent = _is_descent(w)
        """Whether it is just w − rate·g."""
        self.shared_flops = sum(node.op in ARITHMETIC for node in filter(_is_shared, nodes))
        sums = [list(node.operands) for node in nodes if node.op == "sum"]
        self.has_sums = bool(sums)
        """If it has none, each weight can be updated as soon as its own gradient is known."""
        self.weight_flops = sum(map(_pass_flops, [self._results, *sums])) + len(sums)

    def state(self, scalars: Array, vectors: Array) -> dict[str, Any]:
        """The states that are read, by name, from a run's scalars and its vectors without their padding."""
        found = dict(zip([*self._scalars, *self._vectors], [*scalars, *vectors], strict=True))
        return {name: found[node] for name, node in self._read.items()}

    def emit(
        self, code: Code, given: dict[str, Value], w: Memory, G: Memory, span: Value, scalars: Memory,
        vectors: Memory, unpadded: Callable[[Value, Value], Value], strips: Iterable[Strip],
    ) -> None:  # fmt: skip
        """Update w and the state, and clear the summed gradient G. `given` holds rate, share and n.

        `strips` emits the loop that covers the weights. Only the sums read G itself.
        """
        shared = {node: scalars[place] for place, node in enumerate(self._scalars)}
        rows = {node.value: vectors.row(place) for place, node in enumerate(self._vectors)}
        rows |= {"w": w, "summed gradient": G}

        def at(j: Value, results: list[Node]) -> list[Value]:
            found = dict(shared)
            for node in postorder(results, _is_shared):
                operands = (found[each] for each in node.operands)
                found[node] = (
                    emit_elementwise(code, node.op, *operands) if node.operands else rows[node.value].load(j)
                )
            return [found[each] for each in results]

        def total(node: Node) -> Value:
            return sum_over(code, span, lambda j: unpadded(j, at(j, [node])[0]))

        for node in postorder(self._results, shared.__contains__):
            if node.op == "sum":
                shared[node] = total(node.operands[0])
            elif node.op == "constant":
                shared[node] = Value(code, code.raw(node.value))
            elif _is_shared(node):
                operands = (shared[each] for each in node.operands)
                shared[node] = (
                    emit_elementwise(code, node.op, *operands) if node.operands else given[node.value]
                )
        for node in filter(_is_shared, self._new):
            scalars[self._scalars.index(node)] = _normal(code, shared[self._new[node]])
        for start, stop, rows["summed gradient"] in strips:
            with code.loop(start, stop, code.lanes) as j:
                new_w, *state = at(j, [self._w, *map(self._new.__getitem__, self._vectors)])
                w.store(j, unpadded(j, new_w))
                rows["summed gradient"].store(j, 0.0)
                for node, value in zip(self._vectors, state, strict=True):
                    rows[node.value].store(j, _normal(code, value))


def _normal(code: Code, value: Value) -> Value:
    """Zero for a subnormal number. A dead unit's moments would stick at one, which slows some processors."""
    least = np.finfo(code.dtype if value.is_vector else np.float64).smallest_normal
    return code.select(code.math("fabs", value) < float(least), 0.0, value)
