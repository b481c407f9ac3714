"""Fitting a network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.networks.model import Network, Precision
from algorithms.parameters import Parameter, checked
from harness.families.convergence import diagnose_by_fall, diagnose_network, judged
from harness.families.fitting import Fit, checked_seed, finite_array, learn
from harness.families.inputs import Missing, checked_missing
from harness.families.networks import targets
from harness.families.networks.early_stopping import EarlyStopping
from harness.families.networks.last_pass import LastPass
from harness.families.networks.problem import NetworkProblem
from harness.families.networks.splits import USUAL_SHARE, examples, split
from harness.families.networks.task import Hidden
from harness.families.networks.trained import TrainedNetwork
from harness.measuring.measure import checked_epochs, checkpoint_samples
from harness.memory import available_memory

_ALWAYS_FITS = 10**6
"""A network of up to this many weights is spared the slow look at free memory."""
_BYTES_PER_WEIGHT = 64
"""For the weights, their gradient and a few arrays of a rule's state."""


class _Settings(NetworkProblem):
    """A fit's options are checked as a problem's parameters are."""


_Settings.name = "fit"


@dataclass(frozen=True, eq=False)
class NetworkFit(TrainedNetwork, Fit):
    """A trained network with its cost. `loss` is as trained on."""

    loss: float
    """The mean loss of a row, weight decay included."""
    validation_loss: float
    test_loss: float
    test_error_rate: float
    """These three are NaN without such rows."""
    best_epoch: float | None
    """Under early stopping, the epoch that the weights are from. The costs are those of the whole fit."""


def _flat_weights(init: Any, network: Network) -> Array:
    views = network.layers(w := np.empty(network.size, network.precision))
    shapes = [(W.shape, b.shape) for W, b in views]
    if not isinstance(init, list | tuple) or [
        isinstance(layer, list | tuple) and len(layer) for layer in init
    ] != [2] * len(shapes):
        raise ValueError(f"init must be a list of (W, b), one for each layer, with shapes {shapes}.")
    for (W, b), given in zip(views, init, strict=True):
        W[:] = finite_array(given[0], "A W of init", W.shape)
        b[:] = finite_array(given[1], "A b of init", b.shape)
    return w


def fit_network(
    rule: Rule,
    X: Any,
    y: Any,
    *,
    hidden: Hidden = NetworkProblem.hidden,
    activation: str = NetworkProblem.activation,
    weight_decay: float = NetworkProblem.weight_decay,
    precision: Precision = "float64",
    epochs: float = NetworkProblem.epochs,
    seed: int = 0,
    init: Any = None,
    shuffle: bool = True,
    task: targets.Kind | None = None,
    init_scale: float | None = None,
    standardize: bool = True,
    missing: Missing = None,
    validation: Any = None,
    test: Any = None,
    early_stopping: bool | None = None,
    patience: float = 50,
) -> NetworkFit:
    """Train a network on X and y. `validation` and `test` are each a pair (X, y), or a share of the rows.

    With validation rows it stops early, unless told not to.
    """
    checked("early_stopping", early_stopping, bool | None, Parameter(None))
    patience = checked("patience", patience, float, Parameter(None, above=0))
    settings = _Settings(
        hidden=hidden,
        activation=activation,
        weight_decay=weight_decay,
        precision=precision,
        standardize=standardize,
        init_scale=init_scale,
        shuffle=shuffle,
    )
    if validation is None:
        validation = USUAL_SHARE if early_stopping else 0
    rows = examples(X, y, task, checked_missing(missing))
    splits = split(rows, validation, 0 if test is None else test, missing)
    if early_stopping and not splits.validation:
        raise ValueError("early_stopping needs validation rows. Give validation a share above 0.")
    training = settings.network_task(splits)
    network = training.network
    if reason := training.refusal(rule):
        raise ValueError(f"{rule.name} cannot fit these data. {reason}")
    needed = _BYTES_PER_WEIGHT * network.size
    if network.size > _ALWAYS_FITS and needed > available_memory():
        raise ValueError(
            f"A network of {network.size:,} weights needs {needed / 1e9:,.0f} GB, which is not free."
        )
    initial = training.initial(checked_seed(seed)) if init is None else _flat_weights(init, network)
    validating, testing = training.held_out(0)
    stopping = None
    if splits.validation and early_stopping is not False:
        marks = checkpoint_samples(checked_epochs(epochs), training.rows, None)
        stopping = EarlyStopping(validating, marks, patience)
    last = LastPass(training)
    basics, loss = learn(rule, training, epochs, checked_seed(seed), initial, stopping, last.loss)
    if stopping and stopping.has_stopped:
        message = f"Converged: {rule.spec} stopped early, as the validation loss no longer fell."
        basics = replace(basics, converged=True, message=message)
    else:
        diagnosis = diagnose_by_fall(loss, last.target_square, last.falls_by) or diagnose_network(
            training.objective(), initial.astype(float), basics.weights, training.outputs.read()
        )
        advice = "try another seed or rule" + ("" if standardize else ", or standardize=True")
        basics = judged(basics, diagnosis, epochs - basics.samples / training.rows, "epochs", advice)
    if stopping:
        message = f"{basics.message} The weights are from epoch {stopping.epoch:.4g}, the best on validation."
        basics, loss = (
            replace(basics, weights=stopping.weights, message=message),
            last.loss(stopping.weights),
        )
    kept = basics.weights[None]
    return NetworkFit(
        **vars(basics) | vars(training.learned(basics.weights, basics.samples, rule)),
        loss=loss,
        validation_loss=float(validating.losses(kept)[0]),
        test_loss=float(testing.losses(kept)[0]),
        test_error_rate=float(testing.error_rates(kept)[0]),
        best_epoch=stopping.epoch if stopping else None,
    )
