"""Noticing that the covariance of rows changes along their order."""

import numpy as np

from algorithms.contract import Array
from harness.measuring.rows import Indices, Rows

_BLOCKS = 128
"""The runs of consecutive rows that are permuted."""
_GROUPS = (2, 4, 8, 16, 32)
"""The numbers of stretches that are compared, so that both slow and quick changes show."""
_SHUFFLES = 999
"""The rows' own order must beat them all, which chance does once in a thousand."""
_MOST_DIRECTIONS, _MOST_ROWS = 24, 200_000
"""Limits that keep the test brief beside a run."""
_TINY = 1e-300
_MARGIN = 3
"""Blocks that depend a little on their neighbours differ by more than shuffled ones, but not this much."""
_LEAST_CHANGE = 0.05
"""The least mean square change that counts, in units of one direction's variance."""


def covariance_changes(data: Rows, directions: Array) -> bool:
    """Whether stretches of the rows differ, along those directions, both by much and beyond chance.

    It is a permutation test, which holds for any tails. Whole blocks of rows are permuted, so that rows
    may depend on their neighbours, and each row's influence is bounded, so that outliers hide nothing.
    """
    blocks = min(_BLOCKS, _GROUPS[-1] * (data.count // _GROUPS[-1]))
    if not blocks or not len(directions):
        return False
    directions, step = directions[:_MOST_DIRECTIONS], -(-data.count // _MOST_ROWS)
    outputs = np.vstack([part[::step] for part in data.outputs(directions)])
    outputs /= np.abs(outputs).mean(axis=0) + _TINY
    squares = np.vecdot(outputs, outputs)
    outputs /= np.sqrt(squares + np.median(squares) + _TINY)[:, None]
    edges = np.arange(1, blocks) * len(outputs) // blocks
    moments = np.array([(part.T @ part).ravel() / len(part) for part in np.split(outputs, edges)])
    mean = moments.mean(axis=0)
    unit = mean @ mean / len(directions)
    products = (moments - mean) @ (moments - mean).T
    rng = np.random.default_rng(0)
    for groups in _GROUPS:
        spread = _spread(products, np.arange(blocks), groups)
        chance = products.diagonal().mean() * (groups - 1) / (blocks - 1)  # the mean over all shuffles
        shuffled = (_spread(products, rng.permutation(blocks), groups) for _ in range(_SHUFFLES))
        if spread > max(_MARGIN * chance, chance + _LEAST_CHANGE * unit) and spread > max(shuffled):
            return True
    return False


def _spread(products: Array, order: Indices, groups: int) -> float:
    """The mean square of the groups' means, from the blocks' inner products."""
    members = order.reshape(groups, -1)
    return products[members[:, :, None], members[:, None]].mean()
