"""A PCA formula's `scored` may take any part of the state, as a network rule's may."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from algorithms import Blockwise, Hebbian
from tests.pca.driving import geometric, orthonormal

X, W0 = geometric(n=11, rows=30), orthonormal(3, 11)


class MeanOfSamples(Hebbian):
    def initial(self, W, power):
        return {"t": 0.0, "mean": W}

    def update(self, W, x, y, rate, t, mean):
        W = W + rate * np.outer(y, x)
        return W, t + 1, mean + (W - mean) / (t + 1)

    def scored(self, W, mean):
        return mean


class MeanInNumPy(MeanOfSamples):
    def scored(self, W, mean):
        return np.einsum("ij->ij", mean)


class MeanOfBlocks(Blockwise):
    batch_size: int = 1
    initial, scored = MeanOfSamples.initial, MeanOfSamples.scored

    def update(self, W, X, rate, t, mean):
        W = W + rate * W @ X.T @ X
        return W, t + 1, mean + (W - mean) / (t + 1)


@pytest.mark.slow
@pytest.mark.parametrize("cls", [MeanOfSamples, MeanInNumPy, MeanOfBlocks])
def test_scored_gets_only_the_state_that_it_names(cls):
    steps = [W0]
    for x in X:
        steps.append(steps[-1] + 0.02 * np.outer(steps[-1] @ x, x))
    found = harness.fit(cls(rate=0.02), X, init=W0, epochs=1, shuffle=False, center=False)
    assert_allclose(found.weights, np.mean(steps[1:], axis=0), atol=1e-12)
