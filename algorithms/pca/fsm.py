"""Giovannucci, Minden, Pehlevan and Chklovskii's fast similarity matching."""

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.rows import copy_row, dot, hebbian_pass, multiply, row_pass, scale
from algorithms.kernels.simd import LANES, Code, Memory, Value, emitted
from algorithms.pca.basis import mix_rows
from algorithms.pca.parallel import RECENT, VECTORS, ParallelRule, State, slot
from algorithms.pca.schedule import IS_DEFAULT, POWER, TICK_FLOPS, TIME, tick
from algorithms.registry import register

_KEEP, _NUMBERS = 2, 5
_START = 0.01  # the default's first M and W, as a share of the first sample's power
_WORST_CONDITION = 1e13


@emitted()
def _inverse_pass(code: Code, P: Memory, numbers: Memory, z: Memory, h: Memory, y: Memory) -> None:
    """P ← k(P − czzᵀ) for numbers = (k, c), then y = Ph. 6m² flops.

    Rounding must leave P exactly symmetric, since each sample would multiply any asymmetry by k > 1.
    """
    k, c = numbers[0], numbers[1]
    row_pass(
        code, P, P.shape[0], h, y, lambda p, zi, zj: (k * (p - c * (zi * zj)),), per_row=(z,), shared=(z,)
    )


@emitted()
def _fill(code: Code, m: Value, vector: Memory, value: Value) -> None:
    with code.loop(0, m, LANES) as i:
        vector.store(i, value)


@kernel(allocates=False)
def _learn(rows: Array, units: Array, clock: Array, X: Array) -> int:
    W, y, step, keep = rows[:-RECENT], units[0], units[1], units[_KEEP]
    m, n, start = len(W), X.shape[1], int(clock[TIME])
    h, z, numbers, P = units[3], units[4], units[_NUMBERS], units[VECTORS : VECTORS + m]  # P is M⁻¹
    for t in range(len(X)):
        x = rows[slot(start + t)]
        copy_row(X, t, x)
        hebbian_pass(W, n, keep, step, rows[slot(start + t - 1)], x, h)
        _inverse_pass(P, numbers, z, h, y)
        multiply(P, m, y, z)
        a = tick(clock)
        kept, condition = 1.0 - a, 0.0
        if clock[IS_DEFAULT]:
            power, mean_power = dot(n, x, x), clock[POWER]
            clock[POWER] = kept * mean_power + a * power
            for i in range(m):
                condition += abs(P[i, i])
            condition *= clock[POWER]
            if power == 0.0:  # it would only shrink W and M alike
                kept, clock[POWER], condition = 1.0, mean_power, 0.0
            elif mean_power == 0.0:
                kept, condition = _START * power, 0.0
        # M ← kept·M + ayyᵀ by Sherman and Morrison's formula, and W ← kept·W + ayxᵀ.
        numbers[0], numbers[1] = 1.0 / kept, a / (kept + a * dot(m, y, z))
        _fill(m, keep, kept)
        scale(m, step, a, y)
        if condition > _WORST_CONDITION:
            return -(t + 1)
    return len(X)


@register("fsm")
class FSM(ParallelRule):
    """Fast similarity matching: the principal subspace.

        y = M⁻¹Wx,   ΔW = a(y xᵀ − W),   ΔM = a(y yᵀ − M)

    `rate` is a, and M starts as I. By default a = 2/(t + 5). The weights read out are the filter M⁻¹W.
    """

    ordered = False
    learn = _learn
    matrices = 1
    least_soundness = 0.1
    forgetting = (2.0, 5.0, 0.4)

    def sample_flops(self, m: int, n: int) -> int:
        return 5 * m * n + 8 * m * m + 3 * m + TICK_FLOPS + 5 + (2 * n + m + 4 if self.is_default else 0)

    def reset(self, state: State) -> None:
        units, m = state.units, len(state.W)
        state.clock[TIME] = state.clock[POWER] = 0.0
        units[_KEEP] = units[_NUMBERS, 0] = 1.0
        units[VECTORS : VECTORS + m].flat[:: units.shape[1] + 1] = 1.0

    def make_filter(self, W: Array, units: Array, n: int) -> int:
        return mix_rows(W, units[VECTORS:], W.copy(), n)
