"""Henriksen and Ward's AdaOja (2019)."""

from typing import Any

import numpy as np

from algorithms import Blockwise, register
from algorithms.linalg import add_scaled, dots, orthonormal, product, squared_lengths

_TINY = 1e-300  # where each sum starts, so that the steps suit any scale of the data


@register("adaoja")
class AdaOja(Blockwise):
    """Block Oja with AdaGrad's step for each row, and no rate to tune: the eigenvectors, in order."""

    def initial(self, W: Any, power: Any) -> dict[str, Any]:
        return {"squares": np.full((len(W), 1), _TINY)}

    def update(self, W: Any, X: Any, squares: Any) -> Any:
        G = product(dots(W, X) / len(X), X)
        squares = squares + squared_lengths(G)
        return orthonormal(add_scaled(W, 1 / np.sqrt(squares), G)), squares
