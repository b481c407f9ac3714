"""`learnbench track init`, and real asv on what it writes. No time is compared."""

import ast
import json
import math
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
from algorithms import Solver, rules
from harness.statistics import ranking
from harness.tracking.case import Case, Workload
from harness.tracking.checkout import Checkout
from harness.tracking.initialise import default_branch, initialise
from harness.tracking.suite import TrackedSuite, add_benchmarks, by_title

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
RULE = """
import numpy as np
from algorithms import PCARule, register

@register("mine")
class Mine(PCARule):
    rate: float = 0.001

    def advance(self, W, X):
        for x in X:
            y = W @ x
            W += self.rate * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
"""


def git(*arguments):
    identity = "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=0"
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "Change")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (root := tmp_path.resolve() / "it's a {repo} $HOME").mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init", "--initial-branch", "trunk")
    Path("mine.py").write_text(RULE)
    return root


@pytest.mark.slow
def test_asv_flags_a_worse_commit_and_not_a_comment(repository, tmp_path):
    def asv(*arguments):
        machine_file = (
            f"import asv.machine as m; m.MachineCollection.get_machine_file_path = lambda: {file!r}"
        )
        command = [sys.executable, "-c", f"{machine_file}; import asv.main; asv.main.main()", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | installed)
        return done.returncode, done.stdout + done.stderr

    file, starts = str(tmp_path / "machine.json"), tmp_path / "starts"
    installed = {"PYTHONPATH": os.pathsep.join([str(repository / "lib"), str(ROOT)])}
    Path("mine.py").unlink()
    commit()
    example = re.search(
        r"```python\n(# ica.py.*?)```", (DOCS / "writing-a-problem.md").read_text("utf-8"), re.S
    )
    Path("my 'ica'.py").write_text(f"import steps\n{example[1].replace('0.002', 'steps.RATE')}", "utf-8")
    Path("suite.toml").write_text("plugins = [\"my 'ica'.py\"]\nproblems = 'mixture'\nepochs = 3\nseeds = 1")
    Path("lib").mkdir()
    (steps := Path("lib/steps.py")).write_text("RATE = 0.005\n")
    command = [sys.executable, "-m", "harness", "track", "init", "suite.toml"]
    subprocess.run(command, check=True, env=os.environ | installed)
    for text in ("RATE = 0.005\n", "RATE = 0.005  # a comment\n", "RATE = 0.00001\n"):
        steps.write_text(f"import sys\nprint(sys.argv[1], file=open({str(starts)!r}, 'a'))\n{text}")
        commit()
    steps.write_text("raise RuntimeError('the working tree was read')")
    asv("machine", "--yes")
    options = "--show-stderr", "--bench", "amari"
    status, log = asv("continuous", "HEAD~1", "HEAD", "--attribute", "rounds=3", *options)
    assert starts.read_text().count("run_server") == 2  # one for each commit, and none for each round
    assert status == 1 and re.search(r"\| \+ .*rules.infomax_on_mixture.track_amari_error", log), log
    status, log = asv("continuous", "HEAD~2", "HEAD~1", *options)
    assert status == 0 and "NOT SIGNIFICANTLY CHANGED" in log and "n/a" not in log, log
    status, log = asv("run", "HEAD~3^!", *options)
    assert status == 0 and "n/a" in log, log


@pytest.mark.slow
def test_the_documented_suite_gives_the_figures_of_a_sweep(repository):
    suite = re.search(r"```toml\n(.*?)```", (DOCS / "tracking.md").read_text("utf-8"), re.S)[1]
    Path("suite.toml").write_text(suite)
    Path("my_rule.py").write_text(RULE.replace('"mine"', '"my_rule"'))

    def classes(seed):
        X = np.random.default_rng(seed).normal(size=(50, 5)) * [2, 1.5, 1, 0.1, 0.1]
        np.savetxt("mine.csv", X, delimiter=",")
        add_benchmarks(module := {"__file__": "benchmarks/rules.py"}, repository, "suite.toml", [])
        return module

    before, after = classes(0), classes(1)
    digits, data = "my_rule_rate_0_003_on_digits", "my_rule_rate_0_01_on_mine_csv_components_3"
    assert len([title for title in after if "_on_" in title]) == 4
    assert before[digits].version == after[digits].version and before[data].version != after[data].version
    assert after[data].track_flops_to_target.version != before[data].track_flops_to_target.version
    assert "track_captured_variance" not in vars(after[data])  # asv takes a rise for a regression
    runs = harness.run("my_rule[rate=0.01]", harness.Data("mine.csv", components=3), seeds=3, epochs=20).runs
    expected = statistics.geometric_mean(runs.subspace_error)
    assert after[data]().track_subspace_error() == pytest.approx(expected, rel=1e-3)
    for missing in (after[data].track_later_measure, after["__getattr__"]("gone_on_digits").time_learning):
        with pytest.raises(NotImplementedError):
            missing.setup()


