"""The safeguards. They are the same for every rule and schedule, and each action is counted.

- Restart: rows that have blown up, or collapsed onto each other, go on from an orthonormal basis.
- Deflation: where some outputs have far less power than others, or rows keep collapsing, the units are split
  into groups, each of which learns from what those before it leave.
- Rotation: the rows of a rule that learns only a subspace are rotated within their span, towards the axes of
  their outputs, so that each unit carries one scale.

Each runs `initial` again. So a rule with state of its own, unless it is `resettable`, is never rotated, and
is restarted only if its rows have gone wrong.
"""

import math

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import add_scaled, copy_row, dot, scale
from algorithms.kernels.simd import LANES
from algorithms.pca.basis import orthonormalise
from algorithms.pca.groups import (
    AGE,
    BLOCK,
    FAILED,
    FIRST,
    GROUPS,
    INPUTS,
    IS_WAITING,
    MAX_GROUPS,
    RESTARTS,
    ROTATIONS,
    ROUNDING_SHARE,
    SIZE,
    Groups,
    block_length,
    load,
    padded_length,
    read_group,
)
from algorithms.pca.schedules import TINY

_MAX_SPAN = 4.0  # times the fourth root of the samples seen, the widest span of powers in one group
_SPLIT_AT_ONCE = 30.0  # a span so far past that limit needs no second check
_BURN_IN = 100  # the samples for each unit during which rows may collapse merely because the steps are large
_MIN_PIVOT = 1e-5  # a row with less length along its own basis vector has collapsed, and is not divided by it


@helper
def _mix(out: Array, A: Array, W: Array, n: int) -> int:
    """out = AW, and the flops."""
    for i in range(len(W)):
        scale(n, out[i], A[i, 0], W[0])
        for j in range(1, len(W)):
            add_scaled(n, out[i], A[i, j], W[j])
    return len(W) * (2 * len(W) - 1) * n


@helper
def _principal_axes(C: Array, axes: Array, powers: Array, scratch: Array) -> int:
    """Rough axes of a covariance C, by one step of orthogonal iteration; the power along each; the flops.

    One step is enough to part outputs whose powers differ widely, and only those need parting.
    """
    m, largest = len(C), TINY
    for i in range(m):
        largest = max(largest, C[i, i])
    for i in range(m):
        scale(m, axes[i], 1.0 / largest, C[i])  # so that its squares stay in range
    flops = orthonormalise(axes, m, 0, powers, True) + _mix(scratch, axes, C, m)
    for i in range(m):
        powers[i] = abs(dot(m, scratch[i], axes[i]))
    return flops + m * (3 * m + 1)


@helper
def _in_basis(C: Array, rows: Array, basis: Array, n: int) -> int:
    """Turn the covariance of the rows' outputs into that of their Gram–Schmidt basis. Give the flops."""
    m = len(C)
    for i in range(m):
        for j in range(i + 1):
            along = dot(n, rows[i], basis[j])
            if j < i:
                add_scaled(m, C[i], -along, C[j])
                for k in range(m):
                    C[k, i] -= along * C[k, j]
            else:
                along = 1.0 / along if along > _MIN_PIVOT else 0.0
                scale(m, C[i], along, C[i])
                for k in range(m):
                    C[k, i] *= along
    return m * (m + 1) * n + 2 * m**3 + m


@helper
def _largest_drop(powers: Array, m: int, unexplained: float, max_span: float) -> tuple[int, float]:
    """The units before the largest drop in power, and the span of the powers, until that passes `max_span`.

    A unit is no weaker than the power that no unit explains, as that jolts it whatever the strong ones do.
    """
    strongest, span, count, drop = powers[0], 0.0, 1, 0.0
    for i in range(1, m):
        if powers[i - 1] > drop * powers[i]:
            count, drop = i, powers[i - 1] / powers[i]
        strongest = max(strongest, powers[i])
        span = max(span, strongest / (powers[i] + unexplained + TINY))
        if span > max_span:
            break
    return count, span


