"""A function to be minimised."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from harness.families.contract import Problem, target_error
from harness.families.objectives.task import ObjectiveTask
from harness.measuring.task import Task


class ObjectiveProblem(Problem):
    """Minimise a differentiable function, with any batch optimiser. An epoch is one evaluation."""

    family = "objective"
    epochs = 2000
    minimum: ClassVar[float] = 0.0
    """The least value, from which `loss` is measured."""

    target: float = target_error(1e-8)

    def start(self, rng: np.random.Generator) -> Any:
        """The starting point, a vector."""
        raise NotImplementedError

    def objective(self) -> Callable[[Array], tuple[float, Array]]:
        """A function, plain or `@njit`, from a point to the value and gradient there."""
        raise NotImplementedError

    def flops(self) -> float | None:
        """The flops of one evaluation, where they are known."""
        return None

    def accepts(self, rule: Rule) -> bool:
        return isinstance(rule, Optimiser)

    def build(self, rng: np.random.Generator) -> Task:
        start = np.array(self.start(rng), np.float64).ravel()
        return ObjectiveTask(self.objective(), start, self.minimum, self.flops())
