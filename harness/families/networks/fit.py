"""Fitting a network."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array, Rule
from algorithms.networks.model import Network
from harness.families.fitting import Fit, checked_seed, finite_array, learn
from harness.families.named_columns import by_name
from harness.families.networks import targets
from harness.families.networks.problem import NetworkProblem
from harness.families.networks.task import Hidden
from harness.measuring.rows import Rows, numeric
from harness.memory import available_memory

_ALWAYS_FITS = 10**6


class _Settings(NetworkProblem):
    """A fit's options are checked as a problem's parameters are."""


_Settings.name = "fit"


@dataclass(frozen=True)
class _Units:
    """How the data were standardised."""

    mean: Array
    gain: Array


@dataclass(frozen=True, eq=False)
class NetworkFit(Fit):
    """`weights` is a (W, b) for each layer, with W outputs × inputs. They and `loss` are as trained on."""

    loss: float
    network: Network
    labels: NDArray[Any] | None
    """The classes, in the order of the outputs; None for regression."""
    _columns: list[Any] | None = dataclasses.field(repr=False)
    _inputs: _Units = dataclasses.field(repr=False)
    _outputs: _Units = dataclasses.field(repr=False)
    _is_flat: bool = dataclasses.field(repr=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Targets in the units of y, or labels. A DataFrame or a Series is matched by its names."""
        n, matrix = self.network.sizes[0], numeric(by_name(X, self._columns), "X")
        rows = Rows(matrix[:, None] if matrix.ndim == 1 and n == 1 else np.atleast_2d(matrix))
        if rows.width != n:
            raise ValueError(f"X has {rows.width} columns, but the network was trained on {n}.")
        rows.normalise(False, False, self._columns)
        rows.mean, rows.gain = self._inputs.mean, self._inputs.gain
        w = self.network.flatten(self.weights)
        outputs = np.concatenate([self.network.outputs(w, rows.read(span)) for span in rows.spans()])
        if self.labels is not None:
            return self.labels[outputs.argmax(axis=1)]
        outputs = outputs / self._outputs.gain + self._outputs.mean
        return outputs[:, 0] if self._is_flat else outputs


def _flat_weights(init: Any, network: Network) -> Array:
    shapes = [(W.shape, b.shape) for W, b in network.layers(np.zeros(network.size))]
    if not isinstance(init, list | tuple) or [
        isinstance(layer, list | tuple) and len(layer) for layer in init
    ] != [2] * len(shapes):
        raise ValueError(f"init must be a list of (W, b), one for each layer, with shapes {shapes}.")
    return network.flatten(
        [
            (finite_array(W, "A W of init", shape[0]), finite_array(b, "A b of init", shape[1]))
            for (W, b), shape in zip(init, shapes, strict=True)
        ]
    )


def fit_network(
    rule: Rule,
    X: Any,
    y: Any,
    *,
    hidden: Hidden = NetworkProblem.hidden,
    epochs: float = NetworkProblem.epochs,
    seed: int = 0,
    init: Any = None,
    shuffle: bool = True,
    task: targets.Kind | None = None,
    init_scale: float | None = None,
    standardize: bool = True,
) -> NetworkFit:
    """Train a network on all of X and y."""
    settings = _Settings(hidden=hidden, standardize=standardize, init_scale=init_scale, shuffle=shuffle)
    matrix, columns = numeric(X, "X"), list(getattr(X, "columns", ())) or None
    matrix = matrix[:, None] if matrix.ndim == 1 else np.atleast_2d(matrix)
    if not len(matrix):
        raise ValueError("X has no rows.")
    encoded = targets.encode(y, len(matrix), task)
    training = settings.network_task(matrix, encoded, held_out=0, names=columns)
    network = training.network
    if network.size > _ALWAYS_FITS and 64 * network.size > available_memory():
        raise ValueError(
            f"A network of {network.size:,} weights needs {64e-9 * network.size:,.0f} GB, which is not free."
        )
    initial = None if init is None else _flat_weights(init, network)
    basics, loss = learn(rule, training, epochs, checked_seed(seed), initial)
    return NetworkFit(
        **vars(basics) | {"weights": network.layers(basics.weights)},
        loss=loss,
        network=network,
        labels=encoded.labels,
        _columns=columns,
        _inputs=_Units(training.inputs.mean, training.inputs.gain),
        _outputs=_Units(training.outputs.mean, training.outputs.gain),
        _is_flat=encoded.is_flat,
    )
