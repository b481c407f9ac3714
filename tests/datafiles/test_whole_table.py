"""Categories, gaps, several targets and published splits, from a file to what a rule is fed."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import harness
from harness.datafiles import read
from harness.families.contract import problems
from harness.suites import read_suite
from harness.sweeps.store.schema import data_version
from tests.datafiles.test_published import idx

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3)).round(3)
PEOPLE = pd.DataFrame(
    {
        "name": [f"person {chr(65 + i % 26)}{i}" for i in range(40)],
        "colour": RNG.choice(["red", "green", "blue"], 40),
        "size": X[:, 0],
        "flag": RNG.choice(["yes", "no"], 40),
    }
)
KIND = np.where((PEOPLE.colour == "red") != (PEOPLE.flag == "yes"), "A", "B")
FIXED = {"target_error": 0.1, "standardize": False}


def parts(problem):
    """The inputs and targets of the training rows and of the test rows."""
    splits = problem.contents.splits
    return [table.read() for part in (splits.train, splits.test) if part for table in part.tables()]


def one_hot(frame):
    levels = {"colour": ["blue", "green", "red"], "flag": ["no", "yes"]}
    return np.column_stack([frame["size"], *(frame[k] == x for k in levels for x in levels[k])])


def test_categories_are_those_of_the_training_rows(tmp_path, caplog):
    PEOPLE.assign(kind=KIND).to_csv(tmp_path / "train.csv", index=False)
    test = PEOPLE[:2].assign(kind=KIND[:2], colour=["RED", "pink"]).iloc[:, ::-1]
    test.to_csv(tmp_path / "test.csv", index=False)
    problem = harness.Data(tmp_path / "train.csv", target=-1, test=tmp_path / "test.csv", **FIXED)
    train_X, _, test_X, _ = parts(problem)
    assert_array_equal(train_X, one_hot(PEOPLE))
    assert_array_equal(test_X, one_hot(test.assign(colour=["red", "pink"])))
    assert "'pink'" in caplog.text and "Left out 1 text column: 'name'." in problem.notes
    assert "The task is classification, with 2 classes." in problem.notes
    assert harness.Data(tmp_path / "train.csv").shape() == (40, 1)
    assert len(read(tmp_path / "train.csv", "kind", keep="name").categories) == 3


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("columns", ["abk", "adek", "abdek"])
def test_a_table_with_no_column_of_numbers(read_text, header, columns):
    levels = itertools.product(["high", "low"], ["x", "y", "?"], ["5more", "2", "3", "4"], ["more", "2", "4"])
    frame = pd.DataFrame(levels, columns=[*"abde"]).assign(k=["p", "q"] * 36)[[*columns]]
    table = read_text(frame.to_csv(index=False, header=header), -1)
    assert_array_equal(np.column_stack([*table.categories.values(), table.y]), frame.replace("?", ""))


LABELS = pd.DataFrame(itertools.product("abc", "abc", "cab"))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("names", "copies", "is_clear"),
    [("uvk", 1, True), ("012", 1, True), ("avk", 1, False), ("abc", 1, False), ("uvk", 2, False)],
)
def test_a_header_over_labels_is_never_a_row(read_text, names, copies, is_clear, index):
    text = "Survey\n" + LABELS.to_csv(index=index, header=[*names]) * copies
    readings = [{"target": names[-1]}, {"target": -1, "header": True}]
    if is_clear:
        readings.append({"target": -1})
    else:
        with pytest.raises(ValueError, match=r"Line 2, .* Pass --header or --no-header"):
            read_text(text, -1)
    for options in readings:
        table = read_text(text, **options)
        assert ([*table.categories], table.y.tolist()) == ([*names[:2]], LABELS[2].tolist() * copies)


def test_positions_over_labels_and_one_column_of_numbers_are_no_sample(read_text):
    with pytest.raises(ValueError, match="Pass --header or --no-header"):
        read_text(LABELS.assign(x=X[:27, 0]).to_csv(index=False, header=[*"0123"]), 2)


def test_a_slip_among_numbers_makes_no_category(read_text):
    with pytest.raises(ValueError, match="'1O' is not a number"):
        read_text("a,y\n1O,5\n" + "1,2\n3,4\n" * 4, "y")


def test_fit_and_predict_read_a_frame_as_a_file_is_read():
    fit = harness.fit("lbfgs", PEOPLE, KIND, epochs=100)
    plain = harness.fit("lbfgs", one_hot(PEOPLE), KIND, epochs=100)
    assert fit.task == "classification" and (fit.predict(PEOPLE) == KIND).all()
    right = plain.predict_proba(one_hot(PEOPLE))
    assert_allclose(fit.predict_proba(PEOPLE.iloc[:, :0:-1].astype({"flag": "category"})), right)
    for one in (PEOPLE.iloc[3], PEOPLE[3:4]):
        assert_allclose(fit.predict_proba(one), right[3:4])
    for bad, message in ((X, "must be a DataFrame"), (PEOPLE.assign(size=np.nan), "NaN in row 0")):
        with pytest.raises(ValueError, match=message):
            fit.predict(bad)


def test_gaps_stop_the_reading_past_a_tenth_of_the_rows():
    frame = pd.DataFrame(X, columns=[*"abc"])
    frame.loc[:3, "a"] = np.nan
    assert harness.Data(frame).shape() == (36, 3)
    frame.loc[4, "b"] = np.nan
    with pytest.raises(ValueError, match=r"lose 5 rows.*--missing drop.*--missing mean"):
        harness.Data(frame)
    for data in (frame, frame.to_numpy()):
        assert_array_equal(harness.Data(data, missing="drop").contents.inputs().read(), X[5:])
        assert_allclose(
            harness.Data(data, missing="mean").contents.inputs().read(), frame.fillna(frame.mean())
        )


def test_means_come_from_the_training_rows():
    frame = pd.DataFrame({"a": np.where(np.arange(40) % 3, X[:, 0], np.nan), "y": np.arange(40)})
    train_X, train_y, test_X, test_y = parts(
        harness.Data(frame, target="y", test=0.5, missing="mean", **FIXED)
    )
    filled = frame.a.fillna(frame.a[train_y[:, 0]].mean())
    assert_allclose(np.r_[train_X, test_X][:, 0], filled[np.r_[train_y, test_y][:, 0]])
    fit = harness.fit("lbfgs", frame[["a"]], frame.y, missing="mean", epochs=5)
    assert_allclose(fit.predict([np.nan]), fit.predict([frame.a.mean()]))


def test_several_targets_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "price", "cost"])
    frame.iloc[30:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    pair = frame[["a"]][30:], frame[["cost", "price"]][30:]
    for problem in (
        harness.Data(frame[:30], target=[1, "cost"], test=tmp_path / "test.csv", **FIXED),
        harness.Data(frame[:30], target=["price", "cost"], test=pair, **FIXED),
        harness.Data(frame[["a"]][:30], frame[["price", "cost"]][:30], test=pair, **FIXED),
    ):
        assert_array_equal(np.hstack(parts(problem)[2:]), X[30:])
        assert "The task is regression, with 2 outputs." in problem.notes


@pytest.mark.parametrize(
    ("train", "test", "first", "last"), [("123", "12", 1, 3), ("123", "1234", 1, 4), ("12", "01", 0, 2)]
)
def test_a_libsvm_pair_has_one_width_and_first_index(write, train, test, first, last):
    paths = [
        write(name, "".join(f"{y} {' '.join(f'{i}:{i}.5' for i in indices)}\n" for y in (0, 1)))
        for name, indices in (("a.svm", train), ("b.svm", test))
    ]
    found = parts(harness.Data(paths[0], test=paths[1], **FIXED))[::2]
    for rows, indices in zip(found, (train, test), strict=True):
        assert rows[0].tolist() == [(i + 0.5) * (str(i) in indices) for i in range(first, last + 1)]


def test_idx_images_get_their_own_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, labels in (("train", [0, 1, 1]), ("test", [1, 0, 0])):
        (tmp_path / f"{name}-images-idx3").write_bytes(idx(np.arange(12).reshape(3, 2, 2)))
        (tmp_path / f"{name}-labels-idx1").write_bytes(idx(np.array(labels)))
    given = {"target": "train-labels-idx1", "test": "test-images-idx3", **FIXED}
    assert parts(harness.Data("train-images-idx3", **given))[3].argmax(axis=1).tolist() == [1, 0, 0]
    (tmp_path / "test-labels-idx1").rename("other")
    with pytest.raises(ValueError, match="--test-target"):
        harness.Data("train-images-idx3", **given)
    assert parts(harness.Data("train-images-idx3", test_target="other", **given))[3][:, 0].tolist() == [
        0,
        1,
        1,
    ]


def test_arrays_and_sheets_for_testing_can_be_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("both.npz", A=X[:20, :2], a=X[:20, 2], B=X[20:, :2], b=X[20:, 2], C=X[:20], D=X[20:])
    scipy.io.savemat("test.mat", {"A": X[20:, :2], "b": X[20:, 2]})
    with pd.ExcelWriter("both.xlsx") as book:
        for name, rows in (("one", X[:20]), ("two", X[20:])):
            pd.DataFrame(rows, columns=[*"pqr"]).to_excel(book, sheet_name=name, index=False)
    arrays = {"data": "both.npz", "sheet": "A", "target": "a"}
    for options in (
        arrays | {"test_sheet": "B", "test_target": "b"},
        arrays | {"test": "test.mat", "test_target": "b"},
        arrays | {"sheet": "C", "target": -1, "test_sheet": "D"},
        {"data": "both.xlsx", "sheet": "one", "target": "r", "test_sheet": 1},
    ):
        found = parts(harness.Data(**options, **FIXED))
        assert_array_equal(np.block([found[:2], found[2:]]), X)
    for options, message in (
        ({"test_sheet": "B"}, "training rows' targets. Give --test-target"),
        ({"test": "test.mat", "test_sheet": "A", "target": "C"}, "--test-target"),
        ({"test_sheet": 0, "test_target": "b"}, "given twice"),
        ({"test_target": "b"}, "needs a file or sheet"),
    ):
        with pytest.raises(ValueError, match=message):
            harness.Data(**arrays | options, **FIXED)


def test_only_train_holds_nothing_out():
    task = problems["parity"](bits=7).task(0)
    assert (task.rows, task.sizes["validation_rows"], task.sizes["test_rows"]) == (128, 0, 0)
    assert data_version("", 1, None) == data_version("", 1, None, 1) != data_version("", 1, None, 2)


def test_pca_can_be_standardised_uncentred_or_in_order(write):
    np.save(write("x.npy", ""), wide := X * [1000, 1, 1] + 5)
    keys = 'file = "x.npy"\ncomponents = 3\nshuffle = false\n'
    tables = f"[[data]]\n{keys}standardize = true\n[[data]]\n{keys}center = false\n"
    standard, raw = (each.task(0) for each in read_suite(str(write("suite.toml", tables))).all_problems())
    assert_allclose(standard.truth.values, np.linalg.eigvalsh(np.corrcoef(wide.T))[::-1])
    assert_allclose(raw.truth.values, np.linalg.svd(wide)[1] ** 2 / len(wide))
    assert_array_equal(next(raw.source(0)(40))[0], wide)


@pytest.mark.slow
def test_the_options_on_the_command_line(tmp_path, learnbench):
    frame = pd.DataFrame(X, columns=["a", "price", "cost"]).assign(colour=PEOPLE.colour)
    frame.assign(a=frame.a.where(frame.a > 0)).to_csv(tmp_path / "x.csv", index=False)
    options = "--data x.csv --target price --target cost --missing mean --no-shuffle --target-error 0.1"
    assert "regression" in learnbench(*f"run {options} -a sgd --seeds 1 --no-report --out here".split())
    runs = harness.load(tmp_path / "here").runs
    assert (
        runs[["rows", "n", "outputs"]].values.tolist() == [[40, 4, 2]] and "shuffle=False" in runs.problem[0]
    )


@pytest.mark.slow
def test_a_plain_numeric_file_needs_no_scikit_learn(write):
    path = write("x.csv", "a,b\n7,2\n4,3\n5,9\n")
    code = f"import sys, harness; harness.Data({str(path)!r}, target='b'); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def held_out_rows(tmp_path, train, test, **options):
    for name, frame in (("train", train), ("test", test)):
        frame.to_csv(tmp_path / name, index=False, sep="\t")
    problem = harness.Data(tmp_path / "train", test=tmp_path / "test", target_error=0.1, **options)
    return problem.contents.splits.test


def test_held_out_rows_have_the_decimal_mark_of_the_training_rows(tmp_path):
    train = pd.DataFrame({"people": ["1.234.567", "2.500", "980", "12.000"], "y": [0.5, 1, 2, 4]})
    assert_array_equal(
        held_out_rows(tmp_path, train, train[1:], target="y").matrix(), [[2500], [980], [12e3]]
    )


@pytest.mark.slow
def test_predict_has_the_decimal_mark_of_the_training_rows():
    frame = pd.DataFrame({"people": ["1.234.567", "2.500", "980", "12.000"]})
    fit = harness.fit("lbfgs", frame, [0.5, 1, 2, 4], hidden=0, epochs=3)
    assert_allclose(fit.predict(frame[1:]), fit.predict([[2500], [980], [12e3]]))


@pytest.mark.parametrize(("given", "classes"), [(["oak", "ELM"], ["Oak", "Elm"]), (["2", "2"], ["2", "2"])])
def test_held_out_labels_are_read_as_the_trained_ones(tmp_path, given, classes):
    train = pd.DataFrame({"x": X[:, 0], "y": ["Oak", "Elm", "Ash", "2"] * 10})
    y = held_out_rows(tmp_path, train, train[:2].assign(y=given), target="y").y
    assert y.labels[y.values.argmax(axis=1)].tolist() == classes


@pytest.mark.parametrize("drop", ["a", 0])
def test_held_out_rows_need_not_have_a_dropped_column(tmp_path, drop):
    train = pd.DataFrame(X, columns=[*"aby"])
    assert_array_equal(held_out_rows(tmp_path, train, train[["y", "b"]], target="y", drop=drop).X, X[:, 1:2])


@pytest.mark.parametrize("rows", [[0], [0, 1, 4]])
def test_a_few_held_out_rows_of_labels_are_all_read(tmp_path, rows):
    train = pd.DataFrame({"a": ["low", "mid", "top"] * 8, "b": ["one", "two", "six"] * 8})
    train["y"] = ["bad", "good", "good"] * 8
    assert_array_equal(
        held_out_rows(tmp_path, train, train.iloc[rows], target="y").X[:, :3], np.eye(3)[np.array(rows) % 3]
    )


@pytest.mark.parametrize("missing", ["drop", "mean"])
@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_arrays_lose_their_rows_without_a_target(missing, form):
    y = form(np.where(np.arange(40) % 4, X[:, 0], np.nan))
    problem = harness.Data(X, y, test=(X, y), missing=missing, target_error=0.1)
    assert "Left out 10 of 40 rows, for missing values." in problem.notes
    for rows in (problem.contents.splits.train, problem.contents.splits.test):
        assert_array_equal(rows.matrix(), np.delete(X, np.s_[::4], axis=0))
        assert_array_equal(rows.y.values, rows.matrix()[:, :1])


def test_targets_may_be_sparse():
    problem = harness.Data(X, scipy.sparse.csr_array(X[:, :2]), target_error=0.1)
    assert_array_equal(problem.contents.splits.train.y.values, X[:, :2])


def test_several_sheets_of_labels_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "labels.xlsx") as book:
        for sheet in ("test", "train"):
            PEOPLE[["colour", "flag"]].to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(ValueError, match="--sheet: 'test', 'train'"):
        read(path, "flag")


@pytest.mark.parametrize("text", ["a,b,y\n1.234,1,1\n2.345,2,2\n", "a;b;y\n1.234;0.5;1\n2.345;2;2\n"])
def test_held_out_rows_that_are_written_another_way_keep_their_own_mark(read_text, text):
    train = read_text("a;b;y\n1,5;0,5;1\n2,25;7;2\n3,5;1;3\n", "y")
    assert_array_equal(read_text(text, "y", like=train).X[:, 0], [1.234, 2.345])
