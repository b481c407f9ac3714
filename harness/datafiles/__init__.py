"""Read a user's data file or DataFrame into numbers. docs/data.md gives the rules.

Text, workbooks and frames each become a `Grid` of classified cells. `layout` finds the table within a grid,
and `columns` chooses its inputs and target. Formats that hold only numbers go to `arrays`.
"""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from bs4.dammit import UnicodeDammit

from harness.datafiles.table import Dataset, Options, chosen, parsing, require_memory, summarised

_FORMATS = "Save the table as CSV, xlsx, Parquet or npy."
_UNREAD = r"7z|arrow|avro|db|docx|dta|feather|h5|h5ad|hdf5?|html?|joblib|jpe?g|jsonl?|loom|nc|ndjson|orc|pdf"
_UNREAD += r"|pickle|pkl|png|pth?|rar|rda|rdata|rds|safetensors|sas7bdat|sav|sqlite3?|tar|tgz|xml|xpt|zst"
_UNREAD_STARTS = {  # formats that go by other formats' names
    rb"MATLAB 7\.3": "MATLAB 7.3 files are not read. Save it with the flag -v7.",
    rb"# Created by Octave|# name: .*\s+# type: |Octave-1-": "Octave's format is not read. Save with -v7.",
    rb"\x89HDF": f"HDF5 files are not read. {_FORMATS}",
    rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[': f"JSON files are not read. {_FORMATS}",
}
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_LIBSVM = r"(\s|#.*\n|[-+.\d]+ *\n)*+[-+.,\deE]+([ \t]+(\d+|qid):[-+.\w]+)++[ \t]*(#|\n|$)"
_NO_CLOCK = re.compile(r"\d:(?![0-5]\d\b(?!\.))")  # 10:30 is a time, unless other pairs are unlike one
_SAMPLE = 1 << 26  # expanded bytes from which a compressed file's whole size is estimated
_MOST_EXPANSION = 2000  # no table of numbers packs tighter, so more is a decompression bomb
_SNIFF_BYTES, _SNIFF_TEXT = 1 << 16, 1 << 20  # enough to tell a file's format, and a text's dialect
_NULS_WITHIN, _MOST_NULS = 1000, 2  # more NULs among the first characters mean a binary file
_READ_BYTES = 1 << 22  # expanded between looks at the free memory


def read(source: Any, target: Any = None, **options: Any) -> Dataset:
    """Read a local file, "openml:ID" or a DataFrame. The keywords are the fields of `Options`."""
    from harness.datafiles import frames

    given, name = Options(target, **options), str(source) if isinstance(source, str | os.PathLike) else None
    try:
        if name is None:
            return summarised(frames.read_frame(source, given), given)
        if "://" in name:
            raise ValueError("Only local files are read. Download it first.")
        found = frames.read_openml(name, given) if name.startswith("openml:") else _read(Path(name), given)
        return summarised(found, given)
    except (ValueError, MemoryError, OSError) as error:
        cause = f"It cannot be read: {error.strerror or error}." if isinstance(error, OSError) else str(error)
        raise ValueError(f"{name}: {cause}" if name else cause) from None


def _read(path: Path, options: Options) -> Dataset:
    from harness.datafiles import arrays, delimited, frames, workbooks

    if unread := re.search(rf"\.({_UNREAD})(\.gz|\.bz2|\.xz)?$", path.name.lower()):
        raise ValueError(f".{unread[1]} files are not read. {_FORMATS}")
    with _opened(path := path.expanduser(), options) as file:
        start, size, _ = file.read(_SNIFF_BYTES), file.seek(0, io.SEEK_END), file.seek(0)
        for fault in (fault for signature, fault in _UNREAD_STARTS.items() if re.match(signature, start)):
            raise ValueError(fault)
        for signature, reader in (
            (rb"%%MatrixMarket", arrays.read_matrix_market),
            (rb"\x93NUMPY", arrays.read_npy),
            (rb"PAR1[\0\x15]", frames.read_parquet),
            (rb"PK\x03\x04.{26}[^\0]+\.npy", arrays.read_npz),
            (rb"PK\x03\x04|\xd0\xcf\x11\xe0", workbooks.read_workbook),
            (rb".{124}(\0[\x01\x02]IM|\x01\0MI)|\0{4}.{8}\0{4}[^\0]\0{3}", arrays.read_mat),  # or version 4
        ):
            if re.match(signature, start, re.DOTALL):
                return reader(file, options)
        if re.match(rb"\0\0[\x08-\x0e]", start):
            return arrays.read_idx(file, _labels_file(path, options) if options.supervised else None, options)
        if _is_libsvm(start.decode("latin-1"), options):  # which then need not be held as text
            require_memory(3 * size)
            return arrays.read_libsvm(file, options)
        if not size or path.suffix.lower() in (".npy", ".npz", ".parquet"):
            raise ValueError(f"This is no {path.suffix} file, despite its name." if size else "It is empty.")
        require_memory(_memory_per_byte(start) * size)
        text = UnicodeDammit(file.read(), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if not text or text.count("\0", 0, _NULS_WITHIN) > _MOST_NULS:
        raise ValueError(f"This is neither text nor a known format. {_FORMATS}" if text else "It is empty.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if re.match(r"(?i)(\s|%.*\n)*+@relation\s", text):
        return frames.read_arff(text, options)
    if re.match(r"\s*%%MatrixMarket", text):
        return arrays.read_matrix_market(io.BytesIO(text.lstrip().encode()), options)
    if _is_libsvm(text, options):
        return arrays.read_libsvm(io.BytesIO(text.encode()), options)
    return delimited.read_delimited(text, options)


def _is_libsvm(text: str, options: Options) -> bool:
    return bool(re.match(_LIBSVM, text) and _NO_CLOCK.search(text, 0, _SNIFF_TEXT) and not options.sep)


def _opened(path: Path, options: Options) -> IO[bytes]:
    """The file, or what it holds in compressed form."""
    if not path.is_file():
        raise ValueError("This is a folder, pipe or device." if path.exists() else "There is no such file.")
    with path.open("rb") as file, parsing("compressed"):
        for mark, opener in _COMPRESSED.items():
            if re.match(mark, file.peek(8)):
                return _expanded(opener(file), path.stat().st_size, lambda: file.tell() / path.stat().st_size)
        parts = zipfile.ZipFile(path).namelist() if file.read(4) == b"PK\3\4" else []
    if not parts or any(part.endswith((".npy", ".rels", "mimetype")) for part in parts):
        return path.open("rb")
    part = chosen([part for part in parts if not re.search("^__MACOSX|/$", part)], options.sheet, "file")
    with parsing("zip"), zipfile.ZipFile(path) as archive, archive.open(part) as stream:
        about, options.sheet, options.part = archive.getinfo(part), None, part
        return _expanded(stream, about.compress_size, lambda: stream.tell() / about.file_size)


def _expanded(stream: IO[bytes], packed: int, share_read: Callable[[], float]) -> IO[bytes]:
    """What `packed` bytes expand to. This stops as soon as the reading is seen not to fit."""
    whole, needed = io.BytesIO(), 0.0
    while piece := stream.read(_READ_BYTES):
        needed += _memory_per_byte(piece[:_SNIFF_BYTES]) * whole.write(piece)
        require_memory(needed / share_read() if whole.tell() > _SAMPLE else needed, "over")
        if whole.tell() > max(_SAMPLE, _MOST_EXPANSION * packed):
            fault = f"It expands over {_MOST_EXPANSION:,}-fold, which could fill the memory."
            raise MemoryError(f"{fault} Expand it first.")
    return io.BytesIO(whole.getvalue())


def _memory_per_byte(sample: bytes) -> float:
    """What reading text like this takes: four copies, and 40 bytes a cell."""
    cells = max(len(sample.split()), *(sample.count(mark) + sample.count(b"\n") for mark in b",;\t|"))
    return 4 + 40 * cells / max(len(sample), 1)


def _labels_file(images: Path, options: Options) -> IO[bytes]:
    """The idx file that the target names, or the one beside the images that is named as MNIST's are."""
    usual = re.sub("images(.)idx3", r"labels\1idx1", images.name)
    name = Path(usual if options.wants_labels() else str(options.target[0])).expanduser()
    for path in (images.parent / name, name, images.parent / name.name):
        if path.is_file() and path != images:
            return _opened(path, Options())
    option = "--test-target" if options.like else "--target"
    raise ValueError(f"Its file of labels was not found. Give that file's path as {option}.")
