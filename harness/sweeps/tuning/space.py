"""Choosing a rule's trials from the search space that it declares."""

import dataclasses
import itertools
import math
import typing
from typing import Any

import numpy as np

from algorithms.contract import Rule

TRIALS = 16
MAX_TRIALS = 1000
TUNING_SEEDS = 3

Space = dict[str, tuple[float, float] | list[Any]]


def search_space(rule: Rule) -> Space:
    """The ranges and choices of the parameters that the rule's spec leaves at their defaults."""
    declared = rule.parameters()
    return {
        name: where
        for name, where in rule.search_space().items()
        if getattr(rule, name) == declared[name].default
    }


def trials_of(rule: Rule, count: int) -> list[Rule]:
    """The rule as given, then points of its space, to `count` in all unless the space has fewer.

    A range is covered from end to end, evenly on a log scale. Several parameters make a Latin hypercube.
    """
    space, found = search_space(rule), {rule.spec: rule}
    if all(isinstance(where, list) for where in space.values()):
        plans: Any = [list(itertools.islice(itertools.product(*space.values()), 100 * MAX_TRIALS))]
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
        elif not 0 < where[0] < where[1] < math.inf:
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
