"""DataFrames, Parquet, ARFF and OpenML, whose columns have names and types already."""

import re
from typing import IO, Any

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.datafiles import cells
from harness.datafiles.columns import choose
from harness.datafiles.table import Dataset, Options, find, folded, listed, parsing, require_memory

_ATTRIBUTE = r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*"""
_ARFF_DIALECTS = {  # what Weka takes, as liac-arff needs it; which would also cut the fraction off an integer
    rf"{_ATTRIBUTE}(\s(integer|real|numeric)\b.*)": r"@attribute \1 real",
    rf"{_ATTRIBUTE}(\s(date|string)\b.*)": r"@attribute \1 string",
    rf"{_ATTRIBUTE}(\{{.*\}}).*": r"@attribute \1 \2",
    r"(?im)^[ \t]*@relation\s.*": "@relation r",
}


def read_parquet(file: IO[bytes], options: Options) -> Dataset:
    with parsing("Parquet"):
        about = (source := pq.ParquetFile(file)).metadata
        stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        require_memory(stored + 36 * about.num_rows * about.num_columns)
        frame = source.read().to_pandas()
    return read_frame(frame, options)


def read_arff(text: str, options: Options) -> Dataset:
    require_memory(64 * text.count("\n") * len(re.findall("(?i)@attribute", text)))  # sparse rows are filled
    for given, taken in _ARFF_DIALECTS.items():
        text = re.sub(given, taken, text)
    with parsing("ARFF"):
        found = arff.loads(text)
    types = {name: float if kind == "REAL" else "category" for name, kind in found["attributes"]}
    frame = pd.DataFrame(found["data"], columns=list(types)).astype(types)
    options.target = options.target or ([frame.columns[-1]] if options.supervised else [])
    return read_frame(frame, options)


def read_openml(name: str, options: Options) -> Dataset:
    from sklearn.datasets import fetch_openml

    if not (number := name.removeprefix("openml:")).isdecimal():
        raise ValueError("Give the data set's number, such as openml:554 for MNIST.")
    try:
        found = fetch_openml(data_id=int(number))
    except (OSError, ValueError) as error:
        raise ValueError(f"OpenML did not give this data set: {str(error)[:200]!r}.") from None
    frame, own = found.frame, list(found.target_names)
    if frame is None:  # a sparse data set
        require_memory(28 * np.prod(found.data.shape, dtype=float))
        frame = pd.DataFrame(found.data.toarray(), columns=found.feature_names)
        frame = frame.join(pd.DataFrame(found.target, columns=own))
    if len(own) == 1 and options.wants_labels() and not frame.columns.isin(options.target).any():
        options.target = own
    options.drop += [name for name in own if folded(name) not in map(folded, options.target)]
    return read_frame(frame, options)


def read_frame(frame: pd.DataFrame, options: Options) -> Dataset:
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        fault = f"Data must be a path or a pandas DataFrame, not {type(frame).__name__}."
        raise ValueError("The table is empty." if isinstance(frame, pd.DataFrame) else fault)
    options.refuse("a table with named columns", "header", "sep", "sheet")
    require_memory(20 * frame.size)
    if options.transpose:
        is_named = frame.dtypes.iloc[0].kind not in "biuf"
        frame = (frame.set_index(frame.columns[0]) if is_named else frame).T.infer_objects()
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    targets = [find(header, each) for each in options.target]
    types = np.array([dtype.kind for dtype in frame.dtypes])
    if (types == "c").any():
        raise ValueError(f"{listed(frame.columns[types == 'c'])} is complex. Give each part a column.")
    values, kinds = np.full(frame.shape, np.nan, order="F"), np.empty(frame.shape, np.uint16, order="F")
    typed = np.isin(types, list("iufb"))
    values[:, typed] = frame.iloc[:, typed].to_numpy(np.float64, na_value=np.nan)
    categorical = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes])
    known = {cells.BOOLEAN: types == "b", cells.TEXT: categorical, cells.DATE: np.isin(types, ["M", "m"])}
    kinds[:] = np.select([*known.values()], [*known], cells.NUMBER)
    for column in np.flatnonzero(~typed & (kinds[0] == cells.NUMBER)).tolist():
        if pd.api.types.infer_dtype(series := frame.iloc[:, column]) == "string":
            text = pa.table({"text": pa.array(series.fillna(""), pa.large_string())})[0].combine_chunks()
            values[:, column], kinds[:, column] = cells.classify(text)
            if column in targets:  # classes may be called "0" and "1"
                categorical[column] = cells.matches(text, r"^-?\d*$").all()
        else:
            values[:, column], kinds[:, column] = cells.classify_objects(series.to_numpy(object))
    kinds[frame.isna().to_numpy() | (np.isnan(values) & typed)] = cells.BLANK

    def text_at(rows: Any, column: int) -> list[str]:
        picked = frame.iloc[np.atleast_1d(rows), column].astype(object)
        return [cells.spelled(cell) for cell in picked.where(picked.notna(), "")]

    named = [str(name) for name in frame.index.names if name is not None]
    notes = [f"Left out the index: {listed(named)}."] if named else []
    grid = cells.Grid(values, kinds, np.arange(len(frame)), "row", text_at)
    return choose(grid, header, options, notes, np.flatnonzero(categorical))
