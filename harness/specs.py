"""Specs: `name` or `name[key=value,…]`, where a list of values makes a grid."""

import ast
import itertools
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from algorithms.parameters import CONSTANTS, WORD

if TYPE_CHECKING:
    from algorithms.parameters import Configurable
    from algorithms.registry import Registry

Entry = TypeVar("Entry", bound="Configurable")

MAX_GRID = 10_000
_QUOTED_OR_WORD = re.compile(
    rf"""(['"])(?:\\.|(?!\1)[^\\])*\1|(?<![\w.])(?P<word>(?>{WORD.pattern}))(?!\s*=|['"])"""
)


def parse(spec: str) -> tuple[str, dict[str, Any]]:
    """A spec's name and values. Lists stay lists, and bare words are text."""
    name, bracket, rest = spec.strip().partition("[")
    if not bracket:
        return name, {}
    try:
        arguments = _QUOTED_OR_WORD.sub(_as_literal, rest.removesuffix("]"))
        call = ast.parse(f"_({arguments})", mode="eval").body
        if not rest.endswith("]") or not isinstance(call, ast.Call) or call.args:
            raise ValueError
        values = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords if keyword.arg}
        if len(values) < len(call.keywords) or not isinstance(call.func, ast.Name):
            raise ValueError
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise ValueError(
            f"Cannot read the spec '{spec}'. Write name[key=value,key=value] with each key once, "
            "as in sanger[rate=0.01], spiked[n=[64,256]] or sine[hidden=(8,8)]."
        ) from None
    return name.strip(), values


def _as_literal(found: re.Match[str]) -> str:
    return repr(CONSTANTS.get(word.lower(), word)) if (word := found["word"]) else found[0]


def expand(specs: "str | Entry | Iterable[str | Entry]", registry: "Registry[Entry]") -> list[Entry]:
    """All that the specs name, in order, each once. An instance stands for itself."""
    found: dict[str, Entry] = {}
    for spec in specs if isinstance(specs, Iterable) and not isinstance(specs, str) else [specs]:
        if isinstance(spec, str):
            entries = _grid(spec, registry)
        elif isinstance(spec, registry.base):
            entries = [spec]
        else:
            raise ValueError(f"Name each {registry.noun} by a spec, as text, not by {spec!r}.")
        for entry in entries:
            earlier = found.setdefault(entry.spec, entry)
            if earlier is not entry and not type(earlier) is type(entry) is registry.get(entry.name):
                raise ValueError(
                    f"Two {registry.noun}s are both called '{entry.spec}'. Give each its own name."
                )
    return list(found.values())


def _grid(spec: str, registry: "Registry[Entry]") -> list[Entry]:
    name, values = parse(spec)
    cls = registry.find(name)
    axes = [value if isinstance(value, list) else [value] for value in values.values()]
    size = math.prod(map(len, axes))
    if not 1 <= size <= MAX_GRID:
        raise ValueError(f"The grid of {name} has {size:,} points, and must have from 1 to {MAX_GRID:,}.")
    return [cls.configure(dict(zip(values, point, strict=True))) for point in itertools.product(*axes)]
