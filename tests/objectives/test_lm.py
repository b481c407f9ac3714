"""Levenberg–Marquardt and its problems, against SciPy, LAPACK and finite differences."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms.networks.model import Network
from algorithms.optimisers.objective import Objective
from harness.families.contract import problems
from harness.families.objectives.catalogue.mgh import MGHProblem
from tests.networks.textbook import minimise
from tests.objectives.regressions import REGRESSIONS

MGH = [name for name in problems if issubclass(problems[name], MGHProblem)]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = np.tanh(X @ [1, -2, 0.5]) + RNG.normal(0, 0.1, 60)


def differences(function, w):
    steps = 1e-6 * np.diag(np.maximum(abs(w), 1e-3))
    return np.transpose([(function(w + h) - function(w - h)) / (2 * h.sum()) for h in steps])


def scipy_least(function, start):
    tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
    with np.errstate(all="ignore"):
        return scipy.optimize.least_squares(
            lambda w: function(w)[0], start, lambda w: function(w)[1], max_nfev=500, **tight
        ).cost


def uncompiled(problem):
    """Its residuals as plain Python, which spares the tests a compilation for each."""
    function = problem.residuals().py_func

    def residuals(w):
        try:
            return function(w)
        except OverflowError:
            return [part + np.inf for part in function(problem.start(RNG))]

    return residuals


@pytest.mark.parametrize("name", [*MGH, "rosenbrock"])
@pytest.mark.slow
def test_each_problems_jacobian_and_minimum(name):
    problem = problems[name]()
    function, start = uncompiled(problem), problem.start(RNG)
    w = start + np.random.default_rng(1).normal(0, 0.1, len(start)) * np.where(start, abs(start), 1)
    r, J = function(w)
    assert_allclose(J, differences(lambda w: function(w)[0], w), rtol=1e-6, atol=1e-8 * abs(r).max())
    near = [6.0, 3.0] if name == "freudenstein_roth" else start  # whose start leads to a local minimum
    assert scipy_least(function, near) == pytest.approx(problem.minimum, rel=1e-10, abs=1e-20)


@pytest.mark.parametrize(("factor", "least"), [(1, 17), (10, 13)])
@pytest.mark.slow
def test_lm_solves_as_many_problems_as_scipy(factor, least):
    solved = np.zeros(2)
    for name in MGH:
        problem = problems[name](factor=factor)
        function, start = uncompiled(problem), problem.start(RNG)
        with np.errstate(all="ignore"):
            objective = Objective.of_residuals(function, start)
            ours = objective(minimise("lm", objective, start, 500)[0])[0]
        solved += np.array([ours, scipy_least(function, start)]) <= problem.minimum * (1 + 1e-8) + 1e-15
    assert solved[0] >= max(solved[1], least)


@pytest.mark.slow
def test_a_compiled_problem_is_its_python():
    problem = problems["bard"]()
    objective, w = problem.task(0).objective(), np.array([0.1, 1.2, 2.0])
    r, J = uncompiled(problem)(w)
    for found, expected in zip(
        (*objective.residuals(w), *objective(w)), (r, J, r @ r / 2, r @ J), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("case", REGRESSIONS, ids=lambda case: case.name)
@pytest.mark.slow
def test_lm_fits_badly_scaled_regressions_from_both_starts(case):
    for start in case.far, case.near:
        fit = harness.least_squares("lm", case.residuals, start)
        assert fit.converged
        if (case.name, start) == ("line_shape", case.far) and case.digits(fit.weights) < 6:
            # This start sees only noise, and SciPy too ends at the local minimum that fits a bump in it.
            assert fit.loss == pytest.approx(case.scipy(start, x_scale="jac").cost, rel=1e-8)
            continue
        assert case.digits(fit.weights) > 6
        assert fit.loss == pytest.approx(case.objective(case.best)[0], rel=1e-8)


def test_lm_takes_the_same_steps_in_any_units():
    case, units = REGRESSIONS[3], np.array([2.0**-40, 1, 2.0**50])

    def scaled(u):
        r, J = case.residuals(u * units)
        return r * 2.0**-60, J * units * 2.0**-60

    plain = harness.least_squares("lm", case.residuals, case.far, 6)
    assert_allclose(
        harness.least_squares("lm", scaled, case.far / units, 6).weights * units, plain.weights, 1e-10
    )


@pytest.mark.parametrize("size", [1, 7, 8, 13, 70])
def test_a_step_is_the_damped_gauss_newton_one_on_the_boundary(size):
    rng = np.random.default_rng(size)
    A, b, w = (
        rng.normal(size=(150, size)) * rng.lognormal(0, 2, size),
        rng.normal(size=150),
        rng.normal(size=size),
    )
    r, D = A @ w - b, np.linalg.norm(A, axis=0)
    p = minimise("lm", Objective.of_residuals(lambda w: (A @ w - b, A), w), w, 2, radius=0.01)[0] - w
    lam = -(A.T @ (r + A @ p)) / (D * D * p)
    assert_allclose(lam, np.median(lam), rtol=1e-6)
    assert np.linalg.norm(D * p) == pytest.approx(0.01 * max(map(np.linalg.norm, (D * w, r))), rel=0.101)


def test_lm_is_accurate_where_the_normal_equations_are_singular():
    A = np.vander(np.linspace(0, 1, 100), 15)
    assert np.linalg.cond(A) > 1e10
    fit = harness.least_squares("lm", lambda w: (A @ (w - 1), A), np.zeros(15), 30)
    assert_allclose(fit.weights, 1, atol=1e-5)


@pytest.mark.parametrize("A", [np.ones((5, 3)), np.eye(3)[:2], np.array([[1.0, 0, 2], [3, 0, 1], [1, 0, 1]])])
def test_lm_copes_with_a_jacobian_that_lacks_rank(A):
    b = np.arange(len(A))
    fit = harness.least_squares("lm", lambda w: (A @ w - b, A), [1.0, 2, 3])
    assert fit.converged
    assert_allclose(A @ fit.weights, A @ np.linalg.lstsq(A, b)[0], atol=1e-7)


@pytest.mark.parametrize(
    "network",
    [
        Network((3, 5, 1), False),
        Network((3, 9, 4, 2), False, "logistic", 0.1),
        Network((3, 7, 2), False, "relu"),
        Network((3, 2), False, weight_decay=0.2),
    ],
)
@pytest.mark.slow
def test_a_networks_residuals_are_its_errors_and_its_penalty(network):
    T, w = np.cos(X[:, : network.sizes[-1]]), network.initial(np.random.default_rng(2), None)
    objective = network.objective(X, T)
    (r, J), (loss, gradient) = objective.residuals(w), objective(w)
    assert_allclose(r[: T.size], (network.outputs(w, X) - T).ravel(), atol=1e-13)
    assert_allclose(J, differences(lambda w: objective.residuals(w)[0], w), atol=1e-6)
    assert_allclose([r @ r / 2, *(r @ J)], [loss, *gradient], atol=1e-11)


@pytest.mark.parametrize("network", [Network((3, 5, 3), True, weight_decay=0.1), Network((3, 2), True)])
def test_a_classifiers_residuals_are_its_probabilities_less_its_targets(network):
    T = np.eye(network.sizes[-1])[X[:, : network.sizes[-1]].argmax(axis=1)]
    objective, w = network.objective(X, T), network.initial(np.random.default_rng(2), None)
    r, J = objective.residuals(w)
    assert_allclose(r[: T.size], (network.outputs(w, X) - T).ravel(), atol=1e-13)
    assert_allclose(J, differences(lambda w: objective.residuals(w)[0], w), atol=1e-6)


def test_lm_classifies():
    labels = X[:, 0] * X[:, 1] > 0
    assert_array_equal(harness.fit("lm", X, labels, epochs=50).predict(X), labels)


def test_lm_on_a_linear_network_is_ridge_regression():
    fit = harness.fit("lm", X, Y, hidden=0, weight_decay=0.3, standardize=False)
    centred = X - X.mean(axis=0)
    ridge = np.linalg.solve(centred.T @ centred + 0.3 * len(X) * np.eye(3), centred.T @ Y)
    assert fit.converged
    assert_allclose(fit.weights[0][0][0], ridge, rtol=1e-9)


def test_offers_change_no_bit_and_a_jacobian_is_one_epoch():
    network = Network((3, 5, 1), False)
    objective, w = network.objective(X, Y[:, None]), network.initial(np.random.default_rng(3), None)
    assert_array_equal(minimise("lm", objective, w, 30, 1)[0], minimise("lm", objective, w, 30)[0])
    fit = harness.fit("lm", X, Y, hidden=5, epochs=10)
    assert fit.samples == 10 * len(X)
    assert fit.flops > 5 * len(X) * network.size**2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: harness.fit("lm", X, Y, hidden=1000), "5,001 variables"),
        (lambda: harness.fit("lm", np.tile(X, (1000, 1)), np.tile(Y, 1000), hidden=390), "60,000 × 1,951"),
        (lambda: harness.least_squares("lm", lambda w: 1 / 0, np.ones(10**5)), "too large"),
        (lambda: harness.minimize("lm", lambda w: (w @ w, 2 * w), [1.0]), "harness.least_squares"),
        (
            lambda: harness.least_squares("lm", lambda w: (X @ w, X.T), np.ones(3)),
            r"\(60, 3\), not \(3, 60\)",
        ),
        (lambda: harness.least_squares("lm", lambda w: X @ w, np.ones(3)), "a pair"),
        (lambda: harness.least_squares("lm", lambda w: (X @ w * np.nan, X), np.ones(3)), "not finite"),
        (lambda: harness.least_squares("lm", lambda w: (X @ w, X), []), "no variables"),
    ],
)
def test_what_lm_cannot_do_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()
