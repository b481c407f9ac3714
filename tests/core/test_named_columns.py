"""New data are matched to the trained columns by name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import harness
from harness.families.named_columns import by_name

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))


def test_predict_gives_one_answer_for_a_sample_in_any_form():
    fit = harness.fit("sgd", TABLE, 2 * TABLE.a - TABLE.c, epochs=5)
    right = fit.predict(TABLE.to_numpy()[5:6])
    wider = pd.concat([TABLE[["c", "a", "b"]], *[pd.Series("text", TABLE.index, name="note")] * 2], axis=1)
    for sample in (TABLE.iloc[5], wider.iloc[5], wider.iloc[5:6], pd.Series(TABLE.to_numpy()[5])):
        assert_allclose(fit.predict(sample), right)


def test_numbers_as_names_are_labels_and_not_places():
    assert_array_equal(by_name(pd.Series([10.0, 11.0, 12.0]), [2, 0]), [12, 10])
    assert_array_equal(by_name(pd.DataFrame([[10.0, 11.0]]), [1, 0]), [[11, 10]])


def test_with_one_trained_column_a_series_is_that_column_or_one_sample():
    for column, name in ((TABLE.a, "a"), (TABLE.a.rename(None), "a"), (TABLE.a.rename(0), 0)):
        assert by_name(column, [name]) is column
    assert_array_equal(by_name(TABLE.iloc[5], ["b"]), [TABLE.b[5]])


def test_repeated_names_are_taken_only_in_the_trained_order():
    twice = TABLE[["a", "a", "b"]]
    assert by_name(twice, ["a", "a", "b"]) is twice


@pytest.mark.parametrize(
    ("X", "columns", "words"),
    [
        (TABLE[["a", "b"]], "abc", "lacks the column 'c'"),
        (TABLE.iloc[0].rename({"c": "d"}), "abc", "lacks the column 'c'"),
        (TABLE.b, "a", "lacks the column 'a'"),
        (TABLE[["a", "b", "c", "a"]], "abc", "Several columns are named 'a'"),
        (TABLE.iloc[0][["a", "a", "b"]], "ab", "Several columns are named 'a'"),
        (TABLE, "aab", "Several columns are named 'a'"),
    ],
)
def test_what_cannot_be_matched_is_refused(X, columns, words):
    with pytest.raises(ValueError, match=words):
        by_name(X, list(columns))
