"""Sparse data give what their dense form gives, without being made dense; and a fit's `transform`."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import harness
from algorithms import rules
from harness.families.pca import lanczos
from harness.families.pca.truth import Truth
from harness.measuring import observation, rows
from harness.measuring.measure import measure
from harness.measuring.sparse import matrix_from, rows_of
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import receive, send


def table(count, width, density=0.05):
    X = scipy.sparse.random_array((count, width), density=density, format="csr", rng=0)
    return X @ scipy.sparse.diags_array(1 + 9 * 0.7 ** np.arange(width))


@pytest.fixture
def never_small(monkeypatch):
    import harness.families.data  # noqa: F401  # or its modules would import the 0 and keep it

    monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 0)


@pytest.mark.parametrize("chosen", [(None, None), (np.arange(1, 70, 2), np.arange(1100)[::-3])])
@pytest.mark.parametrize("center, scale", [(True, False), (True, True), (False, False)])
@pytest.mark.slow
def test_sparse_rows_are_their_dense_form(never_small, chosen, center, scale):
    dense = table(70, 1100).toarray()
    dense[:, -1], dense[:, -4] = 0.1, 1e6 + np.arange(70)
    ours, plain = (
        rows_of(X, "X", *chosen).normalise(center, scale) for X in (scipy.sparse.csr_array(dense), dense)
    )
    X, U = plain.read(), np.random.default_rng(0).normal(size=(19, plain.width))
    assert ours.is_sparse
    for found, right in (
        (ours.read(), X),
        (np.hstack([block for _, block in ours.column_blocks(1)]), X),
        (ours.column_squares(), (X**2).sum(axis=0)),
        (ours.covariance_times(U), U @ X.T @ X / len(X)),
        (ours.covariance_along(U), U @ X.T @ X @ U.T / len(X)),
    ):
        assert_allclose(found, right, atol=1e-9 * abs(right).max())


def test_any_sparse_form_is_taken_and_left_unchanged(never_small):
    twice = scipy.sparse.csr_matrix(([1, 2, 3], [1, 0, 1], [0, 3, 3]), (2, 2))
    frame = pd.DataFrame([[2, 4], [0, 0]]).astype(pd.SparseDtype(int, 0))
    for X in (twice, twice.tocoo(), frame):
        assert harness.Data(X).contents.numbers().read().tolist() == [[2, 4], [0, 0]]
    assert twice.data.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match=r"NaN in row 1 \(from 0\), column 0"):
        harness.Data(scipy.sparse.csr_array([[0, 1], [np.nan, 0]]))


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 3])
def test_the_truth_is_lapacks_even_with_repeated_eigenvalues(never_small, copies):
    X = scipy.sparse.block_diag([table(1500 // copies, 1200 // copies, 0.02)] * copies)
    truth = Truth.of(rows_of(matrix_from(X, "X")).normalise(copies == 1, False), 4)
    dense = X.toarray() - (copies == 1) * X.mean(axis=0)
    values, vectors = np.linalg.eigh(dense.T @ dense / len(dense))
    assert_allclose(truth.values, values[:-5:-1], rtol=1e-10)
    assert_allclose(np.linalg.norm(truth.vectors @ vectors[:, -6:], axis=1), 1, rtol=1e-12)
    assert [len(tie.basis) for tie in truth.ties] == [3, 3] * (copies == 3)


def test_single_vectors_give_no_answer_that_cuts_through_a_tie():
    spectrum = np.r_[5, 4, 4, np.linspace(1, 0, 200)]
    assert lanczos.leading_singly(lambda U: U * spectrum, len(spectrum), 2) is None
    assert_allclose(lanczos.leading_singly(lambda U: U * spectrum, len(spectrum), 1)[0], [5])


@pytest.mark.slow
def test_a_run_measures_as_on_dense_data_and_a_network_fits_alike(never_small):
    X = table(200, 30, 0.2)
    ours, plain = (
        measure(rules["sanger"](), harness.Data(each, components=2, shuffle=False).task(0), 0, 2, 5)
        for each in (X, X.toarray())
    )
    for column in ("subspace_error", "eigenvalue_error", "captured_variance"):
        assert_allclose(ours.curve(column), plain.curve(column), rtol=1e-7)
    ours, plain = (harness.fit("sgd", each, X @ np.ones(30), epochs=2, test=0.2) for each in (X, X.toarray()))
    assert_allclose(ours.predict(X), plain.predict(X.toarray()))
    assert ours.test_loss == pytest.approx(plain.test_loss)


@pytest.mark.slow
def test_a_large_table_is_hashed_run_and_scored_within_its_estimate():
    X = table(20_000, 20_000, 5e-4)

    class Mine(harness.PCAProblem):
        def data(self, rng):
            return X

    problem = harness.Data(X, components=2)
    measure(rules["sanger"](), problem.task(0), 0, 0.001, 2)
    tracemalloc.start()
    measure(rules["sanger"](), problem.task(0), 0, 0.02, 5)
    before = observation.data_hash(Mine(components=2).task(0), 0, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < problem.memory() < 8 * 20_000**2 / 5
    X.data[-1] += 1
    assert observation.data_hash(Mine(components=2).task(0), 0, 1) != before


def test_large_arrays_reach_a_worker_with_no_copy_on_the_way():
    X = np.asfortranarray(np.arange(2.2e6).reshape(-1, 100))
    (payload := Payload(is_local=True)).add(harness.Data(X))
    assert np.shares_memory(payload.entries[0].buffers[0], X)
    send(pipe := io.BytesIO(), payload)
    pipe.seek(0)
    assert_array_equal((arrived := receive(pipe)).unpack(0).contents.X, X)
    assert np.shares_memory(arrived.entries[0].buffers[0], arrived.unpack(0).contents.X)


@pytest.mark.parametrize("standardize", [False, True])
def test_transform_and_its_inverse_are_scikit_learns(never_small, standardize):
    X = table(60, 6, 0.5)
    frame = pd.DataFrame(X.toarray(), columns=[*"abcdef"])
    theirs = make_pipeline(StandardScaler(with_std=standardize), PCA(3)).fit(frame.to_numpy())
    right = theirs.transform(frame.to_numpy())
    fit = harness.fit("exact_pca", frame, components=3, standardize=standardize)
    for rows_given in (frame.iloc[:, ::-1], frame.to_numpy(), X):
        assert_allclose(fit.transform(rows_given), right, atol=1e-9)
    assert_allclose(fit.transform(frame.iloc[4]), right[4:5])
    assert_allclose(fit.inverse_transform(right), theirs.inverse_transform(right), atol=1e-9)
    with pytest.raises(ValueError, match="5 columns, but the training X has 6"):
        fit.transform(X[:, 1:])
    with pytest.raises(ValueError, match="each of 3 components"):
        fit.inverse_transform(right[:, 1:])


def test_a_large_array_that_is_written_to_after_it_was_hashed_is_not_run():
    X = np.arange(2.2e6).reshape(-1, 100)
    (payload := Payload(is_local=True)).add(harness.Data(X))
    X[12_345, 67] = 0
    send(pipe := io.BytesIO(), payload)
    pipe.seek(0)
    with pytest.raises(RuntimeError, match="changed since the sweep began"):
        receive(pipe).unpack(0)


def test_only_rows_with_nan_are_dropped(never_small):
    X = np.arange(12.0).reshape(4, 3)
    X[0, 2] = X[2, 0] = np.nan
    for form in (np.array, scipy.sparse.csr_array):
        problem = harness.Data(form(X), missing="drop")
        assert_array_equal(problem.contents.numbers().read(), X[[1, 3]])
        assert problem.notes == ["Left out 2 of 4 rows, for missing values."]
        with pytest.raises(ValueError, match="inf in row 4"):
            harness.Data(form(np.vstack([X, [np.inf, -np.inf, 0]])), missing="drop")
