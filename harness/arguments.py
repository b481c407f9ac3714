"""Checks of the arguments that several public functions share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeGuard


def is_several(value: Any) -> TypeGuard[Iterable[Any]]:
    """Whether an argument is a list of values or the like, and not one value."""
    is_one = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_one


def checked_at(at: object) -> str:
    """Where held-out measures are to be read, or a ValueError."""
    if not isinstance(at, str) or at not in ("best", "end"):
        raise ValueError(f"at must be 'best', for the best validation checkpoint, or 'end', not {at!r}.")
    return at


def checked_path(label: str, value: Any, kind: str) -> Path:
    """A path, with ~ expanded, or a ValueError that starts with `label`."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise ValueError(f"{label} must be the path of {kind}, not {value!r}.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for an unknown user)
