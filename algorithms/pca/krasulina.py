"""Tang's matrix form of Krasulina's rule (2019)."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.registry import register


@register("krasulina")
class Krasulina(Hebbian):
    """Matrix Krasulina: Oja's step, after which the rows are made orthonormal again. The principal subspace.

    The residual r is orthogonal to the rows, so the step s rᵀ makes WWᵀ = I + ‖r‖²s sᵀ. Its inverse root is
    I − c s sᵀ.
    """

    ordered = False

    def update(self, W: Any, x: Any, y: Any, rate: Any) -> Any:
        r, s = x - y @ W, (rate * y[:, None])[:, 0]
        root = np.sqrt(1 + (r @ r) * (s @ s))
        c = (r @ r) / (root * (1 + root))
        return W + np.outer(s, r / root - c * (s @ W))
