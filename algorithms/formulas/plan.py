"""The order in which a formula's operations are done, gathered into as few loops as they allow."""

from dataclasses import dataclass, field

from algorithms.formulas.graph import ELEMENTWISE, Node, postorder

Assignments = dict[Node, Node]
"""The new value of each input that changes. All are found from the old values."""

_LEAVES = ("input", "given", "constant", "size")
_CALLS = ("solve", "inverse", "product", "transpose", "diagonal")


@dataclass
class PlanStep:
    """Some "numbers", a loop over the "units" or their "pairs", a "call", or a "sweep" along the inputs."""

    kind: str
    nodes: list[Node]
    """What it computes, each after its operands."""
    results: list[Node] = field(default_factory=list)
    """Those of them that it is there for."""
    writes: Assignments = field(default_factory=dict)


def _kind(node: Node) -> str:
    """The kind of step that computes the node, or "" for one that is computed wherever it is used."""
    if node.op in _CALLS:
        return "call"
    axes = node.operands[0].axes if node.op == "sum" and node.axes != "j" else node.axes
    if node.op == "gram" or (node.op == "sum" and node.value == "j"):
        return "sweep"
    if node.op == "sum" and node.value == "k":
        return "pairs"
    return {"": "numbers", "i": "units"}.get(axes, "")


def _in_memory(node: Node) -> list[Node]:
    """The operands that the node needs to have been stored as m×m matrices."""
    count = 1 if node.op in ("solve", "mix") else len(node.operands) if node.op in _CALLS else 0
    return list(node.operands[:count])


def with_stored_matrices(node: Node) -> Node:
    """The graph with a node "matrix" wherever an m×m expression must be stored."""
    found: dict[Node, Node] = {}
    for each in postorder([node]):
        operands = [found[operand] for operand in each.operands]
        for place in range(len(_in_memory(each))):
            if not (operands[place].axes == "ik" and operands[place].op in ("input", "gram", *_CALLS)):
                operands[place] = each.graph.node("matrix", "ik", operands[place])
        found[each] = each.graph.node(each.op, each.axes, *operands, value=each.value)
    return found[node]


def plan(writes: Assignments, ahead: Assignments) -> list[PlanStep]:
    """The steps that do the writes. Sums over the inputs in `ahead` join the last sweep.

    The keys of `ahead` are taken as known. Its values become the keys' next values.
    """
    nodes = postorder([*writes.values(), *ahead.values()], ahead.__contains__)
    done = {*ahead, *(node for node in nodes if node.op in _LEAVES)}
    kinds = {node: "pairs" if node.op == "matrix" else _kind(node) for node in nodes if node not in done}
    waiting = [node for node, kind in kinds.items() if kind and node not in ahead.values()]
    wide = {state: new for state, new in writes.items() if "j" in state.axes and new is not state}
    last = [*wide.values(), *ahead.values()]

    def is_ready(node: Node, also: list[Node]) -> bool:
        needed = postorder(node.operands, lambda each: each in done or each in also)
        return not any(kinds[each] for each in needed)

    def take(kind: str) -> list[Node]:
        ready: list[Node] = []
        for node in waiting:
            chained = [each for each in ready if each.op in ELEMENTWISE]
            if kinds[node] == kind and is_ready(node, chained):
                ready.append(node)
        return ready[:1] if kind == "call" else ready

    steps: list[PlanStep] = []
    while waiting or last:
        for kind in ("numbers", "units", "pairs", "call", "sweep"):
            if ready := take(kind):
                break
        step = PlanStep(kind, [], ready)
        is_alone = all(node in ready for node in waiting if kinds[node] == "sweep")
        if kind == "sweep" and is_alone and all(node in done or is_ready(node, []) for node in last):
            step.results, step.writes, last = [*ready, *ahead.values()], wide, []
        step.nodes = postorder([*step.results, *step.writes.values()], done.__contains__)
        done.update(ready, (node for node in step.nodes if node.axes == "j"))
        waiting = [node for node in waiting if node not in done]
        steps.append(step)
    for kind, axes in (("pairs", "ik"), ("units", "i"), ("numbers", "")):
        if own := {state: new for state, new in writes.items() if state.axes == axes and new is not state}:
            steps.append(PlanStep(kind, postorder(own.values(), done.__contains__), [], own))
    return steps


def read_later(steps: list[PlanStep]) -> set[Node]:
    """The nodes that some step reads without computing them."""
    found: set[Node] = set()
    for step in steps:
        operands = {operand for node in step.nodes for operand in node.operands} | {*step.writes.values()}
        found |= operands - set(step.nodes)
    return found
