"""What each rule is run on, and the figures that are taken from its runs."""

import functools
import math
import statistics
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np

from algorithms.contract import Rule
from harness.families.contract import problems
from harness.measuring.measure import Checkpoints, budget_of, measure
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.measuring.trial import import_requirements
from harness.specs import expand

SIZES = ["small", "medium", "large"]
PROBLEMS = {  # a spec and a budget in epochs. The teacher's noise keeps final losses clear of rounding.
    "pca": {
        "small": ("spiked[n=16,components=4,samples=1000,noise=1,target=1e-3]", 50),
        "medium": ("spiked[n=64,components=8,samples=1000,noise=1,target=1e-3]", 80),
        "large": ("spiked[n=256,components=12,samples=1000,noise=1,target=1e-3]", 100),
    },
    "network": {
        "small": ("teacher[n=4,hidden=2,samples=500,noise=0.03,target=0.01]", 300),
        "medium": ("teacher[n=16,hidden=4,samples=1000,noise=0.03,target=0.02]", 200),
        "large": ("teacher[n=64,hidden=16,samples=2000,noise=0.03,target=0.02]", 100),
    },
}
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


@functools.cache
def task_of(family: str, size: str, seed: int) -> Task:
    """One of the tracked problems, with its truth worked out."""
    (problem,) = expand(PROBLEMS[family][size][0], problems)
    task = problem.task(seed)
    task.prepare()
    return task


def _readable(figure: float) -> float:
    return float(f"{figure:.4g}")


@dataclass(frozen=True)
class Case:
    """A rule at one size. Every figure raises an error if the rule diverges."""

    rule: Rule
    size: str

    @property
    def epochs(self) -> float:
        """The budget. Library PCA needs one pass, and more would only time the library for longer."""
        is_library_pca = self.rule.baseline and self.rule.family == "pca"
        return 1 if is_library_pca else PROBLEMS[self.rule.family][self.size][1]

    def run(self, seed: int, epochs: float, checkpoints: Checkpoints = 1) -> Measurement:
        """One run, as the harness measures it."""
        import_requirements(self.rule)
        measured = measure(self.rule, task_of(self.rule.family, self.size, seed), seed, epochs, checkpoints)
        if measured.row["status"] == "diverged":
            raise ArithmeticError(f"{self.rule.spec} diverged with seed {seed}. {measured.row['message']}")
        return measured

    def _timed_run(self) -> Measurement:
        epochs = max(_TIMED_SHARE * self.epochs, 1)
        return self.run(0, epochs, tuple(epochs * (i + 1) / _STRETCHES for i in range(_STRETCHES)))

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
        tracemalloc.start()
        try:
            self._timed_run()
            return max(tracemalloc.get_traced_memory()[1], LEAST_BYTES)
        finally:
            tracemalloc.stop()

    def error(self, column: str) -> float:
        """The geometric mean of a final error over the seeds."""
        errors = [self.run(seed, self.epochs).row[column] for seed in SEEDS]
        if not all(map(math.isfinite, errors)):
            raise ArithmeticError(f"{self.rule.spec} ended with a {column} that is not finite.")
        return _readable(statistics.geometric_mean(max(error, ROUNDING) for error in errors))

    def cost_to_target(self, cost: str) -> float:
        """The mean samples or flops that reach the target. Flops are NaN for a rule that counts none."""
        costs = []
        for seed in SEEDS:
            row = self.run(seed, self.epochs, _CHECKPOINTS).row
            if row["status"] == "converged":
                costs.append(row[f"{cost}_to_target"])
            else:
                budget = budget_of(self.epochs, task_of(self.rule.family, self.size, seed).rows)
                costs.append(MISS * row[cost] * max(budget / max(row["samples"], 1), 1))
        return _readable(statistics.fmean(costs))
