"""The code for steps that involve only the m units: numbers, vectors and m×m matrices."""

from fractions import Fraction

from algorithms.formulas.elementwise import emit_elementwise
from algorithms.formulas.frame import Frame
from algorithms.formulas.graph import ELEMENTWISE, Node
from algorithms.formulas.plan import PlanStep
from algorithms.kernels.routines import blocks, minimum
from algorithms.kernels.simd import LANES, Value, Variable

_CHAINS = 4 if LANES > 1 else 1  # the partial sums that hide an addition's latency


def emit_numbers(frame: Frame, step: PlanStep) -> None:
    """Compute numbers, which stay in registers."""
    for node in step.nodes:
        frame.numbers[node] = emit_elementwise(frame.code, node.op, *map(frame.number, node.operands))
    for state, value in [(state, frame.number(new)) for state, new in step.writes.items()]:
        frame.memory(state)[0] = value
    frame.count(step.nodes)


class _Element:
    """The values of a step's nodes for one vector of units i, and one k."""

    def __init__(self, frame: Frame, step: PlanStep, i: Value, k: Value | None = None) -> None:
        self._frame, self._step, self._i, self._k = frame, step, i, k
        self._values: dict[Node, Value] = {}

    def __call__(self, node: Node) -> Value:
        if node not in self._values:
            self._values[node] = self._find(node)
        return self._values[node]

    def masked(self, node: Node) -> Value:
        return self._frame.within(self(node), self._i, self._frame.m)

    def _find(self, node: Node) -> Value:
        frame, code, i, k = self._frame, self._frame.code, self._i, self._k
        if not node.axes:
            return frame.number(node)
        if node.op in ELEMENTWISE and node in self._step.nodes:
            return emit_elementwise(code, node.op, *map(self, node.operands))
        if k is None or node.axes == "i":
            return frame.memory(node).load(i)
        if node.op == "across":
            return frame.memory(node.operands[0])[k]
        if node.op != "band":
            return frame.memory(node).row(k).load(i)
        (low, high), value, offset = node.value, self(node.operands[0]), k - i - code.lane_numbers()
        value = value if low is None else code.select(offset >= low, value, 0.0)
        return value if high is None else code.select(offset <= high, value, 0.0)


def emit_units(frame: Frame, step: PlanStep) -> None:
    """One loop over the units, for vectors and their sums."""
    code = frame.code
    sums = {node: Variable(code, code.splat(0.0)) for node in step.nodes if node.op == "sum"}
    stores = {node: node for node in step.nodes if node in frame.kept and node not in sums} | step.writes
    with code.loop(0, frame.m, LANES) as i:
        element = _Element(frame, step, i)
        for node, total in sums.items():
            total.value += element.masked(node.operands[0])
        for place, value in [(place, element.masked(node)) for place, node in stores.items()]:
            frame.memory(place).store(i, value)
    frame.numbers |= {node: code.total(total.value) for node, total in sums.items()}
    frame.count(step.nodes)


def emit_pairs(frame: Frame, step: PlanStep, is_lower: bool = False) -> None:
    """One loop over pairs of units, for m×m matrices and the sums of their rows.

    With `is_lower`, all that is written is zero from the diagonal up, and that part is passed over.
    """
    code, m = frame.code, frame.m
    summed = [node for node in step.results if node.op == "sum"]
    stores = {node: node.operands[0] for node in step.results if node.op == "matrix"} | step.writes
    with code.loop(0, m, LANES) as i:
        chains = _CHAINS if summed else 1
        sums = {node: [Variable(code, code.splat(0.0)) for _ in range(chains)] for node in summed}
        stop = minimum(code, m, i + (LANES - 1)) if is_lower else m
        for first, count in blocks(code, stop, sorted({chains, 1}, reverse=True)):
            for chain in range(count):
                element = _Element(frame, step, i, first + chain)
                for node, totals in sums.items():
                    totals[chain].value += element(node.operands[0])
                for place, value in [(place, element.masked(node)) for place, node in stores.items()]:
                    frame.memory(place).row(first + chain).store(i, value)
        for node, totals in sums.items():
            parts = [total.value for total in totals]
            while len(parts) > 1:
                parts = [a + b for a, b in zip(parts[::2], parts[1::2], strict=True)]
            frame.memory(node).store(i, frame.within(parts[0], i, m))
    before = frame.flops[2, 0]
    frame.count(step.nodes, "ik")
    if is_lower:
        half = Fraction(frame.flops[2, 0] - before, 2)
        frame.spend(-half, 2)
        frame.spend(-half, 1)
