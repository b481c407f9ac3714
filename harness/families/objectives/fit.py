"""Minimising a user's function, in this process."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from algorithms.networks.per_weight import PerWeight
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.objective import Function, Objective
from algorithms.optimisers.residuals import ResidualFunction, too_large
from algorithms.parameters import Parameter, checked
from harness.columns import MOST_EPOCHS
from harness.families.convergence import diagnose_function, judged
from harness.families.fitting import Fit, finite_array, learn, one_rule
from harness.families.objectives.problem import ObjectiveProblem
from harness.families.objectives.task import ObjectiveTask

_EVALUATIONS = int(ObjectiveProblem.epochs)


@dataclass(frozen=True, eq=False)
class ObjectiveFit(Fit):
    """`weights` is the point reached, `loss` the value there, and `samples` the evaluations."""

    loss: float


def minimize(
    algorithm: str | Rule, function: Function, start: Any, evaluations: int = _EVALUATIONS
) -> ObjectiveFit:
    """Run a batch optimiser or a per-weight rule on `function(w) -> (value, gradient)`, plain or `@njit`."""
    rule, start, evaluations = _checked(algorithm, function, start, evaluations)
    if isinstance(rule, LeastSquares):
        raise ValueError(f"{rule.name} needs residuals. Use harness.least_squares, or choose scg or lbfgs.")
    return _fit(rule, Objective.of(function, len(start)), start, evaluations, "gradient")


def least_squares(
    algorithm: str | Rule, function: ResidualFunction, start: Any, evaluations: int = _EVALUATIONS
) -> ObjectiveFit:
    """Minimise ½‖r‖² for `function(w) -> (residuals, jacobian)`, with `lm` or any batch optimiser."""
    rule, start, evaluations = _checked(algorithm, function, start, evaluations)
    if isinstance(rule, LeastSquares) and (reason := too_large(len(start))):
        raise ValueError(reason)
    with np.errstate(all="ignore"):
        objective = Objective.of_residuals(function, start)
    return _fit(rule, objective, start, evaluations, "Jacobian")


def _checked(algorithm: str | Rule, function: Any, start: Any, evaluations: int) -> tuple[Rule, Array, int]:
    rule = one_rule(algorithm)
    if not isinstance(rule, Optimiser | PerWeight):
        raise ValueError(f"{rule.name} learns from samples. Choose a batch optimiser, or a per-weight rule.")
    if not callable(function):
        raise ValueError(f"function must be a function of w, not {type(function).__name__}.")
    if not np.size(start):
        raise ValueError("start has no variables.")
    evaluations = checked("evaluations", evaluations, int, Parameter(None, least=1, most=MOST_EPOCHS))
    return rule, finite_array(start, "start", (np.size(start),)), evaluations


def _fit(rule: Rule, objective: Objective, start: Array, evaluations: int, derivative: str) -> ObjectiveFit:
    with np.errstate(all="ignore"):
        task = ObjectiveTask(objective, start)
    basics, loss = learn(rule, task, evaluations, 0, None)
    advice = "try another start"
    if not isinstance(rule, LeastSquares):
        advice += ", another optimiser, or for a sum of squares harness.least_squares with lm"
    diagnosis = diagnose_function(objective, start, basics.weights, derivative)
    basics = judged(basics, diagnosis, evaluations - basics.samples, "evaluations", advice)
    return ObjectiveFit(**vars(basics), loss=loss)
