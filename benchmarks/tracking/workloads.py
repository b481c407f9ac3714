"""What each family's rules are run on."""

import functools

from algorithms.contract import Rule
from harness.sweeps.plan import expand_problems
from harness.tracking.case import Case, Workload

SIZES = ["small", "medium", "large"]
PROBLEMS = {  # a spec and a budget in epochs. The teacher's noise keeps final losses clear of rounding.
    "pca": {
        "small": ("spiked[n=16,components=4,samples=1000,noise=1,target=1e-3]", 50),
        "medium": ("spiked[n=64,components=8,samples=1000,noise=1,target=1e-3]", 80),
        "large": ("spiked[n=256,components=12,samples=1000,noise=1,target=1e-3]", 100),
    },
    "network": {
        "small": ("teacher[n=4,hidden=2,samples=500,noise=0.03,target=0.01]", 300),
        "medium": ("teacher[n=16,hidden=4,samples=1000,noise=0.03,target=0.02]", 200),
        "large": ("teacher[n=64,hidden=16,samples=2000,noise=0.03,target=0.02]", 100),
    },
}


@functools.cache
def _workload(spec: str, epochs: float) -> Workload:
    return Workload(expand_problems(spec)[0], epochs)


def case_of(rule: Rule, size: str) -> Case:
    """A rule at one size. Library PCA needs one pass, and more would only time the library for longer."""
    spec, epochs = PROBLEMS[rule.family][size]
    return Case(rule, _workload(spec, 1 if rule.baseline and rule.family == "pca" else epochs))
