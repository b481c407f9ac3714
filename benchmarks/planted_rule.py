"""A user's compiled rule, which benchmarks.planted copies into a scratch repository and slows down."""

import numpy as np

from algorithms import PCARule, kernel, register

RATE = 0.01
WASTED = 0
"""In every hundred samples, how many are learned a second time, by weights that are thrown away."""


@kernel
def step(W: np.ndarray, x: np.ndarray, residual: np.ndarray) -> None:
    """Sanger's rule, with the rate over the sample's power."""
    power = 0.0
    for j in range(len(x)):
        residual[j] = x[j]
        power += x[j] * x[j]
    for i in range(len(W)):
        y = 0.0
        for j in range(len(x)):
            y += W[i, j] * x[j]
        gain = RATE * y / power
        for j in range(len(x)):
            residual[j] -= y * W[i, j]
            W[i, j] += gain * residual[j]


@kernel
def learn(W: np.ndarray, X: np.ndarray) -> None:
    residual, unused = X[0].copy(), W.copy()
    for t in range(len(X)):
        step(W, X[t], residual)
        if t * WASTED % 100 < WASTED:
            step(unused, X[t], residual)


@register("planted")
class Planted(PCARule):
    """It leaves the wasted steps out of its flops, so that only its time can show them."""

    def advance(self, W: np.ndarray, X: np.ndarray) -> int:
        learn(W, X)
        return len(X) * (6 * W.size + 2 * sum(W.shape))
