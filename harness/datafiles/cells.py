"""Classify cells of text and find their values, many at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.datafiles.table import counted, listed, quoted

# A cell's kind is one of these bits...
BLANK, MISSING, NUMBER, BOOLEAN, TEXT, DATE = 1, 2, 4, 8, 16, 32
# ...and a number may carry these, which say how it was written.
POINT, COMMA = 64, 128  # its decimal mark is certain
UNSURE_POINT, UNSURE_COMMA = 256, 512  # 1.234 and 1,234, valued as decimals until the column settles them
GROUPED, PERCENT = 1024, 2048
CURRENCIES = {r"\$|usd": 1 << 12, "€|eur": 1 << 13, "£|gbp": 1 << 14, r"[^\P{Sc}$€£]|chf": 1 << 15}
ABSENT, VALUE, WORDS = BLANK | MISSING, NUMBER | BOOLEAN, TEXT | DATE

MISSING_LABELS = ["", "?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#na", "<na>", "\\n"]
_MISSING = [*MISSING_LABELS, "none", "nil", "missing", "-nan", ".", "..", "-", "--", "---", "–", "—"]

_SIMPLE = r"^[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)$"
_UNSURE = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SIGN = r"(r\$|us\$|\p{Sc}|usd|eur|gbp|chf)"
_FORMATTED = rf"^[+-]?\(? ?({_SIGN} ?)?[+-]?\(?[.,]?\d[\d.,' ]*([ed][+-]?\d+)? ?({_SIGN}|%)?\)?-?$"
_GROUPS = r"^[+-]?[1-9]\d{{0,2}}(({0}\d{{3}})+|({0}\d\d)+{0}\d{{3}})({1}\d*)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"^(\d{{1,4}}[-/.]\d\d?[-/.]\d|\d{{4}}-\d\d$|\d\d?:\d\d|\d\d?[- ]{_MONTH}[-, ]+\d|{_MONTH}[-. ]+\d)"


@dataclass(frozen=True)
class Grid:
    """A rectangle of classified cells."""

    values: np.ndarray  # float64, and NaN where a cell has no value
    kinds: np.ndarray
    lines: np.ndarray  # the number by which the user finds each row
    unit: str  # what those numbers count, such as "line"
    text: Callable[[Any, Any], list[str]]  # at one row and some columns, or at some rows and one column

    def has(self, kind: int, at: Any = ...) -> np.ndarray:
        return self.kinds[at] & kind != 0

    def place(self, row: int) -> str:
        return f"{self.unit.capitalize()} {self.lines[row]}"

    def texts(self, row: int) -> list[str]:
        return [" ".join(text.split()) for text in self.text(row, np.arange(self.kinds.shape[1]))]

    def shown(self, row: int) -> str:
        return quoted(" ".join(filter(None, self.texts(row))))

    def doubted_header(self, row: int) -> ValueError:
        fault = f"{self.place(row)}, {self.shown(row)}, could be the names of the columns or a sample."
        return ValueError(f"{fault} Pass --header or --no-header.")

    def described(self, rows: np.ndarray, noun: str, which: str = "") -> str:
        """Such as "2 title rows (lines 1, 2)"."""
        lines = self.lines[rows]
        unit = self.unit if len(lines) == 1 else f"{self.unit}s"
        return f"{counted(len(lines), noun)}{which} ({unit} {listed(lines)})"

    def part(self, rows: np.ndarray, left: int, right: int) -> "Grid":
        is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)  # which needs no copy
        at = slice(rows[0], rows[-1] + 1) if is_run else rows, slice(left, right)
        values, kinds = self.values[at], self.kinds[at]
        return Grid(values, kinds, self.lines[rows], self.unit, lambda r, c: self.text(rows[r], c + left))

    def flipped(self) -> "Grid":
        places = np.arange(1, self.kinds.shape[1] + 1)
        return Grid(self.values.T, self.kinds.T, places, "file column", lambda r, c: self.text(c, r))


def spelled(cell: Any) -> str:
    """A typed cell as it would be written, so that 2 and 2.0 are alike."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def classify(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The values and kinds of some strings."""
    try:
        _simple(cells[:16])  # a failed cast is slow, so try a few first
        return _simple(cells)
    except pa.ArrowInvalid:
        distinct = pc.dictionary_encode(cells)
    values, kinds = _mixed(pc.ascii_lower(pc.utf8_trim_whitespace(distinct.dictionary)))
    return values[np.asarray(distinct.indices)], kinds[np.asarray(distinct.indices)]


