"""From the traced formulas of a rule to its compiled `Learner`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.formulas import algebra
from algorithms.formulas.calls import emit_call
from algorithms.formulas.frame import Frame, Layout, flops_at, rounded_up
from algorithms.formulas.graph import ELEMENTWISE, Node, constants_of, postorder, structure_key
from algorithms.formulas.plan import Assignments, PlanStep, plan, read_later, with_stored_matrices
from algorithms.formulas.sweeps import SAMPLES, InputSweep, finish_sum
from algorithms.formulas.unit_loops import emit_numbers, emit_pairs, emit_units
from algorithms.kernels.jit import c_function, variant
from algorithms.kernels.learner import BLOCK_LENGTH, LEARN, LOAD, READ, SIGNATURE, Learner
from algorithms.kernels.numba_internals import alloca_once
from algorithms.kernels.routines import DOUBLE, as_double, as_memory, subroutine
from algorithms.kernels.simd import Code, Memory, Value, Variable, emitted, padded


@dataclass(frozen=True)
class Formulas:
    """What a learner does, as assignments to inputs. Each routine's `Learner` arguments are inputs too."""

    load: Assignments
    """The state, from "rows", "powers" and "time"."""
    learn: Assignments
    """The next state, from "x". A schedule alone also has "y", "rate" and "term", end to end in `extra`."""
    read: Assignments
    """ "rows" and "covariance", from the state."""

    def nodes(self) -> list[Node]:
        return [node for each in (self.load, self.learn, self.read) for pair in each.items() for node in pair]


_compiled: dict[str, Any] = {}


def compile_learner(formulas: Formulas, arrays: list[Array]) -> Learner:
    """The learner of these formulas, which use those fixed arrays. Those of one structure share a kernel."""
    simplified = Formulas(
        *(
            {state: with_stored_matrices(algebra.collected(new)) for state, new in each.items()}
            for each in (formulas.load, formulas.learn, formulas.read)
        )
    )
    key = structure_key(simplified.nodes())
    if key not in _compiled:
        _compiled.setdefault(key, _compile(simplified, key))  # another thread's may be in use by now
    return Learner(_compiled[key].address, _table(constants_of(simplified.nodes()), arrays))


def _table(constants: list[Node], arrays: list[Array]) -> Array:
    """The constants, then each array's place and column length, then the arrays by columns."""
    parts = [np.pad(each.T, [(0, 0)] * (each.ndim - 1) + [(0, padded(len(each)))]) for each in arrays]
    starts = len(constants) + 2 * len(parts) + np.cumsum([0, *(part.size for part in parts)])
    index = np.array([(start, part.shape[-1]) for start, part in zip(starts, parts, strict=False)], np.int64)
    values = [node.value for node in constants]
    return np.concatenate([values, index.ravel().view(np.float64), *map(np.ravel, parts), [0.0]])


def _compile(formulas: Formulas, key: str) -> Any:
    @emitted(returns=1)
    def body(
        code: Code, task: Value, block: Value, table: Value, rows: Value, extra: Value, first: Value,
        m: Value, n: Value, pitch: Value, count: Value,
    ) -> Value:  # fmt: skip
        emitter, spent = _Emitter(formulas), Memory(code, alloca_once(code.builder, DOUBLE))
        spent[0] = 0.0
        pointers = [as_memory(code, each) for each in (block, table, rows, extra)]
        for number, routine in ((LEARN, _learn), (LOAD, _load), (READ, _read)):
            with code.when(task.equals(number)):
                sizes = (m, n, pitch, count) if number == LEARN else (m, n, pitch)
                routine(code, spent, *pointers, first, *sizes, emitter=emitter)
        with code.when(task.equals(BLOCK_LENGTH)):
            spent[0] = as_double(code, emitter.layout.length(code, m, n))
        return spent[0]

    @variant(key)
    def learner(
        task: int, block: Any, table: Any, rows: Any, extra: Any, first: int, m: int, n: int, pitch: int,
        count: int,
    ) -> float:  # fmt: skip
        return body(task, block, table, rows, extra, first, m, n, pitch, count)

    return c_function(learner, SIGNATURE)


