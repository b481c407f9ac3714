"""The default schedules need no tuning, on real data and on awkward data."""

import numpy as np
import pytest
from sklearn import datasets

import harness
from algorithms import Hebbian, Setup, register, rules
from tests.pca.driving import ONLINE, eigenvectors, gaussian, geometric, learned, missed, orthonormal, train

SEEDS = range(20)
each_rule = pytest.mark.parametrize("name", [*ONLINE, "ascent"])


def centred(X):
    return X - X.mean(axis=0)


class Ascent(Hebbian):
    """A user's rule: Oja and Karhunen's stochastic gradient ascent."""

    def update(self, W, x, y, rate):
        return W + rate * (np.outer(y, x) - (np.diag(y * y) + 2 * np.tril(np.outer(y, y), -1)) @ W)


@pytest.fixture(autouse=True)
def users_rule():
    register("ascent")(Ascent)


def people(seed=0, rows=1000):
    """Ages, incomes, heights, sexes, children, house prices and scores."""
    g = np.random.default_rng(seed)
    money = g.lognormal([10.5, 12], [0.6, 0.5], (rows, 2))
    return np.c_[
        g.normal([40, 170, 3], [12, 9, 0.5], (rows, 3)), money, g.integers(0, 2, rows), g.poisson(2, rows)
    ]


def worst_error(name, X, m, *, seeds=range(3), shuffle=True, epochs=150, rank=None, **parameters):
    X = centred(X)
    truth = eigenvectors(X, rank or m)
    starts = [(orthonormal(m, X.shape[1], seed), seed if shuffle else None) for seed in seeds]
    return np.max([missed(learned(name, X, W, epochs, seed=seed, **parameters), truth) for W, seed in starts])


@each_rule
@pytest.mark.slow
def test_digits(name):
    assert worst_error(name, datasets.load_digits().data, 5, seeds=SEEDS) < 1e-3


@each_rule
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
@pytest.mark.slow
def test_ill_conditioned_data(name, load):
    assert worst_error(name, load().data, 5, seeds=SEEDS) < 1e-3


@each_rule
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_each_variance_of_a_table_in_mixed_units(name, seed):
    X = people(seed)
    fit = harness.fit(name, X, epochs=100, seed=seed)
    np.testing.assert_allclose(fit.eigenvalues, np.linalg.eigvalsh(np.cov(X.T, bias=True))[:1:-1], rtol=5e-3)


@each_rule
@pytest.mark.parametrize("factor", [1e-90, 1e-6, 1e6, 1e90])
@pytest.mark.slow
def test_scale_does_not_matter(name, factor):
    X, W = geometric(), orthonormal(4, 16)
    assert missed(learned(name, factor * X, W, 60, seed=0), eigenvectors(X, 4)) < 1e-4


@each_rule
@pytest.mark.parametrize("factor", [1e2, 1e3, 1e4, 1e5, 1e6])
@pytest.mark.slow
def test_one_outlier(name, factor):
    X = geometric()
    X[77] *= factor
    assert worst_error(name, X, 4, seeds=SEEDS if factor == 1e6 else range(3)) < 1e-3


@each_rule
@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("at_mean", [True, False])
@pytest.mark.slow
def test_a_long_run_of_identical_rows_at_the_start(name, shuffle, at_mean):
    X = geometric()
    run = np.tile(0 * X[0] if at_mean else X[0], (2000, 1))
    assert worst_error(name, np.vstack([run, X]), 4, shuffle=shuffle, epochs=60) < 1e-3


@each_rule
@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.slow
def test_rows_sorted_by_class(name, shuffle):
    X = geometric() + np.repeat(2 * orthonormal(3, 16), 200, axis=0)
    assert worst_error(name, X, 3, shuffle=shuffle) < 1e-3


@each_rule
@pytest.mark.slow
def test_constant_columns(name):
    assert worst_error(name, np.hstack([np.full((600, 3), 7.0), geometric()]), 4) < 1e-3


