"""The reading options in `harness.Data`, in suites and on the command line, and the manual's examples."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.suites import read_suite

X = np.random.default_rng(0).normal(size=(30, 4)).round(2)


def test_options_are_part_of_a_problem(tmp_path):
    np.save(path := tmp_path / "x.npy", X)
    plain, turned = harness.Data(path, components=2), harness.Data(path, components=2, transpose=True, drop=0)
    assert (plain.spec, turned.spec) == (
        "x.npy[components=2]",
        "x.npy[components=2,drop=('0',),transpose=True]",
    )
    assert turned.call.endswith("components=2, transpose=True, drop=('0',))")
    assert turned.contents.numbers().normalise(False, False).read().tolist() == X.T[:, 1:].tolist()
    with pytest.raises(ValueError, match="transpose is for a file"):
        harness.Data(X, transpose=True)


@pytest.mark.slow
def test_tune_writes_the_options_into_its_suite(tmp_path, learnbench):
    pd.DataFrame(X.T).to_csv(tmp_path / "x.txt", sep="\t", decimal=",", header=False, index=False)
    options = "--no-header", "--sep", "\t", "--decimal", ",", "--transpose", "--drop", 0, "--drop", "column 3"
    brief = "--trials", 2, "--tuning-seeds", 1, "--seeds", 1, "--epochs", 1, "--no-report"
    learnbench("tune", "-a", "oja", "--data", "x.txt", *options, *brief, "--out", "out")
    [problem] = read_suite(str(tmp_path / "out" / "tuned.toml")).all_problems()
    assert problem.contents.X.tolist() == X[:, 1:3].tolist()
    results = harness.load(tmp_path / "out")
    assert set(results.runs.problem) == {problem.spec}
    assert "--transpose" in results.origin.command[0]


def test_a_data_set_of_openml_is_no_path(write):
    assert read_suite(str(write("a/suite.toml", '[[data]]\nfile = "openml:61"'))).data == [
        {"file": "openml:61"}
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('target_error = "0.01"', "^target_error must be a finite number"),
        ("target_error = -1", "^target_error must be"),
        ("name = 5", "^name must be"),
        ("drop = " + "[" * 5000 + "]" * 5000, "nests lists or tables"),
        ("drop" + ".a" * 1500 + " = 1", "nests lists or tables|no column"),
        ("drop.a = 1", "no column"),
    ],
    ids=["text", "negative", "name", "lists", "tables", "table"],
)
def test_bad_suites(write, line, message):
    write("x.csv", "a,b\n7,2\n4,3\n")
    with pytest.raises(ValueError, match=message):
        read_suite(str(write("suite.toml", f'[[data]]\nfile = "x.csv"\n{line}'))).all_problems()


def test_the_examples_in_the_manual(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    frame = pd.DataFrame(X, columns=["pH", "sugar", "alcohol", "quality"]).assign(batch=7)
    frame.to_csv("wine.csv", index=False)
    frame.rename(index="s{}".format).T.to_excel("spectra.xlsx", sheet_name="March")
    names = {"frame": frame.round(), "X": X, "y": X[:, 0]}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["wine"].shape() == (30, 4)
    [spectra] = read_suite(
        str(write("suite.toml", re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0]))
    ).all_problems()
    assert spectra.shape() == (30, 4)
