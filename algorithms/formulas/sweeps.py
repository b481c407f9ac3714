"""The code for a sweep: one pass along the inputs, a strip of columns at a time.

All that a column needs of other rows (totals, running totals, products with an m×m matrix) is found while
its strip is in the cache. Only a sum along the rows has to wait for the end of the sweep.
"""

import contextlib

from algorithms.formulas.elementwise import emit_elementwise
from algorithms.formulas.frame import STRIP, Frame, rounded_up
from algorithms.formulas.graph import ELEMENTWISE, Node, postorder
from algorithms.formulas.plan import PlanStep
from algorithms.kernels.routines import minimum, prefetch
from algorithms.kernels.simd import CACHE_LINE, LANES, REGISTERS, Memory, Value, Variable

SAMPLES = ("x", "next x")
"""The inputs that are read where they lie, with no padding."""
_SPARE_REGISTERS = 5  # left for a row's factors and for intermediate values


def _is_zero_in_padding(node: Node) -> bool:
    wide = [_is_zero_in_padding(each) for each in node.operands if "j" in each.axes]
    if node.op in ("add", "subtract"):
        return len(wide) == 2 and all(wide)
    if node.op == "divide":
        return wide == [True] and "j" in node.operands[0].axes
    keeps_zero = node.op not in ELEMENTWISE or node.op in ("multiply", "negative", "tanh", "sign", "absolute")
    return "j" in node.axes and keeps_zero and all(wide)


