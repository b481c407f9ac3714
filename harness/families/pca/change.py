"""Noticing that the covariance of rows changes along their order."""

import numpy as np

from algorithms.contract import Array
from harness.measuring.rows import Rows

_BLOCKS = 128
_GROUPS = (2, 4, 8, 16, 32)
_SHUFFLES = 999
_MOST_DIRECTIONS = 24
_MOST_ROWS = 200_000
_PLAIN = 0.05
"""The least mean square change that counts, in units of one direction's variance."""


def covariance_changes(data: Rows, directions: Array) -> bool:
    """Whether stretches of the rows differ, along those directions, both by much and beyond chance.

    It is a permutation test, which holds for any tails. Whole blocks of rows are permuted, so that rows
    may depend on their neighbours, and each row's influence is bounded, so that outliers hide nothing.
    """
    blocks = min(_BLOCKS, 32 * (data.count // 32))
    if not blocks or not len(directions):
        return False
    columns, step = directions[:_MOST_DIRECTIONS].T, -(-data.count // _MOST_ROWS)
    outputs = np.vstack([(block @ columns)[::step] for block in data.blocks()])
    outputs /= np.abs(outputs).mean(axis=0) + 1e-300
    squares = np.vecdot(outputs, outputs)
    outputs /= np.sqrt(squares + np.median(squares) + 1e-300)[:, None]
    edges = np.arange(1, blocks) * len(outputs) // blocks
    moments = np.array([(part.T @ part).ravel() / len(part) for part in np.split(outputs, edges)])
    mean = moments.mean(axis=0)
    unit = mean @ mean / columns.shape[1]
    products = (moments - mean) @ (moments - mean).T
    orders = np.tile(np.arange(blocks), (_SHUFFLES + 1, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    for groups in _GROUPS:
        members = orders.reshape(len(orders), groups, -1)
        spread = np.array([products[each[:, :, None], each[:, None]].mean() for each in members])
        if spread[0] > spread[1:].max() and spread[0] - spread[1:].mean() > _PLAIN * unit:
            return True
    return False
