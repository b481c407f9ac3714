"""Warm starts, spare components and scored weights, on built-in rules and on users' own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from algorithms import Hebbian, PCARule
from harness.families.fitting import one_rule
from harness.suites import read_suite
from tests.pca.driving import eigenvectors, geometric, missed, orthonormal

X, W0 = geometric(n=11, rows=300), orthonormal(3, 11)


def fit(rule, rows=X, init=W0, epochs=1):
    return harness.fit(rule, rows, init=init, epochs=epochs, shuffle=False, center=False)


class LowLevel(PCARule):
    def advance(self, W, X):
        for x in X:
            y = W @ x
            W += 0.01 * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
        return 1000 * len(X)


@pytest.mark.parametrize(
    ("warm", "cold"),
    [
        (LowLevel(warm_start=50), LowLevel()),
        ("sanger[rate=0.05,decay=20,warm_start=50]", "sanger[rate=0.05,decay=20]"),
        ("block_oja[rate=0.05,schedule=cosine,warm_start=50]", "block_oja[rate=0.05,schedule=cosine]"),
    ],
    ids=lambda rule: getattr(rule, "spec", rule),
)
def test_a_warm_start_is_exact_pca_and_is_charged(warm, cold):
    found, rest = fit(warm), fit(cold, X[50:], eigenvectors(X[:50], 3))
    assert_allclose(abs(found.weights), abs(rest.weights), atol=1e-10)
    assert found.samples == len(X)
    assert found.flops > rest.flops + 50 * 11**2


def test_a_warm_start_that_outlasts_the_budget_uses_what_came():
    assert missed(fit("fsm[warm_start=1000]").weights, eigenvectors(X, 3)) < 1e-20


def test_spare_rows_are_counted_and_leave_sangers_first_rows_alone():
    plain, spare, capped = (fit(f"sanger[rate=0.01,spare={k}]") for k in (0, 3, 99))
    assert_allclose(spare.weights, plain.weights, atol=1e-12)
    assert (spare.flops, capped.flops) == tuple(
        fit("sanger[rate=0.01]", init=np.eye(m, 11)).flops for m in (6, 11)
    )


@pytest.mark.parametrize("spec", ["oja[spare=3]", "fsm[spare=8]", "past[spare=2,warm_start=40]"])
def test_a_subspace_rule_is_scored_on_its_strongest_directions(spec):
    assert missed(fit(spec, epochs=30).weights, eigenvectors(X, 3)) < 1e-3


def test_a_rules_own_name_wins():
    class Own(LowLevel):
        spare: float = -0.5

        def warm_start(self):
            return "mine"

    assert_allclose(fit(Own(spare=2)).weights, fit(LowLevel()).weights)
    assert Own().warm_start() == "mine"
    with pytest.raises(ValueError, match="all its samples at once"):
        one_rule("exact_pca[spare=2]")


class Polyak(Hebbian):
    def initial(self, W, power):
        return {"mean": W, "t": 0.0}

    def update(self, W, x, y, rate, mean, t):
        W = W + rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
        return W, mean + (W - mean) / (t + 1), t + 1

    def scored(self, W, mean, t):
        return mean


class PolyakInNumPy(Polyak):
    def scored(self, W, mean, t):
        return np.einsum("ij->ij", mean)


@pytest.mark.parametrize(("cls", "path"), [(Polyak, "vector"), (PolyakInNumPy, "numpy")])
@pytest.mark.slow
def test_a_hebbian_formula_names_the_scored_weights(cls, path):
    steps = [W0]
    for x in X:
        steps.append((W := steps[-1]) + 0.02 * (np.outer(y := W @ x, x) - np.tril(np.outer(y, y)) @ W))
    found = fit(cls(rate=0.02))
    assert found.path == path
    assert_allclose(found.weights, np.mean(steps[1:], axis=0), atol=1e-12)


@pytest.mark.slow
def test_the_suite_gives_cardot_and_degrass_figures():
    suite = read_suite("cardot_degras")
    problem = suite.problems[0].replace("[10,100,1000]", "100")
    runs = harness.run(suite.algorithms, problem, **suite.settings()).runs
    assert_allclose(
        runs.groupby("algorithm").projection_error.mean()[[one_rule(each).spec for each in suite.algorithms]],
        [0.014, 0.014, 0.007],
        rtol=0.25,
    )
