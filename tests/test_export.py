import csv
import sys

import numpy as np
import pandas as pd
import pytest

from harness.cli import main
from harness.export import TABLES, export, replacing, write_csv
from harness.results import Results

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\tx", "\rx", "  =1", "＝1", "-1+A1"]


@pytest.fixture
def results():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200)
    runs = pd.DataFrame(
        {"algorithm": ["=rule", "aprl[f=1,g=2]"], "message": ['é "x"\ny', ""], "seed": [0, 1]}
    )
    return Results(runs, pd.DataFrame({"error": [*errors, np.nan], "samples": range(201)}))


def cells(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_csv_keeps_every_digit_and_accent(tmp_path, results):
    runs, curves, _ = export(results, tmp_path / "new" / "folder")
    assert runs.read_bytes().startswith(b"\xef\xbb\xbf")
    header, *rows = cells(runs)
    assert header == list(results.runs)
    written = [[row[header.index(name)] for name in ("algorithm", "message", "seed")] for row in rows]
    assert written == [["'=rule", 'é "x"\ny', "0"], ["aprl[f=1,g=2]", "", "1"]]
    np.testing.assert_array_equal([float(row[0] or "nan") for row in cells(curves)[1:]], results.curves.error)
    assert results.runs.algorithm[0] == "=rule"


def test_parquet_keeps_text_unchanged(tmp_path, results):
    runs, curves, components = export(results, tmp_path, "Parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(runs), results.runs)
    pd.testing.assert_frame_equal(pd.read_parquet(curves), results.curves, check_exact=True)
    assert pd.read_parquet(components).empty


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_become_text(tmp_path, dtype):
    write_csv(
        pd.DataFrame({"=name": pd.Series([*FORMULAS, None], dtype=dtype), "x": -1.5}), tmp_path / "t.csv"
    )
    assert cells(tmp_path / "t.csv") == [
        ["'=name", "x"],
        *([f"'{text}", "-1.5"] for text in FORMULAS),
        ["", "-1.5"],
    ]


def test_numbers_among_text_stay_numbers(tmp_path):
    write_csv(
        pd.DataFrame({"a": [-2, -1e-9, "-3.5"], "b": pd.Series([-1, 2**60 + 1, None], dtype=object)}),
        tmp_path / "t.csv",
    )
    assert cells(tmp_path / "t.csv")[1:] == [["-2", "-1"], ["-1e-09", str(2**60 + 1)], ["-3.5", ""]]


def test_a_spreadsheet_that_splits_at_semicolons_finds_no_formula(tmp_path):
    write_csv(pd.DataFrame({"n": 1, "text": ["a;=1+1;", 'a;"=1', "a\n=1", "\n=1"]}), tmp_path / "t.csv")
    assert not [cell for row in cells(tmp_path / "t.csv", ";") for cell in row if cell.lstrip('"')[:1] == "="]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("good")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(UnicodeError):
        write_csv(pd.DataFrame({"a": pd.Series(["x", "\ud800"], dtype=object)}), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "good")


def test_bad_requests(tmp_path, results):
    with pytest.raises(ValueError, match="csv or parquet"):
        export(results, tmp_path, "xls")
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="is a file"):
        export(results, tmp_path / "file")


@pytest.mark.parametrize(
    ("options", "pattern"), [([], "{}.csv"), (["--format", "parquet", "--out", "o"], "o/{}.parquet")]
)
def test_the_command(tmp_path, monkeypatch, capsys, results, options, pattern):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness.sweeps.store.tables.load", lambda folder: results)
    monkeypatch.setattr(sys, "argv", ["learnbench", "export", ".", *options])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert all((tmp_path / pattern.format(name)).exists() for name in TABLES)
    assert capsys.readouterr().out.count("Wrote") == 3
