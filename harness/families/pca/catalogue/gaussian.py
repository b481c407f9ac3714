"""Gaussian data with a chosen spectrum."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from algorithms.contract import Array
from algorithms.parameters import param
from harness.families.contract import register
from harness.families.pca.covariance import Covariance
from harness.families.pca.errors import orthonormal
from harness.families.pca.pieces import Stream
from harness.families.pca.problem import PCAProblem
from harness.families.pca.reference import MOST_INPUTS
from harness.families.pca.stream_task import StreamTask
from harness.families.pca.truth import bytes_needed
from harness.measuring.feed import piece_rows
from harness.measuring.task import Task

_LEAST_VARIANCE = 1e-34
"""A direction with a smaller share of the largest variance is lost in the rounding of a sample."""
_MOST_VARIANCES = 10**6
"""Keeps the estimate of memory cheap for an n so large that the problem will be refused."""


def spike_variances(count: int) -> Array:
    """From 1 down to 1/4, evenly on a log scale."""
    return 0.25 ** (np.arange(count, dtype=np.float64) / max(count - 1, 1))


def _along_random_axes(rng: np.random.Generator, variances: Array, n: int, noise: float = 0) -> Covariance:
    return Covariance(variances, orthonormal(rng.standard_normal((len(variances), n))), noise)


def spiked_covariance(rng: np.random.Generator, spikes: int, n: int, noise: float) -> Covariance:
    """Spikes along random directions, in white noise whose variances sum to `noise`."""
    return _along_random_axes(rng, spike_variances(spikes), n, noise / n)


def gaussian_samples(rng: np.random.Generator, covariance: Covariance, count: int) -> Array:
    """That many samples of mean 0."""
    X = rng.standard_normal((count, len(covariance.axes))) * np.sqrt(covariance.variances) @ covariance.axes
    if covariance.noise:
        X += rng.normal(0, np.sqrt(covariance.noise), X.shape)
    return X


class _Gaussian(PCAProblem):
    n: int = param(50, "inputs", least=1)
    samples: int = param(2000, "the samples in an epoch", least=1)
    truth: Literal["sample", "population"] = param(
        "sample", "score against the rows' own covariance, or on fresh samples against the population's"
    )

    def covariance(self, rng: np.random.Generator) -> Any:
        """The population's."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, covariance: Any, count: int) -> Array:
        """That many samples from the population."""
        return gaussian_samples(rng, covariance, count)

    def data(self, rng: np.random.Generator) -> Array:
        return self.draw(rng, self.covariance(rng), self.samples)

    def pieces(self, rng: np.random.Generator) -> Iterator[Any]:
        """Fresh samples without end."""
        covariance = self.covariance(rng)
        while True:
            yield self.draw(rng, covariance, piece_rows(self.n)), covariance, 0

    def shape(self) -> tuple[int, int]:
        return self.samples, self.n

    def validate(self) -> None:
        super().validate()
        if self.truth == "population" and not self.shuffle:
            raise ValueError("fresh samples have no order to keep. Leave shuffle out.")

    @property
    def extra_errors(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("reference_error", "projection_error") if self.truth == "population" else ()

    def memory(self) -> float:
        if self.truth == "sample":
            return super().memory()
        reference = 3 * self.n**2 if self.n <= MOST_INPUTS else 0
        return 8 * (16 * (self.components + 16) * self.n + reference)

    def build(self, rng: np.random.Generator) -> Task:
        if self.truth == "sample":
            return super().build(rng)
        return StreamTask(Stream(self.pieces, rng, is_steady=True), self.components, self.samples, self.image)


@register("spiked")
class Spiked(_Gaussian):
    """A spike for each component, of variance from 1 down to 1/4, in white noise."""

    noise: float = param(1.0, "the noise's variance, summed over the inputs", least=0)

    def covariance(self, rng: np.random.Generator) -> Covariance:
        return spiked_covariance(rng, self.components, self.n, self.noise)


@register("geometric")
class Geometric(_Gaussian):
    """Eigenvalues ratio, ratio², ratio³ and so on."""

    ratio: float = param(0.6, "each eigenvalue over the one before", above=0, most=1)

    def memory(self) -> float:
        return super().memory() + 8 * 6 * len(self._variances()) * self.n

    def _variances(self) -> Array:
        variances = self.ratio ** np.arange(1, min(self.n, _MOST_VARIANCES) + 1, dtype=np.float64)
        return variances[variances >= _LEAST_VARIANCE * self.ratio]

    def covariance(self, rng: np.random.Generator) -> Covariance:
        return _along_random_axes(rng, self._variances(), self.n)


@register("brownian")
class Brownian(_Gaussian):
    """Random walks of n steps, whose components are sines with eigenvalues near 1/k²."""

    def memory(self) -> float:
        matrices = 8 * 10 * self.n**2 + bytes_needed(self.n, self.n, self.components)
        return super().memory() + (matrices if self.truth == "population" else 0)

    def covariance(self, rng: np.random.Generator) -> Array:
        times = np.arange(1, self.n + 1) / self.n
        return np.minimum.outer(times, times)

    def draw(self, rng: np.random.Generator, covariance: Any, count: int) -> Array:
        return rng.normal(0, self.n**-0.5, (count, self.n)).cumsum(axis=1)

    def data(self, rng: np.random.Generator) -> Array:
        return self.draw(rng, None, self.samples)
