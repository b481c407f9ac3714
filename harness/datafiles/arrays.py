"""Formats that hold arrays: npy, which stays a memory map, npz, MATLAB, idx, LIBSVM and Matrix Market."""

import io
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import numpy as np
import scipy  # which loads each of its packages when that is first used

from harness.datafiles import table
from harness.datafiles.table import Dataset, Options, counted, find, listed, parsing, quoted, require_memory

_PICKLED_EXTRA = rb"'\|O'.*\((\d+,)?\)"  # the header of an array of objects that is no matrix
_ZLIB_RATIO = 1032  # the most that zlib can pack
_ENTRY_BYTES, _LINE_BYTES = 32, 200  # to read a sparse entry; for a column's name, or a row's sums
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read_npy(file: IO[bytes], options: Options) -> Dataset:
    with parsing("npy"):
        X = np.load(file) if isinstance(file, io.BytesIO) else np.load(file.name, mmap_mode="r")
    return _table(X, options)


def read_npz(file: IO[bytes], options: Options) -> Dataset:
    with parsing("npz"):
        archive = np.load(file, allow_pickle=False)
        require_memory(2 * sum(part.file_size for part in archive.zip.infolist()))
        if {"data", "format", "shape"} <= set(archive.files):
            file.seek(0)
            arrays = {"data": scipy.sparse.load_npz(file)}
            getattr(arrays["data"], "check_format", bool)()  # or a bad index would crash the process
        else:  # pickled extras are passed over, and an image is a row
            heads = {name: archive.zip.open(f"{name}.npy").read(128) for name in archive.files}
            plain = [x for x in heads if x in options.target or not re.search(_PICKLED_EXTRA, heads[x])]
            arrays = {name: x.reshape(len(x), -1) if (x := archive[name]).ndim > 2 else x for name in plain}
    return _of_several({name: x.shape for name, x in arrays.items()}, arrays.__getitem__, options)


def read_mat(file: IO[bytes], options: Options) -> Dataset:
    def load(name: str) -> Any:
        with parsing("MATLAB"):
            if kinds[name] in ("cell", "char", "struct", "sparse"):  # of unknown size
                packed = len(dict(scipy.io.matlab.varmats_from_mat(file))[name].getbuffer())
                require_memory(packed * (_ENTRY_BYTES if kinds[name] == "sparse" else _ZLIB_RATIO), "up to")
            else:
                require_memory(16 * math.prod(shapes[name]))
            array = scipy.io.loadmat(file, variable_names=[name])[name]
            array = array.astype(bool) if kinds[name] == "logical" else array
            return np.array([str(cell.item()) for cell in array.flat]) if kinds[name] == "cell" else array

    with parsing("MATLAB"):
        listing = scipy.io.whosmat(file)
    shapes, kinds = ({entry[0]: entry[part] for entry in listing} for part in (1, 2))
    if {*kinds.values()} == {"struct"}:
        raise ValueError(f"It holds the struct {listed([*kinds])}. Save its fields with save -struct.")
    return _of_several(shapes, load, options)


def read_matrix_market(file: IO[bytes], options: Options) -> Dataset:
    with parsing("Matrix Market"):
        # SciPy aborts if a stream that it has failed on is closed, so it is given a path or its own stream.
        source = (lambda: io.BytesIO(file.getvalue())) if isinstance(file, io.BytesIO) else lambda: file.name
        require_memory(_ENTRY_BYTES * scipy.io.mminfo(source())[2])
        X = scipy.io.mmread(source())
    return _table(X, options)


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
    return _table(X.reshape(len(X), -1), options, {} if y is None else {"label": y}, classes=True)


def read_libsvm(file: IO[bytes], options: Options) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    if options.supervised and not options.wants_labels():
        raise ValueError("The target of a LIBSVM file is its first column. Pass --target label.")
    with parsing("LIBSVM"):
        X, y = load_svmlight_file(
            file, zero_based=True, n_features=options.features and options.features.stop
        )
    features = options.features or range(int(X.indices.min(initial=1) > 0), X.shape[1])
    X = scipy.sparse.csr_array((X.data, X.indices - features.start, X.indptr), (len(y), len(features)))
    found = _table(X, options, {"label": y} if options.supervised else {}, classes=not (y % 1).any())
    if not options.supervised:
        found.notes.append("Left out the labels. To learn them, pass --target label.")
    return replace(found, features=features)


