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

Places = NDArray[np.uint64]
"""For each entry of a layer's matrix, its place in the flat vector. Unsigned, it needs no check for sign."""


@functools.lru_cache(maxsize=8)
def _places(network: Network) -> tuple[Places, ...]:
    layers = network.layers(np.arange(float(network.size)))
    return tuple(np.ascontiguousarray(np.column_stack(layer), np.uint64) for layer in layers)


@kernel
def _matrix(flat: Array, places: Places) -> Array:
    M = np.empty(places.shape)
    for i in range(len(M)):
        for j in range(M.shape[1]):
            M[i, j] = flat[places[i, j]]
    return M


@kernel(allocates=False)
def _put(flat: Array, places: Places, M: Array) -> None:
    for i in range(len(M)):
        for j in range(M.shape[1]):
            flat[places[i, j]] = M[i, j]


def _from_layer(layer: int, count: int, listed: str, update: Any, later: Any) -> Any:
    """Update that layer of w in place, and then the `later` ones. Each takes `count` of the states."""

    def step(self: Any, w: Array, g: Array, rate: float, places: Any, further: Values) -> Values:
        state = (_matrix(w, places[layer]),) + further[:count]  # noqa: RUF005
        state = conformed(update(self, state, _matrix(g, places[layer]), rate), state, listed)
        _put(w, places[layer], np.ascontiguousarray(state[0]))
        return state[1:] + later(self, w, g, rate, places, further[count:])

    return step


class _LayerBatches(GeneralBatches):
    """Its state is the flat weights, and then that of each layer in turn."""

    def __init__(self, update: GeneralUpdate, setup: Setup) -> None:
        super().__init__(update, setup)
        self._context = _places(self._network)

    def _first_values(self, setup: Setup) -> list[Any]:
        return super()._first_values(setup) * (len(network_of(setup).sizes) - 1)

    @classmethod
    def stepping(cls, names: list[str], network: Any, update: Any) -> Any:
        def layers(self: Any, w: Array, g: Array, rate: float, places: Any, further: Values) -> Values:
            return ()

        for layer in reversed(range(len(network.sizes) - 1)):  # a loop could not give each its own types
            layers = _from_layer(layer, len(names) - 1, ", ".join(["W", *names[1:]]), update, layers)

        def step(self: Any, state: Values, g: Array, rate: float, length: int, places: Any) -> Values:
            return state[:1] + layers(self, state[0], g, rate, places, state[1:])

        return step

    def _scored(self) -> Array:
        w, further = self.state[0].copy(), iter(self.state[1:])
        for places in self._context:
            w[places] = self._update.rule._score(
                w[places], dict(zip(self._update.defaults, further, strict=False))
            )
        return w


class PerLayer(Updating):
    """Updates each layer's matrix, which is outputs × (inputs + 1) with the bias last.

    Define `update(self, W, G, rate, V=0, …)`, in NumPy, to return the new `W, V, …`. G is the mean gradient
    of a batch, and each layer has its own state.
    """

    _arguments = "W, G"
    _general_run = _LayerBatches

    rate: float | None = 0.001  # the adaptive one suits only steps that are in proportion to G
