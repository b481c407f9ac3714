"""The code for each operation on single elements. It takes numbers, vectors or a mixture."""

import operator
from collections.abc import Callable

from algorithms.kernels.elementary import tanh
from algorithms.kernels.simd import Code, Value

_OPERATORS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
}
_COMPARISONS = {"less": operator.lt, "less_equal": operator.le, "equal": Value.equals}
_INTRINSICS = {"power": "pow", "absolute": "fabs"} | {op: op for op in ("sqrt", "exp", "log", "cos", "sin")}


def emit_elementwise(code: Code, op: str, *operands: Value) -> Value:
    """Emit the NumPy function of that name. True and false are 1 and 0."""
    first, last = operands[0], operands[-1]
    if op in _OPERATORS:
        return _OPERATORS[op](*operands)
    if op in _INTRINSICS:
        return code.math(_INTRINSICS[op], *operands)
    if op in _COMPARISONS:
        return code.select(_COMPARISONS[op](first, last), 1.0, 0.0)
    if op == "not_equal":
        return code.select(first.equals(last), 0.0, 1.0)
    if op == "where":
        return code.select(first.equals(0.0), last, operands[1])
    if op == "sign":
        return code.select(code.math("fabs", first) > 0.0, code.math("copysign", 1.0, first), first)
    if op == "tanh":
        result = tanh(code, code.splat(first))
        return result if first.is_vector else code.lane(result, 0)
    chosen = code.select(last > first if op == "maximum" else last < first, last, first)
    return code.select(last.equals(last), chosen, last)  # NaN in either gives NaN
