"""Refusing, before a sweep starts, a measure that it would not record."""

from collections.abc import Callable
from typing import Any

from harness.columns import COSTS, KEYS
from harness.results import Results
from harness.statistics.attainment import SOUND
from harness.statistics.finals import unknown_measure
from harness.sweeps.plan import Plan

_ONE_SAMPLE = 1e-12
"""A budget in epochs that is rounded up to one sample."""


def check_measure(by: Any, plan: Plan, run: Callable[..., Results]) -> None:
    """Raise ValueError unless some problem has the measure.

    Only calling a problem's `measures` tells their names, so `run` is used to do that once, in a worker.
    """
    problems = [problem for problem, _ in plan.pairings]
    known = [*COSTS, "error"]
    known += [name for each in problems for name in (*each.declared_family().errors, *each.extra_errors)]
    for problem, rules in plan.pairings:
        if by not in known and problem.has_measures:
            rule = min(rules, key=lambda each: each.one_shot)
            found = run(rule, problem, seeds=plan.seeds[:1], epochs=_ONE_SAMPLE, checkpoints=1)
            if not found.runs.status.isin(SOUND).all():
                return  # the sweep will show what is wrong
            known += list(found.curves.columns.difference(KEYS))
    if by not in known:
        raise unknown_measure(by, list(dict.fromkeys(known)))
