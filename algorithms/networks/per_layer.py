"""The base of network rules that are written as their update of each layer's matrix, in plain NumPy."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array, Setup
from algorithms.general.state import Values, conformed
from algorithms.kernels.jit import kernel
from algorithms.networks.batches import network_of
from algorithms.networks.general_batches import GeneralBatches
from algorithms.networks.general_update import GeneralUpdate
from algorithms.networks.model import Network
from algorithms.networks.updating import Updating

_STRIP = 16  # columns. More could be too many lines for one set of the cache
Places = NDArray[np.uint32]
"""For each entry of a layer's matrix, its place in the flat vector. Unsigned, it needs no check for sign."""


@functools.lru_cache(maxsize=8)
def _places(network: Network) -> tuple[Places, ...]:
    layers = network.layers(np.arange(float(network.size)))
    return tuple(np.ascontiguousarray(np.column_stack(layer), np.uint32) for layer in layers)


@kernel
def _matrix(flat: Array, places: Places) -> Array:
    """A hidden layer lies transposed, so it is read in strips that stay in the cache."""
    M: Array = np.empty(places.shape, flat.dtype)
    for first in range(0, M.shape[1], _STRIP):
        for i in range(len(M)):
            for j in range(np.uint64(first), np.uint64(min(first + _STRIP, M.shape[1]))):
                M[i, j] = flat[places[i, j]]
    return M


@kernel(allocates=False)
def _put(flat: Array, places: Places, M: Array) -> None:
    for j in range(M.shape[1]):
        for i in range(len(M)):
            flat[places[i, j]] = M[i, j]


def _from_layer(layer: int, count: int, listed: str, update: Any, later: Any) -> Any:
    """Update that layer, whose state is the first `count` of `layers`, and then the `later` ones, and w."""

    def step(self: Any, w: Array, g: Array, rate: float, places: Any, layers: Values) -> Values:
        state = conformed(
            update(self, layers[:count], _matrix(g, places[layer]), rate), layers[:count], listed
        )
        _put(w, places[layer], np.ascontiguousarray(state[0]))
        return state + later(self, w, g, rate, places, layers[count:])

    return step


class _LayerBatches(GeneralBatches):
    """Its state is the flat weights, and then each layer's W and further state in turn."""

    def __init__(self, update: GeneralUpdate, setup: Setup) -> None:
        super().__init__(update, setup)
        self._context = _places(self._network)

    def _first_values(self, setup: Setup) -> list[tuple[str, Any]]:
        further, w = super()._first_values(setup), setup.weights.astype(network_of(setup).precision)
        return [each for places in _places(network_of(setup)) for each in [("W", w[places]), *further]]

    @classmethod
    def stepping(cls, names: list[str], network: Any, update: Any) -> Any:
        def rest(self: Any, w: Array, g: Array, rate: float, places: Any, layers: Values) -> Values:
            return ()

        for layer in reversed(range(len(network.sizes) - 1)):  # a loop could not give each its own types
            rest = _from_layer(layer, len(names), ", ".join(["W", *names[1:]]), update, rest)

        def step(self: Any, state: Values, g: Array, rate: float, length: int, places: Any) -> Values:
            return state[:1] + rest(self, state[0], g, rate, places, state[1:])

        return step

    def _scored(self) -> Array:
        w, layers, update = np.empty_like(self.state[0]), iter(self.state[1:]), self._update
        for places in self._context:
            w[places] = update.rule._score(next(layers), {name: next(layers) for name in update.defaults})
        return w


class PerLayer(Updating):
    """Updates each layer's matrix, which is outputs × (inputs + 1) with the bias last.

    Define `update(self, W, G, rate, V=0, …)`, in NumPy, to return the new `W, V, …`. G is the mean gradient
    of a batch, and each layer has its own state.
    """

    _arguments = "W, G"
    _general_run = _LayerBatches

    rate: float | None = 0.001  # the adaptive one suits only steps that are in proportion to G
