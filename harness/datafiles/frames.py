"""DataFrames and Parquet files, whose columns have names and types already."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.datafiles import cells
from harness.datafiles.columns import choose
from harness.datafiles.table import Table, column_names, find_target, listed, quoted, require_memory


def read_parquet(path: Path, target: str | int | None) -> Table:
    try:
        with pa.OSFile(str(path)) as source:
            file = pq.ParquetFile(source)
            about = file.metadata
            stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            require_memory(stored + 36 * about.num_rows * about.num_columns)
            frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"This Parquet file is damaged or cut short: {quoted(str(error))}.") from None
    return read_frame(frame, target)


def read_frame(frame: pd.DataFrame, target: str | int | None) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"Data must be a path or a pandas DataFrame, not {type(frame).__name__}.")
    if frame.empty:
        raise ValueError("The table is empty.")
    require_memory(20 * frame.size)
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    position = None if target is None else find_target(header, target)
    types = np.array([dtype.kind for dtype in frame.dtypes])
    if (types == "c").any():
        name = column_names(header)[(types == "c").argmax()]
        raise ValueError(
            f"Column {quoted(name)} is complex. Give its real and imaginary parts a column each."
        )

    values, kinds = np.full(frame.shape, np.nan, order="F"), np.empty(frame.shape, np.uint16, order="F")
    for letters, kind in (("iuf", cells.NUMBER), ("b", cells.BOOLEAN)):
        at = np.flatnonzero(np.isin(types, list(letters)))
        block = frame.iloc[:, at].to_numpy(np.float64, na_value=np.nan)
        values[:, at], kinds[:, at] = (
            block,
            np.where(np.isnan(block), np.uint16(cells.BLANK), np.uint16(kind)),
        )
        del block
    categories = []
    for column in np.flatnonzero(~np.isin(types, list("iufb"))).tolist():
        series = frame.iloc[:, column]
        if isinstance(series.dtype, pd.CategoricalDtype):
            categories.append(column)
            kinds[:, column] = cells.TEXT
        elif types[column] in "Mm":
            kinds[:, column] = cells.DATE
        elif pd.api.types.infer_dtype(series) == "string":
            text = pa.array(series.fillna(""), pa.large_string())
            text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
            values[:, column], kinds[:, column] = cells.classify(text)
            if column == position and text.unique().to_pandas().str.fullmatch(r"-?\d*").all():
                categories.append(column)  # classes called "0" and "1"
        else:
            values[:, column], kinds[:, column] = cells.classify_objects(series.to_numpy(object))
        kinds[series.isna().to_numpy(), column] = cells.BLANK

    def text_at(rows: Any, column: int) -> list[str]:
        picked = frame.iloc[np.atleast_1d(rows), column].astype(object)
        return [str(cell).strip() for cell in picked.where(picked.notna(), "")]

    named = [str(name) for name in frame.index.names if name is not None]
    notes = [f"Left out the index: {listed(named)}."] if named else []
    grid = cells.Grid(values, kinds, np.arange(len(frame)), "row", text_at)
    return choose(grid, header, target, notes, categories=categories)
