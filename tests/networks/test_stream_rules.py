import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import harness
from tests.networks.textbook import SHAPES, batches, loss_and_gradient, problem, stream


def mean_gradient(network, w, x, t):
    return loss_and_gradient(network, w, x, t)[1] / len(x)


@pytest.mark.parametrize("rate", [0.01, None])
@pytest.mark.parametrize(("batch_size", "momentum"), [(1, 0), (1, 0.5), (5, 0), (7, 0.9), (1000, 0)])
@pytest.mark.parametrize(("sizes", "classify"), SHAPES)
@pytest.mark.slow
def test_sgd_is_its_formula(sizes, classify, batch_size, momentum, rate):
    network, w, X, T = problem(sizes, classify, 23)
    found, _ = stream("sgd", network, w, X, T, 2, rate=rate, batch_size=batch_size, momentum=momentum)
    v, b = 0, 2.0
    for x, t in batches(X, T, batch_size, 2):
        g = mean_gradient(network, w, x, t)
        errors = network.outputs(w, x) - t
        adaptive = 1 / (b + g @ g / (np.sum(2 * abs(errors) if classify else errors**2) / len(x)))
        b += 0.1 * adaptive * (g @ g)
        v = momentum * v - (rate or (1 - momentum) * adaptive) * g
        w = w + v
    assert_allclose(found, w, rtol=0, atol=1e-10)


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
@pytest.mark.parametrize(("sizes", "classify"), SHAPES)
def test_adam_is_its_formula(sizes, classify, batch_size):
    network, w, X, T = problem(sizes, classify, 23)
    parameters = {"rate": 0.01, "beta1": 0.8, "beta2": 0.99, "epsilon": 1e-6, "batch_size": batch_size}
    found, _ = stream("adam", network, w, X, T, 2, **parameters)
    m = v = 0
    for step, (x, t) in enumerate(batches(X, T, batch_size, 2), 1):
        g = mean_gradient(network, w, x, t)
        m, v = 0.8 * m + 0.2 * g, 0.99 * v + 0.01 * g**2
        w = w - 0.01 * m / (1 - 0.8**step) / (np.sqrt(v / (1 - 0.99**step)) + 1e-6)
    assert_allclose(found, w, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("sgd", {}),
        ("sgd", {"rate": 0.01}),
        ("sgd", {"batch_size": 13, "momentum": 0.5}),
        ("sgd", {"batch_size": 1000}),
        ("adam", {}),
    ],
)
@pytest.mark.parametrize(("sizes", "classify"), SHAPES)
def test_cuts_change_no_bit_and_no_flop(sizes, classify, name, parameters):
    data = problem(sizes, classify, 211)
    whole, flops = stream(name, *data, 2, **parameters)
    for piece in (1, 5, 100):
        cut, cut_flops = stream(name, *data, 2, piece, **parameters)
        assert_array_equal(cut, whole)
        assert cut_flops == flops


def test_a_rate_that_blows_up_shows_in_the_weights():
    found, _ = stream("sgd", *problem((3, 5, 1), False, 200), 5, rate=100.0)
    assert not np.isfinite(found).all()


def awkward(kind, sizes, classify, rows=300):
    """Standardised data with something to learn."""
    network, w, X, _ = problem(sizes, classify, rows)
    T = np.tanh(2 * X[:, :1] + np.linspace(0, 1, sizes[-1]) * X[:, -1:])
    if kind == "input outlier":
        X[7] = 1e6
    elif kind == "target outlier":
        T[7] = 1e6
    elif kind == "constant columns":
        X[:, 1:] = 3.0
    elif kind == "constant target":
        T[:] = 5.0
    X, T = ((A - A.mean(axis=0)) / np.where(A.std(axis=0) > 0, A.std(axis=0), 1) for A in (X, T))
    return network, w, X, np.eye(sizes[-1])[T.argmax(axis=1)] if classify else T


@pytest.mark.parametrize(
    "kind", ["plain", "input outlier", "target outlier", "constant columns", "constant target"]
)
@pytest.mark.parametrize(("batch_size", "momentum"), [(1, 0), (1, 0.99), (16, 0.9), (1000, 0)])
@pytest.mark.parametrize(
    ("sizes", "classify"), [((1, 4, 1), False), ((20, 64, 8, 2), False), ((100, 32, 10), True)]
)
@pytest.mark.slow
def test_default_sgd_is_safe_on_awkward_data(sizes, classify, batch_size, momentum, kind):
    network, w, X, T = awkward(kind, sizes, classify)
    found, _ = stream("sgd", network, w, X, T, 30, batch_size=batch_size, momentum=momentum)
    before, after = (loss_and_gradient(network, each, X, T)[0] for each in (w, found))
    learnable = kind in ("plain", "constant columns", "constant target")
    assert after < (0.6 if learnable else 1.0) * before


def test_default_sgd_learns_a_wide_network():
    network, w, X, T = awkward("plain", (784, 128, 10), True, rows=100)
    found, _ = stream("sgd", network, w, X, T, 5)
    assert loss_and_gradient(network, found, X, T)[0] / len(X) < 0.05


@pytest.mark.parametrize(("name", "batch_size"), [("sgd", 1), ("sgd", 4), ("adam", 4)])
def test_a_perfect_fit_stays_put(name, batch_size):
    network, w, X, T = problem((3, 5, 1), False, 9)
    found, _ = stream(name, network, 0 * w, X, 0 * T, 2, batch_size=batch_size)
    assert_array_equal(found, 0)


@pytest.mark.parametrize(("name", "batch_size"), [("sgd", 1), ("sgd", 4), ("adam", 4)])
@pytest.mark.slow
def test_a_fit_ends_each_epoch_with_a_short_batch(name, batch_size):
    network, w, X, T = problem((3, 5, 2), False, 10)
    options = {"hidden": 5, "init": network.layers(w), "shuffle": False, "standardize": False}
    fit = harness.fit(f"{name}[batch_size={batch_size}]", X, T, epochs=7, **options)
    assert_array_equal(
        network.flatten(fit.weights), stream(name, network, w, X, T, 7, batch_size=batch_size)[0]
    )
