"""What a problem is: typed parameters, and data or an objective made from a seed."""

from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Rule
from algorithms.parameters import Configurable, param
from algorithms.registry import Registry
from harness.measuring.task import Task, random


def target_error(default: float) -> Any:
    """Declare a problem's target."""
    return param(default, "the error at which a run has converged", least=0)


class Problem(Configurable):
    """What all problems share. Subclass `PCAProblem`, `NetworkProblem` or `ObjectiveProblem`."""

    family: ClassVar[str]
    epochs: ClassVar[float] = 100
    """The budget where none is given."""
    seeded: ClassVar[bool] = True
    """False where every seed gets the same data, which are then prepared once."""

    target: float = target_error(1e-3)

    def shape(self) -> tuple[int, int] | None:
        """Rows and columns, where they are known without making the data, for checks before a sweep."""
        return None

    def memory(self) -> float:
        """Roughly the bytes that a run needs."""
        return 0

    def accepts(self, rule: Rule) -> bool:
        """Whether the rule can be run on this problem."""
        return rule.family == self.family

    def task(self, seed: int) -> Task:
        """The problem, ready to be learned."""
        task = self.build(random(seed if self.seeded else 0, "data"))
        task.target = self.target
        return task

    def build(self, rng: np.random.Generator) -> Task:
        raise NotImplementedError

    def _data_bytes(self) -> float:
        """Of the data as made, and a working copy."""
        rows, n = self.shape() or (0, 0)
        return 8 * rows * (2 * n + 2)


problems = Registry(
    "problem",
    Problem,
    tuple(f"harness.families.{name}.catalogue" for name in ("pca", "networks", "objectives")),
    "learnbench.problems",
)
register = problems.register
