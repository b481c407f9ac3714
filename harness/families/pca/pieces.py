"""Reading the pieces that a stream yields, and refusing those that cannot be scored."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from harness.families.pca.covariance import Covariance, Matrix
from harness.measuring.rows import LARGEST_VALUE, Rows, numeric

Pieces = Callable[[np.random.Generator], Iterable[Any]]

ENDLESS_EPOCH = 100_000
"""The samples in an epoch of a stream whose end is not found."""
_MOST_SAMPLES, _MOST_PIECES, _MOST_VALUES = 10**6, 10**4, 10**8
"""Past its first `ENDLESS_EPOCH` samples, a stream's end is looked for until one of these is passed."""
_OPENING = 1000
"""The samples that are enough to judge a mean by."""
_FEWEST_FOR_MEAN, _ROWS_FOR_VARIANCE = 20, 50
"""Fewer samples than the first say nothing of a mean, and the second are enough for a rough variance."""
_BEYOND_CHANCE = 30
"""A squared mean must be this many times what chance gives: over five standard errors."""
_GROSS_OFFSET, _LEAST_OFFSET = 25, 0.5
"""A squared mean, over the variance along it: one that no wandering explains, and the least that matters."""
_SAME_VARIANCE = 1.5
"""Samples vary as is stated if their variance is within this factor of it."""


@dataclass(frozen=True, eq=False)
class StreamPiece:
    """Samples, the covariance that they were drawn from, and their mean if it was given."""

    number: int
    start: int
    """The samples before it."""
    samples: NDArray[Any]
    covariance: Any
    mean: Array | None

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)

    def covariance_at(self, row: int) -> Covariance | Matrix:
        """The covariance of one of its rows, checked."""
        label, n = f"The covariance of piece {self.number}", self.samples.shape[1]
        given = self.covariance(row) if callable(self.covariance) else self.covariance
        found = given if isinstance(given, Covariance) else Matrix.checked(given, label)
        if found.width != n:
            raise ValueError(f"{label} is {found.width} × {found.width}, but its samples have {n} columns.")
        return found


class Stream:
    """A problem's `pieces`, which can be read again and again from the start."""

    def __init__(self, pieces: Pieces, rng: np.random.Generator, is_steady: bool) -> None:
        self._pieces, self._rng, self.is_steady = pieces, rng, is_steady
        self.width = self._check_opening()

    def __iter__(self) -> Iterator[StreamPiece]:
        """Without end: a stream that has ended starts again, with further random numbers."""
        rng, start = copy.deepcopy(self._rng), 0
        while True:
            for piece in self._once(rng, start):
                yield piece
            start = piece.stop

    def length(self) -> int | None:
        """The samples up to the stream's end, or None if that is not in sight."""
        for piece in self._once(copy.deepcopy(self._rng)):
            is_far = piece.number > _MOST_PIECES or piece.start * self.width > _MOST_VALUES
            if piece.start >= _MOST_SAMPLES or (is_far and piece.start >= ENDLESS_EPOCH):
                return None
        return piece.stop

    def _once(self, rng: np.random.Generator, start: int = 0) -> Iterator[StreamPiece]:
        given = self._pieces(rng)
        if not isinstance(given, Iterable):
            raise ValueError(f"pieces must yield (samples, covariance), but it returned {given!r:.60}.")
        first, checked, last_filled = None, None, 0
        for number, item in enumerate(given, 1):
            piece = _checked(item, number, start)
            if not len(piece.samples):
                if number - last_filled >= _MOST_PIECES:
                    raise ValueError(f"Pieces {last_filled + 1} to {number} all have no rows.")
                continue
            last_filled = number
            if first is None:
                first = piece.covariance_at(0)
            elif piece.samples.shape[1] != first.width:
                found = piece.samples.shape[1]
                raise ValueError(f"Piece {number} has {found} columns, but the first has {first.width}.")
            elif piece.covariance is not checked or not isinstance(checked, Covariance | np.ndarray):
                covariance = piece.covariance_at(0)
                if self.is_steady and not covariance.equals(first):
                    raise ValueError(f"The stream is `steady`, but piece {number} has a new covariance.")
            if self.is_steady and callable(piece.covariance):
                raise ValueError("The stream is `steady`, so its covariance cannot be a function.")
            if piece.mean is None and len(piece.samples) >= _OPENING:
                _refuse_offset(piece.samples[:_OPENING], piece)
            checked, start = piece.covariance, piece.stop
            yield piece
        if first is None:
            raise ValueError("pieces yielded nothing to learn. It must start the stream afresh at each call.")

    def _check_opening(self) -> int:
        """Refuse a stream that differs from one reading to the next, or is not centred. Give its width."""
        openings = []
        for _ in range(2):
            parts = []
            for piece in itertools.islice(self._once(copy.deepcopy(self._rng)), _OPENING):
                parts.append(np.array(piece.samples[: _OPENING - piece.start], np.float64))
                if piece.stop >= _OPENING:
                    break
            openings.append(np.vstack(parts))
        if not np.array_equal(openings[0], openings[1]):
            raise ValueError(
                "pieces gave other samples when it was called again, so rules would not get the same data. "
                "Draw all random numbers from rng."
            )
        first = next(iter(self))
        if first.mean is None and first.covariance_at(0).trace >= piece.covariance_at(0).trace / 2:
            _refuse_offset(openings[0], first)
        return first.samples.shape[1]


def _checked(item: Any, number: int, start: int) -> StreamPiece:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        found = f"{len(item)} things" if isinstance(item, tuple | list) else type(item).__name__
        raise ValueError(
            f"Piece {number} must be (samples, covariance) or (samples, covariance, mean), not {found}."
        )
    label = f"Piece {number}"
    X = numeric(item[0], label)
    if X.shape[:1] == (0,):
        return StreamPiece(number, start, X, item[1], None)
    X = X[None] if X.ndim == 1 else X
    if X.ndim != 2 or not X.size or not -LARGEST_VALUE <= float(X.min()) <= float(X.max()) <= LARGEST_VALUE:
        Rows(X, label).normalise(center=False, scale=False)  # which says what is wrong
    mean = None
    if len(item) == 3:
        mean = numeric(item[2], f"The mean of piece {number}").astype(np.float64)
        if mean.shape not in ((), X.shape[1:]) or not np.isfinite(mean).all():
            raise ValueError(f"The mean of piece {number} must be one finite number, or one for each column.")
    return StreamPiece(number, start, X, item[1], mean)


def _refuse_offset(X: NDArray[Any], piece: StreamPiece) -> None:
    """Rules would learn the direction of a mean that the covariance leaves out."""
    mean = X.mean(axis=0, dtype=np.float64)
    square, rows = mean @ mean, X[:_ROWS_FOR_VARIANCE].astype(np.float64) - mean
    if len(X) < _FEWEST_FOR_MEAN or square * len(X) <= _BEYOND_CHANCE * np.vdot(rows, rows) / len(rows):
        return  # chance explains it
    direction = mean / np.sqrt(square)
    stated, found = piece.covariance_at(0).between(direction[None]).item(), np.var(X @ direction)
    # Samples that wander slowly about 0 have a mean too, but then they vary less than is stated.
    varies_as_stated = stated / _SAME_VARIANCE < found < _SAME_VARIANCE * stated
    if square > _GROSS_OFFSET * stated or (square > _LEAST_OFFSET * stated and varies_as_stated):
        raise ValueError(
            f"The samples of piece {piece.number} have a mean of length {np.sqrt(square):.3g}, and a stream "
            "is not centred for you. Yield (samples, covariance, mean), with a mean of 0 if that is right."
        )
