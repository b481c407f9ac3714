"""A fit's verdict, for built-in optimisers and for users' own, and the optimisers' own sense of scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

import harness
from algorithms import Optimiser
from algorithms.optimisers.objective import Objective
from harness.families.convergence import diagnose_function
from tests.networks.textbook import minimise
from tests.objectives.regressions import REGRESSIONS

UNITS = [(1, 1), (1e-12, 1), (1e12, 1), (1, 1e-12), (1, 1e20), (1e-30, 1e-30)]
CASES = {case.name: case for case in REGRESSIONS}


class Idle(Optimiser):
    def advance(self, w, objective, evaluations):
        return 0

    def finished(self, w):
        return True


def valley(unit=1, height=1):
    return lambda w: (height * rosen(w / unit), height * rosen_der(w / unit) / unit)


def is_minimum(function, start, w):
    start, w = np.array(start, float), np.array(w, float)
    return not diagnose_function(Objective.of(function, len(w)), start, w, "gradient").shortfall


@pytest.mark.parametrize(("unit", "height"), UNITS)
def test_optimisers_and_verdicts_do_not_depend_on_units(unit, height):
    function, start = valley(unit, height), unit * np.array([-1.2, 1])
    for name in "scg", "lbfgs":
        fit = harness.minimize(name, function, start)
        assert fit.converged
        assert_allclose(fit.weights / unit, 1, rtol=1e-8)
        short = harness.minimize(name, function, start, 20)
        assert not short.converged
        assert "Give more evaluations" in short.message
    idle = harness.minimize(Idle(), function, start)
    assert not idle.converged
    assert "stalled" in idle.message
    assert harness.minimize(Idle(), function, [unit, unit]).converged


@pytest.mark.parametrize("case", REGRESSIONS, ids=lambda case: case.name)
@pytest.mark.slow
def test_the_verdict_on_a_regression_follows_its_digits(case):
    for name, evaluations in ("lbfgs", 400), ("scg", 200), ("lm", 5):
        fit = harness.least_squares(name, case.residuals, case.near, evaluations)
        digits = case.digits(fit.weights)
        assert digits > 3.9 if fit.converged else digits < 5.1
    J = case.residuals(case.best)[1] * case.best
    flattest = np.linalg.svd(J)[2][-1]
    assert not is_minimum(case.objective, case.far, case.best * (1 + 1e-3 * flattest))
    assert is_minimum(case.objective, case.far, case.best * (1 + 1e-9 * flattest))


def test_scg_solves_badly_scaled_fits_as_it_does_once_they_are_divided_by_their_starts():
    for case in map(CASES.get, ("adsorption", "hyperbola", "quadratics", "defects")):
        with np.errstate(all="ignore"):
            found, _ = minimise("scg", Objective.of(case.objective, len(case.far)), case.near, 1500)
        assert case.digits(found) > 4


def quartic(w):
    return 1 + np.sum((w - 1) ** 4), 4 * (w - 1) ** 3


def product(w):
    return 1 + (w[0] * w[1] - 2) ** 2, 2 * (w[0] * w[1] - 2) * w[::-1]


def hinge(w):
    return np.sum(np.maximum(3 - w, 0) ** 2), -2 * np.maximum(3 - w, 0)


def far_peak(w):
    return -np.exp(-((w[0] - 1e9) ** 2)), 2 * (w - 1e9) * np.exp(-((w - 1e9) ** 2))


def bowl(centre, floor=0.0):
    curvatures = np.geomspace(1, 1e3, len(centre))
    return lambda w: (floor + curvatures @ (w - centre) ** 2, 2 * curvatures * (w - centre))


@pytest.mark.parametrize("name", ["lbfgs", "scg"])
@pytest.mark.parametrize(
    ("function", "start"),
    [
        (bowl(np.zeros(3)), [3, -4, 1]),
        (bowl(np.zeros(3)), [0, 0, 0]),
        (bowl(np.zeros(3), 5), [3, -4, 1]),
        (bowl(np.array([1, 0, 1e6]), -2), [0, 0, 0]),
        (bowl(np.arange(300.0) % 3, 1), np.ones(300)),
        (bowl(np.arange(300.0) % 3), np.zeros(300)),
        (quartic, [3, 4]),
        (product, [3, 4]),
        (hinge, [0, 1]),
        (far_peak, [1e9 + 0.5]),
        (lambda w: ((w[0] - 2) ** 2 + 1, [2 * (w[0] - 2), 0]), [0, 7]),
        (lambda w: (w[0] - np.log(w[0]), 1 - 1 / w), [3]),
    ],
)
def test_awkward_minima_are_recognised(name, function, start):
    fit = harness.minimize(name, function, start)
    assert fit.converged, fit.message
    assert "wrong" not in fit.message
    assert is_minimum(function, fit.weights, fit.weights) or function is hinge


@pytest.mark.parametrize(
    ("function", "start", "w"),
    [
        (lambda w: (w[0] ** 2 - w[1] ** 2 + 1, 2 * w * [1, -1]), [1, 0], [0, 0]),
        (lambda w: (np.cos(w[0]), -np.sin(w)), [0], [0]),
        (lambda w: (w[0], np.ones(1)), [0], [-1e30]),
        (lambda w: (1 + np.exp(-w[0]), -np.exp(-w)), [1], [800]),
        (far_peak, [0], [0]),
        (far_peak, [1e9 + 2], [1e9 + 0.1]),
        (bowl(np.ones(2), 1e10), [0.9, 1], [0.9, 1]),
        (bowl(np.array([1e9, 1])), [0, 0], [1e9, 0]),
        (bowl(np.ones(300)), np.zeros(300), np.r_[0.99, np.ones(299)]),
        (CASES["oxygen"].objective, [1, 1], [CASES["oxygen"].y.mean(), 110]),
        (CASES["oxygen"].objective, [1, 1], [CASES["oxygen"].y.mean(), 1e4]),
        (CASES["thermistor"].objective, [1, 1e4, 10], [1e-30, 1e4, 100]),
    ],
)
def test_saddles_plateaus_and_stalls_are_not_minima(function, start, w):
    assert not is_minimum(function, start, w)


@pytest.mark.parametrize(("unit", "height"), UNITS[:4])
@pytest.mark.parametrize(
    "spoil", [np.negative, lambda g: g * [1, 0], lambda g: g + np.array([0, 1]), lambda g: g[::-1]]
)
def test_a_wrong_gradient_is_named(spoil, unit, height):
    def function(w):
        return height * rosen(w / unit), height * spoil(rosen_der(w / unit)) / unit

    for name in "scg", "lbfgs":
        fit = harness.minimize(name, function, unit * np.array([-1.2, 1]), 300)
        assert not fit.converged
        assert "The gradient is wrong" in fit.message


def test_a_close_fit_with_a_variable_at_zero_has_converged():
    x = np.linspace(-3.5, 3.5, 15)

    def bell(w):
        shape = np.exp(-w[1] * (x - w[2]) ** 2)
        slopes = [shape, -w[0] * shape * (x - w[2]) ** 2, 2 * w[0] * w[1] * shape * (x - w[2])]
        return w[0] * shape - np.round(0.4 * np.exp(-x * x / 2), 4), np.transpose(slopes)

    assert all(harness.least_squares("lm", bell, [height, height, 0]).converged for height in (0.3, 1, 4))


def test_a_variable_that_runs_off_is_no_fault_of_the_gradient():
    function = Objective.of(lambda w: (1 + (1 + 1 / w[0]) ** 2, -2 * (1 + 1 / w) / w**2), 1)
    diagnosis = diagnose_function(function, np.ones(1), np.array([4e15]), "gradient")
    assert diagnosis.shortfall
    assert not diagnosis.fault


def test_a_wrong_column_of_a_jacobian_is_named():
    def function(w):
        r, J = CASES["power"].residuals(w)
        return r, J * [1, -1]

    assert "The Jacobian is wrong" in (message := harness.least_squares("lm", function, [1, 5]).message)
    assert "w[1]" in message


@pytest.mark.slow
def test_a_networks_verdict():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2))
    y = np.tanh(X @ [1, -1]) + rng.normal(0, 0.1, 100)
    for name in "lm", "lbfgs", "scg":
        assert harness.fit(name, X, y, hidden=1).converged
    for name in "lm", "lbfgs", "sgd":
        short = harness.fit(name, X, y, hidden=4, epochs=3)
        assert not short.converged
        assert "Give more epochs" in short.message
    wide = np.column_stack([X[:, 0] * 1e12, X[:, 1] * 1e-6])
    best = harness.fit("lm", wide, y, hidden=0).loss * y.var()
    for name in "lm", "lbfgs", "scg":
        linear = harness.fit(name, wide, y, hidden=0, standardize=False)
        assert linear.converged == (linear.loss < 1.001 * best)
    saturated = harness.fit("lbfgs", X * 1e9, y, hidden=3, standardize=False)
    assert not saturated.converged
    assert "standardize=True" in saturated.message


@pytest.mark.parametrize("first, converged", [(0.0, False), (0.5, True)])
def test_a_saddle_shows_among_many_variables(first, converged):
    def double_well(w):
        return (w[0] ** 2 - 1) ** 2 + w[1:] @ w[1:] / 2, np.append(4 * w[0] * (w[0] ** 2 - 1), w[1:])

    fit = harness.minimize("lbfgs", double_well, np.append(first, np.ones(300)))
    assert (fit.converged, "saddle" in fit.message) == (converged, not converged)
