"""scikit-learn's multi-layer perceptron, trained by SciPy's L-BFGS-B from the same weights as every rule."""

import contextlib
import functools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, NetworkRule, Setup
from algorithms.parameters import param
from algorithms.registry import register


@dataclass
class _Run:
    setup: Setup
    layers: list[tuple[Array, Array]]
    """In scikit-learn's form: W is inputs×outputs, and two classes have one logistic output."""
    logistic: bool
    evaluations: int = 0


class _BudgetSpent(Exception):
    pass


class _Harnessed:
    """Gives an estimator its starting weights, and holds it to its budget.

    SciPy looks at `max_fun` only between iterations, so it alone would overspend. A run that is stopped in
    a line search keeps the best point that it has seen.
    """

    run: _Run
    coefs_: list[Array]
    intercepts_: list[Array]
    best: tuple[float, Array | None] = (np.inf, None)

    def _validate_input(self, X: Array, y: Array, *arguments: Any, **options: Any) -> tuple[Array, Array]:
        X, targets = super()._validate_input(X, y, *arguments, **options)  # type: ignore[misc]
        if binarizer := getattr(self, "_label_binarizer", None):  # a class with no rows still has its output
            targets = binarizer.fit(np.arange(max(len(self.run.layers[-1][1]), 2))).transform(y).astype(bool)
        return X, targets

    def _initialize(self, *arguments: Any) -> None:
        super()._initialize(*arguments)  # type: ignore[misc]
        self.coefs_, self.intercepts_ = map(list, zip(*self.run.layers, strict=True))

    def _loss_grad_lbfgs(self, packed: Array, *arguments: Any) -> tuple[float, Array]:
        if self.run.evaluations + 1 > (self.run.setup.epochs or 0):
            raise _BudgetSpent
        self.run.evaluations += 1
        loss, gradient = super()._loss_grad_lbfgs(packed, *arguments)  # type: ignore[misc]
        if loss < self.best[0]:
            self.best = loss, packed.copy()
        return loss, gradient


@functools.cache
def _estimator(classify: bool) -> type:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    return type("HarnessedMLP", (_Harnessed, MLPClassifier if classify else MLPRegressor), {})


@register("sklearn_lbfgs")
class SklearnLBFGS(NetworkRule):
    """scikit-learn's MLPRegressor or MLPClassifier with its L-BFGS solver."""

    one_shot = True
    baseline = True
    requires = ("sklearn.neural_network",)

    iterations: int | None = param(None, "scikit-learn's max_iter; by default only the budget", least=1)
    tolerance: float = param(0.0, "scikit-learn's tol, on the largest entry of the gradient", least=0)

    def start(self, setup: Setup) -> _Run:
        if setup.network is None or setup.epochs is None:
            raise ValueError("sklearn_lbfgs needs a network, and a budget in epochs.")
        layers = [(W.T, b) for W, b in setup.network.layers(setup.weights)]
        logistic = setup.network.classify and setup.network.sizes[-1] == 2
        if logistic:  # a softmax of two outputs is the logistic function of their difference
            layers[-1] = np.diff(layers[-1][0]), np.diff(layers[-1][1])
        return _Run(setup, layers, logistic)

    def advance(self, state: _Run, X: Array, T: Array) -> None:
        network = state.setup.network
        assert network
        if network.classify and T.shape[1] == 1:
            return  # with one class the loss is zero everywhere
        limit = 2**31 - 1
        model = _estimator(network.classify)(
            hidden_layer_sizes=network.sizes[1:-1],
            activation="tanh",
            solver="lbfgs",
            alpha=0.0,
            tol=self.tolerance,
            max_iter=min(self.iterations or limit, limit),
            max_fun=limit,
            random_state=0,
        )
        model.run = state
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(_BudgetSpent):
            model.fit(X, T.argmax(axis=1) if network.classify else T)
        if model.best[1] is not None:
            model._unpack(model.best[1])
            state.layers = list(zip(model.coefs_, model.intercepts_, strict=True))

    def weights(self, state: _Run) -> Array:
        network, layers = state.setup.network, [(W.T, b) for W, b in state.layers]
        assert network
        if state.logistic:  # the mean of the two outputs has no effect, and stays as it started
            first = network.layers(state.setup.weights)[-1]
            W, b = (
                old.mean(axis=0) + np.concatenate([-new, new]) / 2
                for old, new in zip(first, layers[-1], strict=True)
            )
            layers[-1] = W, b
        return network.flatten(layers)

    def passes(self, state: _Run) -> float:
        return state.evaluations
