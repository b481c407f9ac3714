"""Liberty's Frequent Directions (2013)."""

from typing import Any

import numpy as np

from algorithms import register
from algorithms.linalg import leading_rows, squared_lengths
from algorithms.pca.isvd import IncrementalSVD

_TINY = 1e-300  # keeps a row of zeros from dividing by zero


@register("frequent_directions")
class FrequentDirections(IncrementalSVD):
    """Incremental SVD that lowers each σ² by the largest that it drops: the eigenvectors, in order."""

    def update(self, W: Any, X: Any) -> Any:
        rows = leading_rows(W, X, len(W) + 1)
        squares = squared_lengths(rows) + _TINY
        kept = np.sqrt(np.maximum(1 - squares[-1] / squares[:-1], 0))
        return kept * rows[:-1]

    def variances(self, state: Any) -> None:
        """Its lowered σ² can be a fraction of the true ones."""
