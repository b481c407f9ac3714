"""The network rules beside JAX, scikit-learn and paramz.

Every side starts from the same weights and takes the rows in the same order.
"""

import bisect
import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

import harness
from algorithms import Array
from algorithms.networks.model import Network
from benchmarks.peers.timing import Comparison, Target, seconds

SGD_JAX = Target("sgd, batch size 1", "JAX", mean=2.5, least=1.5)
SGD_SKLEARN = Target("sgd, batch size 1", "scikit-learn", least=100)
GRADIENT_JAX = Target("scg, lbfgs, adam", "JAX's loss and gradient", mean=2, least=1)
SCG_PARAMZ = Target("scg", "paramz", mean=5)
TIME_TO_LOSS = Target("best optimiser, time to a loss", "MLPRegressor's L-BFGS", least=3)

Layers = list[tuple[Any, Any]]
_RATE = 0.002
_JAX_ACTIVATIONS = {"tanh": jnp.tanh, "relu": jax.nn.relu, "logistic": jax.nn.sigmoid}
_PER_SAMPLE = [(1, 4, 1), (10, 16, 1), (100, 128, 1), (3, 7, 2), (20, 32, 32, 1), (64, 32, 10), (30, 61, 1)]
_PER_GRADIENT: list[tuple[tuple[int, ...], int]] = [
    *(((1, 4, 1), 10), ((10, 16, 1), 442), ((100, 128, 1), 2000), ((10, 16, 1), 10), ((1, 10, 1), 1000)),
    *(((64, 32, 10), 1797), ((20, 32, 32, 1), 5000), ((10, 16, 1), 20_000), ((784, 128, 10), 1000)),
]


@dataclass
class NetworkCase:
    """Data and starting weights. The peers get each layer as (Wᵀ, b), which is the faster form for them."""

    name: str
    network: Network
    X: Array
    T: Array

    @classmethod
    def synthetic(cls, sizes: tuple[int, ...], rows: int, classify: bool = False) -> "NetworkCase":
        """The noisy outputs of a larger teacher, so that no optimiser finishes early."""
        rng, teacher = np.random.default_rng(1), Network((sizes[0], 32, sizes[-1]), False)
        X = rng.standard_normal((rows, sizes[0]))
        T = teacher.outputs(2 * teacher.initial(rng, None), X) + 0.3 * rng.standard_normal((rows, sizes[-1]))
        T = np.eye(sizes[-1])[T.argmax(axis=1)] if classify else scale(T)
        return cls(f"{'-'.join(map(str, sizes))}, {rows:,} rows", Network(sizes, classify), X, T)

    def with_activation(self, name: str) -> "NetworkCase":
        return dataclasses.replace(self, network=dataclasses.replace(self.network, activation=name))

    def in_float32(self) -> "NetworkCase":
        network = dataclasses.replace(self.network, precision="float32")
        return NetworkCase(self.name, network, self.X.astype(np.float32), self.T.astype(np.float32))

    @functools.cached_property
    def start(self) -> Layers:
        return self.network.layers(self.network.initial(np.random.default_rng(0), None))

    def fitter(self, spec: str, epochs: int) -> Callable[[], Any]:
        """Our side: a call of `harness.fit`."""
        y, task = (
            (self.T.argmax(axis=1), "classification") if self.network.classify else (self.T, "regression")
        )
        options = {"hidden": self.network.sizes[1:-1], "task": task, "shuffle": False, "standardize": False}
        options |= {"activation": self.network.activation, "precision": self.network.precision}
        return functools.partial(harness.fit, spec, self.X, y, epochs=epochs, init=self.start, **options)

    def repeats(self, flops: float) -> int:
        """The gradients over all rows that make so many flops, allowing for tanh and for overheads."""
        cost = self.network.flops(len(self.X)) + len(self.X) * (60 * sum(self.network.sizes[1:-1]) + 200)
        return max(2, round(flops / cost))


def transposed(layers: Layers) -> Layers:
    return [(np.array(W).T.copy(), np.array(b)) for W, b in layers]


def check(ours: Layers, theirs: Layers, tolerance: float = 1e-9) -> None:
    """Raise unless our (W, b) and their (Wᵀ, b) agree."""
    for mine, other in zip(itertools.chain(*ours), itertools.chain(*transposed(theirs)), strict=True):
        assert_allclose(mine, other, rtol=0, atol=tolerance)


def jax_loss(layers: Layers, X: Any, T: Any, network: Network) -> Any:
    for W, b in layers[:-1]:
        X = _JAX_ACTIVATIONS[network.activation](X @ W + b)
    Y = X @ layers[-1][0] + layers[-1][1]
    return -jnp.sum(T * jax.nn.log_softmax(Y)) if network.classify else jnp.sum((Y - T) ** 2) / 2


