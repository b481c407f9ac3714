"""A PCA rule that is a formula on blocks of samples, in plain NumPy."""

import functools
import inspect
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, CodePath, Setup
from algorithms.general.state import FormulaError, Values
from algorithms.parameters import param
from algorithms.pca.block_formula import BlockFormula
from algorithms.pca.groups import FIRST_POWER
from algorithms.pca.scheduled import ScheduledPCARule, prepared
from algorithms.pca.schedules import Schedule, State

_RATES = (1e-6, 100.0)  # where tuning looks. A block's mean bears far larger steps than a sample does


@dataclass
class BlockState:
    """Plain arrays and numbers, which can be pickled."""

    starting_weights: Array
    schedule: Schedule
    values: Values = ()
    """W and the further state. With adaptive steps, they wait for a block that shows the data's scale."""
    counts: Array = field(default_factory=lambda: np.zeros(0))
    samples: int = 0
    """Those that `values` have learned from, a warm start's among them."""
    waiting: list[Array] = field(default_factory=list)
    waiting_rows: int = 0
    formula: BlockFormula | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"formula": None}


class Blockwise(ScheduledPCARule):
    """Subclasses define `update`, and perhaps `initial`, `warmed` and `scored`.

    They run by Numba where that gives NumPy's values, and otherwise in NumPy.
    """

    rate_is: ClassVar[Any] = "one step"
    _rate_position = 2

    batch_size: int = param(10, "the samples in a block", least=1, search=(1, 256))

    def update(self, W: Any, X: Any, *_: Any, **state: Any) -> Any:
        """The next W, from a block with a sample in each row. With further state, a tuple of W and that.

        If the next argument is called `rate`, the schedule gives it. The last block may be short.
        """
        raise FormulaError("it has no method update(self, W, X, rate). Define one")

    def initial(self, W: Any, power: Any) -> State:
        """As `Hebbian.initial`."""
        return {}

    def warmed(self, W: Any, squares: Any) -> State:
        """The entries that replace `initial`'s after a warm start, whose Σy² are the column `squares`."""
        return {}

    def block_size(self, m: int, n: int) -> int:
        """The samples in a block, for m units on n inputs."""
        return self.batch_size

    @property
    def takes_rate(self) -> bool:
        return _takes_rate(type(self).update)

    @property
    def has_schedule(self) -> bool:
        return self.takes_rate and super().has_schedule

    @property
    def has_safeguards(self) -> bool:
        return False

    def validate(self) -> None:
        super().validate()
        if self.safeguards:
            raise ValueError("a rule on blocks has no safeguards. Drop safeguards.")

    def search_space(self) -> dict[str, Any]:
        space, declared = super().search_space(), self.parameters()["rate"].search
        return space | {"rate": declared or _RATES} if "rate" in space else space

    def start(self, setup: Setup) -> BlockState:
        state = BlockState(W := setup.weights, self.in_run(setup).chosen_schedule(), samples=setup.seen)
        if setup.variances is not None:
            given = self.warmed(W.copy(), setup.seen * setup.variances[:, None])
            state.values, state.counts = self._formula(state).first(W, setup.variances, given)
        elif self.steps != "adaptive":
            state.values, state.counts = self._formula(state).first(W, np.ones(len(W)), {})
        self._formula(state)
        return state

    def advance(self, state: BlockState, X: Array) -> float:
        size, flops = self._formula(state).size, 0.0
        while len(X) >= (missing := size - state.waiting_rows):
            end = len(X) - (len(X) - missing) % size if state.values else missing
            first = np.concatenate((*state.waiting, X[:missing])) if state.waiting else X[:missing]
            flops, X = flops + self._learn(state, first, X[missing:end]), X[end:]
        if len(X):
            state.waiting.append(X.copy())
            state.waiting_rows += len(X)
        return flops

    def flush(self, state: BlockState) -> float:
        if not state.waiting:
            return 0.0
        return self._learn(state, block := np.concatenate(state.waiting), block[:0])

    def _learn(self, state: BlockState, block: Array, more: Array) -> float:
        """From a block that holds the samples which were waiting, and then from any more whole blocks."""
        formula, W, flops = self._formula(state), state.starting_weights, 0.0
        state.samples, state.waiting, state.waiting_rows = state.samples + len(block) + len(more), [], 0
        if not state.values:
            power, flops = FIRST_POWER * np.vdot(block, block) / len(block), 2 * block.size + 2
            if not power:
                return flops
            state.values, state.counts = formula.first(W, np.full(len(W), power), {})
        state.values, spent = formula.learn(state.values, state.counts, block, more)
        return flops + spent

    def weights(self, state: BlockState) -> Array:
        has_learned = state.values and state.samples
        return self._formula(state).scored(state.values) if has_learned else state.starting_weights

    def code_path(self, state: BlockState) -> CodePath:
        return self._formula(state).path

    def _formula(self, state: BlockState) -> BlockFormula:
        if not state.formula:
            m, n = state.starting_weights.shape
            case = state.schedule, m, n
            state.formula = prepared.get(self, case, lambda: BlockFormula(self, *case), BlockFormula.serves)
        return state.formula


@functools.cache
def _takes_rate(update: Any) -> bool:
    return [name for name in inspect.signature(update).parameters if name != "self"][2:3] == ["rate"]
