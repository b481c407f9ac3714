"""What every kind of fit shares."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from algorithms.contract import Array, Rule
from algorithms.parameters import Parameter, checked, suggest
from algorithms.registry import rules
from algorithms.scheduling import Scheduled
from algorithms.sources import is_own
from harness import specs
from harness.measuring import trial as trials
from harness.measuring.measure import budget_of, checked_epochs
from harness.measuring.rows import numeric
from harness.measuring.task import Task


class DivergedError(ArithmeticError):
    """A fit's weights or loss blew up."""


@dataclass(frozen=True, eq=False)
class Fit:
    """What any fit has: the algorithm's spec, the weights as learned, and their cost."""

    algorithm: str
    weights: Any
    samples: int
    flops: float
    seconds: float
    diagnostics: dict[str, float]
    converged: bool
    """Whether the answer passed a check against the problem itself. A stall is not convergence."""
    message: str
    """Why the fit stopped, and what to try if it has not converged."""
    path: str
    """What ran a formula: "vector", "numba" or "numpy". It is empty for other rules."""


class NotConvergedError(ArithmeticError):
    """A fit that had to be right could not be made so. `fit` holds it as it was left."""

    def __init__(self, message: str, fit: Fit) -> None:
        super().__init__(message)
        self.fit = fit

    def __reduce__(self) -> tuple[type, tuple[str, Fit]]:
        return type(self), (str(self), self.fit)


def one_rule(algorithm: str | Rule) -> Rule:
    """The single rule that a spec names."""
    found = specs.expand(algorithm, rules)
    if len(found) != 1:
        raise ValueError(f"A fit takes one algorithm, not {len(found)}. For a grid, use harness.run.")
    # A user's formula is compiled once for each instance, and may read values that have changed since.
    is_users_formula = isinstance(rule := found[0], Scheduled) and not is_own(type(rule).__module__)
    return copy.copy(rule) if is_users_formula else rule


_signature = functools.lru_cache(inspect.getfullargspec)


def takes_rate(rule: Rule) -> bool:
    """Whether it has a parameter `rate` that does anything."""
    return "rate" in rule.parameters() and not (isinstance(rule, Scheduled) and rule.ignores("rate"))


def check_options(rule: Rule, fit: Callable[..., Any], options: dict[str, Any]) -> None:
    """Refuse an option that a family's `fit` does not take."""
    signature = _signature(fit)
    for name in () if signature.varkw else options.keys() - signature.kwonlyargs:
        raise ValueError(
            f"A fit of {rule.name} has no option '{name}'. {suggest(name, signature.kwonlyargs)}"
        )


def checked_seed(seed: Any) -> int:
    """A seed, or a ValueError."""
    return checked("seed", seed, int, Parameter(0, least=0))


def finite_array(values: Any, label: str, shape: tuple[int, ...]) -> Array:
    """A float64 copy of weights that a user gave."""
    array = np.array(numeric(values, label), np.float64, order="C", ndmin=len(shape))
    if array.shape != shape:
        raise ValueError(f"{label} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{label} has NaN or an infinity.")
    return array


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> ThreadpoolController:
    """Finding the pools is slow, and only an import can add one."""
    return ThreadpoolController()


def learn(
    rule: Rule,
    task: Task,
    epochs: float,
    seed: int,
    initial: Array | None,
    drive: Callable[[trials.Trial], None] | None = None,
    loss_of: Callable[[Array], float] | None = None,
) -> tuple[Fit, float]:
    """Spend the whole budget on one thread, and give the outcome and its loss.

    The outcome says why it stopped. Whether it has converged is for the caller to check. `drive` advances
    the trial in its own way, and may leave some of the budget unspent. `loss_of` stands for the task's loss.
    """
    budget, loss_of = budget_of(checked_epochs(epochs), task.rows), loss_of or task.loss

    def attempt() -> trials.Trial:
        trial = trials.begin(rule, task, seed, budget, initial)
        if trial.compiled:
            raise trials.CompiledOnTheClock
        if drive:
            drive(trial)
        else:
            trial.advance_to(budget)
        if trial.compiled:
            raise trials.CompiledOnTheClock
        return trial

    trials.import_requirements(rule)
    with _thread_pools(len(sys.modules)).limit(limits=1), np.errstate(all="ignore"):
        trials.warm_up(rule, task, seed, initial)
        trial = trials.until_compiled(attempt)
        weights = np.empty(trial.initial.shape)
        divergence = trial.read_out(weights) or trial.loss_blew_up(loss := loss_of(weights), trial.samples)
    if divergence:
        has_rate = takes_rate(rule)
        advice = "Try a smaller rate, or the default." if has_rate else "Check that the loss has a minimum."
        raise DivergedError(f"{rule.spec} diverged. {divergence} {advice}")
    diagnostics = trial.diagnostics()
    message = f"{rule.name} stopped by itself." if trial.finished else "The budget was spent."
    costs = trial.samples, trial.flops, trial.seconds
    path = trial.code_path().name
    return Fit(rule.spec, weights, *costs, diagnostics, converged=False, message=message, path=path), loss
