"""Validation and test rows: who is in them, how they are scored, and what they may not influence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import harness
from harness.families.networks.splits import examples, split
from harness.suites import read_suite
from tests.conformance import pages


def noisy_table(rows=690, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 15))
    return X, np.where(X[:, :4] @ [1.5, -1, 0.8, 0.5] + rng.logistic(size=rows) > 0, "good", "bad")


def frame_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(credit=y)


def errors(problem, seed=0):
    task = problem.task(seed)
    return {k: v[0] for k, v in task.score(task.initial(0)[None], np.zeros(1), None, seed).errors.items()}


@pytest.mark.parametrize(
    ("given", "counts"),
    [
        ({}, (163, 20, 20)),
        ({"test": 0.3}, (122, 20, 61)),
        ({"validation": 0.2, "test": 0}, (162, 41, 0)),
        ({"validation": 0, "test": 0}, (203, 0, 0)),
    ],
)
def test_each_row_is_in_one_split(given, counts):
    splits = split(examples(np.arange(203), np.arange(203), None), **given)
    for seed in range(3):
        parts = [splits.train, *splits.held_out(seed)]
        assert tuple(len(part or ()) for part in parts) == counts == (len(splits.train), *splits.counts)
        tables = [np.hstack([table.read() for table in part.tables()]) for part in parts if part]
        assert sorted(np.vstack(tables).tolist()) == [[row, row] for row in range(203)]


def test_a_fit_scores_its_best_validation_checkpoint_as_scikit_learn_does():
    train, validation, test = noisy_table(400), noisy_table(150, 1), noisy_table(150, 2)
    stopped = harness.fit("lbfgs", *train, validation=validation, test=test)
    spent = harness.fit("lbfgs", *train, validation=validation, test=test, early_stopping=False)
    for fit in (stopped, spent):
        assert fit.test_error_rate == np.mean(fit.predict(test[0]) != test[1])
    for (X, y), loss in (
        (train, stopped.loss),
        (validation, stopped.validation_loss),
        (test, stopped.test_loss),
    ):
        assert_allclose(loss, log_loss(y, stopped.predict_proba(X), labels=stopped.labels))
    assert spent.loss < stopped.loss and stopped.test_loss < np.log(2) < spent.test_loss
    assert stopped.converged and stopped.samples < spent.samples / 4 and spent.best_epoch is None
    again = harness.fit("lbfgs", *train, epochs=stopped.best_epoch)
    assert_allclose(again.predict_proba(test[0]), stopped.predict_proba(test[0]))
    with pytest.raises(ValueError, match="no probabilities"):
        harness.fit("lbfgs", train[0], train[0][:, 0], epochs=2).predict_proba(test[0])


def test_held_out_rows_change_neither_the_units_nor_the_target():
    X, y = noisy_table()
    plain = harness.Data(X, y)
    held = plain.contents.splits.pooled.rows
    X, y = X.copy(), y.copy()
    X[held], y[held] = 5 + 100 * X[held], "bad"
    spoiled = harness.Data(X, y)
    assert spoiled.target == plain.target and errors(spoiled)["loss"] == errors(plain)["loss"]
    assert errors(spoiled)["test_loss"] != errors(plain)["test_loss"]


def test_the_default_target_lies_near_the_loss_of_the_true_model():
    X, y = noisy_table()
    truth = log_loss(y, 1 / (1 + np.exp(-X[:, :4] @ [1.5, -1, 0.8, 0.5])))
    assert harness.Data(X, y).target == pytest.approx(truth, rel=0.2)
    assert harness.Data(X, X[:, 0] > 0).target < 0.1
    assert harness.Data(X[:, :2], X[:, 0] * X[:, 1]).target < 0.05  # where a linear fit leaves 0.5


@pytest.mark.slow
def test_splits_mean_the_same_however_they_are_given(tmp_path, learnbench):
    train, validation, test = noisy_table(120), noisy_table(30, 1), noisy_table(40, 2)
    test = test[0][test[1] == "good"], test[1][test[1] == "good"]  # which lacks the first class
    frame_of(*train).to_csv(tmp_path / "train.csv", index=False)
    frame_of(*validation).to_csv(tmp_path / "dev.csv", index=False)
    frame_of(*test).iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    keys = 'file = "train.csv"\ntarget = "credit"\nvalidation = "dev.csv"\ntest = "test.csv"'
    (tmp_path / "suite.toml").write_text(f"[[data]]\n{keys}\n")

    class Mine(harness.NetworkProblem):
        def data(self, rng):
            return {"train": train, "validation": validation, "test": test}

    expected = errors(Mine())
    fit = harness.fit("lbfgs", *train, epochs=1)
    assert_allclose(expected["test_loss"], log_loss(test[1], fit.predict_proba(test[0]), labels=fit.labels))
    for problem in (
        harness.Data(*train, validation=validation, test=test),
        harness.Data(frame_of(*train), target="credit", validation=frame_of(*validation), test=test),
        *read_suite(str(tmp_path / "suite.toml")).all_problems(),
    ):
        assert errors(problem, seed=3) == pytest.approx(expected)

    options = "--data train.csv --target credit --validation 0.25 --test test.csv -a lbfgs --seeds 1"
    learnbench(*f"run {options} --no-report --out here".split())
    assert list(harness.load(tmp_path / "here").runs.test_rows) == [len(test[1])]
    assert harness.load(tmp_path / "here").runs[["rows", "validation_rows"]].values.tolist() == [[90, 30]]


def test_the_manuals_example_runs():
    (script,) = pages.examples("held-out.md")[1]
    exec(script, {"__name__": __name__})


X, Y = noisy_table(20)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test": 1}, "under 1"),
        ({"test": 0.6, "validation": 0.4}, "none to train on"),
        ({"test": X}, "must be a pair"),
        ({"test": (X[:, 1:], Y)}, "14 columns, but the training X has 15"),
        ({"validation": (X, Y[1:])}, "In the validation rows"),
        ({"test": (X, np.char.upper(Y))}, "'BAD', which no training row has"),
        ({"test": (X * np.nan, Y)}, "The test X has NaN"),
    ],
)
def test_bad_splits_are_refused(options, words):
    for attempt in (harness.Data, lambda *data, **given: harness.fit("lbfgs", *data, **given)):
        with pytest.raises(ValueError, match=words):
            attempt(X, Y, **options)
