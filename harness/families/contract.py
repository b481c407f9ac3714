"""What a problem is: typed parameters, and data or an objective made from a seed."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Rule
from algorithms.parameters import Configurable, format_values, param
from algorithms.registry import Registry
from harness.columns import RESERVED
from harness.families import family as families
from harness.measuring.returned import declared
from harness.measuring.sparse import ENTRY_BYTES
from harness.measuring.task import Task, random


def target_error(default: float) -> Any:
    """Declare a problem's target."""
    return param(default, "the error at which a run has converged", least=0)


class Problem(Configurable):
    """What all problems share. Subclass a family's base, or this to start a new family."""

    family: ClassVar[str]
    """The family's name. A class that starts a family assigns the `Family` itself."""
    _own_family: ClassVar[families.Family | None] = None
    """A user's family travels to workers with the class, as they may have no file that declares it."""
    epochs: ClassVar[float] = 100
    """The budget where none is given."""
    seeded: ClassVar[bool] = True
    """False where every seed gets the same data, which are then prepared once."""
    version: ClassVar[int] = 1
    """Raise it when a built-in problem's data change, so that its stored runs are set apart from new ones.

    A user's problem needs none, since the data that it makes are observed.
    """
    extra_errors: ClassVar[tuple[str, ...]] = ()
    """The columns that its task scores beyond its family's."""
    ranked_by: ClassVar[str] = ""
    """The measure by whose final value rules are ranked by default; with none, costs to target decide."""

    target: float = target_error(1e-3)

    def __init_subclass__(cls) -> None:
        if isinstance(family := vars(cls).get("family"), families.Family):
            families.add(family)
            cls.family, cls._own_family = family.name, family
        elif family:
            cls._own_family = families.added.get(family)
        super().__init_subclass__()

    @classmethod
    def declared_family(cls) -> families.Family:
        """The `Family` that `family` names."""
        return cls._own_family or families.find(cls.family)

    def measures(self, fit: Any) -> Mapping[str, float]:
        """Numbers of your own about what has been learned, recorded at each checkpoint. Lower is better."""
        return {}

    @property
    def has_measures(self) -> bool:
        """Whether the problem defines `measures`."""
        return type(self).measures is not Problem.measures

    @property
    def truth_moves(self) -> bool:
        """Whether what is to be learned changes during a run."""
        return False

    def shape(self) -> tuple[int, int] | None:
        """Rows and columns, where they are known without making the data, for checks before a sweep."""
        return None

    def nonzeros(self) -> int | None:
        """The stored entries of sparse data, for the same checks; None for dense data."""
        return None

    def memory(self) -> float:
        """Roughly the bytes that a run needs."""
        return 0

    def accepts(self, rule: Rule) -> bool:
        """Whether the rule can be run on this problem."""
        return rule.family == self.family and not self.refusal(rule)

    def refusal(self, rule: Rule) -> str:
        """Why a rule of the right family cannot be run here, if it cannot."""
        return ""

    def idle_parameters(self, rule: Rule) -> set[str]:
        """The rule's parameters that do nothing on this problem, and so are not tuned."""
        return set()

    def for_tuning(self, by: str | None) -> "Problem":
        """The problem on which to tune by that measure, without seeing what will be tested on."""
        return self

    def task(self, seed: int) -> Task:
        """The problem, ready to be learned."""
        task = self.build(random(seed if self.seeded else 0, "data"))
        task.target = self.target
        family = self.declared_family()
        task.main_error = family.error
        task.reserved = RESERVED.union(*(each.errors for each in (family, *families.built_in().values())))
        task.measures = self.measures if self.has_measures else None
        return task

    def build(self, rng: np.random.Generator) -> Task:
        raise NotImplementedError

    def _data_bytes(self) -> float:
        """Of the data as made, and a working copy."""
        rows, n = self.shape() or (0, 0)
        entries = self.nonzeros()
        return 16 * rows + (16 * rows * n if entries is None else 2 * ENTRY_BYTES * entries)


def cell_details(problem: Problem, rule: Rule) -> dict[str, Any]:
    """What is stored once for all of a rule's runs on a problem: columns, and the family's `description`."""
    family = problem.declared_family()
    shared = {"family": family.name, "target": problem.target, "description": family.to_json()}
    shared["ranked_by"] = problem.ranked_by
    with contextlib.suppress(Exception):  # the rule's runs will fail, and say why
        for column, entry in (("problem_defaults", problem), ("algorithm_defaults", rule)):
            shared[column] = format_values(entry.parameters_at_default())
        shared |= declared(rule) | dict(family.rule_columns(rule) if family.rule_columns else {})
    return shared


problems = Registry(
    "problem",
    Problem,
    tuple(f"{package}.catalogue" for package in families.PACKAGES),
    "learnbench.problems",
)
register = problems.register
