"""Whether fitted components are those of the data."""

from dataclasses import dataclass

import numpy as np

from algorithms.contract import Array
from harness.families.pca import errors
from harness.families.pca.truth import Truth


@dataclass(frozen=True)
class Accuracy:
    """How far components are from the true ones."""

    eigenvalues: Array
    """The relative error of the variance along each."""
    overlap: float
    """The largest cosine between two of them."""
    subspace: float

    @classmethod
    def of(cls, components: Array, variances: Array, truth: Truth) -> "Accuracy":
        """Of rows of unit length, with those variances along them."""
        values = truth.values
        sizes = np.where(values < 1e-12 * values[0], values[0], values)
        cosines = components @ components.T - np.eye(len(components))
        subspace = errors.subspace_error(errors.orthonormal(components)[None], truth)[0]
        return cls(abs(variances - values) / np.where(sizes > 0, sizes, 1), abs(cosines).max(), subspace)

    @property
    def is_right(self) -> bool:
        """Where eigenvalues all but tie, the data hardly fix the directions, and the variances must do."""
        worst = self.eigenvalues.max()
        return bool(self.overlap <= 0.05 and worst <= (5e-3 if self.subspace <= 1e-3 else 1e-3))

    @property
    def is_sharp(self) -> bool:
        """Whether there is no call for more learning."""
        return bool(self.overlap <= 0.01 and self.eigenvalues.max() <= 1e-3 and self.subspace <= 1e-4)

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