def test_files_go_to_the_top_with_paths_as_text(repository, monkeypatch):
    (folder := Path("my rules")).mkdir()
    Path("mine.py").rename(folder / "o'{x}.py")
    monkeypatch.chdir(folder)
    done = initialise(None, ["o'{x}.py"])
    assert {each.rule for each in done.tracked.pairings} == {"mine"}
    call = ast.parse((repository / "benchmarks/tracked/rules.py").read_text("utf-8")).body[-1].value
    assert [ast.literal_eval(each.value) for each in call.keywords] == [None, ["my rules/o'{x}.py"]]
    config = json.loads((repository / "asv.conf.json").read_text())
    assert config.pop("branches") == ["trunk"] and str(repository.parent) not in str(config)


@pytest.mark.parametrize("file", ["asv.conf.json", "asv.conf.jsonc", "benchmarks/tracked/rules.py"])
def test_nothing_is_overwritten(repository, file):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("mine")
    before = set(repository.rglob("*"))
    with pytest.raises(ValueError, match="already exists"):
        initialise(None, ["mine.py"])
    assert Path(file).read_text() == "mine" and set(repository.rglob("*")) == before


@pytest.mark.parametrize(
    ("suite", "plugin", "message"),
    [
        ("absent.toml", "mine.py", "no suite or file"),
        ("quick", "absent.py", "no plug-in file"),
        ("objectives", "mine.py", "no problem suits mine"),
        ("misspelt.toml", "mine.py", "no algorithm 'mien'"),
    ],
)
def test_bad_input_writes_nothing(repository, suite, plugin, message):
    Path("misspelt.toml").write_text("algorithms = 'mien'\nproblems = 'digits'")
    with pytest.raises(ValueError, match=message):
        initialise(suite, [plugin])
    assert {each.name for each in repository.iterdir()} == {".git", "mine.py", "misspelt.toml"}


@pytest.mark.slow
def test_it_needs_a_repository(learnbench, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert "not in a git repository" in learnbench("track", "init", status=2)


def test_the_default_branch_is_not_merely_the_current_one(repository, monkeypatch):
    commit()
    git("checkout", "-b", "feature")
    assert default_branch() == "trunk"
    git("branch", "master")
    assert default_branch() == "master"
    git("clone", ".", "clone")
    monkeypatch.chdir("clone")
    git("checkout", "-b", "main")
    assert default_branch() == "feature"
    git("branch", "--delete", "feature")
    assert default_branch() == "origin/feature"


def test_names_are_distinct_and_do_not_follow_a_commits_defaults(repository):
    Path("s.toml").write_text("algorithms = 'mine[rate=[0.001,-0.001,0.01]]'\nproblems = 'wine'")

    def titles():
        return list(by_title(TrackedSuite(Checkout(repository), "s.toml", ["mine.py"]).pairings))

    before = titles()
    Path("mine.py").write_text(RULE.replace("0.001", "0.01"))
    assert titles() == before and len(before) == 3
    Path("mine.py").write_text(f"{RULE}\n    def validate(self):\n        raise ValueError('broken')")
    with pytest.raises(ValueError, match="broken"):
        titles()


def test_code_from_the_working_tree_is_refused(repository):
    harness.load_plugin("mine.py")
    try:
        with pytest.raises(ValueError, match="working tree"):
            Checkout(repository, str(repository / ".asv/env")).check_imports(repository / "benchmarks")
    finally:
        del sys.modules[rules["mine"].__module__]


@pytest.mark.slow
def test_an_unknown_minimum_gives_the_cost_of_a_report_with_the_built_in_rules():
    class Valley(harness.ObjectiveProblem):
        minimum = None

        def start(self, rng):
            return rng.normal(size=3)

        def objective(self):
            scales = np.array([1.0, 3.0, 10.0])
            return lambda w: (w @ (scales * w) - 5, 2 * scales * w)

    report = ranking(harness.run(None, Valley(), seeds=3, epochs=30), "samples").set_index("algorithm")
    case = Case(rules["lbfgs"](), Workload(Valley(), 30))
    assert case.cost_to_target("samples") == report.expected["lbfgs"]


def test_an_unknown_minimum_below_zero_gives_a_positive_gap():
    class Bowl(harness.ObjectiveProblem):
        minimum = None

        def start(self, rng):
            return np.ones(3)

        def objective(self):
            return lambda w: (w @ w - 5, 2 * w)

        def measures(self, fit):
            return {"negative": -1}

    class Halfway(Solver):
        def solve(self, objective, w, report):
            objective(w / 2)
            report(w / 2)

    workload = Workload(Bowl(), 30)
    good = Case(rules["lbfgs"](), workload)
    assert workload.minimum == pytest.approx(-5)
    assert 0 < good.error("loss") < 1e-10 and good.cost_to_target("samples") < 30
    assert math.isnan(good.error("negative"))
    assert Case(Halfway(), workload).error("loss") == pytest.approx(0.75)
    assert Case(Halfway(), workload).cost_to_target("samples") == pytest.approx(2 * 30)
