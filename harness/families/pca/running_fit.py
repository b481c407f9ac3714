"""A PCA rule's fit to rows that come in batches, centred as they come."""

import contextlib
import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, PCARule, Rule, Setup
from algorithms.kernels.jit import kernel
from algorithms.kernels.simd import LANES
from algorithms.linalg import dots, orthonormal
from algorithms.pca.protocols import RankedState, SpareOfSubspace, with_protocols
from harness.families.fitting import DivergedError
from harness.families.pca.errors import ritz, with_positive_peaks
from harness.families.pca.task import random_basis

_EPOCH = 100  # rows, for a rule that works in sweeps. They are few, so that each unit soon has a turn
_CHUNK_VALUES = 1 << 15  # those centred at once, so that they are still in the cache for the rule
_FIRST_ROWS = 256  # a rule's rows move too fast in these for a summary to follow
_BLOWN_UP = 1e6  # weights tend to unit length, and none comes back from this


def dense_pieces(X: Any) -> Iterator[Array]:
    """The rows of an array or a CSR matrix, a few at a time."""
    step = max(_CHUNK_VALUES // X.shape[1], 1)
    for first in range(0, X.shape[0], step):
        rows = X[first : first + step]
        yield rows if isinstance(rows, np.ndarray) else rows.toarray()


@kernel(allocates=False)
def _centre(X: Array, seen: int, mean: Array, squares: Array) -> None:
    """Welford's update, in place: row t becomes √((t − 1)/t)·(x − the mean of the rows before it).

    The sum of the new rows' outer products is exactly the scatter about the mean of all the rows.
    """
    for i in range(len(X)):
        row, share = X[i], 1.0 / (seen + i + 1)
        gain = math.sqrt(1.0 - share)
        for j in range(len(row)):
            deviation = row[j] - mean[j]
            mean[j] += share * deviation
            row[j] = gain * deviation
            squares[j] += row[j] * row[j]


@dataclass(kw_only=True)
class _SummaryState(RankedState):
    first_rows: list[Array] | None
    """They wait to be measured in the basis that is learned from them."""
    counts: Array
    """What `products` would be for outputs of unit variance, up to the sample `counted`. Dividing by it
    makes up for forgetting, and for what is lost each time that the basis moves."""
    counted: int = 0


class _Summarised(SpareOfSubspace):
    """Keeps the covariance within the span of a rule that gives no variances."""

    def start(self, setup: Setup) -> _SummaryState:
        ranked = super().start(setup)
        ranked.left = max(ranked.left, _FIRST_ROWS)
        return _SummaryState(**vars(ranked), first_rows=[], counts=np.zeros_like(ranked.products))

    def advance(self, state: Any, *arrays: Array) -> float:
        if state.first_rows is not None:
            state.first_rows.append(arrays[0][: state.left].copy())
        return super().advance(state, *arrays)

    def weights(self, state: Any) -> Array:
        return self._rule.weights(state.inner)

    def eigenpairs(self, state: _SummaryState) -> tuple[Array, Array]:
        """The variances along the rule's rows made orthonormal, or along their Ritz vectors, and those."""
        basis, products, counts = self._in_new_basis(state)
        values, axes = np.linalg.eigh(counts)
        inverse_root = axes / np.sqrt(np.maximum(values, 1)) @ axes.T
        covariance = inverse_root @ products @ inverse_root
        return (abs(covariance.diagonal()), basis) if self._rule.ordered else ritz(basis, covariance)

    def _moved(self, state: Any, kept: float) -> tuple[Array, Array, float]:
        basis, products, counts = self._in_new_basis(state)
        state.counts, state.counted, state.first_rows = kept * counts, state.seen, None
        return basis, kept * products, 0.0

    def _in_new_basis(self, state: _SummaryState) -> tuple[Array, Array, Array]:
        basis, products, _ = super()._moved(state, 1.0)
        counts = state.counts + (state.seen - state.counted) * np.eye(len(basis))
        if state.first_rows:
            outputs = dots(basis, np.concatenate(state.first_rows))
            return basis, dots(outputs, outputs), counts
        turn = dots(basis, state.basis)
        return basis, products, turn @ counts @ turn.T


class RunningFit:
    """A rule's state for m components of n columns, with the columns' means and sums of squares."""

    def __init__(self, rule: PCARule, m: int, n: int) -> None:
        self.rule, self.m, self.seen, self._lanes = rule, m, 0, LANES
        self._origin, self._mean, self._squares = np.zeros((3, n))
        self._found: tuple[Array, Array] | None = None
        self._learner = with_protocols(rule)
        self._state = self._learner.start(Setup(random_basis(0, m, n).copy(), _EPOCH))
        if not rule.ordered or self._learner.variances(self._state) is None:
            self._learner = _Summarised(self._learner, 0)
            self._state = self._learner.start(Setup(random_basis(0, m, n).copy(), _EPOCH))

    @property
    def mean(self) -> Array:
        return self._origin + self._mean

    @property
    def column_variances(self) -> Array:
        """With one degree of freedom taken for the mean."""
        return self._squares / max(self.seen - 1, 1)

    def learn(self, X: Any) -> None:
        """Feed the rule finite rows, which may be a CSR matrix."""
        if self._lanes != LANES:
            raise ValueError("This fit began on a processor with another vector width, so cannot go on here.")
        self._found, before = None, self.seen
        with np.errstate(all="ignore"):
            for rows in dense_pieces(X):
                self._feed(rows)
            if self.seen.bit_length() > before.bit_length():
                self._checked_weights(self._state)

    def _feed(self, X: Array) -> None:
        if not self.seen:  # measuring from the first row, which shows no variance, keeps an offset out
            self._origin, self.seen, X = np.array(X[0], np.float64), 1, X[1:]
        if len(X):
            rows = np.subtract(X, self._origin, order="C")
            _centre(rows, self.seen, self._mean, self._squares)
            self.seen += len(rows)
            self._learner.advance(self._state, rows)

    def eigenpairs(self) -> tuple[Array, Array]:
        """The variances, largest first, and orthonormal components, from every row so far."""
        if self._found is None:
            with np.errstate(all="ignore"):
                self._found = self._read_out(self._flushed())
        return self._found

    def _flushed(self) -> Any:
        """A state that has also learned from the rows that wait. Our own is left to go on as it was."""
        if type(self.rule).flush is Rule.flush and not self.rule.warm_samples:
            return self._state
        self._learner.flush(state := copy.deepcopy(self._state))
        return state

    def _read_out(self, state: Any) -> tuple[Array, Array]:
        W = self._checked_weights(state)
        if isinstance(self._learner, _Summarised):
            values, vectors = self._learner.eigenpairs(state)
        else:
            values, vectors = np.asarray(self._learner.variances(state), np.float64), orthonormal(W)
        order = np.argsort(-values, kind="stable")
        values, vectors, total = (
            values[order],
            with_positive_peaks(vectors[order]),
            self.column_variances.sum(),
        )
        # An estimate that favours recent rows can exceed all the variance that there is.
        return values * (total / values.sum() if values.sum() > total else 1.0), vectors

    def _checked_weights(self, state: Any) -> Array:
        W = np.array(self._learner.weights(state), np.float64, order="C")
        if not abs(W).max() < _BLOWN_UP:
            advice = " Try a smaller rate, or the default." if self.rule.steps else ""
            raise DivergedError(f"{self.rule.spec} diverged within {self.seen:,} rows.{advice}")
        return W

    def __getstate__(self) -> dict[str, Any]:
        """With its read-out, it can transform even where the rule cannot go on."""
        with contextlib.suppress(DivergedError):
            self.eigenpairs()
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may load arrays as read-only maps, so those that change are copied."""
        changing = {name: state[name] for name in ("_state", "_mean", "_squares")}
        vars(self).update(state | copy.deepcopy(changing))
