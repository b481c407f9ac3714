"""scikit-learn's multi-layer perceptron, trained by SciPy's L-BFGS-B from the same weights as every rule."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from algorithms.baselines.scipy_minimize import minimise
from algorithms.contract import Array, NetworkSolver, Training
from algorithms.networks.model import Network
from algorithms.parameters import param
from algorithms.registry import register


class _Packing:
    """scikit-learn's vector of weights: every matrix as inputs×outputs, then every bias.

    For two classes it has one logistic output, which is the difference of the two softmax outputs.
    """

    def __init__(self, network: Network, w: Array) -> None:
        layers: list[Any] = network.layers(np.arange(network.size))  # type: ignore[arg-type]
        parts = [W.T for W, _ in layers] + [b for _, b in layers]
        decays = [network.weight_decay] * len(layers) + [0.0] * len(layers)
        self._offset, self._sign = np.zeros(network.size), np.ones(network.size)
        self._places, starts, size = np.empty(network.size, np.intp), [], 0
        for i, part in enumerate(parts):
            start = w[part]
            if network.classify and network.sizes[-1] == 2 and i % len(layers) == len(layers) - 1:
                # The outputs' mean changes no prediction. It stays as it began, unless it would be penalised.
                self._offset[part] = 0.0 if decays[i] else start.mean(axis=-1, keepdims=True)
                self._sign[part], start, decays[i] = (-0.5, 0.5), np.diff(start), decays[i] / 2
            self._places[part] = size + np.arange(start.size).reshape(start.shape)
            starts.append(start.ravel())
            size += start.size
        self.start = np.concatenate(starts)
        self.decay = np.repeat(decays, list(map(len, starts)))
        """The weight decay of each entry."""

    def unpack(self, packed: Array) -> Array:
        """The network's own flat weights."""
        return self._offset + self._sign * packed[self._places]


class _Solved(Exception):
    pass


class _LossInterceptor:
    """Hands over the estimator's loss and gradient, at the moment when its `fit` first asks for them.

    `fit` itself would give SciPy no callback, and leave it to stop early on its default `ftol`.
    """

    take_over: Callable[[Callable[[Array], tuple[float, Array]]], None]
    classes: int

    def _validate_input(self, X: Array, y: Array, *arguments: Any, **options: Any) -> tuple[Array, Array]:
        X, targets = super()._validate_input(X, y, *arguments, **options)  # type: ignore[misc]
        if binarizer := getattr(self, "_label_binarizer", None):  # a class with no rows still has its output
            targets = binarizer.fit(np.arange(self.classes)).transform(y).astype(bool)
        return X, targets

    def _loss_grad_lbfgs(self, _: Array, *arguments: Any) -> None:
        loss_and_gradient = super()._loss_grad_lbfgs  # type: ignore[misc]
        self.take_over(lambda packed: loss_and_gradient(packed, *arguments))
        raise _Solved


@functools.cache
def _estimator(classify: bool) -> type:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    return type("HarnessedMLP", (_LossInterceptor, MLPClassifier if classify else MLPRegressor), {})


@register("sklearn_lbfgs")
class SklearnLBFGS(NetworkSolver):
    """scikit-learn's MLPRegressor or MLPClassifier with its L-BFGS solver."""

    baseline = True
    requires = ("sklearn.neural_network",)

    iterations: int | None = param(None, "scikit-learn's max_iter; by default only the budget", least=1)
    tolerance: float = param(0.0, "scikit-learn's tol, on the largest entry of the gradient", least=0)

    def solve(self, training: Training, w: Array, report: Callable[[Array], None]) -> None:
        network, X, T = training.network, training.X, training.T
        outputs = network.sizes[-1]
        if network.classify and outputs == 1:
            return  # with one class the loss is zero everywhere
        packing = _Packing(network, w)
        scale = 1 if network.classify else outputs  # it averages squared errors over the outputs too

        def take_over(loss_and_gradient: Callable[[Array], tuple[float, Array]]) -> None:
            def objective(packed: Array) -> tuple[float, Array]:
                training.count_pass()
                loss, gradient = loss_and_gradient(packed)
                if not network.weight_decay:
                    return scale * loss, gradient
                pull = packing.decay * packed
                return scale * loss + pull @ packed / 2, gradient + pull

            def report_packed(packed: Array) -> None:
                report(packing.unpack(packed))

            minimise("L-BFGS-B", objective, packing.start, report_packed, self.iterations, self.tolerance)

        model = _estimator(network.classify)(
            hidden_layer_sizes=network.sizes[1:-1],
            activation=network.activation,
            solver="lbfgs",
            alpha=0.0,
            random_state=0,
        )
        model.take_over, model.classes = take_over, outputs
        with contextlib.suppress(_Solved):
            model.fit(X, T.argmax(axis=1) if network.classify else T[:, 0] if outputs == 1 else T)
