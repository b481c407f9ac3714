import os
import subprocess
import sys

import pytest

import algorithms
import harness
from harness.measuring.measure import measure
from harness.sweeps.workers.hashing import CodeHash

SMALL = "spiked[n=6,samples=40,components=1]"
RULE = """
    import numba
    from algorithms import PCARule, register
    from steps import step

    @numba.njit(cache=True)
    def learn(W, X):
        for x in X:
            y = 0.0
            for j in range(len(x)):
                y += W[0, j] * x[j]
            for j in range(len(x)):
                W[0, j] += step() * y * (x[j] - y * W[0, j])

    @register("mine")
    class Mine(PCARule):
        def advance(self, W, X):
            learn(W, X)
"""
STEPS = """
    import numba
    @numba.njit(cache=True)
    def step():
        return {}
"""


@pytest.mark.slow
def test_a_change_in_a_helper_file_is_never_answered_from_old_results_or_code(write, tmp_path):
    plugin, out = write("rule.py", RULE), tmp_path / "out"
    for rate in ("0.01", "0.02"):
        write("steps.py", STEPS.format(rate))
        runs = harness.run(["mine", f"oja[rate={rate}]"], SMALL, seeds=1, plugins=[plugin], out=out).runs
        assert runs.error.iloc[0] == pytest.approx(runs.error.iloc[1], rel=1e-8)
        assert list(runs.flops.isna()) == [True, False]
    assert harness.load(out).superseded == 1


@pytest.mark.slow
def test_a_script_needs_no_guard_and_its_rule_is_known_by_the_values_it_uses(write, tmp_path):
    write(
        "script.py",
        f"""
        import sys
        import numba, numpy as np
        import algorithms, harness

        RATE = np.array([float(sys.argv[1])])

        @numba.njit
        def rate():
            return RATE[0]

        @algorithms.register("mine")
        class Mine(algorithms.PCARule):
            unused: int = 1
            def advance(self, W, X):
                print("a rule may print")
                for x in X:
                    W += rate() * (W @ x) * (x - W @ x * W)

        disturbed = harness.load("out").runs.busy.sum() if sys.argv[2:] else 0
        found = harness.run(["mine[unused=[1,2]]", f"oja[rate={{RATE[0]}}]"], "{SMALL}", seeds=1, out="out",
                            checkpoints=1)
        print(found.reused + disturbed, np.allclose(found.runs.error, found.runs.error[0], rtol=1e-8))
        """,
    )
    outputs = [
        subprocess.run([sys.executable, "script.py", *given], cwd=tmp_path, capture_output=True, text=True)
        for given in (["0.01"], ["0.01", "again"], ["0.02"])
    ]
    assert [done.stdout for done in outputs] == ["0 True\n", "3 True\n", "0 True\n"], outputs[0].stderr


@pytest.mark.slow
def test_an_installed_package_is_found_by_its_entry_point(write, tmp_path, learnbench_process, monkeypatch):
    write("site-packages/theirs/__init__.py", RULE.replace("from steps", "from .steps"))
    write("site-packages/theirs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    write("site-packages/theirs-1.dist-info/entry_points.txt", "[learnbench.algorithms]\nmine = theirs\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=os.pathsep)
    errors = []
    for rate in ("0.01", "0.002"):
        write("site-packages/theirs/steps.py", STEPS.format(rate))
        learnbench_process("run", "-a", "mine", "-p", SMALL, "--seeds", 1, "--out", "out", "--no-report")
        errors += list(harness.load(tmp_path / "out").runs.error)
    assert errors[0] != errors[1]


def test_problems_and_objectives_register_the_same_way(write):
    plugin = write(
        "problems.py",
        """
        import numpy as np
        import harness

        @harness.register("stretched")
        class Stretched(harness.PCAProblem):
            stretch: float = 3.0
            def data(self, rng):
                return np.vstack([np.eye(6), -np.eye(6)]) * [self.stretch, 1, 1, 1, 1, 1]

        @harness.register("bowl")
        class Bowl(harness.ObjectiveProblem):
            minimum = -2.0
            def start(self, rng):
                return rng.normal(size=3)
            def objective(self):
                return lambda w: (w @ w - 2, 2 * w)

        @harness.register("faulty")
        class Faulty(harness.PCAProblem):
            def data(self, rng):
                return 1 / 0
        """,
    )
    problems = ["stretched[components=1,stretch=6]", "bowl", "faulty"]
    results = harness.run(["sanger", "scg", "sklearn_lbfgs"], problems, seeds=1, plugins=[plugin])
    assert list(results.runs.algorithm) == ["sanger", "scg", "sanger"]
    assert list(results.runs.status) == ["converged", "converged", "failed"]
    assert results.components.eigenvalue[0] == pytest.approx(6)
    assert abs(results.runs.loss[1]) < 1e-12
    assert f"{plugin}, line 21" in results.runs.message[2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef broken(:\n", r"SyntaxError.*bad\.py, line 2"),
        ("x = 1\n\nimport absent_module\n", r"absent_module.*bad\.py, line 3"),
        ("import sys\nsys.exit(0)\n", r"SystemExit.*bad\.py, line 2"),
        (
            "from algorithms import *\n@register('oja')\nclass Mine(PCARule): ...\n",
            r"'oja' is already taken by .*oja\.py.*bad\.py, line 2",
        ),
        ("from algorithms import *\n@register('x')\nclass Mine: ...\n", r"subclass of one of: PCARule"),
    ],
)
def test_a_broken_plugin_gives_its_file_and_line(write, source, message):
    with pytest.raises(ValueError, match=message):
        harness.load_plugin(write("bad.py", source))


