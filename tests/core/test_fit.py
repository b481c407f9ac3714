import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms import PCARule
from harness.measuring import rows

RNG = np.random.default_rng(0)
X = np.round(RNG.normal(size=(300, 7)) * [40, 20, 9, 3, 1, 1, 1] + 100)
Y = 1e4 + 300 * np.tanh((X[:, 0] - 100) / 40) + 5 * (X[:, 1] - 100)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "integer": X.astype(np.int32),
    "float32": X.astype(np.float32),
    "big-endian": X.astype(">f8"),
    "fortran": np.asfortranarray(X),
    "sliced": np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only(X),
    "frame": pd.DataFrame(X).astype({0: "Int64"}),
    "lists": X.tolist(),
}


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_gives_the_same_fit_and_is_left_unchanged(form, in_memory, monkeypatch):
    expected = harness.fit("sanger", X, components=3, epochs=3), harness.fit("scg", X, Y, epochs=10)
    if not in_memory:
        monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 4000)
    assert_array_equal(
        harness.fit("sanger", FORMS[form], components=3, epochs=3).weights, expected[0].weights
    )
    assert_allclose(harness.fit("scg", FORMS[form], Y, epochs=10).predict(X), expected[1].predict(X))
    assert_array_equal(np.asarray(FORMS[form], float), X)


@pytest.mark.parametrize("rule", ["sanger", "aprl", "oja", "foldiak", "exact_pca"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_components_and_eigenvalues_agree_with_lapack(rule, offset):
    values, vectors = np.linalg.eigh(np.cov(X.T, bias=True))
    fit = harness.fit(rule, X + offset, components=2, epochs=200)
    assert_allclose(np.abs(fit.components @ vectors[:, :-3:-1]), np.eye(2), atol=0.02)
    assert_allclose(np.linalg.norm(fit.components, axis=1), 1)
    assert_allclose(fit.eigenvalues, values[:-3:-1], rtol=1e-3)


seen, writeable = [], set()


class Watcher(PCARule):
    def start(self, setup):
        seen.clear()
        writeable.clear()
        return setup.weights

    def advance(self, state, X):
        seen.extend(X[:, 0])
        writeable.add(X.flags.writeable)


def test_each_epoch_shows_every_row_once_in_a_new_and_uniform_order():
    harness.fit(Watcher(), np.arange(3.0)[:, None], epochs=30_000, center=False)
    orders, counts = np.unique(np.reshape(seen, (-1, 3)), axis=0, return_counts=True)
    assert_array_equal(np.sort(orders), np.tile([0, 1, 2], (6, 1)))
    assert_allclose(counts, 5000, rtol=0.05)
    harness.fit(Watcher(), np.arange(3.0)[:, None], epochs=2, center=False, shuffle=False)
    assert seen == [0, 1, 2, 0, 1, 2]


@pytest.mark.parametrize("rule", ["sgd", "scg", "adam", "lbfgs"])
def test_a_network_learns_from_unscaled_data_and_predicts_in_their_units(rule):
    fit = harness.fit(rule, X, Y, hidden=4, epochs=1000)
    residual = fit.predict(X) - Y
    assert residual.std() < 0.05 * Y.std()
    assert_allclose(fit.loss, np.mean(residual**2) / Y.var() / 2)


@pytest.mark.parametrize("rule", ["sgd", "scg"])
def test_a_constant_target_and_constant_columns_are_learned(rule):
    inputs = np.column_stack([X, np.full(len(X), 0.1)])
    assert_allclose(harness.fit(rule, inputs, np.full(len(X), 0.7)).predict(inputs), 0.7, atol=1e-2)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (np.where(X[:, 0] > 100, "high", "low"), None),
        (X[:, 0] > 100, None),
        (pd.Series(np.where(X[:, 0] > 100, "high", "low")), None),
        (pd.Series((X[:, 0] > 100) * 7, dtype="category"), None),
        ((X[:, 0] > 100) * 7, "classification"),
    ],
)
def test_labels_mean_classification(labels, task):
    assert_array_equal(harness.fit("scg", X, labels, task=task).predict(X), labels)


def test_a_frame_is_predicted_by_its_column_names():
    frame = pd.DataFrame(X, columns=list("abcdefg"))
    fit = harness.fit("scg", frame, Y, epochs=20)
    assert_array_equal(fit.predict(frame[list("gfedcba")]), fit.predict(X))
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        fit.predict(frame.drop(columns="a"))


def test_a_network_goes_on_from_given_weights():
    whole = harness.fit("sgd[rate=0.01]", X, Y, hidden=(3, 2), epochs=2, shuffle=False)
    half = harness.fit("sgd[rate=0.01]", X, Y, hidden=(3, 2), epochs=1, shuffle=False)
    rest = harness.fit("sgd[rate=0.01]", X, Y, hidden=(3, 2), epochs=1, shuffle=False, init=half.weights)
    assert_allclose(rest.predict(X), whole.predict(X))


def test_growth_leaves_earlier_components_bit_for_bit():
    first = harness.fit("aprl", X, components=2, epochs=60)
    grown = first.grow(X, components=4, epochs=100)
    assert_array_equal(grown.weights[:2], first.weights)
    assert_array_equal(grown.components[:2], first.components)
    assert_allclose(grown.eigenvalues, np.linalg.eigvalsh(np.cov(X.T, bias=True))[:-5:-1], rtol=1e-2)
    with pytest.raises(ValueError, match="These can: aprl"):
        harness.fit("oja", X, epochs=1).grow(X, components=6)


