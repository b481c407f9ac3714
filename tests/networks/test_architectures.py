"""Every activation, no hidden layer, weight decay and a decaying rate, for every kind of trainer."""

import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

import harness
from algorithms import rules
from algorithms.networks.model import gradient
from harness import specs
from harness.families.contract import problems
from harness.families.networks.catalogue.teacher import weight_error
from tests.networks.textbook import SHAPES, batches, loss_and_gradient, problem, stream

LINEAR = [((1, 1), False), ((5, 1), False), ((16, 3), False), ((19, 11), True), ((3, 2), True)]
# Each pair of an activation and a choice of weight decay has its own kernels for single samples.
CASES = [
    *((*shape, {"activation": "relu", "weight_decay": 0.03}) for shape in SHAPES),
    *((*shape, {"activation": "logistic"}) for shape in SHAPES),
    *((*shape, {"weight_decay": 0.03}) for shape in LINEAR),
]


def task_of(spec):
    return specs.expand(spec, problems)[0].task(0)


@pytest.mark.parametrize("rows", [1, 11, 203])
@pytest.mark.parametrize(("sizes", "classify", "options"), CASES)
def test_the_gradient_is_the_textbook_one(sizes, classify, options, rows):
    network, w, X, T = problem(sizes, classify, rows, **options)
    objective, g, (loss, expected) = network.objective(X, T), 0 * w, loss_and_gradient(network, w, X, T)
    assert np.isnan(objective(np.full_like(w, np.nan))[0])  # and it must leave nothing behind
    assert_allclose([objective(w)[0], gradient(network.workspace(), w, X, T, g)], loss, rtol=1e-12)
    assert_allclose([objective(w)[1], g], [expected] * 2, rtol=0, atol=1e-11)


@pytest.mark.parametrize(("sizes", "classify", "options"), [case for case in CASES if max(case[0]) < 30])
def test_the_gradient_is_the_slope_of_the_loss_that_the_outputs_give(sizes, classify, options):
    network, w, X, T = problem(sizes, classify, 9, **options)

    def loss(w):
        Y, penalty = network.outputs(w, X), sum(np.sum(W**2) for W, _ in network.layers(w))
        fit = -np.sum(T * np.log(Y)) if classify else np.sum((Y - T) ** 2) / 2
        return fit + len(X) * network.weight_decay / 2 * penalty

    slopes = [(loss(w + step) - loss(w - step)) / 2e-6 for step in 1e-6 * np.eye(len(w))]
    assert_allclose(network.objective(X, T)(w)[1], slopes, atol=1e-6)


@pytest.mark.parametrize(("rate", "decay"), [(0.01, None), (0.01, 7.5), (None, None)])
@pytest.mark.parametrize(("batch_size", "momentum"), [(1, 0), (5, 0.5)])
@pytest.mark.parametrize(("sizes", "classify", "options"), CASES)
@pytest.mark.slow
def test_sgd_is_its_formula_however_it_is_cut(sizes, classify, options, batch_size, momentum, rate, decay):
    network, w, X, T = problem(sizes, classify, 23, **options)
    parameters = {"rate": rate, "decay": decay, "batch_size": batch_size, "momentum": momentum}
    found, cut = (stream("sgd", network, w, X, T, 2, piece, **parameters) for piece in (None, 3))
    assert_array_equal(cut[0], found[0])
    assert cut[1] == found[1]
    v, b, learned = 0, 2 + network.weight_decay, 0
    for x, t in batches(X, T, batch_size, 2):
        g = loss_and_gradient(dataclasses.replace(network, weight_decay=0), w, x, t)[1] / len(x)
        errors = network.outputs(w, x) - t
        adaptive = 1 / (b + g @ g / (np.sum(2 * abs(errors) if classify else errors**2) / len(x)))
        b += 0.1 * adaptive * (g @ g)
        step = rate / (1 + learned / (decay or np.inf)) if rate else (1 - momentum) * adaptive
        v = momentum * v - step * loss_and_gradient(network, w, x, t)[1] / len(x)
        w, learned = w + v, learned + len(x)
    assert_allclose(found[0], w, rtol=0, atol=1e-10)


