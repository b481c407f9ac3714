"""Runs done in this process, as a sweep would show them."""

import pandas as pd

from harness.columns import KEYS
from harness.measuring.measure import measure
from harness.reaching import with_costs_to_target
from harness.results import Results


def results_of(run):
    keys = dict(zip(KEYS, ("rule", "problem", 0), strict=True))
    curves = pd.DataFrame(dict(zip(run.curve_columns, run.curves, strict=True))).assign(**keys)
    return with_costs_to_target(Results(pd.DataFrame([keys | run.row]), curves))


def judged(run):
    """The measurement, with the status and the costs to target that its curve gives."""
    row = results_of(run).runs.iloc[0]
    run.row |= row[["status", *row.filter(like="_to_target").index]].to_dict()
    return run


def judged_run(*arguments, **options):
    return judged(measure(*arguments, **options))
