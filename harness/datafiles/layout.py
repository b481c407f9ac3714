"""Find the table within a grid: its header and data rows, among titles, comments, units and totals."""

import re

import numpy as np

from harness.datafiles.cells import ABSENT, BLANK, BOOLEAN, COMMA, NUMBER, POINT, VALUE, WORDS, Grid
from harness.datafiles.counters import counts_rows
from harness.datafiles.table import counted, listed, quoted
from harness.datafiles.totals import total_rows

_COMMENT = re.compile(r"#|%|//")


def find_table(grid: Grid, lengths: np.ndarray | None = None) -> tuple[Grid, list[str] | None, list[str]]:
    """The data rows, their header if there is one, and notes on what was left out.

    `lengths` are the cells on each line of a text file, whose grid has a last column for any excess.
    """
    filled = ~grid.has(BLANK)
    comments = _comments(grid)
    rows = np.setdiff1d(np.flatnonzero(filled.any(axis=1)), comments, assume_unique=True)
    if not len(rows):
        raise ValueError("The file has no data.")
    valued = np.intersect1d(rows, np.flatnonzero(grid.has(VALUE).any(axis=1)), assume_unique=True)
    if not len(valued):
        raise ValueError(
            f"There are no numbers, in rows such as {_shown(grid, rows[-1])}. A table needs a row for each "
            "sample, with commas, semicolons, tabs, bars or spaces between its cells."
        )
    sample = valued[:: len(valued) // 1000 + 1]
    counts = grid.has(VALUE, sample).sum(axis=0)
    numeric = (counts > 0) & (counts >= grid.has(WORDS, sample).sum(axis=0))
    used = np.flatnonzero(numeric | (2 * filled[sample].sum(axis=0) > len(sample)))
    flags = (
        2 * grid.has(BOOLEAN, sample).sum(axis=0) > counts
    )  # elsewhere "true" is a word, and may be a name
    expected = np.where(flags, BOOLEAN, NUMBER).astype(np.uint16) * numeric
    others = (expected ^ (VALUE | WORDS)) * numeric
    numbers, words = (np.count_nonzero(grid.kinds & kind, axis=1) for kind in (expected, others))
    full = 2 * filled[:, used].sum(axis=1) > len(used)
    full |= filled[:, used[1:]].all(axis=1) & (len(used) > 1)  # under an unnamed first column

    left_out = {"comment": comments}
    clean = rows[(full & (numbers > 0) & (words == 0))[rows]]
    start = clean[0] if len(clean) else valued[0]
    top = rows[(rows <= start) & full[rows]]
    named = top[(words > numbers)[top]]
    if lengths is not None and not filled[named, -1].all():
        named = named[~filled[named, -1]]  # the others are sentences, with more cells than the table
    heading = _heading(grid, rows, named, top[numbers[top] > 1][-2:], numeric)
    if heading is None and lengths is not None:
        # Too few names right above the data are no title: the numbers may have been split at decimal commas.
        before = rows[rows == start - 1]
        heading = next((row for row in before if words[row] == lengths[row] > 1), None)
    if heading is None:
        titles = (rows < start) & ~full[rows] & ((words > 0) | (numbers == 0))[rows]
        left_out["title"], rows = rows[titles], rows[~titles]
    else:
        left_out["title"], rows = rows[rows < heading], rows[rows > heading]
        under = rows[(rows < start) & (words[rows] > 0) & (numbers[rows] == 0)]
        units = [
            row
            for row in under
            if not any(re.match(r"[-+.<>≤≥~ ]*\d(?!/)|#\w", t) for t in _texts(grid, row))
        ]
        left_out["units"] = np.array(units, int)
        again = rows[(words[rows] == words[heading]) & (words[rows] > 0)]
        names = _texts(grid, heading)
        repeats = [row for row in again[:1000] if _texts(grid, row) == names]
        left_out["repeated header"] = np.array(repeats, int)
    last = max(rows[((numbers > 0) & (full | (words == 0)) | full)[rows]], default=0)
    left_out["footer"] = rows[(rows > last) & grid.has(WORDS, rows[rows > last]).any()]
    rows = np.setdiff1d(rows, np.concatenate(list(left_out.values())), assume_unique=True)
    left_out["total"] = total_rows(grid, rows, numeric, used[0])
    rows = np.setdiff1d(rows, left_out["total"], assume_unique=True)
    if not len(rows):
        raise ValueError("There are no rows of data under the header.")

    holding = np.flatnonzero(filled[rows].any(axis=0))
    header = None if heading is None else _texts(grid, heading)
    if header is None and len(above := comments[comments < rows[0]]):
        header = _commented_header(grid, above[-1], holding[-1] + 1, lengths)
        left_out["comment"] = comments if header is None else comments[comments != above[-1]]
    elif header and heading is not None and lengths is not None:
        header = _aligned(grid, header, heading, rows, lengths, holding[-1] + 1)
    if lengths is not None:
        _check_lengths(grid, rows, lengths, holding[-1] + 1)

    notes = [_note(grid, kind, found) for kind, found in left_out.items() if len(found)]
    if header is None:
        notes.append("There is no header, so columns are named by position, from 0.")
    elif heading is not None and numbers[heading]:
        notes.append(f"Took the numbers on {grid.place(heading)} as the names of columns.")
    shown = np.union1d(holding, np.flatnonzero([bool(name) for name in header or []])).astype(int)
    left, right = shown[0], shown[-1] + 1
    if edges := grid.kinds.shape[1] - (lengths is not None) - (right - left):
        notes.append(f"Left out {counted(edges, 'empty column')} beside the table.")
    return _part(grid, rows, left, right), header and header[left:right], notes


def _texts(grid: Grid, row: int) -> list[str]:
    return [" ".join(text.split()) for text in grid.text(row, np.arange(grid.kinds.shape[1]))]


def _shown(grid: Grid, row: int) -> str:
    return quoted(" ".join(filter(None, _texts(grid, row))))


def _note(grid: Grid, kind: str, rows: np.ndarray) -> str:
    where = f"{grid.unit}{'s' * (len(rows) > 1)} {listed(grid.lines[rows])}"
    return f"Left out {counted(len(rows), kind + ' row')} ({where}): {_shown(grid, rows[0])}."


def _part(grid: Grid, rows: np.ndarray, left: int, right: int) -> Grid:
    together = rows[-1] - rows[0] + 1 == len(rows)
    at = slice(rows[0], rows[-1] + 1) if together else rows, slice(left, right)
    return Grid(
        grid.values[at],
        grid.kinds[at],
        grid.lines[rows],
        grid.unit,
        lambda r, c: grid.text(rows[r], c + left),
    )


def _comments(grid: Grid) -> np.ndarray:
    """Rows that start with a comment mark, unless they may be a header or data, as "#7" may."""
    rows = np.flatnonzero(grid.has(WORDS, np.s_[:, 0]))
    found = []
    for row, text in zip(rows, grid.text(rows, 0), strict=True):
        if _COMMENT.match(text):
            alone = grid.has(BLANK, np.s_[row, 1:]).all() and not re.fullmatch(r"#[A-Z/0]+[!?]", text)
            if alone or re.match(r"(#+|//)( |$)", text):
                found.append(row)
    return np.array(found, int)


def _commented_header(grid: Grid, row: int, width: int, lengths: np.ndarray | None) -> list[str] | None:
    """The names in a comment just above the data, as numpy.savetxt writes them, or "#" over a row counter."""
    names = _texts(grid, row)
    if lengths is not None and names[0] == "#" and lengths[row] == width + 1:
        return names[1:]  # white space is the separator, and has split the mark from the first name
    names[0] = names[0].lstrip("#/ ") or names[0]
    return names if all(names[:width]) and not any(names[width:]) else None


def _heading(
    grid: Grid, rows: np.ndarray, named: np.ndarray, numbered: np.ndarray, numeric: np.ndarray
) -> int | None:
    """The header, of the top rows that are full of words (`named`) or of numbers (`numbered`)."""
    for row in numbered:
        if row - 1 not in named and _numbers_are_names(grid, row, rows[rows > row], numeric):
            return int(row)
    if not len(named):
        return None
    named = np.split(named, np.flatnonzero(np.diff(named) > 1) + 1)[-1]
    # The fullest, which is neither a title above nor units below. A title "Key: value" may be as full.
    fullness = [sum(bool(text) - text.endswith(":") for text in _texts(grid, row)) for row in named]
    return int(named[np.argmax(fullness)])


def _numbers_are_names(grid: Grid, row: int, below: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether a row's numbers are such as 0, 1, 2, years or wavelengths, and unlike the rows below."""
    columns = np.flatnonzero(grid.has(NUMBER, row) & numeric)
    own, body = grid.values[row, columns], grid.values[np.ix_(below[:200], columns)]
    if len(own) < 2 or not len(body) or not np.isfinite(own).all():
        return False
    body = np.where(np.isfinite(body), body, np.nan)
    steps = np.diff(own)
    ordered, whole = (
        (steps > 0).all() or (steps < 0).all(),
        (own % 1 == 0).all() and not grid.has(POINT | COMMA, (row, columns)).any(),
    )
    if len(body) > 2 and np.allclose(np.diff([own[0], *body[:3, 0]], 2), 0) and own[0] != body[0, 0]:
        return False  # the first of a series, as in 0, 0.1, 0.2
    unlike = whole and len(body) >= 5 and np.mean(body % 1 > 0) > 0.7
    if len(set(own)) < len(own) or not (ordered or unlike):
        return False
    even = np.allclose(steps, steps[0], atol=0) and not np.allclose(np.diff(body[0]), steps[0], atol=0)
    if even and whole and steps[0] == 1 and grid.has(WORDS | ABSENT, row)[numeric].any():
        return own[0] in (0, 1) or own[0] > 1000
    if even and (len(own) >= 6 or unlike):
        return len(own) > 2 or (steps[0] == 1 and (own[0] == 0 or own[0] > 1000))
    low, high = np.fmin.reduce(body), np.fmax.reduce(body)
    outside = np.maximum(low - own, own - high) > 2 * (high - low)
    return bool(len(own) >= 3 and len(body) >= 5 and outside.mean() > 0.9)


def _aligned(
    grid: Grid, header: list[str], heading: int, rows: np.ndarray, lengths: np.ndarray, width: int
) -> list[str]:
    """A text file's header, with a name over each column."""
    usual = len(header) - 1
    one_short = lengths[heading] == usual - 1 and width == usual  # R writes no name over its row names
    if one_short and (grid.has(WORDS, (rows, 0)).all() or counts_rows(grid.values[rows, 0], 0.6)):
        return ["", *header[:-1]]
    if lengths[heading] < min(width, usual) or not grid.has(BLANK, (heading, usual)):
        raise ValueError(
            f"The header on line {grid.lines[heading]} has {counted(lengths[heading], 'name')}, but "
            f"{grid.place(rows[0])} has {counted(lengths[rows[0]], 'cell')}. Give each column one name, "
            "and put quotes round any name or number that holds the separator. Start a title with '# '."
        )
    return header


def _check_lengths(grid: Grid, rows: np.ndarray, lengths: np.ndarray, width: int) -> None:
    usual = grid.kinds.shape[1] - 1
    ragged = rows[(lengths[rows] < min(width, usual)) | ~grid.has(BLANK, (rows, usual))]
    if len(ragged):
        row = ragged[0]
        fix = (
            "Complete it or delete it, and check that the file was not cut short."
            if lengths[row] < usual
            else "Delete the extra cells, or put quotes round any text or number that holds the separator."
        )
        raise ValueError(
            f"Line {grid.lines[row]} has {counted(lengths[row], 'cell')}, but other lines have {usual}. {fix}"
        )
