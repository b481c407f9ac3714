"""However a per-weight update is typed, it gives NumPy's values, with the same batches and steps."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from algorithms import PerWeight, Setup, rules
from tests.networks.test_per_weight import NETWORKS, mean_gradients
from tests.networks.textbook import batches, problem


def run(rule, network, w, X, T, piece):
    state = rule.start(Setup(w.copy(), len(X), network=network))
    flops = sum(rule.advance(state, x, t) for x, t in batches(X, T, piece, 3))
    return rule.weights(state), flops, rule.code_path(state)


def clipped(self, w, g, rate, v=0):
    size = np.linalg.norm(g)
    if size > 0.5:
        g *= 0.5 / size
    v = 0.9 * v + g
    w -= rate * v
    return w, v


def lazy(self, w, g, rate, v=None):
    v = g.copy() if v is None else 0.5 * v + g
    return w - rate * v, v


def windowed(self, w, g, rate, recent=()):
    recent = [*recent, g][-5:]
    return w - rate * np.median(recent, axis=0), recent


def full_matrix(self, w, g, rate, G=0):
    G = G + np.outer(g, g)
    return w - rate * np.linalg.solve(G + np.eye(len(w)), g), G


def summed_start(self, w, g, rate, v=1):
    """The first sum is of one number, where a kernel would have one for each weight."""
    return w - rate * g / np.sum(v), v + g * g


def in_turn(self, w, g, rate, t=0):
    w[t % len(w)] -= rate * g[t % len(w)]
    return w, t + 1


@pytest.mark.parametrize(
    ("update", "path", "is_counted"),
    [
        pytest.param(clipped, "numba", False, marks=pytest.mark.slow),
        pytest.param(in_turn, "numba", True, marks=pytest.mark.slow),
        pytest.param(summed_start, None, True, marks=pytest.mark.slow),
        (clipped, "numpy", False),
        (lazy, "numpy", True),
        (windowed, "numpy", False),
        (full_matrix, "numpy", True),
    ],
)
def test_an_update_is_its_numpy_run(at_best, update, path, is_counted):
    at_best(path or "vector")
    rule = type("Mine", (PerWeight,), {"update": update})(rate=0.05, decay=20, batch_size=7)
    network, w, X, T = problem((3, 5, 4, 2), True, 23, weight_decay=0.01)
    (found, flops, ran), state = run(rule, network, w, X, T, 23), ()
    assert_array_equal(run(rule, network, w, X, T, 4)[0], found)
    for learned, gradient in mean_gradients(network, X, T, 7, 3):
        w, *state = rule.update(w, gradient(w), 0.05 / (1 + learned / 20), *state)
    assert_allclose(found, w, rtol=0, atol=1e-12)
    assert (ran.name, math.isfinite(flops), not ran.uncounted) == (path or "numpy", is_counted, is_counted)


@pytest.mark.parametrize(("sizes", "classify", "options"), NETWORKS)
def test_the_adaptive_rate_and_the_flops_are_the_same_on_every_path(at_best, sizes, classify, options):
    class Descent(PerWeight):
        batch_size = 7

        def update(self, w, g, rate):
            return w - rate * g

    case = *problem(sizes, classify, 23, **options), 5
    expected, flops, _ = run(rules["sgd"](batch_size=7), *case)
    at_best("numpy")
    found, again, path = run(Descent(), *case)
    assert (path.name, again) == ("numpy", flops)
    assert_allclose(found, expected, rtol=0, atol=1e-12)


def noisy_later(self, w, g, rate, t=0):
    return w + rate * (t >= 10) * np.random.normal(), t + 1


def noisy_in_a_later_branch(self, w, g, rate, t=0):
    return (w + rate * np.random.normal() if t >= 10 else w), t + 1


@pytest.mark.parametrize(("update", "unused"), [(noisy_later, 10), (noisy_in_a_later_branch, 0)])
def test_random_numbers_that_count_only_later_are_numpys_at_every_update(update, unused):
    rule = type("Mine", (PerWeight,), {"update": update})(rate=1.0, batch_size=1)
    network, w, X, T = problem((3, 5, 2), True, 23)
    state = rule.start(Setup(w.copy(), len(X), network=network))
    np.random.seed(0)
    rule.advance(state, X, T)
    assert_allclose(rule.weights(state), w + np.random.RandomState(0).normal(size=unused + 13)[unused:].sum())
