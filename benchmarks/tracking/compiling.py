"""The time that a rule takes to compile, in a new process with an empty cache."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

from algorithms import rules
from harness.measuring.trial import import_requirements, warm_up
from harness.sweeps.plan import expand_problems

from .plugins import load_plugins
from .process import python

_PROBLEMS = {"pca": ["brownian"], "network": ["parity", "sine"]}
"""A rule gets the first that it can run on. Their data need no kernel that a rule might share."""


def compile_seconds(name: str) -> float:
    """The processor time of a rule's first start and step."""
    with tempfile.TemporaryDirectory() as cache:
        home = Path(__file__).parents[__name__.count(".")]
        printed = python("-m", __name__, name, cwd=home, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    return float(printed.split()[-1])


def _first_use(name: str) -> float:
    load_plugins()
    rule = rules[name]()
    import_requirements(rule)
    task = next(each for each in expand_problems(_PROBLEMS[rule.family]) if each.accepts(rule)).task(0)
    initial = np.eye(task.sizes["components"], task.sizes["n"]) if rule.family == "pca" else None
    numba.njit(lambda: 0)()  # Numba's own start-up is no part of the rule's
    began = time.process_time()
    warm_up(rule, task, 0, initial)
    return time.process_time() - began


if __name__ == "__main__":
    print(_first_use(sys.argv[1]))
