"""A run's error columns: its family's, and the measures of the problem's own."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from harness.measuring.returned import as_number
from harness.measuring.task import Scores, Task


def score(task: Task, weights: Array, samples: Array, rule: Rule, seed: int) -> Scores:
    """The task's scores with the main error first, then the problem's measures of each of the weights."""
    scores = task.score(weights, samples, rule, seed)
    if task.main_error:
        if task.main_error not in scores.errors:
            found = ", ".join(scores.errors)
            raise ValueError(f"The task scores {found}, but not its family's error, {task.main_error}.")
        scores.errors = {task.main_error: scores.errors[task.main_error], **scores.errors}
    if task.measures:
        taken = task.reserved.union(scores.errors, task.sizes)
        rows = [
            _checked(task.measures(task.learned(each.copy(), spent, rule)), taken)
            for each, spent in zip(weights, samples, strict=True)
        ]
        for row in rows:
            check_same_names(rows[0], row)
        scores.errors |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return scores


def check_same_names(first: Mapping[str, Any], later: Mapping[str, Any]) -> None:
    """Refuse a measure that only some checkpoints have."""
    for name in sorted(first.keys() ^ later.keys()):
        raise ValueError(f"The measure '{name}' is given at only some checkpoints. Give NaN at the others.")


def _checked(measures: Any, taken: frozenset[str]) -> dict[str, float]:
    if not isinstance(measures, Mapping):
        raise ValueError(f"measures must return a dict of numbers by name, not {type(measures).__name__}.")
    for name, value in measures.items():
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise ValueError(f"A measure's name must be a line of text, not {name!r}.")
        if name in taken:
            raise ValueError(f"'{name}' is already a column of the results. Give the measure another name.")
        if as_number(value) is None:
            shape = getattr(value, "shape", ())
            found = f"an array of shape {shape}" if math.prod(shape) != 1 else repr(value)[:60]
            raise ValueError(f"The measure '{name}' must be one real number, not {found}.")
    return {name: float(np.ravel(value)[0]) for name, value in measures.items()}
