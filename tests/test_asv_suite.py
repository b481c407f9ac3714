"""The asv suite's figures, its making from the registry, and the planted changes. Nothing here is timed."""

import json
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from asv.runner import BENCHMARK_RUN_SCRIPT

import harness
from algorithms import PCARule, rules
from benchmarks import planted
from benchmarks.tracking import plugins
from benchmarks.tracking.workloads import PROBLEMS, case_of
from harness.tracking.case import Case

ROOT = Path(__file__).parent.parent
PLUGIN = """
from algorithms import PCARule, register

@register("idle_rule")
class Idle(PCARule):
    def advance(self, state, X):
        return 7 * len(X)

@register("needy_rule")
class Needy(Idle):
    size: int
"""


class Idle(PCARule):
    def advance(self, state, X):
        return 7 * len(X)


def asv_runner(folder, *arguments, plugin=""):
    """Call the script by which asv discovers and runs benchmarks."""
    script = BENCHMARK_RUN_SCRIPT
    mode, *rest = arguments
    command = [sys.executable, script, mode, ROOT / "benchmarks/tracking", *rest, folder / "out.json"]
    subprocess.run(command, cwd=folder, env=os.environ | {"LEARNBENCH_PLUGINS": str(plugin)}, check=True)
    return json.loads((folder / "out.json").read_text())


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    return tmp_path / "mine.py"


def test_the_config_that_asv_reads_is_a_plain_copy():
    assert not (ROOT / "asv.conf.json").is_symlink()  # git on Windows would check out the link's text
    assert (ROOT / "asv.conf.json").read_bytes() == (ROOT / "asv.json").read_bytes()


def test_every_rule_is_tracked_with_units_and_versions(tmp_path, plugin):
    found = {each["name"]: each for each in asv_runner(tmp_path, "discover", plugin=plugin)}
    built_in = [rule for rule in rules.values() if rule.__module__.startswith("algorithms.")]
    errors = {"pca": ["subspace_error", "eigenvalue_error"], "network": ["loss"]}
    shared = ["flops", "memory", "weight_error", "samples_to_target", "flops_to_target"]
    for rule in [*built_in, SimpleNamespace(name="idle_rule", family="pca", baseline=False)]:
        prefix = f"rules.{rule.family}_{rule.name}"
        for figure in ["time_learning", *(f"track_{each}" for each in shared + errors[rule.family])]:
            assert found[f"{prefix}.{figure}"]["params"] == [["'small'", "'medium'", "'large'"]]
        assert (f"{prefix}.time_compiling" in found) != rule.baseline
    assert not any("needy_rule" in name for name in found)
    assert all(each["unit"] != "unit" and each["version"].isdigit() for each in found.values())
    # With six samples a side asv's rank test can never pass its threshold, and with one it has no test.
    assert all(3 <= each["rounds"] <= 5 for each in found.values() if each["type"] == "time")


def test_a_commit_without_the_rule_skips_it(tmp_path, plugin):
    benchmark = "run", "rules.pca_idle_rule.track_flops-0", "{}", "None"
    assert asv_runner(tmp_path, *benchmark, plugin=plugin) == 7 * 12_500
    assert math.isnan(asv_runner(tmp_path, *benchmark))


def test_this_commits_costs_to_target_are_not_skipped(tmp_path, plugin):
    benchmark = "run", "rules.pca_idle_rule.track_samples_to_target-0", "{}", "None"
    assert asv_runner(tmp_path, *benchmark, plugin=plugin) == 2 * 50_000


def test_figures_are_those_of_a_sweep():
    spec, epochs = PROBLEMS["pca"]["small"]
    runs = harness.run("sanger", spec, seeds=3, epochs=epochs, checkpoints=150).runs
    case = case_of(rules["sanger"](), "small")
    for column in ("subspace_error", "weight_error", "eigenvalue_error"):
        assert case.error(column) == pytest.approx(statistics.geometric_mean(runs[column]), rel=1e-3)
    for cost in ("samples", "flops"):
        assert case.cost_to_target(cost) == pytest.approx(runs[f"{cost}_to_target"].mean(), rel=1e-3)


@pytest.mark.parametrize(
    "figure",
    [
        Case.seconds,
        Case.flops,
        Case.peak_bytes,
        lambda case: case.error("subspace_error"),
        lambda case: case.cost_to_target("samples"),
    ],
)
def test_divergence_fails_every_figure(figure):
    with pytest.raises(ArithmeticError, match="diverged"):
        figure(case_of(rules["sanger"](rate=100.0), "small"))


