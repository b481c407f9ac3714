"""A family of problems: all that the rest of the harness would otherwise have to branch on."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.description import Description

if TYPE_CHECKING:
    from algorithms.contract import Rule

PACKAGES = tuple(f"harness.families.{name}" for name in ("pca", "networks", "objectives"))
"""Each has a module `family` that declares `FAMILY`, and a `catalogue` of problems."""


@dataclass(frozen=True)
class Checks:
    """The small problems on which `learnbench check` tries a rule."""

    easy: Sequence[Any]
    """Problems that any sound rule learns."""
    sized: Sequence[Any] = ()
    """Problems whose sizes differ enough to show a wrong term in a count of flops; by default `easy`."""
    epochs: float = 100
    """A generous budget for an easy problem."""
    learned: float = 0.1
    """An error that no rule reaches by chance on an easy problem."""
    remark: Callable[[Mapping[str, Any]], str] = lambda row: ""
    """What is worth a note in the row of a run that learned, if anything."""


@dataclass(frozen=True, kw_only=True)
class Family(Description):
    """A family's description, and the code that goes with it."""

    checks: Callable[[Rule], Checks] | None = None
    """By default, rules are checked on the family's first registered problem."""
    fit: Callable[..., Any] | None = None
    """What `harness.fit` calls, as `fit(rule, X, **options)`, or with y after X if `needs_y`."""
    needs_y: bool = False
    rule_columns: Callable[[Rule], Mapping[str, Any]] | None = None
    """Columns of `runs` that depend on the rule alone."""
    template: str = ""
    """The source that `learnbench new` writes, with `$name` for the rule's name."""
    rivals: str = ""
    """Options of `learnbench run` that give a new rule something to be compared with."""


added: dict[str, Family] = {}
"""Users' families, by name."""


@functools.cache
def built_in() -> dict[str, Family]:
    """The built-in families, by name."""
    found = (importlib.import_module(f"{package}.family").FAMILY for package in PACKAGES)
    return {family.name: family for family in found}


def add(family: Family) -> None:
    """Make a user's family known, in place of an earlier one of that name."""
    if family.name in built_in():
        raise ValueError(f"The family name '{family.name}' is already taken. Choose another.")
    added[family.name] = family


def families() -> dict[str, Family]:
    """All the families that this process knows, by name."""
    return built_in() | added


def find(name: str) -> Family:
    """The family of that name, or a ValueError."""
    from algorithms.parameters import suggest  # which loads Numba

    if name not in (known := families()):
        raise ValueError(f"There is no family '{name}'. {suggest(str(name), known)}")
    return known[name]


def described(names: Iterable[str], stored: Mapping[str, Description]) -> dict[str, Description]:
    """Each name's description as stored with some results, or else the built-in one, or else a bare one."""
    return {
        name: stored.get(name) or built_in().get(name) or Description(name=name, error="error")
        for name in dict.fromkeys(names)
    }
