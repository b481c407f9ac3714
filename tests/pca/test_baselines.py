"""The baselines give what their libraries give."""

import numpy as np
import pytest
from sklearn.decomposition import IncrementalPCA

import harness
from algorithms import Setup, rules
from tests.pca.driving import eigenvectors, geometric, learned, orthonormal


@pytest.mark.parametrize(
    ("rows", "n", "m", "rank"), [(200, 9, 4, 4), (200, 9, 9, 9), (12, 30, 5, 5), (3, 30, 5, 2)]
)
def test_exact_pca(rows, n, m, rank):
    X = geometric(n, rows)
    W = learned("exact_pca", X, orthonormal(m, n), 1)
    np.testing.assert_allclose(W @ W.T, np.eye(m), atol=1e-12)
    np.testing.assert_allclose(np.abs(W[:rank] @ eigenvectors(X, rank).T), np.eye(rank), atol=1e-10)


@pytest.mark.parametrize("name", ["exact_pca", "incremental_pca"])
@pytest.mark.parametrize("rows", [2, 50])
def test_zeros_give_an_orthonormal_basis(name, rows):
    W = learned(name, np.zeros((rows, 6)), orthonormal(3, 6), 1)
    np.testing.assert_allclose(W @ W.T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("cuts", [[], [1, 17, 18, 99]])
def test_incremental_pca_is_scikit_learns_fit_however_the_stream_is_cut(batch_size, cuts):
    X, rule = geometric(9, 105), rules["incremental_pca"](batch_size=batch_size)
    state = rule.start(Setup(orthonormal(3, 9), len(X)))
    for piece in np.split(X, cuts):
        rule.advance(state, piece)
    np.testing.assert_allclose(
        rule.weights(state), IncrementalPCA(3, batch_size=batch_size).fit(X).components_, atol=1e-12
    )


def test_incremental_pca_learns_every_row_that_it_counts():
    rng = np.random.default_rng(0)
    for rows, seen in [
        (53, 53),
        (53, 26),
        (50, 50),
        *np.sort(rng.integers(6, 120, (30, 2)))[:, ::-1].tolist(),
    ]:
        X, size = geometric(10, rows), int(rng.choice([5, 7, 16, 50]))
        options = {"components": 5, "epochs": seen / rows, "shuffle": False}
        fit = harness.fit(f"incremental_pca[batch_size={size}]", X, **options)
        wanted = IncrementalPCA(5, batch_size=size).fit(X[:seen]).components_
        assert fit.samples == seen
        np.testing.assert_allclose(np.abs(fit.weights @ wanted.T), np.eye(5), atol=1e-9)
