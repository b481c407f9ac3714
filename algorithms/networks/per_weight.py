"""The base of network rules that are written as their update, in plain NumPy."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, CodePath, Setup
from algorithms.general.paths import check_same_trace, fastest
from algorithms.general.state import Values, as_floats, method_of, with_floats_or_as_given, with_state
from algorithms.kernels.jit import tracing
from algorithms.networks.batches import Batches, network_of
from algorithms.networks.formula import Formula
from algorithms.networks.general_batches import FlatUpdate, GeneralBatches, NetworkTrial
from algorithms.networks.model import Network
from algorithms.networks.samples import Samples
from algorithms.networks.schedule import ScheduledNetworkRule
from algorithms.sources import is_own

Starter = Callable[[Setup], Any]

_CACHE_SIZE = 4096  # rules and sizes, so that a long search does not fill the memory
_starters: dict[tuple[type, str, int], tuple["PerWeight", Starter]] = {}
_tried: set[tuple[type, str, bool, int]] = set()
"""Built-in rules' kernels, with the sizes at which they have given NumPy's values."""


class PerWeight(ScheduledNetworkRule):
    """Updates each weight from the mean gradient of a batch. Define `update`, in NumPy.

    It runs by the fastest path that gives NumPy's values: as a vector kernel, by Numba, or in NumPy.
    """

    update: ClassVar[Callable[..., Any]]
    """`update(self, w, g, rate, v=0, …)` returns the new `w, v, …`. Each default is a state's first value."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_own(type(self).__module__):
            _first_state(self)

    def start(self, setup: Setup) -> Any:
        key = type(self), self.spec, network_of(setup).size
        found = _starters.get(key)
        # A user's formula may read values that have changed since another instance of it was tried.
        if found is None or not (found[0] is self or is_own(type(self).__module__)):
            with tracing(), np.errstate(all="ignore"):
                found = self, _Paths(self, network_of(setup)).fastest()
            if len(_starters) >= _CACHE_SIZE:
                _starters.clear()
            _starters[key] = found
        return found[1](setup)

    def advance(self, state: Any, X: Array, T: Array) -> float:
        return state.learn(X, T)

    def weights(self, state: Any) -> Array:
        return state.weights()

    def code_path(self, state: Any) -> CodePath:
        return state.path


def _first_state(rule: PerWeight) -> dict[str, Any]:
    """The arguments that follow w, g and rate, with their defaults."""
    if not hasattr(rule, "update"):
        raise ValueError(f"{rule.name} has no method update(self, w, g, rate). Define one.")
    arguments = list(inspect.signature(rule.update).parameters.values())
    if len(arguments) < 3:
        raise ValueError(f"{rule.name}.update must take w, g and rate, and then its state.")
    for each in arguments[3:]:
        if each.default is each.empty:
            raise ValueError(f"{rule.name}.update: '{each.name}' needs a first value, as in {each.name}=0.")
    return {each.name: each.default for each in arguments[3:]}


class _Paths:
    """The ways to run a rule on networks of one size."""

    def __init__(self, rule: PerWeight, network: Network) -> None:
        self._rule, self._network, self._first = rule, network, _first_state(rule)

    def fastest(self) -> Starter:
        found, path = fastest(self._in_numpy, self._by_numba, self._by_vectors)
        if not isinstance(found, FlatUpdate):
            return found
        found.path = path._replace(uncounted=found.path.uncounted)
        return functools.partial(GeneralBatches, found)

    @functools.cached_property
    def _trial(self) -> NetworkTrial:
        return NetworkTrial(self._rule, self._network)

    def _update(self, convert: Callable[[Values], Values]) -> FlatUpdate:
        further = dict(zip(self._first, convert(tuple(self._first.values())), strict=True))
        return FlatUpdate(self._rule, with_state(method_of(self._rule, "update"), 2, list(further)), further)

    def _by_vectors(self) -> Any:
        rule, is_built_in = self._rule, is_own(type(self._rule).__module__)
        formula = Formula(rule.update, self._first, self._network.size)
        is_online = formula.is_descent and rule.batch_size == 1
        start = functools.partial(Samples, rule) if is_online else functools.partial(Batches, rule, formula)
        if (key := (type(rule), formula.key, is_online, self._network.size)) not in _tried:
            guard = self._trial.guard(self._update(as_floats))
            if not is_built_in:
                guard.check_repeatable()
                again = Formula(rule.update, self._first, self._network.size)
                check_same_trace((formula.key, formula.scalars), (again.key, again.scalars))
            guard.check(self._trial.through(start))
            if is_built_in:
                _tried.add(key)
        return start

    @functools.cached_property
    def _convert(self) -> Callable[[Values], Values]:
        return with_floats_or_as_given(lambda each: self._trial.guard(self._update(each)))

    def _by_numba(self) -> FlatUpdate:
        guard, update = self._trial.guard(self._update(self._convert)), self._in_numpy()
        guard.check_repeatable()
        update.compile(self._trial, guard.scale)
        guard.check(self._trial.through(functools.partial(GeneralBatches, update)))
        return update

    def _in_numpy(self) -> FlatUpdate:
        update = self._update(self._convert)
        update.count(self._trial)
        return update
