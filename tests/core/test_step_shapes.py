"""`exponent`, `warmup` and `schedule=cosine` give the steps that they are said to, in both families."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from algorithms import Hebbian, PerWeight, Setup, rules
from harness.families.fitting import one_rule
from harness.sweeps.plan import make_plan
from tests.networks.test_per_weight import mean_gradients
from tests.networks.textbook import problem

ROWS, EPOCHS = 20, 3
SHAPES = {
    "decay=10,exponent=0.6": lambda t: 1 / (1 + t / 10) ** 0.6,
    "decay=10,warmup=0.5": lambda t: min(1, (t + 1) / 10) / (1 + t / 10),
    "schedule=cosine": lambda t: (1 + np.cos(np.pi * t / 60)) / 2,
    "schedule=cosine,warmup=1": lambda t: (t + 1) / 20 if t < 20 else (1 + np.cos(np.pi * (t - 20) / 40)) / 2,
}
X = np.random.default_rng(0).normal(size=(ROWS, 4))
W = np.linalg.qr(np.random.default_rng(1).normal(size=(4, 1)))[0].T


def learned(rule, w, arrays, network=None):
    state = rule.start(Setup(w.copy(), ROWS, network=network, epochs=EPOCHS))
    for _ in range(EPOCHS):
        rule.advance(state, *arrays)
    return rule.weights(state)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.slow
def test_a_network_rule_takes_the_shape(shape, size):
    network, w, X, T = problem((3, 5, 1), False, ROWS)
    found = learned(one_rule(f"sgd[rate=0.05,batch_size={size},{shape}]"), w, (X, T), network)
    for t, gradient in mean_gradients(network, X, T, size, EPOCHS):
        w = w - 0.05 * SHAPES[shape](t) * gradient(w)
    assert_allclose(found, w, atol=1e-12)


def oja(w, x, rate):
    return w + rate * (w @ x) * (x - (w @ x) * w)


def unit(w):
    return w / np.linalg.norm(w)


ONE_UNIT = {
    "sanger[": (oja, np.asarray),
    "aprl[threshold=0,": (oja, np.asarray),
    "ccipca[": (lambda v, x, f: (1 - f) * v + f * (unit(v) @ x) * x, unit),
    "block_oja[batch_size=1,": (lambda w, x, rate: unit(w + rate * (w @ x) * x), np.asarray),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ONE_UNIT)
@pytest.mark.slow
def test_a_pca_rule_takes_the_shape(shape, name):
    (step, read), w = ONE_UNIT[name], W[0]
    for t, x in enumerate(np.tile(X, (EPOCHS, 1))):
        w = step(w, x, 0.05 * SHAPES[shape](t))
    assert_allclose(learned(one_rule(f"{name}rate=0.05,{shape}]"), W, [X])[0], read(w), atol=1e-12)


@pytest.mark.slow
def test_plain_steps_take_the_shape():
    w, seen = W[0], np.tile(X, (EPOCHS, 1))
    for t, x in enumerate(seen):
        power = np.sum(seen[: t + 1] ** 2) / (t + 1)
        w = oja(w, x, 0.05 * SHAPES["decay=10,exponent=0.6"](t) * min(1, (t + 1) / 20) / power)
    rule = rules["sanger"](schedule="plain", decay=10, exponent=0.6, warmup=1)
    assert_allclose(learned(rule, W, [X])[0], w, atol=1e-12)


@pytest.mark.slow
def test_a_fit_tells_the_budget_to_cosine_steps_alone():
    told = []

    class Spy(rules["sanger"]):
        def start(self, setup):
            told.append(setup.epochs)
            return super().start(setup)

    for options, expected in (({"schedule": "cosine"}, 7), ({"warmup": 1}, None)):
        harness.fit(Spy(rate=0.01, **options), X, components=1, epochs=7)
        assert told[-1] == expected


@pytest.mark.slow
def test_a_cosine_run_that_ends_at_its_target_has_reached_it():
    def run(target):
        return harness.run("adam[rate=0.01,schedule=cosine]", f"beale[target={target}]", seeds=1, epochs=100)

    curves = run(0).curves
    (row,) = run(curves.error[curves.samples > 80].max()).runs.itertuples()
    assert row.status == "converged"


@pytest.mark.slow
def test_a_rules_own_names_win():
    class OwnNetwork(PerWeight):
        warmup: int = -3
        exponent = 2
        schedule: str = "cosine"

        def update(self, w, g, rate):
            return w - rate * self.exponent * g

    class OwnPCA(Hebbian):
        exponent: float = 0.5

        def warmup(self):
            return 2

        def update(self, W, x, y, rate):
            return W + self.warmup() * rate * (np.outer(y, x) - np.outer(y, y) @ W)

    network, w, *data = problem((3, 5, 1), False, ROWS)
    expected = learned(rules["sgd"](rate=0.1, batch_size=32), w, data, network)
    assert_allclose(learned(OwnNetwork(rate=0.05, warmup=2), w, data, network), expected, atol=1e-12)
    assert_allclose(learned(OwnPCA(rate=0.01), W, [X]), learned(rules["oja"](rate=0.02), W, [X]), atol=1e-12)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("adam[exponent=0.5]", "needs steps that decay"),
        ("sanger[exponent=0.5]", "needs steps that decay"),
        ("adam[schedule=cosine,decay=10]", "Give only one"),
        ("sanger[schedule=cosine,decay=10]", "Give only one"),
        ("sanger[schedule=cosine,safeguards=true]", "cannot follow"),
        ("sanger[warmup=1]", "give a rate"),
        ("aprl[schedule=published,warmup=1]", "need a number for rate"),
        ("past[schedule=published,warmup=1]", "no step to adjust"),
        ("isvd[warmup=1]", "no schedule"),
        ("adam[schedule=cosine]", "a limit in seconds"),
    ],
)
def test_what_cannot_be_done_is_refused(spec, words):
    with pytest.raises(ValueError, match=words):
        make_plan(spec, ["wine", "sine"], 1, 10, None, seconds=1)
