"""A network with its weights, as a fit and a problem's `measures` see it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.networks.model import Network
from harness.families.named_columns import by_name
from harness.measuring.rows import Rows, numeric


@dataclass(frozen=True)
class Units:
    """How the data were standardised."""

    mean: Array
    gain: Array


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """`weights` is a (W, b) for each layer, with W outputs × inputs. They are as trained on."""

    weights: Any
    network: Network
    labels: NDArray[Any] | None
    """The classes, in the order of the outputs; None for regression."""
    _columns: Sequence[Any] | None = dataclasses.field(repr=False)
    _inputs: Units = dataclasses.field(repr=False)
    _outputs: Units = dataclasses.field(repr=False)
    _is_flat: bool = dataclasses.field(repr=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Targets in the units of y, or labels. A DataFrame or a Series is matched by its names."""
        outputs = self._outputs_for(X)
        if self.labels is not None:
            return self.labels[outputs.argmax(axis=1)]
        outputs = outputs / self._outputs.gain + self._outputs.mean
        return outputs[:, 0] if self._is_flat else outputs

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row, with a column for each of `labels`."""
        if self.labels is None:
            raise ValueError("A regression has no probabilities. Use predict, or task='classification'.")
        return self._outputs_for(X)

    def _outputs_for(self, X: Any) -> Array:
        n, matrix = self.network.sizes[0], numeric(by_name(X, self._columns), "X")
        rows = Rows(matrix[:, None] if matrix.ndim == 1 and n == 1 else np.atleast_2d(matrix))
        if rows.width != n:
            raise ValueError(f"X has {rows.width} columns, but the network was trained on {n}.")
        rows.normalise(False, False, self._columns)
        rows.mean, rows.gain = self._inputs.mean, self._inputs.gain
        w = self.network.flatten(self.weights)
        return np.concatenate([self.network.outputs(w, rows.read(span)) for span in rows.spans()])
