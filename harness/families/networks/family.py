"""The family of networks."""

from pathlib import Path
from typing import Any

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from harness.description import Description, Picture, Size
from harness.families.family import Checks, Family
from harness.families.networks.catalogue.teacher import Teacher
from harness.families.networks.fit import fit_network
from harness.families.networks.problem import NetworkProblem


class Clusters(NetworkProblem):
    """Classes that lie well apart."""

    kind = "classification"

    n: int = 6
    classes: int = 3

    def data(self, rng: np.random.Generator) -> tuple[Array, Any]:
        labels = np.arange(150) % self.classes
        return np.eye(self.classes, self.n)[labels] + rng.normal(0, 0.1, (len(labels), self.n)), labels


Clusters.name = "clusters"


def _checks(rule: Rule) -> Checks:
    is_batch = isinstance(rule, Optimiser)
    rows = 6 if is_batch else 90  # with few rows, the objective's flops do not hide an optimiser's own
    easy = Teacher(n=3, hidden=5, samples=120), Clusters()
    sized = (
        Teacher(n=12, hidden=5, samples=rows),
        Teacher(n=41, hidden=16, outputs=3, samples=rows),
        Clusters(n=20, hidden=11, classes=4),
    )
    return Checks(
        easy=[problem for problem in easy if problem.accepts(rule)],
        sized=[problem for problem in sized if problem.accepts(rule)],
        epochs=2000 if is_batch else 300,
    )


FAMILY = Family(
    name="network",
    title="Networks",
    error="loss",
    error_label="training loss",
    other_errors=("validation_loss", "test_loss", "test_error_rate", "gradient_norm"),
    validation_error="validation_loss",
    test_errors=("test_loss", "test_error_rate"),
    negligible_error=1e-6,  # or, on data without noise, the verdict would be on the last digits
    sizes=(*Description.sizes, Size("hidden", "hidden units", "hidden"), Size("bits", "bits", "n")),
    target_factors=(4.0, 2.0, 1.0, 0.5),  # noise in the data puts a floor under a loss
    method="The error of a network is its training loss per sample.",
    pictures=(Picture("curves", "fit", "points", "Curves fitted from one seed, and the training points."),),
    checks=_checks,
    fit=fit_network,
    needs_y=True,
    template=Path(__file__).with_name("template.txt").read_text(encoding="utf-8"),
    rivals="-a sgd -a adam -p teacher",
)
