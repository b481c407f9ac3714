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
from harness.families.contract import problems
from harness.statistics import ranking
from harness.tracking.case import Case, Workload, is_built_in

ROOT = Path(__file__).parent.parent
ROWS, EPOCHS = 200, 20
SPIKED = problems["spiked"](n=8, components=2, samples=ROWS, noise=1, target=1e-3)


class Idle(PCARule):
    def advance(self, state, X):
        return 7 * len(X)


def case_of(rule, problem=SPIKED, epochs=EPOCHS):
    return Case(rule, Workload(problem, epochs))


def allow_repeats(monkeypatch, count):
    clock = iter([0] * count + [math.inf])
    monkeypatch.setattr("harness.tracking.case.time", SimpleNamespace(perf_counter=lambda: next(clock)))


def asv_runner(folder, mode, *arguments):
    """Call the script by which asv discovers and runs benchmarks."""
    command = [sys.executable, BENCHMARK_RUN_SCRIPT, mode, ROOT / "benchmarks/tracking", *arguments]
    environment = os.environ | {"ASV_PYTHONPATH": str(ROOT)}  # asv drops a plain PYTHONPATH
    subprocess.run([*command, folder / "out.json"], cwd=folder, env=environment, check=True)
    return json.loads((folder / "out.json").read_text())


def test_the_config_that_asv_reads_is_a_plain_copy():
    assert not (ROOT / "asv.conf.json").is_symlink()  # git on Windows would check out the link's text
    assert (ROOT / "asv.conf.json").read_bytes() == (ROOT / "asv.json").read_bytes()


@pytest.mark.slow
def test_every_rule_is_tracked_at_three_sizes_with_units_and_versions(tmp_path):
    found = {each["name"]: each for each in asv_runner(tmp_path, "discover")}
    errors = {"pca": ["subspace_error", "eigenvalue_error"], "network": ["loss"]}
    shared = ["flops", "memory", "weight_error", "samples_to_target", "flops_to_target"]
    for rule in filter(is_built_in, rules.values()):
        suites = [f"{rule.family}_baselines"] * 3 if rule.baseline else ["large", "medium", "small"]
        for figure in ["time_learning", *(f"track_{each}" for each in shared + errors[rule.family])]:
            names = [name for name in found if f".{rule.name}_on_" in name and name.endswith(f".{figure}")]
            assert sorted(name.partition(".")[0] for name in names) == suites, (rule.name, figure)
        assert (f"compiling.{rule.family}_{rule.name}.time_compiling" in found) != rule.baseline
    assert all(each["unit"] != "unit" and each["version"].split("-")[0].isdigit() for each in found.values())
    # With six samples a side asv's rank test can never pass its threshold, and with one it has no test.
    assert {each["rounds"] for each in found.values() if each["type"] == "time"} == {3, 16}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["small.later_on_digits.track_flops", "compiling.pca_later.time_compiling"])
def test_a_commit_without_the_rule_skips_it(tmp_path, name):
    assert math.isnan(asv_runner(tmp_path, "run", name, "{}", "None"))


@pytest.mark.slow
def test_errors_are_those_of_a_sweep():
    results = harness.run("sanger", SPIKED, seeds=3, epochs=EPOCHS)
    case = case_of(rules["sanger"]())
    for column in ("subspace_error", "weight_error", "eigenvalue_error"):
        assert case.error(column) == pytest.approx(statistics.geometric_mean(results.runs[column]), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "problem", "epochs", "reached"),
    [
        ("sanger", SPIKED, 200, {3}),
        ("sanger", SPIKED, 20, {1, 2}),  # hits and misses together
        ("exact_pca", SPIKED, 1, {3}),  # a single checkpoint
        ("scg", problems["teacher"](n=4, hidden=2, samples=100, noise=0.03, target=0.02), 100, {3}),
    ],
)
def test_costs_to_target_are_those_of_a_report(rule, problem, epochs, reached):
    report = ranking(harness.run(rule, problem, seeds=3, epochs=epochs)).set_index("measure")
    assert report.reached["samples"] in reached
    case = case_of(rules[rule](), problem, epochs)
    np.testing.assert_equal(case.cost_to_target("flops"), report.expected.get("flops", math.nan))
    assert case.cost_to_target("samples") == report.expected["samples"]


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
        figure(case_of(rules["sanger"](rate=100.0)))


