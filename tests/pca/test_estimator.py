"""`OnlinePCA`, against scikit-learn's exact PCA and its conventions."""

import copy
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import harness
from algorithms import Hebbian
from algorithms.pca import groups
from algorithms.registry import rules
from harness import OnlinePCA

STREAMING = [name for name, rule in rules.items() if rule.__module__.startswith("algorithms.pca.")]
VARIANTS = [
    "sanger[warm_start=50]",
    "oja[spare=2]",
    "isvd[warm_start=50]",
    "sanger[rate=0.05,decay=1000,warmup=2]",
]
PLUGIN = """
import math
import numpy as np
from algorithms import Hebbian, register

@register("on_vectors")
class OnVectors(Hebbian):
    def update(self, W, x, y, rate):
        return W + rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)

@register("on_numba")
class OnNumba(Hebbian):
    def update(self, W, x, y, rate):
        step, rest = np.zeros(W.shape), x.copy()
        for i in range(len(W)):
            if y[i] != 0:
                rest -= y[i] * W[i]
                step[i] = y[i] * rest
        return W + rate * step

@register("on_numpy")
class OnNumpy(Hebbian):
    def update(self, W, x, y, rate):
        y = np.array([math.fsum(row * x) for row in W])
        return W + rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
"""


def table(rows=600, n=8, ratio=0.6):
    random = np.random.default_rng(0)
    turn = np.linalg.qr(random.normal(size=(n, n)))[0]
    return random.normal(size=(rows, n)) * ratio ** np.arange(n) @ turn + random.normal(size=n)


def fed(model, X, size):
    for first in range(0, len(X), size):
        model.partial_fit(X[first : first + size])
    return model


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "mine.py").write_text(PLUGIN)
    return harness.load_plugin(path)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["isvd", "oja"])
def test_it_passes_scikit_learns_checks(rule):
    estimator_checks.check_estimator(OnlinePCA(rule=rule), on_skip=None)
    for name in ("dataframe_column_names_consistency", "transformer_get_feature_names_out_pandas"):
        getattr(estimator_checks, f"check_{name}")("OnlinePCA", OnlinePCA(rule=rule))


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(("rows", "size"), [(600, 1), (600, 7), (600, 600), (9, 2)])
def test_with_a_row_for_each_column_it_is_exact_pca(rows, size, whiten):
    X = table(rows)
    ours, exact = fed(OnlinePCA(3, whiten=whiten), X, size), PCA(3, whiten=whiten, svd_solver="full").fit(X)
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "mean_",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(exact, name), atol=1e-9, err_msg=name)
    np.testing.assert_allclose(ours.var_, X.var(axis=0))
    np.testing.assert_allclose(Y := ours.transform(X), exact.transform(X), atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(Y), back := exact.inverse_transform(Y), atol=1e-9)
    assert ours.score(X) == pytest.approx(-np.square(X - back).sum() / rows)
    assert ours.n_samples_seen_ == rows


def test_a_large_offset_costs_no_digits():
    X = np.round(table() * 1024) / 1024
    far, near = fed(OnlinePCA(3), X + 2.0**40, 10), PCA(3, svd_solver="full").fit(X)
    np.testing.assert_allclose(far.components_, near.components_, atol=1e-10)
    np.testing.assert_allclose(far.explained_variance_, near.explained_variance_, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 100, 1000])
def test_it_is_as_accurate_as_incremental_pca(size):
    X = load_digits().data
    truth = PCA(10, svd_solver="full").fit(X).components_
    with threadpool_limits(1):
        found = [fed(kind(10), X, size).components_ for kind in (OnlinePCA, IncrementalPCA)]
    ours, theirs = (np.linalg.norm(W - W @ truth.T @ truth) for W in found)
    assert ours <= theirs


@pytest.mark.slow
@pytest.mark.parametrize("rule", STREAMING + VARIANTS)
def test_every_rule_finds_the_components_whatever_the_batches_reads_and_pickles(rule):
    X = table(6000)
    whole, cut = OnlinePCA(3, rule).fit(X), OnlinePCA(3, rule)
    for batch in np.split(X, [1, 2, 31, 300, 301, 2000]):
        W = cut.partial_fit(batch).components_
        np.testing.assert_allclose(W @ W.T, np.eye(3), atol=1e-10)
        cut = pickle.loads(pickle.dumps(cut))
    np.testing.assert_allclose(cut.components_, whole.components_, atol=1e-9)
    np.testing.assert_allclose(cut.explained_variance_, whole.explained_variance_, rtol=1e-9)
    exact = PCA(3).fit(X)
    assert np.vecdot(whole.components_, exact.components_).min() > 0.98
    np.testing.assert_allclose(whole.explained_variance_, exact.explained_variance_, rtol=0.1)


@pytest.mark.parametrize("rule", ["sanger", "oja", "sanger[warm_start=500]"])
def test_the_variances_of_a_few_rows_are_those_along_the_components(rule):
    model = fed(OnlinePCA(3, rule), X := table(100), 9)
    np.testing.assert_allclose(model.explained_variance_, model.transform(X).var(axis=0, ddof=1))


@pytest.mark.parametrize("rule", ["sanger", "oja", "frequent_directions"])
def test_the_variances_are_near_those_along_the_components_while_they_still_move(rule):
    model = OnlinePCA(5, rule).fit(X := np.random.default_rng(0).permutation(load_digits().data))
    np.testing.assert_allclose(model.explained_variance_, model.transform(X).var(axis=0), rtol=0.08)


