"""Choose a table's inputs and target, and refuse any cell whose value is in doubt."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from harness.datafiles import cells, table
from harness.datafiles.cells import ABSENT, BOOLEAN, COMMA, DATE, NUMBER, POINT, WORDS, Grid
from harness.datafiles.table import Dataset, Options, counted, find, listed, quoted

_UNNAMED = r"(?i)|unnamed: ?\d+(\.\d+)?|__index_level_\d+__|\.\.\.1"
_COUNTER = r"(?i)((.*[ _.-])?(id|idx|index|no|nr|num|number)|.*(#|(?-i:[a-z](I[Dd]|N(o|r|um|umber))))"
_COUNTER += r"|row(s|id|num|names?)?|obs(ervation)?|sample|record|case|serial|s/n|n°|№)[ .:]*"
_DATED = re.compile(r"(.*[ _.-])?(date|datum|datetime|timestamp)([ _.-].*)?", re.IGNORECASE)
_DATES = [(20_000, 60_000), (19000101, 21001231), (5e8, 4e9), (5e11, 4e12)]  # days, yyyymmdd, Unix times
_UNSURE = cells.UNSURE_POINT, cells.UNSURE_COMMA
_FIX = "Correct it, empty it to leave the row out, or --drop the column."
_LONGEST_LABEL = 200  # characters; longer text is prose, and no class
_CATEGORIES_PER_ROOT = 3  # times the root of its cells, the most labels in a column that is not names or text
_FEW_LEVELS, _LEAST_WORDS = 10, 0.1  # levels such as 2, 4 and "more" are few, and their words are no slips
_COPY_CELLS, _FEWEST_COPY_ROWS = 1 << 16, 16  # copied at a time, so as to stay in cache
_FEWEST_LISTS = 5  # cells such as "2,4" that must all ascend, which decimals seldom do by chance
_LIST_ROWS, _LIST_COLUMNS = 1000, 50  # that are searched for lists, to bound the time

# Telling a column that only numbers the samples.
CONSECUTIVE_IDS = 0.6  # the share of its values that are next to another; rows may have been removed
_CONSECUTIVE_INDEX = 0.02  # the same for a column with no name, which is a saved index even if sampled
_FEWEST_COUNTED = 5  # rows, under which 0, 1, 2… may be data
_LEAST_LAST_COUNT, _LEAST_RISE = 4, 10  # what a count must reach from 0 or 1, and rise by from elsewhere
YEARS = 1800, 2100  # numbers between these count years, which are data
_DOMINANT = 0.9  # the share of the variance at which a doubtful column would be the first component
_VARIANCE_ROWS = 2000  # enough to estimate that share


def choose(grid: Grid, header: list[str], options: Options, notes: list[str], texts: Any = ()) -> Dataset:
    """The table in a grid of data rows. The columns in `texts` hold text, whatever they look like."""
    names, left_out = table.column_names(header), list[str]()
    if (like := options.like) and any(header):  # the trained columns are known by name
        options = replace(options, drop=(), keep=[x for x in options.keep if x in like.targets])
    targets, *asked = ([find(header, x) for x in xs] for xs in (options.target, options.drop, options.keep))
    is_target, dropped, wanted, is_text = (np.isin(range(len(names)), x) for x in (targets, *asked, texts))
    if (both := dropped & (is_target | wanted)).any():
        raise ValueError(f"--drop names {listed(names[both])}, which --target or --keep names too.")
    if options.decimal:  # what has the other mark is no number
        grid.kinds[grid.has(COMMA if options.decimal == "." else POINT)] = cells.TEXT
    found = np.bitwise_or.reduce(grid.kinds, axis=0) * ~dropped
    has_points = (found & (POINT | cells.UNSURE_POINT if options.sep == "," else POINT)).any()
    lists = (found & COMMA != 0) & ~is_target & ~wanted
    lists &= has_points and not options.decimal and _are_lists(grid, found & COMMA != 0, _FEWEST_LISTS)
    numbers, booleans, words = (grid.has(kind).sum(axis=0) for kind in (NUMBER, BOOLEAN, WORDS))
    numeric = (numbers + booleans >= np.maximum(words, 1)) & ~is_text & ~dropped & ~lists
    dates = ~numeric & (2 * grid.has(DATE).sum(axis=0) > words)
    if like:  # a few rows may not show what a column holds
        trained, is_labelled = (np.isin(names, [*some]) for some in (like.columns, like.categories))
        dropped |= ~trained & ~is_labelled & ~is_target & any(header)
        numeric, wanted = trained | (numeric & ~dropped), wanted | trained | is_labelled
        numeric &= ~(is_target & (np.asarray(like.y).dtype.kind == "U"))
        dates &= ~wanted
    else:
        is_labelled = options.supervised & (words > 0) & ~(dropped | is_target | dates | lists)
        is_labelled &= ~numeric | (words >= np.maximum(_LEAST_WORDS * len(grid.lines), 2))
    categories = {names[at]: _labels(grid, at) for at in np.flatnonzero(is_labelled).tolist()}
    for at in np.flatnonzero(is_labelled & ~wanted):
        is_labelled[at] = _repeats(categories[names[at]], _FEW_LEVELS if numeric[at] else np.inf)
    numeric &= ~is_labelled
    wrong_kinds = np.where(numbers >= booleans, WORDS | BOOLEAN, WORDS | NUMBER).astype(np.uint16) * numeric
    hint = " If it is a name, pass --header." if (grid.kinds[0] & wrong_kinds).any() else ""
    fault = f"is not a number or truth value like the rest of its column. {_FIX}{'' if any(header) else hint}"
    _refuse(grid, names, grid.kinds & wrong_kinds != 0, fault)
    _refuse(grid, names, np.isinf(grid.values) & numeric, f"is not finite. {_FIX}")
    marks, remarks = _settle_marks(grid, names, found * numeric, options)

    for column in np.flatnonzero(numeric & ~wanted & [bool(_DATED.fullmatch(name)) for name in header]):
        first, last = np.nanmin(grid.values[:, column]), np.nanmax(grid.values[:, column])
        dates[column] = any(low <= first and last <= high for low, high in _DATES)
    kept = numeric & ~is_target & ~dates
    counters = _counters(grid.values, header, kept, wanted, not options.supervised, remarks)
    kept &= ~counters
    unexplained = ~(kept | is_labelled | is_target)
    for reason, which in (
        ("dropped column", dropped),
        ("row counter", counters),
        ("empty column", numbers + booleans + words == 0),
        ("list column", lists),
        ("date or time column", dates),
        ("text column", numbers + booleans == 0),
        ("mostly text column", True),
    ):
        if len(some := names[unexplained & which]):
            left_out.append(f"Left out {counted(len(some), reason)}: {listed(some)}.")
        unexplained &= np.logical_not(which)

    gaps, ys = grid.has(ABSENT) & kept, [_target(grid, at, names[at], numeric[at]) for at in targets]
    gaps[:, targets] = np.transpose([absent for _, absent in ys])

    def described(lost: np.ndarray) -> str:
        worst = names[np.argsort(-gaps[lost].sum(axis=0), kind="stable")[: gaps[lost].any(axis=0).sum()]]
        return f"{grid.described(lost, 'row', ' with missing values')}, in {listed(worst)}"

    complete = table.complete_rows(
        gaps.any(axis=1), gaps[:, targets].any(axis=1), options, left_out, described
    )
    y = table.joined([each[complete] for each, _ in ys], [*names[targets]]) if targets else None
    y = table.merged(y, wanted[targets[0]], remarks) if y is not None and y.dtype.kind == "U" else y
    rows, X = np.flatnonzero(complete), np.empty((complete.sum(), kept.sum()))
    for top in range(0, len(rows), step := max(_COPY_CELLS // len(names), _FEWEST_COPY_ROWS)):
        span = slice(rows[top], rows[top : top + step][-1] + 1)
        X[top : top + step] = grid.values[span, kept][... if len(rows) == len(complete) else complete[span]]
    categories = {name: categories[name][complete] for name in names[is_labelled]}
    notes = [*left_out, *notes, *remarks]
    return Dataset(X, None, None, y, [*names[kept]], [*names[targets]], notes, categories, marks=marks)


def _labels(grid: Grid, column: int) -> np.ndarray:
    """An input's labels. Missing cells are a category too, whose label is empty."""
    texts = grid.text(np.arange(len(grid.lines)), column)
    usual = {x: "" if x.lower() in cells.MISSING_LABELS else table.category(x) for x in set(texts)}
    return np.array([usual[text] for text in texts], object)


