"""Runs of one MEASUREMENT_VERSION can be compared, so what the harness and its problems give is on record.

If a change is meant to move these figures, raise the version and run this file to record them again. If
only one problem's data change, raise that problem's own `version` instead.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from algorithms import NetworkRule, Optimiser, PCARule
from harness.families.contract import problems
from harness.measuring.measure import MEASUREMENT_VERSION, measure

RECORD = Path(__file__).with_name("golden.json")
SAMPLES = 60
LARGER = {"parity": {"bits": 7}}  # where a default is too small to show which rows are held out


class Hebb(PCARule):
    def advance(self, W, X):
        for x in X:
            W += 0.1 * np.outer(W @ x, x) / (x @ x + 1)
        return 5 * W.size * len(X)


class Drift(NetworkRule):
    def advance(self, w, X, T):
        w += 1e-3 * np.tanh(X[:, 0] * T[:, -1]).sum()


class Descent(Optimiser):
    def advance(self, w, objective, evaluations):
        for _ in range(evaluations):
            gradient = objective(w)[1]
            w -= 1e-3 * gradient / np.linalg.norm(gradient)
        return 5 * w.size * evaluations


def figures(name):
    """For each column, its sum over the checkpoints of a short run."""
    problem = problems[name](**LARGER.get(name, {}))
    rule = {"pca": Hebb(), "network": Drift(), "objective": Descent()}[problem.family]
    task = problem.task(1)
    task.prepare()
    run = measure(rule, task, 1, SAMPLES / task.rows, None)
    sums = dict(zip(run.curve_columns, np.nansum(run.curves, axis=1), strict=True)) | {"target": task.target}
    sums |= {} if problem.version == 1 else {"problem version": problem.version}
    return {column: float(f"{total:.8g}") for column, total in sums.items() if column != "seconds"}


@pytest.mark.parametrize("name", sorted(problems))
@pytest.mark.slow
def test_a_problem_measures_as_this_version_always_has(name):
    record = json.loads(RECORD.read_text())
    assert record["version"] == MEASUREMENT_VERSION
    assert figures(name) == pytest.approx(record[name], rel=1e-6)


if __name__ == "__main__":
    lines = [
        f'"version": {MEASUREMENT_VERSION}',
        *(f'"{n}": {json.dumps(figures(n))}' for n in sorted(problems)),
    ]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
