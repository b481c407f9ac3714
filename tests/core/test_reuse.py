"""A stored run is reused only if it would come out the same, however the code reads its inputs."""

import os
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import wavfile

import harness
from algorithms import PCARule
from harness.measuring.measurement import Measurement
from harness.measuring.task import random
from harness.sweeps import replay
from harness.sweeps.store.writer import Writer

pytestmark = pytest.mark.slow

SMALL = "spiked[n=6,samples=40,components=1]"
X = np.random.default_rng(0).normal(size=(50, 4)) * [3, 1, 0.5, 0.1]
TOP = np.linalg.eigvalsh(np.cov(X.T, bias=True))[-1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *given, **options: harness.run(*given, **{"seeds": 2, "epochs": 3, "out": "out"} | options)


def save(values, name="x"):
    wavfile.write(f"{name}.wav", 8000, np.array(values, float, ndmin=1))


def read(name="x"):
    return wavfile.read(f"{name}.wav")[1]


class FromFile(harness.PCAProblem):
    components: int = 1

    def data(self, rng):
        return read()


class Network(harness.NetworkProblem):
    def data(self, rng):
        return {"train": (X, X[:, 0]), "test": (X, read()[:, 0])}


class Stream(harness.PCAStream):
    components: int = 1
    epoch_samples = 50

    def pieces(self, rng):
        yield from ((part, np.diag([9, 1, 0.25, 0.01]), 0) for part in (X, X, read()))


class Objective(harness.ObjectiveProblem):
    def start(self, rng):
        return np.zeros(4)

    def objective(self):
        scales = read()[-1] ** 2
        return lambda w: (scales @ w**2 - 2 * w[0] + 1 / scales[0], 2 * scales * w - [2, 0, 0, 0])


class Measured(harness.PCAProblem):
    components: int = 1

    def data(self, rng):
        return X

    def measures(self, fit):
        return {"spread": np.var(read() @ fit.components[0])}


@pytest.mark.parametrize("problem", [FromFile(), Network(), Stream(), Objective(), Measured()], ids=type)
def test_a_changed_file_supersedes_every_rules_runs_and_going_back_costs_nothing(run, problem):
    first, second = ("oja", "sanger") if problem.family == "pca" else ("scg", "lbfgs")
    save(X)
    assert [run([first, second], problem).reused for _ in range(2)] == [0, 4]
    edited = X.copy()
    edited[-1] *= 1.01
    save(edited)
    assert run(first, problem).reused == 0
    shown = harness.load("out")
    assert (list(shown.runs.algorithm), shown.superseded) == ([first] * 2, 4)
    save(X)
    assert run([first, second], problem).reused == 4


def test_other_declared_flops_make_another_version_of_an_objective(run):
    class Counted(Objective):
        def flops(self):
            return read("flops")[0]

    save(X)
    for flops, rules in ((40, ["scg", "lbfgs"]), (40_000, ["lbfgs"])):
        save(flops, "flops")
        run(rules, Counted())
    assert set(harness.load("out").runs.algorithm) == {"lbfgs"}


def test_values_that_differ_at_each_import_are_the_sweeps_own(run, write):
    source = """
        import os, algorithms
        MAKER = os.getpid()
        @algorithms.register("stamped")
        class Stamped(algorithms.PCARule):
            def advance(self, W, X): ...
            def diagnostics(self, W): return {"maker": MAKER}
        """
    assert set(run("stamped", SMALL, plugins=write("stamped.py", source)).runs.maker) == {os.getpid()}


def test_rules_that_share_a_seed_have_the_same_data_where_only_that_seed_changed(run):
    class Folds(FromFile):
        def data(self, rng):
            return X * (read() if rng.random() == second else 1)

    second = random(1, "data").random()
    save(1)
    run(["oja", "sanger"], Folds())
    save(10)
    found = run("oja", Folds())
    assert found.reused == 1
    assert_allclose(found.components.eigenvalue, [TOP, 100 * TOP])
    shown = harness.load("out").runs
    assert shown.groupby("seed").data_hash.nunique().tolist() == [1, 1]
    assert list(shown.seed) == [0, 1, 0]


def test_a_file_that_is_replaced_during_a_sweep_is_no_rules_miss(run):
    save(X)
    found = run("oja", FromFile(), progress=lambda done, total: done or save(100 * X))
    assert found.runs.message.str.contains("made other data").all()
    save(X)
    found = run("oja", FromFile())
    assert_allclose(found.components.eigenvalue, [TOP, TOP])
    assert not found.runs.failed_attempts.any()


def test_a_problem_that_ignores_rng_fails_and_says_so(run):
    class Careless(FromFile):
        def data(self, rng):
            return np.random.randn(50, 4)

    assert run(["oja", "sanger"], Careless(), jobs=2).runs.message.str.contains("numbers from rng").all()


def test_a_problem_that_cannot_be_made_for_a_while_supersedes_nothing(run):
    save(X)
    run(["oja", "sanger"], FromFile())
    Path("x.wav").unlink()
    assert set(run("oja", FromFile()).runs.status) == {"failed"}
    assert harness.load("out").runs.error.notna().sum() == 4


class Reads(PCARule):
    def advance(self, W, X):
        rate = read()[0]
        for x in X:
            W += rate * (W @ x) * (x - W @ x * W)


@pytest.mark.parametrize("seeds", [[0, 1], [2, 3]])
def test_a_rule_that_reads_a_file_resumes_until_the_file_changes(run, caplog, seeds):
    save(0.01)
    assert [run(Reads(), SMALL, checkpoints=1).reused for _ in range(2)] == [0, 2]
    save(0.02)
    assert run(Reads(), SMALL, seeds=seeds, checkpoints=1).reused == 0
    assert "differed in its error" in caplog.text
    expected = harness.run("oja[rate=0.02]", SMALL, seeds=seeds, epochs=3).runs.error
    assert_allclose(harness.load("out").runs.error, expected, rtol=1e-8)


def test_a_replay_that_runs_out_of_memory_supersedes_nothing(run):
    class Hungry(Reads):
        def start(self, setup):
            return np.empty(2**55) if Path("hungry").exists() else setup.weights

    save(0.01)
    run(Hungry(), SMALL)
    Path("hungry").touch()
    with pytest.raises(OSError, match="could not be checked"):
        run(Hungry(), SMALL, seeds=[2])
    assert harness.load("out").runs.error.notna().sum() == 2


def test_a_change_that_no_hash_sees_is_found_by_the_replay(run):
    def rule(kind):
        step = numba.njit(f"{kind}()")(lambda: 1.5)

        class Steps(PCARule):
            def advance(self, W, X):
                W += 1e-3 * step() * X.sum(axis=0)

        return Steps()

    assert [run(rule(kind), SMALL).reused for kind in ("f8", "f8", "i8")] == [0, 2, 0]


def test_a_rule_resumes_under_a_budget_in_seconds(run):
    save(0.01)
    first, again = (run(Reads(), SMALL, seeds=4, seconds=0.05, epochs=1e6, checkpoints=[1e6]) for _ in "12")
    measured = (first.runs.status != "timeout").sum()  # a busy machine can make a run's one checkpoint late
    assert (first.reused, again.reused) == (0, measured)


def test_a_disturbed_run_is_timed_again_by_the_next_command(run):
    def disturb(writer, cell, outcome):
        outcome.answer.row["pretend_busy"] = outcome.job.seed
        add(writer, cell, outcome)

    add = Writer.add
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "add", disturb)
        assert list(run("oja", SMALL).runs.busy) == [False, True]
    again = run("oja", SMALL)
    assert (again.reused, list(again.runs.sweep), again.runs.busy.any()) == (1, [1, 2], False)