def test_errors_at_rounding_level_are_all_the_same():
    case = case_of(rules["exact_pca"](), "small")
    assert {case.error(column) for column in ("subspace_error", "weight_error", "eigenvalue_error")} == {
        1e-12
    }


def test_a_missed_target_costs_two_budgets_even_if_the_rule_gives_up():
    class Quitter(Idle):
        def finished(self, state):
            return True

    for rule in (Idle(), Quitter()):
        assert case_of(rule, "small").cost_to_target("samples") == 2 * 50_000
        assert case_of(rule, "small").cost_to_target("flops") == 2 * 7 * 50_000


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
def test_memory_counts_what_numpy_and_kernels_allocate(wrap):
    allocate = wrap(lambda: np.ones(1_000_000))

    class Hoarder(Idle):
        def advance(self, state, X):
            allocate()

    extra = case_of(Hoarder(), "small").peak_bytes() - case_of(Idle(), "small").peak_bytes()
    assert extra == pytest.approx(8e6, rel=0.02)


def test_a_busy_machine_adds_no_memory(monkeypatch):
    case = case_of(Idle(), "small")
    quiet = case.peak_bytes()
    monkeypatch.setattr("harness.measuring.busy._share_lost", lambda trial: 0.5)
    monkeypatch.setattr("harness.measuring.busy.Retimer._is_busy_now", lambda self: True)
    monkeypatch.setattr("harness.measuring.busy.Retimer._is_worth_retiming", lambda self, trial: True)
    assert case.peak_bytes() == pytest.approx(quiet, rel=0.02)


def test_a_hiccup_in_every_repeat_leaves_the_time_unchanged(monkeypatch):
    hiccups = iter(np.eye(10)[[2, 5, 7]])

    def timed_run(_):
        seconds = np.cumsum(0.1 + next(hiccups))
        return SimpleNamespace(curve=lambda _: seconds)

    monkeypatch.setattr(Case, "_timed_run", timed_run)
    monkeypatch.setattr("harness.tracking.case._LEAST_SECONDS", 0)
    assert case_of(Idle(), "small").seconds() == pytest.approx(1.0)


def test_a_relative_plugin_comes_from_the_commit_under_test(tmp_path, plugin, monkeypatch):
    loaded = []
    monkeypatch.setattr(plugins, "load_plugin", loaded.append)
    monkeypatch.setenv("LEARNBENCH_PLUGINS", plugin.name)
    with pytest.raises(ValueError, match="full path"):
        plugins.load_plugins()
    monkeypatch.setenv("ASV_ENV_DIR", str(tmp_path / "env"))
    monkeypatch.setenv("ASV_CONF_DIR", str(tmp_path))
    plugins.load_plugins()  # a commit from before the file
    (committed := tmp_path / "env/project/mine.py").parent.mkdir(parents=True)
    committed.touch()
    plugins.load_plugins()
    assert loaded == [committed]
    monkeypatch.setenv("LEARNBENCH_PLUGINS", "misspelt.py")
    with pytest.raises(ValueError, match="misspelt"):
        plugins.load_plugins()


def test_the_planted_script_reads_asvs_table():
    log = """
| Change   | Before [c31a8e7f] <main>   | After [0a1b2c3d] <slower>   |   Ratio | Benchmark (Parameter) |
|----------|----------------------------|-----------------------------|---------|-----------------------|
| +        | 804±30μs                   | 1.70±0.01ms                 |    2.11 | a.time_learning('x')  |
| -        | 0.002                      | 0.001                       |    0.5  | a.track_loss('x')     |
"""
    verdict = planted.Verdict(1, log)
    assert verdict.ratios("+") == {"a.time_learning('x')": 2.11}
    assert verdict.ratios("-") == {"a.track_loss('x')": 0.5}
    assert [name for name, each in planted.CHANGES.items() if each.is_judged_rightly(verdict)] == ["slower"]


def test_a_change_that_no_longer_fits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(planted, "_git", lambda *_: None)
    (tmp_path / "algorithms.py").write_text("rules = []\n")
    for file in ("gone.py", "algorithms.py"):
        with pytest.raises(SystemExit, match="Cannot plant 'x'"):
            planted.plant(tmp_path, "x", planted.Change(file, "renamed_helper\n", bool))
