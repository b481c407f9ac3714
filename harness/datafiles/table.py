"""What a reading takes and gives, and the checks and wording that every format shares."""

import contextlib
import difflib
import traceback
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from algorithms.parameters import Parameter, checked
from harness.memory import available_memory

_LONGEST_QUOTE = 60  # characters, so that a message stays a line or two
_LEAST_SIMILARITY = 0.4  # of a name that is suggested; under difflib's own, as columns' names are short
_LONGEST_CODE = 2  # characters in a label whose case may be meant, as in the genotypes Aa and aa


@dataclass
class Options:
    """What the user says about a file. None leaves it to the content."""

    target: Any = None
    header: bool | None = None
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | int | None = None
    transpose: bool = False
    drop: Any = ()  # a column, or a list of them
    keep: Any = ()
    supervised: bool = False  # with no `target`, take the one that the file declares

    def __post_init__(self) -> None:
        for name, kind in ((field.name, field.type) for field in fields(self)):
            setattr(self, name, checked(name, getattr(self, name), kind, Parameter(None)))
        self.drop, self.keep = ([*x] if isinstance(x, list | tuple) else [x] for x in (self.drop, self.keep))
        self.sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(self.sep), self.sep)
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise ValueError(f"sep must be one character, or the word tab or space, not {self.sep!r}.")

    def refuse(self, kind: str, *names: str) -> None:
        if given := [name for name in names if getattr(self, name) is not None]:
            raise ValueError(f"--{given[0]} does not apply to {kind}. Leave it out.")

    def wants_labels(self) -> bool:
        """Whether the target is the labels that a format holds apart from its inputs."""
        words = "label", "labels", "class", "target", "y", "0", "-1"
        return self.supervised if self.target is None else folded(self.target) in words


@dataclass(frozen=True, eq=False)
class Dataset:
    """The numbers of a data file."""

    X: np.ndarray  # rows × columns; of an array, the whole of it, which for npy is a memory map
    inputs: np.ndarray | None  # the columns of X that are inputs, or None for all
    rows: np.ndarray | None  # the rows of X that are kept, or None for all
    y: np.ndarray | None  # the target of each kept row: float64, or labels as str or bool
    columns: list[str]  # the names of the inputs
    target: str | None
    notes: list[str]  # sentences that say what was read and what was left out
    classes: bool = False  # the format says that the numbers in y stand for classes


def quoted(text: Any) -> str:
    """A user's text for a message: short, on one line, and with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 3]}...")


def folded(name: str | int) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[Any] | np.ndarray, most: int = 6) -> str:
    shown = ", ".join(quoted(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def column_names(header: Sequence[str]) -> np.ndarray:
    """A distinct name for each column. An unnamed one is called by its position."""
    names, repeats, reserved = dict[str, int](), dict[str, int](), set(header)
    for position, given in enumerate(header):
        name = stem = given or f"column {position}"
        while name in names or (name != given and name in reserved):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        names[name] = position
    return np.array([*names], object)


def find(header: Sequence[str], wanted: str | int, noun: str = "column") -> int:
    """The position of what is given by name or position. `header` has "" for a column without a name."""
    word, names = str(wanted), column_names(header).tolist()
    for each, choices in ((word, header), (word, names), (folded(word), [*map(folded, names)])):
        if len(found := [position for position, name in enumerate(choices) if name and name == each]) > 1:
            raise ValueError(f"{quoted(word)} names the {noun}s at positions {listed(found)}. Give one.")
        if found:
            return found[0]
    positions = f"Positions run from 0 to {len(names) - 1}, or from -1 for the last."
    if word.strip().removeprefix("-").isdecimal():
        if not -len(names) <= int(word) < len(names):
            raise ValueError(f"There is no {noun} at position {word}. {positions}")
        return int(word) % len(names)
    similar = difflib.get_close_matches(word, names, 1, _LEAST_SIMILARITY)
    hint = f"Did you mean {quoted(similar[0])}? " if similar else ""
    hint = f"{hint}Choose from: {listed(names, 30)}." if any(header) else f"They have no names. {positions}"
    raise ValueError(f"There is no {noun} {quoted(word)}. {hint}")


def chosen(names: list[str], wanted: str | int | None, noun: str) -> str:
    """The sheet, array or file that --sheet gives, or else the only one."""
    if wanted is None and len(names) != 1:
        fix = f" Choose one with --sheet: {listed(names, 30)}." if names else ""
        raise ValueError(f"It holds {counted(len(names), noun) if names else f'no {noun}'}.{fix}")
    return names[0 if wanted is None else find(names, wanted, noun)]


def merged(labels: np.ndarray, keep_case: Any, notes: list[str]) -> np.ndarray:
    """The labels, each in its commonest spelling. In short codes such as Aa and aa, case may be meant."""
    distinct, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    spelled = [unicodedata.normalize("NFC", label).strip() for label in distinct.tolist()]
    usual = {folded(spelled[i]): spelled[i] for i in np.argsort(counts, kind="stable")}
    if keep_case or not (odd := sorted({label for label in spelled if label != usual[folded(label)]})):
        return np.array(spelled)[codes]
    pairs = listed([each for label in odd for each in (label, usual[folded(label)])])
    are_codes = max(map(len, odd)) <= _LONGEST_CODE
    if are_codes and any(label.lower() == usual[folded(label)].lower() for label in odd):
        raise ValueError(f"The labels {pairs} differ only in case. Spell them alike, or --keep the target.")
    notes.append(f"Merged labels that differ in case or form: {pairs}. To part them, --keep the target.")
    return np.array([usual[folded(label)] for label in spelled])[codes]


def summary(rows: int, columns: list[str], target: str | None, at: int | None, notes: list[str]) -> list[str]:
    """What was kept, and then the other notes. Too little to learn from is an error."""
    if not columns or rows < 2:
        fault = f"{'only one' if rows else 'no'} complete row" if columns else "no numeric column"
        besides = " besides the target" if target and not columns else ""
        raise ValueError(" ".join([f"There is {fault}{besides}.", *notes]))
    kept = f"Read {counted(rows, 'row')} and {counted(len(columns), 'numeric column')}: {listed(columns)}."
    where = "" if at is None else f", at position {at}"
    return [kept, *([f"The target is {quoted(target)}{where}."] if target else []), *notes]


@contextlib.contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Round a library's reader, which may fail in any way on a damaged file."""
    try:
        yield
    except Exception as error:
        cause = traceback.format_exception_only(error)[0].split(": ", 1)[-1].strip()  # str(error) can fail
        fault = f"This {kind} file is damaged, cut short or of a kind that is not read: {cause[:160]!r}."
        raise (error if isinstance(error, MemoryError) else ValueError(fault)) from None


def require_memory(needed: float, how: str = "about") -> None:
    if needed > (free := available_memory()):
        raise MemoryError(
            f"Reading it needs {how} {needed / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is free. "
            "Use fewer rows or columns, or save the numbers as an npy file, which is read piece by piece."
        )