def test_a_replay_is_a_little_of_a_long_run_and_all_of_a_short_one():
    def until(seconds):
        curves = np.array([np.arange(1, 101), np.linspace(0.01, 1, 100) * seconds * 0.999])
        return replay.replay_until(Measurement({"status": "unconverged"}, ["samples", "seconds"], curves))

    assert [until(0.1), until(1), until(1000)] == [100, 20, 10]


def test_a_comment_in_a_problems_file_hides_nothing(run, write):
    source = """
        import harness
        @harness.register("own")
        class Own(harness.PCAProblem):
            def data(self, rng): return rng.normal(size=(20, 6))
        """
    run("oja", "own", plugins=write("own.py", source))
    run("sanger", "own", plugins=write("own.py", source + "# edited"))
    assert list(harness.load("out").runs.problem) == ["own"] * 4


def test_what_a_module_holds_here_is_what_runs(run, write, tmp_path, monkeypatch):
    source = """
        import numpy as np, harness
        X, SCALE, CACHE = np.load("x.npy"), None, {}
        class Held(harness.PCAProblem):
            components: int = 1
            def data(self, rng): return CACHE.setdefault("one", 1) * X * (SCALE or 1)
        """
    np.save("x.npy", X)
    monkeypatch.syspath_prepend(write("held_here.py", source).parent)
    module = __import__("held_here")
    monkeypatch.setitem(sys.modules, "held_here", sys.modules.pop("held_here"))

    def top():
        return run("oja", module.Held()).components.eigenvalue.to_numpy() / TOP

    module.Held().data(None)
    np.save("x.npy", 7 * X)
    assert_allclose(top(), [1, 1])
    module.SCALE = 10
    assert_allclose(top(), [100, 100])
    module.X = 10 * X
    assert_allclose(top(), [1e4, 1e4])


def test_a_command_says_what_it_reused_and_fresh_reuses_nothing(learnbench, tmp_path):
    command = "run", "-a", "oja", "-p", SMALL, "--seeds", 3, "--out", "out", "--no-report"
    assert "Reused 0 of 3 runs" in learnbench(*command)
    harness.run("oja", SMALL, seeds=3, out=tmp_path / "out")  # which times again any that was disturbed
    assert "Reused 3 of 3 runs" in learnbench(*command)
    assert "Reused 0 of 3 runs" in learnbench(*command, "--fresh")
    assert list(harness.load(tmp_path / "out").runs.sweep) == [4] * 3
