"""The batch that a `PerBatch` rule is given: one class for NumPy, and one with the same names for Numba."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload, overload_method

from algorithms.contract import Array
from algorithms.kernels.jit import kernel
from algorithms.kernels.tally import tally
from algorithms.networks.evaluation import gradient
from algorithms.networks.model import layer_views


@kernel
def _mean_gradient(w: Array, X: Array, T: Array, work: Array, flops: int, at: Array, known: Array) -> Array:
    """The gradient `at` the present weights is `known` already, if the adaptive rate needed it."""
    if len(at) and np.array_equal(w, at):
        return known.copy()
    g, share = np.empty(len(w), X.dtype), 1.0 / len(X)
    gradient(work, w, X, T, g)
    tally(flops)
    for i in range(len(g)):
        g[i] *= share
    return g


class Batch:
    """Rows of inputs `X` and of targets `T`, which are one-hot where the network is to `classify`."""

    def __init__(self, X: Array, T: Array, classify: bool, sizes: Any, means: tuple[Any, ...]) -> None:
        self.X, self.T, self.classify, self._sizes, self._means = X, T, classify, sizes, means

    def gradient(self, w: Array) -> Array:
        """The rows' mean gradient at the flat weights w, weight decay included."""
        return _mean_gradient(np.require(w, self.X.dtype, ("C", "W")), self.X, self.T, *self._means)

    def layers(self, w: Array) -> list[tuple[Array, Array]]:
        """Each layer's (W, b), as views of a flat vector. W is outputs×inputs."""
        return layer_views(w, self._sizes)

    gradient.is_tallied = layers.is_tallied = True  # type: ignore[attr-defined]


class _CompiledBatch(NamedTuple):
    X: Array
    T: Array
    classify: bool
    sizes: Any
    means: Any


def batch_of(X: Array, T: Array, classify: bool, sizes: Any, means: tuple[Any, ...]) -> Any:
    """`means` are the last arguments of `_mean_gradient`."""
    return Batch(X, T, classify, sizes, means)


@overload(batch_of)
def _batch_of(X, T, classify, sizes, means):  # type: ignore[no-untyped-def]
    return lambda X, T, classify, sizes, means: _CompiledBatch(X, T, classify, sizes, means)


@overload_method(numba.types.BaseNamedTuple, "gradient")
def _gradient(batch, w):  # type: ignore[no-untyped-def]
    if batch.instance_class is _CompiledBatch:
        return lambda batch, w: _mean_gradient(np.ascontiguousarray(w), batch.X, batch.T, *batch.means)
    return None


@overload_method(numba.types.BaseNamedTuple, "layers")
def _layers(batch, w):  # type: ignore[no-untyped-def]
    return (lambda batch, w: layer_views(w, batch.sizes)) if batch.instance_class is _CompiledBatch else None