@each_rule
def test_tied_eigenvalues(name):
    whitened = np.linalg.svd(geometric(8), full_matrices=False)[0]
    X = whitened * np.sqrt([4, 4, 2, 1, 1, 1, 0.1, 0.1])
    W = learned(name, X, orthonormal(4, 8), 150, seed=0)
    assert missed(W, np.eye(8)[:3]) < 1e-3
    assert missed(np.eye(8)[:6], np.linalg.qr(W.T)[0].T) < 1e-3


@each_rule
@pytest.mark.parametrize("memory", [None, 50])
@pytest.mark.parametrize(("rank", "m", "n"), [(2, 5, 12), (1, 6, 6)])
@pytest.mark.slow
def test_rank_below_the_number_of_components(name, memory, rank, m, n):
    X = gaussian(np.r_[0.5 ** np.arange(rank), np.zeros(n - rank)])
    for seed in range(4):
        W = learned(name, X, orthonormal(m, n, seed), 60, seed=seed, memory=memory)
        assert missed(W, eigenvectors(X, rank)) < 1e-10
        assert np.linalg.cond(W) < (1.5 if rules[name].ordered else 1e3)
        if rules[name].ordered:
            assert np.abs(X @ W[rank:].T).max() < 1e-4


@each_rule
@pytest.mark.parametrize("memory", [None, 4])
@pytest.mark.slow
def test_zeros_leave_the_weights_alone(name, memory):
    W = orthonormal(3, 6)
    np.testing.assert_allclose(learned(name, np.zeros((50, 6)), W, 200, memory=memory), W, atol=1e-12)


@each_rule
@pytest.mark.slow
def test_weights_stay_bounded_on_wild_streams(name):
    random = np.random.default_rng(0)
    for _ in range(40):
        n = int(random.choice([1, 2, 5, 30, 300]))
        m, memory = int(random.integers(1, min(n, 12) + 1)), random.choice([None, 4, 30])
        X = (
            random.normal(size=(40, n))
            * 10 ** random.uniform(-6, 0, n)
            * 10 ** random.uniform(-5, 5, (40, 1))
        )
        X = np.repeat(X * (random.random((40, 1)) < 0.8), random.choice([1, 1, 1, 100], 40), axis=0)
        rule = rules[name](memory=memory, gain=float(random.choice([0.1, 1, 10])))
        state = rule.start(Setup(orthonormal(m, n), len(X)))
        for piece in np.array_split(np.vstack([X, X, X]), 60):
            rule.advance(state, piece)
            assert np.linalg.norm(rule.weights(state)) < 1e4


@each_rule
def test_ordered_rules_find_each_eigenvector(name):
    X = geometric()
    rate = None if rules[name].ordered else 0.01  # the safeguards would turn the rows to the eigenvectors
    W = learned(name, X, orthonormal(4, 16), 150, seed=0, rate=rate)
    distance = np.abs(np.abs(W @ eigenvectors(X, 4).T) - np.eye(4)).max()
    assert distance < 0.01 if rules[name].ordered else distance > 0.1


@pytest.mark.parametrize("name", ["oja", "foldiak"])
def test_turning_keeps_the_span(name):
    X, W = geometric()[:64], orthonormal(5, 16)
    X[0] *= 10 / np.linalg.norm(X[0])  # which starts the schedule as `reference` does
    unturned, turned = rules[name]().reference(W, X), learned(name, X, W, 1)
    assert np.abs(turned - unturned).max() > 1e-3
    assert missed(turned, np.linalg.qr(unturned.T)[0].T) < 1e-20


@each_rule
@pytest.mark.slow
def test_well_conditioned_data_are_not_deflated(name):
    X = gaussian(np.r_[np.geomspace(1, 0.25, 5), np.full(59, 1 / 64)])
    for seed in range(5):
        rule, state = train(name, X, orthonormal(5, 64, seed), 30, seed=seed)
        assert rule.diagnostics(state).get("groups", 1) == 1


@each_rule
def test_forgetting_follows_a_change(name):
    before = geometric(8, 500, 0.3)
    after, rule = before[:, ::-1].copy(), rules[name](memory=200)
    state = rule.start(Setup(orthonormal(2, 8), 500))
    rule.advance(state, np.vstack([before] * 400 + [after] * 12))
    assert missed(rule.weights(state), eigenvectors(after, 2)) < 0.02
