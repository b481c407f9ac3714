"""scikit-learn's IncrementalPCA, fed from the same stream as the online rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, PCARule, Setup
from algorithms.parameters import param
from algorithms.registry import register

_ROWS_PER_COLUMN = 5  # in scikit-learn's default batch


@dataclass(slots=True)
class IncrementalPCAState:
    """`batch` holds `waiting` rows that the model has not yet seen."""

    model: Any
    starting_weights: Array
    batch: Array
    batch_size: int
    samples: int
    waiting: int = 0
    seen: int = 0


def _learn(state: IncrementalPCAState, rows: int) -> None:
    """Fit the first rows that wait."""
    # Its shares of the variance are 0/0 on constant data.
    with np.errstate(invalid="ignore", divide="ignore"):
        state.model.partial_fit(state.batch[:rows], check_input=False)
    state.waiting -= rows
    state.batch[: state.waiting] = state.batch[rows : rows + state.waiting]


@register("incremental_pca")
class IncrementalPCA(PCARule):
    """scikit-learn's IncrementalPCA: a truncated SVD of each batch with the components so far.

    Each epoch is cut as scikit-learn's `fit` cuts it: fewer last rows than components join the batch before.
    """

    baseline = True
    requires = ("sklearn.decomposition",)

    batch_size: int | None = param(
        None, "rows in a batch, raised to the number of components; none is 5n", least=1, search=(8, 2048)
    )

    def holds_all_data(self, rows: int, inputs: int) -> bool:
        return (self.batch_size or _ROWS_PER_COLUMN * inputs) >= rows

    def start(self, setup: Setup) -> IncrementalPCAState:
        from sklearn import decomposition

        m, n = setup.weights.shape
        size = max(min(self.batch_size or _ROWS_PER_COLUMN * n, setup.samples), m, 2)
        model = decomposition.IncrementalPCA(m, copy=False)
        return IncrementalPCAState(model, setup.weights, np.empty((size + m, n)), size, setup.samples)

    def advance(self, state: IncrementalPCAState, X: Array) -> None:
        while len(X):
            count = min(len(X), len(state.batch) - state.waiting, state.samples - state.seen % state.samples)
            state.batch[state.waiting : state.waiting + count] = X[:count]
            state.waiting, state.seen, X = state.waiting + count, state.seen + count, X[count:]
            if state.waiting == len(state.batch):  # enough rows follow the batch to make another
                _learn(state, state.batch_size)
            if state.seen % state.samples == 0 and state.waiting >= len(state.starting_weights):
                _learn(state, state.waiting)

    def flush(self, state: IncrementalPCAState) -> None:
        if state.waiting >= (1 if hasattr(state.model, "components_") else len(state.starting_weights)):
            _learn(state, state.waiting)

    def weights(self, state: IncrementalPCAState) -> Array:
        return getattr(state.model, "components_", state.starting_weights)
