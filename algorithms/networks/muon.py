"""Muon (Jordan and others 2024): momentum, made nearly orthogonal by Newton–Schulz iterations.

    M ← βM + G,   W ← W − η√max(1, rows/columns)·newton_schulz(G + βM).

Every layer is updated in this way, with its bias as a column.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.networks.newton_schulz import newton_schulz
from algorithms.networks.per_layer import PerLayer
from algorithms.parameters import param
from algorithms.registry import register

_COEFFICIENTS = (3.4445, -4.7750, 2.0315)


@register("muon")
class Muon(PerLayer):
    """Muon: each layer steps along its momentum, with the singular values all brought near 1."""

    rate: float = param(0.02, "the step η", above=0, search=(1e-4, 0.3))
    momentum: float = param(0.95, "β, the memory of the gradient", least=0, below=1, search=[0.8, 0.9, 0.95])
    nesterov: bool = param(True, "step along G + βM, rather than M")
    iterations: int = param(5, "of Newton–Schulz, in each update", least=1)

    def update(self, W: Array, G: Array, rate: float, M: Any = 0) -> Any:
        M = self.momentum * M + G
        X = newton_schulz(G + self.momentum * M if self.nesterov else M, _COEFFICIENTS, self.iterations)
        return W - rate * np.sqrt(max(1.0, W.shape[0] / W.shape[1])) * X, M