def jax_descent(case: NetworkCase, epochs: int, per_sample: bool, unroll: int = 1) -> Callable[[], Any]:
    """Gradient descent with the whole loop compiled: the least that can be wrapped round a gradient."""

    def step(layers: Layers, data: tuple[Any, Any]) -> tuple[Layers, Any]:
        loss, gradient = jax.value_and_grad(jax_loss)(layers, *data, case.network)
        rate = _RATE if per_sample else _RATE / len(case.X)
        return jax.tree.map(lambda w, g: w - rate * g, layers, gradient), None if per_sample else loss

    @jax.jit
    def train(layers: Layers, data: tuple[Any, Any]) -> Any:
        def epoch(layers: Layers, _: None) -> Any:
            return lax.scan(step, layers, data, unroll=unroll) if per_sample else step(layers, data)

        return lax.scan(epoch, layers, length=epochs)

    arguments = jax.device_put((transposed(case.start), (case.X, case.T)))
    return lambda: jax.block_until_ready(train(*arguments))[0]


def fastest(forms: list[Callable[[], Any]]) -> Callable[[], Any]:
    """The quickest of several ways to do the same work. The first call of each compiles it."""
    return min(forms, key=lambda form: min(seconds(form) for _ in range(3)))


def sklearn_fitter(case: NetworkCase, **options: Any) -> Callable[[], Any]:
    class Started(MLPRegressor):
        def _initialize(self, *arguments: Any) -> None:
            super()._initialize(*arguments)
            self.coefs_, self.intercepts_ = map(list, zip(*transposed(case.start), strict=True))

    def fit() -> Any:
        model = Started(
            hidden_layer_sizes=case.network.sizes[1:-1], activation="tanh", alpha=0, tol=0, **options
        )
        with warnings.catch_warnings(action="ignore"):
            return model.fit(case.X, case.T)

    return fit


def per_sample(quick: bool) -> Iterator[Comparison]:
    for sizes in _PER_SAMPLE[: 3 if quick else None]:
        case = NetworkCase.synthetic(sizes, 2000, classify=sizes[-1] == 10)
        spec, epochs = f"sgd[rate={_RATE}]", case.repeats(5e8)
        ours, theirs, samples = (
            case.fitter(spec, epochs),
            fastest([jax_descent(case, epochs, True, unroll) for unroll in (1, 4)]),
            epochs * len(case.X),
        )
        check(ours().weights, theirs(), 1e-7)
        yield Comparison(SGD_JAX, case.name, ours, theirs, "sample", samples, samples)
        if sizes == (10, 16, 1):
            plain = {"batch_size": 1, "momentum": 0, "shuffle": False, "max_iter": 1}
            theirs = sklearn_fitter(case, solver="sgd", learning_rate_init=_RATE, **plain)
            model = theirs()
            check(case.fitter(spec, 1)().weights, list(zip(model.coefs_, model.intercepts_, strict=True)))
            yield Comparison(SGD_SKLEARN, case.name, ours, theirs, "sample", samples, len(case.X))


def per_gradient(quick: bool) -> Iterator[Comparison]:
    """Our whole optimisers, their own arithmetic included, against little more than JAX's gradient."""
    for sizes, rows in _PER_GRADIENT[: 3 if quick else None]:
        case = NetworkCase.synthetic(sizes, rows, classify=sizes[-1] == 10)
        count = max(case.repeats(1.5e9), 15)
        descent = functools.cache(functools.partial(jax_descent, case, per_sample=False))
        check(case.fitter(f"sgd[rate={_RATE},batch_size={rows}]", count)().weights, descent(count)())
        for spec in ("scg", "lbfgs", f"adam[batch_size={rows}]"):
            ours, name = case.fitter(spec, count), spec.partition("[")[0]
            spent = ours().samples // rows  # fewer, where it finishes early
            theirs = descent(spent)
            theirs()
            yield Comparison(GRADIENT_JAX, f"{name}, {case.name}", ours, theirs, "gradient", spent, spent)


def activations(quick: bool) -> Iterator[Comparison]:
    """Descent with each other activation, beside the same in JAX and beside our own tanh."""
    count = 2 if quick else None
    samples = [(sizes, 2000, True) for sizes in _PER_SAMPLE[:count]]
    for sizes, rows, is_per_sample in samples + [(*each, False) for each in _PER_GRADIENT[:count]]:
        tanh = NetworkCase.synthetic(sizes, rows, classify=sizes[-1] == 10)
        spec = f"sgd[rate={_RATE},batch_size={1 if is_per_sample else rows}]"
        epochs = max(tanh.repeats(5e8), 15)
        unit, work = ("sample", epochs * rows) if is_per_sample else ("gradient", epochs)
        for name in ("relu", "logistic"):
            case = tanh.with_activation(name)
            ours, unrolls = case.fitter(spec, epochs), (1, 4) if is_per_sample else (1,)
            theirs = fastest([jax_descent(case, epochs, is_per_sample, unroll) for unroll in unrolls])
            check(ours().weights, theirs(), 1e-7)
            what = f"{name} units"
            yield Comparison(Target(what, "JAX", mean=1.5), case.name, ours, theirs, unit, work, work)
            own = tanh.fitter(spec, epochs)
            yield Comparison(Target(what, "tanh units", mean=1), case.name, ours, own, unit, work, work)


