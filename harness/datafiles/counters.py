"""Recognise columns of numbers that measure nothing: row counters, and dates written as numbers."""

import re

import numpy as np

from harness.datafiles.table import quoted

_UNNAMED = re.compile(r"|unnamed: ?\d+(\.\d+)?|__index_level_\d+__|\.\.\.1", re.IGNORECASE)
_COUNTER = re.compile(
    r"(.*[ _.-])?(id|idx|index|no|nr|num|number|#)\.?|.*(?-i:[a-z]I[Dd])|row(s|id|num|names?)?"
    r"|obs(ervation)?|sample|record|case|serial|s/n|n°|№",
    re.IGNORECASE,
)
_DATED = re.compile(r"(.*[ _.-])?(date|datum|datetime|timestamp)([ _.-].*)?", re.IGNORECASE)
# A spreadsheet's days, yyyymmdd, and Unix seconds and milliseconds.
_DATE_RANGES = [(20_000, 60_000), (19000101, 21001231), (5e8, 4e9), (5e11, 4e12)]


def counts_rows(values: np.ndarray, share: float) -> bool:
    """Whether these are distinct whole numbers, at least `share` of them next to another. Rows may have been
    sorted or deleted since they were numbered."""
    order = np.sort(values[np.isfinite(values)])
    steps = np.diff(order)
    if not len(steps) or order[0] < 0 or (order % 1).any() or not steps.all():
        return False
    return bool(np.mean(steps == 1) >= share)


def row_counters(
    values: np.ndarray, header: list[str] | None, kept: np.ndarray, notes: list[str]
) -> list[int]:
    """Those of the `kept` columns that only count rows. A doubtful one stays, and is added to `notes`."""
    if header is None:
        if not (kept[0] and values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all()):
            return []
        if len(values) >= 5 and kept.sum() > 2:
            return [0]
        notes.append("Kept 'column 0', which may be a row counter. Under the name 'id' it would be left out.")
        return []
    counters: list[int] = []
    for column in map(int, np.flatnonzero(kept)):
        name, leading = header[column].strip(), column == len(counters)
        unnamed = leading and _UNNAMED.fullmatch(name)
        if not (unnamed or name.lower() == "id" or (leading and _COUNTER.fullmatch(name))):
            continue
        if counts_rows(values[:, column], 0.02 if unnamed else 0.6):
            counters.append(column)
        elif unnamed or name.lower().endswith("id"):
            shown = quoted(name or f"column {column}")
            notes.append(f"Kept {shown}, which may be an identifier but does not count rows.")
    return counters


def numbered_dates(values: np.ndarray, header: list[str], kept: np.ndarray) -> np.ndarray:
    """Which of the `kept` columns are dates, by both their name and the size of their numbers."""
    dates = kept & np.array([bool(_DATED.fullmatch(name)) for name in header])
    for column in np.flatnonzero(dates):
        first, last = np.nanmin(values[:, column]), np.nanmax(values[:, column])
        dates[column] = any(low <= first and last <= high for low, high in _DATE_RANGES)
    return dates
