"""Oja's rule on blocks of samples, also known as the noisy power method."""

from typing import Any

from algorithms import Blockwise, register
from algorithms.linalg import dots, orthonormal, product


@register("block_oja")
class BlockOja(Blockwise):
    """Oja's step on a block, after which the rows are made orthonormal: the eigenvectors, in order."""

    rate_is = "a step for each unit"

    def update(self, W: Any, X: Any, rate: Any) -> Any:
        return orthonormal(product(rate / len(X) * dots(W, X), X, W))