def numpy_objective(case: NetworkCase) -> tuple[Callable[[Array], float], Callable[[Array], Array]]:
    """The loss and the gradient of one hidden layer, apart, as paramz takes them."""
    X, T, (n, hidden, outputs) = case.X, case.T, case.network.sizes

    def forward(w: Array) -> tuple[Array, Array, Array]:
        cut = (n + 1) * hidden
        Z = np.tanh(X @ w[hidden:cut].reshape(n, hidden) + w[:hidden])
        V = w[cut:-outputs].reshape(outputs, hidden)
        return Z, V, Z @ V.T + w[-outputs:] - T

    def loss(w: Array) -> float:
        errors = forward(w)[2]
        return float(np.vdot(errors, errors)) / 2

    def gradient(w: Array) -> Array:
        Z, V, errors = forward(w)
        D = np.dot(errors, V) * (1 - Z * Z)
        return np.concatenate([D.sum(axis=0), (X.T @ D).ravel(), (errors.T @ Z).ravel(), errors.sum(axis=0)])

    return loss, gradient


def per_iteration(quick: bool) -> Iterator[Comparison]:
    from paramz.optimization.scg import SCG

    shapes = [
        ((1, 4, 1), 10, 500),
        ((10, 16, 1), 442, 300),
        ((20, 32, 1), 5000, 40),
        ((100, 128, 1), 2000, 20),
    ]
    for sizes, rows, iterations in shapes[:2] if quick else shapes:
        case = NetworkCase.synthetic(sizes, rows)
        (loss, gradient), w = numpy_objective(case), case.network.flatten(case.start)
        assert_allclose(gradient(w), case.network.objective(case.X, case.T)(w)[1], atol=1e-8)
        ours = case.fitter(f"scg[iterations={iterations}]", 2 * iterations + 1)
        theirs = functools.partial(SCG, loss, gradient, w, maxiters=iterations, xtol=0, ftol=0, gtol=0)
        fit, losses = ours(), theirs()[1]
        # The two differ in how λ changes, so they need only have fallen about as far.
        assert_allclose(losses[0] - fit.loss * rows, losses[0] - losses[-1], rtol=0.1)
        work = fit.diagnostics["iterations"], len(losses) - 1
        yield Comparison(SCG_PARAMZ, case.name, ours, theirs, "iteration", *work)


def fewest_epochs(case: NetworkCase, spec: str, loss: float) -> int | None:
    """The least budget, to within a tenth, at which the fit's loss is no higher. None past 1,000."""
    budgets = np.unique(np.geomspace(20, 1000, 42).astype(int)).tolist()
    at = bisect.bisect_left(budgets, True, key=lambda epochs: case.fitter(spec, epochs)().loss <= loss)
    return budgets[at] if at < len(budgets) else None


def time_to_loss(quick: bool) -> Iterator[Comparison]:
    X, y = datasets.load_diabetes(return_X_y=True)
    cases = [NetworkCase("diabetes, 10-16-1", Network((10, 16, 1), False), scale(X), scale(y[:, None]))]
    cases += (
        [] if quick else [NetworkCase.synthetic((1, 10, 1), 200), NetworkCase.synthetic((20, 32, 1), 5000)]
    )
    for case in cases:
        theirs = sklearn_fitter(case, solver="lbfgs", max_iter=200)
        model = theirs()
        loss = np.mean((model.predict(case.X) - case.T[:, 0]) ** 2) / 2
        budgets = {spec: fewest_epochs(case, spec, loss) for spec in ("lbfgs", "scg")}
        fitters = [case.fitter(spec, epochs) for spec, epochs in budgets.items() if epochs]
        if not fitters:
            raise AssertionError(f"On {case.name}, no optimiser reached scikit-learn's loss of {loss:.4g}.")
        ours = fastest(fitters)
        yield Comparison(TIME_TO_LOSS, f"{ours().algorithm}, {case.name}", ours, theirs, "fit")


def comparisons(quick: bool) -> Iterator[Comparison]:
    """All the comparisons of network rules."""
    for group in (per_sample, per_gradient, activations, per_iteration, time_to_loss):
        yield from group(quick)
