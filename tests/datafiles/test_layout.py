"""Separators, headers, and the rows around a table."""

import numpy as np
import pytest

from harness.datafiles import delimited

X = [[1.5, 20, -3], [2.25, 10, 4], [0.5, 30, 8]]
BODY = "1.5,20,-3\n2.25,10,4\n0.5,30,8\n"
CSV = "a,b,c\n" + BODY
LONG = "".join(f"{0.1 + i / 7:.4f},{5.2 - i / 3:.4f},{0.3 + i % 3:.4f}\n" for i in range(8))

SAME = {
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "doubled cr": CSV.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CSV,
    "no last line end": CSV.strip(),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CSV.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'a,b,c\n"1,5",20,-3\n"2,25",10,4\n"0,5",30,8\n',
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "aligned": "  a   b  c\n 1.5\t20 -3\n2.25  10  4 \n 0.5  30  8\n",
    "padded": CSV.replace(",", " , "),
    "padded quotes": '"a" , "b" , "c" \n' + BODY,
    "sep line": "sep=:\n" + CSV.replace(",", ":"),
    "title": "My data\n\n" + CSV,
    "padded title": "My data,,\nRows:,3,\n,,\n" + CSV,
    "title with commas": "Exported on May 3, 2024, by Ann, for Bob, and Eve\n\n" + CSV,
    "title over spaces": "Data from my own lab\n" + CSV.replace(",", " "),
    "total first": "k,a,b,c\nTotal,4.25,60,9\nx,1.5,20,-3\ny,2.25,10,4\nz,0.5,30,8\n",
    "labelled mean": "k,a,b,c\nx,1.5,20,-3\ny,2.25,10,4\nz,0.5,30,8\nMean,1.42,20,3\nMax,2.25,30,8\n",
    "names like totals": "k,a,b,c\nAnn,1.5,20,-3\nTotal,2.25,10,4\nBo,0.5,30,8\n",
    "names like statistics": "k,a,b,c\nAnn,1.5,20,-3\nBo,2.25,10,4\nMax,0.5,30,8\n",
    "runs of numbers in text": "k,a,b,c\nr 11 22,1.5,20,-3\nr 33 44,2.25,10,4\nr 55 66,0.5,30,8\n",
    "group header": "Size,,Other\n" + CSV,
    "comments": '# one, "two, three\n% four\na,b,c\n1.5,20,-3\n# 9,9,9\n2.25,10,4\n0.5,30,8\n',
    "savetxt": "# made today\n# a b c\n" + BODY.replace(",", " "),
    "savetxt commas": "# a,b,c\n" + BODY,
    "units": "a,b,c\nkg,m/s,1/s\n" + BODY,
    "some units": "a,b,c\n[kg],-,\n" + BODY,
    "footer": CSV + "\nSource: survey 2024\n(3 rows)\n",
    "total": CSV + "Total,60,9\n",
    "statistics": CSV + "Mean,20,3\nSD,10,5.6\n",
    "labelled total": "k,a,b,c\nx,1.5,20,-3\ny,2.25,10,4\nz,0.5,30,8\nTOTAL:,4.25,60,9\n",
    "subtotals": "k,a,b,c\nx,1.5,20,-3\nx,2.25,10,4\nx total,3.75,30,1\ny,0.5,30,8\ny total,0.5,30,8\n"
    "Grand total,4.25,60,9\n",
    "class called average": "k,a,b,c\naverage,1.5,20,-3\ngood,2.25,10,4\naverage,0.5,30,8\n",
    "class called total": "k,a,b,c\ntotal,1.5,20,-3\npartial,2.25,10,4\ntotal,0.5,30,8\n",
    "header again": "a,b,c\n1.5,20,-3\na,b,c\n2.25,10,4\n0.5,30,8\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators in data": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "margin": "".join(f",,{line}\n" for line in CSV.splitlines()),
    "row names from R": '"a","b","c"\n"1",1.5,20,-3\n"2",2.25,10,4\n"3",0.5,30,8\n',
    "mixed row names from R": '"a" "b" "c"\n"s1" 1.5 20 -3\n"77" 2.25 10 4\n"s3" 0.5 30 8\n',
    "hash counter": "#,a,b,c\n1,1.5,20,-3\n2,2.25,10,4\n3,0.5,30,8\n",
    "hash labels": "k,a,b,c\n#f00,1.5,20,-3\n#0f0,2.25,10,4\n#00f,0.5,30,8\n",
    "text over lines": 'a,b,c,k\n1.5,20,-3,"x\n1,2,3"\n2.25,10,4,"say ""y"""\n0.5,30,8,5" nail\n',
    "numbers in text": "k\ta\tb\tc\nRun 1001\t1.5\t20\t-3\nRun 1002\t2.25\t10\t4\nRun 1003\t0.5\t30\t8\n",
    "lists in text": 'a,b,c,k\n1.5,20,-3,"x;100;200;y"\n2.25,10,4,"x;400;500;y"\n0.5,30,8,"x;600;700;y"\n',
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.slow
def test_forms_of_one_table(read_text, form):
    table = read_text(SAME[form])
    assert table.X.tolist() == X
    assert table.columns == ["a", "b", "c"]


def test_notes_name_each_row_left_out(read_text):
    notes = read_text("Title\n# remark\na,b,c\nkg,m,s\n" + BODY + "Total,60,9\nThe end\n").notes
    assert notes[0] == "Read 3 rows and 3 numeric columns: 'a', 'b', 'c'."
    for kind, line in {"title": 1, "comment": 2, "units": 4, "total": 8, "footer": 9}.items():
        assert any(note.startswith(f"Left out 1 {kind} row (line {line})") for note in notes)


def test_an_unlabelled_total_is_known_by_its_sums(read_text):
    assert len(read_text(CSV + "1,1,1\n5.25,61,10\n").X) == 4
    assert len(read_text(CSV + "1,1,1\n5.25,61,11\n").X) == 5


@pytest.mark.parametrize(
    "header",
    ["0,1,2", "1,2,3", "2019,2020,2021", "400.5,410.25,433", "x,y,2020", "true,Na,y", "817,203,555", "x,1,2"],
)
def test_numbers_as_names(read_text, header):
    table = read_text(f"{header}\n{LONG}")
    assert (table.columns, len(table.X)) == (header.split(","), 8)


def test_a_frame_of_whole_numbers_saved_by_pandas(read_text):
    assert read_text(",0,1\n0,7,3\n1,2,9\n2,4,4\n").X.tolist() == [[7, 3], [2, 9], [4, 4]]
    assert read_text("0,1,2,3,4,5\n7,3,0,0,1,2\n2,9,4,4,0,1\n").X.shape == (2, 6)


@pytest.mark.parametrize("first", ["0,0,0", "0.5,1.5,2.5", "900,0.2,1"])
def test_a_first_row_of_data_is_kept(read_text, first):
    assert len(read_text(f"{first}\n{LONG}").X) == 9


def test_small_tables_without_a_header(read_text):
    assert read_text("1,2,3\n4,5,6\n7,8,10\n").X.shape == (3, 3)
    assert read_text("1,5\n2,7\n").X.tolist() == [[1, 5], [2, 7]]
    assert read_text("Title\n" + BODY).X.tolist() == X
    assert len(read_text("0,1\n" + "".join(f"0.{i},{np.cos(i / 10)}\n" for i in range(1, 9))).X) == 9


def test_the_header_shows_the_separator(read_text):
    assert read_text("k a\nx 1,5\ny 2,5\n").X.tolist() == [[1.5], [2.5]]
    assert read_text("k,a\nrun 1 2,5\nrun 3 4,7\n").X.tolist() == [[5], [7]]


def test_one_column(read_text):
    assert read_text("x\n1,5\n2,25\n3\n").X.tolist() == [[1.5], [2.25], [3]]
    assert read_text("body mass\n1.5\n7\n").columns == ["body mass"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV + "1.5,2", "Line 5 has 2 cells, but other lines have 3"),
        (CSV + "1.5", "Line 5 has 1 cell"),
        (CSV + "1,5,2,3\n", "Line 5 has 4 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header on line 1 has 2 names, but line 2 has 4 cells"),
        ("a,b\n1,5,2\n3,5,4\n7,25,1\n", "header on line 1 has 2 names"),
        ("a,b,c,d\n" + BODY, "header on line 1 has 4 names"),
        ('a,b,k\n1,2,"x\n3,4,y\n5,6,"z"\n', "quotation mark on line 2"),
        ("1.5,oops,3\n" + BODY, "Line 1, column 'column 1': 'oops'"),
        ("oops,3.5,7.1\n" + LONG, "Line 1, column 'column 0': 'oops'"),
        ("x\n1\n2\n5\noops\n", "Line 5, column 'x': 'oops'"),
        ('a,k\n1,"x\ny"\n\n2,z\n7x,z\n', "Line 6, column 'a': '7x'"),
        ("sep=;\na;b\n1;2\n3;4\n5;x\n", "Line 5, column 'b'"),
        ("a,b,c\n<5,<5,<5\n" + BODY, "Line 2, column 'a': '<5'"),
        ("a,k\nabout 2,x\n7,y\n3,x\n", "Line 2, column 'a': 'about 2'"),
        ("a,b\n", "no numbers"),
        ("a,b\n1,2\n", "only one complete row"),
        ("\n \n", "no data"),
        ("\ufeff", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "neither text nor a known format"),
        ("1,2,4\n" + LONG, "Pass --header or --no-header"),
    ],
)
def test_refusals(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_random_tables_are_read_exactly(read_text, monkeypatch, seed):
    monkeypatch.setattr(delimited, "_TILE", 32)
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, 90), rng.integers(2, 9)
    truth = rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9, shape[1])
    separator = rng.choice(list(",;\t| "))
    mark = rng.choice([".", ","]) if separator != "," else "."
    labels = rng.choice(["x", "y", f'"x{separator}\ny"'], len(truth), p=[0.45, 0.45, 0.1])
    rows = [[repr(value).replace(".", mark) for value in row] for row in truth.tolist()]
    rows = [[*row, label] for row, label in zip(rows, labels, strict=True)]
    header = [[f"v{i}" for i in range(shape[1] + 1)]] * (seed % 2)
    table = read_text("\n".join(separator.join(row) for row in header + rows), -1)
    np.testing.assert_array_equal(table.X, truth)
    assert [label[0] for label in table.y] == [label.strip('"')[0] for label in labels]


@pytest.mark.slow
def test_any_text_is_read_or_refused(read_text):
    rng = np.random.default_rng(0)
    pieces = [*'\n\n\n,,,; \t"#%-', "1", "2.5", "1,234", "a", "Total", "NA", "true", "# ", "id", "\0"]
    for _ in range(300):
        text = CSV[: rng.integers(len(CSV))] + "".join(rng.choice(pieces, rng.integers(1, 20)))
        try:
            assert np.isfinite(read_text(text).X).all()
        except ValueError as error:
            assert str(error).endswith("."), text  # ours, not a library's
