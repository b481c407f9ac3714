"""The code for linear algebra on m×m matrices. They are stored by columns, so `row(k)` is column k."""

from fractions import Fraction

from algorithms.formulas import triangles
from algorithms.formulas.frame import Frame
from algorithms.formulas.graph import Node
from algorithms.kernels.simd import LANES, Memory, Value, Variable


def emit_call(frame: Frame, node: Node, structure: str) -> None:
    """Emit one operation. For "solve", `structure` says whether N is "lower", "symmetric" or neither."""
    code, m, out, A = frame.code, frame.m, frame.memory(node), frame.memory(node.operands[0])
    if node.op == "solve":
        _solve(frame, node, structure)
    elif node.op == "diagonal":
        with code.loop(0, m) as k:
            out[k] = A.row(k)[k]
    elif node.op == "transpose":
        with code.loop(0, m) as k, code.loop(0, m) as i:
            out.row(k)[i] = A.row(i)[k]
    elif node.op == "product":
        B = frame.memory(node.operands[1])
        with code.loop(0, m) as k, code.loop(0, m, LANES) as i:
            total = Variable(code, code.splat(0.0))
            with code.loop(0, m) as inner:
                total.value += A.row(inner).load(i) * B.row(k)[inner]
            out.row(k).store(i, total.value)
        frame.spend(2, 3)
    else:
        work = frame.memory((node, "work"), "ik")
        with code.loop(0, m) as k, code.loop(0, m, LANES) as i:
            work.row(k).store(i, A.row(k).load(i))
            out.row(k).store(i, _identity(frame, i, k))
        _eliminate(frame, work, out, m)
        frame.spend(2, 3)
        frame.spend(1, 2)


def _identity(frame: Frame, i: Value, k: Value, scale: float = 1.0) -> Value:
    return frame.code.select(frame.code.lane_numbers().equals(k - i), scale, 0.0)


def _solve(frame: Frame, node: Node, structure: str) -> None:
    """Solve (cI − N)y = b, where c is the node's value."""
    code, m, c, b = frame.code, frame.m, node.value, node.operands[1]
    N, y, work = frame.memory(node.operands[0]), frame.memory(node), frame.memory((node, "work"), "ik")
    with code.loop(0, m, LANES) as i:
        y.store(i, frame.memory(b).load(i) if b.axes else frame.within(frame.number(b), i, m))

    def with_pivoting() -> None:
        with code.loop(0, m) as k, code.loop(0, m, LANES) as i:
            work.row(k).store(i, _identity(frame, i, k, c) - N.row(k).load(i))
        _eliminate(frame, work, y, 1)
        frame.spend(1, 1)
        frame.spend(3, 2)

    if structure == "lower" and c:
        triangles.substitute(code, N, m, y)
        frame.spend(-1, 1)
        frame.spend(1, 2)
    elif structure == "symmetric":
        V, inverses = frame.memory((node, "factor"), "ik"), frame.memory((node, "inverses"), "i")
        is_definite = triangles.factorise(code, N, c, m, V, work, inverses)
        for power, each in enumerate((Fraction(13, 6), Fraction(5, 2), Fraction(1, 3)), 1):
            frame.spend(each, power)
        with code.when(is_definite > 0):
            triangles.substitute(code, V, m, y)
            triangles.substitute_backwards(code, V, m, inverses, y)
        with frame.rarely(is_definite < 1):  # only a positive definite matrix is safe without pivoting
            with_pivoting()
            frame.spend(-2, 2)  # the substitutions that were left out
    else:
        with_pivoting()


def _eliminate(frame: Frame, A: Memory, B: Memory, columns: Value | int) -> None:
    """B ← A⁻¹B by Gauss–Jordan elimination with partial pivoting, which spoils A.

    It counts the flops spent on A. A column of B takes m(2m + 1).
    """
    code, m = frame.code, frame.m
    with code.loop(0, m) as p:
        factors, best = A.row(p), Variable(code, p)
        with code.loop(p + 1, m) as i:
            is_larger = code.math("fabs", factors[i]) > code.math("fabs", factors[best.value])
            best.value = code.select(is_larger, i, best.value)
        pivot, factors[best.value] = factors[best.value], factors[p]
        for matrix, start, stop in ((A, p + 1, m), (B, 0, columns)):
            with code.loop(start, stop) as k:
                column = matrix.row(k)
                entry, column[best.value] = column[best.value] / pivot, column[p]
                with code.loop(0, m, LANES) as i:
                    column.store(i, column.load(i) - factors.load(i) * entry)
                column[p] = entry
    for power, each in enumerate((Fraction(-1, 2), Fraction(-1, 2), Fraction(1)), 1):
        frame.spend(each, power)
