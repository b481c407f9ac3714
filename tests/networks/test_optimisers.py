import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der

from algorithms.networks.model import Network
from algorithms.optimisers.objective import Objective, evaluate
from tests.networks.textbook import SINE_T, SINE_X, loss_and_gradient, minimise, problem, stream

each_optimiser = pytest.mark.parametrize(
    ("name", "parameters"),
    [("scg", {}), ("scg", {"variant": "worksheet"}), ("lbfgs", {}), ("lbfgs", {"memory": 1})],
)
ROUNDING = {"worksheet": 1e-10, "default": 1e-8}  # the default divides by a probe 100 times shorter


def quadratic(size):
    rng = np.random.default_rng(size)
    Q, best = np.linalg.qr(rng.normal(size=(size, size)))[0], rng.normal(size=size)
    A = Q * np.linspace(1, 10, size) @ Q.T
    return Objective.of(lambda w: ((w - best) @ A @ (w - best) / 2, A @ (w - best)), size), best


def textbook_scg(f, w, iterations, worksheet):
    lam, period = (1.0, 50) if worksheet else (1e-6, len(w))
    E, g = f(w)
    r = p = -g
    lam_bar, success = 0, True
    for k in range(1, iterations + 1):
        if success:
            s = 1e-4 / np.linalg.norm(p) if worksheet else 1e-6 * (abs(w) @ abs(p)) / (p @ p)
            delta = p @ (f(w + s * p)[1] + r) / s
            if k == 1 and not worksheet:
                lam *= min(abs(delta) / (p @ p), 1)
        delta += (lam - lam_bar) * (p @ p)
        if delta <= 0:
            lam_bar = 2 * (lam - delta / (p @ p))
            delta, lam = -delta + lam * (p @ p), lam_bar
        mu = p @ r
        E_new, g = f(w + mu / delta * p)
        ratio, length = max(2 * delta * (E - E_new) / mu**2, -2), p @ p
        success = ratio >= 0
        lam_bar = 0 if success else lam
        if success:
            w, E = w + mu / delta * p, E_new
            p, r = -g if k % period == 0 else -g + p * (g @ g + g @ r) / mu, -g
        if ratio >= 0.75:
            lam /= 2 if worksheet else 4
        if ratio < 0.25:
            lam = 4 * lam if worksheet else lam + delta * (1 - ratio) / length
    return w


@pytest.mark.parametrize("variant", ["default", "worksheet"])
@pytest.mark.parametrize("shape", [((1, 1, 1), False), ((3, 5, 2), False), ((4, 3, 5, 3), True)])
def test_scg_is_its_formula(shape, variant):
    network, w, X, T = problem(*shape, 17)
    found, finished = minimise("scg", network.objective(X, T), w, 100, variant=variant, iterations=6)
    expected = textbook_scg(lambda w: loss_and_gradient(network, w, X, T), w, 6, variant == "worksheet")
    assert finished
    assert_allclose(found, expected, rtol=0, atol=ROUNDING[variant])


@pytest.mark.parametrize("variant", ["default", "worksheet"])
def test_scg_is_its_formula_through_failures_and_negative_curvature(variant):
    def f(w):
        return np.sum(np.log1p((9 * w) ** 2)), 162 * w / (1 + (9 * w) ** 2)

    w, objective = np.array([0.4, -0.15, 0.3]), Objective.of(f, 3)
    found, _ = minimise("scg", objective, w, 100, variant=variant, iterations=8)
    assert objective.evaluations < 17  # an iteration after a failure takes one
    assert_allclose(found, textbook_scg(f, w, 8, variant == "worksheet"), rtol=0, atol=ROUNDING[variant])


@pytest.mark.parametrize("memory", [1, 3, 10])
def test_lbfgs_takes_wolfe_steps_along_the_bfgs_direction(memory):
    network, w, X, T = problem((3, 5, 2), False, 17)
    objective, pairs, identity = network.objective(X, T), [], np.eye(len(w))
    points = [w, *(minimise("lbfgs", objective, w, 99, memory=memory, iterations=k)[0] for k in range(1, 16))]
    for old, new in itertools.pairwise(points):
        (E, g), (E_new, g_new) = (loss_and_gradient(network, each, X, T) for each in (old, new))
        H = identity * (pairs[-1][0] @ pairs[-1][1] / (pairs[-1][1] @ pairs[-1][1]) if pairs else 1)
        for s, y in pairs[-memory:]:
            V = identity - np.outer(y, s) / (s @ y)
            H = V.T @ H @ V + np.outer(s, s) / (s @ y)
        p, s = -H @ g, new - old
        assert_allclose(s / np.linalg.norm(s), p / np.linalg.norm(p), rtol=0, atol=1e-10)
        assert E_new <= E + 1e-4 * (g @ s)
        assert abs(g_new @ s) <= 0.9 * abs(g @ s)
        pairs.append((s, g_new - g))


@pytest.mark.parametrize("size", [1, 5, 30])
def test_scg_solves_a_quadratic_in_about_its_size(size):
    objective, best = quadratic(size)
    assert_allclose(minimise("scg", objective, np.zeros(size), 999, iterations=size + 1)[0], best, atol=1e-6)


