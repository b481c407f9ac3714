"""An update of flat weights on the general path, wherever its gradients come from."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from algorithms.contract import Array, CodePath, Setup
from algorithms.general.counting import FlopCount
from algorithms.general.loop import Diverged, Loop
from algorithms.general.paths import Guard
from algorithms.general.state import Values, as_floats, conformed, method_of, settled, with_state

Progress = tuple[Values, int, float]
"""The next state, the number of updates, and the flops of routines that tally their own."""

_COUNTED_STEPS = 3  # the first update, and two to show whether later ones are all alike


class UpdateTrial:
    """A few updates on a made-up problem, which starts from `setup`."""

    setup: Setup
    general_run: type["GeneralRun"]

    def steps(self, scale: float) -> list[tuple[Any, Any]]:
        """For each update, the arguments of a run's `learn`."""
        raise NotImplementedError

    def run(self, start: Callable[[Setup], Any], scale: float) -> Any:
        """The state that `start` makes, after the trial."""
        state = start(self.setup)
        for step in self.steps(scale):
            state.learn(*step)
        return state

    def through(self, start: Callable[[Setup], Any]) -> Callable[[float], Array]:
        return lambda scale: self.run(start, scale).weights()


class UpdateCost(NamedTuple):
    """The flops of an update, or NaN and why."""

    first: float = 0.0
    """Its state may be only numbers."""
    later: float = 0.0
    obstacle: str = ""


class GeneralUpdate:
    """A rule's loop. It runs in NumPy, where the state may be anything, until `compile` succeeds."""

    def __init__(
        self, rule: Any, trial: UpdateTrial, convert: Callable[[Values], Values] = as_floats
    ) -> None:
        self.rule, self.trial, self._convert, self.defaults = rule, trial, convert, rule._defaults()
        names = ["w", *self.defaults]
        method = with_state(method_of(rule, "update"), 2, names[1:])
        self.loop = Loop(rule, functools.partial(trial.general_run.looping, names, trial.setup), method)
        self.path, self.cost = CodePath(), UpdateCost()
        self._scale = 1.0
        self._compiled_for: Values = ()

    def start(self, setup: Setup) -> "GeneralRun":
        return self.trial.general_run(self, setup)

    def first_state(self, w: Array, further: list[tuple[str, Any]]) -> tuple[Values, list[str]]:
        """In the types that the loop takes, and the names of its parts."""
        names = ["w", *(name for name, _ in further)]
        state = (
            w.astype(self.trial.setup.weights.dtype),
            *self._convert(tuple(copy.deepcopy(each) for _, each in further)),
        )
        state = conformed(state, state, "w")
        return settled(state, self._compiled_for, names) if self._compiled_for else state, names

    def guard(self) -> Guard:
        return Guard(self.trial.through(self.start), self.trial.setup.weights)

    def count(self) -> None:
        """Find its flops in its trial, or else why they cannot be known."""
        guard = self.guard()
        self._scale, self.loop.is_repeatable = guard.scale, guard.is_repeatable
        self.cost = self.cost_in(self.trial)
        self.path = CodePath(uncounted=self.cost.obstacle)

    def cost_in(self, trial: UpdateTrial) -> UpdateCost:
        run, counts, forms = self.start(trial.setup), [], []
        for step in trial.steps(self._scale)[:_COUNTED_STEPS]:
            try:
                (run.state, *_), count = self.loop.count(run.state, *run.arguments(*step))
            except Diverged:
                count = FlopCount(unseen="it blew up in a trial")
            counts.append(count)
            forms.append((count.seen, [len(each) if hasattr(each, "append") else 0 for each in run.state]))
        first, _, later = counts
        later.varies |= forms[1] != forms[2] or any(each.varies for each in counts)
        return UpdateCost(first.for_any_data, later.for_any_data, first.obstacle or later.obstacle)

    def compile(self) -> None:
        """Compile it for the types that its state has in its trial."""
        first, run = self.start(self.trial.setup), self.trial.run(self.start, self._scale)
        state = settled(first.state, run.state, first.names)
        self.loop.compile(state, *first.arguments(*self.trial.steps(self._scale)[0]))
        self._compiled_for = state


class GeneralRun:
    """The state of a rule with a `GeneralUpdate`. Subclasses say what the update is given."""

    def __init__(self, update: GeneralUpdate, setup: Setup) -> None:
        self._update, self.path, self._has_updated = update, update.path, False
        self.state, self.names = update.first_state(setup.weights, self._first_values(setup))

    @classmethod
    def looping(cls, names: list[str], setup: Setup, update: Any) -> Any:
        """`f(self, state, *arguments)`, which gives its `Progress`."""
        raise NotImplementedError

    def arguments(self, *work: Any) -> tuple[Any, ...]:
        """Those of the loop."""
        raise NotImplementedError

    def _first_values(self, setup: Setup) -> list[tuple[str, Any]]:
        return list(self._update.defaults.items())

    def _run(self, work: tuple[Any, Any], changes: Sequence[np.ndarray]) -> tuple[int, float]:
        """Run the loop, which `changes` those arrays. Give the updates, and their own flops."""
        try:
            (self.state, updates, tallied), flops = self._update.loop.run(
                self.state, *self.arguments(*work), changes=changes
            )
        except Diverged:
            self.state = np.full_like(self.state[0], np.nan), *self.state[1:]
            return 0, 0.0
        if flops is None:
            flops = self._flops_of(updates)
        self._has_updated |= updates > 0
        return updates, flops + tallied

    def _flops_of(self, updates: int) -> float:
        first, later, _ = self._update.cost
        return updates * later + (first - later if updates and not self._has_updated else 0)

    def weights(self) -> Array:
        return self._scored() if self._update.rule.scored and self._has_updated else self.state[0]

    def _scored(self) -> Array:
        w, *further = self.state
        return self._update.rule._score(w, dict(zip(self._update.defaults, further, strict=True)))
