"""A task on a finite data set, for a new family to build on."""

from typing import Any

from harness.measuring.feed import Piece, Source, epochs_of
from harness.measuring.sparse import matrix_from, rows_of
from harness.measuring.task import Task, key


class DataTask(Task):
    """Feeds matching rows of the arrays as they are, each once an epoch. Define `initial` and `errors`."""

    def __init__(self, X: Any, *others: Any, shuffle: bool = True) -> None:
        arrays = [matrix_from(array, "The data") for array in (X, *others)]
        if len(set(counts := [array.shape[0] for array in arrays])) > 1:
            raise ValueError(f"The arrays must have equally many rows, not {counts}.")
        self._tables = tuple(
            rows_of(array[:, None] if array.ndim == 1 else array).normalise(False, False) for array in arrays
        )
        self._shuffle, self.rows = shuffle, self._tables[0].count
        self.sizes = {"n": self._tables[0].width}

    def source(self, seed: int) -> Source:
        return epochs_of(self._tables, key(seed, "order"), self._shuffle)

    def whole(self, seed: int) -> Piece:
        return tuple(table.read() for table in self._tables)
