"""The PCA errors against LAPACK and their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.stats import ortho_group

from harness.columns import COMPONENT_COLUMNS
from harness.families.pca import errors as pca_errors
from harness.families.pca.truth import Truth
from harness.measuring.rows import Rows


def score(W, X, ordered=True):
    truth = Truth.of(Rows(X).normalise(center=True, scale=False), len(W))
    errors, table, _ = pca_errors.score(np.array([W], float), truth, ordered)
    return {name: values[0] for name, values in errors.items()}, dict(
        zip(COMPONENT_COLUMNS, table.T, strict=True)
    )


def with_spectrum(values, n):
    """Data whose covariance has exactly these eigenvalues, and its eigenvectors."""
    axes = ortho_group.rvs(n, random_state=1)
    rows = np.sqrt(len(values) * np.array(values, float))[:, None] * axes[: len(values)]
    return np.vstack([rows, -rows]), axes


@pytest.mark.parametrize("seed", range(12))
def test_errors_equal_their_definitions_on_tall_and_wide_data(seed):
    rng = np.random.default_rng(seed)
    rows, n = rng.integers(8, 40, 2)
    m = rng.integers(1, min(rows - 1, n) + 1)
    X, W = rng.normal(5, 1, (rows, n)) * rng.uniform(0.5, 3, n), rng.normal(size=(m, n))
    R = np.cov(X.T, bias=True)
    values, vectors = np.linalg.eigh(R)
    values, E = values[::-1][:m], vectors.T[::-1][:m]
    U, Q = W / np.linalg.norm(W, axis=1)[:, None], np.linalg.qr(W.T)[0]
    learned = np.diag(U @ R @ U.T)
    errors, table = score(W, X)
    assert_allclose(errors["subspace_error"], np.mean(np.sin(subspace_angles(W.T, E.T)) ** 2), atol=1e-12)
    assert_allclose(errors["variance_gap"], 1 - np.trace(Q.T @ R @ Q) / values.sum(), atol=1e-12)
    assert_allclose(errors["captured_variance"], np.trace(Q.T @ R @ Q) / np.trace(R))
    assert_allclose(errors["eigenvalue_error"], np.mean(np.abs(learned - values) / values))
    assert_allclose(table["eigenvalue"], values)
    assert_allclose(table["learned_eigenvalue"], learned)
    assert_allclose(table["weight_error"], np.minimum(((W - E) ** 2).sum(1), ((W + E) ** 2).sum(1)))
    assert_allclose(table["alignment"], ((U @ E.T) ** 2).max(axis=1))
    assert_allclose(
        score(W, X, ordered=False)[1]["learned_eigenvalue"], np.linalg.eigvalsh(Q.T @ R @ Q)[::-1]
    )


def test_a_tiny_angle_is_resolved():
    X, axes = with_spectrum([3, 2, 1], 5)
    assert_allclose(score([axes[0] + 1e-9 * axes[3]], X)[0]["subspace_error"], 1e-18, rtol=1e-4)


def test_each_lost_direction_counts_one():
    X, axes = with_spectrum([4, 3, 2, 1], 5)
    for ordered in (True, False):
        assert_allclose(score([axes[0], 2 * axes[0], 0 * axes[0]], X, ordered)[0]["subspace_error"], 2 / 3)


def test_a_subspace_rule_is_scored_by_its_ritz_vectors():
    X, axes = with_spectrum([4, 3, 2, 1], 6)
    W = np.random.default_rng(0).normal(size=(3, 3)) @ axes[:3]
    assert score(W, X, ordered=False)[0]["weight_error"] < 1e-20
    assert score(W, X, ordered=True)[0]["weight_error"] > 0.1


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize(
    ("values", "n", "m", "tied"),
    [
        ([5, 2, 2, 1], 6, 4, [1, 2]),
        ([5, 2, 2, 2, 1], 6, 3, [1, 2, 3]),
        ([5, 2], 6, 4, [2, 3, 4, 5]),
        ([5, 2], 30, 4, list(range(2, 30))),
        ([1, 1, 1], 3, 2, [0, 1, 2]),
    ],
)
def test_any_basis_of_a_tie_is_right(values, n, m, tied, ordered):
    X, axes = with_spectrum(values, n)
    axes[tied] = ortho_group.rvs(len(tied), random_state=2) @ axes[tied]
    errors, table = score(axes[:m], X, ordered)
    assert max(errors[name] for name in errors if name != "captured_variance") < 1e-12
    assert_allclose(table["alignment"], 1)


def test_a_tie_does_not_excuse_missing_a_larger_component_or_repeating_a_row():
    X, axes = with_spectrum([5, 2, 2, 2, 1], 6)
    assert_allclose(score(axes[1:4], X)[0]["subspace_error"], 1 / 3)
    assert score(axes[[0, 1, 1]], X)[0]["weight_error"] > 0.3


def test_data_with_no_variance_have_no_wrong_answer():
    errors, _ = score(np.eye(2, 4), np.full((9, 4), 0.1))
    assert errors == pytest.approx(dict.fromkeys(errors, 0) | {"captured_variance": 1}, abs=1e-20)
