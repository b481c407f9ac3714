"""A rule on a problem, and the figures that are taken from its runs."""

import dataclasses
import functools
import math
import statistics
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algorithms.contract import Rule
from algorithms.registry import rules
from harness.best_found import best_values, measured_from
from harness.families.contract import Problem
from harness.measuring.measure import Checkpoints, measure
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.measuring.trial import import_requirements
from harness.results import Results
from harness.statistics.attainment import costs_to_target
from harness.statistics.means import expected_of
from harness.tracking.tables import tabulate

SEEDS = range(3)
"""The default. Few are needed, since every commit gets the same ones."""
ERROR_FLOOR = 1e-12
"""Errors below this are reported as this, since asv compares by ratios and rounding would raise alarms."""
MEMORY_FLOOR = 1 << 16
"""The same in bytes for memory, where a few more Python objects would otherwise be a large ratio."""

_TIMED_SHARE = 0.25  # of the budget: before any optimiser stops at a point that rounding decides
_SEGMENTS = 10  # of the timed run: enough that an interruption seldom hits the same one in most repeats
_TIMING_SECONDS = 0.08  # for one sample: a short run is repeated in about ten layouts
_PADDING_BLOCKS, _PAGE_BYTES = 1000, 4096  # made before each repeat: enough to fill the heap's gaps
_MEMORY_REPEATS = 3  # the least counts, since a cache may fill in the others
_NEGATIVE_TOLERANCE = 1e-9  # an error less negative than this is a zero that was rounded
_ERROR_DIGITS = 4  # asv's tables print every digit, and it flags no change under 10%


def has_defaults(entry: type[Rule] | type[Problem]) -> bool:
    """Whether a rule or problem can run with no parameters given."""
    return all(each.default is not dataclasses.MISSING for each in entry.parameters().values())


def is_built_in(entry: type) -> bool:
    """Whether a rule or problem comes with learnbench."""
    return entry.__module__.startswith(("algorithms.", "harness."))


class Workload:
    """A problem with its budget and seeds. Its data are made once, for all the rules."""

    def __init__(self, problem: Problem, epochs: float, seeds: Sequence[int] = SEEDS) -> None:
        self.problem, self.epochs, self.seeds = problem, epochs, seeds
        self._tasks: dict[int, Task] = {}

    def task(self, seed: int) -> Task:
        """The problem with its truth worked out."""
        seed = seed if self.problem.seeded else self.seeds[0]
        if seed not in self._tasks:
            task = self.problem.task(seed)
            task.prepare()
            self._tasks[seed] = task
        return self._tasks[seed]

    def run(self, rule: Rule, seed: int, epochs: float, checkpoints: Checkpoints = 1) -> Measurement:
        """One run, as the harness measures it."""
        import_requirements(rule)
        return measure(rule, self.task(seed), seed, epochs, checkpoints)

    def results(self, rule: Rule, runs: Sequence[Measurement]) -> Results:
        """The tables of a rule's runs, one for each seed."""
        by_seed = {seed: (self.task(seed), run) for seed, run in zip(self.seeds, runs, strict=True)}
        return tabulate(rule, self.problem, self.epochs, by_seed)

    @functools.cached_property
    def minimum(self) -> float:
        """The least main error. If unknown, the built-in rules' best, which a user's commit cannot move."""
        if self.task(self.seeds[0]).start_value is None:
            return 0.0
        built_in = [rule() for rule in rules.values() if is_built_in(rule) and not rule.baseline]
        results = [
            self.results(rule, [self.run(rule, seed, self.epochs) for seed in self.seeds])
            for rule in filter(self.problem.accepts, built_in)
        ]
        starts = np.array([self.task(seed).start_value for seed in self.seeds], float)
        return float(best_values(*results).get(self.problem.spec, starts.min()))


