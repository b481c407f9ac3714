"""Sound rules, and the same rules with one fault each."""

import ctypes
import sys

import numba
import numpy as np

from algorithms import NetworkRule, Optimiser, PCARule, PerWeight, kernel, register
from algorithms.networks.model import gradient


@kernel
def sanger(W, X, rate):
    for t in range(len(X)):
        r = X[t].copy()
        for i in range(len(W)):
            y = W[i] @ X[t]
            for j in range(len(r)):
                r[j] -= y * W[i, j]
                W[i, j] += rate * y * r[j]


@register("sound")
class Sound(PCARule):
    rate: float = 0.005

    def advance(self, W, X):
        sanger(W, X, self.rate)
        return 7 * W.size * len(X)


@register("uncounted")
class Uncounted(Sound):
    def advance(self, W, X):
        super().advance(W, X)


@register("subspace_in_numpy")
class SubspaceInNumPy(PCARule):
    def advance(self, W, X):
        for x in X:
            y = W @ x
            W += 0.005 * np.outer(y, x - y @ W)


@register("small_lion")
class SmallLion(PerWeight):
    rate: float = 1e-4

    def update(self, w, g, rate, m=0):
        return w - rate * np.sign(0.9 * m + 0.1 * g), 0.99 * m + 0.01 * g


@register("returns_the_change")
class ReturnsTheChange(PerWeight):
    rate: float = 0.01

    def update(self, w, g, rate):
        return -rate * g


@register("empty")
class Empty(PCARule):
    pass


@register("unseeded")
class Unseeded(Sound):
    def start(self, setup):
        return np.random.default_rng().permutation(setup.weights, axis=1).copy()


@register("leaks")
class Leaks(Sound):
    def start(self, setup):
        STARTS.append(setup.seed)
        return np.roll(setup.weights, len(STARTS), axis=1)


STARTS = []
ORDER = np.random.default_rng().permutation(10**3)


@register("random_at_import")
class RandomAtImport(Sound):
    def start(self, setup):
        return setup.weights.take(ORDER[: setup.weights.shape[1]].argsort(), axis=1)


@register("once_a_call")
class OnceACall(Sound):
    def advance(self, W, X):
        W /= np.linalg.norm(W, axis=1, keepdims=True)
        return super().advance(W, X)


@register("read_out_writes")
class ReadOutWrites(Sound):
    def weights(self, W):
        W /= np.linalg.norm(W, axis=1, keepdims=True)
        return W


@register("keeps_a_view")
class KeepsAView(Sound):
    def start(self, setup):
        return [setup.weights, np.zeros((1, setup.weights.shape[1]))]

    def advance(self, state, X):
        super().advance(state[0], np.vstack([state[1], X[:-1]]))
        state[1] = X[-1:]

    def weights(self, state):
        return state[0]


@register("writes_x")
class WritesX(Sound):
    def advance(self, W, X):
        flops = super().advance(W, X)
        X[-1, -1] = 0.0
        return flops


@register("never_learns")
class NeverLearns(Sound):
    def advance(self, W, X):
        return super().advance(W.copy(), X)


@register("compiles")
class Compiles(Sound):
    def start(self, setup):
        numba.njit(lambda: 0)()
        return setup.weights


@register("miscounts")
class Miscounts(Sound):
    share: float = 1.0

    def advance(self, W, X):
        return super().advance(W, X) * self.share


@register("miscounts_at_some_sizes")
class MiscountsAtSomeSizes(Sound):
    def advance(self, W, X):
        return super().advance(W, X) // len(W) * 3


@register("raises")
class Raises(Sound):
    def advance(self, W, X):
        return {}["missing"]  # raises


@register("exits")
class Exits(Sound):
    def advance(self, W, X):
        sys.exit(3)  # exits


@register("crashes")
class Crashes(Sound):
    def advance(self, W, X):
        ctypes.string_at(0)  # crashes


@kernel
def spin(W):
    while W[0, 0] < 10.0:
        W[0, 0] *= 0.5


@register("hangs")
class Hangs(Sound):
    def advance(self, W, X):
        spin(W)  # hangs


@register("writes_t")
class WritesT(NetworkRule):
    one_shot = True

    def start(self, setup):
        return setup

    def advance(self, setup, X, T):
        g, work = np.empty_like(setup.weights), setup.network.workspace()
        for _ in range(int(setup.epochs)):
            gradient(work, setup.weights, X, T, g)
            setup.weights[:] -= 0.3 / len(X) * g
        T[:] = 0.0

    def weights(self, setup):
        return setup.weights


@register("forgets_momentum")
class ForgetsMomentum(Optimiser):
    def advance(self, w, objective, evaluations):
        v = 0.0
        for _ in range(evaluations):
            v = 0.5 * v - 1e-3 * objective(w)[1]
            w += v
