"""The truth of tables that are too large to decompose, against LAPACK on ones that are not."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import harness
from algorithms import rules
from harness.families.pca import errors, lanczos
from harness.families.pca import truth as truths
from harness.families.pca.covariance import Covariance, Matrix, OfRows
from harness.families.pca.truth import Truth
from harness.measuring import rows
from harness.measuring.measure import measure
from harness.measuring.rows import Rows

TAIL = 0.3 / np.arange(1, 200)
SPECTRA = {
    "gap": [9, 7, 5, 3, *TAIL],
    "graded": 0.02 ** np.arange(30),
    "no gap": np.linspace(1, 0.5, 300),
    "tie within": [9, 5, 5, 3, *TAIL],
    "tie across": [9, 7, 3, 3, 3, 3, *TAIL],
    "near tie": [9, 7, 5, 3, 3 - 3e-5, *TAIL],
    "long tie": [9, 7, *[3] * 40, *TAIL],
    "low rank": [9, 7],
    "exact rank": [9, 7, 5, 3],
    "nothing": [0],
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(truths, "_SMALL", 50)
    monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 0)
    with threadpool_limits(1):  # as in a worker
        yield


def with_spectrum(values, count, n):
    rng, values = np.random.default_rng(0), np.array(values, float)[: min(count - 1, n)]
    left = np.linalg.qr(np.column_stack([np.ones(count), rng.normal(size=(count, len(values)))]))[0][:, 1:]
    axes = np.linalg.qr(rng.normal(size=(n, len(values))))[0].T
    return left * np.sqrt(count * values) @ axes, Covariance(values, axes)


@pytest.mark.parametrize("shape", [(400, 380), (340, 500), (800, 320), (45, 600)])
@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.slow
def test_every_error_is_right_down_to_1e_14(name, shape):
    X, covariance = with_spectrum(SPECTRA[name], *shape)
    found, exact = Truth.of(Rows(X).normalise(True, False), 4), Truth.of_covariance(covariance, 4)
    assert_allclose(found.values, exact.values, atol=1e-13)
    assert [tie.rows for tie in found.ties] == [tie.rows for tie in exact.ties]
    rng = np.random.default_rng(1)
    answer = np.linalg.qr(np.vstack([covariance.axes[:4], rng.normal(size=(4, shape[1]))]).T)[0].T[:4]
    W = (
        answer
        + np.array([1, 1e-3, 1e-7])[:, None, None] * rng.normal(size=(3, 4, shape[1])) / shape[1] ** 0.5
    )
    for ordered in (True, False):
        ours, theirs = (errors.score(W, truth, ordered)[0] for truth in (found, exact))
        assert_allclose(ours["subspace_error"], theirs["subspace_error"], rtol=1e-3, atol=1e-20)
        for column in ours.keys() - {"weight_error"} if name == "near tie" else ours:
            assert_allclose(ours[column], theirs[column], rtol=1e-6, atol=1e-10, err_msg=column)


@pytest.mark.parametrize(
    ("name", "is_found"),
    [("gap", True), ("graded", True), ("tie across", True), ("low rank", True), ("long tie", False)],
)
def test_lanczos_answers_in_few_passes_or_not_at_all(name, is_found):
    X, _ = with_spectrum(SPECTRA[name], 400, 380)
    assert (lanczos.leading(Matrix(X.T @ X).times, 380, 4, 12) is not None) == is_found


def test_lanczos_restarts_where_there_is_no_gap(monkeypatch):
    monkeypatch.setattr(lanczos, "_BASIS_BYTES", 0)
    X = np.random.default_rng(0).normal(size=(300, 300))
    assert lanczos.leading(OfRows(Rows(X)).times, 300, 3, 5) is None
    values, vectors = lanczos.leading(OfRows(Rows(X)).times, 300, 3, 200)
    _, singular, axes = np.linalg.svd(X)
    assert_allclose(values[:3], singular[:3] ** 2 / 300, rtol=1e-13)
    assert np.abs(vectors[:3] @ axes[3:].T).max() < 1e-11


@pytest.mark.parametrize(("unit", "error"), [(1e4, 1e-19), (1e5, 5e-15)])
def test_a_column_in_far_larger_units_does_not_end_lanczos_early(unit, error):
    X = np.random.default_rng(0).normal(size=(300, 1100))
    X[:, :6] *= [unit, 6, 5, 4, 3.5, 3]
    vectors = lanczos.leading(OfRows(Rows(X)).times, 1100, 5, 60)[1][:5]
    axes = np.linalg.svd(X, full_matrices=False)[2][:5]
    assert np.square(vectors - vectors @ axes.T @ axes).sum() / 5 < error


@pytest.mark.parametrize("unit", [1e4, 1e6, 1e8, 1e9])
@pytest.mark.parametrize(
    ("column", "count", "width"), [(0, 300, 40), (25, 300, 40), (25, 60, 1200), (0, 400, 380), (7, 800, 380)]
)
@pytest.mark.slow
def test_a_column_in_far_larger_units_hides_no_other_component(column, count, width, unit):
    X, _ = with_spectrum(0.8 ** np.arange(40), count, width)
    large = X[:, column] / np.linalg.norm(X[:, column])
    others = np.delete(X, column, 1)
    others -= np.outer(large, large @ others)  # so that the large column is a component by itself
    axes = np.insert(np.linalg.svd(others, full_matrices=False)[2], column, 0, axis=1)
    truth = Truth.of(Rows(np.insert(others, column, unit * X[:, column], axis=1)), 3)
    right, wrong = (np.vstack([np.eye(width)[column], axes[pair]]) for pair in ([0, 1], [2, 3]))
    assert_allclose(errors.subspace_error(np.stack([right, wrong]), truth), [0, 2 / 3], atol=1e-14)


def test_a_decomposition_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(truths, "available_memory", lambda: 10**6)
    with pytest.raises(ValueError, match="whole decomposition"):
        Truth.of(Rows(with_spectrum(SPECTRA["long tie"], 400, 380)[0]), 4)


@pytest.mark.parametrize(
    "chosen", [(None, None), (np.arange(1, 70, 2), None), (np.arange(3, 60), np.arange(5, 90))]
)
def test_blocks_of_rows_and_of_columns_make_up_the_table(chosen):
    X = np.asfortranarray(np.random.default_rng(0).normal(9, 1, (70, 90)), np.float32)
    data = Rows(X, "X", *chosen).normalise(True, True)
    assert_allclose(np.vstack([block.copy() for block in data.blocks(1)]), data.read())
    assert_allclose(np.hstack([block for _, block in data.column_blocks(1)]), data.read())


@pytest.mark.slow
def test_a_run_on_a_wide_table_stays_within_its_estimate_and_never_copies_the_table(monkeypatch):
    monkeypatch.setattr(truths, "_SMALL", 1000)
    X = np.random.default_rng(0).standard_normal((400, 40_000), np.float32)
    problem = harness.Data(X, components=2)
    measure(rules["sanger"](), harness.Data(X[:9, :9], components=2).task(0), 0, 1, 2)
    tracemalloc.start()
    measure(rules["sanger"](), problem.task(0), 0, 1, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < problem.memory() - problem._data_bytes() < 2 * X.nbytes
