"""Numbers as people write them, what is left out, and the target."""

import numpy as np
import pytest


def lines(header, *columns, separator=";"):
    return "\n".join([header, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "12,345,678"], [1234.5, 1234, 12345678]),
        (["1.234,5", "1.234", "12.345.678"], [1234.5, 1234, 12345678]),
        (["1,234", "0,125", "7"], [1.234, 0.125, 7]),
        (["1.234", "1234.567", "7"], [1.234, 1234.567, 7]),
        (["1 234,5", "1\u202f234", "1\xa0000\xa0000"], [1234.5, 1234, 1e6]),
        (["1'234.5", "1’000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["−1.5", "(2.5)", "3.5-"], [-1.5, -2.5, -3.5]),
        (["+1E3", ".5", "1.5D+02"], [1000, 0.5, 150]),
        (["1,5E-03", "2,", "1,5e1"], [0.0015, 2, 15]),
        (["50%", "12.5 %", "0"], [0.5, 0.125, 0]),
        (["$1,200.50", "-$3", "($4.00)"], [1200.5, -3, -4]),
        (["1.200,50 €", "-3 €", "1.001 €"], [1200.5, -3, 1001]),
        (["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
@pytest.mark.slow
def test_numbers(read_text, cells, values):
    assert read_text(lines("a;b", cells, [5, 9, 2])).X[:, 0].tolist() == values


def test_the_rest_of_the_file_settles_thousands_and_the_notes_say_so(read_text):
    table = read_text(lines("a;b", ["1.234", "5.678"], ["0,5", "2,5"]))
    assert table.X.tolist() == [[1234, 0.5], [5678, 2.5]]
    assert "Read thousands separators in 'a'." in table.notes
    table = read_text("a\tb\n1.234\t5\n5.678\t2\n")
    assert table.X[0, 0] == 1.234
    assert "not as thousands" in table.notes[-1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "1,234", "5,678"], "Line 3, column 'a': '1,234' could be a decimal or thousands"),
        (["7", "1.234", "5.678"], "Line 3, column 'a': '1.234' could be a decimal or thousands"),
        (["1.5", "2,5", "3.5"], "Line 3, column 'a': '2,5' has another decimal mark"),
        (["5%", "6", "7%"], "Line 3, column 'a': '6' is in a column with percent"),
        (["$5", "€6", "$7"], "Line 3, column 'a': '€6' has another currency"),
        *(
            (["1", bad, "3"], "Line 3, column 'a': .* is not a number")
            for bad in (
                "1O",
                "<5",
                "#DIV/0!",
                "1.2.3",
                "1 2",
                "1-2",
                "(5",
                "0x10",
                "1_0",
                "true",
                "2024-01-02",
            )
        ),
        *((["1", bad, "3"], "Line 3, column 'a': .* is not finite") for bad in ("inf", "-Infinity", "1e999")),
        (["1x", "2", "3"], "Line 2, column 'a': '1x'"),
        (["1", "\x1b[2J", "3"], r"'\\x1b\[2J'"),
    ],
)
@pytest.mark.slow
def test_a_doubtful_cell_is_named(read_text, cells, message):
    with pytest.raises(ValueError, match=message):
        read_text(lines("a;b", cells, [5, 9, 2]))


@pytest.mark.parametrize("word", ["", " ", "NA", "n/a", "NaN", "NULL", "None", "?", "-", "#N/A"])
def test_rows_with_missing_values(read_text, word):
    table = read_text(lines("a;b;k", [4, word, 3], [5, 9, 2], [word, "x", "y"]), missing="drop")
    assert table.X.tolist() == [[4, 5], [3, 2]]
    assert "Left out 1 row with missing values (line 3), in 'a'." in table.notes


def test_when_no_row_is_complete_the_columns_to_blame_are_named(read_text):
    with pytest.raises(ValueError, match=r"no complete row.*in 'a', 'b'"):
        read_text("a,b,c\n,1,5\n,2,7\n3,,1\n", missing="drop")


def test_columns_left_out(read_text):
    table = read_text(
        "Id,when,k,gap,a,film\n1,2024-01-02,x,,5,Up\n2,3/4/24,y,NA,2,300\n3,5 Jan 2024,z,,7,Jaws\n"
    )
    assert table.notes == [
        "Read 3 rows and 1 numeric column: 'a'.",
        "Left out 1 row counter: 'Id'.",
        "Left out 1 empty column: 'gap'.",
        "Left out 1 date or time column: 'when'.",
        "Left out 1 text column: 'k'.",
        "Left out 1 mostly text column: 'film'.",
    ]


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("", [0, 1, 2, 3, 4], False),
        ("Unnamed: 0", [7, 2, 11, 3, 0], False),
        ("PassengerId", [892, 893, 894, 895, 896], False),
        ("No.", [1, 2, 4, 5, 6], False),
        ("", [400, 402, 404, 406, 408], True),
        ("", [0.5, 1.5, 2.5, 3.5, 4.5], True),
        ("ID", [12, 15, 20, 18, 10], True),
        ("index", [1, 2, 2, 3, 4], True),
        ("acid", [1, 2, 3, 4, 5], True),
        ("year", [2001, 2002, 2003, 2004, 2005], True),
        ("Date", [45296, 45305, 45314, 45323, 45332], False),
        ("start_date", [20240105, 20240106, 20240301, 20231231, 20240105], False),
        ("timestamp", [1700000000 + 60 * i for i in range(5)], False),
        ("date", [3, 9, 4, 1, 7], True),
        ("salary", [45296, 45305, 45314, 45323, 45332], True),
    ],
)
@pytest.mark.slow
def test_counters_and_dates_go_but_measurements_stay(read_text, name, values, kept):
    assert read_text(lines(f"{name};a", values, [5, 9, 2, 7, 7])).X.shape == (5, 1 + kept)


