"""Delimited text: split the lines into a grid."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.datafiles import cells
from harness.datafiles.cells import Grid
from harness.datafiles.columns import choose
from harness.datafiles.layout import find_table
from harness.datafiles.separators import find_separator, records
from harness.datafiles.table import Table, require_memory

_BLOCK = 1 << 22  # characters split at a time
_TILE = 1 << 16  # cells classified at a time
_HEAD = 16  # rows classified apart from the rest, which are then likely to be plain numbers
_ROWS = pa.large_list(pa.large_string())


def read_delimited(path: Path, target: str | int | None) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', file.readline(200), re.IGNORECASE)
            file.seek(0)
            sample = file.read(1 << 20)
            separator = declared[1] if declared else find_separator(sample)
            size = path.stat().st_size
            require_memory(2 * size + 36 * size * _cells_per_character(sample, separator))
            file.seek(0)
            if declared:
                file.readline()
            rows, lines = _split(file, separator, 2 if declared else 1)
    except UnicodeError:
        raise ValueError(
            'This is not UTF-8 text. Save it as UTF-8 (in Excel, as "CSV UTF-8"), or as xlsx, Parquet or npy.'
        ) from None
    grid, lengths = _grid(rows, lines)
    grid, header, notes = find_table(grid, lengths)
    return choose(grid, header, target, notes, separator)


def _cells_per_character(sample: str, separator: str) -> float:
    count = len(sample.split()) if separator == " " else sample.count(separator) + sample.count("\n")
    return count / max(len(sample), 1)


def _split(file: TextIO, separator: str, first: int) -> tuple[pa.Array, np.ndarray]:
    """The cells of each row, and the line on which it starts."""
    mark = f"\\x{{{ord(separator):x}}}"
    cell = f'("[^"{mark}]*"|[^"{mark}]*)'
    needless_quotes = f"^{cell}({mark}{cell})*$"  # such lines can skip the csv module, which is slower

    def split(text: pa.Array, has_quotes: bool) -> pa.Array:
        if has_quotes:
            text = pc.replace_substring(text, '"', "")
        if separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text)).cast(_ROWS)
        return pc.split_pattern(text, separator).cast(_ROWS)

    pieces: list[Future] = []
    lines = []
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        # The first block is one line, for often only the header has quotes.
        while block := file.read(_BLOCK if pieces else 0) + file.readline():
            whole = pa.array([block.rstrip("\x1a").removesuffix("\n")], pa.large_string())
            text, has_quotes = pc.split_pattern(whole, "\n").values, '"' in block
            if has_quotes and (separator == " " or not cells.matches(text, needless_quotes).all()):
                ends, rows = zip(*_quoted_rows(list(io.StringIO(block)), file, separator, first), strict=True)
                pieces.append(pool.submit(pa.array, rows, _ROWS))
                starts = first + np.array([0, *ends])
            else:
                pieces.append(pool.submit(split, text, has_quotes))
                starts = first + np.arange(len(text) + 1)
            lines.append(starts[:-1])
            first = starts[-1]
    if not pieces:
        raise ValueError("The file is empty.")
    return pa.concat_arrays([piece.result() for piece in pieces]), np.concatenate(lines)


def _quoted_rows(
    block: list[str], file: TextIO, separator: str, first: int
) -> Iterator[tuple[int, list[str]]]:
    """The lines used so far and the cells, for each row that starts in `block`, wherever it ends."""
    reader, used = records(itertools.chain(block, file), separator, True), 0
    try:
        while used < len(block):
            row = next(reader)
            used = reader.line_num
            yield used, row or [""]
    except csv.Error:
        raise ValueError(
            f"A quotation mark on line {first + used} is not closed at the end of its cell. "
            "Close it or remove it."
        ) from None


def _grid(rows: pa.Array, lines: np.ndarray) -> tuple[Grid, np.ndarray]:
    """The rows as a rectangle, and their lengths. A last column marks any excess cells."""
    flat, offsets = rows.values, rows.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    digits = cells.matches(flat.take(starts + (lengths > 1)), r"\d")
    comments = pc.starts_with(flat.take(starts), "# ").to_numpy(zero_copy_only=False)
    # The usual length is that of most cells, and lines that look like data outvote titles.
    width = max(int(np.bincount(lengths, ~comments * lengths * (1 + 4 * digits)).argmax()), 1)
    require_memory(18 * len(starts) * width)
    shape = len(starts), width + 1
    values, kinds = np.empty(shape, order="F"), np.empty(shape, np.uint16, order="F")
    values[:, width], kinds[:, width] = np.nan, cells.BLANK

    def take(row: Any, column: Any) -> pa.Array:
        inside = np.ravel(column < lengths[row])
        found = flat.take(np.ravel(starts[row] + column) * inside)
        return found if inside.all() else pc.if_else(inside, found, "")

    def fill(tile: tuple[slice, slice]) -> None:
        columns = np.arange(width)[tile[1], None]
        parts = cells.classify(take(tile[0], columns))
        values[tile], kinds[tile] = (part.reshape(len(columns), -1).T for part in parts)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill, _tiles(len(starts), width)))
    for row in np.flatnonzero(lengths > width):
        if "".join(flat[starts[row] + width : offsets[row + 1]].to_pylist()).strip():
            kinds[row, width] = cells.TEXT
    grid = Grid(values, kinds, lines, "line", lambda *at: pc.utf8_trim_whitespace(take(*at)).to_pylist())
    return grid, lengths


def _tiles(height: int, width: int) -> Iterator[tuple[slice, slice]]:
    for top, bottom in itertools.pairwise([0, *range(_HEAD, height, _TILE), height]):
        step = _TILE // (bottom - top)
        for left in range(0, width, step):
            yield slice(top, bottom), slice(left, min(left + step, width))
