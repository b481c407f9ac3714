"""A budget in seconds, and the curve of a run that times out."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import harness
from algorithms import NetworkRule, Optimiser, Solver, rules
from harness import statistics
from harness.columns import MOST_EPOCHS
from harness.families.networks.catalogue.teacher import Teacher
from harness.families.pca.catalogue.gaussian import Spiked
from harness.measuring import measure
from tests.runs import results_of

ROWS = 10
HANGS = """
    import numba
    import numpy as np
    from algorithms import PCARule, register

    @numba.njit
    def spin(W):
        while W[0, 0] < 2:
            W[0, 1] += 1e-300

    @register("hangs")
    class Hangs(PCARule):
        after: int = 10**9

        def start(self, setup):
            return setup.weights, [0]

        def advance(self, state, X):
            W, seen = state
            seen[0] += len(X)
            if seen[0] > self.after:
                spin(W)
            for x in X:
                W += 1e-4 * np.outer(W @ x, x - W @ x @ W)

        def weights(self, state):
            return state[0]

        def diagnostics(self, state):
            return {"seen": state[1][0]}
"""


@pytest.mark.slow
def test_a_run_that_hangs_in_compiled_code_keeps_its_curve(write, tmp_path):
    names, plugin = ["hangs", "hangs[after=150]", "hangs[after=0]"], write("hangs.py", HANGS)
    problem = "spiked[n=8,components=2,samples=100]"
    for some, timeout in ((names[:1], None), (names[1:], 1)):
        harness.run(some, problem, seeds=1, epochs=2, timeout=timeout, plugins=[plugin], out=tmp_path / "out")
    results = harness.load(tmp_path / "out")
    assert list(results.runs.status) == ["unconverged", "timeout", "timeout"]
    assert results.runs.error.isna().tolist() == [False, True, True]
    whole, cut, none = (results.curves[results.curves.algorithm == rule] for rule in names)
    columns = ["samples", "error", "seen"]
    assert_array_equal(cut[columns], whole[whole.samples <= 150][columns])
    assert len(cut) > 5 > len(none) == 0
    drawn = statistics.convergence(results).query("algorithm == 'hangs[after=150]' and measure == 'samples'")
    assert drawn["median"].iloc[0] == pytest.approx(cut.error.iloc[0])


def test_the_journal_holds_what_has_been_scored_and_what_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(harness.Task, "snapshot_bytes", 1000)
    rule, task = rules["sanger"](), Spiked(n=8, components=2, samples=100).task(0)
    with (tmp_path / "journal").open("w+b") as journal:
        whole = measure.measure(rule, task, 0, 3, None, journal=journal)
        journal.write(pickle.dumps(bytes(500))[:100])  # cut short by the time-out
        journal.seek(0)
        found = measure.recover(rule, task, 0, journal)
    assert found.curve_columns == whole.curve_columns
    assert (
        found.curve("seconds") >= whole.curve("seconds")
    ).all()  # it has the cost of the calls still in it
    found.curve("seconds")[:] = whole.curve("seconds")
    np.testing.assert_allclose(found.curves, whole.curves, atol=1e-12)


class Clock:
    """Stands in for the processor: each sample takes a millisecond."""

    now = 0.0

    def __call__(self):
        return self.now


class Streamed(NetworkRule):
    def advance(self, w, X, T):
        Clock.now += 1e-3 * len(X)


class Batch(Optimiser):
    def advance(self, w, objective, evaluations):
        for _ in range(evaluations // 2 * 2):  # an iteration takes two
            Clock.now += 1e-3 * ROWS
            objective(w)


class Looping(Solver):
    def solve(self, objective, w, report):
        while True:
            objective(w)
            Clock.now += 1e-3 * ROWS


class OneShot(Batch):
    one_shot = True


@pytest.mark.parametrize("rule", [Streamed(), Batch(), Looping(), OneShot()])
@pytest.mark.parametrize("seconds", [1.0, 7.77])
def test_a_run_ends_when_its_seconds_are_spent(monkeypatch, rule, seconds):
    monkeypatch.setattr(measure, "begin", functools.partial(measure.begin, clock=Clock()))
    task = Teacher(n=2, hidden=2, samples=ROWS).task(0)
    found = measure.measure(rule, task, 0, MOST_EPOCHS, None, seconds)
    assert seconds - 1e-9 <= found.row["seconds"] <= seconds * (1.1 if rule.one_shot else 1.03)
    assert found.row["samples"] == round(1000 * found.row["seconds"])
    assert measure.measure(rule, task, 0, 4, None, seconds).row["samples"] == 4 * ROWS
    if not isinstance(rule, Streamed):
        assert measure.measure(rule, task, 0, 4, None, 1e-3).row["status"] == "timeout"


def test_a_miss_is_charged_two_budgets_in_time(monkeypatch):
    monkeypatch.setattr(measure, "begin", functools.partial(measure.begin, clock=Clock()))
    run = measure.measure(Streamed(), Teacher(n=2, hidden=2, samples=ROWS).task(0), 0, MOST_EPOCHS, None, 1.0)
    run.row["budget_seconds"] = 1.0
    charged = statistics.costs_to_target(results_of(run)).query("measure == 'seconds'")
    assert list(charged.value) == [pytest.approx(2.0, rel=0.03)]


@pytest.mark.slow
def test_seconds_from_the_command_line_to_the_report(learnbench, write, tmp_path):
    write("suite.toml", 'problems = "rosenbrock[n=50,target=0]"\nseeds = 2\nseconds = 0.02')
    shown = learnbench("run", "suite.toml", "-a", "scipy[method=CG]", "--out", "out")
    assert "lower bound" in shown
    assert "The budget is 0.02 s of learning." in (tmp_path / "out" / "report.html").read_text(
        encoding="utf-8"
    )
    results = harness.load(tmp_path / "out")
    assert (results.runs.budget_seconds == 0.02).all()
    assert "seconds must be greater than 0" in learnbench("run", "suite.toml", "--seconds", 0, status=2)
