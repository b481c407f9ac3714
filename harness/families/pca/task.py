"""Principal components of a finite data set."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from harness.families.pca import errors as pca_errors
from harness.families.pca.change import covariance_changes
from harness.families.pca.truth import Truth, passes_over_rows
from harness.measuring.feed import Piece, Source, epochs_of
from harness.measuring.rows import Rows
from harness.measuring.task import Scores, Task, key, random

BATCH_BYTES = 32 << 20
"""The weights that are scored together, where that takes a pass over the data."""
_CHANGES = (
    "The covariance changes along the rows, but rules are scored against that of all the rows together, "
    "which favours those that do not adapt. To score tracking, write the data as a harness.PCAStream."
)


def check_components(components: int, n: int) -> None:
    """Refuse more components than there are columns."""
    if components > n:
        raise ValueError(f"components is {components}, but the data have {n} columns. Choose at most {n}.")


@functools.lru_cache(maxsize=1)
def random_basis(seed: int, m: int, n: int) -> Array:
    """Random orthonormal rows. Asking for more leaves the first ones the same."""
    return pca_errors.orthonormal(random(seed, "weights").standard_normal((m, n)))


def is_ordered(rule: Rule) -> bool:
    """Whether the rule's rows are to be compared with the eigenvectors as they stand."""
    return getattr(rule, "ordered", True)


@dataclass(frozen=True, eq=False)
class LearnedComponents:
    """What a problem's `measures` is given. The names mean what they do in a fit."""

    weights: Array
    components: Array
    eigenvalues: Array
    mean: Array


def scores_of(weights: Array, truth: Truth, rule: Rule, image: tuple[int, int] | None) -> Scores:
    """The scores of a stack of weights, with the last as pictures of that shape."""
    errors, components, learned = pca_errors.score(weights, truth, is_ordered(rule))
    scores = Scores(errors, components)
    if image:
        learned = learned * np.copysign(1.0, np.vecdot(learned, truth.vectors))[:, None]
        scores.pictures = {"learned": learned.reshape(-1, *image), "true": truth.vectors.reshape(-1, *image)}
    return scores


class PCATask(Task):
    """Find the leading components of centred rows. `image` is a row's shape, where it is a picture."""

    def __init__(
        self, data: Rows, components: int, shuffle: bool = True, image: tuple[int, int] | None = None
    ) -> None:
        check_components(components, data.width)
        self.data, self.components, self.shuffle, self.image = data, components, shuffle, image
        self.rows = data.count
        self.sizes = {"n": data.width, "components": components}
        if passes_over_rows(data):
            self.snapshot_bytes = max(min(BATCH_BYTES, 2 * data.count * data.width), self.snapshot_bytes)

    @functools.cached_property
    def truth(self) -> Truth:
        return Truth.of(self.data, self.components)

    def prepare(self) -> None:
        directions = self.truth.main_directions
        if not self.shuffle and covariance_changes(self.data, directions):
            self.caveat = _CHANGES

    def initial(self, seed: int) -> Array:
        return random_basis(seed, self.components, self.data.width)

    def source(self, seed: int) -> Source:
        return epochs_of((self.data,), key(seed, "order"), self.shuffle)

    def numbered_source(self, seed: int) -> Source:
        return epochs_of((self.data,), key(seed, "order"), self.shuffle, numbered=True)

    def sparse_samples(self) -> Iterable[Any] | None:
        return itertools.chain([self.shuffle], self.data.stored()) if self.data.is_sparse else None

    def whole(self, seed: int) -> Piece:
        return (self.data.read(),)

    def learned(self, weights: Array, samples: float, rule: Rule) -> LearnedComponents:
        found = pca_errors.components_of(weights, self.truth.covariance.between, is_ordered(rule))
        return LearnedComponents(weights, *found, self.data.mean.copy())

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        return scores_of(weights, self.truth, rule, self.image if seed == 0 else None)
