"""What the network rules that are written as an update share: their state, their score and their path."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, CodePath, Setup
from algorithms.general.paths import fastest
from algorithms.general.state import FormulaError, Values, with_floats_or_as_given
from algorithms.networks.batches import network_of
from algorithms.networks.general_batches import GeneralBatches, NetworkTrial
from algorithms.networks.general_update import GeneralUpdate, UpdateTrial
from algorithms.networks.schedule import ScheduledNetworkRule
from algorithms.prepared import PreparedCache
from algorithms.sources import is_own

Starter = Callable[[Setup], Any]

_starters = PreparedCache(4096)


class Updating(ScheduledNetworkRule):
    """It runs by the fastest path that gives NumPy's values."""

    update: ClassVar[Callable[..., Any]]
    """It returns the new weights, and then its state: its arguments after `rate`, which start as defaults."""
    scored: ClassVar[Callable[..., Any] | None] = None
    """Optional. It gives the weights to be scored, from those of `update` and any of its state, by name."""

    _arguments: ClassVar[str]
    """What `update` takes before its state."""
    _general_run: ClassVar[type[GeneralBatches]] = GeneralBatches

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_own(type(self).__module__):
            self._scored_names()

    def start(self, setup: Setup) -> Any:
        case = setup.network, len(setup.weights)
        return _starters.get(self, case, lambda: self._starter(setup))(setup)

    @np.errstate(all="ignore")
    def _starter(self, setup: Setup) -> Starter:
        return _UpdatePaths(self, setup).fastest()

    def advance(self, state: Any, X: Array, T: Array) -> float:
        return state.learn(X, T)

    def weights(self, state: Any) -> Array:
        return state.weights()

    def code_path(self, state: Any) -> CodePath:
        return state.path

    def _trial(self, setup: Setup) -> UpdateTrial:
        return NetworkTrial(self, network_of(setup), self._general_run)

    def _by_vectors(self, trial: UpdateTrial) -> Callable[[], Starter] | None:
        """What makes a vector kernel, if the base has any."""
        return None

    def _defaults(self) -> dict[str, Any]:
        """The arguments that follow the rate, with their first values."""
        if not hasattr(self, "update"):
            raise ValueError(f"{self.name} has no method update(self, {self._arguments}, rate). Define one.")
        arguments = list(inspect.signature(self.update).parameters.values())
        if len(arguments) < 3:
            raise ValueError(f"{self.name}.update must take {self._arguments} and rate, and then its state.")
        for each in arguments[3:]:
            if each.default is each.empty:
                raise ValueError(
                    f"{self.name}.update: '{each.name}' needs a first value, as in {each.name}=0."
                )
        return {each.name: each.default for each in arguments[3:]}

    def _scored_names(self) -> list[str]:
        """Those of the state that `scored` takes."""
        state = list(self._defaults())
        arguments = list(inspect.signature(self.scored).parameters.values())[1:] if self.scored else []
        for each in arguments:
            if each.kind == each.VAR_KEYWORD:
                return state
            if each.name not in state:
                raise ValueError(
                    f"{self.name}.scored takes '{each.name}', which is no state of update. After the "
                    f"weights, it may take {', '.join(state) or 'nothing'}."
                )
        return [each.name for each in arguments]

    def _score(self, w: Array, state: dict[str, Any]) -> Array:
        """What `scored` gives. It works on copies, so that it cannot change the course of learning."""
        assert self.scored
        found = self.scored(w.copy(), **copy.deepcopy({k: state[k] for k in self._scored_names()}))
        if np.shape(found) != w.shape:
            raise FormulaError(f"scored must return weights of shape {w.shape}, not {np.shape(found)}")
        return np.asarray(found, w.dtype)


class _UpdatePaths:
    """The ways to run a rule on problems like that of `setup`.

    Each is checked in float64, since in float32 a kernel's fault could not be told from rounding.
    """

    def __init__(self, rule: Updating, setup: Setup) -> None:
        self._rule, self._setup = rule, setup
        self._exact_setup = dataclasses.replace(setup, network=setup.network and setup.network.in_float64)
        self._trial = rule._trial(self._exact_setup)

    def fastest(self) -> Starter:
        by_vectors: Any = self._rule._by_vectors(self._trial)
        found, path = fastest(self._in_numpy, self._by_numba, by_vectors)
        if not isinstance(found, GeneralUpdate):
            return found
        found.path = path._replace(uncounted=found.path.uncounted)
        return found.start

    @functools.cached_property
    def _convert(self) -> Callable[[Values], Values]:
        return with_floats_or_as_given(lambda each: GeneralUpdate(self._rule, self._trial, each).guard())

    def _by_numba(self) -> GeneralUpdate:
        guard = (update := GeneralUpdate(self._rule, self._trial, self._convert)).count()
        guard.check_repeatable()
        update.compile()
        guard.check(self._trial.through(update.start))
        if self._setup.network != self._exact_setup.network:
            (update := self._in_numpy()).compile()
        return update

    def _in_numpy(self) -> GeneralUpdate:
        update = GeneralUpdate(self._rule, self._rule._trial(self._setup), self._convert)
        update.count()
        return update
