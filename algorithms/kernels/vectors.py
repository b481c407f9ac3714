"""The optimisers' operations on vectors that are padded with zeros. n is the length without padding."""

from algorithms.kernels.rows import sum_over
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, emitted


@emitted()
def copy(code: Code, n: Value, out: Memory, v: Memory) -> None:
    """out ← v."""
    with code.loop(0, n, LANES) as j:
        out.store(j, v.load(j))


@emitted()
def negate(code: Code, n: Value, out: Memory, v: Memory) -> None:
    """out ← −v."""
    with code.loop(0, n, LANES) as j:
        out.store(j, -v.load(j))


@emitted()
def subtract(code: Code, n: Value, out: Memory, u: Memory, v: Memory) -> None:
    """out ← u − v. n flops."""
    with code.loop(0, n, LANES) as j:
        out.store(j, u.load(j) - v.load(j))


@emitted()
def step(code: Code, n: Value, out: Memory, u: Memory, a: Value, v: Memory) -> None:
    """out ← u + a·v. 2n flops."""
    with code.loop(0, n, LANES) as j:
        out.store(j, u.load(j) + a * v.load(j))


@emitted(returns=1)
def dot_difference(code: Code, n: Value, p: Memory, u: Memory, v: Memory) -> Value:
    """p·(u − v). 3n flops."""
    return sum_over(code, n, lambda j: p.load(j) * (u.load(j) - v.load(j)))


@emitted(returns=1)
def dot_of_sizes(code: Code, n: Value, u: Memory, v: Memory) -> Value:
    """Σ|uᵢvᵢ|. 2n flops."""
    return sum_over(code, n, lambda j: code.math("fabs", u.load(j)) * code.math("fabs", v.load(j)))


@emitted()
def times(code: Code, n: Value, out: Memory, u: Memory, v: Memory) -> None:
    """outᵢ ← uᵢvᵢ. n flops."""
    with code.loop(0, n, LANES) as j:
        out.store(j, u.load(j) * v.load(j))


@emitted(returns=1)
def add_then_dot(code: Code, n: Value, q: Memory, a: Value, v: Memory, u: Memory) -> Value:
    """q += a·v, and then q·u, in one pass. 4n flops."""

    def term(j: Value) -> Value:
        new = q.load(j) + a * v.load(j)
        q.store(j, new)
        return new * u.load(j)

    return sum_over(code, n, term)


@emitted(returns=1)
def differences(code: Code, n: Value, u: Memory, v: Memory) -> Value:
    """1 if u and v differ anywhere, and otherwise 0."""
    found = Variable(code, code.splat(0.0))
    with code.loop(0, n, LANES) as j:
        found.value = code.select(u.load(j).equals(v.load(j)), found.value, 1.0)
    return code.select(code.total(found.value) > 0.0, 1.0, 0.0)
