"""Fitting a network."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.networks.model import Network
from harness.families.convergence import diagnose_network, judged
from harness.families.fitting import Fit, checked_seed, finite_array, learn
from harness.families.networks import targets
from harness.families.networks.problem import NetworkProblem
from harness.families.networks.task import Hidden
from harness.families.networks.trained import TrainedNetwork
from harness.measuring.rows import numeric
from harness.memory import available_memory

_ALWAYS_FITS = 10**6


class _Settings(NetworkProblem):
    """A fit's options are checked as a problem's parameters are."""


_Settings.name = "fit"


@dataclass(frozen=True, eq=False)
class NetworkFit(TrainedNetwork, Fit):
    """A trained network with its cost. `loss` is as trained on."""

    loss: float
    """The mean loss of a row, weight decay included."""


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
    activation: str = NetworkProblem.activation,
    weight_decay: float = NetworkProblem.weight_decay,
    epochs: float = NetworkProblem.epochs,
    seed: int = 0,
    init: Any = None,
    shuffle: bool = True,
    task: targets.Kind | None = None,
    init_scale: float | None = None,
    standardize: bool = True,
) -> NetworkFit:
    """Train a network on all of X and y."""
    settings = _Settings(
        hidden=hidden,
        activation=activation,
        weight_decay=weight_decay,
        standardize=standardize,
        init_scale=init_scale,
        shuffle=shuffle,
    )
    matrix, columns = numeric(X, "X"), list(getattr(X, "columns", ())) or None
    matrix = matrix[:, None] if matrix.ndim == 1 else np.atleast_2d(matrix)
    if not len(matrix):
        raise ValueError("X has no rows.")
    encoded = targets.encode(y, len(matrix), task)
    training = settings.network_task(matrix, encoded, held_out=0, names=columns)
    network = training.network
    if reason := training.refusal(rule):
        raise ValueError(f"{rule.name} cannot fit these data. {reason}")
    if network.size > _ALWAYS_FITS and 64 * network.size > available_memory():
        raise ValueError(
            f"A network of {network.size:,} weights needs {64e-9 * network.size:,.0f} GB, which is not free."
        )
    initial = training.initial(checked_seed(seed)) if init is None else _flat_weights(init, network)
    basics, loss = learn(rule, training, epochs, checked_seed(seed), initial)
    diagnosis = diagnose_network(training.objective(), initial, basics.weights)
    advice = "try another seed or rule" + ("" if standardize else ", or standardize=True")
    basics = judged(basics, diagnosis, epochs - basics.samples / training.rows, "epochs", advice)
    return NetworkFit(
        **vars(basics) | vars(training.learned(basics.weights, basics.samples, rule)), loss=loss
    )