def test_errors_at_rounding_level_are_all_the_same():
    case = case_of(rules["exact_pca"]())
    assert {case.error(column) for column in ("subspace_error", "weight_error", "eigenvalue_error")} == {
        1e-12
    }


def test_a_missed_target_costs_two_budgets_even_if_the_rule_gives_up():
    class Quitter(Idle):
        def finished(self, state):
            return True

    for rule in (Idle(), Quitter()):
        assert case_of(rule).cost_to_target("samples") == pytest.approx(2 * ROWS * EPOCHS)
        assert case_of(rule).cost_to_target("flops") == pytest.approx(2 * 7 * ROWS * EPOCHS)


def test_flops_are_those_of_a_quarter_of_the_budget():
    assert case_of(Idle()).flops() == 7 * ROWS * EPOCHS / 4


def test_a_rule_that_counts_no_flops_skips_them():
    class Uncounted(PCARule):
        def advance(self, state, X):
            pass

    case = case_of(Uncounted())
    assert math.isnan(case.flops()) and math.isnan(case.cost_to_target("flops"))


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
def test_memory_counts_what_numpy_and_kernels_allocate(wrap):
    allocate = wrap(lambda: np.ones(1_000_000))

    class Hoarder(Idle):
        def advance(self, state, X):
            allocate()

    extra = case_of(Hoarder()).peak_bytes() - case_of(Idle()).peak_bytes()
    assert extra == pytest.approx(8e6, rel=0.02)


def test_an_interruption_in_every_repeat_leaves_the_time_unchanged(monkeypatch):
    delays = iter(np.eye(10)[[2, 5, 7]])

    def timed_run(_):
        seconds = np.cumsum(0.1 + next(delays))
        return SimpleNamespace(curve=lambda _: seconds)

    monkeypatch.setattr(Case, "_timed_run", timed_run)
    allow_repeats(monkeypatch, 3)
    assert case_of(Idle()).seconds() == pytest.approx(1.0)


def test_the_repeats_of_a_time_have_their_weights_in_other_places(monkeypatch):
    places = set()

    class Noting(Idle):
        def advance(self, state, X):
            places.add(state.ctypes.data % 4096)

    allow_repeats(monkeypatch, 20)
    case_of(Noting(), problems["spiked"](n=64, components=5, samples=ROWS), epochs=1).seconds()
    assert len(places) > 12


def test_the_planted_script_reads_asvs_table():
    log = """
| Change   | Before [c31a8e7f] <main>   | After [0a1b2c3d] <slower>   |   Ratio | Benchmark (Parameter) |
|----------|----------------------------|-----------------------------|---------|-----------------------|
| +        | 804±30μs                   | 1.70±0.01ms                 |    2.11 | a.time_learning('x')  |
| -        | 0.002                      | 0.001                       |    0.5  | a.track_loss('x')     |
"""
    output = planted.AsvOutput(1, log)
    assert output.ratios("+") == {"a.time_learning('x')": 2.11}
    assert output.ratios("-") == {"a.track_loss('x')": 0.5}
    expected = [name for name, each in planted.CHANGES.items() if each.is_expected(output)]
    assert expected == ["slower", "plugin-slower"]


def test_the_planted_script_knows_sangers_error_by_its_name():
    def is_expected(rule):
        row = f"| + | 0.001 | 0.002 | 2.00 | medium.{rule}_on_spiked_n_64.track_subspace_error |"
        return planted.CHANGES["inaccurate"].is_expected(planted.AsvOutput(1, row))

    assert is_expected("sanger") and not is_expected("oja")


def test_a_change_that_no_longer_fits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(planted, "_git", lambda *_: None)
    (tmp_path / "algorithms.py").write_text("rules = []\n")
    for file in ("gone.py", "algorithms.py"):
        with pytest.raises(SystemExit, match="Cannot plant 'x'"):
            planted.plant(tmp_path, "x", planted.Change(file, "renamed_helper\n", bool))
