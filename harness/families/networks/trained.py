"""A network with its weights, as a fit and a problem's `measures` see it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.networks.model import Network
from harness.families.inputs import Encoding

Scaling = tuple[Array, Array]
"""The mean and the gain by which the data were standardised."""


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """`weights` is a (W, b) for each layer, with W outputs × inputs. They are as trained on."""

    weights: Any
    network: Network
    labels: NDArray[Any] | None
    """The classes, in the order of the outputs; None for regression."""
    _encoding: Encoding = dataclasses.field(repr=False)
    _inputs: Scaling = dataclasses.field(repr=False)
    _outputs: Scaling = dataclasses.field(repr=False)
    _is_flat: bool = dataclasses.field(repr=False)

    @property
    def task(self) -> str:
        """Whether it is a "regression" or a "classification"."""
        return "regression" if self.labels is None else "classification"

    def predict(self, X: Any) -> NDArray[Any]:
        """Targets in the units of y, or labels. A DataFrame or a Series is matched by its names."""
        outputs = self._outputs_for(X)
        if self.labels is not None:
            return self.labels[outputs.argmax(axis=1)]
        mean, gain = self._outputs
        outputs = outputs / gain + mean
        return outputs[:, 0] if self._is_flat else outputs

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row, with a column for each of `labels`."""
        if self.labels is None:
            raise ValueError("A regression has no probabilities. Use predict, or task='classification'.")
        return self._outputs_for(X)

    def _outputs_for(self, X: Any) -> Array:
        rows = self._encoding.rows(X)
        rows.mean, rows.gain = self._inputs
        w = self.network.flatten(self.weights)
        return np.concatenate([self.network.outputs(w, rows.read(span)) for span in rows.spans()])
