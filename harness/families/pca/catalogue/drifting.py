"""An endless stream whose principal directions turn."""

from collections.abc import Iterator

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.parameters import param
from harness.families.contract import register, target_error
from harness.families.pca import errors as pca_errors
from harness.families.pca.catalogue.gaussian import spike_variances
from harness.families.pca.problem import PCAProblem
from harness.families.pca.task import LearnedComponents, components_of, is_ordered, random_basis
from harness.families.pca.truth import Truth
from harness.measuring.feed import Piece, Source, piece_rows
from harness.measuring.task import Scores, Task, random


@register("drifting")
class Drifting(PCAProblem):
    """A stream whose leading eigenvectors turn steadily, scored against the truth of the moment."""

    n: int = param(32, "inputs", least=2)
    samples: int = param(1000, "the samples that count as an epoch", least=1)
    spikes: int = param(5, "directions that turn, of variance from 1 down to 1/4", least=1)
    noise: float = param(0.25, "white noise's variance, summed over the inputs", above=0)
    period: float = param(400_000, "the samples in a full turn", above=0)
    target: float = target_error(0.01)

    def shape(self) -> tuple[int, int]:
        return self.samples, self.n

    def memory(self) -> float:
        return 8 * 4 * self.n**2

    def validate(self) -> None:
        super().validate()
        if 2 * self.spikes > self.n:
            raise ValueError(f"{self.spikes} spikes need n of at least {2 * self.spikes} to turn in.")
        if not self.shuffle:
            raise ValueError("a stream has no order to keep. Leave shuffle out.")

    def accepts(self, rule: Rule) -> bool:
        return super().accepts(rule) and not rule.one_shot

    def build(self, rng: np.random.Generator) -> Task:
        return _DriftingTask(self)


class _DriftingTask(Task):
    """Spike i starts along axis i, and turns in the plane of that axis and axis `spikes` + i."""

    is_steady = False

    def __init__(self, problem: Drifting) -> None:
        self._problem, self.rows = problem, problem.samples
        self.sizes = {"n": problem.n, "components": problem.components}
        variances = np.full(problem.n, problem.noise / problem.n)
        variances[: problem.spikes] += spike_variances(problem.spikes)
        self._deviations = np.sqrt(variances)
        self._truth = Truth(variances, np.eye(problem.n), problem.components)

    def initial(self, seed: int) -> Array:
        return random_basis(seed, self._problem.components, self._problem.n)

    def source(self, seed: int) -> Source:
        def pieces(samples: int) -> Iterator[Piece]:
            rng, buffer = random(seed, "stream"), np.empty((piece_rows(self._problem.n), self._problem.n))
            for start in range(0, samples, len(buffer)):
                X = rng.standard_normal(out=buffer[: samples - start])
                X *= self._deviations
                yield (self._turn(X, np.arange(1, len(X) + 1, dtype=np.float64)[:, None] + start),)

        return pieces

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        as_at_the_start = self._turn(weights.copy(), -samples[:, None, None])
        return Scores(*pca_errors.score(as_at_the_start, self._truth, is_ordered(rule))[:2])

    def learned(self, weights: Array, samples: float, rule: Rule) -> LearnedComponents:
        spent = np.array(samples)
        vectors, values = components_of(self._turn(weights.copy(), -spent), self._truth, rule)
        return LearnedComponents(weights, self._turn(vectors, spent), values, np.zeros(self._problem.n))

    def _turn(self, vectors: Array, samples: Array) -> Array:
        """Turn the vectors, in place, as far as the truth turns in that many samples."""
        spikes, angle = self._problem.spikes, 2 * np.pi / self._problem.period * samples
        first, second = vectors[..., :spikes], vectors[..., spikes : 2 * spikes]
        cos, sin = np.cos(angle), np.sin(angle)
        first[...], second[...] = cos * first - sin * second, sin * first + cos * second
        return vectors