def _simple(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Numbers with no more than a decimal mark, and blanks. Anything else raises ArrowInvalid."""
    raw = bytes(cells.buffers()[2] or b"")
    cells = pointed = pc.ascii_trim_whitespace(cells) if b" " in raw or b"\t" in raw else cells
    lengths, mark = np.asarray(pc.binary_length(cells)), np.full(len(cells), POINT, np.uint16)
    if b"," in raw:
        pointed = pc.replace_substring(cells, ",", ".")
        mark[np.asarray(pc.not_equal(cells, pointed))] = COMMA
    blank = lengths == 0
    values = np.asarray(pc.cast(pc.if_else(blank, "nan", pointed) if blank.any() else pointed, pa.float64()))
    point = np.asarray(pc.find_substring(pointed, "."))
    kinds = (point >= 0) * mark
    if (unsure := (point > 0) & (lengths - point == 4) & (np.abs(values) >= 1)).any():
        unsure[unsure] = matches(cells.filter(unsure), _UNSURE)
        kinds[unsure] *= UNSURE_POINT // POINT
    kinds |= NUMBER
    kinds[np.isnan(values)], kinds[blank] = MISSING, BLANK
    return values, kinds


def _mixed(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Any cells, trimmed and in lower case."""
    values, kinds = np.full(len(cells), np.nan), np.full(len(cells), TEXT, np.uint16)
    simple = matches(cells, _SIMPLE)
    values[simple], kinds[simple] = _simple(cells.filter(simple))
    rest, cells = np.flatnonzero(~simple), cells.filter(~simple)
    for words, kind in ((_MISSING, MISSING), ([""], BLANK), (["true", "false"], BOOLEAN)):
        kinds[rest[np.asarray(pc.is_in(cells, pa.array(words, cells.type)))]] = kind
    values[rest[kinds[rest] == BOOLEAN]] = matches(cells.filter(kinds[rest] == BOOLEAN), "true")
    if (digits := matches(cells, r"\d")).any():
        rest, cells = rest[digits], cells.filter(digits)
        for pattern, plain in (("[−–‐‑]", "-"), (r"\p{Zs}+", " "), ("’", "'"), (r"^'|^=\"|\"$|\p{Cf}", "")):
            cells = pc.replace_substring_regex(cells, pattern, plain)
        formatted = matches(cells, _FORMATTED)
        values[rest[formatted]], kinds[rest[formatted]] = _formatted(cells.filter(formatted))
        kinds[rest[matches(cells, _DATE) & (kinds[rest] == TEXT)]] = DATE
    return values, kinds


def _formatted(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """What may be numbers with thousands separators, currency or percent signs, or an accountant's minus."""
    percent = matches(cells, "%")
    marks = percent * np.uint16(PERCENT)
    for signs, currency in CURRENCIES.items():
        marks[matches(cells, signs)] |= currency
    for pattern, plain in (
        (f" ?({_SIGN}|%) ?", ""),
        (r"^\( ?(.*)\)$|^(.*)-$", r"-\1\2"),
        (r"^([+-]) ", r"\1"),
        (r"(\.\d*)d([+-]\d)", r"\1e\2"),  # Fortran's exponent
    ):
        cells = pc.replace_substring_regex(cells, pattern, plain)
    for group, decimal, mark in (("[ ']", "[.,]", 0), (",", r"\.", POINT), (r"\.", ",", COMMA)):
        if (grouped := matches(cells, _GROUPS.format(group, decimal)) & ~matches(cells, _UNSURE)).any():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, group, ""), cells)
            marks[grouped] |= GROUPED | mark
    values, kinds = np.full(len(cells), np.nan), np.full(len(cells), TEXT, np.uint16)
    sound = matches(cells, _SIMPLE)
    values[sound], kinds[sound] = _simple(cells.filter(sound))
    kinds[sound] |= marks[sound]
    values[percent] /= 100
    return values, kinds


def classify_objects(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values and kinds of an array of Python objects. Those that are numbers already are not parsed."""
    flat = cells.ravel()
    typed = np.fromiter((isinstance(cell, float) or type(cell) is int for cell in flat), bool, len(flat))
    values, kinds = np.empty(len(flat)), np.empty(len(flat), np.uint16)
    values[typed] = flat[typed]
    kinds[typed] = np.where(np.isnan(values[typed]), MISSING, NUMBER)
    values[~typed], kinds[~typed] = classify(pa.array(map(str, flat[~typed]), pa.large_string()))
    return values.reshape(cells.shape), kinds.reshape(cells.shape)
