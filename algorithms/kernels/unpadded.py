"""Register-blocked products of small matrices as they lie, with none of the packing that BLAS does first."""

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.routines import blocks, minimum, store_first
from algorithms.kernels.simd import LANES, REGISTERS, Code, Memory, Value, Variable, emitted
from algorithms.kernels.tally import tally

PLAIN, ADDS, TRANSPOSED, LOWER = 0, 1, 2, 4
"""The forms of a product, which combine: C += AB; Aᵀ in place of A; an A with zeros above its diagonal."""
_HEIGHTS = (4, 2, 1)
_WIDTHS = (4, 2, 1) if REGISTERS == 32 else (2, 1)  # so that a block's sums fill half the registers


@emitted()
def _dots(code: Code, C: Memory, A: Memory, B: Memory, reach: Value) -> None:
    n = A.shape[1]
    whole = n - n % LANES
    for i, height in blocks(code, A.shape[0], _HEIGHTS):
        for j, width in blocks(code, minimum(code, B.shape[0], i + height + reach), _WIDTHS):
            left, right = [A.row(i + r) for r in range(height)], [B.row(j + c) for c in range(width)]
            ends = [[row.load_first(whole, n - whole) for row in rows] for rows in (left, right)]
            sums = [[Variable(code, a * b) for b in ends[1]] for a in ends[0]]
            with code.loop(0, whole, LANES) as k:
                for a, row in zip(left, sums, strict=True):
                    for b, each in zip(right, row, strict=True):
                        each.value += a.load(k) * b.load(k)
            for r, row in enumerate(sums):
                code.store_totals(C.row(i + r).at(j), [each.value for each in row], width)


@kernel(allocates=False)
def write_dots(C: Array, A: Array, B: Array, is_symmetric: bool) -> None:
    """C = ABᵀ, in C's top left corner."""
    _dots(C, A, B, 0 if is_symmetric else len(B))
    for i in range(len(A) if is_symmetric else 0):
        for j in range(i):
            C[j, i] = C[i, j]
    tally(A.shape[1] * len(A) * (len(A) + 1 if is_symmetric else 2 * len(B)))


@emitted()
def _product(
    code: Code, C: Memory, c_at: Value, A: Memory, a_at: Value, row_step: Value, depth_step: Value, B: Memory,
    b_at: Value, rows: Value, depth: Value, columns: Value, reach: Value, adds: Value,
) -> None:  # fmt: skip
    def strip(column: Value, vectors: int, lanes: Value | None) -> None:
        def load(row: Memory, v: int) -> Value:
            return row.load(column + v * LANES) if lanes is None else row.load_first(column, lanes)

        for i, height in blocks(code, rows, _HEIGHTS):
            outs = [C.row(i + r).at(c_at) for r in range(height)]
            sums = {(r, v): Variable(code, code.splat(0.0)) for r in range(height) for v in range(vectors)}
            with code.when(adds > 0):
                for (r, v), each in sums.items():
                    each.value = load(outs[r], v)
            with code.loop(0, minimum(code, depth, i + height + reach)) as k:
                b = [load(B.row(k).at(b_at), v) for v in range(vectors)]
                for (r, v), each in sums.items():
                    each.value += A[a_at + (i + r) * row_step + k * depth_step] * b[v]
            for (r, v), each in sums.items():
                if lanes is None:
                    outs[r].store(column + v * LANES, each.value)
                else:
                    store_first(code, outs[r], column, lanes, each.value)

    for column, vectors in blocks(code, columns, _WIDTHS, LANES):
        strip(column, vectors, None)
    with code.when(columns % LANES > 0):
        strip(columns - columns % LANES, 1, columns % LANES)


@kernel(allocates=False)
def write_product(
    C: Array, A: Array, B: Array, corners: tuple[int, int, int], sizes: tuple[int, int, int], form: int
) -> None:
    """C = AB, for the parts that start at those flat offsets. `sizes` are A's rows, A's columns and B's."""
    (rows, depth, columns), steps = sizes, (1, A.shape[1]) if form & TRANSPOSED else (A.shape[1], 1)
    reach = 0 if form & LOWER else depth
    _product(
        C, corners[0], A, corners[1], steps[0], steps[1], B, corners[2], rows, depth, columns, reach, form & ADDS
    )  # fmt: skip
    tally(rows * columns * (depth + 1 if form & LOWER else 2 * depth))
