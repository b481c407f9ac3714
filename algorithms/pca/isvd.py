"""The incremental SVD of Brand (2002) and of Arora and others (2012)."""

from typing import Any

import numpy as np

from algorithms import Blockwise, param, register
from algorithms.linalg import leading_rows, orthonormal

_NARROW = 128  # up to so many inputs, an n×n Gram matrix of many samples is the quicker to decompose


@register("isvd")
class IncrementalSVD(Blockwise):
    """Incremental SVD: the eigenvectors, in order, most accurately in one pass. W holds the rows of ΣVᵀ."""

    default_spare = 10

    batch_size: int | None = param(  # type: ignore[assignment]
        None, "the samples in a block; none is about the quickest", least=1, search=(1, 1024)
    )

    def block_size(self, m: int, n: int) -> int:
        return self.batch_size or (5 * n if n <= _NARROW else 2 * m)

    def initial(self, W: Any, power: Any) -> dict[str, Any]:
        return {"W": 0 * W}

    def warmed(self, W: Any, squares: Any) -> dict[str, Any]:
        return {"W": np.sqrt(squares) * W}

    def update(self, W: Any, X: Any) -> Any:
        return leading_rows(W, X, len(W))

    def scored(self, W: Any) -> Any:
        return orthonormal(W)

    def variances(self, state: Any) -> Any:
        return np.vecdot(state.values[0], state.values[0]) / max(state.samples, 1)
