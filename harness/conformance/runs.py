"""Short runs of a rule, fed in ways that a sound rule cannot tell apart."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms.contract import Array, CodePath, Optimiser, Rule
from harness.measuring.feed import Piece, Source
from harness.measuring.task import Task
from harness.measuring.trial import begin, import_requirements, owns_loop, step_of

WHOLE = (10**9,)
RAGGED = (1, 2, 7, 1, 3, 30, 5)
"""The lengths of successive calls of `advance`, in samples or in evaluations."""


@dataclass
class Run:
    """How a short run ended."""

    weights: Array
    compiled: bool = False
    written: set[str] = field(default_factory=set)
    """The inputs that the rule changed."""

    def gap(self, other: "Run") -> float:
        """The relative difference between two runs' weights, or 0 if rounding explains it."""
        if np.array_equal(self.weights, other.weights, equal_nan=True):
            return 0.0
        with np.errstate(all="ignore"):
            gap = float(np.abs(self.weights - other.weights).max() / np.abs(self.weights).max())
        return 0.0 if gap < np.finfo(self.weights.dtype).eps ** 0.5 else gap


def runs_whole(rule: Rule) -> bool:
    """Whether the rule cannot be stopped and made to go on."""
    return rule.one_shot or owns_loop(rule)


def code_path(rule: Rule, task: Task) -> CodePath:
    """What runs the rule on that task, if it is a formula."""
    if type(rule).code_path is Rule.code_path:
        return CodePath()
    with np.errstate(all="ignore"):
        return begin(rule, task, 0, 1).code_path()


def budgets(rule: Rule, task: Task) -> list[int]:
    """A very short run, since a rule that converges forgets an early fault, and one of several epochs."""
    if step_of(rule, task) > 1 or isinstance(rule, Optimiser):
        return [5 * task.rows, 14 * task.rows]
    return [43, 3 * task.rows + 17]


def short_run(
    rule: Rule,
    task: Task,
    budget: int,
    *,
    seed: int = 0,
    lengths: Sequence[int] = WHOLE,
    reads_out: bool = False,
    spoils: bool = False,
) -> Run:
    """Run in calls of those lengths. After each, maybe read the rule out, or spoil what it was fed."""
    lent: list[tuple[Piece, Piece]] = []
    unit, is_whole = step_of(rule, task), runs_whole(rule)
    ends = itertools.accumulate(length * unit for length in itertools.cycle(lengths))
    marks = [*itertools.takewhile(lambda end: end < budget and not is_whole, ends), budget]

    def lend(piece: Piece) -> Piece:
        lent.append((piece, tuple(array.copy() for array in piece)))
        return lent[-1][1]

    def pieces(source: Callable[[int], Source], samples: int) -> Iterator[Piece]:
        drawn = [[array.copy() for array in piece] for piece in source(seed)(samples)]
        stream = [np.split(np.concatenate(arrays), marks[:-1]) for arrays in zip(*drawn, strict=True)]
        return map(lend, zip(*stream, strict=True))

    lender: Any = copy.copy(task)
    lender.source = lambda _: functools.partial(pieces, task.source)
    lender.numbered_source = lambda _: functools.partial(pieces, task.numbered_source)
    lender.whole = lambda _: lend(task.whole(seed))
    import_requirements(rule)
    written = set()
    with np.errstate(all="ignore"):
        trial = begin(rule, lender, seed, budget)
        scratch = np.empty(trial.initial.shape)
        for mark in marks:
            trial.advance_to(mark)
            for name, original, given in zip("XT", *lent.pop(), strict=False) if lent else ():
                if not np.array_equal(original, given):
                    written.add(name)
                if spoils:
                    given[:] = 7.0
            if reads_out:
                trial.read_out(scratch)
                trial.diagnostics()
                trial.learner.finished(trial.state)
        trial.read_out(scratch)
        weights = scratch.astype(np.result_type(trial.weights().dtype, np.float32))
    return Run(weights, trial.compiled, written)
