"""The real arrays that a formula uses, such as `np.eye(m)`. A pattern in one makes its products cheaper."""

import numpy as np

from algorithms.formulas import algebra
from algorithms.formulas.graph import Graph, Node, Untraceable

Band = tuple[int | None, int | None]
"""The least and greatest k − i, as `algebra.band` takes them."""

_WHOLE: Band = (None, None)
_BANDS: list[Band] = [_WHOLE, (0, 0), (None, 0), (None, -1), (0, None), (1, None)]


def _largest(array: np.ndarray) -> float:
    return array.flat[np.abs(array).argmax()]


def band_of(array: np.ndarray, likely: Band | None = None, is_square: bool = False) -> Band | None:
    """The band within which an array is one number, and outside which it is zero."""
    for low, high in filter(None, [likely, *_BANDS] if is_square else [_WHOLE]):
        pattern = np.full(array.shape, _largest(array))
        pattern = pattern if low is None else np.triu(pattern, low)
        if np.array_equal(array, pattern if high is None else np.tril(pattern, high)):
            return low, high
    return None


def node_of(graph: Graph, array: np.ndarray, axes: str, band: Band | None, arrays: list[np.ndarray]) -> Node:
    """The node of an array with that `band_of`. What no pattern gives is appended to `arrays`."""
    if band:
        value = graph.constant(_largest(array))
        return value if band == _WHOLE else algebra.band(value, *band)
    if axes == "ik":
        below, above, ones = array[-1, 0], array[0, -1], np.ones_like(array)
        scales = array.diagonal()
        if np.array_equal(array, np.diag(scales) + below * np.tril(ones, -1) + above * np.triu(ones, 1)):
            return (
                algebra.band(node_of(graph, scales, "i", band_of(scales), arrays), 0, 0)
                + algebra.band(graph.constant(below), None, -1)
                + algebra.band(graph.constant(above), 1, None)
            )
    elif axes not in ("i", "j"):
        raise Untraceable(f"it uses a fixed array of shape {array.shape}")
    arrays.append(array.copy() if axes == "ik" else array.flatten())
    return graph.node("given", axes, value=len(arrays) - 1)
