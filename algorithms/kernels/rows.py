"""Vector passes over the rows of a matrix.

Unless said otherwise, rows and vectors are padded with zeros to whole vectors, so that no loop needs a tail.
"""

from collections.abc import Callable

from algorithms.kernels.routines import prefetch
from algorithms.kernels.simd import CACHE_LINE, LANES, Code, Memory, Value, Variable, emitted, padded

BLOCK = 4
"""The rows that one pass works on together. Their coefficients and sums fill sixteen registers."""
_TILE = 3  # the samples that `project` multiplies by a block of rows at once
_CHAINS = 4 if LANES > 1 else 1  # the partial sums that hide an addition's latency
_LONG_ROW = 128  # from this length on, an extra cache line adds little to a row

Load = Callable[[Memory, Value], Value]


def row_length(count: int) -> int:
    """The room for a row: whole blocks and vectors, and for long rows an odd number of cache lines.

    Rows that lie a power of two apart would compete for the same few sets of the cache.
    """
    if count < _LONG_ROW:
        return padded(-(-count // BLOCK) * BLOCK)
    return CACHE_LINE * (-(-count // CACHE_LINE) | 1)


def sum_over(code: Code, n: Value, term: Callable[[Value], Value], first: Value | float = 0.0) -> Value:
    """Emit the sum of `first` and the vectors `term(j)` along a row of length n."""
    sums = [Variable(code, code.splat(0.0 if chain else first)) for chain in range(_CHAINS)]
    whole = (n + (code.lanes - 1)) // (_CHAINS * code.lanes) * (_CHAINS * code.lanes)
    with code.loop(0, whole, _CHAINS * code.lanes) as j:
        for chain, partial in enumerate(sums):
            partial.value += term(j + chain * code.lanes)
    if _CHAINS > 1:
        with code.when(whole > 0):
            sums[0].value = (sums[0].value + sums[1].value) + (sums[2].value + sums[3].value)
        with code.loop(whole, n, code.lanes) as j:
            sums[0].value += term(j)
    return code.total(sums[0].value)


def _tail(code: Code, n: Value, body: Callable[[Value, Load], object]) -> None:
    whole = n // code.lanes * code.lanes
    with code.when(whole < n):
        body(whole, lambda row, j: row.load_first(j, n - whole))


def along_unpadded(code: Code, n: Value, body: Callable[[Value, Load], object]) -> None:
    """Emit `body(j, load)` along a row, where `load(row, j)` reads nothing beyond the first n numbers."""
    with code.loop(0, n // code.lanes * code.lanes, code.lanes) as j:
        body(j, Memory.load)
    _tail(code, n, body)


def sum_over_unpadded(
    code: Code, n: Value, term: Callable[[Value, Load], Value], first: Value | float = 0.0
) -> Value:
    """As `sum_over`, with the `load` of `along_unpadded`."""
    start = Variable(code, code.splat(first))

    def add(j: Value, load: Load) -> None:
        start.value += term(j, load)

    _tail(code, n, add)
    return sum_over(code, n // code.lanes * code.lanes, lambda j: term(j, Memory.load), start.value)


def _in_blocks(code: Code, m: Value, block: Callable[[Value, int], None]) -> None:
    """Emit `block(first row, rows)` for whole blocks of rows, and then for the rest."""
    whole = m // BLOCK * BLOCK
    with code.loop(0, whole, BLOCK) as first:
        block(first, BLOCK)
    for rest in range(1, BLOCK):
        with code.when((m - whole).equals(rest)):
            block(whole, rest)


def _products(
    code: Code,
    W: Memory,
    n: Value,
    first: Value,
    count: int,
    pairs: list[tuple[Memory, Memory]],
    ahead: Value,
) -> None:
    """Emit y = Wx for one block of rows and each pair (x, y), and fetch what lies `ahead` of each x."""
    rows = [W.row(first + i) for i in range(count)]
    sums = [[Variable(code, code.splat(0.0)) for _ in rows] for _ in pairs]

    def add(j: Value, load: Load) -> None:
        samples = [load(x, j) for x, _ in pairs]
        for x, _ in pairs:
            prefetch(code, x, j + ahead)
        for i, row in enumerate(rows):
            w = row.load(j)
            for sample, partials in zip(samples, sums, strict=True):
                partials[i].value += w * sample

    along_unpadded(code, n, add)
    for (_, y), partials in zip(pairs, sums, strict=True):
        code.store_totals(y.at(first), [partial.value for partial in partials], BLOCK)


@emitted()
def project(code: Code, W: Memory, n: Value, X: Memory, Y: Memory, skipped: Value) -> None:
    """y = Wx for each row of X, which has no padding, and each row of Y past `skipped`. 2mn flops a row.

    The rounding is the same however many rows there are. Up to BLOCK − 1 zeros follow each y.
    """
    whole = X.shape[0] // _TILE * _TILE

    def block(first: Value, count: int) -> None:
        for start, stop, tile in ((0, whole, _TILE), (whole, X.shape[0], 1)):
            with code.loop(start, stop, tile) as t:
                pairs = [(X.row(t + i), Y.row(t + i).at(skipped)) for i in range(tile)]
                _products(code, W, n, first, count, pairs, X.shape[0] * X.shape[1])

    _in_blocks(code, W.shape[0], block)


@emitted()
def copy_row(code: Code, X: Memory, t: Value, n: Value, x: Memory) -> None:
    """Copy the n numbers of row t of X, which needs no padding, into x."""
    along_unpadded(code, n, lambda j, load: x.store(j, load(X.row(t), j)))


@emitted(returns=1)
def dot(code: Code, n: Value, u: Memory, v: Memory) -> Value:
    """u·v. 2n flops."""
    return sum_over(code, n, lambda j: u.load(j) * v.load(j))


@emitted()
def scale(code: Code, n: Value, out: Memory, a: Value, v: Memory) -> None:
    """out ← a·v. n flops."""
    with code.loop(0, n, LANES) as j:
        out.store(j, a * v.load(j))


@emitted()
def add_scaled(code: Code, n: Value, out: Memory, a: Value, v: Memory) -> None:
    """out += a·v. 2n flops."""
    with code.loop(0, n, LANES) as j:
        out.store(j, out.load(j) + a * v.load(j))


@emitted(returns=1)
def blend_then_deflate(
    code: Code, n: Value, u: Memory, a: Value, b: Value, c: Value, x: Memory, after: Memory
) -> Value:
    """u ← au + bx, then x −= cu, and return after·x, all in one pass. 7n flops."""

    def term(j: Value) -> Value:
        sample = x.load(j)
        new = a * u.load(j) + b * sample
        rest = sample - code.for_adder(c * new)
        u.store(j, new)
        x.store(j, rest)
        return after.load(j) * rest

    return sum_over(code, n, term)
