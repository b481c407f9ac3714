"""Readings that are in doubt, and the options that settle them."""

import unicodedata

import numpy as np
import pandas as pd
import pytest

from harness.datafiles import read

COUNTS = np.random.default_rng(0).integers(0, 5000, (12, 4))


def text(header, rows=COUNTS, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*[header] * bool(header), *rows])


@pytest.mark.parametrize("width", [3, 4, 9])
@pytest.mark.parametrize("label_at", [None, 0, 1, 3])
def test_the_default_header_of_pandas(read_text, width, label_at):
    truth = np.random.default_rng(width).integers(0, 100, (30, width))
    frame = pd.DataFrame(truth)
    if label_at is not None:
        frame.insert(label_at, "k", list("xyz") * 10)
        frame.columns = range(width + 1)
    assert read_text(frame.to_csv(index=False)).X.tolist() == truth.tolist()


@pytest.mark.parametrize("years", [[2019, 2020, 2021, 2022], [2020, 2010, 2005, 1990]])
def test_years_are_names(read_text, years):
    assert read_text(text(years)).X.tolist() == COUNTS.tolist()
    assert len(read_text(text(years), header=False).X) == 13


@pytest.mark.parametrize(
    ("content", "width"),
    [
        (text([101, 102, 105, 103]), 4),
        (text([0, 1, 2], COUNTS[:, :3] % 4), 3),
        (text(["gene", 700, 31, 4000, 950], [[f"g{i}", *row] for i, row in enumerate(COUNTS)]), 4),
    ],
)
def test_a_first_row_that_could_be_names(read_text, content, width):
    with pytest.raises(ValueError, match=r"Line 1, .* Pass --header or --no-header"):
        read_text(content)
    assert read_text(content, header=True).X.shape == (12, width)
    assert read_text(content, header=False).X.shape == (13, width)


def test_a_header_that_nothing_gives_away(read_text):
    assert read_text("Title\n" + text([700, 31, 4000, 950]), header=True).X.tolist() == COUNTS.tolist()


def test_a_header_in_a_comment_leaves_the_first_row_a_sample(read_text):
    for header in (None, True):
        table = read_text("# a b c\n0 1 2\n3 0 1\n2 2 0\n", header=header)
        assert (table.columns, len(table.X)) == (["a", "b", "c"], 3)


@pytest.mark.slow
def test_numbers_without_a_header_need_no_option(read_text):
    rng = np.random.default_rng(1)
    for _ in range(10):
        shape = rng.integers(6, 60), rng.integers(2, 9)
        for truth in (rng.integers(0, 900, shape), rng.normal(size=shape).cumsum(axis=0).round(2)):
            assert read_text(text(None, truth)).X.tolist() == truth.tolist()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("ph", [("2.750", "6.261", "7.070"), ("2.75", "6.2", "7.07")])
@pytest.mark.slow
def test_lists_do_not_set_the_decimal_mark(read_text, separator, ph):
    lists = '"2,4"', '"1,2"', "3"
    content = text(["ph", "lanes", "rows"], zip(ph, lists, lists, strict=True), separator)
    with pytest.raises(ValueError, match=r"column 'lanes'.*--decimal.*--drop"):
        read_text(content)
    assert read_text(content, decimal=".").X.ravel().tolist() == [*map(float, ph)]
    assert read_text(content, decimal=".", drop=["lanes", -1]).columns == ["ph"]


def test_lists_beside_whole_numbers(read_text):
    content = 'n,lanes\n7,"2,4"\n9,"1,2"\n'
    with pytest.raises(ValueError, match="could be a list"):
        read_text(content)
    assert read_text(content, drop="lanes").X.tolist() == [[7], [9]]


def test_sep_and_decimal(read_text):
    content = "a;b\n1.234;7\n5.678;2\n"
    assert read_text(content, decimal=".").X[:, 0].tolist() == [1.234, 5.678]
    assert read_text(content, decimal=",").X[:, 0].tolist() == [1234, 5678]
    assert read_text("1,5\n2,75\n", decimal=",").X.tolist() == [[1.5], [2.75]]
    assert read_text("a~b\n1,5~2\n4~3\n", sep="~").X.tolist() == [[1.5, 2], [4, 3]]
    assert read_text("a b\tc\n7\t2\n4\t3\n", sep="tab").columns == ["a b", "c"]