class _Emitter:
    """What the three routines share. Each writes its flops to `spent`."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas, self.layout = formulas, Layout(constants_of(formulas.nodes()))
        self.graph = formulas.nodes()[0].graph
        self.lower = self._always(algebra.is_strictly_lower)
        self.symmetric = self._always(lambda node, assumed: algebra.transposed(node, assumed) is node)

    def _always(self, holds: Any) -> frozenset[Node]:
        """The m×m states that start with a property and keep it, so long as they all have it."""
        load, learn = self.formulas.load, self.formulas.learn
        found = frozenset(state for state in learn if state.axes == "ik" and holds(load[state], frozenset()))
        while (kept := frozenset(state for state in found if holds(learn[state], found))) != found:
            found = kept
        return found

    def steps(
        self, frame: Frame, steps: list[PlanStep], ahead: Assignments, unrolled: bool
    ) -> dict[Node, Any]:
        """Emit the steps. The sums that are found `ahead` are left unfinished, and returned."""
        frame.kept = read_later(steps)
        later: dict[Node, Variable] = {}
        for step in steps:
            if step.kind == "sweep":
                sums = InputSweep(step).emit(frame, unrolled)
                later |= sums
                for node in (
                    node for node in step.results if node.op == "sum" and node not in ahead.values()
                ):
                    if (number := finish_sum(frame, node, sums, node)) is not None:
                        frame.numbers[node] = number
            elif step.kind == "call":
                emit_call(frame, step.results[0], self._structure(step.results[0].operands[0]))
            elif step.kind == "pairs":
                self._pairs(frame, step)
            else:
                (emit_units if step.kind == "units" else emit_numbers)(frame, step)
        return later

    def _structure(self, node: Node) -> str:
        node = node.operands[0] if node.op == "matrix" else node
        if node.axes == "ik" and algebra.is_strictly_lower(node, self.lower):
            return "lower"
        return "symmetric" if algebra.transposed(node, self.symmetric) is node else ""

    def _pairs(self, frame: Frame, step: PlanStep) -> None:
        """Lower triangles are written apart from other matrices, unless those read them."""
        lower = {state: new for state, new in step.writes.items() if state in self.lower}
        others = {state: new for state, new in step.writes.items() if state not in lower}
        if not lower or lower.keys() & set(postorder(others.values(), lambda node: "k" not in node.axes)):
            return emit_pairs(frame, step)
        for writes in filter(None, (lower, others)):
            nodes = postorder(writes.values(), lambda node: node not in step.nodes)
            emit_pairs(frame, PlanStep("pairs", nodes, [], writes), writes is lower)


def _spent(frame: Frame) -> Value:
    return flops_at(frame.flops, frame.m, frame.n) + frame.rare_flops.value


@subroutine
def _load(
    code: Code, spent: Memory, block: Memory, table: Memory, rows: Memory, extra: Memory, first: Value,
    m: Value, n: Value, pitch: Value, *, emitter: _Emitter,
) -> None:  # fmt: skip
    frame, name = Frame(code, emitter.layout, block, table, first, m, n), emitter.graph.input
    frame.outside = {name("rows", "ij"): (rows, pitch), name("powers", "i"): (extra.at(1), m)}
    frame.numbers = {name("time", ""): extra[0]}
    emitter.steps(frame, plan(emitter.formulas.load, {}), {}, unrolled=False)
    spent[0] = as_double(code, _spent(frame))


@subroutine
def _read(
    code: Code, spent: Memory, block: Memory, table: Memory, rows: Memory, extra: Memory, first: Value,
    m: Value, n: Value, pitch: Value, *, emitter: _Emitter,
) -> None:  # fmt: skip
    frame, name = Frame(code, emitter.layout, block, table, first, m, n), emitter.graph.input
    frame.outside = {name("rows", "ij"): (rows, pitch), name("covariance", "ik"): (extra, rounded_up(m))}
    emitter.steps(frame, plan(emitter.formulas.read, {}), {}, unrolled=False)
    spent[0] = as_double(code, _spent(frame))


@subroutine
def _learn(
    code: Code, spent: Memory, block: Memory, table: Memory, X: Memory, extra: Memory, first: Value,
    m: Value, n: Value, pitch: Value, count: Value, *, emitter: _Emitter,
) -> None:  # fmt: skip
    """The sweep that writes the weights also finds the next sample's Wx, so they are read once a sample."""
    writes, name = emitter.formulas.learn, emitter.graph.input
    x, next_x = (name(each, "j") for each in SAMPLES)
    ahead = _ahead(writes, x, next_x)
    steps, opening = plan(writes, ahead), PlanStep("sweep", postorder(ahead, _is_leaf), list(ahead))
    widths = (InputSweep(step).strip_vectors() for step in steps if step.kind == "sweep")
    emitter.layout.strip_vectors = min(widths, default=1)
    in_extra = {
        node: (extra.at(rounded_up(m) * place), rounded_up(n))
        for place, node in enumerate((name("y", "i"), name("rate", "i"), name("term", "ij")))
    }
    with code.when(count > 0):
        frame, rare_flops = Frame(code, emitter.layout, block, table, first, m, n), Variable(code, 0)
        frame.outside = {x: (X, pitch)}
        sums = InputSweep(opening).emit(frame, unrolled=True)
        found = {node: finish_sum(frame, node, sums, node) for node in ahead}
        numbers = {node: Variable(code, value) for node, value in found.items() if value is not None}
        with code.loop(0, count) as t:
            frame = Frame(code, emitter.layout, block, table, first, m, n)
            after = code.select(t + 1 < count, t + 1, t)
            frame.outside = in_extra | {x: (X.at(t * pitch), pitch), next_x: (X.at(after * pitch), pitch)}
            frame.numbers = {node: variable.value for node, variable in numbers.items()}
            sums = emitter.steps(frame, steps, ahead, unrolled=True)
            for node, following in ahead.items():
                if (number := finish_sum(frame, following, sums, node)) is not None:
                    numbers[node].value = number
            rare_flops.value += frame.rare_flops.value
        spent[0] = as_double(code, flops_at(frame.flops, m, n) * count + rare_flops.value)


def _is_leaf(node: Node) -> bool:
    return not node.operands


def _ahead(writes: Assignments, x: Node, next_x: Node) -> Assignments:
    """For each sum along the rows that needs only x and the wide state, the same sum at the next sample."""
    # A new value with fewer axes than its state would be summed along other axes than the state is.
    following = {old: new for old, new in writes.items() if "j" in old.axes and new.axes == old.axes}
    following[x] = next_x
    for node in postorder(writes.values()):
        if node.op == "constant":
            following[node] = node
        elif node.operands and all(each in following and each.op != "sum" for each in node.operands):
            is_sum = node.op == "sum" and node.value == "j"
            if is_sum or (node.op in ELEMENTWISE and "j" in node.axes):
                operands = (following[each] for each in node.operands)
                following[node] = node.graph.node(node.op, node.axes, *operands, value=node.value)
    return {node: new for node, new in following.items() if node.op == "sum" and new is not node}
