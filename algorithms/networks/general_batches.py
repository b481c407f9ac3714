"""Mini-batches on the general path: gather a batch, then take a step. Every base has this one loop."""

from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.general.paths import TRIAL_STEPS
from algorithms.general.state import Values, conformed
from algorithms.kernels.layout import copy_weights
from algorithms.kernels.tally import take_tally
from algorithms.networks.batches import Batching, Workspace, next_batch
from algorithms.networks.general_update import GeneralRun, GeneralUpdate, Progress, UpdateTrial
from algorithms.networks.model import Network
from algorithms.networks.schedule import ScheduledNetworkRule

_TRIAL_BATCH = 2  # the most rows in a batch of a trial, which keeps it cheap


def read_only(array: Array) -> Array:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


class GeneralBatches(GeneralRun):
    """The update is given the flat weights and their gradient. Subclasses give it other things."""

    takes_rows = False
    """Whether the update needs the rows of its batch, in place of their gradient."""

    def __init__(self, update: GeneralUpdate, setup: Setup) -> None:
        super().__init__(update, setup)
        space, self._batching = Workspace(setup), Batching(update.rule, setup, self.takes_rows)
        self._network, self._progress, plan = (
            space.network,
            self._batching.progress,
            space.network.layout()[1],
        )
        room = self._batching.batch_size if self.takes_rows else 0
        self._rows = tuple(np.empty((room, width), space.work.dtype) for width in (plan.inputs, plan.outputs))
        self._arrays = space.work, self._batching.real_lanes, self._progress, self._batching.schedule
        self._changes = space.work[: plan.weights + 2 * plan.span], self._progress, self._batching.schedule
        self._context: Any = ()

    @classmethod
    def stepping(cls, names: list[str], network: Any, update: Any) -> Any:
        """`f(self, state, g, rate, length, context)`, which gives the state after a batch of that length."""
        listed = ", ".join(names)
        return lambda self, state, g, rate, length, context: conformed(
            update(self, state, g, rate), state, listed
        )

    @classmethod
    def looping(cls, names: list[str], setup: Setup, update: Any) -> Any:
        step = cls.stepping(names, setup.network, update)

        def learn(self: Any, state: Values, arrays: Any, context: Any, X: Array, T: Array) -> Progress:
            work, lanes, progress, steps, kept_X, kept_T = arrays
            row, updates, _ = 0, 0, take_tally()
            while row < len(X):
                g = np.empty(len(state[0]), work.dtype)
                row, length, rate = next_batch(work, lanes, progress, steps, kept_X, kept_T, X, T, row, g)
                if length:
                    state = step(self, state, g, g.dtype.type(rate), length, context)
                    copy_weights(work, np.ascontiguousarray(state[0]), True)
                    updates += 1
            return state, updates, take_tally()

        return learn

    def arguments(self, *work: Any) -> tuple[Any, ...]:
        return self._arrays + self._rows, self._context, *map(read_only, work)  # so that there is one type

    def learn(self, X: Array, T: Array) -> float:
        """Learn from these rows, and give the flops."""
        batching, (updates, flops) = self._batching, self._run((X, T), self._changed_by(len(X)))
        averaging = self._network.size if batching.finds_gradient else 0
        return flops + len(X) * batching.row_flops + updates * (batching.batch_flops + averaging)

    def _changed_by(self, rows: int) -> tuple[Any, ...]:
        """What learning from so many rows may overwrite."""
        return self._changes


class NetworkTrial(UpdateTrial):
    """A few batches of made-up rows, by default small ones."""

    def __init__(
        self, rule: ScheduledNetworkRule, network: Network, general_run: type[GeneralRun], length: int = 0
    ) -> None:
        rng, length = np.random.default_rng(0), length or min(rule.batch_size or _TRIAL_BATCH, _TRIAL_BATCH)
        self.setup = Setup(network.initial(rng, None), length, network=network, epochs=TRIAL_STEPS)
        self.general_run = general_run
        distinct = TRIAL_STEPS if length <= _TRIAL_BATCH else 1  # a batch may be as large as the data
        self._X = rng.standard_normal((distinct, length, network.sizes[0]))
        self._T = rng.dirichlet(np.ones(network.sizes[-1]), (distinct, length))

    def steps(self, scale: float) -> list[tuple[Any, Any]]:
        X, T = (each.astype(self.setup.weights.dtype, copy=False) for each in (scale * self._X, self._T))
        return list(zip(X, T, strict=True)) * (TRIAL_STEPS // len(self._X))
