"""Choose a table's inputs and target, and refuse any cell whose value is in doubt."""

from collections.abc import Collection
from typing import NoReturn

import numpy as np

from harness.datafiles import cells
from harness.datafiles.cells import ABSENT, BOOLEAN, COMMA, DATE, NUMBER, POINT, WORDS, Grid
from harness.datafiles.counters import numbered_dates, row_counters
from harness.datafiles.table import Table, column_names, counted, find_target, listed, quoted, summary


def choose(
    grid: Grid,
    header: list[str] | None,
    target: str | int | None,
    notes: list[str],
    separator: str = ",",
    categories: Collection[int] = (),
) -> Table:
    """The table in a grid of data rows. The columns in `categories` hold labels, whatever they look like."""
    given = header or [""] * grid.kinds.shape[1]
    names = column_names(given)
    position = None if target is None else find_target(given, target)
    found = np.bitwise_or.reduce(grid.kinds, axis=0)
    numbers, booleans, words = (grid.has(kind).sum(axis=0) for kind in (NUMBER, BOOLEAN, WORDS))
    values = numbers + booleans
    numeric = (values > 0) & (values >= words)
    numeric[list(categories)] = False
    _check_cells(grid, names, numeric, numbers >= booleans)
    remarks = _settle_marks(grid, names, found * numeric, separator)

    kept = numeric.copy()
    other = ~numeric
    if position is not None:
        kept[position] = other[position] = False
    counters = row_counters(grid.values, header, kept, remarks)
    dates = (other & (2 * grid.has(DATE).sum(axis=0) > words)) | numbered_dates(grid.values, given, kept)
    kept[counters] = kept[dates] = False
    empty = values + words == 0
    categorical = np.isin(np.arange(len(names)), list(categories))
    reasons = {
        "row counter": counters,
        "empty column": other & empty,
        "categorical column": other & ~empty & categorical,
        "date or time column": dates & ~categorical,
        "text column": other & ~empty & ~dates & ~categorical & (values == 0),
        "mostly text column": other & ~dates & ~categorical & (values > 0),
    }
    left_out = [
        f"Left out {counted(len(some), reason)}: {listed(some)}."
        for reason, which in reasons.items()
        if (some := _picked(names, which))
    ]
    if some := _picked(names, kept & (booleans > 0)):
        remarks.append(f"Read true as 1 and false as 0 in {listed(some)}.")
    if some := [name for name, own in zip(names, given, strict=True) if own and name != own]:
        remarks.append(f"Renamed columns whose names are repeated: {listed(some)}.")

    gaps = grid.has(ABSENT) & kept
    y = None
    if position is not None:
        y, gaps[:, position] = _target(grid, position, names[position], numeric[position], found[position])
    complete = ~gaps.any(axis=1)
    if not complete.all():
        left_out.append(_missing_note(grid, names, gaps))
    columns, name = _picked(names, kept), None if position is None else names[position]
    try:
        opening = summary(int(complete.sum()), columns, name, position)
    except ValueError as error:
        raise ValueError(" ".join([str(error), *left_out, *notes])) from None
    X = _gathered(grid.values, np.flatnonzero(complete), np.flatnonzero(kept))
    y = None if y is None else y[complete]
    return Table(X, None, None, y, columns, name, [*opening, *left_out, *notes, *remarks])


def _picked(names: list[str], which: np.ndarray) -> list[str]:
    return [names[position] for position in np.arange(len(names))[which]]


