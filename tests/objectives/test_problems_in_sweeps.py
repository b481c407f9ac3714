"""Targets relative to the start, unknown minima, and which problems a least-squares rule is given."""

import io
import typing

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rich.console import Console
from scipy.optimize import rosen, rosen_der

import harness
from algorithms import LeastSquares, Optimiser, rules
from harness import statistics
from harness.cli.options import SuiteName
from harness.reports.terminal import print_ranking
from harness.suites import built_in, read_suite
from harness.sweeps.plan import make_plan
from tests.runs import judged_run


class Idle(Optimiser):
    def advance(self, w, objective, evaluations):
        for _ in range(evaluations):
            objective(w)


class GaussNewton(LeastSquares):
    def advance(self, w, objective, evaluations):
        for _ in range(evaluations):
            r, J = objective.residuals(w)
            w -= np.linalg.lstsq(J, r)[0]


class Valley(harness.ObjectiveProblem):
    scale: float = 1.0

    def start(self, rng):
        return rng.normal([-1.2, 1], 0.01)

    def objective(self):
        return lambda w: (self.scale * rosen(w), self.scale * rosen_der(w))


class Unknown(Valley):
    minimum = None

    def objective(self):
        return lambda w: (rosen(w) - 7, rosen_der(w))


class Line(harness.ObjectiveProblem):
    def start(self, rng):
        return [0.0, 0.0]

    def residuals(self):
        A = np.vander([1.0, 2, 3], 2)
        return lambda w: (A @ (w - [2, 5]), A)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_default_target_is_a_share_of_the_starting_gap(scale):
    problem = Valley(scale=scale)
    assert judged_run(Idle(), problem.task(0), 0, 10, 2).row["status"] == "unconverged"
    assert judged_run(rules["lbfgs"](), problem.task(0), 0, 100, 2).row["status"] == "converged"
    assert problem.task(0).target == problem.task(1).target == pytest.approx(24e-10 * scale, rel=0.2, abs=0)


def test_an_explicit_target_is_absolute():
    assert judged_run(Idle(), Valley(scale=1e-12, target=1e-8).task(0), 0, 10, 2).row["status"] == "converged"


@pytest.mark.slow
def test_an_unknown_minimum_is_the_best_that_any_run_in_the_folder_found(tmp_path):
    def terminal(results):
        print_ranking(results, console := Console(file=io.StringIO(), width=300))
        return console.file.getvalue()

    def run(algorithms):
        return harness.run(algorithms, [Unknown(), Unknown(target=5)], seeds=2, epochs=100, out=tmp_path)

    idle = run(Idle())
    assert set(idle.runs.status) == {"unconverged"}
    assert "No run improved on its start" in terminal(idle)

    short = run("lbfgs[iterations=3]")
    assert (short.runs.best_found > -7 + 1).all()
    assert (short.runs.status == "converged").any()

    run("lbfgs")
    results = harness.load(tmp_path)
    runs = results.runs.set_index(["problem", "algorithm"]).sort_index()
    assert_allclose(runs.best_found, -7, rtol=1e-14)
    verdicts = runs.groupby(level=[0, 1]).status.agg(lambda status: set(status) == {"converged"})
    assert list(verdicts[verdicts].index) == [
        ("Unknown", "lbfgs"),
        ("Unknown[target=5]", "lbfgs"),
        ("Unknown[target=5]", "lbfgs[iterations=3]"),
    ]
    assert_allclose(runs.loc[("Unknown", "Idle")].error, 24.2, rtol=0.2)
    assert runs.samples_to_target.notna().equals(runs.status == "converged")
    assert "best value that any run found, -7" in terminal(results)
    changes = statistics.changes(short, results)
    assert set(changes.verdict[~changes.measure.str.startswith("seconds")]) == {"same"}


def test_residuals_alone_serve_every_optimiser():
    for rule in GaussNewton(), rules["lm"](), rules["lbfgs"]():
        assert judged_run(rule, Line().task(0), 0, 50, 5).row["status"] == "converged"


def test_residuals_that_are_another_function_are_refused():
    class Both(Line):
        def objective(self):
            return lambda w: (w @ w + 1, 2 * w)

    with pytest.raises(ValueError, match="must be the same function"):
        Both().task(0)


def test_least_squares_rules_are_paired_only_with_residuals_of_a_fit_size():
    large = ["teacher[n=1000]", "rosenbrock[n=100000]"]
    problems = [Line(), "sine", "rosenbrock", Valley(), "parity", "digits_classify", *large]
    plan = make_plan([GaussNewton(), "lm", "lbfgs"], problems, 1, None, 1)
    assert [len(paired) for _, paired in plan.pairings] == [3, 3, 3, 1, 3, 2, 1, 1]
    assert make_plan("lm[iterations=20]", "digits_classify", 1, None, 1).runs == 1
    with pytest.raises(ValueError, match="too large"):
        make_plan("lm", large, 1, None, 1)


def test_the_suite_pairs_every_rule_with_every_problem():
    suite = read_suite("objectives")
    assert make_plan(suite.algorithms, suite.problems, suite.seeds, None, None).runs == 5 * 38 * 5


def test_the_help_names_every_suite():
    described = typing.get_args(SuiteName)[1].help
    assert all(name in described for name in built_in())
