"""A data set whose principal components are wanted."""

from typing import Any, ClassVar

import numpy as np

from algorithms.parameters import param
from harness.families.contract import Problem
from harness.families.pca.task import BATCH_BYTES, PCATask, check_components
from harness.families.pca.truth import bytes_needed
from harness.measuring.copying import SPARSE_OUTPUTS
from harness.measuring.sparse import matrix_from, rows_of
from harness.measuring.task import Task


class ComponentsProblem(Problem):
    """What data sets and streams share."""

    family = "pca"
    image: ClassVar[tuple[int, int] | None] = None
    """Height and width, where each row is a picture."""

    components: int = param(5, "principal components to find", least=1)

    def validate(self) -> None:
        if shape := self.shape():
            check_components(self.components, shape[1])


class PCAProblem(ComponentsProblem):
    """Find the leading principal components of a data set."""

    shuffle: bool = param(True, "a new order in each epoch")

    def data(self, rng: np.random.Generator) -> Any:
        """A matrix with a sample in each row. It may be one of SciPy's sparse matrices."""
        raise NotImplementedError

    def memory(self) -> float:
        rows, n = self.shape() or (0, 0)
        blocks = min(3 * 8 * rows * n, BATCH_BYTES)
        scoring = 2 * min(BATCH_BYTES, 2 * rows * n) + 8 * 12 * self.components * n
        truth = bytes_needed(rows, n, self.components, self.nonzeros() is not None)
        scoring += 0 if self.nonzeros() is None else 16 * rows * max(self.components, SPARSE_OUTPUTS)
        return self._data_bytes() + blocks + max(truth, scoring)

    def build(self, rng: np.random.Generator) -> Task:
        data = rows_of(matrix_from(self.data(rng), "X")).normalise(center=True, scale=False)
        return PCATask(data, self.components, self.shuffle, self.image)
