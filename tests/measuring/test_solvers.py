"""Solvers that own their loop, and one-shot rules: true curves, and budgets that hold."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms import NetworkRule, Optimiser, PCARule, Solver, register, rules
from algorithms.networks.model import gradient
from harness import specs, statistics
from harness.families.contract import problems
from harness.measuring import solving
from harness.measuring.measure import measure
from harness.measuring.trial import begin
from tests.runs import judged_run

TEACHER = "teacher[n=3,hidden=4,samples=60,target=0.02]"


def task_of(spec):
    return specs.expand(spec, problems)[0].task(0)


def run(rule, problem, epochs, checkpoints=None, **options):
    rule = specs.expand(rule, rules)[0] if isinstance(rule, str) else rule
    return judged_run(rule, task_of(problem), 0, epochs, checkpoints, **options)


def rosenbrock(w):
    return scipy.optimize.rosen(w), scipy.optimize.rosen_der(w)


class Stepped(Optimiser):
    def advance(self, w, objective, evaluations):
        for _ in range(evaluations):
            w -= 2e-3 * objective(w)[1]
        return 0


class Looping(Solver):
    swallows: str = "nothing"

    def solve(self, objective, w, report):
        swallowed = {"nothing": (), "errors": Exception, "all": BaseException}.get(self.swallows, ())
        for _ in range(1000):
            try:
                w = w - 2e-3 * objective(w)[1]
                report(w)
            except swallowed:
                continue
            except BaseException as stop:
                if self.swallows == "converts":
                    raise RuntimeError("the callback failed") from stop
                if self.swallows == "returns":
                    return np.zeros_like(w)
                raise


@pytest.mark.parametrize("swallows", ["nothing", "errors", "all", "converts", "returns"])
def test_a_solver_has_the_curve_of_the_same_rule_stepped_whatever_it_swallows(swallows):
    task = task_of(TEACHER)
    looping, stepped = (measure(rule, task, 0, 150, None) for rule in (Looping(swallows=swallows), Stepped()))
    for column in ("samples", "flops", "error"):
        assert_array_equal(looping.curve(column), stepped.curve(column))
    assert (looping.row["flops_lower_bound"], stepped.row["flops_lower_bound"]) == (True, False)
    before = task.objective().evaluations
    begin(Looping(swallows=swallows), task, 0, 7 * task.rows).advance_to(7 * task.rows)
    assert task.objective().evaluations - before == 7


@pytest.mark.parametrize("threads", [1, 4])
def test_a_solver_may_call_the_objective_from_threads(threads):
    class Pooled(Solver):
        def solve(self, objective, w, report):
            with ThreadPoolExecutor(threads) as pool:
                while True:
                    *_, (_, gradient) = pool.map(objective, [w] * threads)
                    w = w - 2e-3 * gradient
                    report(w)

    run("scg", TEACHER, 5)  # this thread has now compiled or loaded something
    found = run(Pooled(), TEACHER, 40 * threads).row
    assert (found["samples"], found["error"]) == (2400 * threads, run(Stepped(), TEACHER, 40).row["error"])


def test_the_clock_stops_while_the_harness_records(monkeypatch):
    now = [0.0]

    def pass_time(seconds):
        now[0] += seconds
        return True

    class Ticking(Solver):
        def solve(self, objective, w, report):
            while pass_time(1):
                objective(w)
                report(w)

    monkeypatch.setattr(solving.returned, "copy_weights", lambda *_: pass_time(1000))
    trial, seen = begin(Ticking(), task_of("rosenbrock"), 0, 5, clock=lambda: now[0]), []
    trial.run([1, 3, 5], lambda: pass_time(1000) and not seen.append(trial.seconds))
    assert seen == [2, 4, 6]


def test_an_error_of_the_harness_cannot_be_swallowed():
    class Misshapen(Solver):
        def solve(self, objective, w, report):
            with contextlib.suppress(BaseException):
                report(w[:1])

    with pytest.raises(TypeError, match="must report an array of shape"):
        run(Misshapen(), "rosenbrock", 10)


def test_a_solver_may_return_its_result_and_works_in_fit_and_minimize():
    @register("my_cg")
    class MyCG(Solver):
        def solve(self, objective, w, report):
            return scipy.optimize.minimize(objective, w, jac=True, method="CG")

    own = scipy.optimize.minimize(rosenbrock, [-1.2, 1.0], jac=True, method="CG")
    found = harness.minimize("my_cg", rosenbrock, [-1.2, 1.0])
    assert_array_equal(found.weights, own.x)
    assert found.samples == own.nfev
    X = np.linspace(-1, 1, 40)[:, None]
    assert_allclose(
        harness.fit("scipy[method=CG]", X, X[:, 0] ** 2, epochs=300).predict(X), X[:, 0] ** 2, atol=0.05
    )


@pytest.mark.parametrize("method", ["CG", "BFGS", "L-BFGS-B"])
def test_scipy_takes_its_own_iterates(method):
    own = scipy.optimize.minimize(rosenbrock, [-1.2, 1.0], jac=True, method=method, options={"maxiter": 9})
    found = harness.minimize(f"scipy[method={method},iterations=9]", rosenbrock, [-1.2, 1.0])
    assert_array_equal(found.weights, own.x)
    assert found.diagnostics == {"iterations": 9}


@pytest.mark.slow
def test_three_wrappings_of_lbfgs_cost_the_same_at_any_budget():
    names = ("lbfgs", "sklearn_lbfgs", "scipy[method=L-BFGS-B]")
    short, long = ([run(name, "diabetes", epochs).row for name in names] for epochs in (50, 1000))
    costs = [row["samples_to_target"] for row in short]
    assert costs == [row["samples_to_target"] for row in long]
    assert max(costs) < 1.3 * min(costs)


class Wrapped(NetworkRule):
    """`Stepped` again, as a library's `fit` would run it."""

    one_shot = True
    least: int = 1

    def start(self, setup):
        return setup

    def advance(self, setup, X, T):
        if setup.epochs < self.least:
            raise ValueError("too few iterations")
        g, work = np.empty_like(setup.weights), setup.network.workspace()
        for _ in range(int(setup.epochs)):
            gradient(work, setup.weights, X, T, g)
            setup.weights[:] -= 2e-3 * g

    def weights(self, setup):
        return setup.weights


