"""Training a network on a finite data set."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array, Rule
from algorithms.networks.jacobian import residual_count
from algorithms.networks.model import Network
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.objective import Objective
from algorithms.optimisers.residuals import too_large
from harness.families.networks.targets import Targets
from harness.families.networks.trained import TrainedNetwork, Units
from harness.measuring.feed import Piece, Source, epochs_of
from harness.measuring.rows import Indices, Rows
from harness.measuring.task import Scores, Task, key, random

Hidden = int | tuple[int, ...]
NO_RESIDUALS = "Classification has no residuals, which a least-squares rule needs. Use lbfgs or scg."


class NetworkTask(Task):
    """Fit targets from inputs, with the last `held_out` of a fixed shuffle of the rows kept for testing."""

    network: Network

    def __init__(
        self,
        X: NDArray[Any],
        targets: Targets,
        layers: tuple[int, ...],
        *,
        activation: str = "tanh",
        weight_decay: float = 0.0,
        standardize: bool = True,
        init_scale: float | None = None,
        shuffle: bool = True,
        held_out: int = 0,
        rows: Indices | None = None,
        columns: Indices | None = None,
        names: Sequence[Any] | None = None,
    ) -> None:
        def part(chosen: Indices | None) -> tuple[Rows, Rows]:
            in_X = rows if chosen is None else chosen if rows is None else rows[chosen]
            return Rows(X, "X", in_X, columns), Rows(targets.values, "y", chosen)

        order = random(0, "split").permutation(len(targets.values)) if held_out else None
        classify = targets.labels is not None
        self.inputs, self.outputs = part(None if order is None else np.sort(order[:-held_out]))
        self.inputs.normalise(standardize, standardize, names)
        if standardize and not classify:
            self.outputs.normalise(True, True)
        self._test = None
        if order is not None:
            inputs, outputs = part(np.sort(order[-held_out:]))
            self._test = inputs.normalise(False, False, names).like(self.inputs), outputs.like(self.outputs)
        self.network = Network(
            (self.inputs.width, *layers, self.outputs.width), classify, activation, weight_decay
        )
        self.rows, self.init_scale, self.shuffle = self.inputs.count, init_scale, shuffle
        self._targets, self._names = targets, None if names is None else list(names)
        self.sizes = {
            "n": self.inputs.width,
            "hidden": sum(layers),
            "outputs": self.outputs.width,
            "parameters": self.network.size,
        }

    def prepare(self) -> None:
        _ = self._training, self._testing

    def initial(self, seed: int) -> Array:
        return self.network.initial(random(seed, "weights"), self.init_scale)

    def source(self, seed: int) -> Source:
        return epochs_of((self.inputs, self.outputs), key(seed, "order"), self.shuffle)

    def whole(self, seed: int) -> Piece:
        return self.inputs.read(), self.outputs.read()

    def refusal(self, rule: Rule) -> str:
        """Why the rule cannot learn this task, if it cannot."""
        if not isinstance(rule, LeastSquares):
            return ""
        network = self.network
        if network.classify:
            return NO_RESIDUALS
        reason = too_large(network.size, residual_count(network.sizes, self.rows, network.weight_decay))
        return (
            reason if reason or self.inputs.is_small else "The data are too large for a least-squares rule."
        )

    def objective(self) -> Objective:
        return self._training

    @functools.cached_property
    def _training(self) -> Objective:
        return self._objective_on(self.network, self.inputs, self.outputs)

    @functools.cached_property
    def _testing(self) -> Objective | None:
        unpenalised = dataclasses.replace(self.network, weight_decay=0.0)
        return self._objective_on(unpenalised, *self._test) if self._test else None

    @staticmethod
    def _objective_on(network: Network, inputs: Rows, outputs: Rows) -> Objective:
        if inputs.is_small:
            return network.objective(inputs.read(), outputs.read())

        def parts() -> Any:
            return (network.objective(inputs.read(span), outputs.read(span)) for span in inputs.spans())

        def piece_by_piece(w: Array) -> tuple[float, Array]:
            loss, gradient = 0.0, np.zeros_like(w)
            for part in parts():
                more_loss, more_gradient = part(w)
                loss, gradient = loss + more_loss, gradient + more_gradient
            return loss, gradient

        flops = sum(part.flops + network.size + 1 for part in parts())
        return Objective.of(piece_by_piece, network.size, flops)

    def loss(self, weights: Array) -> float:
        return self._training.survey(weights[None], False)[0][0] / self.rows

    def learned(self, weights: Array, samples: float, rule: Rule) -> TrainedNetwork:
        return TrainedNetwork(
            weights=self.network.layers(weights),
            network=self.network,
            labels=self._targets.labels,
            _columns=self._names,
            _inputs=Units(self.inputs.mean, self.inputs.gain),
            _outputs=Units(self.outputs.mean, self.outputs.gain),
            _is_flat=self._targets.is_flat,
        )

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        losses, norms = self._training.survey(weights, True)
        test_loss = np.full(len(weights), math.nan)
        if self._testing and self._test:
            test_loss = self._testing.survey(weights, False)[0] / self._test[0].count
        scores = Scores(
            {"loss": losses / self.rows, "test_loss": test_loss, "gradient_norm": norms / self.rows}
        )
        if self.inputs.width == self.outputs.width == 1 and not self.network.classify:
            grid, points = self._curve_frame
            fit = np.hstack([grid, self.network.outputs(weights[-1], grid)])
            scores.pictures = {"fit": self._in_data_units(fit), "points": points}
        return scores

    @functools.cached_property
    def _curve_frame(self) -> tuple[Array, Array]:
        """Where to draw the fitted curve, and the points to draw it through."""
        points = np.hstack(self.whole(0))
        grid = np.linspace(points[:, 0].min(), points[:, 0].max(), 121)[:, None].copy()
        return grid, self._in_data_units(points[:: math.ceil(len(points) / 200)])

    def _in_data_units(self, pairs: Array) -> Array:
        gain = [self.inputs.gain[0], self.outputs.gain[0]]
        return pairs / gain + [self.inputs.mean[0], self.outputs.mean[0]]
