"""Training a network on a finite data set."""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from algorithms.contract import Array, NetworkRule, Rule
from algorithms.networks.jacobian import residual_count
from algorithms.networks.model import Network, Precision
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.objective import Objective
from algorithms.optimisers.residuals import too_large
from harness.families.inputs import Encoding
from harness.families.networks.held_out import HeldOut, objective_on
from harness.families.networks.splits import Splits
from harness.families.networks.trained import Scaling, TrainedNetwork
from harness.measuring.feed import Piece, Source, epochs_of
from harness.measuring.rows import Rows
from harness.measuring.task import Scores, Task, key, random

Hidden = int | tuple[int, ...]
_CURVE_POINTS, _MOST_DRAWN_POINTS = 121, 200
"""Enough for a fitted curve and its data to look whole in a figure. Every run stores them."""


def precision_refusal(rule: Rule, precision: Precision) -> str:
    """Why the rule cannot learn at that precision, if it cannot."""
    if precision == "float64" or isinstance(rule, NetworkRule):
        return ""
    return f"precision={precision} is for rules that learn from batches, such as adam. Use float64."


class NetworkTask(Task):
    """Fit targets from inputs. Every row is standardised as the training rows are, or else as in `units`."""

    network: Network
    inputs: Rows
    outputs: Rows

    def __init__(
        self,
        splits: Splits,
        layers: tuple[int, ...],
        *,
        activation: str = "tanh",
        weight_decay: float = 0.0,
        precision: Precision = "float64",
        standardize: bool = True,
        init_scale: float | None = None,
        shuffle: bool = True,
        units: "NetworkTask | None" = None,
    ) -> None:
        train, classify = splits.train, splits.train.y.labels is not None
        self.inputs, self.outputs = train.tables()
        if classify:  # zeros and ones lose nothing by it, and then need no converting in each epoch
            self.outputs = Rows(train.y.values.astype(precision, copy=False), "y")
        if units:
            self.inputs.like(units.inputs)
            self.outputs.like(units.outputs)
        else:
            self.inputs.normalise(standardize, standardize, train.names)
            if standardize and not classify:
                self.outputs.normalise(True, True)
        for rows in filter(None, (splits.validation, splits.test, splits.pooled)):
            rows.tables()[0].normalise(False, False, train.names)  # which refuses what is not finite
        self.network = Network(
            (self.inputs.width, *layers, self.outputs.width), classify, activation, weight_decay, precision
        )
        self.rows, self.init_scale, self.shuffle = self.inputs.count, init_scale, shuffle
        self._splits, self.deals_held_out_rows = splits, splits.pooled is not None
        self._held_out: dict[int, tuple[HeldOut, HeldOut]] = {}
        self.sizes = {
            "n": self.inputs.width,
            "hidden": sum(layers),
            "outputs": self.outputs.width,
            "parameters": self.network.size,
            "validation_rows": splits.counts[0],
            "test_rows": splits.counts[1],
        }

    def prepare(self) -> None:
        _ = self._training, self.held_out(0)

    def held_out(self, seed: int) -> tuple[HeldOut, HeldOut]:
        """The validation rows and the test rows of that seed."""
        seed = seed if self._splits.pooled else 0
        if seed not in self._held_out:
            validation, test = (
                HeldOut(rows, self.network, self.inputs, self.outputs) for rows in self._splits.held_out(seed)
            )
            self._held_out = {seed: (validation, test)}
        return self._held_out[seed]

    def initial(self, seed: int) -> Array:
        return self.network.initial(random(seed, "weights"), self.init_scale)

    def source(self, seed: int, in_order: bool = False) -> Source:
        tables, shuffle = (self.inputs, self.outputs), self.shuffle and not in_order
        return epochs_of(tables, key(seed, "order"), shuffle, dtype=self.network.precision, in_batches=True)

    def sparse_samples(self) -> Iterable[Any] | None:
        arrays = itertools.chain([self.shuffle], self.inputs.stored(), self.outputs.stored())
        return arrays if self.inputs.is_sparse else None

    def whole(self, seed: int) -> Piece:
        precision = self.network.precision
        return self.inputs.read(dtype=precision), self.outputs.read(dtype=precision)

    def refusal(self, rule: Rule) -> str:
        """Why the rule cannot learn this task, if it cannot."""
        if not isinstance(rule, LeastSquares) or self.network.precision != "float64":
            return precision_refusal(rule, self.network.precision)
        network = self.network
        reason = too_large(network.size, residual_count(network.sizes, self.rows, network.weight_decay))
        return (
            reason if reason or self.inputs.is_small else "The data are too large for a least-squares rule."
        )

    def objective(self) -> Objective:
        return self._training

    @functools.cached_property
    def _training(self) -> Objective:
        return objective_on(self.network, self.inputs, self.outputs)

    def loss(self, weights: Array) -> float:
        return self._training.survey(weights[None], False)[0][0] / self.rows

    def learned(self, weights: Array, samples: float, rule: Rule) -> TrainedNetwork:
        train = self._splits.train
        return TrainedNetwork(
            weights=self.network.layers(weights.astype(self.network.precision, copy=False)),
            network=self.network,
            labels=train.y.labels,
            _encoding=self._splits.encoding or Encoding.fitted(train),
            _inputs=Scaling(self.inputs.mean, self.inputs.gain),
            _outputs=Scaling(self.outputs.mean, self.outputs.gain),
            _is_flat=train.y.is_flat,
        )

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        losses, norms = self._training.survey(weights, True)
        validation, test = self.held_out(seed)
        scores = Scores(
            {
                "loss": losses / self.rows,
                "validation_loss": validation.losses(weights),
                "test_loss": test.losses(weights),
                "test_error_rate": test.error_rates(weights),
                "gradient_norm": norms / self.rows,
            }
        )
        if self.inputs.width == self.outputs.width == 1 and not self.network.classify:
            grid, points = self._curve_frame
            fit = np.hstack([grid, self.network.outputs(weights[-1], grid)])
            scores.pictures = {"fit": self._in_data_units(fit), "points": points}
        return scores

    @functools.cached_property
    def _curve_frame(self) -> tuple[Array, Array]:
        """Where to draw the fitted curve, and the points to draw it through."""
        points = np.hstack([self.inputs.read(), self.outputs.read()])
        grid = np.linspace(points[:, 0].min(), points[:, 0].max(), _CURVE_POINTS)[:, None].copy()
        return grid, self._in_data_units(points[:: math.ceil(len(points) / _MOST_DRAWN_POINTS)])

    def _in_data_units(self, pairs: Array) -> Array:
        gain = [self.inputs.gain[0], self.outputs.gain[0]]
        return pairs / gain + [self.inputs.mean[0], self.outputs.mean[0]]
