import numpy as np
import pytest
from numpy.testing import assert_allclose

from algorithms import Setup, rules
from tests.networks.textbook import SHAPES, loss_and_gradient, problem

pytestmark = pytest.mark.filterwarnings("error")


def train(network, w, X, T, epochs, **parameters):
    rule = rules["sklearn_lbfgs"](**parameters)
    state = rule.start(Setup(w.copy(), len(X), network=network, epochs=epochs))
    assert rule.advance(state, X, T) is None
    return rule.weights(state), rule.passes(state)


@pytest.mark.parametrize(("sizes", "classify"), SHAPES[:7])
def test_it_starts_from_the_weights_and_descends_the_same_loss(sizes, classify):
    network, w, X, T = problem(sizes, classify, 40)
    assert_allclose(train(network, w, X, T, 1)[0], w, atol=1e-15)
    step, g = train(network, w, X, T, 50, iterations=1)[0] - w, loss_and_gradient(network, w, X, T)[1]
    if not (classify and sizes[-1] == 2):  # where its one output makes another direction the steepest
        assert_allclose(step / np.linalg.norm(step), -g / np.linalg.norm(g), atol=1e-10)
    assert step @ g < 0


@pytest.mark.parametrize("classes", [2, 4])
def test_it_learns_within_its_budget_though_a_class_has_no_rows(classes):
    network, w, X, _ = problem((3, 5, classes), True, 40)
    T = np.eye(classes)[np.where(X[:, 0] > 0, classes - 1, 0)]
    found, passes = train(network, w, X, T, 12)
    assert passes == 12
    assert loss_and_gradient(network, found, X, T)[0] < 0.05 * loss_and_gradient(network, w, X, T)[0]


def test_passes_are_those_spent():
    assert 3 <= train(*problem((3, 5, 1), False, 40), 1000, iterations=2)[1] < 10
