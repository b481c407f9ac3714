"""Real data for PCA, unscaled."""

from typing import Any, ClassVar

import numpy as np

from harness.families import bundled
from harness.families.contract import register
from harness.families.pca.problem import PCAProblem


class _Unlabelled(PCAProblem):
    seeded = False
    epochs = 150
    dataset: ClassVar[str]

    def shape(self) -> tuple[int, int]:
        return bundled.SHAPES[self.dataset]

    def data(self, rng: np.random.Generator) -> Any:
        return bundled.load(self.dataset)[0]


@register("digits")
class Digits(_Unlabelled):
    """1,797 handwritten digits of 8×8 pixels (Alpaydin and Kaynak)."""

    dataset = "digits"
    image = (8, 8)


@register("wine")
class Wine(_Unlabelled):
    """13 unscaled measurements of 178 wines (Forina and others); ill-conditioned."""

    dataset = "wine"


@register("breast_cancer")
class BreastCancer(_Unlabelled):
    """30 unscaled features of 569 biopsies (Wolberg, Street and Mangasarian); ill-conditioned."""

    dataset = "breast_cancer"