@pytest.mark.parametrize("share", [0.5, 0.9, 0.98])
def test_a_share_of_the_variance_gives_as_many_components_as_exact_pca(share):
    values = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    needed = np.searchsorted(np.cumsum(values) / values.sum(), share) + 1
    assert len(harness.fit("aprl", X, components=share).components) == needed


@pytest.mark.slow
def test_the_default_budget_grows_with_the_components_that_a_share_needs():
    from sklearn.datasets import load_digits

    digits = load_digits().data
    assert len(harness.fit("aprl", digits, components=0.95).components) == 29  # as LAPACK finds
    with pytest.raises(ValueError, match="Give more epochs"):
        harness.fit("aprl", digits, components=0.95, epochs=10)


@pytest.mark.parametrize(("rows", "epochs"), [(3, 4000.5), (5000, 2.3), (40_000, 1.9)])
def test_rows_that_need_no_copy_come_in_order_and_cannot_be_written_to(rows, epochs):
    data = np.tile(np.arange(rows, dtype=float)[:, None], 9)
    harness.fit(Watcher(), data, epochs=epochs, center=False, shuffle=False)
    assert_array_equal(seen, np.arange(round(rows * epochs)) % rows)
    assert writeable == {False}


def test_a_batch_rule_stops_at_the_last_whole_iteration():
    assert [harness.fit("scg", X, Y, epochs=e).samples // len(X) for e in (3, 4, 5)] == [3, 3, 5]


def test_an_answer_far_from_the_start_is_not_divergence():
    assert_allclose(
        harness.minimize("lbfgs", lambda w: ((w[0] - 3e6) ** 2, 2 * (w - 3e6)), [0.0]).weights, 3e6
    )


def test_any_objective_can_be_minimised():
    fit = harness.minimize("lbfgs", lambda w: ((w - np.log(w)).sum(), 1 - 1 / w), [10.0, 0.2])
    assert_allclose(fit.weights, 1, atol=1e-6)


@pytest.mark.parametrize("arguments", [("sanger[rate=10]", X), ("sgd[rate=50]", X, Y)])
def test_divergence_raises(arguments):
    with pytest.raises(harness.DivergedError, match="diverged"):
        harness.fit(*arguments, epochs=5)


def spoiled(array, value, *place):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("oja", spoiled(X, np.nan, 4, 2)), {}, "X has NaN in row 4 (from 0), column 2"),
        (("oja", spoiled(X, np.inf, 0, 0)), {}, "X has inf in row 0"),
        (("oja", X * 1e200), {}, "rescale"),
        (("oja", X * 1e-170), {}, "Rescale it"),
        (("sgd", X, Y * 1e-200), {}, "y varies by less than"),
        (("oja", X), {"center": "no"}, "center must be true or false"),
        (("sgd", X, ["a", "b", np.nan] * 100), {}, "no label in row 2"),
        (("sgd", X, [1, 2, "x"] * 100), {}, "mixes text and numbers"),
        (("sgd", X, np.ma.masked_greater(Y, 1e4)), {"task": "classification"}, "masked"),
        (("sgd", X, Y), {"init": [1, 2]}, "a list of (W, b)"),
        (("sgd", X, Y), {"hidden": 10**12}, "GB, which is not free"),
        (("oja", pd.DataFrame({"a": [1.0, None]})), {}, "column 'a'"),
        (("oja", pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})), {}, "Column 'b'"),
        (("oja", np.ma.masked_greater(X, 150)), {}, "masked"),
        (("oja", X[:0]), {}, "no rows"),
        (("oja", X[0]), {}, "two dimensions"),
        (("oja", X + 1j), {}, "real numbers"),
        (("oja", [[1, 2], [3]]), {}, "rectangular"),
        (("oja", X), {"components": 8}, "Choose at most 7"),
        (("oja", X), {"components": 0}, "at least 1"),
        (("oja", X), {"components": 0.9}, "These can take a share: aprl"),
        (("oja", X), {"epochs": 0}, "epochs must be greater than 0"),
        (("oja", X), {"seed": -1}, "seed must be at least 0"),
        (("oja", X), {"component": 2}, "Did you mean 'components'?"),
        (("oja", X), {"init": np.ones((2, 3))}, "shape (2, 7)"),
        (("oja", X, Y), {}, "takes no y"),
        (("oja[rate=[0.1,0.2]]", X), {}, "one algorithm"),
        (("sgd", X), {}, "needs targets"),
        (("sgd", X[:0], Y[:0]), {}, "no rows"),
        (("sgd", X, Y[1:]), {}, "X has 300 rows"),
        (("sgd", X, spoiled(Y, np.nan, 9)), {}, "y has NaN in row 9"),
        (("sgd", X, ["a", None] * 150), {}, "no label in row 1"),
        (("sgd", X, ["a", "b"] * 150), {"task": "regression"}, "holds text"),
        (("sgd", X, Y), {"task": "regresion"}, "Did you mean 'regression'?"),
        (("sgd", X, Y), {"hidden": -1}, "hidden must be at least 0"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        harness.fit(*arguments, **options)
