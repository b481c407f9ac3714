"""Rules on layers, on batches and on objectives give what their formulas do in plain NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der

import harness
from algorithms import PerBatch, PerLayer, PerWeight, Setup, rules
from algorithms.general.loop import Loop, counting_as_it_runs
from algorithms.networks.newton_schulz import newton_schulz
from tests.conformance.pages import examples
from tests.networks.test_per_weight import mean_gradients
from tests.networks.textbook import batches, loss_and_gradient, problem, stream

CASE = problem((3, 7, 4, 2), True, 23, weight_decay=0.01)
MUON = (3.4445, -4.7750, 2.0315)


@pytest.fixture(params=["numpy", pytest.param("numba", marks=pytest.mark.slow)])
def path(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(Loop, "compile", None)
    return request.param


def run(rule, piece=23, case=CASE):
    network, w, X, T = case
    state = rule.start(Setup(w.copy(), len(X), network=network, epochs=3))
    assert_array_equal(rule.weights(state), w)
    flops = sum(rule.advance(state, x, t) for x, t in batches(X, T, piece, 3))
    return rule.weights(state), flops, rule.code_path(state).name


def matrices(w):
    return [np.column_stack(layer) for layer in CASE[0].layers(w)]


def flat(layers):
    return CASE[0].flatten((W[:, :-1], W[:, -1]) for W in layers)


def orthogonalised(M, steps=5):
    U, s, V = np.linalg.svd(M / np.linalg.norm(M), full_matrices=False)
    for _ in range(steps):
        s = MUON[0] * s + MUON[1] * s**3 + MUON[2] * s**5
    return U * s @ V


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (5, 5), (11, 37), (70, 41)])
@pytest.mark.parametrize("steps", [1, 5, 12])
@pytest.mark.slow
def test_newton_schulz_is_its_polynomial_of_the_singular_values(shape, steps):
    M = np.random.default_rng(0).normal(size=shape) * np.geomspace(1e-30, 1e-34, shape[1])
    assert_allclose(newton_schulz(M, MUON, steps), orthogonalised(M, steps), atol=1e-8)
    assert not newton_schulz(0 * M, MUON, steps).any()


@pytest.mark.slow
def test_muon_is_the_textbook_one():
    network, w, X, T = CASE
    found, momentum = stream("muon", *CASE, 3, 4, batch_size=7)[0], 0 * w
    for _, gradient in mean_gradients(network, X, T, 7, 3):
        momentum = 0.95 * momentum + 0.05 * gradient(w)
        ahead = matrices(0.95 * momentum + 0.05 * gradient(w))
        w = w - 0.02 * flat(max(1, len(M) / M.shape[1]) ** 0.5 * orthogonalised(M) for M in ahead)
    assert_allclose(found, w, atol=1e-9)


def test_adamw_and_lion_are_the_textbook_ones():
    network, start, X, T = CASE
    w, m, v = start, 0, 0
    for t, (_, gradient) in enumerate(mean_gradients(network, X, T, 7, 3), 1):
        m, v = 0.9 * m + 0.1 * gradient(w), 0.999 * v + 0.001 * gradient(w) ** 2
        w = w - 0.01 * (m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8) + 0.3 * w)
    assert_allclose(stream("adamw", *CASE, 3, rate=0.01, batch_size=7, weight_decay=0.3)[0], w, atol=1e-12)
    w, m = start, 0
    for _, gradient in mean_gradients(network, X, T, 7, 3):
        w, m = w - 0.01 * (np.sign(0.9 * m + 0.1 * gradient(w)) + 0.3 * w), 0.99 * m + 0.01 * gradient(w)
    assert_allclose(stream("lion", *CASE, 3, rate=0.01, batch_size=7, weight_decay=0.3)[0], w, atol=1e-12)


class Whitened(PerLayer):
    """Its state has a shape of its own in each layer, and it is scored by an average."""

    def update(self, W, G, rate, L=0, mean=0):
        L = L + G @ G.T
        W = W - rate * np.linalg.solve(L + np.eye(len(W)), G)
        return W, L, 0.5 * (mean + W)

    def scored(self, W, mean):
        return mean


@pytest.mark.slow
def test_each_layer_has_its_own_state(path):
    (network, w, X, T), rule = CASE, Whitened(rate=0.1, decay=20, batch_size=7)
    (found, flops, ran), states = run(rule), [(), (), ()]
    assert_array_equal(run(rule, 4)[0], found)
    for t, gradient in mean_gradients(network, X, T, 7, 3):
        each = zip(matrices(w), matrices(gradient(w)), states, strict=True)
        new = [rule.update(W, G, 0.1 / (1 + t / 20), *state) for W, G, state in each]
        w, states = flat(W for W, *_ in new), [state for _, *state in new]
    assert_allclose(found, flat(mean for _, mean in states), atol=1e-12)
    assert ran == path
    assert flops > run(rules["sgd"](rate=0.1, decay=20, batch_size=7))[1]


class Ahead(PerBatch):
    """It takes two gradients, and does work of its own on the rows."""

    def update(self, w, batch, rate):
        w = w - rate * batch.gradient(w + 0.1 * batch.gradient(w))
        batch.layers(w)[0][1][0] += 0.01 * np.sum(batch.X) * np.sum(batch.T[0])
        return w


@pytest.mark.slow
def test_a_batch_has_its_rows_however_they_came_and_all_the_work_is_counted(path):
    (network, w, X, T), rule = CASE, Ahead(rate=0.1, batch_size=7)
    (found, flops, ran), expected = run(rule), 0
    assert_array_equal(run(rule, 4)[0], found)
    for x, t in batches(X, T, 7, 3):
        uphill = w + 0.1 * loss_and_gradient(network, w, x, t)[1] / len(x)
        w = w - 0.1 * loss_and_gradient(network, uphill, x, t)[1] / len(x)
        network.layers(w)[0][1][0] += 0.01 * x.sum()
        expected += 2 * (network.flops(len(x)) + len(w) + 1) + 4 * len(w) + x.size + 2 + 3
    assert_allclose(found, w, atol=1e-12)
    with counting_as_it_runs():
        assert (ran, flops, run(rule, 4)[1]) == (path, expected, expected)


def test_the_gradient_of_the_adaptive_rate_is_not_taken_twice(monkeypatch):
    class Descent(PerBatch):
        def update(self, w, batch, rate):
            return w - rate * batch.gradient(w)

    monkeypatch.setattr(Loop, "compile", None)
    (found, flops, _), (expected, same, _) = run(Descent(batch_size=7), 5), run(rules["sgd"](batch_size=7))
    assert_allclose(found, expected, atol=1e-12)
    assert flops == same


class Averaged(PerWeight):
    def update(self, w, g, rate, total=0, t=0):
        return w - rate * g, total + w - rate * g, t + 1

    def scored(self, w, t, total):
        total /= t
        return total


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.slow
def test_state_that_only_the_score_reads_is_kept(size):
    (network, w, X, T), steps = CASE, []
    found, _, ran = run(Averaged(rate=0.1, batch_size=size))
    for _, gradient in mean_gradients(network, X, T, size, 3):
        steps.append(w := w - 0.1 * gradient(w))
    assert_allclose(found, np.mean(steps, axis=0), atol=1e-12)
    assert ran == "vector"


def test_a_score_of_no_state_is_refused():
    with pytest.raises(ValueError, match="'mean', which is no state of update"):
        type("Wrong", (Averaged,), {"scored": lambda self, w, mean: mean})()


class Branching(Averaged):
    def update(self, w, g, rate, total=0, t=0):
        return (w - rate * g, total + w - rate * g, t + 1) if t >= 0 else (w, total + w, t)


@pytest.mark.parametrize(("kind", "rate"), list(itertools.product([Averaged, Branching], [1e-3, None])))
@pytest.mark.slow
def test_a_per_weight_rule_descends_an_objective(path, kind, rate):
    w, b, steps = np.linspace(-1.2, 1.0, 11), 2.0, []
    fit = harness.minimize(kind(rate=rate, warmup=5), lambda w: (rosen(w), rosen_der(w)), w, 20)
    for t in range(20):
        length = np.linalg.norm(g := rosen_der(w))
        steps.append(w := w - (rate or 1 / (b + length)) * min(1, (t + 1) / 5) * g)
        b += 0.1 * length**2 / (b + length)
    assert_allclose(fit.weights, np.mean(steps, axis=0), atol=1e-10)
    assert (fit.samples, fit.path) == (20, "vector" if kind is Averaged else path)


@pytest.mark.slow
def test_a_sweep_pairs_objectives_with_per_weight_rules_alone():
    runs = harness.run(["adam[rate=0.1]", "muon"], "beale", seeds=1).runs
    assert list(runs.algorithm) == ["adam[rate=0.1]"]
    assert runs.error[0] < 1e-6 < runs.flops[0]


@pytest.mark.slow
def test_the_examples_in_the_manual_run():
    names = {"__name__": __name__}
    for example in examples("network-rules.md")[1]:
        if "Per" in example:
            exec(example, names)
    rules.forget(__name__)
    network, w, X, T = case = problem((3, 7, 4, 2), True, 23)
    aligned = type("Aligned", (names["FeedbackAlignment"],), {"initial": lambda self, setup: {"feedback": w}})
    rule = aligned(batch_size=None)
    state = rule.start(Setup(w.copy(), len(X), network=network))
    assert rule.advance(state, X, T) > network.flops(len(X)) / 2
    assert_allclose(rule.weights(state), w - 0.1 * loss_and_gradient(*case)[1] / len(X), atol=1e-12)
    assert_allclose(run(names["Polyak"](rate=0.1))[0], run(Averaged(rate=0.1))[0], atol=1e-12)
