"""A function to be minimised."""

import math
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from algorithms.networks.per_weight import PerWeight
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.objective import Function, Objective
from algorithms.optimisers.residuals import ResidualFunction, Residuals, checked_pair, too_large
from algorithms.parameters import param
from harness.families.contract import Problem
from harness.families.objectives.task import ObjectiveTask
from harness.measuring.task import Task, random
from harness.targets import target_for_gap

_SAME_VALUE = 1e-6
"""The share by which two ways of computing one function may differ, even in float32."""


class ObjectiveProblem(Problem):
    """Minimise a function, with a batch optimiser or a per-weight rule. An epoch is one evaluation."""

    family = "objective"
    epochs = 2000
    minimum: ClassVar[float | None] = 0.0
    """The least value, from which `loss` is measured, or None if it is not known."""

    target: float | None = param(  # type: ignore[assignment]
        None, "the error at which a run has converged; by default 1e-10 of the starting gap", least=0
    )

    def start(self, rng: np.random.Generator) -> Any:
        """The starting point, a vector."""
        raise NotImplementedError

    def objective(self) -> Function:
        """A function, plain or `@njit`, from a point to the value and gradient there."""
        raise NotImplementedError

    def residuals(self) -> ResidualFunction:
        """For a value that is ½‖r‖², a function from a point to r and its Jacobian. It may stand alone."""
        raise NotImplementedError

    def flops(self) -> float | None:
        """The flops of one call of the objective, where they are known."""
        return None

    def residual_flops(self) -> float | None:
        """The flops of one call of the residuals, where they are known."""
        return None

    def starting_gap(self, task: ObjectiveTask) -> float:
        """What the default target is a share of. It is the first seed's, so that all have one target."""
        return task.loss(self._start_from(random(0, "data")))

    def accepts(self, rule: Rule) -> bool:
        return isinstance(rule, Optimiser | PerWeight) and not self.refusal(rule)

    def refusal(self, rule: Rule) -> str:
        if not isinstance(rule, LeastSquares):
            return ""
        if not self._defines("residuals"):
            return "The problem defines no residuals, which a least-squares rule needs."
        return too_large(len(self._start_from(random(0, "data"))))

    def idle_parameters(self, rule: Rule) -> set[str]:
        return {"batch_size"} if isinstance(rule, PerWeight) else set()

    def task(self, seed: int) -> Task:
        task: Any = super().task(seed)
        if self.minimum is None:
            task.start_value = task.loss(task.initial(seed))
            task.target = math.nan if self.target is None else self.target
        elif self.target is None:
            task.target = target_for_gap(self.starting_gap(task), self.minimum)
        return task

    def build(self, rng: np.random.Generator) -> Task:
        start = self._start_from(rng)
        return ObjectiveTask(self._objective_from(start), start, self.minimum)

    def _start_from(self, rng: np.random.Generator) -> Array:
        return np.array(self.start(rng), np.float64).ravel()

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(ObjectiveProblem, method)

    def _objective_from(self, start: Array) -> Objective:
        size = len(start)
        if not self._defines("objective"):
            if not self._defines("residuals"):
                raise ValueError(f"{self.name} must define the method objective or the method residuals.")
            return Objective.of_residuals(self.residuals(), start, self.residual_flops())
        objective = Objective.of(self.objective(), size, self.flops())
        if self._defines("residuals") and not too_large(size):
            function = self.residuals()
            r, value = checked_pair(function(start.copy()), size)[0], objective.survey([start], False)[0][0]
            if math.isfinite(value) and not math.isclose(r @ r / 2, value, rel_tol=_SAME_VALUE):
                raise ValueError(
                    f"At the start of {self.name}, the objective is {value:g} but ½‖r‖² is {r @ r / 2:g}. "
                    "They must be the same function."
                )
            objective.residuals = Residuals.of(function, len(r), size, self.residual_flops())
        return objective
