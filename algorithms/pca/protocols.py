"""The protocols `warm_start` and `spare`, which wrap any PCA rule. All their work is timed and counted."""

import dataclasses
import functools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms.contract import Array, PCARule, Rule, Setup
from algorithms.kernels.jit import kernel
from algorithms.kernels.tally import take_tally, tally
from algorithms.linalg import dots, leading_rows, orthonormal, product, squared_lengths

_METHODS_OF_STATE = ("weights", "variances", "finished", "diagnostics", "code_path")
_SPANS = 8  # a basis serves for this fraction of the samples so far, or of the rule's memory


def with_protocols(rule: Rule) -> Any:
    """What is to be started, fed and read out for a rule: itself, unless it asks for a protocol."""
    if not isinstance(rule, PCARule):
        return rule
    wrapped: Any = _WarmStart(rule, rule.warm_samples) if rule.warm_samples else rule
    if not rule.spare_rows:
        return wrapped
    return (_Spare if rule.ordered else SpareOfSubspace)(wrapped, rule.spare_rows)


def _plus(flops: Any, more: float) -> float:
    """A rule's count is None if it has none."""
    return math.nan if flops is None else flops + more


@dataclass
class _Wrapped:
    """The state of the rule within, and the protocol's own."""

    inner: Any


class _Wrapper:
    """It passes on to the rule all that it does not define."""

    def __init__(self, rule: Any, size: int) -> None:
        self._rule, self._size = rule, size

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._rule, name)
        return (lambda state: found(state.inner)) if name in _METHODS_OF_STATE else found

    def advance(self, state: Any, *arrays: Array) -> float | None:
        return self._rule.advance(state.inner, *arrays)

    def flush(self, state: Any) -> float | None:
        return self._rule.flush(state.inner)


@dataclass
class _WarmState(_Wrapped):
    setup: Setup
    missing: int
    held: list[Array] = field(default_factory=list)


class _WarmStart(_Wrapper):
    """Holds the first samples back, and then starts the rule afresh from their exact PCA."""

    takes_row_numbers = False  # its sweeps would no longer be the epochs

    def start(self, setup: Setup) -> _WarmState:
        if setup.frozen:
            raise ValueError("A fit that began with a warm start cannot grow. Drop warm_start.")
        cold = self._rule.start(dataclasses.replace(setup, weights=setup.weights.copy()))  # to read out
        return _WarmState(cold, setup, self._size)

    def advance(self, state: _WarmState, X: Array) -> float | None:  # type: ignore[override]
        if not state.missing:
            return self._rule.advance(state.inner, X)
        first, rest = X[: state.missing].copy(), X[state.missing :]
        state.held.append(first)
        state.missing -= len(first)
        flops = 0.0 if state.missing else self._restart(state)
        return _plus(self._rule.advance(state.inner, rest), flops) if len(rest) else flops

    def flush(self, state: _WarmState) -> float | None:
        return self._restart(state) if state.held else self._rule.flush(state.inner)

    def finished(self, state: _WarmState) -> bool:
        return not state.missing and self._rule.finished(state.inner)

    def _restart(self, state: _WarmState) -> float:
        X, setup = np.concatenate(state.held), state.setup
        W, variances, flops = _exact_pca(X, len(setup.weights))
        epochs = setup.epochs and setup.epochs - len(X) / setup.samples
        known: dict[str, Any] = {"seen": len(X), "variances": variances} if variances.any() else {}
        state.inner = self._rule.start(dataclasses.replace(setup, weights=W, epochs=epochs, **known))
        state.held, state.missing = [], 0
        return flops


@kernel
def _exact_pca(X: Array, m: int) -> tuple[Array, Array, float]:
    """The components, the mean square along each, and the flops."""
    take_tally()
    rows = leading_rows(X[:0], X, m)
    return orthonormal(rows), squared_lengths(rows)[:, 0] / len(X), take_tally() + m


@functools.lru_cache(maxsize=1)
def _random_rows(seed: int, rows: int, n: int) -> Array:
    """Like the first weights, they are drawn once for all the rules that share a seed."""
    return np.random.default_rng([seed, rows]).standard_normal((rows, n))


@dataclass
class _SpareState(_Wrapped):
    m: int


class _Spare(_Wrapper):
    """Gives the rule further rows, as far as the inputs allow, and reads out the first m."""

    def start(self, setup: Setup) -> _SpareState:
        m, n = setup.weights.shape
        weights = np.concatenate([setup.weights, _random_rows(setup.seed, max(min(self._size, n - m), 0), n)])
        if len(weights) > m:
            weights[m:] = orthonormal(weights)[m:]
        return _SpareState(self._rule.start(dataclasses.replace(setup, weights=weights)), m)

    def weights(self, state: Any) -> Array:
        return self._rule.weights(state.inner)[: state.m]

    def variances(self, state: Any) -> Array | None:
        found = self._rule.variances(state.inner)
        return None if found is None else found[: state.m]


@dataclass
class RankedState(_SpareState):
    basis: Array
    products: Array
    """The sum of y yᵀ for the outputs of `basis`, with forgetting."""
    left: int
    """The samples for which the basis still serves."""
    seen: int = 0


class SpareOfSubspace(_Spare):
    """The rows of such a rule come in no order, so this finds the m strongest directions within their span.

    It sums y yᵀ in a recent basis of the span, and weighs each sample by about its t.
    """

    def start(self, setup: Setup) -> RankedState:
        state = super().start(setup)
        basis = orthonormal(np.array(self._rule.weights(state.inner), np.float64))
        first = self._rule.warm_samples or len(basis)
        return RankedState(state.inner, state.m, basis, np.zeros((len(basis), len(basis))), first)

    def advance(self, state: RankedState, *arrays: Array) -> float:
        flops, first = 0.0, 0
        while first < len(arrays[0]):
            piece = [each[first : first + state.left] for each in arrays]
            flops += _plus(self._rule.advance(state.inner, *piece), 0.0)
            flops += _add_products(state.products, state.basis, piece[0].copy())
            count = len(piece[0])
            first, state.seen, state.left = first + count, state.seen + count, state.left - count
            if not state.left:
                flops += self._renew(state)
        return flops

    def _renew(self, state: RankedState) -> float:
        memory = min(state.seen, getattr(self._rule, "memory", None) or math.inf)
        state.left = max(int(memory) // _SPANS, len(state.basis))
        state.basis, state.products, flops = self._moved(state, memory / (memory + state.left))
        return flops

    def _moved(self, state: RankedState, kept: float) -> tuple[Array, Array, float]:
        W = np.array(self._rule.weights(state.inner), np.float64, order="C")
        return _in_basis_of(W, state.basis, state.products, kept)

    def weights(self, state: RankedState) -> Array:
        if not state.seen:
            return super().weights(state)
        basis, products, _ = self._moved(state, 1.0)
        return product(orthonormal(leading_rows(products[:0], products, state.m)), basis)

    def variances(self, state: RankedState) -> None:
        return None


@kernel
def _add_products(products: Array, basis: Array, X: Array) -> float:
    take_tally()
    for y in dots(X, basis):
        for i in range(len(y)):
            for j in range(len(y)):
                products[i, j] += y[i] * y[j]
    return take_tally() + 2 * len(X) * products.size


@kernel
def _in_basis_of(W: Array, basis: Array, products: Array, kept: float) -> tuple[Array, Array, float]:
    """An orthonormal basis of W's span, that share of the products as they are in it, and the flops."""
    take_tally()
    new = orthonormal(W)
    turn = dots(new, basis)
    tally(products.size)
    return new, kept * dots(product(turn, products), turn), take_tally()
