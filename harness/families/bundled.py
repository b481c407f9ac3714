"""Real data that come with scikit-learn, in their own units."""

import functools
from typing import Any

SHAPES = {"digits": (1797, 64), "wine": (178, 13), "breast_cancer": (569, 30), "diabetes": (442, 10)}


@functools.cache
def load(name: str, **options: Any) -> tuple[Any, Any]:
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(return_X_y=True, **options)
