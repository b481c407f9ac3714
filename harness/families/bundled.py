"""Real data that come with scikit-learn, in their own units.

Its files are read directly, since importing it takes about a second.
"""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from algorithms.contract import Array

SHAPES = {"digits": (1797, 64), "wine": (178, 13), "breast_cancer": (569, 30), "diabetes": (442, 10)}
_CLASSIFIED = {"digits": "digits.csv.gz", "wine": "wine_data.csv", "breast_cancer": "breast_cancer.csv"}


@functools.cache
def load(name: str) -> tuple[Array, Any]:
    """The rows and their targets."""
    package: Any = importlib.util.find_spec("sklearn")
    folder = Path(package.origin).parent / "datasets" / "data"
    if name == "diabetes":
        return np.loadtxt(folder / "diabetes_data_raw.csv.gz"), np.loadtxt(folder / "diabetes_target.csv.gz")
    table = np.loadtxt(folder / _CLASSIFIED[name], delimiter=",", skiprows=int(name != "digits"))
    return table[:, :-1].copy(), table[:, -1].astype(int)
