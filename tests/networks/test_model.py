import pickle

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from algorithms.networks.model import Network, gradient
from tests.networks.textbook import SHAPES, loss_and_gradient, problem


@pytest.mark.parametrize("rows", [1, 2, 11, 203])
@pytest.mark.parametrize(("sizes", "classify"), SHAPES)
def test_objective_is_the_textbook_one(sizes, classify, rows):
    network, w, X, T = problem(sizes, classify, rows)
    objective = network.objective(X, T)
    objective(np.full_like(w, np.nan))  # must leave nothing behind
    loss, g = loss_and_gradient(network, w, X, T)
    assert_allclose(objective(w)[0], loss, rtol=1e-12)
    assert_allclose(objective(w)[1], g, rtol=0, atol=1e-11)


def test_random_architectures():
    rng = np.random.default_rng(1)
    for seed in range(60):
        sizes = tuple(map(int, rng.integers(1, 40, size=rng.integers(3, 6))))
        network, w, X, T = problem(sizes, seed % 2 == 0, rng.integers(1, 250), seed)
        assert_allclose(network.objective(X, T)(w)[1], loss_and_gradient(network, w, X, T)[1], atol=1e-11)


@pytest.mark.parametrize(("sizes", "classify"), SHAPES[:7])
def test_gradient_agrees_with_finite_differences(sizes, classify):
    network, w, X, T = problem(sizes, classify, 9)
    objective, steps = network.objective(X, T), 1e-5 * np.eye(len(w))
    above, below = (objective.survey(w + sign * steps, False)[0] for sign in (1, -1))
    assert_allclose(objective(w)[1], (above - below) / 2e-5, atol=1e-7)


@pytest.mark.parametrize(("sizes", "classify"), SHAPES)
def test_outputs_give_the_loss(sizes, classify):
    network, w, X, T = problem(sizes, classify, 9)
    Y = network.outputs(w, X)
    loss = -np.sum(T * np.log(Y)) if classify else np.sum((Y - T) ** 2) / 2
    assert_allclose(network.objective(X, T)(w)[0], loss, rtol=1e-12)


def test_huge_logits_give_a_finite_loss():
    network, w, X, T = problem((3, 5, 4), True, 9)
    loss, g = network.objective(X, T)(1e4 * w)
    expected = loss_and_gradient(network, 1e4 * w, X, T)
    assert_allclose(loss, expected[0], rtol=1e-12)
    assert_allclose(g, expected[1], atol=1e-8)


@pytest.mark.parametrize("classify", [False, True])
def test_any_nan_weight_makes_the_loss_nan(classify):
    network, w, X, T = problem((2, 3, 2, 3), classify, 5)
    losses, _ = network.objective(X, T).survey(np.where(np.eye(len(w)), np.nan, w), False)
    assert np.isnan(losses).all()


def test_survey_counts_nothing():
    network, w, X, T = problem((3, 5, 2), False, 9)
    objective, points = network.objective(X, T), np.array([w, 2 * w])
    expected = [objective(point) for point in points]
    losses, norms = objective.survey(points, True)
    assert_array_equal(losses, [loss for loss, _ in expected])
    assert_allclose(norms, [np.linalg.norm(g) for _, g in expected])
    assert_array_equal(objective.survey(points, False), [losses, [np.nan, np.nan]])
    assert objective.evaluations == 2


def test_layers_and_flatten_are_inverses():
    network, w, _, _ = problem((3, 5, 4, 2), False, 1)
    layers = network.layers(w)
    assert [(W.shape, b.shape) for W, b in layers] == [((5, 3), (5,)), ((4, 5), (4,)), ((2, 4), (2,))]
    assert_array_equal(network.flatten(layers), w)
    assert pickle.loads(pickle.dumps(network)) == network


def test_starting_weights_have_the_stated_spread():
    network, rng = Network((99, 399, 50), False), np.random.default_rng(0)
    assert_allclose(network.initial(rng, 0.01).std(), 0.01, rtol=0.02)
    assert_allclose([W.std() for W, _ in network.layers(network.initial(rng, None))], [0.1, 0.05], rtol=0.02)


def test_gradient_from_a_users_compiled_code():
    network, w, X, T = problem((3, 5, 2), True, 9)
    g = np.empty_like(w)
    on_some_rows = numba.njit(lambda work, w, X, T, g: gradient(work, w, X[2:7], T[2:7], g))
    loss = on_some_rows(network.workspace(), w, X, T, g)
    expected = loss_and_gradient(network, w, X[2:7], T[2:7])
    assert_allclose(loss, expected[0])
    assert_allclose(g, expected[1], atol=1e-12)


def test_wrong_shapes_are_refused():
    network, w, X, T = problem((3, 5, 2), False, 9)
    work, g = network.workspace(), np.empty_like(w)
    for call, words in [
        (lambda: Network((3, 0, 2), False), "no empty layer"),
        (lambda: Network((3, 2), False, "sigmoid"), "Choose from: logistic, relu, tanh"),
        (lambda: Network((3, 2), False, weight_decay=-1.0), "at least 0"),
        (lambda: network.layers(w[1:]), "32 weights"),
        (lambda: network.flatten([(W.T, b) for W, b in network.layers(w)]), "shapes"),
        (lambda: network.objective(X, T[1:]), "N×3 and N×2"),
        (lambda: network.objective(X, T)(w[1:]), "32 variables"),
        (lambda: gradient(work, w, T, T, g), "rows×inputs"),
        (lambda: gradient(work, w, X, T, g[1:]), "size"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
