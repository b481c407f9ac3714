"""Feeding a rule's `Learner` and reading it out, with its units in one group or deflated into several.

Each group runs the same rule, on what the rows before it left unexplained at the last check. There is one
group unless the safeguards have split it.
"""

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel, routine
from algorithms.kernels.learner import BLOCK_LENGTH, LEARN, LOAD, READ, Learner, call
from algorithms.kernels.rows import add_scaled, copy_row, dot, scale
from algorithms.kernels.simd import CACHE_LINE, LANES, aligned_zeros, padded

MAX_GROUPS = 16  # each reserves a block, and takes a pass of its own over the samples
_CHUNK = 32  # the samples that are deflated together
FIRST_POWER = 0.01  # a unit's power at the start, as a share of that of the first sample
ROUNDING_SHARE = 1e-28  # a share of a sample's power that only rounding leaves
# Rows tend to unit length. One whose squared length is outside these bounds has collapsed or blown up.
_MIN_SQUARED_NORM, _MAX_SQUARED_NORM = 1e-4, 1e3

# `work` holds these numbers, then the learner's table, then each group's block.
ADDRESS, INPUTS, IS_ADAPTIVE, IS_GUARDED, GROUPS, RESTARTS, ROTATIONS, _TABLE = range(8)
# `groups` has these columns. A group's AGE is the samples that it had seen at the last check. One that
# IS_WAITING starts from its rows of `basis`: with adaptive steps, at the first sample that shows the scale.
FIRST, SIZE, BLOCK, AGE, IS_WAITING, FAILED, _FIELDS = range(7)
Groups = NDArray[np.int64]

padded_length = helper(padded)


def head_and_length(
    learner: Learner, m: int, n: int, is_adaptive: bool, is_guarded: bool
) -> tuple[Array, int]:
    """How `work` starts, and the length that leaves room for any groups."""
    head = np.concatenate([(learner.address, n, is_adaptive, is_guarded, 1, 0, 0), learner.table])
    spare = min(m, MAX_GROUPS) - 1 if is_guarded else 0
    return head, len(head) + CACHE_LINE + learner.block_length(m, n) + spare * learner.block_length(1, n)


@helper
def _call(work: Array, group: Groups, task: int, rows: Array, extra: Array, count: int) -> float:
    address, block, table, n = int(work[ADDRESS]), work[group[BLOCK] :], work[_TABLE:], int(work[INPUTS])
    return call(address, task, block, table, rows, extra, group[FIRST], group[SIZE], n, rows.shape[1], count)


@helper
def block_length(work: Array, m: int) -> int:
    """The length of the block of a group of m units."""
    address, table, n = int(work[ADDRESS]), work[_TABLE:], int(work[INPUTS])
    return int(call(address, BLOCK_LENGTH, work, table, work, work, 0, m, n, 0, 0))


@kernel(allocates=False)
def load(work: Array, group: Groups, rows: Array, extra: Array) -> float:
    """Start a group afresh from those rows, and return the flops. `extra[1:]` holds its outputs' powers."""
    for place in range(block_length(work, group[SIZE])):
        work[np.uint64(group[BLOCK] + place)] = 0.0
    extra[0], group[IS_WAITING] = group[AGE], 0
    return _call(work, group, LOAD, rows, extra, 0)