def test_a_total_that_is_no_sum(read_text):
    content = "name,a,b\nAnn,1,2\nBo,3,7\nCy,4,1\n"
    assert len(read_text(content + "Suma,9,9\n").X) == 4
    assert len(read_text(content + "Suma,8,10\n").X) == 3
    assert len(read_text(content + "Suma,8,10\n", keep="Suma").X) == 4
    assert len(read_text(content + "Total,8,3.33\n").X) == 3
    with pytest.raises(ValueError, match=r"Line 5 .* Pass --drop 'Total' or --keep 'Total'"):
        read_text(content + "Total,9,9\n")
    assert len(read_text(content + "Total,9,9\n", drop="Total").X) == 3
    assert len(read_text(content + "Total,9,9\n", keep="Total").X) == 4


@pytest.mark.parametrize("name", ["Sample Number:", "SampleNo", "Run #", "sample_id"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_the_numbers_of_samples_are_no_input(read_text, name, repeats):
    rows = np.c_[np.arange(12) // repeats + 1, COUNTS / 1e4]
    assert read_text(text([name, *"abcd"], rows)).columns == [*"abcd"]
    assert read_text(text([name, *"abcd"], rows), keep=name).X.shape == (12, 5)


@pytest.mark.parametrize(
    ("name", "numbers"), [("Probe", range(12)), ("Patient ID", COUNTS[:, 0]), ("", COUNTS[:, 0])]
)
def test_a_numbering_that_would_swamp_the_variance(read_text, name, numbers):
    content = text([name, *"abcd"], np.c_[numbers, COUNTS / 1e4])
    with pytest.raises(ValueError, match=r"90% of the variance. Pass --drop .* or --keep"):
        read_text(content)
    assert read_text(content, drop=0).columns == [*"abcd"]
    assert read_text(content, keep=0).X.shape == (12, 5)


def test_a_dropped_column_is_not_checked_and_costs_no_rows(read_text):
    assert read_text("a,b,c\n1,<5,7\n4,,2\n9,3,3\n7,2,1\n", drop="b").X.shape == (4, 2)


def test_transpose(read_text):
    content = "Expression\ngene,s1,s2,s3\nkind,ill,well,ill\ng1,1.5,2,7\ng2,4,0.5,3\n"
    table = read_text(content, "kind", transpose=True)
    assert (table.X.tolist(), table.columns) == ([[1.5, 4], [2, 0.5], [7, 3]], ["g1", "g2"])
    assert table.y.tolist() == ["ill", "well", "ill"]
    assert read_text(text(None), transpose=True).X.tolist() == COUNTS.T.tolist()
    assert read_text(text([0, 1, 2, 3]).replace("0,1,2,3", "w,x,y,z"), transpose=True).X.shape == (4, 12)
    frame = pd.DataFrame({"gene": ["g1", "g2"], "s1": [1.5, 4], "s2": [2, 0.5]})
    assert read(frame, transpose=True).X.tolist() == [[1.5, 4], [2, 0.5]]
    with pytest.raises(ValueError, match="Line 6 has 3 cells"):
        read_text(content + "g3,1,2\n", transpose=True)


def test_spellings_of_a_label(read_text):
    labels = ["café", unicodedata.normalize("NFD", "café"), "Oak", "oak ", "oak"]
    content = text(["a", "k"], zip([7, 1, 5, 3, 2], labels, strict=True))
    assert read_text(content, "k").y.tolist() == ["café", "café", "oak", "oak", "oak"]
    assert read_text(content, "k", keep="k").y.tolist() == ["café", "café", "Oak", "oak", "oak"]
    with pytest.raises(ValueError, match=r"differ only in case.*--keep"):
        read_text("a,k\n7,Aa\n1,aa\n5,AA\n", "k")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": "::"}, "sep must be one character"),
        ({"decimal": ";"}, "decimal must be"),
        ({"header": "yes"}, "header must be true or false"),
        ({"sheet": 0}, "--sheet does not apply to text"),
        ({"drop": "mas"}, "Did you mean 'mass'"),
        ({"drop": "mass", "target": "mass"}, "--drop names 'mass'"),
    ],
)
def test_bad_options(read_text, options, message):
    with pytest.raises(ValueError, match=message):
        read_text("mass,b\n7,2\n4,3\n", **options)


def test_lists_beside_decimal_points_are_left_out(read_text):
    ph, lanes = ["2.750", "6.261", "7.070"] * 2, ['"2,4"', '"1,2"', "3", '"10,12"', '"1,2,3"', '"1,3"']
    table = read_text(text(["ph", "lanes"], zip(ph, lanes, strict=True)))
    assert table.X.tolist() == [[2.75], [6.261], [7.07]] * 2
    assert "Left out 1 list column: 'lanes'." in table.notes


def test_decimal_commas_that_happen_to_ascend_are_kept(read_text):
    rows = [[f"1,{i}", f"{i},1", "2.4"] for i in range(2, 9)]
    assert read_text(text([*"abv"], rows, ";")).X[0].tolist() == [1.2, 2.1, 2.4]


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        ([0, 1, 2, 3], COUNTS % 2),
        ([0, 1, 2], COUNTS[:4, :3]),
        ([400, 450, 500, 550], COUNTS),
        ([810.5, 814.4, 818.3], COUNTS[:4, :3] / 1e4),
    ],
)
def test_numbers_that_are_clearly_names(read_text, names, rows):
    assert read_text(text(names, rows)).X.tolist() == rows.tolist()