def _gathered(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`values[rows][:, columns]` in C order, a few rows at a time so that they stay in cache."""
    X = np.empty((len(rows), len(columns)))
    step = max((1 << 16) // len(columns), 16)
    for top in range(0, len(rows), step):
        X[top : top + step] = values[rows[top : top + step]][:, columns]
    return X


def _refuse(
    grid: Grid, names: list[str], bad: np.ndarray, fault: str, first: int | np.integer = 0
) -> NoReturn:
    """Name the first of the `bad` cells, whose columns are counted from `first`."""
    row = int(bad.any(axis=1).argmax())
    column = int(first + bad[row].argmax())
    more = f" There are {bad.sum():,} such cells." if bad.sum() > 1 else ""
    where = f"{grid.place(row).capitalize()}, column {quoted(names[column])}"
    raise ValueError(f"{where}: {quoted(grid.text(row, column)[0])} {fault}{more}")


def _check_cells(grid: Grid, names: list[str], numeric: np.ndarray, mostly_numbers: np.ndarray) -> None:
    alien = np.where(mostly_numbers, WORDS | BOOLEAN, WORDS | NUMBER).astype(np.uint16) * numeric
    if (bad := grid.kinds & alien != 0).any():
        kind = "a number" if mostly_numbers[bad[bad.any(axis=1).argmax()].argmax()] else "true or false"
        fault = f"is not {kind}, unlike the rest of its column. Correct it, or empty it to leave the row out."
        _refuse(grid, names, bad, fault)
    if (bad := np.isinf(grid.values) & numeric).any():
        _refuse(grid, names, bad, "is not finite. Correct it, or empty it to leave the row out.")


def _settle_marks(grid: Grid, names: list[str], found: np.ndarray, separator: str) -> list[str]:
    """Rescale the cells such as 1.234 and 1,234 that their column or the file shows to be thousands."""
    point, comma = found & POINT != 0, found & COMMA != 0
    for what, marks in (("decimal mark", [COMMA, POINT]), ("currency", list(cells.CURRENCIES.values()))):
        for column in np.flatnonzero(np.bitwise_count(found & sum(marks)) > 1):
            users = [grid.has(mark, np.s_[:, [column]]) for mark in marks if found[column] & mark]
            fault = f"has another {what} than the rest of its column. Use only one."
            _refuse(grid, names, min(users, key=np.sum), fault, column)
    for column in np.flatnonzero(found & cells.PERCENT):
        percent = grid.has(cells.PERCENT, np.s_[:, [column]])
        if (bare := ~percent & (np.abs(grid.values[:, [column]]) > 0)).any():
            fault = "is in a column with percent signs on only some numbers. Use them on all or none."
            _refuse(grid, names, min(bare, percent, key=np.sum), fault, column)

    unsure_point, unsure_comma = found & cells.UNSURE_POINT != 0, found & cells.UNSURE_COMMA != 0
    unsettled, notes = ~point & ~comma, []
    if point.any() != comma.any():
        point, comma = point | (unsettled & point.any()), comma | (unsettled & comma.any())
    elif not comma.any() and not unsure_comma.any() and separator != ";":
        point = unsettled
        if separator != "," and (some := _picked(names, unsure_point)):
            notes.append(f"Read the point as a decimal point, not as thousands, in {listed(some)}.")
    if (bad := ~point & ~comma & (unsure_point | unsure_comma)).any():
        fault = (
            "could be a decimal or thousands, and the file does not show which. Save it without thousands "
            "separators and with another number of decimals than three, or as xlsx."
        )
        _refuse(grid, names, grid.has(cells.UNSURE_POINT | cells.UNSURE_COMMA) & bad, fault)

    thousands = (point & unsure_comma) | (comma & unsure_point)
    for column in np.flatnonzero(thousands):
        at = grid.has(cells.UNSURE_COMMA if point[column] else cells.UNSURE_POINT, np.s_[:, column]), column
        scale = np.where(grid.has(cells.PERCENT, at), 100, 1)
        grid.values[at] = np.round(grid.values[at] * scale * 1000) / scale
    for sentence, which in (
        ("Read decimal commas", comma & (found & (COMMA | cells.UNSURE_COMMA) != 0)),
        ("Read thousands separators", thousands | (found & cells.GROUPED != 0)),
        ("Read percentages as fractions (5% is 0.05)", found & cells.PERCENT != 0),
        ("Dropped currency signs", found & cells.CURRENCY != 0),
    ):
        if which.any():
            notes.append(f"{sentence} in {listed(_picked(names, which))}.")
    return notes


def _target(grid: Grid, column: int, name: str, numeric: bool, found: int) -> tuple[np.ndarray, np.ndarray]:
    """The target's values, and which of them are missing."""
    absent = grid.has(ABSENT, np.s_[:, column])
    if numeric:
        return (grid.values[:, column] == 1 if found & BOOLEAN else grid.values[:, column]), absent
    if 2 * grid.has(DATE, np.s_[:, column]).sum() > (~absent).sum():
        raise ValueError(
            f"The target {quoted(name)} holds dates or times. Choose a column of numbers or labels."
        )
    labels = np.array(grid.text(np.arange(len(absent)), column), dtype=object)
    absent[absent] = [label.lower() in cells.MISSING_LABELS for label in labels[absent]]  # "none" is a label
    if absent.all():
        raise ValueError(f"The target {quoted(name)} is empty.")
    if max(map(len, labels)) > 200:
        raise ValueError(
            f"The target {quoted(name)} holds text of over 200 characters, too long for a label."
        )
    return labels.astype(str), absent


def _missing_note(grid: Grid, names: list[str], gaps: np.ndarray) -> str:
    lines, counts = grid.lines[gaps.any(axis=1)], gaps.sum(axis=0)
    worst = [names[column] for column in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]]
    where = f"{grid.unit}{'s' * (len(lines) > 1)} {listed(lines)}"
    return f"Left out {counted(len(lines), 'row')} with missing values ({where}), in {listed(worst)}."
