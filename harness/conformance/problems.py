"""The small problems on which rules are checked. Their data are of order one."""

from typing import Any

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from harness.families.contract import Problem
from harness.families.networks.catalogue.teacher import Teacher
from harness.families.networks.problem import NetworkProblem
from harness.families.pca.catalogue.gaussian import Spiked


class Clusters(NetworkProblem):
    """Classes that lie well apart."""

    kind = "classification"

    n: int = 6
    classes: int = 3

    def data(self, rng: np.random.Generator) -> tuple[Array, Any]:
        labels = np.arange(150) % self.classes
        return np.eye(self.classes, self.n)[labels] + rng.normal(0, 0.1, (len(labels), self.n)), labels


Clusters.name = "clusters"


def easy(rule: Rule) -> list[Problem]:
    """Problems that any sound rule learns."""
    if rule.family == "pca":
        return [Spiked(n=12, components=3, samples=500, noise=0.2)]
    return [Teacher(n=3, hidden=5, samples=120), Clusters()]


def easy_epochs(rule: Rule) -> int:
    """A generous budget for an easy problem."""
    return 2000 if isinstance(rule, Optimiser) else 100 if rule.family == "pca" else 300


def sized(rule: Rule) -> list[Problem]:
    """Problems whose sizes differ enough to show a wrong term in a count of flops."""
    if rule.family == "pca":
        return [Spiked(n=n, components=m, samples=300) for n, m in ((20, 3), (48, 12), (151, 5))]
    # With few rows, the objective's flops do not hide an optimiser's own.
    rows = 6 if isinstance(rule, Optimiser) else 90
    return [
        Teacher(n=12, hidden=5, samples=rows),
        Teacher(n=41, hidden=16, outputs=3, samples=rows),
        Clusters(n=20, hidden=11, classes=4),
    ]
