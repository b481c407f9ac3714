"""A per-weight update gives the same weights compiled as it does on real arrays."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms import PerWeight, Setup, rules
from harness.sweeps.tuning.space import search_space
from tests.networks.textbook import batches, loss_and_gradient, problem, stream

NETWORKS = [
    ((3, 5, 1), False, {}),
    ((7, 13, 9, 3), True, {"activation": "logistic", "weight_decay": 0.01}),
    ((19, 2), False, {}),
]
SHRINKING = 0.5


class Unusual(PerWeight):
    """It has sums over the weights, a counter, a state that starts at one, and 0/0 wherever w is 0."""

    rate = 0.02

    def update(self, w, g, rate, t=0, size=1, typical=0.5):
        t += 1
        g = g / np.maximum(1, np.linalg.norm(g))
        size = np.maximum(0.9 * size, abs(g)) + 0.01 * w / w
        typical = 0.5 * typical + 0.5 * np.mean(size)
        return w - rate / t**0.3 * np.tanh((g - g.mean()) / (size + typical)), t, size, typical


class Plain(PerWeight):
    def update(self, w, g, rate):
        return w - rate * g


def mean_gradients(network, X, T, size, epochs):
    """For each batch, the samples before it and its mean gradient as a function of the weights."""
    learned = 0
    for x, t in batches(X, T, size, epochs):
        yield learned, lambda w, x=x, t=t: loss_and_gradient(network, w, x, t)[1] / len(x)
        learned += len(x)


def compiled(rule, network, w, X, T, epochs, piece):
    state = rule.start(Setup(w.copy(), len(X), network=network))
    assert rule.code_path(state).name == "vector"
    for x, t in batches(X, T, piece, epochs):
        rule.advance(state, x, t)
    return rule.weights(state)


@pytest.mark.parametrize("batch_size", [1, 7, None])
@pytest.mark.parametrize(("sizes", "classify", "options"), NETWORKS)
@pytest.mark.parametrize("kind", [Unusual, rules["adam"], rules["rmsprop"], rules["rprop"]])
@pytest.mark.slow
def test_the_update_on_real_arrays_is_its_reference(kind, sizes, classify, options, batch_size):
    network, w, X, T = problem(sizes, classify, 23, **options)
    rule, state = kind(batch_size=batch_size, decay=20), ()
    found = compiled(rule, network, w, X, T, 3, 23)
    assert_array_equal(compiled(rule, network, w, X, T, 3, 4), found)
    for learned, gradient in mean_gradients(network, X, T, batch_size or 23, 3):
        w, *state = rule.update(w, gradient(w), rule.rate / (1 + learned / 20), *state)
    assert_allclose(found, w, rtol=0, atol=1e-10)


def test_rmsprop_is_its_formula():
    network, w, X, T = problem((3, 5, 2), False, 70)
    found, v = stream("rmsprop", network, w, X, T, 2)[0], np.zeros_like(w)
    for _, gradient in mean_gradients(network, X, T, 32, 2):
        v = 0.9 * v + 0.1 * gradient(w) ** 2
        w = w - 0.001 * gradient(w) / (v**0.5 + 1e-8)
    assert_allclose(found, w, rtol=0, atol=1e-12)


def test_rprop_is_its_pseudocode():
    network, w, X, T = problem((3, 5, 2), False, 40)
    found, _ = stream("rprop", network, w, X, T, 40, least_step=0.002, most_step=0.05)
    steps, last = np.full_like(w, 0.01), np.zeros_like(w)
    for _, gradient in mean_gradients(network, X, T, 40, 40):
        g = gradient(w)
        for i in range(len(w)):
            if last[i] * g[i] > 0:
                steps[i] = min(1.2 * steps[i], 0.05)
            elif last[i] * g[i] < 0:
                steps[i], g[i] = max(0.5 * steps[i], 0.002), 0
            w[i] -= np.sign(g[i]) * steps[i]
        last = g
    assert (steps.min(), steps.max()) == (0.002, 0.05)
    assert_allclose(found, w, rtol=0, atol=1e-12)


@pytest.mark.parametrize("batch_size", [1, 8])
@pytest.mark.parametrize("rate", [None, 0.01])
def test_a_users_descent_is_sgd_with_its_steps_and_its_flops(rate, batch_size):
    _, _, X, T = problem((3, 5, 1), False, 50)
    kinds = Plain, rules["sgd"]
    theirs, ours = (harness.fit(kind(rate=rate, batch_size=batch_size), X, T, epochs=3) for kind in kinds)
    assert (theirs.loss, theirs.flops) == (ours.loss, ours.flops)


def test_every_rule_has_the_shared_search_space_and_bounds():
    shared = search_space(Unusual())
    assert list(shared) == ["rate", "decay", "batch_size"]
    assert search_space(rules["adam"]()) == search_space(rules["rmsprop"]()) == shared
    assert search_space(rules["sgd"]()) == shared | {"momentum": [0.0, 0.5, 0.9]}
    assert (Unusual().rate, Unusual().steps, Plain().steps) == (0.02, "constant", "adaptive")
    with pytest.raises(ValueError, match="rate must be greater than 0"):
        Unusual(rate=-1)


def test_a_changed_global_is_seen_by_the_next_rule_made(monkeypatch):
    class Shrinking(PerWeight):
        def update(self, w, g, rate):
            return SHRINKING * w

    network, w, X, T = problem((3, 5, 1), False, 9)
    assert_array_equal(compiled(Shrinking(), network, w, X, T, 1, 9), 0.5 * w)
    monkeypatch.setattr(sys.modules[__name__], "SHRINKING", 0.25)
    assert_array_equal(compiled(Shrinking(), network, w, X, T, 1, 9), 0.25 * w)


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda self, w, g, rate: None, "return w`"),
        (lambda self, w, g, rate, v=0: w - g, "return w, v`"),
        (lambda self, w, g, rate, v: (w, v), "as in v=0"),
        (lambda self, w, g, rate: g.sum(), r"w must have shape \(26,\)"),
        (lambda self, w, g: w - g, "w, g and rate"),
    ],
)
def test_what_is_no_update_is_a_clear_error(update, words):
    with pytest.raises(ValueError, match=words):
        compiled(type("Mine", (PerWeight,), {"update": update})(), *problem((3, 5, 1), False, 9), 1, 9)


@pytest.mark.parametrize(("sizes", "divisor"), [((3, 2, 1), 20), ((8, 4, 1), 41)])
def test_a_formula_is_traced_at_its_true_size(sizes, divisor):
    class BySize(PerWeight):
        def update(self, w, g, rate):
            return w - rate * np.cos(0 * g) * g / max(g.size, 20)

    case = *problem(sizes, False, 9), 3, 9
    assert_allclose(compiled(BySize(rate=0.1 * divisor), *case), compiled(Plain(rate=0.1), *case), atol=1e-12)
