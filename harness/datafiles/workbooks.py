"""Spreadsheet workbooks."""

import re
import zipfile
from typing import IO, Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from harness.datafiles.cells import NUMBER, Grid, classify_objects
from harness.datafiles.layout import read_grid
from harness.datafiles.table import Dataset, Options, chosen, listed, parsing, quoted, require_memory

_LONG_COLUMN = 10  # rows with a number: more than a cover sheet's dates and versions


def read_workbook(file: IO[bytes], options: Options) -> Dataset:
    """The sheet asked for, or the first visible one with a table of numbers, or else the first."""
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
    names = names if options.sheet is None else [chosen(book.sheet_names, options.sheet, "sheet")]
    for name in [*names, names[0]] if len(names) > 1 else names or [chosen(book.sheet_names, None, "sheet")]:
        with parsing("workbook"):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            grid = _grid(sheet.to_python(skip_empty_area=False, preserve_errors=True) or [[""]])
        if _holds_a_table(grid):
            break
    try:
        table = read_grid(grid, None, options)
    except ValueError as error:
        raise ValueError(f"Sheet {quoted(name)}: {error}") from None
    if others := [other for other in book.sheet_names if other != name]:
        table.notes.append(f"Read the sheet {quoted(name)}. --sheet chooses another: {listed(others)}.")
    return table


def _holds_a_table(grid: Grid) -> bool:
    """Whether it has two rows of several numbers, or a long column. A cover sheet has neither."""
    numbers = grid.has(NUMBER).sum(axis=1)
    return bool((numbers > 1).sum() > 1 or np.count_nonzero(numbers) >= _LONG_COLUMN)


def _grid(rows: list[list[Any]]) -> Grid:
    sheet = np.array([[x.value if type(x) is CellError else x for x in row] for row in rows], object)

    def text(rows: Any, columns: Any) -> list[str]:
        picked = sheet[np.atleast_1d(rows), columns]
        return [repr(x).removesuffix(".0") if isinstance(x, float) else str(x).strip() for x in picked]

    return Grid(*classify_objects(sheet), np.arange(1, len(sheet) + 1), "row", text)
