"""Weng, Zhang and Hwang's candid covariance-free incremental PCA (2003).

Each unit waits for the one before it to learn, so the rule is no formula in matrices, and has a `Learner` of
its own. Its block holds the count of samples, the eigenvalues λ, the rows u, and what is left of x.
"""

import functools
import math
from typing import Any

import numba
import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import c_function, helper
from algorithms.kernels.learner import BLOCK_LENGTH, LEARN, LOAD, SIGNATURE, Learner
from algorithms.kernels.rows import blend_then_deflate, copy_row, dot, row_length, scale
from algorithms.kernels.simd import CACHE_LINE, padded
from algorithms.pca.guarded import Core, Guarded
from algorithms.pca.schedules import NEGLIGIBLE, TINY, Schedule, inverse_time_decay
from algorithms.registry import register
from algorithms.step_shapes import enveloped

_NUMERATOR, _DELAY, _LOWEST, _HIGHEST, _IS_PUBLISHED, _IS_ADAPTIVE = range(6)
_EXPONENT, _WARMUP, _DESCENT, _SHAPE_FLOPS = range(6, 10)
_FIRST_SHARES = (0.5, 2 / 3, 0.75)  # the limits on f with which the authors begin
_row_length, _padded = helper(row_length), helper(padded)


@helper
def _learn(x: Array, n: int, U: Array, eigenvalues: Array, f: float, floor: float) -> None:
    """One sample. The last row of U is spare."""
    power, along = dot(n, x, x), dot(n, U[0], x)
    size = power + eigenvalues[0] + TINY  # v is measured in this, as ‖v‖² itself could overflow
    f = f if power > 0.0 or floor == 0.0 else 0.0
    kept, added, floor = (1.0 - f) / size, f / size, floor * power / size
    for i in range(len(U) - 1):
        # v = au + bx, whose length and product with x follow from ‖u‖ = 1, u·x and ‖x‖².
        a, b = kept * eigenvalues[i], added * along
        a = floor if 0.0 <= a < floor else a
        overlap = a * along + b * power
        square = a * (a + b * along) + b * overlap
        vanishes = square < TINY
        if vanishes:  # v = 0 has no direction, so u stays
            a, b, overlap, square = 1.0, 0.0, along, 1.0
        length = math.sqrt(square)
        eigenvalues[i] = (0.0 if vanishes else length) * size
        inverse = length * (1.0 / square)  # the root and the division overlap in time
        output = overlap * inverse
        along = blend_then_deflate(n, U[i], a * inverse, b * inverse, output, x, U[i + 1])
        power = max(power - output * output, along * along)


def _learner(
    task: int,
    block: Any,
    table: Any,
    data: Any,
    extra: Any,
    first: int,
    m: int,
    n: int,
    pitch: int,
    count: int,
) -> float:
    head = (m + CACHE_LINE) // CACHE_LINE * CACHE_LINE
    if task == BLOCK_LENGTH:
        return head + (m + 2) * _row_length(n)
    numbers = numba.carray(block, head + (m + 2) * _row_length(n))
    eigenvalues, U = numbers[1:], numbers[head:].reshape(m + 2, _row_length(n))
    rows = numba.carray(data, (count if task == LEARN else m, pitch))
    if task == LEARN:
        for t in range(count):
            f = inverse_time_decay(
                numbers[0],
                table[_NUMERATOR],
                table[_DELAY],
                table[_LOWEST],
                table[_HIGHEST],
                table[_EXPONENT],
            )
            if table[_IS_PUBLISHED] and numbers[0] < len(_FIRST_SHARES):
                f = min(f, _FIRST_SHARES[int(numbers[0])])
            f = enveloped(f, numbers[0], table[_WARMUP], table[_DESCENT])
            numbers[0] += 1.0
            copy_row(rows, t, n, U[m + 1])
            _learn(U[m + 1], n, U[: m + 1], eigenvalues, f, NEGLIGIBLE if table[_IS_ADAPTIVE] else 0.0)
        return count * (m * (7 * n + 20) + 4 * n + 10 + int(table[_SHAPE_FLOPS]))
    if task == LOAD:
        numbers[0] = extra[0]
        for i in range(m):
            length = math.sqrt(dot(n, rows[i], rows[i]))
            scale(n, U[i], 1.0 / max(length, TINY), rows[i])
            eigenvalues[i] = length * extra[1 + i]
        return m * (3 * n + 3)
    for i in range(m):
        copy_row(U, i, n, rows[i])
        extra[i * (_padded(m) + 1)] = eigenvalues[i]
    return 0


@functools.cache
def _compiled() -> Any:
    return c_function(_learner, SIGNATURE, makes_views=True)


@register("ccipca")
class CCIPCA(Guarded):
    """Candid covariance-free incremental PCA: the eigenvectors, in order.

        for each i:   v = (1 − f)λᵢuᵢ + f(uᵢ·x)x,   λᵢ = ‖v‖,   uᵢ = v/λᵢ,   x −= (uᵢ·x)uᵢ

    `rate` is f, and each starting row is the first v.
    """

    rate_is = "a share of the past"
    resettable = True

    def published(self) -> Schedule:
        return Schedule(3.0, 2.0, highest=0.75)  # (1 + ℓ)/(t + 2), with the amnesia ℓ = 2

    def core(self, m: int, n: int) -> Core:
        rates = self.rate_schedule()  # its eigenvalues are all the covariance that the safeguards need
        table = [rates.numerator, rates.delay, rates.lowest, rates.highest]
        table += [self.steps == "published", self.steps == "adaptive", *rates.shape, rates.shape.flops]
        return Core(Learner(_compiled().address, np.array(table)))
