"""What a reading gives, and the checks and wording that every format shares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.parameters import suggest
from harness.memory import available_memory


@dataclass(frozen=True, eq=False)
class Table:
    """The numbers of a data file."""

    X: np.ndarray
    """Rows × columns. For an npy file, the whole read-only memory map: see `inputs` and `rows`."""
    inputs: np.ndarray | None
    """The columns of `X` that are inputs, or None for all."""
    rows: np.ndarray | None
    """The rows of `X` that are kept, or None for all."""
    y: np.ndarray | None
    """The target of each kept row: float64, or labels as str or bool."""
    columns: list[str]
    """The names of the inputs."""
    target: str | None
    """The name of the target."""
    notes: list[str]
    """Sentences that say what was read and what was left out."""


def quoted(text: str) -> str:
    """A user's text for a message: short, on one line, and with control characters escaped."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[Any] | np.ndarray, most: int = 6) -> str:
    """The first few of some names or numbers."""
    shown = ", ".join(quoted(item) if isinstance(item, str) else str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def column_names(header: Sequence[str]) -> list[str]:
    """A distinct name for each column. An unnamed one is called by its position."""
    names, repeats = [], Counter[str]()
    taken = set(header)
    for position, given in enumerate(header):
        name = stem = given or f"column {position}"
        repeats[stem] += 1
        while name in taken and (name != given or repeats[stem] > 1):
            name = f"{stem} ({max(repeats[stem], 2)})"
            repeats[stem] += name in taken
        taken.add(name)
        names.append(name)
    return names


def find_target(header: Sequence[str], target: str | int) -> int:
    """The position of the column that `target` names. `header` has "" for a column without a name."""
    wanted, names = str(target), column_names(header)
    folded = [name.strip().casefold() for name in names]
    for word, choices in ((wanted, header), (wanted, names), (wanted.strip().casefold(), folded)):
        found = [position for position, name in enumerate(choices) if name and name == word]
        if len(found) > 1:
            raise ValueError(
                f"The target {quoted(wanted)} could be any of the columns at positions {listed(found)}. "
                "Give its position instead."
            )
        if found:
            return found[0]
    positions = f"from 0 to {len(names) - 1}, or from -1 for the last"
    if wanted.strip().removeprefix("-").isdecimal():
        if not -len(names) <= int(wanted) < len(names):
            raise ValueError(f"There is no column at position {wanted}. Positions run {positions}.")
        return int(wanted) % len(names)
    if not any(header):
        raise ValueError(f"The columns have no names. Give the target's position, {positions}.")
    raise ValueError(f"There is no column {quoted(wanted)}. {_nearest(wanted, names)}")


def _nearest(word: str, names: list[str]) -> str:
    """`suggest`, blind to the names' letter case, and without its list where that would be long."""
    shown = {name.lower(): repr(name)[1:-1] for name in names}
    hint = suggest(word, shown).rpartition("Choose from: ")[0]
    nearest = hint.removeprefix("Did you mean '").removesuffix("'? ")
    hint = f"Did you mean '{shown[nearest]}'? " if hint and nearest in shown else ""
    return f"{hint}Choose from: {listed(names, 30)}."


def summary(rows: int, columns: list[str], target: str | None, position: int | None) -> list[str]:
    """The notes on what was kept. Too little to learn from is an error."""
    if not columns:
        raise ValueError("There is no numeric column" + (" besides the target." if target else "."))
    if rows < 2:
        raise ValueError(
            f"There {'is only one' if rows else 'is no'} complete row, and at least two are needed."
        )
    notes = [f"Read {counted(rows, 'row')} and {counted(len(columns), 'numeric column')}: {listed(columns)}."]
    if target is not None:
        notes.append(f"The target is {quoted(target)}, at position {position}.")
    return notes


def require_memory(needed: float) -> None:
    """Refuse a reading that needs more bytes than are free."""
    free = available_memory()
    if needed > free:
        raise ValueError(
            f"Reading it needs about {needed / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is free. "
            "Use fewer rows or columns, or save the numbers as an npy file, which is read piece by piece."
        )
