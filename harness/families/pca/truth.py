"""The true principal components of a data set, or of a covariance."""

from dataclasses import dataclass

import numpy as np

from algorithms.contract import Array
from harness.families.pca import lanczos
from harness.families.pca.covariance import Covariance, Matrix, OfRows
from harness.families.pca.lanczos import ROUNDING, is_apart
from harness.measuring.rows import Rows
from harness.memory import available_memory

_SMALL = 1000
"""A matrix up to this size is decomposed whole."""
_MOST_HELD = 8000
"""A tall table's covariance is formed up to this size, as it is then quicker to use than the table."""
_EXTRA_DIRECTIONS = 5
"""The directions that are kept beyond those asked for."""
_WEAK = 1e-8
"""Below this share of the largest eigenvalue, a covariance matrix blurs an eigenvector. The rows do not."""
_NEGATIVE = 1e-5
"""An eigenvalue below minus this share of the largest is no error of rounding, even in float32."""
_BLOCK_BYTES = 8 << 20
"""The least data in one matrix product, so that BLAS runs at full speed."""


@dataclass(frozen=True)
class Eigenspace:
    """Components with one eigenvalue. Those past the m asked for have no row."""

    rows: slice
    basis: Array
    is_rest: bool
    """The eigenvalue is the least, and `basis` spans all that the eigenspace is not."""

    def project(self, vectors: Array) -> Array:
        """The part of each vector that lies in the eigenspace."""
        along = vectors @ self.basis.T @ self.basis
        return vectors - along if self.is_rest else along


class Truth:
    """A covariance, with its leading m eigenpairs."""

    def __init__(
        self,
        covariance: Covariance | Matrix | OfRows,
        values: Array,
        vectors: Array,
        m: int,
        rest: float = 0,
        scales: Array | None = None,
    ) -> None:
        """From eigenpairs, largest first, that go past any tie with the first m, or down to `rest`.

        Each eigenvalue's rounding is a share of its entry in `scales`, by default the largest eigenvalue.
        """
        spectrum = values.tolist()
        scale = spectrum[:1] * len(spectrum) if scales is None else scales.tolist()
        rank = next((i for i, x in enumerate(spectrum) if not is_apart(x, rest, scale[i])), len(spectrum))
        self.covariance, self.total = covariance, covariance.trace
        self.values, self.vectors = np.full(m, float(rest)), np.zeros((m, covariance.width))
        self.values[:rank], self.vectors[:rank] = values[: min(m, rank)], vectors[: min(m, rank)]
        self.main_directions = vectors[: min(m + _EXTRA_DIRECTIONS, rank)].copy()
        """The first m and a few more, which may be rough."""
        self.ties = []
        start = 0
        for stop in range(1, rank + 1):
            if start < m and (stop == rank or is_apart(spectrum[stop - 1], spectrum[stop], scale[stop])):
                if stop - start > 1:
                    self.ties.append(Eigenspace(slice(start, min(stop, m)), vectors[start:stop], False))
                start = stop
        if rank < m:
            self.ties.append(Eigenspace(slice(rank, m), vectors[:rank], True))

    @classmethod
    def of(cls, data: Rows, m: int) -> "Truth":
        """The truth for centred rows."""
        truth = cls._of_products(data, m)
        is_ill_conditioned = truth.values[-1] < _WEAK * truth.values[0]
        is_cheap = data.width <= min(data.count, _SMALL)
        return (
            cls._of_mixed_scales(data, m)
            if is_ill_conditioned and (is_cheap or _mixes_scales(data))
            else truth
        )

    @classmethod
    def _of_products(cls, data: Rows, m: int) -> "Truth":
        """From XᵀX or XXᵀ, formed or not."""
        size, covariance = min(data.count, data.width), OfRows(data)
        if _forms_covariance(data.count, data.width, data.is_sparse):
            return cls.of_covariance(_covariance(data), m)
        singly = (
            data.is_sparse and _iterates(size, m) and lanczos.leading_singly(covariance.times, data.width, m)
        )
        if found := singly or _iterated(covariance, size, m):
            return cls(covariance, *found, m)
        _check_room(size, 5 * size**2)
        if data.count >= data.width:
            return cls._decomposed(_covariance(data), m)
        return cls(covariance, *_through_gram(data, m), m)

    @classmethod
    def of_covariance(cls, covariance: Covariance | Matrix, m: int) -> "Truth":
        """The truth for a population."""
        if isinstance(covariance, Covariance):
            noise = covariance.noise
            return cls(covariance, covariance.variances + noise, covariance.axes, m, noise)
        if found := _iterated(covariance, covariance.width, m):
            return cls(covariance, *found, m)
        _check_room(covariance.width, 4 * covariance.width**2)
        return cls._decomposed(covariance, m)

    @classmethod
    def _of_mixed_scales(cls, data: Rows, m: int) -> "Truth":
        """An eigenvalue is mere rounding only beside the columns that its vector mixes."""
        values, vectors, mixed = svd_of_rows(data)
        scales = np.clip(data.width * mixed, _WEAK * values[0], values[0])
        return cls(Covariance.of_eigenpairs(values, vectors), values, vectors, m, scales=scales)

    @classmethod
    def _decomposed(cls, matrix: Matrix, m: int) -> "Truth":
        values, vectors = np.linalg.eigh(matrix.entries)
        if values[0] < -_NEGATIVE * values[-1]:
            raise ValueError(f"A covariance cannot have a negative eigenvalue, but one has {values[0]:.3g}.")
        return cls.of_covariance(Covariance.of_eigenpairs(values[::-1], vectors.T[::-1]), m)


