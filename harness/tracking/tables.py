"""The tables that a sweep would give, for runs that were measured in this process."""

from collections.abc import Mapping

import pandas as pd

from algorithms.contract import Rule
from harness.columns import COSTS, KEYS
from harness.families.contract import Problem, cell_details
from harness.measuring.measure import describe
from harness.measuring.measurement import Measurement
from harness.measuring.task import Task
from harness.reaching import with_costs_to_target
from harness.results import Results


def tabulate(
    rule: Rule, problem: Problem, epochs: float, runs: Mapping[int, tuple[Task, Measurement]]
) -> Results:
    """The results of one rule on one problem, from the task and the measurement of each seed."""
    shared = cell_details(problem, rule) | {"epochs": epochs}
    del shared["description"]  # it is no column
    family = problem.declared_family()
    rows, checkpoints = [], []
    columns = dict.fromkeys([*KEYS, *COSTS, "error", family.error])  # even if no run has a curve
    for seed, (task, run) in runs.items():
        keys = {"algorithm": rule.spec, "problem": problem.spec, "seed": seed}
        rows.append(shared | describe(task, epochs) | run.row | keys)
        columns |= dict.fromkeys(run.curve_columns)
        checkpoints += [keys | dict(zip(run.curve_columns, each, strict=True)) for each in run.curves.T]
    curves = pd.DataFrame(checkpoints, columns=list(columns))
    return with_costs_to_target(Results(pd.DataFrame(rows), curves, families={family.name: family}))
