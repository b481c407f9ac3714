"""A rule on a problem, and the figures that are taken from its runs."""

import dataclasses
import functools
import math
import statistics
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING
from unittest import mock

import numpy as np

from algorithms.contract import Rule
from algorithms.registry import rules
from harness.measuring.measure import Checkpoints, budget_of, measure
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.measuring.trial import import_requirements

if TYPE_CHECKING:
    from harness.families.contract import Problem

SEEDS = range(3)
ROUNDING = 1e-12
"""Errors below this are reported as this, since asv compares by ratios."""
LEAST_BYTES = 1 << 16
"""The same for memory, where a few more Python objects would otherwise be a large ratio."""
MISS = 2
"""A run that misses its target is charged this many budgets. asv would pass over a NaN in silence."""

_TIMED_SHARE = 0.25  # of the budget: before any optimiser stops at a point that rounding decides
_STRETCHES = 10
_LEAST_REPEATS = 3
_LEAST_SECONDS = 0.03
_CHECKPOINTS = 150  # under 5% apart, so that a target reached two checkpoints later is no regression
_NEGATIVE = -1e-9  # by more than rounding
_NO_RETIMING = mock.patch(
    "harness.measuring.measure.retimer",
    SimpleNamespace(undisturbed=lambda attempt: (attempt(), False)),
    create=True,
)
"""On a busy machine `measure` keeps one attempt while it makes another, and that would count as memory.

Times here have their own repeats. It is a patch, not an argument, since older commits are measured too.
"""


def has_defaults(entry: "type[Rule] | type[Problem]") -> bool:
    """Whether a rule or problem can run with no parameters given."""
    return all(each.default is not dataclasses.MISSING for each in entry.parameters().values())


def is_built_in(entry: type) -> bool:
    """Whether a rule or problem comes with learnbench."""
    return entry.__module__.startswith(("algorithms.", "harness."))


class Workload:
    """A problem with its budget and seeds. Its data are made once, for all the rules."""

    def __init__(self, problem: "Problem", epochs: float, seeds: Sequence[int] = SEEDS) -> None:
        self.problem, self.epochs, self.seeds = problem, epochs, seeds
        self._tasks: dict[int, Task] = {}

    def task(self, seed: int) -> Task:
        """The problem with its truth worked out."""
        seed = seed if self.problem.seeded else self.seeds[0]
        if seed not in self._tasks:
            task = self.problem.task(seed)
            task.prepare()
            if self._lacks_minimum(task):
                task.target = self.least + self._target_above_least(task)
            self._tasks[seed] = task
        return self._tasks[seed]

    @staticmethod
    def _lacks_minimum(task: Task) -> bool:
        return getattr(task, "start_value", None) is not None

    @functools.cached_property
    def least(self) -> float:
        """The least main error. If unknown, the built-in rules' best, which a user's commit cannot move."""
        if not self._lacks_minimum(next(iter(self._tasks.values()), None) or self.problem.task(0)):
            return 0.0
        own = [rule() for rule in rules.values() if is_built_in(rule) and not rule.baseline]
        values = []
        for seed in self.seeds:
            task = self.problem.task(seed)
            runs = [measure(rule, task, seed, self.epochs, 1) for rule in filter(self.problem.accepts, own)]
            values += [task.start_value, *(run.row.get("error", math.inf) for run in runs)]
        return float(np.nanmin(np.array(values, float)))

    def _target_above_least(self, task: Task) -> float:
        from harness.targets import target_for_gap

        gap = (task.start_value or 0.0) - self.least
        return target_for_gap(gap, self.least) if math.isnan(task.target) else task.target


def _readable(figure: float) -> float:
    return float(f"{figure:.4g}")


@dataclass(frozen=True)
class Case:
    """A rule on a workload. Every figure raises an error if the rule diverges."""

    rule: Rule
    workload: Workload

    def run(self, seed: int, epochs: float, checkpoints: Checkpoints = 1) -> Measurement:
        """One run, as the harness measures it."""
        import_requirements(self.rule)
        with _NO_RETIMING:
            measured = measure(self.rule, self.workload.task(seed), seed, epochs, checkpoints)
        if measured.row["status"] == "diverged":
            raise ArithmeticError(f"{self.rule.spec} diverged with seed {seed}. {measured.row['message']}")
        return measured

    def _timed_run(self) -> Measurement:
        epochs = max(_TIMED_SHARE * self.workload.epochs, min(self.workload.epochs, 1))
        stretches = tuple(epochs * (i + 1) / _STRETCHES for i in range(_STRETCHES))
        return self.run(self.workload.seeds[0], epochs, stretches)

    def seconds(self) -> float:
        """The time of the timed run, with each stretch of it at its fastest over several repeats.

        Other processes only ever add time, and seldom to the same short stretch in every repeat.
        """
        repeats: list[np.ndarray] = []
        deadline = time.perf_counter() + _LEAST_SECONDS
        while len(repeats) < _LEAST_REPEATS or time.perf_counter() < deadline:
            repeats.append(np.diff(self._timed_run().curve("seconds"), prepend=0))
        return float(sum(map(min, zip(*repeats, strict=False))))

    def flops(self) -> float:
        """The flops of the timed run, or NaN for a rule that counts none."""
        return self._timed_run().row["flops"]

    def peak_bytes(self) -> int:
        """The most that Python, NumPy and Numba hold during the timed run, beyond what they held before."""
        self._timed_run()  # so that imports, compilation and the data are left out
        return max(min(self._traced_peak() for _ in range(_LEAST_REPEATS)), LEAST_BYTES)

    def _traced_peak(self) -> int:
        tracemalloc.start()
        try:
            self._timed_run()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def error(self, column: str) -> float:
        """The geometric mean of a final error over the seeds; NaN for a lesser one that has no ratio."""
        workload = self.workload
        rows = [self.run(seed, workload.epochs).row for seed in workload.seeds]
        errors, floor = np.array([row[column] for row in rows], float), ROUNDING
        is_main = np.array_equal(errors, [row["error"] for row in rows], equal_nan=True)
        if is_main and workload.least:
            errors, floor = np.maximum(errors - workload.least, 0), floor * max(abs(workload.least), 1)
        if not is_main and (np.isnan(errors).all() or (errors < _NEGATIVE).any()):
            return math.nan
        if not np.isfinite(errors).all():
            raise ArithmeticError(f"{self.rule.spec} ended with a {column} that is not finite.")
        if (errors < _NEGATIVE).any():
            raise ValueError(f"The {column} is negative, and asv compares by ratios. Make its least value 0.")
        return _readable(statistics.geometric_mean(np.maximum(errors, floor)))

    def cost_to_target(self, cost: str) -> float:
        """The mean samples or flops that reach the target. Flops are NaN for a rule that counts none."""
        costs = []
        for seed in self.workload.seeds:
            row = self.run(seed, self.workload.epochs, _CHECKPOINTS).row
            if math.isnan(spent := row[f"{cost}_to_target"]):
                budget = budget_of(self.workload.epochs, self.workload.task(seed).rows)
                spent = MISS * row[cost] * max(budget / max(row["samples"], 1), 1)
            costs.append(spent)
        return _readable(statistics.fmean(costs))