def svd_of_rows(data: Rows) -> tuple[Array, Array, Array]:
    """The eigenpairs, found with no covariance; and the mean variance of the columns that each mixes."""
    need = "The eigenvalues differ so in scale that the true components need a whole decomposition."
    remedy = "Rescale the columns, ask for fewer components"
    _check_room(data.width, 6 * min(data.count, 3 * data.width) * data.width, need, remedy)
    triangle = np.empty((0, data.width))
    for block in data.blocks(max(_BLOCK_BYTES, 16 * data.width**2)):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), "r"))
    _, roots, axes = np.linalg.svd(triangle, full_matrices=False)
    return roots**2 / data.count, axes, axes**2 @ np.vecdot(triangle.T, triangle.T) / data.count


def passes_over_rows(data: Rows) -> bool:
    """Whether a batch of scores takes one pass over the rows, however many are in it."""
    return not (data.is_sparse or _forms_covariance(data.count, data.width))


def bytes_needed(rows: int, n: int, m: int, is_sparse: bool = False) -> float:
    """Roughly the memory that finding the truth takes, unless a tie of many eigenvalues is met."""
    size = min(rows, n)
    if not _iterates(size, m):
        return 8 * (5 * size**2 + 3 * (m + _EXTRA_DIRECTIONS) * n)
    vectors = 3 * lanczos.basis_size(m, n) + 6 * lanczos.block_size(m)
    return 8 * (vectors * n + (2 * n**2 if _forms_covariance(rows, n, is_sparse) else 0))


def _forms_covariance(rows: int, n: int, is_sparse: bool = False) -> bool:
    return rows >= n if n <= _SMALL else rows >= 2 * n and n <= _MOST_HELD and not is_sparse


def _iterates(size: int, m: int) -> bool:
    return size > _SMALL and lanczos.has_room(m, size)


def _iterated(covariance: Matrix | OfRows, size: int, m: int) -> tuple[Array, Array] | None:
    """Lanczos is given about the time that a whole decomposition would take."""
    if not _iterates(size, m):
        return None
    return lanczos.leading(covariance.times, covariance.width, m, size // lanczos.block_size(m))


def _mixes_scales(data: Rows) -> bool:
    """Whether some column varies too little to show in a covariance beside the largest."""
    squares = data.column_squares()
    return bool(((squares > 0) & (squares < _WEAK * squares.max())).any())


def _check_room(
    size: int,
    values: int,
    need: str = "The true components need a whole decomposition here, as many eigenvalues are wanted or tie.",
    remedy: str = "Ask for fewer components",
) -> None:
    if size > _SMALL and 8 * values > (free := available_memory()):
        raise ValueError(
            f"{need} It takes {8 * values / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{remedy}, or use fewer rows or columns."
        )


def _covariance(data: Rows) -> Matrix:
    scatter = np.zeros((data.width, data.width))
    for block in data.blocks(max(_BLOCK_BYTES, scatter.nbytes // 8)):
        scatter += block.T @ block
    scatter /= data.count
    return Matrix(scatter)


def _through_gram(data: Rows, m: int) -> tuple[Array, Array]:
    """The leading eigenpairs for wide rows X, from those of XXᵀ."""
    gram = np.zeros((data.count, data.count))
    for _, block in data.column_blocks(max(_BLOCK_BYTES, gram.nbytes // 8)):
        gram += block @ block.T
    values, mixtures = np.linalg.eigh(gram)
    values, mixtures = values[::-1], mixtures.T[::-1]
    count = max(lanczos.through_ties(values / (values[0] or 1), m), min(m + _EXTRA_DIRECTIONS, data.count))
    _check_room(data.width, 3 * count * data.width)
    mixtures, vectors = np.ascontiguousarray(mixtures[:count]), np.empty((count, data.width))
    for columns, block in data.column_blocks():
        vectors[:, columns] = mixtures @ block
    squares = np.vecdot(vectors, vectors)
    vectors /= np.sqrt(np.where(squares > 0, squares, 1))[:, None]
    leading = vectors[: min(m, np.count_nonzero(squares > ROUNDING * squares[0]))]
    leading[:] = np.linalg.qr(leading.T)[0].T  # those of small eigenvalues come out a little askew
    return squares / data.count, vectors
