"""Spreadsheet workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from harness.datafiles.cells import NUMBER, Grid, classify_objects
from harness.datafiles.columns import choose
from harness.datafiles.layout import find_table
from harness.datafiles.table import Table, counted, listed, quoted, require_memory


def read_workbook(path: Path, target: str | int | None) -> Table:
    try:
        if zipfile.is_zipfile(path):
            require_memory(_memory_needed(path))
        with path.open("rb") as file:  # by content, whatever the file is called
            book = CalamineWorkbook.from_filelike(file)
        name, grid = _data_sheet(book)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"This is not a workbook that can be read: {quoted(str(error))}. It may be damaged or have a "
            "password. Save it again as xlsx or CSV."
        ) from None
    others = [other for other in book.sheet_names if other != name]
    try:
        grid, header, notes = find_table(grid)
        if others:
            left_out = f"{counted(len(others), 'other sheet')}: {listed(others)}"
            notes.insert(0, f"Read the sheet {quoted(name)}, and left out {left_out}.")
        return choose(grid, header, target, notes)
    except ValueError as error:
        raise ValueError(f"Sheet {quoted(name)}: {error}") from None


def _memory_needed(path: Path) -> int:
    """From the size of the XML, and the rectangle that each sheet declares, which calamine fills."""
    needed = 0
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            if part.filename.endswith(".xml"):
                with archive.open(part) as file:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
                width = sum((c - 64) * 26**i for i, c in enumerate(corner[1][::-1])) if corner else 0
                needed = max(needed, 4 * part.file_size, 100 * width * int(corner[2]) if corner else 0)
    return needed


def _data_sheet(book: CalamineWorkbook) -> tuple[str, Grid]:
    """The first visible sheet with a table of numbers, or failing that the one with most numbers."""
    candidates = []
    for sheet in book.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet or sheet.visible != SheetVisibleEnum.Visible:
            continue
        loaded = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        if rows := loaded.to_python(skip_empty_area=False, preserve_errors=True):
            rows = [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]
            grid = _grid(np.array(rows, dtype=object))
            numbers = grid.has(NUMBER).sum(axis=1)
            if (numbers >= 2).sum() >= 2:
                return sheet.name, grid
            candidates.append((numbers.sum(), sheet.name, grid))
    if not candidates:
        raise ValueError("The workbook is empty.")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _grid(sheet: np.ndarray) -> Grid:
    def text(rows: Any, columns: Any) -> list[str]:
        picked = sheet[np.atleast_1d(rows), columns]
        return [
            repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip() for cell in picked
        ]

    return Grid(*classify_objects(sheet), np.arange(1, len(sheet) + 1), "row", text)