def test_its_size_does_not_grow_with_the_rows():
    for rule in ("isvd", "sanger"):
        sizes = [len(pickle.dumps(OnlinePCA(3, rule).fit(table(rows)))) for rows in (2_000, 20_000)]
        assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.slow
def test_a_pickle_goes_on_in_another_process(plugin, tmp_path):
    X = table(3000, ratio=0.05)  # so steep that the safeguards split the units into groups
    given = ["isvd", "sanger", "ccipca", "aprl", *plugin[:2], rules[plugin[2]](gain=2)]
    models = [OnlinePCA(3, rule).partial_fit(X[:2503]) for rule in given]
    inner = [(each._running.rule, each._running._state.inner) for each in models[-3:]]
    assert [rule.code_path(state).name for rule, state in inner] == ["vector", "numba", "numpy"]
    assert all(rule.diagnostics(state)["groups"] > 1 for rule, state in inner)
    joblib.dump((models, X[2503:]), path := tmp_path / "models")
    script = (
        "import joblib, sys; models, X = joblib.load(sys.argv[1], mmap_mode='r');"
        "joblib.dump([each.partial_fit(X).components_ for each in models], sys.argv[1] + '.out')"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
    for model, theirs in zip(models, joblib.load(f"{path}.out"), strict=True):
        np.testing.assert_array_equal(theirs, model.partial_fit(X[2503:]).components_)


@pytest.mark.slow
def test_a_copied_state_has_no_address_and_refuses_another_layout():
    class Changed(Hebbian):
        def initial(self, W, power):
            return {"last": 0 * W}

        def update(self, W, x, y, rate, last):
            return W + rate * np.outer(y, x) + last / 2, rate * np.outer(y, x)

    state = OnlinePCA(3, "sanger").fit(table())._running._state.inner
    assert state.work[groups.ADDRESS].tobytes() not in pickle.dumps(state)
    with pytest.raises(ValueError, match="has changed since"):
        Changed().advance(copy.deepcopy(state), table())


@pytest.mark.slow
def test_a_parallel_search_over_a_pipeline_takes_a_plugins_rule(plugin):
    X, y = table(), table()[:, 0] > table()[:, 0].mean()
    grid = {
        "onlinepca__rule": ["isvd", plugin[0], rules[plugin[0]](gain=2)],
        "onlinepca__n_components": [1, 4],
    }
    search = GridSearchCV(make_pipeline(OnlinePCA(), RidgeClassifier()), grid, cv=2, error_score="raise")
    alone = search.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.set_params(n_jobs=2).fit(X, y).cv_results_["mean_test_score"], alone)
    assert GridSearchCV(OnlinePCA(), {"n_components": [1, 4]}).fit(X).best_params_ == {"n_components": 4}


def test_sparse_rows_and_frames_give_what_arrays_do():
    X = np.maximum(table(), 0)
    expected = OnlinePCA(3).fit_transform(X)
    np.testing.assert_allclose(OnlinePCA(3).fit_transform(sparse.csc_array(X)), expected, atol=1e-10)
    frame = (
        OnlinePCA(3).set_output(transform="pandas").fit_transform(pd.DataFrame(X, columns=list("abcdefgh")))
    )
    np.testing.assert_allclose(frame[["onlinepca0", "onlinepca1", "onlinepca2"]], expected, atol=1e-10)


@pytest.mark.parametrize("rule", ["isvd", "sanger"])
@pytest.mark.parametrize("rows", [1, 400])
def test_constant_rows_explain_nothing(rule, rows):
    model = OnlinePCA(5, rule).fit(np.full((rows, 3), 7.0))
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(3), atol=1e-12)
    assert model.explained_variance_.tolist() == model.explained_variance_ratio_.tolist() == [0, 0, 0]


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "infinity"), (-1e200, "too large")])
def test_a_bad_batch_is_refused_and_changes_nothing(value, words):
    model, bad = OnlinePCA(3).fit(X := table()), table()
    bad[-1, 2] = value
    with pytest.raises(ValueError, match=words):
        model.partial_fit(bad)
    np.testing.assert_allclose(model.partial_fit(X).components_, PCA(3).fit(X).components_, atol=1e-9)
    assert model.n_samples_seen_ == 2 * len(X)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rule": "exact_pca"}, "all the rows at once"),
        ({"rule": "aprl[variance=0.9]"}, "all the rows at once"),
        ({"rule": "incremental_pca"}, "library's own class"),
        ({"rule": "sanger[schedule=cosine]"}, "or a budget"),
        ({"rule": "adam"}, "does not learn principal components"),
        ({"rule": "mine"}, "load_plugin"),
        ({"n_components": 0.9}, "whole number"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        OnlinePCA(**settings).fit(table())


def test_settings_cannot_change_within_a_fit():
    with pytest.raises(ValueError, match="has changed"):
        OnlinePCA(3).fit(table()).set_params(n_components=2).partial_fit(table())


def test_divergence_is_raised():
    with pytest.raises(harness.DivergedError, match=r"sanger\[rate=5\] diverged.*smaller rate"):
        OnlinePCA(3, "sanger[rate=5]").partial_fit(table())
