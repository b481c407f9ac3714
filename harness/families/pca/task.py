"""Principal components of a finite data set."""

import functools

import numpy as np

from algorithms.contract import Array, Rule
from harness.families.pca import errors as pca_errors
from harness.families.pca.truth import Truth
from harness.measuring.feed import Piece, Source, epochs_of
from harness.measuring.rows import Rows
from harness.measuring.task import Scores, Task, key, random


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


class PCATask(Task):
    """Find the leading components of centred rows. `image` is a row's shape, where it is a picture."""

    family = "pca"

    def __init__(
        self, data: Rows, components: int, shuffle: bool = True, image: tuple[int, int] | None = None
    ) -> None:
        check_components(components, data.width)
        self.data, self.components, self.shuffle, self.image = data, components, shuffle, image
        self.rows = data.count
        self.sizes = {"n": data.width, "components": components}

    @functools.cached_property
    def truth(self) -> Truth:
        return Truth.of(self.data, self.components)

    def prepare(self) -> None:
        _ = self.truth

    def initial(self, seed: int) -> Array:
        return random_basis(seed, self.components, self.data.width)

    def source(self, seed: int) -> Source:
        return epochs_of((self.data,), key(seed, "order"), self.shuffle)

    def whole(self, seed: int) -> Piece:
        return (self.data.read(),)

    def score(self, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
        errors, components, learned = pca_errors.score(weights, self.truth, is_ordered(rule))
        scores = Scores(errors, components)
        if self.image and seed == 0:
            true = self.truth.vectors
            learned = learned * np.copysign(1.0, np.vecdot(learned, true))[:, None]
            scores.pictures = {
                "learned": learned.reshape(-1, *self.image),
                "true": true.reshape(-1, *self.image),
            }
        return scores
