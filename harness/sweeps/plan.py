"""What a sweep is to do, checked before any of it starts."""

import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from algorithms.contract import NetworkSolver, Rule
from algorithms.parameters import Parameter, checked
from algorithms.registry import rules as rule_registry
from algorithms.sources import is_own
from harness import specs
from harness.arguments import is_several
from harness.columns import LOOKS, MOST_EPOCHS
from harness.families.contract import Problem
from harness.families.contract import problems as problem_registry
from harness.families.data import Data
from harness.measuring.measure import Checkpoints, check_seconds, checked_epochs, checkpoint_samples
from harness.memory import available_memory

MAX_RUNS = 1_000_000
MAX_CHECKPOINTS = 100_000
MAX_JOBS = 1024
_WORKER_BYTES, _CHILD_BYTES = 300e6, 100e6
"""What Python and Numba take in a worker, and in each process that it starts for a user's rule."""
_RUN_BYTES, _CHECKPOINT_BYTES = 1500, 140
"""Of a row of `runs`, and of `curves`."""
_UNKNOWN_ROWS = 1000
"""For estimates, where a problem does not say: ten times as many would add only 34 checkpoints."""


@dataclass(frozen=True)
class Plan:
    """Each problem with the rules that run on it."""

    pairings: list[tuple[Problem, list[Rule]]]
    seeds: Sequence[int]
    epochs: float | None
    checkpoints: Checkpoints
    seconds: float | None = None
    auto_seeds: bool = False
    """Whether more seeds follow, for the rules that are still in contention."""

    def __post_init__(self) -> None:
        for rule in self.rules:
            check_seconds(rule, self.seconds)

    @property
    def runs(self) -> int:
        return len(self.seeds) * sum(len(rules) for _, rules in self.pairings)

    @property
    def rules(self) -> list[Rule]:
        """The rules that run on any problem, each once."""
        return list({rule.spec: rule for _, accepted in self.pairings for rule in accepted}.values())

    def epochs_of(self, problem: Problem) -> float:
        """The problem's budget. One in seconds replaces its own, unless all must see the same changes."""
        if self.seconds and self.epochs is None and not problem.truth_moves:
            return float(MOST_EPOCHS)
        return float(problem.epochs if self.epochs is None else self.epochs)

    def _table_bytes(self, problem: Problem) -> int:
        rows = (problem.shape() or (_UNKNOWN_ROWS,))[0]
        return _RUN_BYTES + _CHECKPOINT_BYTES * len(
            checkpoint_samples(self.epochs_of(problem), rows, self.checkpoints)
        )

    def check_memory(self, workers: int) -> None:
        """Refuse a sweep whose tables and local workers cannot fit in memory."""
        tables = len(self.seeds) * sum(
            self._table_bytes(problem) * len(rules) for problem, rules in self.pairings
        )
        each, largest = max((_bytes_needed(*pairing), pairing[0].spec) for pairing in self.pairings)
        available = available_memory()
        if tables + workers * each > available:
            raise ValueError(
                f"This sweep needs about {_gigabytes(tables + workers * each)} of memory, and "
                f"{_gigabytes(available)} is free: {_gigabytes(each)} for {largest} in each of {workers} "
                f"worker(s), and {_gigabytes(tables)} for the tables of {self.runs:,} runs. Use smaller "
                "problems, or fewer workers, runs or checkpoints."
            )


def _bytes_needed(problem: Problem, rules: list[Rule]) -> float:
    rows, n = problem.shape() or (0, 0)
    copies_data = any(rule.one_shot or isinstance(rule, NetworkSolver) for rule in rules)
    children = len({type(rule) for rule in rules if not is_own(type(rule).__module__)})
    processes = children + any(is_own(type(rule).__module__) for rule in rules)  # each makes its own data
    return (
        _WORKER_BYTES + children * _CHILD_BYTES + processes * problem.memory() + 16 * rows * n * copies_data
    )


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def whole_number(label: str, value: Any, least: int, most: int) -> int:
    """`value`, or a ValueError."""
    return checked(label, value, int, Parameter(None, least=least, most=most))


