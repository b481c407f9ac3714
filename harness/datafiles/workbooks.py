"""Spreadsheet workbooks."""

import re
import zipfile
from dataclasses import replace
from typing import IO, Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from harness.datafiles.cells import NUMBER, TEXT, Grid, classify_objects, spelled
from harness.datafiles.layout import read_grid
from harness.datafiles.table import Dataset, Options, chosen, listed, parsing, quoted, require_memory

_LONG_COLUMN = 10  # rows with a number: more than a cover sheet's dates and versions


def read_workbook(file: IO[bytes], options: Options) -> Dataset:
    """The sheet asked for, or the only visible one with a table of numbers, or else the first with cells."""
    options.refuse("a workbook", "sep")
    with parsing("workbook"):
        for part in (archive := zipfile.ZipFile(file)).infolist() if zipfile.is_zipfile(file) else ():
            # calamine fills the rectangle that a sheet declares.
            corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', archive.open(part).read(4096))
            width = sum((c - 64) * 26**i for i, c in enumerate(corner[1][::-1])) if corner else 0
            require_memory(max(4 * part.file_size, 100 * width * int(corner[2]) if corner else 0))
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
    usable = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == usable]
    names = names if options.sheet is None and names else [chosen(book.sheet_names, options.sheet, "sheet")]
    with parsing("workbook"):
        grids = {name: _grid(book.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
    tables = [name for name in names if _holds_a_table(grids[name])]
    tables = tables or [name for name in names if _holds_labels(grids[name]) and options.supervised]
    tables = tables or [name for name in names if grids[name].kinds.size > 1][:1] or names[:1]
    name = chosen(tables, None, "table") if len(names) != 1 else names[0]
    try:
        table = read_grid(grids[name], None, options)
    except ValueError as error:
        raise ValueError(f"Sheet {quoted(name)}: {error}") from None
    if others := [other for other in book.sheet_names if other != name]:
        table.notes.append(f"Read the sheet {quoted(name)}. --sheet chooses another: {listed(others)}.")
    return replace(table, sheet=name)


def _holds_a_table(grid: Grid) -> bool:
    """Whether it has two rows of several numbers, or a long column. A cover sheet has neither."""
    numbers = grid.has(NUMBER).sum(axis=1)
    return bool((numbers > 1).sum() > 1 or np.count_nonzero(numbers) >= _LONG_COLUMN)


def _holds_labels(grid: Grid) -> bool:
    return bool((grid.has(TEXT).sum(axis=1) > 1).sum() >= _LONG_COLUMN)


def _grid(source: Any) -> Grid:
    rows = source.to_python(skip_empty_area=False, preserve_errors=True) or [[""]]
    sheet = np.array([[x.value if type(x) is CellError else x for x in row] for row in rows], object)

    def text(rows: Any, columns: Any) -> list[str]:
        return [*map(spelled, sheet[np.atleast_1d(rows), columns])]

    return Grid(*classify_objects(sheet), np.arange(1, len(sheet) + 1), "row", text)