def test_two_plugins_cannot_share_a_name(write):
    source = "from algorithms import *\n@register('twin')\nclass Twin(PCARule): ...\n"
    assert (
        harness.load_plugin(write("one.py", source))
        == harness.load_plugin(write("one.py", source))
        == ["twin"]
    )
    with pytest.raises(ValueError, match=r"already taken by .*one\.py, line 2"):
        harness.load_plugin(write("two.py", source))


PLAIN = """
    from algorithms import PCARule, register
    GAIN = 1
    CALLS = []

    @register("mine")
    class Mine(PCARule):
        rate: float = {rate}
        unused: int = 0
        def advance(self, W, X):
            CALLS.append(len(X))
            for x in X:
                W += GAIN * self.rate * (W @ x) * (x - W @ x * W)
"""


def test_a_file_that_differs_from_what_is_in_memory_is_not_measured(write, tmp_path):
    def run():
        return harness.run("mine", SMALL, seeds=1, out=tmp_path / "out").runs.iloc[0]

    harness.load_plugin(write("rule.py", PLAIN.format(rate=0.01)))
    module = sys.modules[algorithms.rules["mine"].__module__]
    module.CALLS.append(1)
    assert run().status == "converged"
    module.GAIN = 5
    assert "GAIN is 5 where the sweep was started, but 1" in run().message
    module.GAIN = 1
    write("rule.py", PLAIN.format(rate=0.05))
    assert "Mine.rate is 0.01 where the sweep was started, but 0.05" in run().message


def test_an_edit_supersedes_every_spec_of_the_rule(write, tmp_path):
    for rate, spec in ((0.01, "mine[unused=[0,1]]"), (0.05, "mine")):
        harness.run(spec, SMALL, seeds=1, plugins=[write("rule.py", PLAIN.format(rate=rate))], out=tmp_path)
    assert list(harness.load(tmp_path).runs.algorithm) == ["mine"]


@pytest.mark.parametrize("name", [None, "__main__", __name__])
@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("def step(): return {}", (1, 2)),
        ("def step(): return step.size\nstep.size = {}", (1, 2)),
        ("class Steps:\n    size = {}\n    def get(self): return self.size\nstep = Steps().get", (1, 2)),
    ],
)
def test_code_with_no_file_is_known_by_all_that_it_uses(name, source, values):
    def hashed(value):
        names = {"__name__": name} if name else {}
        rule = "from algorithms import PCARule\nclass Mine(PCARule):\n    def advance(self, W, X): step()"
        exec(f"{source.format(value)}\n{rule}", names)
        return CodeHash(names["Mine"]()).hash

    assert hashed(values[0]) == hashed(values[0]) != hashed(values[1])


@pytest.mark.slow
def test_a_helper_imported_by_a_computed_name_travels_too(write):
    write("steps.py", STEPS.format(0.01))
    source = RULE.replace(
        "from steps import step", "import importlib; step = importlib.import_module('steps').step"
    )
    assert harness.run("mine", SMALL, seeds=1, plugins=[write("rule.py", source)]).runs.error.notna().all()


def test_an_objective_that_falls_below_its_stated_minimum_has_not_converged():
    class Pit(harness.ObjectiveProblem):
        def start(self, rng):
            return [0.0]

        def objective(self):
            return lambda w: ((w[0] - 3) ** 2 - 100, 2 * (w - 3))

    with pytest.raises(ValueError, match="Set the problem's `minimum`"):
        measure(algorithms.rules["scg"](), Pit().task(0), 0, 20, None)


@pytest.mark.slow
def test_a_file_that_a_plugin_leaves_open_is_written_at_exit(write, tmp_path):
    source = f"log = open({str(tmp_path / 'log')!r}, 'w')\nlog.write('kept')\ndef cycle(): pass\n"
    command = [sys.executable, "-m", "harness", "list", "oja", "--plugin", write("logs.py", source)]
    subprocess.run(command, check=True, capture_output=True)
    assert (tmp_path / "log").read_text() == "kept"