class InputSweep:
    """A step's passes down the rows of each strip. A pass may use the totals of those before it."""

    def __init__(self, step: PlanStep) -> None:
        self.step, stages = step, dict.fromkeys(step.nodes, 0)
        for node in step.nodes:
            is_whole = node.op in ("mix", "gram") or (node.op == "sum" and node.axes == "j")
            stages[node] = max((stages.get(each, 0) for each in node.operands), default=0) + is_whole
        tasks: dict[int, list[tuple[str, Node, Node]]] = {}
        for node in step.nodes:
            if node.op in ("mix", "gram"):  # they read other rows than their own, so from a copy
                tasks.setdefault(stages[node] - 1, []).append(
                    ("copy", node, node.operands[1 if node.op == "mix" else 0])
                )
            if node.op == "gram":
                tasks.setdefault(stages[node], []).append(("gram", node, node.operands[1]))
            elif node.op == "sum" and node.operands[0].axes == "ij":
                task = "total" if node.axes == "j" else "row sum"
                tasks.setdefault(stages[node] - (task == "total"), []).append((task, node, node.operands[0]))
        if writes := [("write", state, new) for state, new in step.writes.items() if state.axes == "ij"]:
            last = max([*tasks, *(stages.get(new, 0) for *_, new in writes)])
            tasks.setdefault(last, []).extend(writes)
        self.passes = [tasks[stage] for stage in sorted(tasks)]

    @staticmethod
    def by_row(tasks: list[tuple[str, Node, Node]]) -> list[Node]:
        """The m×n nodes that a pass computes or loads for each row."""
        found = postorder([value for *_, value in tasks], lambda node: node.axes != "ij" or node.op == "mix")
        needed = [value for *_, value in tasks] + [each for node in found for each in node.operands]
        return [*dict.fromkeys(node for node in needed if node.op == "mix"), *found]

    def strip_vectors(self) -> int:
        """The widest strip for which all that goes from row to row stays in registers."""
        live = 1
        for tasks in self.passes:
            nodes = self.by_row(tasks)
            carried = {each for node in nodes if node.op in ELEMENTWISE for each in node.operands}
            carried = {each for each in carried if each.axes == "j"}
            carried |= {node for node in nodes if node.op in ("running", "mix")}
            live = max(live, len(carried) + sum(task in ("total", "gram") for task, *_ in tasks))
        fitting = max((REGISTERS - _SPARE_REGISTERS) // live, 1) if LANES > 1 else 1
        return min(1 << (fitting.bit_length() - 1), STRIP // LANES)

    def emit(self, frame: Frame, unrolled: bool) -> dict[Node, Variable]:
        """Emit the sweep, and give the partial sums of its numbers. Rare sweeps take a vector at a time."""
        code, columns, most = frame.code, rounded_up(frame.n), frame.layout.strip_vectors
        sums = {node: Variable(code, code.splat(0.0)) for node in self.step.results if not node.axes}
        for node in (node for node in self.step.results if node.op == "gram"):
            with code.loop(0, frame.m) as k, code.loop(0, frame.m, LANES) as i:
                frame.memory(node).row(k).store(i, 0.0)
        whole = columns // (most * LANES) * (most * LANES)
        if unrolled:
            with code.loop(0, whole, most * LANES) as column:
                _Strip(self, frame, column, most, column * frame.m, most * LANES).emit(sums)
            for vectors in range(1, most):
                with code.when((columns - whole).equals(vectors * LANES)):
                    _Strip(self, frame, whole, vectors, whole * frame.m, vectors * LANES).emit(sums)
        else:
            with code.loop(0, columns, LANES) as column:
                start = column // (most * LANES) * (most * LANES)
                width = minimum(code, columns - start, most * LANES)
                _Strip(self, frame, column, 1, start * frame.m + (column - start), width).emit(sums)
        frame.count(node for node in self.step.nodes if node.axes != "ij")
        for tasks in self.passes:
            frame.count(self.by_row(tasks))
        return sums


def finish_sum(frame: Frame, node: Node, sums: dict[Node, Variable], place: Node) -> Value | None:
    """Add up a sum's lanes. A number is returned, and a vector is stored at `place`."""
    code = frame.code
    if not node.axes:
        return code.total(sums[node].value)
    lanes, out = frame.memory((node, "lanes"), "lanes"), frame.memory(place)
    with code.loop(0, frame.m, LANES) as i:
        code.store_totals(out.at(i), [lanes.load((i + row) * LANES) for row in range(LANES)], LANES)
    return None


class _Strip:
    """The code for some vectors of columns. In an m×n matrix, its row i is at `offset` + i × `pitch`."""

    def __init__(
        self, sweep: InputSweep, frame: Frame, column: Value, vectors: int, offset: Value, pitch: Value | int
    ) -> None:
        self._sweep, self._frame, self._code = sweep, frame, frame.code
        self._column, self._vectors, self._offset, self._pitch = column, range(vectors), offset, pitch
        self._values: dict[tuple[Node, int], Value] = {}
        self._running: dict[tuple[Node, int], Variable] = {}

    def emit(self, sums: dict[Node, Variable]) -> None:
        frame, step = self._frame, self._sweep.step
        for tasks in self._sweep.passes:
            self._pass(tasks)
        kept = {node: node for node in step.nodes if node.axes == "j" and node in frame.kept}
        stores = kept | {state: new for state, new in step.writes.items() if state.axes == "j"}
        for node, total in sums.items():
            partial = self._padded(node.operands[0], 0)
            for v in self._vectors[1:]:
                partial += self._padded(node.operands[0], v)
            total.value += partial
        for v in self._vectors:
            for place, value in [(place, self._padded(node, v)) for place, node in stores.items()]:
                frame.memory(place).store(self._column + v * LANES, value)

    def _value(self, node: Node, v: int) -> Value:
        """A number, a vector of an n-vector, or a value that the present row has computed."""
        frame, at = self._frame, self._column + v * LANES
        if not node.axes:
            return frame.number(node)
        if (node, v) not in self._values:
            if node.op in ELEMENTWISE and node in self._sweep.step.nodes:
                found = emit_elementwise(self._code, node.op, *(self._value(e, v) for e in node.operands))
            elif node.op == "input" and node.value in SAMPLES:
                x = frame.memory(node)
                found = x.load_first(at, frame.n - at) if v == self._vectors[-1] else x.load(at)
                if node.value == SAMPLES[1] and v * LANES % CACHE_LINE == 0:
                    prefetch(self._code, x, at + x.shape[1])
            else:
                found = frame.memory(node).load(at)
            self._values[node, v] = found
        return self._values[node, v]

    def _padded(self, node: Node, v: int) -> Value:
        value = self._code.splat(self._value(node, v))
        if v < self._vectors[-1] or _is_zero_in_padding(node):
            return value
        return self._frame.within(value, self._column + v * LANES, self._frame.n)

    def _row(self, node: Node, i: Value) -> Memory:
        if node in self._frame.outside:
            return self._frame.memory(node).row(i).at(self._column)
        return self._frame.memory(node).at(self._offset + i * self._pitch)

    def _copy_of(self, node: Node, i: Value) -> Memory:
        return self._frame.memory((node, "copy"), "strip").at(i * (len(self._vectors) * LANES))

    def _pass(self, tasks: list[tuple[str, Node, Node]]) -> None:
        code, frame, nodes = self._code, self._frame, self._sweep.by_row(tasks)
        operands = [value for *_, value in tasks] + [e for n in nodes if n.op != "mix" for e in n.operands]
        totals = {
            (node, v): Variable(code, code.splat(0.0))
            for task, node, _ in tasks
            if task == "total"
            for v in self._vectors
        }
        for v in self._vectors:
            for node in (node for node in operands if node.axes == "j"):
                self._value(node, v)
            for node in (node for node in nodes if node.op == "running"):
                self._running[node, v] = Variable(code, code.splat(self._value(node.operands[0], v)))
        outer = self._values.copy()
        with code.loop(0, frame.m) as i:
            for node in dict.fromkeys(node for node in operands if node.axes == "i"):
                factor = code.splat(frame.memory(node)[i])
                self._values |= {(node, v): factor for v in self._vectors}
            for node in (node for node in nodes if node.op == "mix"):
                self._mix(node, i)
            self._each_row(tasks, [node for node in nodes if node.op != "mix"], totals, i)
        self._values = outer | {key: total.value for key, total in totals.items()}

    def _each_row(
        self,
        tasks: list[tuple[str, Node, Node]],
        nodes: list[Node],
        totals: dict[tuple[Node, int], Variable],
        i: Value,
    ) -> None:
        code, frame = self._code, self._frame
        partials: dict[Node, list[Value]] = {node: [] for task, node, _ in tasks if task == "row sum"}
        for v in self._vectors:
            for node in nodes:
                self._values[node, v] = self._compute(node, v, i)
            for task, node, value in tasks:
                if task == "total":
                    totals[node, v].value += self._value(value, v)
                elif task == "row sum":
                    chains = partials[node]
                    is_new = len(chains) < (2 if len(self._vectors) > 1 else 1)
                    chains.append(
                        self._padded(value, v) if is_new else chains.pop(0) + self._padded(value, v)
                    )
                elif task != "gram":
                    place = self._row(node, i) if task == "write" else self._copy_of(node, i)
                    place.store(v * LANES, self._padded(value, v))
                    if task == "write" and len(self._sweep.passes) > 1 and v * LANES % CACHE_LINE == 0:
                        # Or the next strip's first pass would wait for it.
                        prefetch(code, place, frame.m * self._pitch + v * LANES)
        for node, chains in partials.items():
            lanes = frame.memory((node, "lanes"), "lanes")
            total = Variable(code, sum(chains[1:], chains[0]))
            with code.when(self._column > 0) if LANES > 1 else contextlib.nullcontext():
                earlier = lanes.load(i * LANES)
                total.value += earlier if LANES > 1 else code.select(self._column > 0, earlier, 0.0)
            lanes.store(i * LANES, total.value)
        for task, node, value in tasks:
            if task == "gram":
                self._gram(node, [self._padded(value, v) for v in self._vectors], i)

    def _compute(self, node: Node, v: int, i: Value) -> Value:
        if node.op == "input":
            return self._row(node, i).load(v * LANES)
        if node.op != "running":
            return emit_elementwise(self._code, node.op, *(self._value(each, v) for each in node.operands))
        total = self._running[node, v]
        before = total.value
        total.value = before + self._code.for_adder(self._code.splat(self._value(node.operands[1], v)))
        return total.value if node.value else before

    def _mix(self, node: Node, i: Value) -> None:
        """Row i of AB."""
        code, A = self._code, self._frame.memory(node.operands[0])
        totals = [Variable(code, code.splat(0.0)) for _ in self._vectors]
        with code.loop(0, self._frame.m) as k:
            for v, total in enumerate(totals):
                total.value += A.row(k)[i] * self._copy_of(node, k).load(v * LANES)
        self._values |= {(node, v): total.value for v, total in enumerate(totals)}

    def _gram(self, node: Node, own: list[Value], k: Value) -> None:
        """Add this strip's part to column k of ABᵀ."""
        code, frame = self._code, self._frame
        column, products = frame.memory(node).row(k), frame.memory((node, "products"), "")
        with code.loop(0, frame.m, LANES) as i:
            rows = [self._copy_of(node, minimum(code, i + lane, frame.m - 1)) for lane in range(LANES)]
            terms = [[row.load(v * LANES) * vector for v, vector in enumerate(own)] for row in rows]
            code.store_totals(products, [sum(each[1:], each[0]) for each in terms], LANES)
            column.store(i, column.load(i) + frame.within(products.load(0), i, frame.m))
