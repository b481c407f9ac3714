"""Recognise rows that sum up other rows."""

import numpy as np
import pyarrow as pa

from harness.datafiles.cells import NUMBER, TEXT, Grid, matches

_TOTAL = r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma|gesamt)"
_STATISTIC = r"mean|average|avg|median|min(imum)?|max(imum)?|std|sd|std?\.? ?dev|count|mittelwert|moyenne"


def total_rows(grid: Grid, rows: np.ndarray, numeric: np.ndarray, first: int) -> np.ndarray:
    """Those of `rows` that are totals, by their label or their arithmetic. `first` is the table's first column."""
    found = set()
    for column in range(first, min(first + 2, len(numeric))):
        at = np.flatnonzero(grid.has(TEXT, (rows, column)))
        labels = pa.array(grid.text(rows[at], column), pa.string())
        totals = at[matches(labels, rf"(?i)^{_TOTAL}\W*$")]
        statistics = at[matches(labels, rf"(?i)^({_STATISTIC})\W*$")]
        # "Total" or "Average" may also be one class among others, which then comes more than once.
        classes = 2 * len(labels.unique()) <= len(labels)
        if numeric[column] or len(totals) == 1:
            found.update(totals)
        end, closing = len(rows) - 1, {*statistics, *totals}
        while end in closing and (numeric[column] or not classes or _once(labels, at, end)):
            found.add(end)
            end -= 1
        start = 0
        for each in at[matches(labels, rf"(?i)\b{_TOTAL}\b")][:10_000]:
            parts = np.setdiff1d(np.arange(each), list(found)) if each == at[-1] else np.arange(0)
            if any(_sums(grid, rows[each], rows[some], numeric, 1) for some in (slice(start, each), parts)):
                found.add(each)
            start = each + 1
    if not found and len(rows) > 4 and _sums(grid, rows[-1], rows[:-1], numeric, 2):
        found.add(len(rows) - 1)
    return rows[sorted(found)]


def _once(labels: pa.Array, at: np.ndarray, position: int) -> bool:
    texts = labels.to_pylist()
    return texts.count(texts[np.searchsorted(at, position)]) == 1


def _sums(grid: Grid, row: int, parts: np.ndarray, numeric: np.ndarray, least: int) -> bool:
    """Whether each number in `row` is the sum of its column over `parts`, and `least` of them are not zero."""
    columns = np.flatnonzero(grid.has(NUMBER, row) & numeric)[:50]
    own = grid.values[row, columns]
    if not len(parts) or np.count_nonzero(own) < least:
        return False
    with np.errstate(all="ignore"):
        return all(
            abs(np.nansum(grid.values[parts, column]) - value) <= 1e-4 * abs(value)
            for column, value in zip(columns, own, strict=True)
        )
