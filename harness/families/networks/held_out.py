"""Scoring a network on rows that it is not trained on."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from algorithms.contract import Array
from algorithms.networks.model import Network
from algorithms.optimisers.objective import Objective
from harness.families.networks.splits import Examples
from harness.measuring.rows import Rows


def objective_on(network: Network, inputs: Rows, outputs: Rows) -> Objective:
    """The loss summed over those rows, which are read piece by piece if they are many."""
    if inputs.is_small:
        return network.objective(inputs.read(), outputs.read())

    def parts() -> Iterator[Objective]:
        return (network.objective(inputs.read(span), outputs.read(span)) for span in inputs.spans())

    def piece_by_piece(w: Array) -> tuple[float, Array]:
        loss, gradient = 0.0, np.zeros_like(w)
        for part in parts():
            more_loss, more_gradient = part(w)
            loss, gradient = loss + more_loss, gradient + more_gradient
        return loss, gradient

    flops = sum(network.flops(span.stop - span.start) + network.size + 1 for span in inputs.spans())
    return Objective.of(piece_by_piece, network.size, flops)


class HeldOut:
    """Rows in the units of the training `inputs` and `outputs`. With no rows, every score is NaN."""

    def __init__(self, rows: Examples | None, network: Network, inputs: Rows, outputs: Rows) -> None:
        self._count = len(rows or ())
        if rows is not None:
            self._network = dataclasses.replace(network, weight_decay=0.0)
            X, T = rows.tables()
            self._inputs, self._outputs = X.like(inputs), T.like(outputs)
            self._objective = objective_on(self._network, self._inputs, self._outputs)

    def losses(self, weights: Array) -> Array:
        """The mean loss of a row for each of the weights, without any weight decay."""
        if not self._count:
            return np.full(len(weights), np.nan)
        return self._objective.survey(weights, False)[0] / self._count

    def error_rates(self, weights: Array) -> Array:
        """The share of rows that each of the weights puts in a wrong class; NaN for regression."""
        if not (self._count and self._network.classify):
            return np.full(len(weights), np.nan)
        wrong = np.zeros(len(weights))
        for span in self._inputs.spans():
            X, classes = self._inputs.read(span), self._outputs.read(span).argmax(axis=1)
            wrong += [(self._network.outputs(w, X).argmax(axis=1) != classes).sum() for w in weights]
        return wrong / self._count
