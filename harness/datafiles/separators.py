"""Find what separates the cells of a text file. csv.Sniffer will not do: it splits at decimal commas."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa

from harness.datafiles.cells import NUMBER, classify

_SEPARATORS = "\t;|,"  # in order of preference; " " stands for any run of spaces and tabs
_TWO_NUMBERS = re.compile(r"(^|\s)[-+.,\d]*\d\.?\s+[-+.]*\d[-+.,\deE]*(\s|$)")


def records(lines: Iterable[str], separator: str, strict: bool) -> Any:
    """A csv reader that also takes runs of white space, spaces round quotes, and quotes in comments."""
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')

    def tidy(line: str) -> str:
        if line.startswith("# "):
            line = line.replace('"', "")
        if separator == " ":
            return line.replace("\t", " ").strip()
        return padding.sub('"', line) if '" ' in line else line

    return csv.reader(map(tidy, lines), delimiter=separator, skipinitialspace=True, strict=strict)


class _Trial(NamedTuple):
    """What a separator makes of some lines."""

    digits: int  # in cells that are numbers
    words: list[str]  # the other cells
    even: bool  # the first line has as many cells as most


def _tried(lines: list[str], separator: str) -> _Trial:
    rows = [row for line in lines for row in records([line], separator, False)]
    cells = [cell for row in rows for cell in row]
    numbers = classify(pa.array(cells, pa.large_string()))[1] & NUMBER != 0
    digits = sum(map(str.isdigit, "".join(itertools.compress(cells, numbers))))
    even = bool(rows) and len(rows[0]) == statistics.mode(map(len, rows[::-1])) > 1
    return _Trial(digits, list(itertools.compress(cells, ~numbers)), even)


def find_separator(sample: str) -> str:
    """The separator that leaves most digits in cells that are numbers."""
    lines = [line[:2000] for line in sample.split("\n") if line.strip(" \t,;") and not line.startswith("# ")]
    lines = lines[:20] + lines[20 :: len(lines) // 100 + 1]
    unquoted = [re.sub('"[^"]*"', "", line) for line in lines]
    uses = {mark: sum(mark in line for line in unquoted) for mark in _SEPARATORS}
    common = [mark for mark in uses if 2 * uses[mark] >= len(lines)]
    trials = {mark: _tried(lines, mark) for mark in common or [mark for mark in uses if uses[mark]] or "\t"}
    mark = max(trials, key=lambda mark: trials[mark].digits)
    best, spaces = trials[mark], _tried(lines, " ")
    # Spaces also split names such as "Run 12", so they need more evidence than that.
    joined = 2 * sum(bool(_TWO_NUMBERS.search(cell)) for cell in best.words) >= len(lines)
    if spaces.digits > best.digits and (
        not common or not best.digits or spaces.even > best.even or (joined and spaces.even == best.even)
    ):
        return " "
    if mark == "," and "," not in lines[0] and _tried(lines, "\t").words == lines[:1]:
        return "\t"  # one name above numbers that have commas in them
    return mark
