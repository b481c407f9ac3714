"""Vector code for triangular and symmetric systems, in tiles of one vector by as many rows as it has lanes.

Only the upper triangle of a matrix counts. Its rows and columns are padded to whole vectors.
"""

import contextlib

from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable


def _above_diagonal(code: Code, row: int, vector: Value) -> Value:
    """That row of a tile on the diagonal, with zeros up to and on the diagonal."""
    return code.select(code.lane_numbers() > row, vector, 0.0)


def substitute(code: Code, U: Memory, m: Value, z: Memory) -> None:
    """zᵢ += Σⱼ Uⱼᵢzⱼ over j < i, for each i in turn. U is zero from its diagonal down. m(m − 1) flops."""
    with code.loop(0, m, LANES) as i:
        sums = [Variable(code, code.splat(0.0) if lane else z.load(i)) for lane in range(LANES)]
        with code.loop(0, i, LANES) as j:
            for lane, partial in enumerate(sums):
                partial.value += U.row(j + lane).load(i) * z[j + lane]
        parts = [partial.value for partial in sums]
        while len(parts) > 1:
            parts = [a + b for a, b in zip(parts[::2], parts[1::2], strict=True)]
        outputs = Variable(code, parts[0])
        for lane in range(LANES - 1):
            with code.when(i + (lane + 1) < m):
                outputs.value += U.row(i + lane).load(i) * code.lane(outputs.value, lane)
        z.store(i, outputs.value)


def factorise(code: Code, L: Memory, c: float, m: Value, V: Memory, U: Memory, inverses: Memory) -> Value:
    """Write cI − L as (I − V)ᵀD(I − V), with V zero from its diagonal down. Give 1 if D > 0, and else 0.

    `inverses` gets 1/D, and U = DV is scratch. (m³ − m)/3 + m(m + 5)/2 flops.
    """
    is_definite = Variable(code, 1)

    def eliminate(i: Value, j: Value, on_diagonal: bool) -> None:
        firsts = [L.row(i + lane).load(j) for lane in range(LANES)]
        if on_diagonal:
            firsts = [v - code.select(code.lane_numbers().equals(at), c, 0.0) for at, v in enumerate(firsts)]
        tile = [Variable(code, first) for first in firsts]
        with code.loop(0, i) as k:
            above, factors = V.row(k).load(j), U.row(k).at(i)
            for lane, row in enumerate(tile):
                row.value += factors[lane] * above
        with contextlib.ExitStack() as rows:
            for lane, row in enumerate(tile):
                if on_diagonal and lane:  # each row waits for the one before, so padding is passed over
                    rows.enter_context(code.when(i + lane < m))
                U.row(i + lane).store(j, row.value)
                if on_diagonal:
                    inverses[i + lane] = -1.0 / code.lane(row.value, lane)
                    is_definite.value = code.select(code.lane(row.value, lane) < 0.0, is_definite.value, 0)
                scaled = row.value * inverses[i + lane]
                V.row(i + lane).store(j, _above_diagonal(code, lane, scaled) if on_diagonal else scaled)
                for later in range(lane + 1, LANES):
                    factor = code.lane(row.value, later) if on_diagonal else U.row(i + lane)[i + later]
                    tile[later].value += factor * scaled

    with code.loop(0, m, LANES) as i:
        eliminate(i, i, True)
        with code.loop(i + LANES, m, LANES) as j:
            eliminate(i, j, False)
    return is_definite.value


def substitute_backwards(code: Code, V: Memory, m: Value, inverses: Memory, y: Memory) -> None:
    """yᵢ ← inversesᵢ·yᵢ + Σⱼ Vᵢⱼyⱼ over j > i, from the last i to the first. m(m + 1) flops."""
    last = (m - 1) // LANES * LANES
    with code.loop(0, m, LANES) as done:
        i = last - done
        own = inverses.load(i) * y.load(i)
        sums = [Variable(code, code.splat(0.0)) for _ in range(LANES)]
        with code.loop(i + LANES, m, LANES) as j:
            for lane, partial in enumerate(sums):
                partial.value += V.row(i + lane).load(j) * y.load(j)
        code.store_totals(y.at(i), [partial.value for partial in sums], LANES)
        outputs = Variable(code, own + y.load(i))
        for lane in range(LANES - 1, 0, -1):
            with code.when(i + lane < m):
                column = code.splat(0.0)
                for row in range(lane):
                    column = code.select(code.lane_numbers().equals(row), V.row(i + row)[i + lane], column)
                outputs.value += column * code.lane(outputs.value, lane)
        y.store(i, outputs.value)