@each_optimiser
@pytest.mark.parametrize(
    ("function", "start", "best"),
    [
        (lambda w: (rosen(w), rosen_der(w)), [-1.2, 1], 1),
        (lambda w: (rosen(w), rosen_der(w)), [0] * 7, 1),
        (lambda w: (np.sum(w - np.log(w)), 1 - 1 / w), [10], 1),
        (lambda w: (np.sum(w - np.log(w)), 1 - 1 / w), [1e-5, 300], 1),
        (lambda w: (np.sum(np.exp(w) - w), np.exp(w) - 1), [-30], 0),
        (lambda w: (np.sum(np.exp(900 * w) / 900 - w), np.exp(900 * w) - 1), [-0.1], 0),
        (lambda w: (1e12 * (w @ w), 2e12 * w), [3, -4], 0),
    ],
)
def test_hard_objectives_are_solved_and_then_finished(name, parameters, function, start, best):
    with np.errstate(all="ignore"):
        found, finished = minimise(name, Objective.of(function, len(start)), start, 20_000, **parameters)
    assert_allclose(found, best, atol=1e-6)
    assert finished


@each_optimiser
@pytest.mark.parametrize("function", [lambda w: (w @ w, 2 * w), lambda w: (np.nan, w + 1)])
def test_an_optimum_or_an_undefined_start_stays_put(name, parameters, function):
    objective = Objective.of(function, 3)
    found, finished = minimise(name, objective, np.zeros(3), 50, 10, **parameters)
    assert_array_equal(found, 0)
    assert finished
    assert objective.evaluations == 1


@each_optimiser
def test_offers_change_no_bit(name, parameters):
    network, w, X, T = problem((3, 5, 2), True, 40)
    whole, _ = minimise(name, network.objective(X, T), w, 300, **parameters)
    for offer in (1, 2, 7):
        assert_array_equal(minimise(name, network.objective(X, T), w, 300, offer, **parameters)[0], whole)


def sine_median(hidden, train):
    network = Network((1, hidden, 1), False)
    objective = network.objective(SINE_X, SINE_T)
    starts = (network.initial(np.random.default_rng(seed), 0.01) for seed in range(100))
    return np.median([objective(train(network, objective, w)[0])[0] for w in starts])


@pytest.mark.parametrize("variant", ["default", "worksheet"])
@pytest.mark.parametrize(("hidden", "median"), [(1, 0.5891), (3, 0.168), (4, 0.167), (10, 0.170)])
def test_scg_on_the_sine_points(hidden, median, variant):
    found = sine_median(hidden, lambda _, f, w: minimise("scg", f, w, 1001, iterations=500, variant=variant))
    assert found == pytest.approx(median, rel=1e-3 if hidden == 1 else 0.1)


def test_scg_overfits_the_sine_points_in_the_end():
    assert sine_median(10, lambda _, f, w: minimise("scg", f, w, 10_001, iterations=5000)) < 1e-4


def test_sgd_on_the_sine_points():
    found = sine_median(4, lambda network, _, w: stream("sgd", network, w, SINE_X, SINE_T, 500, rate=0.1))
    assert found == pytest.approx(0.32, rel=0.1)


def bowl(w):
    if w[0] < -1:
        raise KeyError("too far")
    return (w + 5) @ (w + 5), 2 * (w + 5)


COMPILED_BOWL = numba.njit(bowl)


@pytest.mark.parametrize("function", [bowl, COMPILED_BOWL])
@pytest.mark.parametrize("name", ["scg", "lbfgs"])
@pytest.mark.slow
def test_an_objectives_exception_comes_out_of_advance(name, function):
    objective = Objective.of(function, 2)
    with pytest.raises(KeyError, match="too far"):
        minimise(name, objective, [0, 0], 50)
    loss, g = objective([1, 2])
    assert (loss, *g) == (85, 12, 14)
    assert objective.survey([[1, 2]], False)[0] == 85


def test_a_users_compiled_optimiser_counts_and_raises():
    @numba.njit
    def descend(handle, w, count):
        g = np.empty_like(w)
        for _ in range(count):
            evaluate(handle, w, g)
            w[0] -= 0.01 * g[0]

    objective, w = Objective.of(bowl, 1), np.zeros(1)
    descend(objective.handle, w, 3)
    assert objective.evaluations == 3
    assert_allclose(w, 5 * 0.98**3 - 5)
    with pytest.raises(KeyError, match="too far"):
        descend(objective.handle, w, 100)


def test_a_compiled_objective_is_compiled_once():
    first, second = Objective.of(COMPILED_BOWL, 2), Objective.of(COMPILED_BOWL, 3)
    assert first.handle[0] == second.handle[0]


@pytest.mark.parametrize("decorate", [lambda function: function, numba.njit])
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda w: (1.0, w[1:]), r"shape \(3,\), not \(2,\)"),
        (lambda w: (1.0, 2.0), r"shape \(3,\), not \(\)"),
        (lambda w: 1.0, "a pair"),
    ],
)
@pytest.mark.slow
def test_a_malformed_objective_is_a_clear_error(decorate, function, words):
    with pytest.raises(ValueError, match=words):
        minimise("scg", Objective.of(decorate(function), 3), np.ones(3), 10)