@dataclass(frozen=True)
class Case:
    """A rule on a workload. Every figure raises an error if the rule diverges."""

    rule: Rule
    workload: Workload

    def run(self, seed: int, epochs: float, checkpoints: Checkpoints = 1) -> Measurement:
        """One run that did not diverge."""
        measured = self.workload.run(self.rule, seed, epochs, checkpoints)
        if measured.row["status"] == "diverged":
            raise ArithmeticError(f"{self.rule.spec} diverged with seed {seed}. {measured.row['message']}")
        return measured

    def _timed_run(self) -> Measurement:
        epochs = max(_TIMED_SHARE * self.workload.epochs, min(self.workload.epochs, 1))
        segments = tuple(epochs * (i + 1) / _SEGMENTS for i in range(_SEGMENTS))
        return self.run(self.workload.seeds[0], epochs, segments)

    def seconds(self) -> float:
        """The time of the timed run, with each segment at its median over repeats in random memory layouts.

        Where a rule's arrays lie can change its time by a fifth, and a process would put them in the same
        place at every repeat. An interruption seldom hits the same short segment in most repeats.
        """
        rng, padding = np.random.default_rng(), list[np.ndarray]()
        repeats: list[np.ndarray] = []
        deadline = time.perf_counter() + _TIMING_SECONDS
        while not repeats or time.perf_counter() < deadline:
            sizes = rng.integers(1, _PAGE_BYTES, _PADDING_BLOCKS)
            padding += [np.empty(size, np.uint8) for size in sizes][::2]  # the others leave random gaps
            repeats.append(np.diff(self._timed_run().curve("seconds"), prepend=0))
        return float(sum(map(np.median, zip(*repeats, strict=False))))

    def flops(self) -> float:
        """The flops of the timed run, or NaN for a rule that counts none."""
        return self._timed_run().row["flops"]

    def peak_bytes(self) -> int:
        """The most that Python, NumPy and Numba hold during the timed run, beyond what they held before."""
        self._timed_run()  # so that imports, compilation and the data are left out
        return max(min(self._traced_peak() for _ in range(_MEMORY_REPEATS)), MEMORY_FLOOR)

    def _traced_peak(self) -> int:
        tracemalloc.start()
        try:
            self._timed_run()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def error(self, column: str) -> float:
        """The geometric mean of a final error over the seeds; NaN for a secondary one that has no ratio."""
        workload = self.workload
        rows = [self.run(seed, workload.epochs).row for seed in workload.seeds]
        errors, floor = np.array([row[column] for row in rows], float), ERROR_FLOOR
        is_main = np.array_equal(errors, [row["error"] for row in rows], equal_nan=True)
        if is_main and workload.minimum:
            errors = np.maximum(errors - workload.minimum, 0)
            floor *= max(abs(workload.minimum), 1)
        is_negative = (errors < -_NEGATIVE_TOLERANCE).any()
        if not is_main and (np.isnan(errors).all() or is_negative):
            return math.nan
        if not np.isfinite(errors).all():
            raise ArithmeticError(f"{self.rule.spec} ended with a {column} that is not finite.")
        if is_negative:
            raise ValueError(f"The {column} is negative, and asv compares by ratios. Make its least value 0.")
        mean = statistics.geometric_mean(np.maximum(errors, floor))
        return float(f"{mean:.{_ERROR_DIGITS}g}")

    def cost_to_target(self, cost: str) -> float:
        """The expected samples or flops, as a report gives them. Flops are NaN for a rule that counts none.

        Where no seed reaches the target a report has infinity, which asv cannot plot, so this gives the
        charge for the misses.
        """
        workload = self.workload
        runs = [self.run(seed, workload.epochs, checkpoints=None) for seed in workload.seeds]
        results = measured_from(workload.results(self.rule, runs), {workload.problem.spec: workload.minimum})
        expected = expected_of(costs_to_target(results), ["measure", "algorithm"]).set_index("measure")
        if cost not in expected.index:
            return math.nan
        found = expected.loc[cost]
        return float(found.expected) if found.reached else math.exp(found["mean"])
