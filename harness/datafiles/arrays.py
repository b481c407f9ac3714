"""Formats that hold arrays of numbers: npy, which stays a memory map, npz, MATLAB, idx and LIBSVM."""

import io
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import numpy as np

from harness.datafiles import table
from harness.datafiles.table import Dataset, Options, counted, find, listed, parsing, quoted, require_memory

_PICKLED_EXTRA = rb"'\|O'.*\((\d+,)?\)"  # the header of an array of objects that is no matrix
_ZLIB_RATIO = 1032  # the most that zlib can pack
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read_npy(file: IO[bytes], options: Options) -> Dataset:
    with parsing("npy"):
        X = np.load(file) if isinstance(file, io.BytesIO) else np.load(file.name, mmap_mode="r")
    return _table(X, options)


def read_npz(file: IO[bytes], options: Options) -> Dataset:
    import scipy.sparse

    with parsing("npz"):
        archive = np.load(file, allow_pickle=False)
        require_memory(2 * sum(part.file_size for part in archive.zip.infolist()))
        if {"data", "format", "shape"} <= set(archive.files):
            file.seek(0)
            arrays = {"data": scipy.sparse.load_npz(file)}
        else:  # pickled extras are passed over, and an image is a row
            heads = {name: archive.zip.open(f"{name}.npy").read(128) for name in archive.files}
            plain = [x for x in heads if x == options.target or not re.search(_PICKLED_EXTRA, heads[x])]
            arrays = {name: x.reshape(len(x), -1) if (x := archive[name]).ndim > 2 else x for name in plain}
    return _of_several({name: x.shape for name, x in arrays.items()}, arrays.__getitem__, options)


def read_mat(file: IO[bytes], options: Options) -> Dataset:
    from scipy.io import matlab

    def load(name: str) -> Any:
        with parsing("MATLAB"):
            require_memory(16 * math.prod(shapes[name]))
            if kinds[name] in ("cell", "char", "struct"):  # of unknown size
                packed = len(dict(matlab.varmats_from_mat(file))[name].getbuffer())
                require_memory(_ZLIB_RATIO * packed, "up to")
            array = matlab.loadmat(file, variable_names=[name])[name]
            return np.array([str(cell.item()) for cell in array.flat]) if kinds[name] == "cell" else array

    with parsing("MATLAB"):
        if matlab.matfile_version(file)[0] == 2:
            raise NotImplementedError("Version 7.3 is HDF5. Save it with the flag -v7")
        listing = matlab.whosmat(file)
    shapes, kinds = ({entry[0]: entry[part] for entry in listing} for part in (1, 2))
    return _of_several(shapes, load, options)


def read_idx(images: IO[bytes], labels: IO[bytes] | None, options: Options) -> Dataset:
    def load(file: IO[bytes]) -> np.ndarray:
        with file, parsing("idx"):
            _, _, code, dimensions = file.read(4)
            shape, kind = np.frombuffer(file.read(4 * dimensions), ">u4").tolist(), np.dtype(_IDX_TYPES[code])
            require_memory(2 * kind.itemsize * math.prod(shape))
            return np.frombuffer(file.read(), kind).reshape(shape).astype(kind.newbyteorder("="))

    X, y = load(images), None if labels is None else load(labels)
    if X.ndim < 2 or (y is not None and y.ndim != 1):
        raise ValueError("Give the file of images as --data, and any file of labels as --target.")
    return _table(X.reshape(len(X), -1), options, y, "label", classes=True)


def read_libsvm(text: str, options: Options) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    if options.target is not None and not options.wants_labels():
        raise ValueError("The target of a LIBSVM file is its first column. Pass --target label.")
    with parsing("LIBSVM"):
        X, y = load_svmlight_file(io.BytesIO(text.encode()))
    return _table(X, options, y if options.wants_labels() else None, "label", classes=not (y % 1).any())


