"""Oja's subspace rule (1989)."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.registry import register


@register("oja")
class Oja(Hebbian):
    """Oja's subspace rule: the principal subspace, and for one unit the first eigenvector."""

    ordered = False

    def update(self, W: Any, x: Any, y: Any, rate: Any) -> Any:
        return W + rate * (np.outer(y, x) - np.outer(y, y) @ W)
