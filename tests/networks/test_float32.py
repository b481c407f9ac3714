"""In float32, rules learn what their formulas do in float64, to the rounding of the shorter type."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms import PerBatch, PerLayer, PerWeight, Setup, rules
from algorithms.general.loop import Loop
from algorithms.networks.model import gradient
from algorithms.optimisers.objective import Objective, evaluate
from harness.families.networks.last_pass import LastPass
from harness.families.networks.splits import Splits, examples
from harness.families.networks.task import NetworkTask
from tests.networks.textbook import SHAPES, batches, loss_and_gradient, problem, stream

pytestmark = pytest.mark.slow
WIDE = (203, 37, 5, 3)  # whose first layer's update is fused, with a part of a strip left over


def narrow(sizes, classify, rows, **options):
    """A case in float32, and the same numbers in float64."""
    network, w, X, T = problem(sizes, classify, rows, precision="float32", **options)
    arrays = w, X.astype(np.float32), T.astype(np.float32)
    return (network, *arrays), (network.in_float64, *(each.astype(float) for each in arrays))


def textbook_adam(network, w, X, T, size, epochs):
    m = v = 0
    for t, (x, target) in enumerate(batches(X, T, size, epochs), 1):
        g = loss_and_gradient(network, w, x, target)[1] / len(x)
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        w = w - 0.001 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-4)
    return w


@pytest.mark.parametrize("activation", ["tanh", "relu", "logistic"])
def test_gradient_is_the_textbook_one(activation):
    for sizes, classify in SHAPES:
        (network, w, X, T), exact = narrow(sizes, classify, 101, activation=activation, weight_decay=0.01)
        loss, expected = loss_and_gradient(*exact)
        assert_allclose(gradient(network.workspace(), w, X, T, g := np.empty_like(w)), loss, rtol=1e-5)
        assert_allclose(g, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("size", [7, 300])
def test_fused_adam_is_its_formula_however_the_rows_are_cut(precision, size):
    single, exact = narrow(WIDE, True, 310)
    case, options = single if precision == "float32" else exact, {"batch_size": size, "epsilon": 1e-4}
    found = stream("adam", *case, 2, **options)[0]
    assert found.dtype == precision
    assert_allclose(found, textbook_adam(*exact, size, 2), atol=100 * np.finfo(precision).eps)
    assert_array_equal(found, stream("adam", *case, 2, 5, **options)[0])


@pytest.mark.parametrize(("sizes", "classify"), [((5, 19, 1), False), ((4, 3, 19, 2, 11), True)])
def test_descent_on_single_samples_is_its_formula(sizes, classify):
    single, (network, w, X, T) = narrow(sizes, classify, 30)
    for x, t in batches(X, T, 1, 2):
        w = w - 0.01 * loss_and_gradient(network, w, x, t)[1]
    assert_allclose(stream("sgd", *single, 2, rate=0.01)[0], w, atol=1e-5)


class Clipped(PerWeight):
    def update(self, w, g, rate, v=0):
        v = 0.9 * v + g / np.median(np.abs(g))
        return w - rate * v, v


class Layered(PerLayer):
    """Under Numba, its products mix the two precisions."""

    def update(self, W, G, rate, V=0):
        if W.itemsize != G.itemsize:
            raise TypeError("W and G differ in precision.")
        V = 0.9 * V + np.sqrt(np.sum(W * W) / np.sum(G * G)) * G
        return W - rate * V @ W.T @ W, V


class Sam(PerBatch):
    def update(self, w, batch, rate):
        g = batch.gradient(w)
        assert w.itemsize == g.itemsize == batch.X.itemsize
        return w - rate * batch.gradient(w + 0.05 * g / np.linalg.norm(g))


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        *((rule(rate=0.001), "numpy") for rule in (Clipped, Layered, Sam)),
        (Layered(rate=0.001), "numba"),
        ("adam[warmup=1]", "vector"),
        ("sgd", "vector"),
    ],
)
def test_a_fit_in_float32_follows_that_in_float64(rule, path, monkeypatch):
    if path == "numpy":
        monkeypatch.setattr(Loop, "compile", None)
    _, _, X, T = problem((3, 1, 1), False, 70)
    wide, single = (harness.fit(rule, X + 1e6, T, epochs=3, precision=p) for p in ("float64", "float32"))
    assert single.path == path
    assert_array_equal(single.flops, wide.flops)
    assert {each.dtype.name for layer in single.weights for each in layer} == {"float32"}
    assert_allclose(single.predict(X + 1e6), wide.predict(X + 1e6), atol=1e-4)
    assert_allclose(single.loss, wide.loss, rtol=1e-5)


def test_precision_belongs_to_the_problem_and_errors_are_scored_in_float64():
    _, _, X, T = problem((3, 1, 1), False, 50)
    problems = ["sine[precision=[float32,float64]]", harness.Data(X, T, precision="float32")]
    runs = harness.run(["adam"], problems, seeds=1, epochs=5).runs.set_index("problem")
    assert set(runs.index) == {"sine", "sine[precision=float32]", "data[precision=float32]"}
    single, wide = runs.loss["sine[precision=float32]"], runs.loss["sine"]
    assert single == pytest.approx(wide, rel=1e-5)
    assert wide != single != float(np.float32(single))
    with pytest.raises(ValueError, match="learn from batches"):
        harness.fit("lbfgs", X, T, precision="float32")
    with pytest.raises(ValueError, match="learn from batches"):
        harness.run(["lbfgs"], ["sine[precision=float32]"])
    with pytest.raises(ValueError, match="float32"):
        harness.fit("adam", X, T, precision="float16")


def test_values_that_float32_cannot_square_are_refused_unless_standardised():
    _, _, X, T = problem((3, 1, 1), False, 50)
    fit = functools.partial(harness.fit, "adam", epochs=1, precision="float32")
    for data in ((1e20 * X, T), (X, 1e20 * T), (1e-50 * X, T)):
        assert fit(*data).loss == pytest.approx(fit(X, T).loss, rel=1e-5)
        with pytest.raises(ValueError, match="In float32, unstandardised"):
            fit(*data, standardize=False)
    with pytest.raises(ValueError, match="too large for float32"):
        fit(X, T, init_scale=1e50)


def test_a_routine_that_overflows_as_the_weights_blow_up_is_divergence(monkeypatch):
    class Spectral(PerLayer):
        def update(self, W, G, rate):
            return W - rate * G * (np.linalg.eigvals(G.T @ G).real.max() > 0)

    monkeypatch.setattr(Loop, "compile", None)
    _, _, X, T = problem((3, 1), False, 200)
    with pytest.raises(harness.DivergedError):
        harness.fit(Spectral(rate=3), X, T, hidden=0, precision="float32")


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize("sizes", [(3, 2), (3, 5, 1), (3, 5, 4, 2)])
def test_the_last_pass_finds_the_loss_and_claims_only_falls_that_exist(sizes, classify):
    from scipy.optimize import minimize

    network, w, X, T = problem((*sizes[:-1], sizes[-1] + classify), classify, 130, weight_decay=0.01)
    rows = examples(X, T.argmax(axis=1) if classify else T, "classification" if classify else "regression")
    last = LastPass(NetworkTask(Splits(rows), sizes[1:-1], weight_decay=0.01, standardize=False))
    cut = network.size - (network.sizes[-2] + 1) * network.sizes[-1]

    def of_output_layer(top):
        loss, g = loss_and_gradient(network, np.concatenate([w[:cut], top]), X, T)
        return loss / len(X), g[cut:] / len(X)

    loss, least = of_output_layer(w[cut:])[0], minimize(of_output_layer, w[cut:], jac=True, tol=1e-12).fun
    assert last.loss(w) == pytest.approx(loss, rel=1e-12)
    assert last.falls_by(0.01 * (loss - least))
    assert not last.falls_by(1.001 * (loss - least))


def test_code_that_has_only_float64_refuses_float32():
    narrow_rows, square = np.ones((2, 4), np.float32), Objective.of(lambda w: (w @ w, 2 * w), 4)
    with pytest.raises(TypeError, match="must be float64"):
        evaluate(square.handle, *narrow_rows)
    rule = rules["sanger"](rate=0.01)
    with pytest.raises(TypeError, match="must be float64"):
        rule.advance(rule.start(Setup(np.eye(2, 4), 2)), narrow_rows)
