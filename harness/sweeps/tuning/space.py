"""Choosing a rule's trials from the search space that it declares."""

import dataclasses
import itertools
import math
import typing
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from algorithms.contract import Rule
from algorithms.parameters import checked
from algorithms.registry import rules as registry
from harness import specs
from harness.arguments import is_several
from harness.families.contract import Problem

TRIALS = 16
MAX_TRIALS = 1000
TUNING_SEEDS = 3
_MOST_POINTS = 100_000
"""Of a grid of choices that are listed before trials are drawn from them."""

Space = dict[str, tuple[float, float] | list[Any]]


def search_space(rule: Rule, kept: Collection[str] = ()) -> Space:
    """The ranges and choices that a rule declares, but for parameters that are changed or to be kept."""
    fixed = _changed(rule).union(kept)
    return {name: where for name, where in rule.search_space().items() if name not in fixed}


def search_spaces(
    algorithms: Any, rules: list[Rule], ranges: Mapping[str, Any], problems: Collection[Problem] = ()
) -> dict[str, Space]:
    """Where to look for each of the rules that `algorithms` names, by its spec.

    A key of `ranges` is a parameter, or a rule's name and a parameter, as in adam.rate.
    """
    given, unused, spaces = _given_keys(algorithms), set(ranges), {}
    for rule in rules:
        kept, own = given.get(rule.spec, set()), {}
        for name in sorted(rule.parameters().keys() - kept - _changed(rule)):
            for key in filter(ranges.__contains__, (name, f"{rule.name}.{name}")):
                own[name] = _checked_range(rule, name, ranges[key])
                unused.discard(key)
        # What else is worth searching may depend on these: a rate replaces the adaptive schedule.
        example = dataclasses.replace(rule, **{name: where[0] for name, where in own.items()})
        idle = [problem.idle_parameters(rule) for problem in problems if problem.accepts(rule)]
        spaces[rule.spec] = search_space(example, kept | set.intersection(*idle or [set()])) | own
    for key in sorted(unused, key=str):
        raise ValueError(
            f"No rule has a parameter '{key}' that its spec leaves open, so it can take no range."
        )
    return spaces


def _changed(rule: Rule) -> set[str]:
    return {name for name, each in rule.parameters().items() if np.any(getattr(rule, name) != each.default)}


def _given_keys(algorithms: Any) -> dict[str, set[str]]:
    """By canonical spec, the keys that were typed, which it leaves out where they are defaults."""
    given: dict[str, set[str]] = {}
    for typed in algorithms if is_several(algorithms) else [algorithms]:
        for rule in specs.expand(typed, registry) if isinstance(typed, str) else ():
            if given.setdefault(rule.spec, keys := set(specs.parse(typed)[1])) != keys:
                raise ValueError(f"{rule.spec} is named twice, with other keys kept. Tune each on its own.")
    return given


def _checked_range(rule: Rule, name: str, where: Any) -> Any:
    if not ((isinstance(where, tuple) and len(where) == 2) or (isinstance(where, list) and where)):
        raise ValueError(f"The range of {name} must be (low, high) or a list of choices, not {where!r}.")
    kind, declared = typing.get_type_hints(type(rule))[name], rule.parameters()[name]
    values = [checked(f"{rule.name}: {name}", value, kind, declared) for value in where]
    return tuple(values) if isinstance(where, tuple) else values


def trials_of(rule: Rule, space: Space, count: int) -> list[Rule]:
    """The rule as given, then points of its space, to `count` in all unless the space has fewer.

    A range is covered from end to end, evenly on a log scale. Several parameters make a Latin hypercube.
    """
    if all(isinstance(where, list) for where in space.values()):
        plans: Any = [list(itertools.islice(itertools.product(*space.values()), _MOST_POINTS))]
        if len(plans[0]) >= count:
            np.random.default_rng(0).shuffle(plans[0])
    else:  # a point may repeat another or be refused, so finer grids make up the number
        plans = (_hypercube(rule, space, size) for size in range(count - 1, 3 * count))
    for points in plans:
        found = {rule.spec: rule}
        for point in points:
            try:
                trial = dataclasses.replace(rule, **dict(zip(space, point, strict=True)))
            except ValueError:  # it contradicts what the spec fixes
                continue
            found.setdefault(trial.spec, trial)
        if len(found) >= count:
            break
    return list(found.values())[:count]


def _hypercube(rule: Rule, space: Space, size: int) -> list[tuple[Any, ...]]:
    rng, kinds = np.random.default_rng(0), typing.get_type_hints(type(rule))
    axes: list[list[Any]] = []
    for name, where in space.items():
        if isinstance(where, list):
            values = [where[i % len(where)] for i in range(size)]
        elif not all(isinstance(end, int | float) for end in where) or not 0 < where[0] < where[1] < math.inf:
            raise ValueError(
                f"{rule.name}: the search range of {name} must have 0 < low < high, not {where}."
            )
        else:
            inner = [float(f"{value:.3g}") for value in np.geomspace(*where, size)[1:-1]]
            values = [where[0], *inner, where[1]][:size]
            if float not in (kinds[name], *typing.get_args(kinds[name])):
                values = list(map(round, values))
        axes.append([values[i] for i in rng.permutation(size)] if axes else values)
    return list(zip(*axes, strict=True))


def edges(best: Rule, space: Space) -> dict[str, str]:
    """The parameters whose values lie at the "lower" or "upper" end of a range, or of numeric choices."""
    found = {}
    for name, where in space.items():
        is_ordered = isinstance(where, tuple) or (
            len(where) > 2 and all(type(v) in (int, float) for v in where)
        )
        if is_ordered and getattr(best, name) in (min(where), max(where)):
            found[name] = "lower" if getattr(best, name) == min(where) else "upper"
    return found
