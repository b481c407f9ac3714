"""The time that a rule takes to compile, in a new process with an empty cache.

Each rule has a class, named as `pca_sanger` is. asv passes parameters by position, so in a commit with other
rules it would record one rule's time under another's name.
"""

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
from harness.tracking.benchmarks import SelfTimed, Skipping
from harness.tracking.case import has_defaults

from .process import python

_PROBLEMS = {"pca": ["brownian"], "network": ["parity", "sine"]}
"""A rule gets the first that it can run on. Their data need no kernel that a rule might share."""


class _Compiling(SelfTimed):
    version = "1"
    rounds = 3  # few, since each takes seconds
    rule: str

    def time_compiling(self) -> None:
        """The processor time of a rule's first start and step."""
        with tempfile.TemporaryDirectory() as cache:
            home = Path(__file__).parents[__name__.count(".")]
            printed = python("-m", __name__, self.rule, cwd=home, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        self.seconds += float(printed.split()[-1])


def _classes() -> dict[str, type]:
    """One for each rule that has kernels, which a baseline has not."""
    names = {
        f"{rule.family}_{name}": name
        for name, rule in rules.items()
        if rule.family in _PROBLEMS and has_defaults(rule) and not rule.baseline
    }
    return {title: type(title, (_Compiling,), {"rule": name}) for title, name in names.items()}


def __getattr__(title: str) -> type:
    """For a rule that this commit lacks, a class that asv skips."""
    if title.partition("_")[0] not in _PROBLEMS:
        raise AttributeError(title)
    return Skipping(title, (), {})


def _first_use(name: str) -> float:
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
else:
    globals().update(_classes())
