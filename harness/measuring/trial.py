"""Starting a rule on a task, with all that it needs compiled and loaded."""

import importlib
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from algorithms.contract import Array, NetworkSolver, Optimiser, Rule, Solver
from harness.measuring.compilation import watch_libraries
from harness.measuring.one_shot import OneShotTrial
from harness.measuring.refitting import FEWEST, RefittingTrial
from harness.measuring.solving import SolverTrial
from harness.measuring.stepping import BatchTrial, Clock, CompiledOnTheClock, StreamTrial, Trial
from harness.measuring.task import Task

Outcome = TypeVar("Outcome")
_WARM_UP_STEPS = 4
"""Enough for an optimiser's first whole iteration."""
_MOST_RESTARTS = 8
"""More than a rule has kernels that only a longer run calls."""


def owns_loop(rule: Rule) -> bool:
    """Whether the rule is a solver, which the harness cannot step."""
    return isinstance(rule, Solver | NetworkSolver)


def step_of(rule: Rule, task: Task) -> int:
    """The fewest samples that the rule can spend: one, or a whole epoch."""
    if rule.one_shot and task.is_stream:
        return FEWEST
    return task.rows if rule.one_shot or isinstance(rule, Optimiser | NetworkSolver) else 1


def begin(
    rule: Rule,
    task: Task,
    seed: int,
    budget: int,
    initial: Array | None = None,
    clock: Clock = time.perf_counter,
) -> Trial:
    """Start a rule on a task, with a budget in samples."""
    kind: type[Trial] = BatchTrial if isinstance(rule, Optimiser) or not task.has_samples else StreamTrial
    kind = SolverTrial if owns_loop(rule) else OneShotTrial if rule.one_shot else kind
    kind = RefittingTrial if kind is OneShotTrial and task.is_stream else kind
    watch_libraries()
    return kind(rule, task, task.initial(seed) if initial is None else initial, seed, budget, clock)


def import_requirements(rule: Rule) -> None:
    """Import what the rule would otherwise import on the clock."""
    for module in rule.requires:
        importlib.import_module(module)


def identity(rule: Rule, task: Task) -> tuple[Any, ...]:
    """What runs of one rule on tasks of one kind and shape have in common."""
    return type(rule), rule.spec, type(task), task.rows, task.network, *task.sizes.values()


_warm: set[tuple[Any, ...]] = set()


def forget_warm_ups() -> None:
    """Have every rule warmed up again."""
    _warm.clear()


def warm_up(
    rule: Rule, task: Task, seed: int, initial: Array | None = None, each_shape: bool = False
) -> bool:
    """Run a rule briefly if it is new, so that all it needs is compiled and loaded. Say whether it was.

    Some libraries compile again for `each_shape` of problem.
    """
    shape = identity(rule, task)
    if (shape if each_shape else shape[:3]) in _warm:
        return False
    budget = _WARM_UP_STEPS * step_of(rule, task)
    with np.errstate(all="ignore"):
        trial = begin(rule, task, seed, budget, initial)
        trial.advance_to(budget)
        if not trial.read_out(np.empty(trial.initial.shape)):
            trial.diagnostics()
    _warm.update((shape, shape[:3]))
    return True


def until_compiled(attempt: Callable[[], Outcome]) -> Outcome:
    """Start again whenever `attempt` finds that something that the warm-up missed has been compiled."""
    for _ in range(_MOST_RESTARTS):
        try:
            return attempt()
        except CompiledOnTheClock:
            continue
    raise CompiledOnTheClock("The rule compiles in every run. Define its kernels once, outside its methods.")
