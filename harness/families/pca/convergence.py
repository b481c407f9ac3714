"""Whether fitted components are those of the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from algorithms.contract import Array
from harness.families.pca import errors
from harness.families.pca.truth import Truth, svd_of_rows
from harness.measuring.rows import Rows

_RESOLVED = 1e-11
"""The least share of the largest eigenvalue that a covariance matrix gives to several digits."""
_COLUMN_ROUNDING, _SVD_ROUNDING = 1e-12, 1e-26
"""An eigenvalue is zero under these shares of the variance of the columns it mixes, and of the largest."""
_PROGRESS = 0.7
"""An error that falls to this share of what it was has fallen by more than luck."""


class _Tolerances(NamedTuple):
    overlap: float
    eigenvalue: float
    subspace: float


_RIGHT = _Tolerances(overlap=0.05, eigenvalue=5e-3, subspace=1e-3)
"""What a fit must meet: about two digits in each variance."""
_RIGHT_AT_A_TIE = 1e-3
"""Where eigenvalues all but tie, the data hardly fix the subspace, and the variances must be this close."""
_PRECISE = _Tolerances(overlap=0.01, eigenvalue=1e-4, subspace=1e-4)
"""What a fit aims for, if that comes cheaply."""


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
    rounding = _COLUMN_ROUNDING * mixed[:m] + _SVD_ROUNDING * values[0]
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
        """Whether the fit can be handed over as converged."""
        allowed = _RIGHT.eigenvalue if self.subspace <= _RIGHT.subspace else _RIGHT_AT_A_TIE
        return bool(self.overlap <= _RIGHT.overlap and self.eigenvalues.max() <= allowed)

    @property
    def is_precise(self) -> bool:
        """Whether there is no call for more learning."""
        errors = self.overlap, self.eigenvalues.max(), self.subspace
        return all(error <= allowed for error, allowed in zip(errors, _PRECISE, strict=True))

    def is_better_than(self, earlier: "Accuracy") -> bool:
        """Whether either the typical variance or the subspace is clearly nearer the truth."""
        now, before = (np.minimum(each.eigenvalues, 1).mean() for each in (self, earlier))
        return bool(now < _PROGRESS * before or self.subspace < _PROGRESS * earlier.subspace)

    def __str__(self) -> str:
        worst = self.eigenvalues.argmax()
        return (
            f"The variance along component {worst + 1} is off by {self.eigenvalues[worst]:.2g} of its size, "
            f"the subspace error is {self.subspace:.2g}, and the largest cosine between components is "
            f"{self.overlap:.2g}."
        )