@kernel
def start(head: Array, length: int, weights: Array) -> tuple[Array, Groups, Array]:
    """`work`, `groups` and `basis`, for a run from those weights. The first block starts on a cache line."""
    (m, n), room, groups = (
        weights.shape,
        np.empty(length + CACHE_LINE),
        np.zeros((MAX_GROUPS, _FIELDS), np.int64),
    )
    work = room[-(np.int64(room.ctypes.data) // 8) % CACHE_LINE :][:length]
    basis = np.zeros((m, padded_length(n)))
    for place in range(len(head)):
        work[place] = head[place]
    for i in range(m):
        copy_row(weights, i, n, basis[i])
    groups[0, SIZE], groups[0, IS_WAITING] = m, 1
    groups[0, BLOCK] = len(head) + -len(head) % CACHE_LINE
    return work, groups, basis


def saved(work: Array, groups: Groups, learner: Learner) -> Array:
    """A copy of `work`, without the learner's address and table or any memory that was never written."""
    kept = np.zeros_like(work)
    kept[INPUTS:_TABLE] = work[INPUTS:_TABLE]
    for group in groups[: int(work[GROUPS])]:
        length = 0 if group[IS_WAITING] else learner.block_length(group[SIZE], int(work[INPUTS]))
        kept[group[BLOCK] :][:length] = work[group[BLOCK] :][:length]
    return kept


def restored(kept: Array, head: Array) -> Array:
    """The `work` that was `saved`, with the address and table of this process's learner."""
    work = aligned_zeros(len(kept))
    work[:] = kept
    work[ADDRESS], work[_TABLE : len(head)] = head[ADDRESS], head[_TABLE:]
    return work


@routine
def _feed(work: Array, group: Groups, basis: Array, X: Array) -> float:
    n, flops, t = int(work[INPUTS]), 0.0, 0
    while group[IS_WAITING] and t < len(X):
        power, extra = 1.0, np.zeros(basis.shape[1] + len(basis) + LANES)
        if work[IS_ADAPTIVE]:
            copy_row(X, t, n, extra)
            power = FIRST_POWER * dot(n, extra, extra)
            flops += 2 * n + 1
        if power == 0.0:
            t += 1
            continue
        for i in range(len(extra)):
            extra[i] = power if i <= group[SIZE] else 0.0
        flops += load(work, group, basis[group[FIRST] :], extra)
    return flops + _call(work, group, LEARN, X[t:], work, len(X) - t)


@kernel
def feed_first(work: Array, groups: Groups, basis: Array, X: Array) -> float:
    """Feed the first group each row of X, and return the flops."""
    if X.shape[1] != work[INPUTS]:
        raise ValueError("X must have a column for each column of the weights.")
    return _feed(work, groups[0], basis, X)


@kernel
def feed_all(work: Array, groups: Groups, basis: Array, X: Array) -> float:
    """Feed each group what the rows before it leave of X, and return the flops."""
    n, flops = X.shape[1], feed_first(work, groups, basis, X)
    buffer, floors = np.zeros((min(_CHUNK, len(X)), basis.shape[1])), np.zeros(_CHUNK)
    for begin in range(0, len(X), _CHUNK):
        rest = buffer[: len(X) - begin]
        for t in range(len(rest)):
            copy_row(X, begin + t, n, rest[t])
            floors[t] = ROUNDING_SHARE * dot(n, rest[t], rest[t])
        flops += len(rest) * (2 * n + 1)
        for number in range(1, int(work[GROUPS])):
            for i in range(groups[number - 1, FIRST], groups[number, FIRST]):
                for t in range(len(rest)):
                    add_scaled(n, rest[t], -dot(n, rest[t], basis[i]), basis[i])
            for t in range(len(rest)):
                if dot(n, rest[t], rest[t]) < floors[t]:
                    scale(n, rest[t], 0.0, rest[t])
            flops += len(rest) * n * (4 * groups[number - 1, SIZE] + 2)
            flops += _feed(work, groups[number], basis, rest)
    return flops


@helper
def read_group(
    work: Array, group: Groups, basis: Array, rows: Array, covariance: Array
) -> tuple[float, bool]:
    """Write a group's filter and its outputs' covariance. Give the flops, and whether it is in bounds.

    A group that is waiting or out of bounds reads out its rows at the last check, from which it will go on.
    """
    n, flops, is_bounded = int(work[INPUTS]), 0.0, not group[IS_WAITING]
    if is_bounded:
        flops = _call(work, group, READ, rows, covariance, 0)
        for i in range(len(rows) if work[IS_GUARDED] else 0):
            is_bounded = is_bounded and _MIN_SQUARED_NORM < dot(n, rows[i], rows[i]) < _MAX_SQUARED_NORM
            flops += 2 * n
    for i in range(0 if is_bounded else len(rows)):
        copy_row(basis, group[FIRST] + i, n, rows[i])
    return flops, is_bounded


@kernel
def read(work: Array, groups: Groups, basis: Array) -> tuple[Array, int]:
    """The filter that takes a sample to the outputs of all the groups, and how many are out of bounds."""
    n, rows, side = int(work[INPUTS]), np.zeros(basis.shape), padded_length(len(basis))
    covariance, unbounded = np.zeros((side, side)), 0
    for number in range(int(work[GROUPS])):
        first, end = groups[number, FIRST], groups[number, FIRST] + groups[number, SIZE]
        is_bounded = read_group(work, groups[number], basis, rows[first:end], covariance)[1]
        unbounded += not (is_bounded or groups[number, IS_WAITING])
        for i in range(first, end):
            for j in range(first):
                add_scaled(n, rows[i], -dot(n, rows[i], basis[j]), basis[j])
    return rows[:, :n], unbounded
