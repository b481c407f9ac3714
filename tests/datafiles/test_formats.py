"""Workbooks, Parquet, npy and DataFrames, and files that are none of them."""

import csv
import datetime
import decimal
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest

from harness.datafiles import read

PUBLIC = Path(__file__).parents[3] / "shared" / "data"
FRAME = pd.DataFrame({"a": [1.234, 5.678, 9.125], "b": [4, 9, 2], "k": ["é", "y", "é"]})
NUMBERS = FRAME[["a", "b"]].to_numpy()
WRITERS = {
    "csv": lambda file: FRAME.to_csv(file),
    "xlsx": lambda file: FRAME.to_excel(file, engine="openpyxl"),
    "parquet": lambda file: FRAME.to_parquet(file),
    "npy": lambda file: np.save(file, NUMBERS),
}


def saved(path, kind):
    with path.open("wb") as file:
        WRITERS[kind](file)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public data files are not beside the checkout")
def test_public_files():
    expected = list(csv.DictReader((PUBLIC / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))
    assert expected
    for row in expected:
        X = read(PUBLIC / row["file"]).X
        assert X.shape == (int(row["rows"]), int(row["numeric_columns"])), row["file"]
        largest = np.linalg.eigvalsh(np.cov(X.T, bias=True))[-1]
        assert largest == pytest.approx(float(row["largest_eigenvalue"]), rel=1e-5), row["file"]


@pytest.mark.slow
def test_importing_is_light():
    code = "import sys, harness.datafiles; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("name", ["DATA.{}", "data.csv", "data.xls", "data"])
def test_content_decides_the_format(tmp_path, kind, name):
    np.testing.assert_array_equal(read(saved(tmp_path / name.format(kind.upper()), kind)).X, NUMBERS)


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "npy"])
def test_a_file_cut_short(tmp_path, kind):
    path = saved(tmp_path / f"data.{kind}", kind)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="damaged"):
        read(path)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
def test_too_large_for_memory(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    with pytest.raises(ValueError, match=r"needs about .* GB of memory"):
        read(saved(tmp_path / f"data.{kind}", kind))


def test_what_is_not_a_data_file(tmp_path, read_text):
    for source, message in ((tmp_path, "a folder"), (tmp_path / "x.csv", "no such file"), ([1], "not list")):
        with pytest.raises(ValueError, match=message):
            read(source)
    with pytest.raises(ValueError, match="Only local files"):
        read((tmp_path / "x.csv").as_uri())
    for name, message in {"x.PKL": "not read", "x.tar.gz": "not read", "x.npy": "despite its name"}.items():
        with pytest.raises(ValueError, match=message):
            read_text("1,2\n5,4\n", name=name)
    with pytest.raises(ValueError, match="empty"):
        read_text("")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# Created by Octave 8\n# name: X\n# type: matrix\n 1 2\n 5 4\n", "Octave.*-v7"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "MATLAB 7.3.*-v7"),
        (b"\x89HDF\r\n\x1a\n\0\0", "HDF5.*CSV"),
        ('[\n {"a": 1, "b": 2},\n {"a": 5, "b": 4}\n]', "JSON.*CSV"),
    ],
)
def test_a_format_that_is_not_read_is_named(read_text, content, message):
    with pytest.raises(ValueError, match=message):
        read_text(content, name="data.mat")


def test_a_workbook_as_people_lay_it_out(tmp_path):
    day = datetime.date(2024, 1, 2)
    rows = [["Survey"], [], [None, "day", "a", 2020, "ok"], [None, day, 1.234, "7", True]]
    rows += [[None, day, 2.5, 8, False], [None, day, None, 1, True], [None, "Total", 3.734, 16]]
    sheets = {"hidden": [[1, 2], [5, 4]], "About": [["Version", 2]], "Data": rows}
    table = read(workbook(tmp_path / "x.xlsx", **sheets), -1, missing="drop")
    assert (table.X.tolist(), table.y.tolist()) == ([[1.234, 7], [2.5, 8]], [True, False])
    assert table.columns == ["a", "2020"]
    assert any("Read the sheet 'Data'" in note and "'About'" in note for note in table.notes)
    with pytest.raises(ValueError, match=r"2 tables. Choose one with --sheet: 'Data', 'More'"):
        read(workbook(tmp_path / "x.xlsx", **sheets, More=[[1, 2], [5, 4]]))