def _repeats(labels: np.ndarray, most: float) -> bool:
    """Whether the labels are a few that come again and again, as names and free text do not."""
    distinct, count = set(labels) - {""}, np.count_nonzero(labels)
    is_few = 0 < len(distinct) <= min(most, count / 2, _CATEGORIES_PER_ROOT * count**0.5)
    return is_few and max(map(len, distinct)) <= _LONGEST_LABEL


def _refuse(grid: Grid, names: np.ndarray, bad: np.ndarray, fault: str) -> None:
    """Stop at the first of the `bad` cells, if there is one."""
    if count := int(np.count_nonzero(bad)):
        row, column = map(int, np.unravel_index(bad.argmax(), bad.shape))
        cell = f"{grid.place(row)}, column {quoted(names[column])}: {quoted(grid.text(row, column)[0])}"
        others = f" There are {count:,} such cells." if count > 1 else ""
        raise ValueError(f"{cell} {fault}{others}")


def _settle_marks(grid: Grid, names: np.ndarray, found: np.ndarray, options: Options) -> tuple[Any, Any]:
    """Rescale the cells such as 1.234 and 1,234 that are thousands. `found` has each column's kinds.

    Give the decimal mark of each column that showed one, and notes.
    """
    for what, marks in (("decimal mark", [COMMA, POINT]), ("currency", list(cells.CURRENCIES.values()))):
        for column in np.flatnonzero(np.bitwise_count(found & sum(marks)) > 1):
            users = [grid.has(mark) & (names == names[column]) for mark in marks if found[column] & mark]
            _refuse(grid, names, min(users, key=np.sum), f"has another {what} than the rest of its column.")
    if (percent := found & cells.PERCENT != 0).any():
        bare = ~grid.has(cells.PERCENT) & (np.abs(grid.values) > 0) & percent
        _refuse(grid, names, bare, "is in a column with percent signs on only some numbers.")

    point, comma, unsure_point, unsure_comma = (found & bit != 0 for bit in (POINT, COMMA, *_UNSURE))
    fix, mark = "Pass --decimal '.' or --decimal ','.", options.decimal
    no_list = not _are_lists(grid, comma, 0)
    # A lone "2,4" may be a list, and "2.4" a version, so it takes more to show that a mark is the file's.
    has_many_commas = comma.sum() > 1 or (options.sep == ";" and (grid.values[:, comma] < 1).any())
    is_comma_certain = (found[comma] & cells.GROUPED).any() or (
        has_many_commas and options.sep != "," and no_list
    )
    is_comma_suspect = (point | unsure_point & ~comma).any() or (options.sep == "," and not no_list)
    if not mark and comma.any() and is_comma_suspect and not is_comma_certain:
        _refuse(grid, names, grid.has(COMMA) & comma, f"could be a list or a decimal. {fix} Or pass --drop.")
    signs = int(point.any()) + (options.sep != ";") + (not unsure_comma.any())  # of a decimal point
    if not mark and comma.any():
        mark = None if point.any() else ","
    elif not mark and (signs >= 2 or point.sum() > 1 or (found[point] & cells.GROUPED).any()):
        mark = "."
    # A few held-out rows may not show their mark. They have the trained one, unless written another way.
    known, keys = options.like.marks if options.like else {}, [(options.sep, name) for name in names]
    trained = np.array([known.get(key, "") for key in keys])
    is_alike = not ((point & (trained == ",")) | (comma & (trained == "."))).any()
    usual = np.where((trained != "") & is_alike, trained, mark or "")
    point, comma = point | (~comma & (usual == ".")), comma | (~point & (usual == ","))
    if (bad := ~point & ~comma & (unsure_point | unsure_comma)).any():
        _refuse(grid, names, grid.has(sum(_UNSURE)) & bad, f"could be a decimal or thousands. {fix}")

    thousands = (point & unsure_comma) | (comma & unsure_point)
    for column in np.flatnonzero(thousands):
        at = grid.has(cells.UNSURE_COMMA if point[column] else cells.UNSURE_POINT, np.s_[:, column]), column
        scale = np.where(grid.has(cells.PERCENT, at), 100, 1)
        grid.values[at] = np.round(grid.values[at] * scale * 1000) / scale
    presumed = not (options.decimal or options.sep in (None, ",") or (found & POINT).any())
    readings = {
        "Read true as 1 and false as 0": found & BOOLEAN != 0,
        "Read the point as a decimal point, not as thousands,": point & unsure_point & presumed,
        "Read decimal commas": comma & (found & (COMMA | cells.UNSURE_COMMA) != 0),
        "Read thousands separators": thousands | (found & cells.GROUPED != 0),
        "Read percentages as fractions (5% is 0.05)": found & cells.PERCENT != 0,
        "Dropped currency signs": found & sum(cells.CURRENCIES.values()) != 0,
    }
    notes = [f"{sentence} in {listed(names[which])}." for sentence, which in readings.items() if which.any()]
    shown = np.flatnonzero(found & (POINT | COMMA | sum(_UNSURE)))
    return {keys[at]: "." if point[at] else "," for at in shown}, notes


