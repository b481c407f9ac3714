"""Gaussian data with a chosen spectrum."""

import numpy as np

from algorithms.contract import Array
from algorithms.parameters import param
from harness.families.contract import register
from harness.families.pca.errors import orthonormal
from harness.families.pca.problem import PCAProblem


def spike_variances(count: int) -> Array:
    """From 1 down to 1/4, evenly on a log scale."""
    return 0.25 ** (np.arange(count, dtype=np.float64) / max(count - 1, 1))


class _Gaussian(PCAProblem):
    n: int = param(50, "inputs", least=1)
    samples: int = param(2000, "rows", least=1)

    def shape(self) -> tuple[int, int]:
        return self.samples, self.n

    def along_random_axes(self, rng: np.random.Generator, variances: Array) -> Array:
        """Samples with those variances along random orthogonal directions."""
        axes = orthonormal(rng.standard_normal((len(variances), self.n)))
        return rng.standard_normal((self.samples, len(variances))) * np.sqrt(variances) @ axes


@register("spiked")
class Spiked(_Gaussian):
    """A spike for each component, of variance from 1 down to 1/4, in white noise."""

    noise: float = param(1.0, "the noise's variance, summed over the inputs", least=0)

    def data(self, rng: np.random.Generator) -> Array:
        X = self.along_random_axes(rng, spike_variances(self.components))
        X += rng.normal(0, np.sqrt(self.noise / self.n), X.shape)
        return X


@register("geometric")
class Geometric(_Gaussian):
    """Eigenvalues ratio, ratio², ratio³ and so on."""

    ratio: float = param(0.6, "each eigenvalue over the one before", above=0, most=1)

    def memory(self) -> float:
        return super().memory() + 16 * len(self._variances()) * self.n

    def _variances(self) -> Array:
        variances = self.ratio ** np.arange(1, min(self.n, 10**6) + 1, dtype=np.float64)
        return variances[variances >= 1e-34 * self.ratio]  # the rest would be lost in rounding

    def data(self, rng: np.random.Generator) -> Array:
        return self.along_random_axes(rng, self._variances())


@register("brownian")
class Brownian(_Gaussian):
    """Random walks of n steps, whose components are sines with eigenvalues near 1/k²."""

    def data(self, rng: np.random.Generator) -> Array:
        return rng.normal(0, self.n**-0.5, self.shape()).cumsum(axis=1)
