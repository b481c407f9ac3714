"""Real data that come with scikit-learn, in their own units."""

import functools
from typing import Any, ClassVar

import numpy as np

from harness.measuring.network_task import Hidden
from harness.problems.contract import NetworkProblem, PCAProblem, hidden_units, register, target_error

_SHAPES = {"digits": (1797, 64), "wine": (178, 13), "breast_cancer": (569, 30), "diabetes": (442, 10)}


@functools.cache
def _load(name: str, **options: Any) -> tuple[Any, Any]:
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(return_X_y=True, **options)


class _Unlabelled(PCAProblem):
    seeded = False
    epochs = 150
    dataset: ClassVar[str]

    def shape(self) -> tuple[int, int]:
        return _SHAPES[self.dataset]

    def data(self, rng: np.random.Generator) -> Any:
        return _load(self.dataset)[0]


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


@register("diabetes")
class Diabetes(NetworkProblem):
    """Regression of the disease's progress in 442 patients (Efron, Hastie, Johnstone and Tibshirani)."""

    seeded = False
    epochs = 1000

    target: float = target_error(0.2)

    def shape(self) -> tuple[int, int]:
        return _SHAPES["diabetes"]

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        return _load("diabetes", scaled=False)


@register("digits_classify")
class DigitsClassify(NetworkProblem):
    """Telling apart the ten classes of the handwritten digits."""

    seeded = False
    epochs = 200
    kind = "classification"

    hidden: Hidden = hidden_units(16)
    target: float = target_error(0.01)

    def shape(self) -> tuple[int, int]:
        return _SHAPES["digits"]

    def data(self, rng: np.random.Generator) -> tuple[Any, Any]:
        return _load("digits")
