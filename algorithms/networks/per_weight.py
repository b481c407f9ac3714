"""The base of network rules that are written as their update, in plain NumPy."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.formulas import FormulaError
from algorithms.kernels.jit import tracing
from algorithms.networks.batches import Batches
from algorithms.networks.formula import Formula
from algorithms.networks.samples import Samples
from algorithms.networks.schedule import ScheduledNetworkRule
from algorithms.sources import explain, is_own

_TRACED_SIZES = (11, 13)  # two, so that a formula that depends on the length of w shows itself
_formulas: dict[tuple[type, str], Formula] = {}


class PerWeight(ScheduledNetworkRule):
    """Updates each weight from the mean gradient of a batch. Define `update`, which is compiled."""

    update: ClassVar[Callable[..., Any]]
    """`update(self, w, g, rate, v=0, …)` returns the new `w, v, …`. Each default is a state's first value."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_own(type(self).__module__):  # the globals that it reads may have changed
            _formulas.pop((type(self), self.spec), None)
        self._formula()

    def _formula(self) -> Formula:
        if (key := (type(self), self.spec)) not in _formulas:
            with tracing():
                _formulas[key] = self._trace()
        return _formulas[key]

    def _trace(self) -> Formula:
        if not hasattr(self, "update"):
            raise ValueError(f"{self.name} has no method update(self, w, g, rate). Define one.")
        try:
            formula, other = (Formula(self.update, size) for size in _TRACED_SIZES)
            if formula.key != other.key or not np.array_equal(formula.scalars, other.scalars, equal_nan=True):
                raise FormulaError(
                    "it draws random numbers, or uses the length of w. For a mean, write np.mean"
                )
        except FormulaError as error:
            reason = explain(error).removeprefix("FormulaError: ")
            raise ValueError(
                f"{self.name}.update cannot be compiled: {reason}. A NetworkRule can do anything else."
            ) from error
        except Exception as error:
            raise ValueError(f"{self.name}.update raised {explain(error)}") from error
        return formula

    def start(self, setup: Setup) -> Any:
        formula = self._formula()
        if formula.is_descent and self.batch_size == 1:
            return Samples(self, setup)
        return Batches(self, setup, formula)

    def advance(self, state: Any, X: Array, T: Array) -> int:
        return state.learn(X, T)

    def weights(self, state: Any) -> Array:
        return state.weights()