class Counted(Wrapped):
    def passes(self, setup):
        return int(setup.epochs)


class Understated(Wrapped):
    def passes(self, setup):
        return 1


class OneShotOptimiser(Stepped):
    one_shot = True


@pytest.mark.parametrize("rule", [Wrapped(), Wrapped(least=3), Counted(), Understated(), OneShotOptimiser()])
@pytest.mark.slow
def test_a_one_shot_rules_cost_to_target_is_that_of_the_same_rule_stepped(rule):
    wanted = run(Stepped(), TEACHER, 300).row["samples_to_target"]
    for epochs in (1.5 * wanted // 60, 300):
        found = run(rule, TEACHER, epochs)
        assert found.row["samples_to_target"] == pytest.approx(wanted, rel=0.08)
        assert found.row["samples"] == 60 * epochs
        assert not found.row["one_shot"]
        assert (np.diff(found.curve("seconds")) >= 0).all()
    assert found.row["samples_to_target"] == run(rule, TEACHER, 200).row["samples_to_target"]


def test_a_one_shot_rule_that_ignores_its_budget_runs_once():
    calls = []

    class Once(PCARule):
        one_shot = True

        def advance(self, W, X):
            calls.append(len(X))

    run(Once(), "spiked[n=6,samples=40]", 1)
    calls.clear()
    row = run(Once(), "spiked[n=6,samples=40]", 500).row
    assert (calls, row["samples"], row["one_shot"]) == ([40], 40, True)


@pytest.mark.slow
def test_flops_that_are_a_lower_bound_win_no_contest():
    results = harness.run(["scipy[method=BFGS]", "lbfgs"], "rosenbrock", seeds=8)
    assert results.runs.groupby("algorithm", sort=False).flops_lower_bound.all().tolist() == [True, False]
    contest = statistics.winners(results).set_index("measure").loc["flops"]
    assert (contest.leader, contest.ratio > 5, pd.isna(contest.winner)) == ("scipy[method=BFGS]", True, True)


class ThroughSciPy(Solver):
    method: str = "BFGS"
    tells: str = "points"

    def solve(self, objective, w, report):
        callbacks = {"points": report, "results": lambda intermediate_result: report(intermediate_result)}
        scipy.optimize.minimize(
            objective, w, jac=True, method=self.method, callback=callbacks.get(self.tells)
        )


@pytest.mark.parametrize("tells", ["nothing", "results"])
def test_a_solver_has_its_cost_however_it_reports(tells):
    usual, found = (run(ThroughSciPy(tells=each), "rosenbrock", 300).row for each in ("points", tells))
    assert found["status"] == "converged"
    assert found["samples_to_target"] == usual["samples_to_target"]


def test_a_silent_solver_that_is_cut_short_is_at_the_best_point_that_it_evaluated():
    values = []

    def noting(w):
        values.append(scipy.optimize.rosen(w))
        return rosenbrock(w)

    scipy.optimize.minimize(noting, [-1.2, 1.0], jac=True, method="BFGS")
    assert harness.minimize(ThroughSciPy(tells="nothing"), rosenbrock, [-1.2, 1.0], 20).loss == min(
        values[:20]
    )


@pytest.mark.parametrize(("last", "status"), [(1.0, "converged"), (1e3, "diverged")])
def test_only_a_lasting_blow_up_is_a_solvers_divergence(last, status):
    class Leaping(Solver):
        def solve(self, objective, w, report):
            for each in (1e3, 1e3, last):
                objective(point := np.full(2, each))
                report(point)

    assert run(Leaping(), "rosenbrock", 10).row["status"] == status


def test_bfgs_stops_before_its_gradient_underflows():
    problem = problems["helical_valley"](jitter=0.01)
    for seed in range(5):
        assert judged_run(rules["scipy"](), problem.task(seed), seed, 2000, 5).row["status"] == "converged"
