"""Specs: `name` or `name[key=value,…]`, where a list of values makes a grid."""

import ast
import contextlib
import functools
import itertools
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle
import numpy as np

from harness.arguments import is_several

if TYPE_CHECKING:
    from algorithms.parameters import Configurable
    from algorithms.registry import Registry

Entry = TypeVar("Entry", bound="Configurable")

MAX_GRID = 10_000
_CONSTANTS = {"true": True, "false": False, "none": None}
_QUOTED_OR_WORD = re.compile(
    r"""(['"])(?:\\.|(?!\1)[^\\])*\1|(?<![\w.])(?P<word>(?>[^\W\d]\w*(?:-\w+)*))(?!\s*=|['"])"""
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
    return repr(_CONSTANTS.get(word.lower(), word)) if (word := found["word"]) else found[0]


def unspecified(entry: "Configurable") -> dict[str, Any]:
    """What an instance holds that its spec does not say, and that could change its runs."""
    parameters, remarks = entry.parameters(), ("spec", *getattr(entry, "_remarks", ()))
    return {
        name: value
        for name, value in sorted(vars(entry).items())
        if name not in remarks
        and not (_is_literal(value) if name in parameters else _is_only_cached(entry, name))
    }


def _is_literal(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, str)


def _is_only_cached(entry: "Configurable", name: str) -> bool:
    """Whether an attribute is what its cached property would give anyway."""
    cached = getattr(type(entry), name, None)
    with contextlib.suppress(Exception):
        if isinstance(cached, functools.cached_property):
            return np.array_equal(cached.func(entry), vars(entry)[name])
    return False


def _are_alike(one: "Configurable", other: "Configurable") -> bool:
    with contextlib.suppress(Exception):
        held = (cloudpickle.dumps(unspecified(entry)) for entry in (one, other))
        return type(one) is type(other) and next(held) == next(held)
    return False


def expand(specs: "str | Entry | Iterable[str | Entry]", registry: "Registry[Entry]") -> list[Entry]:
    """All that the specs name, in order, each once. An instance stands for itself."""
    found: dict[str, Entry] = {}
    instances: set[str] = set()
    for spec in specs if is_several(specs) else [specs]:
        if isinstance(spec, str):
            entries = _grid(spec, registry)
        elif isinstance(spec, registry.base):
            entries = [spec]
            instances.add(spec.spec)
        else:
            raise ValueError(f"Name each {registry.noun} by a spec, as text, not by {spec!r}.")
        for entry in entries:
            earlier = found.setdefault(entry.spec, entry)
            if earlier is not entry and entry.spec in instances and not _are_alike(earlier, entry):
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
