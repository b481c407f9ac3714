"""Branch-free tanh, exp and the logistic function on vectors. NaN gives NaN.

They write x = k·ln2/2 + r with |r| ≤ ln2/4, and take tanh r as P/Q, where P = r(r⁴ + p₂r² + p₀) and
Q = q₄r⁴ + q₂r² + p₀. Then exp 2x = 2ᵏ(Q + P)/(Q − P).
"""

import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir

from algorithms.kernels.routines import one_flop, shuffle
from algorithms.kernels.simd import Code, Value, suffix

# P/Q meets tanh at five Chebyshev points in r², the first at zero. Its relative error is below 1e-17.
_P2, _P0, _Q4, _Q2 = 105.06654745853905, 945.6988323092918, 15.00665288107252, 420.2994915616309
_TANH_LIMIT, _LOGISTIC_CEILING = 20.0, 40.0  # beyond these, the functions round to 1
# By the bytes of a real. Processors are slow on subnormal numbers, which results below these would lead to.
_EXP_FLOOR = {8: -700.0, 4: -40.0}
_LOGISTIC_FLOOR = {8: -300.0, 4: -40.0}


def _constants(like: Value) -> Callable[[float], Value]:
    """A maker of constants as wide as `like`, which may be several registers."""
    return lambda number: Value(like.code, like.raw.type([number] * like.raw.type.count))


def _fused(code: Code, a: Value, b: Value, c: Value) -> Value:
    """ab + c in one operation, on vectors of any length, even where ab is needed elsewhere."""
    return code.call(f"llvm.fmuladd.{suffix(a.raw.type)}", a.raw.type, [a.raw, b.raw, c.raw])


def _reduced(code: Code, x: Value, s: float, shift: int) -> tuple[Value, Value, Value, Value]:
    """For x/s: 2 to the power k + shift, Q, and two factors of P. Q and P come times s⁵, for s = ±1 or ±2."""
    c, builder, real = _constants(x), code.builder, np.finfo(code.dtype)
    # Adding this rounds to a whole number k, and leaves the exponent field of 2ᵏ in the lowest bits.
    rounder = c(1.5 * 2.0**real.nmant + (real.maxexp - 1 + shift))
    rounded = x * c(2 / s / math.log(2)) + rounder
    r = (rounded - rounder) * c(-s * math.log(2) / 2) + x
    integers = ir.VectorType(ir.IntType(real.bits), x.raw.type.count)
    exponent = builder.shl(builder.bitcast(rounded.raw, integers), integers([real.nmant] * integers.count))
    square = r * r
    rest = (square + c(_P2 * s**2)) * square + c(_P0 * s**4)
    even = (square * c(_Q4 * s) + c(_Q2 * s**3)) * square + c(_P0 * s**5)
    return Value(code, builder.bitcast(exponent, x.raw.type)), even, r, rest


@one_flop
def tanh(code: Code, x: Value) -> Value:
    """tanh x to a few ulp, never beyond ±1."""
    c = _constants(x)
    x = code.select(x > c(_TANH_LIMIT), c(_TANH_LIMIT), x)
    x = code.select(x < c(-_TANH_LIMIT), c(-_TANH_LIMIT), x)
    half, even, r, rest = _reduced(code, x, 1.0, -1)
    odd = r * rest
    total = odd + even
    return ((half - c(0.5)) * total + odd) / ((half + c(0.5)) * total - odd)


@one_flop
def exp(code: Code, x: Value) -> Value:
    """exp x for x ≤ 0, to a few ulp of x or of the result. It is zero below its floor."""
    c = _constants(x)
    power, even, r, rest = _reduced(code, x, 2.0, 0)
    return code.select(
        x < c(_EXP_FLOOR[code.dtype.itemsize]), c(0.0), power * ((even + r * rest) / (even - r * rest))
    )


@one_flop
def logistic(code: Code, x: Value) -> Value:
    """1/(1 + exp −x), to a few ulp of x or of the result. It is constant below its floor."""
    c = _constants(x)
    x = code.select(x > c(_LOGISTIC_CEILING), c(_LOGISTIC_CEILING), x)
    floor = c(_LOGISTIC_FLOOR[code.dtype.itemsize])
    x = code.select(x < floor, floor, x)
    power, even, r, rest = _reduced(code, x, -2.0, 0)
    above, below = (_fused(code, each, rest, even) for each in (r, -r))
    return below / (power * above + below)


def positive_part(code: Code, x: Value) -> Value:
    """max(x, 0)."""
    zero = _constants(x)(0.0)
    return code.select(x < zero, zero, x)


def of_each(code: Code, function: Callable[[Code, Value], Value], vectors: list[Value]) -> list[Value]:
    """A function of 1, 2, 4 or 8 vectors, interleaved so that each fills the waits of the others."""
    joined = vectors
    while len(joined) > 1:
        lanes = range(2 * joined[0].raw.type.count)
        joined = [shuffle(code, a, b, lanes) for a, b in zip(joined[::2], joined[1::2], strict=True)]
    wide = function(code, joined[0])
    return [
        shuffle(code, wide, wide, range(at * code.lanes, (at + 1) * code.lanes)) for at in range(len(vectors))
    ]