def checked_seeds(seeds: Any) -> Sequence[int]:
    """The seeds themselves, from a number of them or a list; for "auto", those of its first round."""
    if isinstance(seeds, str):
        if seeds != "auto":
            raise ValueError(f"seeds must be a whole number, a list of seeds or 'auto', not {seeds!r}.")
        return range(LOOKS[0])
    if not is_several(seeds):
        return range(whole_number("seeds", seeds, 1, MAX_RUNS))
    first = itertools.islice(seeds, MAX_RUNS + 1)
    found = list(dict.fromkeys(whole_number("A seed", seed, 0, 2**53) for seed in first))
    whole_number("The number of seeds", len(found), 1, MAX_RUNS)
    return found


def expand_problems(problems: Any) -> list[Problem]:
    """The problems that specs name. An array, a DataFrame or a path stands for PCA on it."""

    def is_data(item: Any) -> bool:
        return hasattr(item, "ndim") or isinstance(item, os.PathLike)

    items = problems if is_several(problems) else [problems]
    items = [Data(item) if is_data(item) else item for item in ([problems] if is_data(problems) else items)]
    return specs.expand(items, problem_registry)


def make_plan(
    algorithms: Any, problems: Any, seeds: Any, epochs: float | None, checkpoints: Any, seconds: Any = None
) -> Plan:
    """Expand and check what a user asked for. None for the algorithms means all but the baselines."""
    named = [] if algorithms is None else specs.expand(algorithms, rule_registry)
    rules = named or specs.expand(
        [name for name, cls in rule_registry.items() if not cls.baseline], rule_registry
    )
    chosen = expand_problems(problems)
    if not chosen or not (named or algorithms is None):
        raise ValueError(
            f"Name at least one {'algorithm' if chosen else 'problem'}. `learnbench list` shows them."
        )
    seeds, is_auto = checked_seeds(seeds), isinstance(seeds, str)
    if is_several(checkpoints):
        checkpoints = tuple(map(checked_epochs, itertools.islice(checkpoints, MAX_CHECKPOINTS + 1)))
        whole_number("The number of checkpoints", len(checkpoints), 1, MAX_CHECKPOINTS)
    elif checkpoints is not None:
        checkpoints = whole_number("checkpoints", checkpoints, 1, MAX_CHECKPOINTS)
    seconds = checked("seconds", seconds, float | None, Parameter(None, above=0, most=10**8))
    if seconds and epochs is None and isinstance(checkpoints, int):
        raise ValueError(
            "A number of checkpoints is spread over the epochs, so give epochs as well as seconds."
        )
    pairings = _pair(rules, chosen, len(seeds))
    if not pairings:
        if reason := chosen[0].refusal(rules[0]):
            raise ValueError(f"{rules[0].spec} cannot run on {chosen[0].spec}. {reason}")
        raise ValueError(
            f"No algorithm suits any problem: {rules[0].spec} is of the family '{rules[0].family}', and "
            f"{chosen[0].spec} of the family '{chosen[0].family}'. `learnbench list` shows which go together."
        )
    suited = {(problem.spec, rule.spec) for problem, accepted in pairings for rule in accepted}
    for problem, rule in itertools.product(chosen, named):
        if (problem.spec, rule.spec) not in suited and (reason := problem.refusal(rule)):
            logging.getLogger("learnbench").warning(
                "%s is not run on %s. %s", rule.spec, problem.spec, reason
            )
    used = {entry.spec for problem, accepted in pairings for entry in (problem, *accepted)}
    for entry in (*named, *chosen):
        if entry.spec not in used:
            logging.getLogger("learnbench").warning("%s is left out: nothing named suits it.", entry.spec)
    epochs = None if epochs is None else checked_epochs(epochs)
    return Plan(pairings, seeds, epochs, checkpoints, seconds, is_auto)


def _pair(rules: list[Rule], problems: list[Problem], seeds: int) -> list[tuple[Problem, list[Rule]]]:
    pairings, runs = [], 0
    for problem in problems:
        if accepted := list(filter(problem.accepts, rules)):
            pairings.append((problem, accepted))
        if (runs := runs + seeds * len(accepted)) > MAX_RUNS:
            raise ValueError(
                f"This sweep has at least {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it up."
            )
    return pairings
