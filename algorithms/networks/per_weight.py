"""The base of rules that are written as their update of each weight, in plain NumPy."""

import functools
from collections.abc import Callable
from typing import Any

from algorithms.contract import Setup
from algorithms.general.paths import check_same_trace
from algorithms.networks.batches import Batches
from algorithms.networks.descent import Descent, ObjectiveTrial
from algorithms.networks.formula import Formula
from algorithms.networks.general_update import GeneralUpdate, UpdateTrial
from algorithms.networks.samples import Samples
from algorithms.networks.updating import Starter, Updating
from algorithms.sources import is_own

_tried: set[tuple[Any, ...]] = set()
"""Built-in rules' kernels, with the sizes at which they have given NumPy's values."""


class PerWeight(Updating):
    """Updates each weight from the mean gradient of a batch, or from the gradient of an objective.

    Define `update(self, w, g, rate, v=0, …)`, in NumPy, to return the new `w, v, …`.
    """

    _arguments = "w, g"

    def _trial(self, setup: Setup) -> UpdateTrial:
        return super()._trial(setup) if setup.network else ObjectiveTrial(len(setup.weights))

    def _by_vectors(self, trial: UpdateTrial) -> Callable[[], Starter]:
        return functools.partial(self._vector_starter, trial)

    def _vector_starter(self, trial: UpdateTrial) -> Starter:
        is_built_in = is_own(type(self).__module__)
        size, on_network = len(trial.setup.weights), trial.setup.network is not None
        formula = Formula(self, size, is_summed=on_network)
        start: Any = functools.partial(Batches if on_network else Descent, formula)
        if formula.is_descent and self.batch_size == 1 and not self.scored:
            start = functools.partial(Samples, self)
        if (key := (type(self), formula.key, start.func, size)) not in _tried:
            guard = GeneralUpdate(self, trial).guard()
            if not is_built_in:
                guard.check_repeatable()
                again = Formula(self, size, is_summed=on_network)
                check_same_trace((formula.key, formula.scalars), (again.key, again.scalars))
            guard.check(trial.through(start))
            if is_built_in:
                _tried.add(key)
        return start
