"""The base of network rules that take their own gradients, in plain NumPy."""

import weakref
from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.general.state import FormulaError, Values, conformed
from algorithms.kernels.jit import tracing
from algorithms.networks.batch import batch_of
from algorithms.networks.general_batches import GeneralBatches, NetworkTrial, read_only
from algorithms.networks.general_update import GeneralUpdate, UpdateCost
from algorithms.networks.updating import Updating

_costs: "weakref.WeakKeyDictionary[GeneralUpdate, dict[int, UpdateCost]]" = weakref.WeakKeyDictionary()
"""By the length of a batch, on which they may depend in any way."""


class _RowBatches(GeneralBatches):
    """The update is given the rows. Its gradients are tallied as it takes them."""

    takes_rows = True

    def __init__(self, update: GeneralUpdate, setup: Setup) -> None:
        super().__init__(update, setup)
        network, penalty = self._network, self._network.flops(0)
        shape = network.classify, np.array(network.sizes)
        means = network.workspace(), network.flops(1) - penalty, penalty + network.size + 1
        self._context = *map(read_only, self._rows), *shape, *means, self._batching.finds_gradient
        self._samples, self._epochs = setup.samples, 0

    def _first_values(self, setup: Setup) -> list[tuple[str, Any]]:
        defaults, given = self._update.defaults, self._update.rule.initial(setup)
        if not isinstance(given, dict) or given.keys() - defaults.keys():
            raise FormulaError(f"initial must return a dict, whose keys are among {list(defaults)}")
        return list((defaults | given).items())

    @classmethod
    def stepping(cls, names: list[str], network: Any, update: Any) -> Any:
        listed = ", ".join(names)

        def step(self: Any, state: Values, g: Array, rate: float, length: int, context: Any) -> Values:
            X, T, classify, sizes, work, row_flops, further_flops, is_known = context
            at = state[0].copy() if is_known else g[:0]
            means = work, length * row_flops + further_flops, at, g
            batch = batch_of(X[:length], T[:length], classify, sizes, means)
            return conformed(update(self, state, batch, rate), state, listed)

        return step

    def _changed_by(self, rows: int) -> tuple[Any, ...]:
        progress = self._progress[0]
        held, length = progress["held"], min(progress["batch_size"], self._samples - progress["seen"])
        overwritten = held if held + rows > length else 0
        return *self._changes, *(each[:overwritten] for each in self._rows)

    def _flops_of(self, updates: int) -> float:
        length, epochs = self._batching.batch_size, int(self._progress[0]["learned"]) // self._samples
        short, self._epochs = epochs - self._epochs if self._samples % length else 0, epochs
        flops = short * self._cost(self._samples % length).later if short else 0.0
        if updates > short:
            first, later, _ = self._cost(length)
            flops += (updates - short) * later + (0 if self._has_updated else first - later)
        return flops

    def _cost(self, length: int) -> UpdateCost:
        update = self._update
        if length not in (known := _costs.setdefault(update, {})):
            with tracing(), np.errstate(all="ignore"):
                known[length] = update.cost_in(NetworkTrial(update.rule, self._network, type(self), length))
        return known[length]


class PerBatch(Updating):
    """Updates the flat weights from a batch of rows, with any gradients that it cares to take.

    Define `update(self, w, batch, rate, v=0, …)`, in NumPy, to return the new `w, v, …`. The batch has `X`,
    `T`, `classify`, `gradient(w)` and `layers(w)`.
    """

    _arguments = "w, batch"
    _general_run = _RowBatches

    def initial(self, setup: Setup) -> dict[str, Any]:
        """First values, by name, for any state that depends on the network or the seed."""
        return {}