def _of_several(shapes: dict[str, Any], load: Callable[[str], Any], options: Options) -> Dataset:
    """The only matrix, or the one that --sheet names. The target is another array, or one of its columns."""
    names, is_column = list(shapes), options.target is None or str(options.target).lstrip("-").isdecimal()
    target = None if is_column else table.chosen(names, options.target, "array")
    matrices = [name for name in names if name != target and sum(size > 1 for size in shapes[name]) > 1]
    name = table.chosen(matrices if options.sheet is None else names, options.sheet, "2-D array")
    found = _table(load(name), replace(options, sheet=None), target and load(target), target)
    if others := [other for other in names if other not in (name, target)]:
        found.notes.append(f"Read the array {quoted(name)}, and left out {listed(others)}.")
    return found


def _table(
    X: Any, options: Options, y: Any = None, name: str | None = None, classes: bool = False
) -> Dataset:
    """A matrix, which is not copied, and the target `y` of this `name` where a format holds one apart."""
    options.refuse("an array", "header", "sep", "decimal", "sheet")
    if X.dtype.kind not in "biuf" or X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"The array is {quoted(X.dtype)} of shape {X.shape}. Save real numbers in 2-D.")
    if hasattr(X, "toarray"):
        require_memory(8 * math.prod(X.shape))
        X = X.toarray()
    if options.transpose and isinstance(X, np.memmap):  # a worker can open a map again, but not a view of one
        X = np.memmap(str(X.filename), X.dtype, "r", X.offset, X.shape[::-1], "C" if X.flags.fnc else "F")
    elif options.transpose:
        X = X.T
    header, used, position = [""] * X.shape[1], np.ones(X.shape[1], bool), None
    used[[find(header, each) for each in options.drop]] = False
    names, missing = table.column_names(header), _rows_with_nan(X, True if used.all() else used)
    notes = [] if used.all() else [f"Left out the dropped columns: {listed(names[~used])}."]
    if y is None and options.target is not None:
        position = find(header, options.target)
        y, name, used[position] = X[:, position], names[position], False
    if y is not None:
        y = _target_array(y.T if options.transpose else y, name, len(X))
        if y.dtype.kind in "US":
            y = table.merged(y.astype(str), name in options.keep, notes)
        elif y.dtype.kind != "b":
            missing |= _rows_with_nan((y := y.astype(float)).reshape(len(y), -1), True)
        y = y[~missing]
        if classes:
            notes.append("Took the labels as classes. --task regression takes them as numbers.")
    elif name:
        name, notes = None, [*notes, "Left out the labels. To learn them, pass --target label."]
    if len(lost := np.flatnonzero(missing)):
        notes.append(f"Left out {counted(len(lost), 'row')} with missing values (from 0: {listed(lost)}).")
    notes = table.summary(len(X) - len(lost), columns := names[used].tolist(), name, position, notes)
    inputs, rows = (None if kept.all() else np.flatnonzero(kept) for kept in (used, ~missing))
    return Dataset(X, inputs, rows, y, columns, name, notes, classes)


def _target_array(values: Any, name: str | None, rows: int) -> np.ndarray:
    """A copy of the target, or a ValueError unless it has a value for each row."""
    y = np.array(values).squeeze()
    if y.shape[:1] != (rows,) or y.dtype.kind not in "biufUS":
        fault = f"The target {quoted(name)} needs a number or label for each of {rows:,} rows"
        raise ValueError(f"{fault}, but has shape {y.shape}. If samples are columns, pass --transpose.")
    return y


def _rows_with_nan(X: np.ndarray, used: Any) -> np.ndarray:
    """Reductions scan a map in the order of its file, and copy nothing. An infinity is an error."""
    with np.errstate(all="ignore"):
        sums = np.asarray(X.sum(axis=1, dtype=float, where=used))
    for extreme in () if np.isfinite(sums).all() else (np.fmin, np.fmax):
        for row in np.flatnonzero(np.isinf(extreme.reduce(X, axis=1, where=used, initial=0)))[:1]:
            place = f"Row {row}, column {(np.isinf(X[row]) & used).argmax()} (from 0)"
            raise ValueError(f"{place} is not finite. Correct it, or make it NaN to leave the row out.")
    return np.isnan(sums)
