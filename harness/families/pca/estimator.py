"""Any PCA rule as a scikit-learn transformer."""

import sys
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from algorithms.contract import Array, PCARule
from algorithms.parameters import Parameter, checked
from algorithms.registry import rules
from algorithms.sources import is_own
from harness.families.fitting import one_rule
from harness.families.pca.running_fit import RunningFit, dense_pieces
from harness.measuring.rows import LARGEST_VALUE

_FLOATS = [np.float64, np.float32]
_LEAST_SCALE = np.finfo(np.float64).eps  # whitening's least divisor, as in scikit-learn


def _streaming_rule(spec: str | PCARule) -> PCARule:
    try:
        rule = one_rule(spec)
    except ValueError as error:
        if not str(error).startswith("There is no algorithm"):
            raise
        advice = "For a rule of your own, call harness.load_plugin first, or give an instance."
        raise ValueError(f"{error} {advice}") from None
    if not isinstance(rule, PCARule):
        raise ValueError(f"{rule.name} does not learn principal components. Choose a PCA rule, such as isvd.")
    if rule.one_shot or rule.needs_budget or getattr(rule, "variance", None) is not None:
        raise ValueError(f"{rule.spec} needs all the rows at once, or a budget. Use harness.fit, or isvd.")
    if rule.baseline:  # one that centres the rows again would lose the variance of a drifting mean
        raise ValueError(f"{rule.name} is a library's routine. Use the library's own class, or isvd.")
    return rule


class OnlinePCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal components by one pass of a rule, in memory that does not grow with the rows.

    `rule` is a spec or an instance. There are `n_components`, or one for each column if that is fewer or
    it is None. `whiten` scales the outputs to unit variance. The attributes mean what IncrementalPCA's do.
    """

    def __init__(
        self, n_components: int | None = 5, rule: str | PCARule = "isvd", *, whiten: bool = False
    ) -> None:
        self.n_components, self.rule, self.whiten = n_components, rule, whiten

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh, and learn from each row once, in order."""
        self.__dict__.pop("_running", None)
        self.partial_fit(X)._running.eigenpairs()  # so that divergence is raised here
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from further rows. How they are cut into batches makes no difference."""
        if self.__sklearn_is_fitted__():
            if self._begun_with != (self.n_components, self.rule):
                raise ValueError("n_components or rule has changed since the fit began. Call fit, or clone.")
            self._running.learn(self._rows(X))
            return self
        wanted = checked("n_components", self.n_components, int | None, Parameter(5, least=1))
        checked("whiten", self.whiten, bool, Parameter(False))
        rule, rows = _streaming_rule(self.rule), self._rows(X, reset=True)
        n = rows.shape[1]
        self._running: RunningFit = RunningFit(rule, min(wanted or n, n), n)
        self._begun_with: tuple[Any, ...] = self.n_components, self.rule
        self._running.learn(rows)
        return self

    def transform(self, X: Any) -> Array:
        """Each row's coordinates along the components."""
        components, mean, rows = self.components_, self.mean_, self._rows(X)
        if isinstance(rows, np.ndarray):
            return (rows - mean) @ components.T / self._scales()
        return (rows @ components.T - mean @ components.T) / self._scales()

    def inverse_transform(self, X: Any) -> Array:
        """The rows that have those coordinates."""
        m, coordinates = self.n_components_, check_array(X)
        if coordinates.shape[1] != m:
            raise ValueError(f"X must have a column for each of {m} components, not {coordinates.shape[1]}.")
        return coordinates * self._scales() @ self.components_ + self.mean_

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared distance of a row from its reconstruction. More components never lose."""
        components, mean, rows = self.components_, self.mean_, self._rows(X)
        total = 0.0
        for piece in dense_pieces(rows):
            centred = piece - mean
            total += np.square(centred - centred @ components.T @ components).sum()
        return -float(total) / rows.shape[0]

    @property
    def components_(self) -> Array:
        """Orthonormal rows, by falling variance. The largest entry of each is positive."""
        return self._fitted().eigenpairs()[1]

    @property
    def explained_variance_(self) -> Array:
        return self._fitted().eigenpairs()[0]

    @property
    def explained_variance_ratio_(self) -> Array:
        return self.explained_variance_ / (self._running.column_variances.sum() or 1.0)

    @property
    def singular_values_(self) -> Array:
        return np.sqrt(self.explained_variance_ * (self.n_samples_seen_ - 1))

    @property
    def mean_(self) -> Array:
        return self._fitted().mean

    @property
    def var_(self) -> Array:
        return self._fitted().column_variances * (1 - 1 / self.n_samples_seen_)

    @property
    def n_samples_seen_(self) -> int:
        return self._fitted().seen

    @property
    def n_components_(self) -> int:
        return self._fitted().m

    _n_features_out = n_components_

    def _fitted(self) -> RunningFit:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._running

    def _scales(self) -> Any:
        return np.maximum(np.sqrt(self.explained_variance_), _LEAST_SCALE) if self.whiten else 1.0

    def _rows(self, X: Any, reset: bool = False) -> Any:
        """A plain array is spared scikit-learn's validation, which takes longer than learning from it."""
        is_plain = type(X) is np.ndarray and X.dtype in _FLOATS and "feature_names_in_" not in vars(self)
        is_right = is_plain and X.ndim == 2 and X.size and (reset or X.shape[1] == self.n_features_in_)
        if is_right and float(np.einsum("ij,ij", X, X)) < LARGEST_VALUE**2:
            self.n_features_in_: int = X.shape[1]
            return X
        rows = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=_FLOATS)
        if max(float(rows.max()), -float(rows.min())) > LARGEST_VALUE:
            raise ValueError(f"X has values beyond {LARGEST_VALUE:g}, too large to square. Rescale it.")
        return rows

    def __sklearn_is_fitted__(self) -> bool:
        return "_running" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Before a fit it takes the plug-ins too, since a search may yet give it one of their rules."""
        is_built_in = self.__sklearn_is_fitted__() and is_own(type(self._running.rule).__module__)
        homes = [] if is_built_in else [sys.modules.get(rule.__module__) for rule in rules.values()]
        return {"_plugins": [getattr(home, "__plugin__", None) for home in homes]} | super().__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_plugins"})