def test_an_id_further_right_goes_too(read_text):
    assert read_text("a,id,b\n5,1,7\n2,2,3\n9,3,4\n").columns == ["a", "b"]


TARGETS = "Id,Mass,mass ,1,Kind,\n1,2.5,7,4,none,\n2,0.5,8,6,mild,\n3,1.5,9,5,NA,\n"


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("Mass", "Mass"),
        ("mass", "mass"),
        (" kind ", "Kind"),
        (0, "Id"),
        ("2", "mass"),
        ("1", "1"),
        ("-1", "Kind"),
    ],
)
def test_targets(read_text, target, name):
    table = read_text(TARGETS, target, missing="drop")
    assert table.targets == [name]
    assert name not in table.columns
    assert table.notes[1].startswith(f"The target is '{name}'")


def test_target_types(read_text):
    assert read_text(TARGETS, "1").y.dtype == np.float64
    labelled = read_text(TARGETS, "Kind", missing="drop")
    assert (labelled.y.tolist(), len(labelled.X)) == (["none", "mild"], 2)
    flags = read_text("a,b\n1,TRUE\n5,FALSE\n", "b").y
    assert (flags.dtype, flags.tolist()) == (bool, [True, False])


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        (TARGETS, "Knid", "Did you mean 'Kind'"),
        (TARGETS, "MASS", "positions 1, 2"),
        (TARGETS, ["Mass", "Kind"], "some hold labels"),
        ("a,b\n1,2\n5,4\n", ["b", -1], "one column twice"),
        (TARGETS, 5, "from 0 to 4"),
        (TARGETS, -6, "no column at position -6"),
        ("a,a,b\n1,2,3\n5,5,4\n", "a", "positions 0, 1"),
        ("1,2\n5,4\n", "y", "no names"),
        ("a,k\n1,x\n5,y\n", "a", "no numeric or categorical column besides the target"),
        ("a,d\n1,2024-01-01\n5,2024-01-02\n", "d", "dates"),
        ("a,e,b\n1,,3\n5,,2\n", "e", "is empty"),
    ],
)
def test_bad_targets(read_text, text, target, message):
    with pytest.raises(ValueError, match=message):
        read_text(text, target, missing="drop")


def test_repeated_names(read_text):
    assert read_text("a,a,a (2),a\n1,7,3,4\n5,5,4,0\n").columns == ["a", "a (3)", "a (2)", "a (4)"]
