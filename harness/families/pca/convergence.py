"""Whether fitted components are those of the data."""

from dataclasses import dataclass

import numpy as np

from algorithms.contract import Array
from harness.families.pca import errors
from harness.families.pca.truth import Truth, svd_of_rows
from harness.measuring.rows import Rows

_RESOLVED = 1e-11
"""The least share of the largest eigenvalue that a covariance matrix gives to several digits."""


@dataclass(frozen=True)
class Spectrum:
    """The data's leading eigenvalues, each to several digits however small it is beside the first."""

    truth: Truth
    values: Array
    sizes: Array
    """What an error in each is measured against: itself, or if it is zero the least that is not."""

    @classmethod
    def of(cls, data: Rows, m: int) -> "Spectrum":
        """The first m. The rows themselves are decomposed only where their covariance will not do."""
        truth = Truth.of(data, m)
        values = truth.values
        if values[-1] < _RESOLVED * values[0]:
            values = _from_rows(data, m)
        return cls(
            truth, values, np.where(values > 0, values, values[values > 0].min(initial=values[0] or 1))
        )


def _from_rows(data: Rows, m: int) -> Array:
    """The eigenvalues by an SVD. One is zero if it is mere rounding in the columns that its vector mixes."""
    values, _, mixed = svd_of_rows(data)
    rounding = 1e-12 * mixed[:m] + 1e-26 * values[0]
    found = np.sort(np.where(values[:m] > rounding, values[:m], 0))[::-1]
    return np.pad(found, (0, m - len(found)))


@dataclass(frozen=True)
class Accuracy:
    """How far components are from the true ones."""

    eigenvalues: Array
    """The relative error of the variance along each."""
    overlap: float
    """The largest cosine between two of them."""
    subspace: float

    @classmethod
    def of(cls, components: Array, variances: Array, spectrum: Spectrum) -> "Accuracy":
        """Of rows of unit length, with those variances along them."""
        cosines = components @ components.T - np.eye(len(components))
        subspace = errors.subspace_error(errors.orthonormal(components)[None], spectrum.truth)[0]
        return cls(abs(variances - spectrum.values) / spectrum.sizes, abs(cosines).max(), subspace)

    @property
    def is_right(self) -> bool:
        """Where eigenvalues all but tie, the data hardly fix the directions, and the variances must do."""
        worst = self.eigenvalues.max()
        return bool(self.overlap <= 0.05 and worst <= (5e-3 if self.subspace <= 1e-3 else 1e-3))

    @property
    def is_sharp(self) -> bool:
        """Whether there is no call for more learning."""
        return bool(self.overlap <= 0.01 and self.eigenvalues.max() <= 1e-4 and self.subspace <= 1e-4)

    def is_better_than(self, earlier: "Accuracy") -> bool:
        """Whether either the typical variance or the subspace is clearly nearer the truth."""
        now, before = (np.minimum(each.eigenvalues, 1).mean() for each in (self, earlier))
        return bool(now < 0.7 * before or self.subspace < 0.7 * earlier.subspace)

    def __str__(self) -> str:
        worst = self.eigenvalues.argmax()
        return (
            f"The variance along component {worst + 1} is off by {self.eigenvalues[worst]:.2g} of its size, "
            f"the subspace error is {self.subspace:.2g}, and the largest cosine between components is "
            f"{self.overlap:.2g}."
        )
