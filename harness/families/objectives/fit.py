"""Minimising a user's function, in this process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from algorithms.parameters import Parameter, checked
from harness.families.fitting import Fit, finite_array, learn, one_rule
from harness.families.objectives.problem import ObjectiveProblem
from harness.families.objectives.task import ObjectiveTask


@dataclass(frozen=True, eq=False)
class ObjectiveFit(Fit):
    """`weights` is the point reached, `loss` the value there, and `samples` the evaluations."""

    loss: float


def minimize(
    algorithm: str | Rule,
    function: Callable[[Array], tuple[float, Array]],
    start: Any,
    evaluations: int = int(ObjectiveProblem.epochs),
) -> ObjectiveFit:
    """Run a batch optimiser on `function(w) -> (value, gradient)`, plain or `@njit`."""
    rule = one_rule(algorithm)
    if not isinstance(rule, Optimiser):
        raise ValueError(f"{rule.name} learns from samples. Choose a batch optimiser, such as scg or lbfgs.")
    evaluations = checked("evaluations", evaluations, int, Parameter(None, least=1, most=10**9))
    with np.errstate(all="ignore"):
        task = ObjectiveTask(function, finite_array(start, "start", (np.size(start),)))
    basics, loss = learn(rule, task, evaluations, 0, None)
    return ObjectiveFit(**vars(basics), loss=loss)
