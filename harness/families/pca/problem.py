"""A data set whose principal components are wanted."""

from typing import Any, ClassVar

import numpy as np

from algorithms.parameters import param
from harness.families.contract import Problem
from harness.families.pca.task import PCATask, check_components
from harness.measuring.rows import Rows, numeric
from harness.measuring.task import Task


class PCAProblem(Problem):
    """Find the leading principal components of a data set."""

    family = "pca"
    image: ClassVar[tuple[int, int] | None] = None
    """Height and width, where each row is a picture."""

    components: int = param(5, "principal components to find", least=1)
    shuffle: bool = param(True, "a new order in each epoch")

    def data(self, rng: np.random.Generator) -> Any:
        """A matrix with a sample in each row."""
        raise NotImplementedError

    def validate(self) -> None:
        if shape := self.shape():
            check_components(self.components, shape[1])

    def memory(self) -> float:
        rows, n = self.shape() or (0, 0)
        rank = min(rows, n)
        return self._data_bytes() + 8 * (4 * rank**2 + 2 * rank * n + 8 * self.components * n)

    def build(self, rng: np.random.Generator) -> Task:
        data = Rows(numeric(self.data(rng), "X")).normalise(center=True, scale=False)
        return PCATask(data, self.components, self.shuffle, self.image)