def _are_lists(grid: Grid, columns: np.ndarray, least: int) -> bool:
    """Whether these columns have `least` cells with commas, and all ascend as "2,4" does and "7,4" not."""
    rows, places = np.arange(min(len(grid.lines), _LIST_ROWS)), np.flatnonzero(columns)[:_LIST_COLUMNS]
    lists = [x.split(",") for at in places for x in grid.text(rows, at) if "," in x]
    low = "0" if len(lists) > 2 and any(x[0] != "0" for x in lists) else "1"  # else "0,5" is a decimal
    return len(lists) >= least and all(more or (len(a) == len(b) and low <= a < b) for a, b, *more in lists)


def counts_rows(values: np.ndarray, share: float) -> bool:
    """Whether these are distinct whole numbers, in any order, with this share of them next to another."""
    steps = np.diff(order := np.sort(values[np.isfinite(values)]))
    is_whole = len(steps) and order[0] >= 0 and not (order % 1).any()
    return bool(is_whole and steps.all() and (steps == 1).mean() >= share)


def _counters(X: Any, header: list[str], kept: Any, wanted: Any, ask: bool, notes: list[str]) -> np.ndarray:
    """Which of the `kept` columns only number the samples. `ask` about one that would swamp the variance."""
    found, first = np.zeros(len(kept), bool), kept.argmax()
    for column in np.flatnonzero(kept & ~wanted).tolist():
        name, leading = header[column].strip(), column == first
        unnamed, named = any(header) and re.fullmatch(_UNNAMED, name), re.fullmatch(_COUNTER, name)
        if not (leading or named):
            continue
        steps = np.diff(own := X[:, column][np.isfinite(X[:, column])])
        if own[0] in (0, 1):
            counts_up = own[-1] >= _LEAST_LAST_COUNT
        else:
            counts_up = name and steps.sum() >= _LEAST_RISE and not YEARS[0] < own[0] < YEARS[1]
        counts_up = counts_up and np.isin(steps, (0, 1)).all()
        suspect = (
            counts_up or (leading and unnamed) or (named and (leading or re.search(r"(?i)id\W*$", name)))
        )
        if name.lower() == "id" or (column == found.sum() and (unnamed or named)):
            found[column] = counts_rows(own, _CONSECUTIVE_INDEX if unnamed else CONSECUTIVE_IDS)
        elif not any(header):
            is_count = bool(counts_up) and len(own) >= _FEWEST_COUNTED and steps.all()
            found[column] = column == 0 and is_count and kept.sum() > 2  # of two columns, it may be x
        if not found[column] and suspect and not (own % 1).any():
            sample = np.ma.masked_invalid(X[:: len(X) // _VARIANCE_ROWS + 1])
            spread = sample.var(axis=0).filled(0) * (kept & ~found)
            dominates = np.count_nonzero(spread) > 1 and spread[column] > _DOMINANT * spread.sum()
            doubt, which = f"{quoted(name or f'column {column}')} may only number the samples", name or column
            if dominates and named and leading and np.isin(steps, (0, 1)).all():
                found[column] = True  # a sample's number, repeated for each of its measurements
            elif dominates and ask:
                fix = f"Pass --drop {which!r} or --keep {which!r}."
                raise ValueError(f"{doubt}, and it would hold over {_DOMINANT:.0%} of the variance. {fix}")
            else:
                notes.append(f"{doubt}, but was kept. --drop leaves it out.")
        first += found[column]
    return found


def _target(grid: Grid, column: int, name: str, numeric: bool) -> tuple[np.ndarray, np.ndarray]:
    """The target's values, and which of them are missing."""
    absent, values = grid.has(ABSENT, at := np.s_[:, column]), grid.values[at]
    if numeric:
        return (values == 1 if grid.has(BOOLEAN, at).any() else values), absent
    labels = np.array(grid.text(np.arange(len(absent)), column), dtype=object)
    if 2 * grid.has(DATE, at).sum() >= (~absent).sum() or max(map(len, labels)) > _LONGEST_LABEL:
        raise ValueError(f"The target {quoted(name)} is empty, or holds dates, times or long text.")
    absent[absent] = [label.lower() in cells.MISSING_LABELS for label in labels[absent]]  # "none" is a label
    return labels.astype(str), absent
