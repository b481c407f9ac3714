"""npy files, which stay memory maps."""

from pathlib import Path

import numpy as np

from harness.datafiles.table import Table, column_names, counted, find_target, listed, quoted, summary

_PIECE = 1 << 20  # values scanned at a time


def read_npy(path: Path, target: str | int | None) -> Table:
    try:
        X = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header fails in whichever way Python's parser does
        raise ValueError(
            f"This npy file is damaged, cut short, or holds Python objects, which are never loaded: "
            f"{quoted(str(error))}. Save a 2-D array of numbers with numpy.save."
        ) from None
    if X.dtype.kind not in "biuf":
        raise ValueError(f"The array holds {quoted(str(X.dtype))}. Save a plain array of real numbers.")
    if X.ndim != 2 or not X.size:
        raise ValueError(f"The array has shape {X.shape}. Save a 2-D array with a row for each sample.")

    header = [""] * X.shape[1]
    columns = column_names(header)
    position = None if target is None else find_target(header, target)
    missing = _rows_with_nan(X)
    rows = np.flatnonzero(~missing) if missing.any() else None
    inputs = y = name = None
    if position is not None:
        name, inputs = columns.pop(position), np.delete(np.arange(X.shape[1]), position)
        y = np.array(X[:, position], bool if X.dtype.kind == "b" else np.float64)[~missing]
    notes = summary(len(X) - int(missing.sum()), columns, name, position)
    if rows is not None:
        lost = np.flatnonzero(missing)
        notes.append(f"Left out {counted(len(lost), 'row')} with missing values (from 0: {listed(lost)}).")
    return Table(X, inputs, rows, y, columns, name, notes)


def _rows_with_nan(X: np.ndarray) -> np.ndarray:
    """Scan the map in the order of the file. An infinity is an error."""
    missing = np.zeros(len(X), bool)
    if X.dtype.kind != "f":
        return missing
    height = max(_PIECE // X.shape[1], 1) if X.flags.c_contiguous else min(len(X), _PIECE)
    width = _PIECE // height
    for left in range(0, X.shape[1], width):
        for top in range(0, len(X), height):
            piece = X[top : top + height, left : left + width]
            if np.isfinite(piece).all():
                continue
            for row, column in np.argwhere(np.isinf(piece))[:1]:
                raise ValueError(
                    f"Row {top + row}, column {left + column} (from 0): {piece[row, column]} is not finite. "
                    "Correct it, or make it NaN to leave the row out."
                )
            missing[top : top + height] |= np.isnan(piece).any(axis=1)
    return missing