@pytest.mark.parametrize("bad", ["oops", "#DIV/0!", datetime.date(2024, 5, 1), "1,234"])
def test_a_bad_cell_in_a_workbook(tmp_path, bad):
    path = workbook(tmp_path / "x.xlsx", Data=[[], ["a", "b"], [1, 2], [3, bad], [9, 5]])
    with pytest.raises(ValueError, match="Sheet 'Data': Row 4, column 'b'"):
        read(path)


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "x.xlsx")
    with pytest.raises(ValueError, match="GB of memory"):
        read(tmp_path / "x.xlsx")


@pytest.mark.parametrize("through_parquet", [False, True])
def test_column_types(tmp_path, through_parquet):
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3, 7], "Int64"),
            "decimal": [decimal.Decimal(text) for text in ("1.234", "2.000", "3.125", "4.000")],
            "digits": ["1.5", "2", "3", "4"],
            "flag": [True, False, False, True],
            "grade": pd.Categorical([1, 2, 2, None]),
            "code": ["0", "1", "1", "0"],
            "when": pd.date_range("2024", periods=4, tz="UTC"),
            "lists": [[1], [2], [3, 4], []],
            "nothing": None,
        },
        index=pd.Index(list("wxyz"), name="key"),
    )
    source = frame.copy()
    if through_parquet:
        frame.assign(grade=frame.grade.cat.rename_categories(str)).to_parquet(
            source := tmp_path / "x.parquet"
        )
    table = read(source, "grade", missing="drop")
    assert table.X.tolist() == [[1, 1.234, 1.5, 1, 0], [3, 3.125, 3, 0, 1]]
    assert table.y.tolist() == ["1", "2"]
    assert "Left out the index: 'key'." in table.notes
    assert read(source, "code", missing="drop").y.tolist() == ["0", "1", "0"]
    assert "'grade'" in next(note for note in read(source, missing="drop").notes if "text column" in note)
    assert through_parquet or source.equals(frame)


def test_a_frame_is_neither_shared_nor_trusted():
    frame = pd.DataFrame(NUMBERS)
    assert not np.shares_memory(read(frame).X, frame.to_numpy())
    assert read(frame, 1).y.tolist() == [4, 9, 2]
    for bad, message in (
        (np.inf, "Row 1, column 'a': 'inf'"),
        ("x", "Row 1, column 'a': 'x'"),
        (1j, "complex"),
    ):
        with pytest.raises(ValueError, match=message):
            read(pd.DataFrame({"a": [1, bad, 3]}))


@pytest.mark.parametrize("order", "CF")
def test_npy_stays_a_map(tmp_path, order):
    truth = np.random.default_rng(0).random((5000, 100), np.float32).copy(order)
    truth[[3, 4999], [99, 0]] = np.nan
    np.save(tmp_path / "x.npy", truth)
    tracemalloc.start()
    table = read(tmp_path / "x.npy", "-1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < truth.nbytes / 4
    assert isinstance(table.X, np.memmap) and not table.X.flags.writeable
    assert (table.X.dtype, table.X.strides) == (truth.dtype, truth.strides)
    kept = np.delete(truth, [3, 4999], axis=0)
    np.testing.assert_array_equal(table.X[table.rows][:, table.inputs], kept[:, :-1])
    np.testing.assert_array_equal(table.y, kept[:, -1].astype(float), strict=True)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, "x"]], object), "Python objects"),
        (np.ones(5), r"shape \(5,\)"),
        (np.ones((2, 2, 2)), "2-D"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.array([[1, 2], [3, np.inf]]), "Row 1, column 1"),
    ],
)
def test_bad_arrays(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "x.npy")