@pytest.mark.parametrize(
    "content",
    [
        text([450, 550, 650, 850]),
        text([260, 280], COUNTS[:, :2] / 1e3),
        text([1, 2, 3], COUNTS[:, :3]),
        text(["rat", 0.1, 1, 10, 100], [[f"r{i}", *row] for i, row in enumerate(COUNTS / 500)]),
    ],
)
def test_wavelengths_and_doses_are_not_taken_for_a_sample(read_text, content):
    with pytest.raises(ValueError, match="Pass --header or --no-header"):
        read_text(content)


@pytest.mark.parametrize(
    "rows", [np.r_[[[1, 2, 3]], COUNTS[:, :3] / 500], np.array([10, 20, 30, 40]) + COUNTS % 4 - COUNTS[0] % 4]
)
def test_a_round_first_sample_is_kept(read_text, rows):
    assert read_text(text(None, rows)).X.tolist() == rows.tolist()


@pytest.mark.parametrize("row", ["Total,8,99", "Suma,8,3"])
def test_a_total_that_holds_in_only_some_columns(read_text, row):
    with pytest.raises(ValueError, match="labelled as a total"):
        read_text(f"name,a,b\nAnn,1,2\nBo,3,7\nCy,4,1\n{row}\n")


def test_a_numbering_elsewhere_or_from_another_start(read_text):
    for names, rows in (
        ([*"abcd", "Sample Number"], np.c_[COUNTS / 1e4, 1:13]),
        (["Specimen", *"abcd"], np.c_[1001:1013, COUNTS / 1e4]),
    ):
        with pytest.raises(ValueError, match="may only number the samples"):
            read_text(text(names, rows))
    assert read_text(text(["year", *"abcd"], np.c_[2001:2013, COUNTS / 1e4])).X.shape == (12, 5)


def test_labels_in_compatible_unicode_forms(read_text):
    labels = ["\u00b5m", "\u03bcm", "\u00b5m", "\uff21B", "AB", "AB"]
    table = read_text(text(["a", "k"], zip(COUNTS[:6, 0], labels, strict=True)), "k")
    assert table.y.tolist() == ["\u00b5m"] * 3 + ["AB"] * 3


def test_lists_from_zero_do_not_make_thousands(read_text):
    content = "ph;lanes\n2.750;0,1\n6.261;1,2\n7.070;0,2\n"
    with pytest.raises(ValueError, match="could be a list"):
        read_text(content)
    assert read_text(content, decimal=".").X.tolist() == [[2.75], [6.261], [7.07]]