@kernel
def check(
    work: Array,
    groups: Groups,
    basis: Array,
    sample: Array,
    seen: int,
    waited: int,
    min_outside: float,
    rotates: bool,
    is_stateless: bool,
    may_reset: bool,
) -> float:
    """Check each group in turn, and return the flops. `sample` holds the last of the `seen`, as a row.

    `waited` of them came since the last check. A sound row has `min_outside` of its squared length
    outside the span of those before it. Sound rows are reloaded only if the state `may_reset`.
    """
    n, flops, max_span = int(work[INPUTS]), 0.0, _MAX_SPAN * math.sqrt(math.sqrt(seen))
    outside, extra = np.zeros(len(basis)), np.zeros(len(basis) + 2 * LANES)
    powers, residual = extra[1:], np.zeros(basis.shape[1])
    copy_row(sample, 0, n, residual)
    floor = ROUNDING_SHARE * dot(n, residual, residual)
    for number in range(MAX_GROUPS):
        groups[number, AGE] += waited
    for number in range(int(work[GROUPS])):
        group = groups[number]
        first, m = group[FIRST], group[SIZE]
        wide, square = np.zeros((2 * m, basis.shape[1])), np.zeros((3 * m, padded_length(m)))
        rows, rotated, C, axes = wide[:m], wide[m:], square[:m], square[m : 2 * m]
        spent, is_bounded = read_group(work, group, basis, rows, C)
        flops += spent + _rebase(basis, first, rows, n, outside) + (4 * m + 2) * n
        is_idle = dot(n, residual, residual) < floor  # as where the data's rank is below m
        own, is_sound, strong, span = basis[first : first + m], is_bounded, 1, math.inf
        for i in range(m):
            is_sound = is_sound and outside[first + i] >= min_outside
            add_scaled(n, residual, -dot(n, residual, own[i]), own[i])
        if group[IS_WAITING]:
            continue
        if is_bounded:
            flops += _in_basis(C, rows, own, n) if rotates else 0
            flops += _principal_axes(C, axes, powers, square[2 * m :]) + 2 * n + 5 * m
            strong, span = _largest_drop(powers, m, dot(n, residual, residual), max_span)

        # One failure may be the jitter of the first large steps.
        failed_before, group[FAILED] = group[FAILED], span > max_span
        must_split = (failed_before and group[FAILED]) or (is_bounded and span > _SPLIT_AT_ONCE * max_span)
        must_split = must_split or (not is_sound and group[AGE] > _BURN_IN * m)
        if must_split and m > 1 and work[GROUPS] < MAX_GROUPS:
            if is_bounded:
                flops += _mix(rotated, axes, own, n) + _rebase(basis, first, rotated, n, outside)
            return flops + _split(work, groups, basis, number, strong, outside)
        is_rotated = is_bounded and rotates and may_reset and m > 1
        is_restarted = not is_sound or (is_idle and may_reset and not is_rotated)
        work[ROTATIONS] += is_rotated
        work[RESTARTS] += is_restarted
        if not is_bounded:
            group[IS_WAITING] = 1
        elif is_rotated:
            keeps_lengths = is_sound and is_stateless
            flops += _mix(rotated, axes, rows if keeps_lengths else own, n) + load(
                work, group, rotated, extra
            )
        elif is_restarted:
            for i in range(m):
                powers[i] = abs(C[i, i])
            flops += load(work, group, own, extra)
    return flops


@helper
def _rebase(basis: Array, first: int, rows: Array, n: int, outside: Array) -> int:
    """Put a group's rows in the basis, orthonormal to those before them, and return the flops."""
    for i in range(len(rows)):
        copy_row(rows, i, n, basis[first + i])
    return orthonormalise(basis[: first + len(rows)], n, first, outside, True)


@helper
def _split(work: Array, groups: Groups, basis: Array, number: int, strong: int, outside: Array) -> int:
    """Part a group's first units from the rest, and return the flops. All from that group on start afresh."""
    end = groups[number, FIRST] + groups[number, SIZE]
    work[GROUPS] += 1
    work[RESTARTS] += 1
    for later in range(int(work[GROUPS]) - 1, number + 1, -1):
        groups[later, SIZE] = groups[later - 1, SIZE]
    groups[number, SIZE], groups[number + 1, SIZE] = strong, groups[number, SIZE] - strong
    for later in range(number, int(work[GROUPS])):
        group, above = groups[later], groups[later - 1]
        group[AGE], group[IS_WAITING], group[FAILED] = 0, 1, 0
        if later > number:
            group[FIRST], group[BLOCK] = (
                above[FIRST] + above[SIZE],
                above[BLOCK] + block_length(work, above[SIZE]),
            )
    return orthonormalise(basis, int(work[INPUTS]), end, outside, True)
