"""The error of exact PCA on the samples seen so far, which a rule on a steady stream can hardly beat."""

import sys

import numpy as np

from algorithms.contract import Array
from harness.families.pca import lanczos
from harness.families.pca.covariance import Matrix
from harness.families.pca.errors import subspace_error
from harness.families.pca.truth import Truth
from harness.measuring.feed import Source

MOST_INPUTS = 2048
_MOST_FLOPS = 2e11
"""Beyond these the reference would take longer than the runs, and it is NaN."""
_SMALL = 400
"""Up to this size, LAPACK is quicker than Lanczos."""


class Reference:
    """Reads the stream once for all the rules that have the same checkpoints."""

    def __init__(self, source: Source, n: int, m: int) -> None:
        self._source, self._n, self._m = source, n, m
        self._known: dict[int, float] = {}
        self._seen = sys.maxsize

    def errors(self, samples: Array, truth: Truth) -> Array:
        """The subspace error after each of those numbers of samples."""
        counts = samples.astype(np.int64).tolist()
        for count in counts:
            is_affordable = self._n <= MOST_INPUTS and count * self._n**2 <= _MOST_FLOPS
            if is_affordable and count not in self._known:
                self._read_to(count)
                self._known[count] = subspace_error(self._components()[None], truth).item()
        return np.array([self._known.get(count, np.nan) for count in counts])

    def _read_to(self, count: int) -> None:
        if count < self._seen:
            self._pieces, self._unread = self._source(sys.maxsize), np.empty((0, self._n))
            self._scatter, self._seen = np.zeros((self._n, self._n)), 0
        while self._seen < count:
            if not len(self._unread):
                (self._unread,) = next(self._pieces)
            X, self._unread = self._unread[: count - self._seen], self._unread[count - self._seen :]
            self._scatter += X.T @ X
            self._seen += len(X)

    def _components(self) -> Array:
        from scipy.linalg import eigh

        n, m = self._n, self._m
        if n > _SMALL and lanczos.has_room(m, n) and self._seen >= m:
            found = lanczos.leading(Matrix(self._scatter).times, n, m, n // lanczos.block_size(m))
            if found:
                return found[1][:m]
        return np.ascontiguousarray(eigh(self._scatter, subset_by_index=(n - m, n - 1))[1].T)
