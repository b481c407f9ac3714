"""Recognise rows that sum up other rows."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from harness.datafiles.cells import NUMBER, TEXT, Grid, matches

_TOTAL = r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma|gesamt)"
_STATISTIC = r"mean|average|avg|median|min(imum)?|max(imum)?|std|sd|std?\.? ?dev|count|mittelwert|moyenne"
_STATISTICS: list[Callable] = [
    *(np.mean, np.median, np.min, np.max, np.std, len),
    functools.partial(np.std, ddof=1),
]


def total_rows(grid: Grid, rows: np.ndarray, numeric: np.ndarray, first: int) -> np.ndarray:
    """Those of `rows` that are totals or other statistics. `first` is the table's first column.

    In a column of text, "Total", "Max" or "SD" may be a class or a name, so the arithmetic decides.
    """

    def holds(statistic: Callable, position: int, parts: np.ndarray, tolerance: float = 1e-4) -> bool:
        columns = np.flatnonzero(grid.has(NUMBER, rows[position]) & numeric)[:50]
        for column in columns:
            own, values = grid.values[rows[position], column], grid.values[parts, column]
            values = values[np.isfinite(values)]
            if len(values) < 1 + (statistic is not np.sum) or not np.isfinite(own):
                return False
            if abs(statistic(values) - own) > tolerance * max(abs(own), np.abs(values).mean()):
                return False
        return len(columns) > 0

    found: set[int] = set()
    for column in range(first, min(first + 2, len(numeric))):
        at = np.flatnonzero(grid.has(TEXT, (rows, column)))
        labels = pa.array(grid.text(rows[at], column), pa.string())
        totals, statistics = (at[matches(labels, rf"(?i)^({word})\W*$")] for word in (_TOTAL, _STATISTIC))
        if numeric[column]:
            found.update(totals, statistics)
            continue
        end, closing = len(rows), {*totals, *statistics}
        while end - 1 in closing:
            end -= 1
        if len(totals) == 1 and totals[0] >= end:
            found.add(totals[0])  # some of its columns may be means or shares
        for each in statistics[statistics >= end][-20:]:
            if any(holds(statistic, each, rows[:end], 0.01) for statistic in _STATISTICS):
                found.add(each)
        start, mentions = 0, at[matches(labels, rf"(?i)\b{_TOTAL}\b")][:10_000]
        for each in mentions:
            if holds(np.sum, each, rows[start:each]) or (
                each in (0, mentions[-1]) and holds(np.sum, each, np.delete(rows, [*found, each]))
            ):
                found.add(each)
            start = each + 1
    if not found and len(rows) > 4:
        informative = np.count_nonzero(np.nan_to_num(grid.values[rows[-1]])) > 1
        if informative and holds(np.sum, -1, rows[:-1]):
            found.add(len(rows) - 1)
    return rows[sorted(found)]
