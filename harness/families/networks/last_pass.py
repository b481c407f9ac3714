"""A fit's pass over its rows after learning, which finds the loss and whether it can surely still fall.

The loss is convex in the output layer, whose gradient G costs little more than the loss does. If its
curvature is at most κ, a step down G gains at least ‖G‖²/2κ. With z for what feeds that layer and a 1 for its
bias, κ is the mean of ‖z‖² for squared error, and half of that for cross-entropy. Most unfinished fits are
known by this, or else by trying one step, and so are spared a search for a better point.
"""

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.layout import copy_weights
from algorithms.networks.evaluation import add_output_gradient
from harness.families.networks.task import NetworkTask


class LastPass:
    """It works at the network's own precision. All that it finds is for the mean row."""

    def __init__(self, task: NetworkTask) -> None:
        self._task = task

    def loss(self, w: Array) -> float:
        """Make the pass."""
        task, network, decay = self._task, self._task.network, self._task.network.weight_decay
        work, plan, self._w = network.workspace(), network.layout()[1], w.astype(network.precision)
        copy_weights(work, self._w, True)
        sums, self.target_square = np.zeros(2), 0.0
        for X, T in task.source(0, in_order=True)(task.rows):
            add_output_gradient(work, X, T, sums)
            self.target_square += float(np.vdot(T, T)) / task.rows
        misfit, square = sums / task.rows
        matrices = [W for W, _ in network.layers(self._w)]
        self._curvature = square / (2 if network.classify else 1) + decay
        self._loss = float(
            misfit + sum(decay / 2 * np.square(W, dtype=float).sum() for W in matrices if decay)
        )

        work[plan.weights : plan.weights + plan.span] = work[plan.weights + plan.span :][: plan.span]
        self._gradient = np.empty_like(self._w)
        copy_weights(work, self._gradient, False)
        self._gradient /= task.rows
        network.layers(self._gradient)[-1][0][:] += decay * matrices[-1]
        return self._loss

    def falls_by(self, amount: float) -> bool:
        """Whether the output layer alone is found to gain that much."""
        square = float(self._gradient @ self._gradient)
        if square > 2 * self._curvature * amount:
            return True
        with np.errstate(all="ignore"):
            step = np.divide(2 * amount, square) * self._gradient
            return LastPass(self._task).loss(self._w - step) < self._loss - amount
