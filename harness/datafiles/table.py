"""What a reading takes and gives, and the checks and wording that every format shares."""

import contextlib
import difflib
import traceback
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np

from algorithms.parameters import Parameter, checked
from harness.arguments import is_several
from harness.memory import available_memory

_LONGEST_QUOTE = 60  # characters, so that a message stays a line or two
_LEAST_SIMILARITY = 0.4  # of a name that is suggested; under difflib's own, as columns' names are short
_LONGEST_CODE = 2  # characters in a label whose case may be meant, as in the genotypes Aa and aa
_MOST_LOST = 0.1  # the share of the rows that may go for missing cells without the user's word


@dataclass
class Options:
    """What the user says about a file. None leaves it to the content."""

    target: Any = None  # a column or an array, or a list of them
    header: bool | None = None
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | int | None = None
    transpose: bool = False
    drop: Any = ()  # a column, or a list of them
    keep: Any = ()
    missing: Literal["drop", "mean"] | None = None  # "mean" leaves NaN in the inputs, to be filled later
    supervised: bool = False  # a network will learn it; with no `target`, take the one that the file declares
    like: Any = None  # the `Dataset` of the training rows, which says what each column holds
    part: str = ""  # the zipped file that was opened, once it has been
    features: Any = None  # the range of LIBSVM's indices that are to be the columns

    def __post_init__(self) -> None:
        for name, kind in ((each.name, each.type) for each in fields(self)):
            setattr(self, name, checked(name, getattr(self, name), kind, Parameter(None)))
        for name in ("target", "drop", "keep"):
            given = getattr(self, name)
            setattr(self, name, [] if given is None else [*given] if is_several(given) else [given])
        self.supervised |= bool(self.target)
        self.sep = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(self.sep), self.sep)
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise ValueError(f"sep must be one character, or the word tab or space, not {self.sep!r}.")

    def refuse(self, kind: str, *names: str) -> None:
        if given := [name for name in names if getattr(self, name) is not None]:
            raise ValueError(f"--{given[0]} does not apply to {kind}. Leave it out.")

    def wants_labels(self) -> bool:
        """Whether the target is the labels that a format holds apart from its inputs."""
        words = "label", "labels", "class", "target", "y", "0", "-1"
        return self.supervised and all(folded(each) in words for each in self.target)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The numbers of a data file."""

    X: Any  # rows × columns; of an array, the whole of it, which may be a memory map or a CSR matrix
    inputs: np.ndarray | None  # the columns of X that are inputs, or None for all
    rows: np.ndarray | None  # the rows of X that are kept, or None for all
    y: np.ndarray | None  # the targets of each kept row: float64, or labels as str or bool
    columns: list[str]  # the names of the numeric inputs
    targets: list[str]
    notes: list[str]  # sentences that say what was read and what was left out
    categories: dict[str, np.ndarray] = field(default_factory=dict)  # each kept row's label, by column
    classes: bool = False  # the format says that the numbers in y stand for classes
    sheet: str = ""  # the sheet, array or zipped file that was read
    has_target_array: bool = False  # y is an array of its own, and no column of X
    marks: dict[Any, str] = field(default_factory=dict)  # the decimal marks shown, by separator and column
    features: range | None = None  # the indices of a LIBSVM file that the columns stand for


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


def category(label: str) -> str:
    """One spelling for an input's label, whichever file it is in. Short codes keep their case."""
    return folded(label) if len(label) > _LONGEST_CODE or label.lower() == "no" else label


def joined(targets: list[np.ndarray], names: list[str]) -> np.ndarray:
    """One target as it is, or several as the columns of a matrix."""
    if len(targets) > 1 and any(each.dtype.kind in "US" for each in targets):
        raise ValueError(f"Of the targets {listed(names)}, some hold labels. Learn each of those alone.")
    if len(set(names)) < len(names):
        raise ValueError(f"--target names one column twice: {listed(names)}.")
    return targets[0] if len(targets) == 1 else np.column_stack(targets).astype(float)


def complete_rows(
    gaps: np.ndarray, unlabelled: Any, options: Options, notes: list[str], described: Callable[[Any], str]
) -> np.ndarray:
    """Which rows to keep, of which some have `gaps` in their inputs, and some lack a target."""
    lost = unlabelled | (gaps & (options.missing != "mean"))
    if lost.mean() > _MOST_LOST and not options.missing:
        fix = "Pass --missing drop to leave them out, or --missing mean to fill the inputs with their means."
        raise ValueError(f"It would lose {described(lost)}, out of {len(lost):,}. {fix}")
    if lost.any():
        notes.append(f"Left out {described(lost)}.")
    if (filled := gaps & ~lost).any():
        notes.append(f"The training rows' means fill the gaps in {counted(filled.sum(), 'row')}.")
    return ~lost


def summarised(table: Dataset, options: Options) -> Dataset:
    """The table, with a first note on what was kept. Too little to learn from is an error."""
    rows, columns = table.X.shape[0] if table.rows is None else len(table.rows), table.columns
    if not (columns or table.categories):
        kind = "numeric or categorical column besides the target" if options.supervised else "numeric column"
        raise ValueError(" ".join([f"There is no {kind}.", *table.notes]))
    if rows < (1 if options.like else 2):
        raise ValueError(" ".join([f"There is {'only one' if rows else 'no'} complete row.", *table.notes]))
    kept = f"Read {counted(rows, 'row')} and {counted(len(columns), 'numeric column')}"
    first = [f"{kept}: {listed(columns)}." if columns else f"{kept}."]
    if table.targets:
        first.append(f"The target is {listed(table.targets)}.")
    if labelled := [*table.categories]:
        first.append(f"Read {counted(len(labelled), 'categorical column')}, one-hot: {listed(labelled)}.")
    return replace(table, notes=[*first, *table.notes], sheet=options.part + table.sheet)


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
