"""Sanger's generalised Hebbian algorithm (1989)."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.registry import register


@register("sanger")
class Sanger(Hebbian):
    """Sanger's generalised Hebbian algorithm: the eigenvectors, in order."""

    def update(self, W: Any, x: Any, y: Any, rate: Any) -> Any:
        return W + rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
