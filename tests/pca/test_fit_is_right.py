"""With no epochs and no rate, a fit is right or says that it is not."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.decomposition import PCA

import harness
from algorithms import PCARule
from tests.pca.driving import ONLINE, geometric


def true_eigenvalues(X, m):
    return np.linalg.eigvalsh(np.cov(X.T, bias=True))[::-1][:m]


@pytest.mark.parametrize("name", [*ONLINE, "exact_pca"])
def test_it_equals_scikit_learn_signs_included(name):
    X = datasets.load_wine().data
    fit = harness.fit(name, X)
    assert fit.converged
    np.testing.assert_allclose(fit.eigenvalues, true_eigenvalues(X, 5), rtol=5e-3)
    np.testing.assert_allclose(fit.components, PCA(5).fit(X).components_, atol=0.03)


@pytest.mark.slow
def test_it_goes_on_while_that_helps():
    X = geometric(40, 150, 0.85)
    fit = harness.fit("aprl", X, components=30)
    assert fit.samples > 100 * len(X)
    np.testing.assert_allclose(fit.eigenvalues, true_eigenvalues(X, 30), rtol=5e-3)


@pytest.mark.parametrize("name", ONLINE)
@pytest.mark.slow
def test_pure_noise_with_its_close_eigenvalues_is_fitted(name):
    X = np.random.default_rng(1).normal(size=(1000, 20))
    fit = harness.fit(name, X)
    np.testing.assert_allclose(fit.eigenvalues, true_eigenvalues(X, 5), rtol=1e-3)
    again = harness.fit(fit.algorithm, X, epochs=fit.samples / len(X))
    np.testing.assert_array_equal(again.weights, fit.weights)


def test_a_long_table_needs_few_epochs():
    X = geometric(4, 200_000)
    fit = harness.fit("sanger", X, components=2)
    assert fit.samples <= 25 * len(X)
    np.testing.assert_allclose(fit.eigenvalues, true_eigenvalues(X, 2), rtol=1e-3)


def beside_a_huge_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 5)) @ rng.normal(size=(5, 5)) * [5, 3, 1e10, 2, 1]
    return X, *np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[1:]


@pytest.mark.parametrize("name", ["sanger", "oja", "exact_pca"])
def test_small_components_beside_a_huge_one_are_found(name):
    X, roots, _ = beside_a_huge_column()
    np.testing.assert_allclose(
        harness.fit(name, X, components=4).eigenvalues, roots[:4] ** 2 / 500, rtol=5e-3
    )


def test_small_components_beside_a_huge_one_are_checked():
    X, _, axes = beside_a_huge_column()
    assert harness.fit(Still(), X, init=axes[:3], epochs=1).converged
    assert not harness.fit(Still(), X, init=axes[[0, 1, 4]], epochs=1).converged


def test_a_variance_of_zero_is_checked_against_the_least_that_is_not():
    A = np.random.default_rng(0).normal(size=(200, 2)) * [1e4, 1]
    X = np.column_stack([A, A[:, 1]])
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2]
    assert harness.fit(Still(), X, init=axes, epochs=1).converged
    axes[2] += 0.01 * axes[0]
    assert not harness.fit(Still(), X, init=axes, epochs=1).converged


class Still(PCARule):
    def advance(self, W, X):
        pass


def test_a_rule_that_gets_nowhere_raises_soon():
    with pytest.raises(harness.NotConvergedError, match="exact_pca") as raised:
        harness.fit(Still(), geometric(rows=50))
    assert not raised.value.fit.converged
    assert raised.value.fit.samples <= 1600 * 50


def test_a_start_on_the_wrong_eigenvectors_is_not_passed():
    X = geometric(rows=50)
    with pytest.raises(harness.NotConvergedError):
        harness.fit(Still(), X, init=np.linalg.svd(X)[2][1:4])


def test_a_budget_or_a_rate_is_taken_as_given_with_a_verdict():
    X = geometric()
    short, slow, long = (
        harness.fit("sanger", X, epochs=0.1),
        harness.fit("sanger[rate=1e-6]", X),
        harness.fit("sanger", X, epochs=50),
    )
    assert (short.converged, slow.converged, long.converged) == (False, False, True)
    assert "more epochs" in short.message
    assert slow.samples == 100 * len(X)


@pytest.mark.parametrize(
    "X", [np.ones((9, 3)), np.outer(np.arange(9.0), [1, 2, 3]), np.vstack([np.eye(3), -np.eye(3)])]
)
def test_constant_deficient_and_tied_data_converge(X):
    np.testing.assert_allclose(
        harness.fit("sanger", X, components=2).eigenvalues, true_eigenvalues(X, 2), atol=1e-6
    )


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("name", ["oja", "sanger[rate=0.01]", "aprl"])
@pytest.mark.slow
def test_a_brief_fit_names_a_bad_value_even_if_it_never_learns_from_it(name, bad):
    X = geometric()
    X[500, 3] = bad
    for epochs in (0.1, 1):
        with pytest.raises(ValueError, match="row 500"):
            harness.fit(name, X, epochs=epochs, center=False, shuffle=False)


@pytest.mark.parametrize("shape", [(7, 1), (50, 3), (61, 13), (29, 300)])
@pytest.mark.parametrize("center", [True, False])
def test_eigenvalues_are_the_variances_along_the_components(shape, center):
    X = np.random.default_rng(0).normal(size=shape) + 3
    fit = harness.fit("sanger", X, components=min(shape[1], 9), epochs=1, center=center)
    outputs = (X - center * X.mean(axis=0)) @ fit.components.T
    np.testing.assert_allclose(fit.eigenvalues, (outputs**2).mean(axis=0), rtol=1e-12)


def test_one_point_zero_is_neither_a_count_nor_a_share():
    with pytest.raises(ValueError, match="one component or all of the variance"):
        harness.fit("aprl", geometric(), components=1.0)


def test_grow_matches_columns_by_name():
    frame = pd.DataFrame(geometric(3), columns=list("abc"))
    first = harness.fit("aprl", frame, components=1)
    grown = first.grow(frame[["c", "a", "b"]], 2)
    np.testing.assert_array_equal(grown.components, first.grow(frame, 2).components)
    with pytest.raises(ValueError, match="no option 'epoch'"):
        first.grow(frame, 2, epoch=3)
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        grown.grow(frame[["a", "c"]], 3)
