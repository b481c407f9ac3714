"""A rule runs as it was written: safeguards are a switch, count what they do, and spare a rule's state."""

import numpy as np
import pytest

import harness
from algorithms import Hebbian, PerWeight, Setup, rules
from harness.sweeps.tuning.space import search_space
from tests.pca import textbook
from tests.pca.driving import eigenvectors, gaussian, geometric, learned, missed, orthonormal, train


def run(rule, X, m=3):
    state = rule.start(Setup(orthonormal(m, X.shape[1]), len(X)))
    rule.advance(state, X)
    return rule.weights(state), rule.diagnostics(state)


class OwnPAST(Hebbian):
    ordered = False

    def initial(self, W, power):
        return {"P": np.eye(len(W))}

    def update(self, W, x, y, rate, P):
        h = P @ y
        g = h / (1 + y @ h)
        return W + np.outer(g, x - y @ W), P - np.outer(g, h)


class Stops(Hebbian):
    """Oja's rule, for 100 samples."""

    ordered = False

    def initial(self, W, power):
        return {"t": 0}

    def update(self, W, x, y, rate, t):
        return W + (t < 100) * rate * np.outer(y, x - y @ W), t + 1


class OwnStep(PerWeight):
    def update(self, w, g, rate):
        return w - 0.05 * g


@pytest.mark.slow
def test_a_formula_that_never_reads_rate_runs_as_written():
    X, rule = geometric(), OwnPAST()
    W, counts = run(rule, X)
    np.testing.assert_allclose(W, textbook.past(orthonormal(3, 16), X, np.zeros(len(X))), atol=1e-10)
    assert (rule.steps, rule.has_safeguards, counts["restarts"], counts["rotations"]) == ("", False, 0, 0)
    assert (search_space(rule), list(search_space(OwnStep())), OwnStep().steps) == ({}, ["batch_size"], "")


@pytest.mark.parametrize(
    "given", [{"schedule": "published"}, {"schedule": "plain"}, {"gain": 2}, {"safeguards": True}]
)
def test_such_a_formula_cannot_claim_a_schedule_or_safeguards(given):
    with pytest.raises(ValueError, match=f"never reads rate.*Drop {next(iter(given))}.*schedule=plain"):
        OwnPAST(**given)


@pytest.mark.slow
@pytest.mark.parametrize("given", [{"rate": 1}, {"rate": 0.1, "decay": 10}])
def test_such_a_formula_ignores_a_rate(given):
    X = geometric()[:300]
    for kind, data, options in ((OwnPAST, [X], {"components": 3}), (OwnStep, [X, X[:, 0]], {"epochs": 2})):
        bare, rated = (harness.fit(rule, *data, **options) for rule in (kind(), kind(**given)))
        np.testing.assert_equal(rated.weights, bare.weights)
        assert (rated.flops, kind(**given).steps, kind(**given).has_safeguards) == (bare.flops, "", False)


def _overwrites(self, W, x, y, rate):
    rate = 1 / (x @ x)
    return rate * W


def _sometimes_overwrites(self, W, x, y, rate):
    if len(x) > 9:
        rate = 0.1
    return rate * W


@pytest.mark.parametrize(
    ("update", "steps"),
    [
        (_overwrites, ""),
        (_sometimes_overwrites, "adaptive"),
        (lambda self, W, x, y, _: W, ""),
        (lambda self, W, x, y, eta: eta * W, "adaptive"),
        (lambda self, W, x, y, rate: [rate * w for w in W], "adaptive"),
        (lambda self, *given: given[3] * given[0], "adaptive"),
        (staticmethod(lambda W, x, y, rate: W), ""),
    ],
)
def test_only_a_rate_that_cannot_be_read_counts_as_unread(update, steps):
    assert type("Mine", (Hebbian,), {"update": update})().steps == steps


@pytest.mark.parametrize("variances", [0.8 ** np.arange(10), np.r_[1.0, 0.8, np.zeros(8)]])
@pytest.mark.slow
def test_state_is_reset_only_if_it_is_resettable_and_each_reset_is_counted(variances):
    X = gaussian(variances, 2000)
    early, (late, counts) = run(Stops(), X[:100], 2)[0], run(Stops(), X, 2)
    np.testing.assert_array_equal(late, early)
    assert (counts["restarts"], counts["rotations"]) == (0, 0)
    late, counts = run(type("Reset", (Stops,), {"resettable": True})(), X, 2)
    assert counts["rotations"] == 5  # after 64, 128, 256, 512 and 1,024 samples
    assert np.abs(late - early).max() > 1e-3


def test_units_with_nothing_to_learn_are_restarted_only_if_resettable():
    X = gaussian(np.r_[1.0, np.zeros(5)], 20_000)
    for resettable in (False, True):
        rule = type("Mine", (rules["apex"],), {"resettable": resettable})()
        early, late = (run(rule, rows, 2)[1] for rows in (X[:5000], X))
        assert early["groups"] == late["groups"] == 2
        assert (late["restarts"] > early["restarts"]) == resettable


@pytest.mark.parametrize("name", ["oja", "sanger", "foldiak", "past"])
@pytest.mark.slow
def test_adaptive_steps_without_safeguards_are_their_numpy_run(name):
    X, rule = geometric(ratio=0.4), rules[name](safeguards=False)
    X[0] *= 10 / np.linalg.norm(X[0])  # which starts the schedule as `reference` does
    W, counts = run(rule, X, 5)
    np.testing.assert_allclose(W, rule.reference(orthonormal(5, 16), X), atol=1e-8)
    assert counts == {"restarts": 0, "rotations": 0, "groups": 1}


@pytest.mark.parametrize(
    ("name", "steps"),
    [("sanger", {"rate": 0.02}), ("sanger", {"schedule": "plain"}), ("ccipca", {"schedule": "published"})],
)
@pytest.mark.slow
def test_safeguards_that_do_not_act_change_nothing(name, steps):
    X = geometric(ratio=0.8)
    (bare, _), (W, counts) = (run(rules[name](**steps, safeguards=on), X) for on in (False, True))
    assert counts["restarts"] == 0
    np.testing.assert_allclose(W, bare, atol=1e-12)


@pytest.mark.parametrize("name", ["sanger", "oja"])
@pytest.mark.slow
def test_safeguards_let_plain_steps_find_weak_components(name):
    X, W = geometric(ratio=0.02), orthonormal(4, 16)
    bare, guarded = (learned(name, X, W, 100, seed=0, schedule="plain", safeguards=on) for on in (None, True))
    assert missed(guarded, eigenvectors(X, 4)) < 1e-3 < missed(bare, eigenvectors(X, 4))


def test_rows_that_are_read_out_as_they_were_count_as_restarted():
    W, counts = run(rules["sanger"](rate=100, safeguards=True), geometric()[:20])
    np.testing.assert_array_equal(W, orthonormal(3, 16))
    assert counts["restarts"] == 1


@pytest.mark.parametrize("steps", [{}, {"rate": 0.02}])
@pytest.mark.parametrize("on", [False, True])
def test_aprl_orthonormalises_only_with_safeguards(steps, on):
    rule, state = train("aprl", geometric(), orthonormal(3, 16), 3, epochs_per_unit=1, safeguards=on, **steps)
    W = rule.weights(state)
    assert np.allclose(W @ W.T, np.eye(3)) == on
    assert rule.diagnostics(state)["orthonormalisations"] == 6 * on  # as each turn starts and ends
