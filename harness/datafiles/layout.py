"""Find the table within a grid: its header and data rows, among titles, comments, units and totals."""

import re
from typing import Any

import numpy as np

from harness.datafiles.cells import BLANK, BOOLEAN, NUMBER, VALUE, WORDS, Grid
from harness.datafiles.columns import CONSECUTIVE_IDS, choose, counts_rows
from harness.datafiles.labels import with_labels_as_values
from harness.datafiles.numeric_header import numbers_are_names
from harness.datafiles.table import Dataset, Options, counted
from harness.datafiles.totals import total_rows

_FAILED_NUMBER = re.compile(r"[-+.<>≤≥~ ]*\d(?!/)|#\w")  # such as <5 or #REF!, which are no units
_FIX = "Put quotes round any cell that holds the separator, or pass --sep if that was mistaken."
_SAMPLE_ROWS = 1000  # enough to tell each column's kind
_BODY_ROWS = 200  # that a row of numbers is compared with, to tell whether it is a header
_MOST_REPEATS = 1000  # rows that are compared with the header, to bound the time
_CLOSING_ROWS = 20  # at the end, whose labels --drop and --keep may name


def read_grid(grid: Grid, lengths: np.ndarray | None, options: Options) -> Dataset:
    """`lengths` are the cells on each line of a text file, whose grid has a last column for any excess."""
    filled, comments = ~grid.has(BLANK), _comments(grid)
    rows, given = np.flatnonzero(filled.any(axis=1) & ~comments), grid
    if options.supervised and not options.transpose and len(rows):
        grid = with_labels_as_values(grid, rows, options)
    if not len(valued := rows[np.asarray(grid.has(VALUE).any(axis=1))[rows]]):
        fault = f"no numbers in rows such as {grid.shown(rows[-1])}. Try --sep" if len(rows) else "no data"
        raise ValueError(f"The file has {fault}.")
    if options.transpose:
        rows = rows[filled[rows].sum(axis=1) >= min(filled[rows].sum(axis=1).max(), 2)]  # not titles
        _check_lengths(grid, rows, lengths, filled.shape[1])
        options.transpose = False
        return read_grid(grid.part(rows, 0, filled.shape[1]).flipped(), None, options)
    sample = valued[:: len(valued) // _SAMPLE_ROWS + 1]
    counts = grid.has(VALUE, sample).sum(axis=0)
    numeric = (counts > 0) & (counts >= grid.has(WORDS, sample).sum(axis=0))
    used = np.flatnonzero(numeric | (2 * filled[sample].sum(axis=0) > len(sample)))
    flags = 2 * grid.has(BOOLEAN, sample).sum(axis=0) > counts  # elsewhere "true" may be a name
    expected = np.where(flags, BOOLEAN, NUMBER).astype(np.uint16) * numeric
    others = (expected ^ (VALUE | WORDS)) * numeric
    numbers, words = (np.count_nonzero(grid.kinds & kind, axis=1) for kind in (expected, others))
    full = 2 * filled[:, used].sum(axis=1) > len(used)
    full |= filled[:, used[1:]].all(axis=1) & (len(used) > 1)  # under an unnamed first column

    start = next(iter(rows[(full & (numbers > 0) & (words == 0))[rows]]), valued[0])
    top = rows[(rows <= start) & full[rows]]
    named = top[(words > numbers)[top]]
    if lengths is not None and not filled[named, -1].all():
        named = named[~filled[named, -1]]  # the others are sentences, with more cells than the table
    header, above = [""] * filled.shape[1], np.flatnonzero(comments[:start])[-1:]
    if len(above) and options.header is not False:
        width = np.flatnonzero(filled[sample].any(axis=0))[-1] + 1
        header = _commented_header(grid, above[0], lengths, width) or header
    heading = _heading(grid, rows, top, named, numeric, options.header, len(named) or any(header))
    comments[above] = heading is not None or not any(header)
    if heading is None and lengths is not None and options.header is None:
        # Too few names right above the data are no title: the numbers may have been split at decimal commas.
        heading = next((row for row in rows[rows == start - 1] if words[row] == lengths[row] > 1), None)
    left_out = {"comment": np.flatnonzero(comments)}
    if heading is None:
        left_out["title"] = rows[(rows < start) & (~full & ((words > 0) | (numbers == 0)))[rows]]
    else:
        left_out["title"], rows, header = rows[rows < heading], rows[rows > heading], grid.texts(heading)
        under = rows[(rows < start) & (words[rows] > 0) & (numbers[rows] == 0)]
        left_out["units"] = under[[_are_units(grid, row, rows[rows >= start][:_BODY_ROWS]) for row in under]]
        again = rows[(words[rows] == words[heading]) & (words[rows] > 0)][:_MOST_REPEATS]
        left_out["repeated header"] = again[[grid.texts(row) == header for row in again]]
    last = rows[((numbers > 0) & (words == 0) | full)[rows]].max(initial=0)
    left_out["footer"] = rows[(rows > last) & grid.has(WORDS, rows[rows > last]).any()]
    rows = np.setdiff1d(rows, np.concatenate(list(left_out.values())), assume_unique=True)
    if not len(rows):
        raise ValueError("There are no rows of data under the header.")
    left_out["total"] = total_rows(grid, rows, numeric, used[0], options)
    labels = {text for row in rows[-_CLOSING_ROWS:] for text in grid.text(row, used[:2])} - set(header)
    for name in ("drop", "keep"):  # what names a closing row names no column
        setattr(options, name, [x for x in getattr(options, name) if not (x in labels and x[:1].isalpha())])
    rows = np.setdiff1d(rows, left_out["total"], assume_unique=True)

    holding = np.flatnonzero(filled.T.take(rows, axis=1).any(axis=1))
    width = holding.max(initial=0) + 1
    if heading is not None and lengths is not None:
        header = _aligned_header(grid, header, heading, rows, lengths, width)
    _check_lengths(grid, rows, lengths, width)

    notes = _notes(grid, left_out, header, heading if heading is not None and numbers[heading] else None)
    shown = [*holding, *np.flatnonzero(np.array(header, bool))] or [0]
    left, right = min(shown), max(shown) + 1
    return choose(given.part(rows, left, right), header[left:right], options, notes)


def _are_units(grid: Grid, row: int, body: np.ndarray) -> bool:
    """A row of words under the header is a sample if it has a failed number, or a label that comes again."""
    texts = grid.texts(row)
    columns = np.flatnonzero(grid.has(WORDS, row) & grid.has(WORDS, body).any(axis=0))
    recurs = any(texts[at] in grid.text(body, at) for at in columns)
    return not (recurs or any(map(_FAILED_NUMBER.match, texts)))


def _commented_header(grid: Grid, row: int, lengths: np.ndarray | None, width: int) -> list[str]:
    """The names in a comment, as numpy.savetxt writes them, if it has one for each of `width` columns."""
    first, *rest = grid.texts(row)
    if lengths is not None and first == "#" and lengths[row] == width + 1:
        return rest
    names = [first.lstrip("#/ ") or first, *rest]
    return names if all(names[:width]) and not any(names[width:]) else []


def _aligned_header(
    grid: Grid, header: list[str], heading: int, rows: np.ndarray, lengths: np.ndarray, width: int
) -> list[str]:
    """A text file's header with each name over its column, or a ValueError if their numbers differ."""
    usual, size = len(header) - 1, lengths[heading]
    has_row_names = grid.has(WORDS | BOOLEAN, (rows, 0)).any() or counts_rows(
        grid.values[rows, 0], CONSECUTIVE_IDS
    )
    if size + 1 == usual == width and has_row_names:
        return ["", *header[:-1]]  # R writes no name over its row names
    if size < min(width, usual) or not grid.has(BLANK, (heading, usual)):
        fault = f"The header on line {grid.lines[heading]} has {counted(size, 'name')}, but line"
        raise ValueError(f"{fault} {grid.lines[rows[0]]} has {counted(lengths[rows[0]], 'cell')}. {_FIX}")
    return header


def _notes(
    grid: Grid, left_out: dict[str, np.ndarray], header: list[str], numeric_heading: int | None
) -> list[str]:
    """What was left out, and how the columns were named if that could surprise."""
    notes = [
        f"Left out {grid.described(rows, f'{kind} row')}: {grid.shown(rows[0])}."
        for kind, rows in left_out.items()
        if len(rows)
    ]
    if not any(header):
        notes.append("There is no header, so columns are named by position, from 0.")
    elif numeric_heading is not None:
        place = grid.place(numeric_heading)
        notes.append(f"{place} holds the names of columns. --no-header reads it as data.")
    return notes


def _comments(grid: Grid) -> np.ndarray:
    """Which rows start with a comment mark, unless they may be a header or data, as "#7" may."""
    found = grid.has(WORDS, np.s_[:, 0])
    for row, text in zip(rows := np.flatnonzero(found), grid.text(rows, 0), strict=True):
        is_marked = text.startswith(("#", "%", "//")) and not re.fullmatch(r"#[A-Z/0]+[!?]", text)
        found[row] = is_marked and (re.match("(#+|//)( |$)", text) or grid.has(BLANK, np.s_[row, 1:]).all())
    return found


def _heading(
    grid: Grid, rows: Any, top: Any, named: Any, numeric: Any, has_header: Any, has_names: Any
) -> Any:
    """The header's row, if any, among the full rows at the `top`, of which some are `named` in words."""
    if has_header is False:
        return None
    for row in np.setdiff1d(top, [*named, *named + 1])[-2:]:
        are_names = numbers_are_names(grid, row, rows[rows > row][:_BODY_ROWS], numeric)
        if are_names or (has_header and not has_names):
            return row
        if are_names is None and not has_names:
            raise grid.doubted_header(row)
    named = np.split(named, np.flatnonzero(np.diff(named) > 1) + 1)[-1]
    # The fullest, which is neither a title above nor units below. A title "Key: value" may be as full.
    fullness = (sum(bool(text) - text.endswith(":") for text in grid.texts(row)) for row in named)
    return named[np.argmax([*fullness])] if len(named) > 1 else next(iter(named), None)


def _check_lengths(grid: Grid, rows: np.ndarray, lengths: np.ndarray | None, width: int) -> None:
    if lengths is not None:
        usual = grid.kinds.shape[1] - 1
        for row in rows[(lengths[rows] < min(width, usual)) | ~grid.has(BLANK, (rows, usual))][:1]:
            fault = f"{grid.place(row)} has {counted(lengths[row], 'cell')}, but other lines have {usual}."
            raise ValueError(f"{fault} {'Check that it is complete.' if lengths[row] < usual else _FIX}")
