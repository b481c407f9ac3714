"""Fitting principal components."""

import dataclasses
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.parameters import Parameter, checked
from algorithms.registry import rules
from harness.families.fitting import Fit, checked_seed, finite_array, learn
from harness.families.pca import errors as pca_errors
from harness.families.pca.problem import PCAProblem
from harness.families.pca.task import PCATask, is_ordered
from harness.measuring.rows import Rows, numeric

_EPOCHS_A_COMPONENT = 15
"""Where the number of components is not known beforehand, the default budget grows with those found."""


@dataclass(frozen=True, eq=False)
class PCAFit(Fit):
    """`components` has rows of unit length, and `eigenvalues` the data's variance along each."""

    components: Array
    eigenvalues: Array
    mean: Array
    _rule: Rule = dataclasses.field(repr=False)
    _center: bool = dataclasses.field(repr=False)

    def grow(self, X: Any, components: float, **options: Any) -> "PCAFit":
        """A fit with more components, these staying bit for bit the same. The options are `fit`'s."""
        if not getattr(self._rule, "grows", False):
            able = ", ".join(name for name, rule in rules.items() if getattr(rule, "grows", False))
            raise ValueError(f"{self._rule.name} cannot add components to a finished fit. These can: {able}.")
        rule = _explaining(self._rule, None) if hasattr(self._rule, "variance") else self._rule
        return fit_pca(rule, X, self.weights, components=components, **{"center": self._center, **options})


def _explaining(rule: Rule, share: float | None) -> Rule:
    """The rule, set to add components until they explain that share of the variance."""
    if "variance" not in rule.parameters():
        able = ", ".join(name for name, other in rules.items() if "variance" in other.parameters())
        raise ValueError(f"{rule.name} needs a whole number of components. These can take a share: {able}.")
    return dataclasses.replace(rule, variance=share)  # type: ignore[call-arg]


def fit_pca(
    rule: Rule,
    X: Any,
    kept: Array | None = None,
    *,
    components: float | None = None,
    epochs: float | None = None,
    seed: int = 0,
    init: Any = None,
    shuffle: bool = True,
    center: bool = True,
) -> PCAFit:
    """Fit components to X, after the finished ones in `kept`."""
    center, shuffle = (
        checked(name, flag, bool, Parameter(True))
        for name, flag in (("center", center), ("shuffle", shuffle))
    )
    data = Rows(numeric(X, "X")).normalise(center, False, getattr(X, "columns", None))
    if isinstance(components, numbers.Real) and 0 < components < 1:
        rule, components = _explaining(rule, float(components)), None
    is_open_ended = getattr(rule, "variance", None) is not None
    if components is None and init is not None:
        components = len(np.atleast_2d(init))
    elif components is None:
        components = min(data.width, data.count if is_open_ended else 5)
    task = PCATask(data, checked("components", components, int, Parameter(5, least=1)), shuffle)
    seed, shape = checked_seed(seed), (task.components, data.width)
    initial = task.initial(seed) if init is None else finite_array(init, "init", shape)
    if not initial.any(axis=1).all():
        raise ValueError("init has a row of zeros, from which no rule can learn.")
    if kept is not None:
        if kept.shape[1] != data.width or len(kept) > task.components:
            raise ValueError(
                f"A fit of {len(kept)} × {kept.shape[1]} cannot grow to {shape[0]} × {shape[1]}."
            )
        initial, task.frozen = np.vstack([kept, initial[len(kept) :]]), len(kept)
    basics, _ = learn(rule, task, PCAProblem.epochs if epochs is None else epochs, seed, initial)
    W = basics.weights
    if is_open_ended:
        budget = PCAProblem.epochs
        while epochs is None and budget < _EPOCHS_A_COMPONENT * basics.weights.any(axis=1).sum():
            basics, _ = learn(rule, task, budget := 2 * budget, seed, initial)
        W = basics.weights[basics.weights.any(axis=1)]
        if len(W) < task.components:
            _check_share(W, data, rule)
    vectors, values = _eigenpairs(W, data, is_ordered(rule))
    return PCAFit(
        **vars(basics) | {"weights": W},
        components=vectors,
        eigenvalues=values,
        mean=data.mean,
        _rule=rule,
        _center=center,
    )


def _check_share(W: Array, data: Rows, rule: Any) -> None:
    """Refuse to pass off too few components as enough."""
    total = sum(np.vdot(piece, piece) for piece in map(data.read, data.spans())) / data.count
    explained = _eigenpairs(W, data, ordered=False)[1].sum()
    if explained < (rule.variance - 1e-3) * total:
        raise ValueError(
            f"The budget ended with {len(W)} components, which explain {explained / total:.1%} of the "
            f"variance and not {rule.variance:.1%}. Give more epochs."
        )


def _eigenpairs(W: Array, data: Rows, ordered: bool) -> tuple[Array, Array]:
    """The rows at unit length, or the Ritz vectors of their span, and the variance along each."""
    lengths = np.sqrt(pca_errors.squares(W))[:, None]
    basis = W / np.where(lengths > 0, lengths, 1) if ordered else pca_errors.orthonormal(W)
    covariance, columns = np.zeros((len(W), len(W))), np.ascontiguousarray(basis.T)
    for span in data.spans(256 << 10):
        outputs = data.read(span) @ columns
        covariance += outputs.T @ outputs
    covariance /= data.count
    if ordered:
        return basis, covariance.diagonal().copy()
    values, vectors = pca_errors.ritz(basis, covariance)
    return vectors, values
