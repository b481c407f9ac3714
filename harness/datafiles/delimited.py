"""Delimited text: find the separator, and split the lines into a grid."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.datafiles import cells
from harness.datafiles.layout import read_grid
from harness.datafiles.table import Dataset, Options, require_memory

_TILE = 1 << 16  # cells classified at a time
_HEAD = 16  # rows classified apart from the rest, which are then likely to be plain numbers
_SAMPLE_TEXT, _SAMPLE_LINE = 1 << 20, 2000  # the characters that show the separator: in all, and of a line
_TOP_LINES, _SPREAD_LINES = 20, 100  # the lines that vote on it: those at the top, and some from the rest
_WIDTH_VOTERS = 10_000  # the rows that vote on the table's width
_DATA_VOTES = 4  # the further votes of a row that looks like data, so that titles are outvoted
_SPLIT_TEXT = 1 << 22  # the characters that one thread splits at a time
_ROWS = pa.large_list(pa.large_string())
_TWO_NUMBERS = re.compile(r"(^|\s)[-+.,\d]*\d\.?\s+[-+.]*\d[-+.,\deE]*(\s|$)")


def read_delimited(text: str, options: Options) -> Dataset:
    options.refuse("text", "sheet")
    declared = re.match(r'(?i)"?sep=(.)"?[,;\t]* *\n', text)
    text = text[declared.end() - 1 if declared else 0 :].rstrip("\x1a")
    options.sep = options.sep or (
        declared[1] if declared else _separator(text[:_SAMPLE_TEXT], options.decimal)
    )
    return read_grid(*_grid(*_split(text, options.sep)), options)


def _separator(sample: str, decimal: str | None) -> str:
    """The one that leaves most digits in cells that are numbers. csv.Sniffer splits at decimal commas."""
    lines = [line for line in sample.split("\n") if line.strip(" \t,;") and not line.startswith("# ")]
    lines = lines[:_TOP_LINES] + lines[_TOP_LINES :: len(lines) // _SPREAD_LINES + 1]
    lines = [line[:_SAMPLE_LINE] for line in lines]
    marks = "\t;|" if decimal == "," and '"' not in sample else "\t;|,"
    uses = {mark: sum(mark in re.sub('"[^"]*"', "", line) for line in lines) for mark in marks}
    common = [mark for mark in uses if 2 * uses[mark] >= len(lines) > 0]
    digits, words, even = {}, {}, {}
    for mark in {*filter(uses.get, marks), "\t", " "}:
        rows = [row for line in lines for row in _records([line], mark, False)]
        flat = pa.array(itertools.chain(*rows), pa.large_string())
        numbers = cells.classify(flat)[1] & cells.NUMBER != 0
        digits[mark] = sum(map(str.isdigit, "".join(flat.filter(numbers).to_pylist())))
        words[mark] = flat.filter(~numbers).to_pylist()
        even[mark] = bool(rows) and len(rows[0]) == statistics.mode(map(len, rows[::-1])) > 1
    mark = max(common or [mark for mark in uses if uses[mark]] or "\t", key=digits.__getitem__)
    # Spaces also split names such as "Run 12", so they need more evidence than that.
    joined = 2 * sum(bool(_TWO_NUMBERS.search(cell)) for cell in words[mark]) >= len(lines)
    if digits[" "] > digits[mark] and (not common or not digits[mark] or even[" "] + joined > even[mark]):
        return " "
    one_name = mark == "," and "," not in lines[0] and words["\t"] == lines[:1]  # above decimal commas
    return "\t" if one_name else mark


def _records(lines: Iterable[str], separator: str, strict: bool) -> Any:
    """A csv reader that also takes runs of white space, spaces round quotes, and quotes in comments."""
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')

    def tidy(line: str) -> str:
        line = line.replace('"', "") if line.startswith("# ") else line
        if separator == " ":
            return line.replace("\t", " ").strip()
        return padding.sub('"', line) if '" ' in line else line

    return csv.reader(map(tidy, lines), delimiter=separator, skipinitialspace=True, strict=strict)


def _split(text: str, separator: str) -> tuple[pa.Array, np.ndarray]:
    """The cells of each row, and the line on which it starts."""
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").values
    mark = f"\\x{{{ord(separator):x}}}"
    cell = f'("[^"{mark}]*"|[^"{mark}]*)'
    # Only from the first to the last line whose quotes matter is the csv module needed, which is slower.
    quoted = hard = np.flatnonzero(cells.matches(lines[: text.count("\n", 0, text.rfind('"') + 1) + 1], '"'))
    if separator != " ":
        hard = hard[~cells.matches(lines.take(hard), f"^{cell}({mark}{cell})*$")]
    first, last = (int(hard[0]), int(hard[-1]) + 1) if len(hard) else (0, 0)

    def split(top: int, bottom: int) -> pa.Array:
        part = lines[top:bottom]
        part = pc.replace_substring(part, '"', "") if top <= quoted.max(initial=-1) else part
        if separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(part)).cast(_ROWS)
        return pc.split_pattern(part, separator).cast(_ROWS)

    def quoted_rows() -> Iterator[list[str]]:
        reader = _records((f"{line}\n" for line in lines[first:last].to_pylist()), separator, True)
        try:
            for row in reader:
                starts.append(first + reader.line_num)
                yield row or [""]
        except csv.Error:
            fault = f"A quotation mark on line {starts[-1] + 1} is not closed at the end of its cell."
            raise ValueError(f"{fault} Close it or remove it.") from None

    starts, step = [first], len(lines) * _SPLIT_TEXT // (len(text) + 1) + 1
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        below = pool.map(lambda top: split(top, top + step), range(last, len(lines), step))
        rows = pa.concat_arrays([split(0, first), pa.array(quoted_rows(), _ROWS), *below])
    return rows, 1 + np.r_[:first, np.array(starts[:-1], int), last : len(lines)]


def _grid(rows: pa.Array, lines: np.ndarray) -> tuple[cells.Grid, np.ndarray]:
    """The rows as a rectangle, and their lengths. A last column marks any excess cells."""
    flat, offsets = rows.values, rows.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    firsts, sizes = starts[:_WIDTH_VOTERS], lengths[:_WIDTH_VOTERS]
    digits = cells.matches(flat.take(firsts + (sizes > 1)), r"\d")
    # The usual length is that of most cells, and lines that look like data outvote titles and comments.
    votes = ~cells.matches(flat.take(firsts), "^# ") * sizes * (1 + _DATA_VOTES * digits)
    width = max(int(np.bincount(sizes, votes).argmax()), 1)
    require_memory(18 * len(starts) * width)
    values, kinds = (np.empty((len(starts), width + 1), kind, order="F") for kind in (float, np.uint16))
    values[:, width], kinds[:, width] = np.nan, cells.BLANK

    def take(row: Any, column: Any) -> pa.Array:
        inside = np.ravel(column < lengths[row])
        found = flat.take(np.ravel(starts[row] + column) * inside)
        return found if inside.all() else pc.if_else(inside, found, "")

    def fill(tile: tuple[slice, slice]) -> None:
        columns = np.arange(width)[tile[1], None]
        parts = cells.classify(take(tile[0], columns))
        values[tile], kinds[tile] = (part.reshape(len(columns), -1).T for part in parts)

    tiles = []
    for top, bottom in itertools.pairwise([0, *range(_HEAD, len(starts), _TILE), len(starts)]):
        step = _TILE // (bottom - top)
        tiles += [np.s_[top:bottom, left : min(left + step, width)] for left in range(0, width, step)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, tiles))
    for row in np.flatnonzero(lengths > width):
        if "".join(flat[starts[row] + width : offsets[row + 1]].to_pylist()).strip():
            kinds[row, width] = cells.TEXT
    grid = cells.Grid(values, kinds, lines, "line", lambda *at: [x.strip() for x in take(*at).to_pylist()])
    return grid, lengths
