"""Mini-batches on the general path: gather a batch's gradient, then call an update on the flat w and g."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.contract import Array, CodePath, Setup
from algorithms.general.counting import FlopCount
from algorithms.general.loop import Diverged, Loop
from algorithms.general.paths import TRIAL_STEPS, Guard
from algorithms.general.state import Values, conformed, settled
from algorithms.kernels.layout import copy_weights
from algorithms.networks.batches import Batching, Workspace, next_batch
from algorithms.networks.model import Network
from algorithms.networks.schedule import ScheduledNetworkRule

_TRIAL_BATCH = 2  # the most rows in a batch of a trial, which keeps it cheap


def _learning(names: str, update: Any) -> Any:
    def learn(self: Any, state: Values, arrays: Any, X: Array, T: Array) -> tuple[Values, int]:
        work, lanes, progress, steps = arrays
        row, updates = 0, 0
        while row < len(X):
            g = np.empty(len(state[0]))
            row, is_whole, rate = next_batch(work, lanes, progress, steps, X, T, row, g)
            if is_whole:
                state = conformed(update(self, state, g, np.float64(rate)), state, names)
                copy_weights(work, np.ascontiguousarray(state[0]), True)
                updates += 1
        return state, updates

    return learn


class FlatUpdate:
    """`update(self, state, g, rate)`, whose state is the flat w and then `further`, by name, as it starts.

    It runs in NumPy, where the state may be anything, until `compile` succeeds.
    """

    def __init__(self, rule: ScheduledNetworkRule, update: Any, further: dict[str, Any]) -> None:
        self.rule, self._names, self.further = rule, ["w", *further], tuple(further.values())
        self.loop = Loop(rule, functools.partial(_learning, ", ".join(self._names)), update)
        self.path = CodePath()
        self.first_flops = self.flops = 0.0
        """Of the first update, whose state may be only numbers, and of each later one."""

    def compile(self, trial: "NetworkTrial", scale: float) -> None:
        """Compile it for the types that its state has in a trial."""
        first, run = (
            GeneralBatches(self, trial.setup),
            trial.run(functools.partial(GeneralBatches, self), scale),
        )
        state = settled(first.state, run.state, self._names)
        self.loop.compile(state, first.arrays, *map(_read_only, (trial.X, trial.T)))
        self.further = state[1:]

    def count(self, trial: "NetworkTrial") -> None:
        """Find its flops in a trial, or else why they cannot be known."""
        guard = trial.guard(self)
        self.loop.is_repeatable = guard.is_repeatable
        run, counts, forms = GeneralBatches(self, trial.setup), [], []
        for X, T in trial.batches(guard.scale)[:3]:
            try:
                (run.state, _), count = self.loop.count(run.state, run.arrays, X, T)
            except Diverged:
                count = FlopCount(unseen="it blew up in a trial")
            counts.append(count)
            forms.append((count.seen, [len(each) if hasattr(each, "append") else 0 for each in run.state]))
        first, _, later = counts
        later.varies |= forms[1] != forms[2] or any(each.varies for each in counts)
        self.first_flops, self.flops = first.for_any_data, later.for_any_data
        self.path = CodePath(uncounted=first.obstacle or later.obstacle)


def _read_only(array: Array) -> Array:
    """So that there is one type to compile for."""
    view = array.view()
    view.flags.writeable = False
    return view


class GeneralBatches(Workspace):
    """The state of a rule with a `FlatUpdate`."""

    def __init__(self, update: FlatUpdate, setup: Setup) -> None:
        super().__init__(setup)
        self._update, self.path, self._has_updated = update, update.path, False
        self._batching = batching = Batching(update.rule, self.network, setup.samples)
        self.arrays = self.work, batching.real_lanes, batching.progress, batching.schedule
        plan = self.network.layout()[1]
        self._changes = self.work[: plan.weights + 2 * plan.span], batching.progress, batching.schedule
        self.state = setup.weights.astype(np.float64), *copy.deepcopy(update.further)

    def learn(self, X: Array, T: Array) -> float:
        """Learn from these rows, and give the flops."""
        update, batching = self._update, self._batching
        arguments, updates = (self.state, self.arrays, _read_only(X), _read_only(T)), 0
        try:
            (self.state, updates), flops = update.loop.run(*arguments, changes=self._changes)
        except Diverged:
            self.state, flops = (np.full(self.network.size, np.nan), *self.state[1:]), None
        if flops is None:
            flops = updates * update.flops
            if updates and not self._has_updated:
                flops += update.first_flops - update.flops
        self._has_updated |= updates > 0
        return flops + len(X) * batching.row_flops + updates * (batching.batch_flops + self.network.size)

    def weights(self) -> Array:
        return self.state[0]


class NetworkTrial:
    """A few small batches of made-up rows."""

    def __init__(self, rule: ScheduledNetworkRule, network: Network) -> None:
        rng, size = np.random.default_rng(0), min(rule.batch_size or _TRIAL_BATCH, _TRIAL_BATCH)
        self.setup = Setup(network.initial(rng, None), size, network=network)
        self.X = rng.standard_normal((TRIAL_STEPS * size, network.sizes[0]))
        self.T = rng.dirichlet(np.ones(network.sizes[-1]), len(self.X))

    def batches(self, scale: float) -> list[tuple[Array, Array]]:
        return list(zip(np.split(scale * self.X, TRIAL_STEPS), np.split(self.T, TRIAL_STEPS), strict=True))

    def run(self, start: Callable[[Setup], Any], scale: float) -> Any:
        """The state that `start` makes, after the trial."""
        state = start(self.setup)
        state.learn(scale * self.X, self.T)
        return state

    def through(self, start: Callable[[Setup], Any]) -> Callable[[float], Array]:
        return lambda scale: self.run(start, scale).weights()

    def guard(self, update: FlatUpdate) -> Guard:
        return Guard(self.through(functools.partial(GeneralBatches, update)), self.setup.weights)