def _of_several(shapes: dict[str, Any], load: Callable[[str], Any], options: Options) -> Dataset:
    """The only matrix, or the one that --sheet names. Targets are other arrays, or some of its columns."""
    names, are_columns = list(shapes), all(re.fullmatch(r"(column |-)?\d+", str(x)) for x in options.target)
    targets = [] if are_columns else [table.chosen(names, each, "array") for each in options.target]
    rest = [name for name in names if name not in targets and math.prod(shapes[name]) > 1]
    matrices = [name for name in rest if sum(size > 1 for size in shapes[name]) > 1] or rest
    name = table.chosen(matrices if options.sheet is None else names, options.sheet, "array")
    X = load(name)
    if targets and math.prod(X.shape) in X.shape:  # a vector is one input
        X = X.reshape((1, -1) if options.transpose else (-1, 1))
    found = _table(X, replace(options, sheet=None), {each: load(each) for each in targets})
    if others := [other for other in names if other not in (name, *targets)]:
        found.notes.append(f"Read the array {quoted(name)}, and left out {listed(others)}.")
    return replace(found, sheet=name, has_target_array=bool(targets))


def _table(X: Any, options: Options, apart: Any = (), classes: bool = False) -> Dataset:
    """A matrix, which is not copied or made dense, and by name any targets that a format holds `apart`."""
    options.refuse("an array", "header", "sep", "decimal", "sheet")
    if X.dtype.kind not in "biuf" or X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"The array is {quoted(X.dtype)} of shape {X.shape}. Save real numbers in 2-D.")
    if options.transpose and isinstance(X, np.memmap):  # a worker can open a map again, but not a view of one
        X = np.memmap(str(X.filename), X.dtype, "r", X.offset, X.shape[::-1], "C" if X.flags.fnc else "F")
    elif options.transpose:
        X = X.T
    if scipy.sparse.issparse(X):
        require_memory(_LINE_BYTES * sum(X.shape))
        X = scipy.sparse.csr_array(X)
    header, used = [""] * X.shape[1], np.ones(X.shape[1], bool)
    used[[find(header, each) for each in options.drop]] = False
    names, y, unlabelled = table.column_names(header), None, np.zeros(X.shape[0], bool)
    notes = [] if used.all() else [f"Left out the dropped columns: {listed(names[~used])}."]
    positions = [] if apart else [find(header, each) for each in options.target]
    targets = [(name, each.T if options.transpose else each) for name, each in dict(apart).items()]
    targets, used[positions] = targets + [(names[at], X[:, [at]]) for at in positions], False
    if labels := [name for name, _ in targets]:
        y = table.joined([_target_array(each, name, X.shape[0]) for name, each in targets], labels)
        if y.dtype.kind in "US":
            y = table.merged(y.astype(str), labels[0] in options.keep, notes)
        elif y.dtype.kind != "b":
            unlabelled = _rows_with_nan((y := y.astype(float)).reshape(len(y), -1), True)

    def described(lost: np.ndarray) -> str:
        return f"{counted(lost.sum(), 'row')} with missing values (from 0: {listed(np.flatnonzero(lost))})"

    gaps = _rows_with_nan(X, True if used.all() else used)
    complete = table.complete_rows(gaps, unlabelled, options, notes, described)
    inputs, rows = (None if kept.all() else np.flatnonzero(kept) for kept in (used, complete))
    y = None if y is None else y[complete]
    return Dataset(X, inputs, rows, y, names[used].tolist(), labels, notes, classes=classes and y is not None)


def _target_array(values: Any, name: str, rows: int) -> np.ndarray:
    """A copy of the target, or a ValueError unless it has a value for each row."""
    y = np.array(values.toarray() if scipy.sparse.issparse(values) else values).squeeze()
    if y.shape[:1] != (rows,) or y.dtype.kind not in "biufUS":
        fault = (
            f"The target {quoted(name)} has shape {y.shape}, and no number or label for each of {rows:,} rows"
        )
        raise ValueError(f"{fault}. Name another with --target or --test-target, or pass --transpose.")
    return y


@np.errstate(all="ignore")
def _rows_with_nan(X: Any, used: Any) -> np.ndarray:
    """A sum scans a map in the order of its file, and copies nothing. An infinity is an error."""
    if scipy.sparse.issparse(X):
        return np.isnan((X if used is True else X[:, used]).sum(axis=1))
    sums = np.asarray(X.sum(axis=1, dtype=float, where=used))
    for extreme in () if np.isfinite(sums).all() else (np.fmin, np.fmax):
        for row in np.flatnonzero(np.isinf(extreme.reduce(X, axis=1, where=used, initial=0)))[:1]:
            place = f"Row {row}, column {(np.isinf(X[row]) & used).argmax()} (from 0)"
            raise ValueError(f"{place} is not finite. Correct it, or make it NaN to leave the row out.")
    return np.isnan(sums)
