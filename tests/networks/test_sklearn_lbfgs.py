import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

from algorithms import rules
from algorithms.contract import Training
from algorithms.networks.model import Network
from tests.networks.textbook import SHAPES, loss_and_gradient, problem

pytestmark = pytest.mark.filterwarnings("error")


def train(network, w, X, T, **parameters):
    """The iterates, and the passes."""
    iterates, passes = [], []
    training = Training(network, X, T, lambda: passes.append(1))
    rules["sklearn_lbfgs"](**parameters).solve(training, w.copy(), iterates.append)
    return iterates, len(passes)


@pytest.mark.parametrize(("sizes", "classify"), SHAPES[:7])
def test_it_starts_from_the_weights_and_descends_the_same_loss(sizes, classify):
    network, w, X, T = problem(sizes, classify, 40)
    step, g = train(network, w, X, T, iterations=1)[0][0] - w, loss_and_gradient(network, w, X, T)[1]
    if not (classify and sizes[-1] == 2):  # where its one output makes another direction the steepest
        assert_allclose(step / np.linalg.norm(step), -g / np.linalg.norm(g), atol=1e-10)
    assert step @ g < 0


@pytest.mark.parametrize("classes", [2, 4])
def test_it_learns_though_a_class_has_no_rows(classes):
    network, w, X, _ = problem((3, 5, classes), True, 40)
    T = np.eye(classes)[np.where(X[:, 0] > 0, classes - 1, 0)]
    iterates, passes = train(network, w, X, T, iterations=11)
    assert len(iterates) == 11 < passes < 30
    assert loss_and_gradient(network, iterates[-1], X, T)[0] < 0.05 * loss_and_gradient(network, w, X, T)[0]


@pytest.mark.parametrize(
    ("sizes", "classify", "activation"),
    [
        ((3, 2), True, "tanh"),
        ((3, 3), False, "tanh"),
        ((3, 4, 2), True, "tanh"),
        ((3, 4, 3), False, "logistic"),
        ((3, 4, 3), True, "logistic"),
    ],
)
@pytest.mark.slow
def test_it_goes_on_to_a_minimum_of_the_networks_own_loss_with_weight_decay(sizes, classify, activation):
    network, rng = Network(sizes, classify, activation, weight_decay=0.01), np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    T = np.eye(sizes[-1])[X[:, : sizes[-1]].argmax(axis=1)]
    found = train(network, network.initial(rng, None), X, T)[0][-1]
    assert np.abs(network.objective(X, T)(found)[1]).max() < 1e-5  # SciPy's own ftol would stop it sooner


def test_relu_units_take_the_same_first_step():
    network, w, X, T = problem((3, 5, 1), False, 40)
    network = dataclasses.replace(network, activation="relu")
    step, g = train(network, w, X, T, iterations=1)[0][0] - w, network.objective(X, T)(w)[1]
    assert_allclose(step / np.linalg.norm(step), -g / np.linalg.norm(g), atol=1e-10)
