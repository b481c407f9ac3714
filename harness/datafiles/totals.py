"""Recognise rows that sum up other rows."""

from typing import Any

import numpy as np
import pyarrow as pa

from harness.datafiles.cells import TEXT, Grid, matches
from harness.datafiles.table import Options, quoted

_TOTAL = r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma|gesamt)"
_STATISTIC = r"mean|average|avg|median|min(imum)?|max(imum)?|std|sd|std?\.? ?dev|count|mittelwert|moyenne"
_STATISTICS = np.mean, np.median, np.min, np.max, np.std, lambda x: np.std(x, ddof=1), len


def total_rows(grid: Grid, rows: np.ndarray, numeric: np.ndarray, first: int, options: Options) -> np.ndarray:
    """In a column of text, "Total", "Max" or "SD" may be a class or a name, so the arithmetic decides."""

    def holds(statistic: Any, position: int, parts: np.ndarray, tolerance: float = 1e-4) -> float:
        """The share of a row's numbers that are this statistic of the rows `parts`."""
        right = []
        for column in np.flatnonzero(np.isfinite(own := grid.values[rows[position]]) & numeric)[:50]:
            values = (values := grid.values[parts, column])[np.isfinite(values)]
            error = abs(statistic(values) - own[column]) if len(values) > (statistic is not np.sum) else None
            right.append(error is not None and error <= tolerance * max(abs(own[column]), abs(values).mean()))
        return sum(right) / max(len(right), 1)

    found: set[int] = set()
    for column in range(first, min(first + 2, len(numeric))):
        at = np.flatnonzero(grid.has(TEXT, (rows, column)))
        labels = pa.array(["" if x in options.keep else x for x in grid.text(rows[at], column)], pa.string())
        totals, statistics = (at[matches(labels, rf"(?i)^({word})\W*$")] for word in (_TOTAL, _STATISTIC))
        if numeric[column]:
            found.update(totals, statistics)
            continue
        end = 1 + np.delete(np.arange(len(rows)), [*totals, *statistics]).max(initial=-1)
        for each in statistics[statistics >= end][-20:]:
            found.update(each for statistic in _STATISTICS if holds(statistic, each, rows[:end], 0.01) == 1)
        mentions = at[matches(labels, rf"(?i)\b{_TOTAL}\b")][:10_000]
        for start, each in zip([0, *mentions + 1], mentions, strict=False):
            others = np.delete(rows, [*found, each]) if each in (0, mentions[-1]) else rows[:0]
            if 1 in (holds(np.sum, each, rows[start:each]), holds(np.sum, each, others)):
                found.add(each)
        if len(totals) == 1 and (each := totals[0]) >= end and each not in found:
            label, share = grid.text(rows[each], column)[0], holds(np.sum, each, rows[:end], 0.005)
            if label in options.drop or (share and share + holds(np.mean, each, rows[:end], 0.01) >= 1):
                found.add(each)
            elif share or label.lower() not in ("sum", "suma"):  # which are also names
                fix = f"Pass --drop {quoted(label)} or --keep {quoted(label)}."
                raise ValueError(f"{grid.place(rows[each])} is labelled as a total, but is no sum. {fix}")
    if not found and len(rows) > 4 and np.count_nonzero(np.nan_to_num(grid.values[rows[-1]])) > 1:
        return rows[-1:] if holds(np.sum, -1, rows[:-1]) == 1 else rows[:0]  # a total without a label
    return rows[sorted(found)]
