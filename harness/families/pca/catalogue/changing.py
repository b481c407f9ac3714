"""Endless streams whose principal directions change."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.parameters import param
from harness.families.contract import register, target_error
from harness.families.pca.catalogue.gaussian import gaussian_samples, spike_variances, spiked_covariance
from harness.families.pca.covariance import Covariance
from harness.families.pca.stream import PCAStream
from harness.measuring.feed import piece_rows


class _Changing(PCAStream):
    n: int = param(32, "inputs", least=2)
    samples: int = param(1000, "the samples that count as an epoch", least=1)
    spikes: int = param(5, "strong directions, of variance from 1 down to 1/4", least=1)
    noise: float = param(0.25, "white noise's variance, summed over the inputs", above=0)
    target: float = target_error(0.01)

    def shape(self) -> tuple[int, int]:
        return self.samples, self.n

    def memory(self) -> float:
        return super().memory() + 8 * 16 * (self.spikes + 16) * self.n

    def validate(self) -> None:
        super().validate()
        if 2 * self.spikes > self.n:
            raise ValueError(f"{self.spikes} spikes need n of at least {2 * self.spikes} to move in.")


@register("switching")
class Switching(_Changing):
    """A stream whose leading eigenvectors jump to new random directions, scored against the present ones."""

    epochs = 40
    period: int = param(10_000, "the samples from one switch to the next", least=1)

    def pieces(self, rng: np.random.Generator) -> Iterator[Any]:
        size = piece_rows(self.n)
        while True:
            covariance = spiked_covariance(rng, self.spikes, self.n, self.noise)
            for start in range(0, self.period, size):
                yield gaussian_samples(rng, covariance, min(size, self.period - start)), covariance


@register("drifting")
class Drifting(_Changing):
    """A stream whose leading eigenvectors turn steadily, scored against the truth of the moment.

    Spike i starts along axis i, and turns in the plane of that axis and axis `spikes` + i.
    """

    epochs = 100
    period: float = param(400_000, "the samples in a full turn", above=0)

    def pieces(self, rng: np.random.Generator) -> Iterator[Any]:
        size, variances = piece_rows(self.n), np.full(self.n, self.noise / self.n)
        variances[: self.spikes] += spike_variances(self.spikes)
        for start in itertools.count(1, size):
            X = rng.standard_normal((size, self.n)) * np.sqrt(variances)
            times = np.arange(start, start + size)[:, None]
            yield self._turned(X, times), functools.partial(self._covariance, start), 0

    def _covariance(self, start: int, row: int) -> Covariance:
        axes = self._turned(np.eye(self.spikes, self.n), start + row)
        return Covariance(spike_variances(self.spikes), axes, self.noise / self.n)

    def _turned(self, vectors: Array, samples: Any) -> Array:
        """Turn the vectors, in place, as far as the truth turns in that many samples."""
        angle = 2 * np.pi / self.period * samples
        first, second = vectors[:, : self.spikes], vectors[:, self.spikes : 2 * self.spikes]
        cos, sin = np.cos(angle), np.sin(angle)
        first[...], second[...] = cos * first - sin * second, sin * first + cos * second
        return vectors
