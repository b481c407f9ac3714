"""Recognise rows that sum up other rows."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from harness.datafiles.cells import TEXT, Grid, matches
from harness.datafiles.table import Options, quoted

_TOTAL = r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma|gesamt)"
_STATISTIC = r"mean|average|avg|median|min(imum)?|max(imum)?|std|sd|std?\.? ?dev|count|mittelwert|moyenne"
_STATISTICS = np.mean, np.median, np.min, np.max, np.std, lambda x: np.std(x, ddof=1), len
_EXACT = 1e-4  # the relative error of a sum that needs no plain label to be believed
_ROUNDED_SUM, _ROUNDED_STATISTIC = 0.005, 0.01  # the same for a labelled row, whose figures may be rounded
_FEWEST_UNLABELLED = 5  # in a table of fewer rows, the last may be the others' sum by chance
_MOST_COLUMNS, _MOST_STATISTICS, _MOST_SUBTOTALS = 50, 20, 10_000  # that are checked, to bound the time


def total_rows(grid: Grid, rows: np.ndarray, numeric: np.ndarray, first: int, options: Options) -> np.ndarray:
    """In a column of text, "Total", "Max" or "SD" may be a class or a name, so the arithmetic decides."""
    holds = functools.partial(_share_that_holds, grid.values, numeric)
    found: set[int] = set()
    for column in range(first, min(first + 2, len(numeric))):
        at = np.flatnonzero(grid.has(TEXT, (rows, column)))
        labels = pa.array(["" if x in options.keep else x for x in grid.text(rows[at], column)], pa.string())
        totals, statistics = (at[matches(labels, rf"(?i)^({word})\W*$")] for word in (_TOTAL, _STATISTIC))
        if numeric[column]:
            found.update(totals, statistics)
            continue
        end = 1 + np.delete(np.arange(len(rows)), [*totals, *statistics]).max(initial=-1)
        for each in statistics[statistics >= end][-_MOST_STATISTICS:]:
            if 1 in (holds(of, rows[each], rows[:end], _ROUNDED_STATISTIC) for of in _STATISTICS):
                found.add(each)
        mentions = at[matches(labels, rf"(?i)\b{_TOTAL}\b")][:_MOST_SUBTOTALS]
        for start, each in zip([0, *mentions + 1], mentions, strict=False):
            others = np.delete(rows, [*found, each]) if each in (0, mentions[-1]) else rows[:0]
            if 1 in (holds(np.sum, rows[each], rows[start:each]), holds(np.sum, rows[each], others)):
                found.add(each)
        if len(totals) == 1 and (each := totals[0]) >= end and each not in found:
            label = grid.text(rows[each], column)[0]
            share = holds(np.sum, rows[each], rows[:end], _ROUNDED_SUM)
            is_summary = share and share + holds(np.mean, rows[each], rows[:end], _ROUNDED_STATISTIC) >= 1
            if label in options.drop or is_summary:
                found.add(each)
            elif share or label.lower() not in ("sum", "suma"):  # which are also names
                fix = f"Pass --drop {quoted(label)} or --keep {quoted(label)}."
                raise ValueError(f"{grid.place(rows[each])} is labelled as a total, but is no sum. {fix}")
    has_figures = np.count_nonzero(np.nan_to_num(grid.values[rows[-1]])) > 1
    if not found and len(rows) >= _FEWEST_UNLABELLED and has_figures:
        return rows[-1:] if holds(np.sum, rows[-1], rows[:-1]) == 1 else rows[:0]  # a total without a label
    return rows[sorted(found)]


def _share_that_holds(
    cells: np.ndarray, numeric: Any, statistic: Any, row: int, parts: np.ndarray, tolerance: float = _EXACT
) -> float:
    """The share of the numbers in a row that are this statistic of the rows `parts`."""
    own, right = cells[row], []
    for column in np.flatnonzero(np.isfinite(own) & numeric)[:_MOST_COLUMNS]:
        values = (values := cells[parts, column])[np.isfinite(values)]
        error = abs(statistic(values) - own[column]) if len(values) > (statistic is not np.sum) else None
        right.append(error is not None and error <= tolerance * max(abs(own[column]), abs(values).mean()))
    return sum(right) / max(len(right), 1)