def test_with_no_hidden_layer_a_fit_is_ridge_or_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 5))
    y = X @ rng.normal(size=5) + rng.normal(size=80) + 2
    options = {"hidden": 0, "weight_decay": 0.1, "standardize": False}
    fit = harness.fit("lbfgs", X, y, **options)
    assert_allclose(fit.predict(X), Ridge(alpha=0.1 * 80).fit(X, y).predict(X), atol=1e-6)
    labels = np.array(list("abc"))[np.digitize(y, [1, 3])]
    theirs = LogisticRegression(C=1 / (0.1 * 80), tol=1e-12).fit(X, labels)
    assert_allclose(harness.fit("lbfgs", X, labels, **options).weights[0][0], theirs.coef_, atol=1e-5)


def test_the_loss_holds_the_penalty_and_the_held_out_loss_does_not():
    plain, decayed = (task_of(f"diabetes[activation=relu,weight_decay={each}]") for each in (0, 0.5))
    w = plain.initial(0)
    before, after = (task.score(w[None], np.zeros(1), None, 0).errors for task in (plain, decayed))
    penalty = 0.25 * sum(np.sum(W**2) for W, _ in plain.network.layers(w))
    assert_allclose(after["loss"], before["loss"] + penalty)
    assert after["test_loss"] == before["test_loss"]


@pytest.mark.parametrize("activation", ["tanh", "relu", "logistic"])
def test_a_network_with_the_teachers_function_has_no_weight_error(activation):
    network, w, X, _ = problem((3, 4, 4, 2), False, 9, activation=activation)
    teacher, student = network.layers(w), network.layers(twin := w.copy())
    for (W, b), (V, c) in itertools.pairwise(student):
        factor = 3.0 if activation == "relu" else -1.0
        c += V[:, 0] * (activation == "logistic")  # σ(a) = 1 − σ(−a)
        W[0], b[0], V[:, 0] = factor * W[0], factor * b[0], V[:, 0] / factor
        W[:], b[:], V[:] = W[::-1].copy(), b[::-1].copy(), V[:, ::-1].copy()
    assert_allclose(network.outputs(twin, X), network.outputs(w, X))
    assert weight_error(student, teacher, activation) < 1e-25
    assert weight_error(network.layers(-w), teacher, activation) > 0.01


@pytest.mark.parametrize("options", ["hidden=0", "hidden=1,activation=relu", "hidden=2,activation=logistic"])
@pytest.mark.slow
def test_a_student_finds_its_teacher(options):
    runs = harness.run("lbfgs", f"teacher[n=4,{options}]", seeds=5, checkpoints=1).runs
    fitted = runs[runs.error < 1e-12]  # the others are at local minima
    assert len(fitted) >= 2
    assert fitted.weight_error.max() < 1e-6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"activation": "rellu"}, "Did you mean 'relu'"),
        ({"weight_decay": -1}, "at least 0"),
        ({"weight_decay": np.nan}, "finite"),
        ({"hidden": (4, 0)}, "use hidden=0"),
        ({"hidden": -1}, "at least 0"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        harness.fit("sgd", np.eye(3), np.arange(3), **options)


def test_a_rule_says_how_its_steps_are_set():
    names = ["sgd", "sgd[rate=0.1]", "adam", "adam[decay=10]"]
    found = [specs.expand(name, rules)[0].steps for name in names]
    assert found == ["adaptive", "constant", "constant", "decaying"]
    with pytest.raises(ValueError, match="decay needs a number for rate"):
        specs.expand("sgd[decay=10]", rules)


@pytest.mark.parametrize("options", [{"hidden": 0}, {"activation": "relu", "weight_decay": 0.1}])
@pytest.mark.slow
def test_the_default_target_of_a_users_data_can_be_reached(options):
    X = np.random.default_rng(0).normal(size=(150, 3))
    data = harness.Data(X, X[:, 0] + X[:, 1] * X[:, 2] > 0, **options)
    assert options.items() <= vars(data).items()
    assert list(harness.run("scg", [data], seeds=1, checkpoints=1).runs.status) == ["converged"]
