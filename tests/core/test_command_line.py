import tomllib
from pathlib import Path

import pandas as pd
import pytest

import harness
from algorithms import rules
from harness.families.contract import problems
from harness.suites import Suite, read_suite

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.slow
def test_run_with_no_arguments_ranks_six_rules_and_writes_a_report(learnbench_process, tmp_path):
    shown = learnbench_process("run")
    runs = harness.load(tmp_path / "results/quick").runs
    pca = {"oja", "sanger", "foldiak", "aprl"}
    assert set(runs.algorithm) == {*pca, "aprl[schedule=published]", "sgd", "scg"}
    seeds = runs.groupby(["problem", "algorithm"]).size()
    assert (runs.problem.nunique(), len(seeds), seeds.min()) == (10, 35, 5) and seeds.max() > 5
    assert (runs[runs.schedule != "published"].status == "converged").mean() > 0.85
    assert all(
        name in shown for name in (*pca, "sgd", "scg", *runs.problem, f"{len(runs)}/{len(runs)}", "left")
    )
    assert "<svg" in (page := (tmp_path / "results/quick/report.html").read_text()) or "data:image" in page


@pytest.mark.slow
def test_divergence_is_a_result_that_the_ranking_and_report_show(learnbench, tmp_path):
    assert "diverged" in learnbench("run", "-a", "sanger[rate=1]", "-p", "wine", "--seeds", 1, "--out", "out")
    assert "diverged" in (tmp_path / "out/report.html").read_text()


def test_list_shows_everything_registered(learnbench):
    words = learnbench("list").split()
    assert {*rules, *problems, "quick", "full"} <= set(words)
    assert "a constant step" in learnbench("list", "sanger")


@pytest.mark.slow
def test_a_suite_file_brings_its_plugins_and_data_and_options_override_it(learnbench, write, tmp_path):
    write("suite/rule.py", "from algorithms import *\n@register('mine')\nclass Mine(rules['oja']): ...\n")
    write("suite/points.csv", "a;b;name\r\n1,5;2;x\r\n2,5;1;y\r\n0,5;6;z\r\n")
    write(
        "suite/mine.toml",
        """
        \ufeffalgorithms = ["mine[gain=[1,2]]"]
        problems = "spiked[n=8,samples=30]"
        plugins = ["rule.py"]
        seeds = 4
        epochs = 3
        [[data]]
        file = "points.csv"
        components = 1
        """,
    )
    shown = learnbench("run", "suite/mine.toml", "--seeds", 2, "--no-report")
    runs = harness.load(tmp_path / "results/mine").runs
    assert (len(runs), set(runs.epochs), set(runs.n)) == (8, {3}, {8, 2})
    assert "'name'" in shown  # the column left out


def test_a_suite_survives_being_written_and_read(tmp_path):
    suite = Suite(
        ["a[b='\"é😀']"], ["c"], seeds=[1, 5], data=[{"file": str(tmp_path / "x\\y"), "hidden": [2, 3]}]
    )
    (tmp_path / "s.toml").write_text(suite.to_toml(), encoding="utf-8")
    assert read_suite(str(tmp_path / "s.toml")) == suite
    assert "epochs" not in tomllib.loads(suite.to_toml())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quik"], "Did you mean 'quick'?"),
        (["run", "-a", "snager"], "Did you mean 'sanger'?"),
        (["run", "typo.toml"], "Did you mean 'seeds'?"),
        (["run", "broken.toml"], "line 1"),
        (["run", "--components", 3], "--components goes with --data"),
        (["run", "--data", "absent.csv"], "no such file"),
        (["run", "--plugin", "absent.py"], "no plug-in file"),
        (["report", "absent"], "no results"),
    ],
)
def test_bad_input_exits_with_2(learnbench, write, tmp_path, arguments, message):
    write("typo.toml", "seed = 3")
    write("broken.toml", "seeds = = 3")
    assert message in learnbench(*arguments, status=2)
    assert not (tmp_path / "results").exists()


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data files are not beside the checkout")
def test_public_data_files_give_their_known_eigenvalues():
    expected = pd.read_csv(SHARED_DATA / "EXPECTED.tsv", sep="\t")
    files = [harness.Data(SHARED_DATA / name, components=1) for name in expected.file]
    results = harness.run("sanger", files, seeds=1)
    assert list(results.runs.rows) == list(expected.rows)
    assert list(results.runs.n) == list(expected.numeric_columns)
    assert list(results.components.eigenvalue) == pytest.approx(list(expected.largest_eigenvalue), rel=1e-5)
    assert set(results.runs.status) == {"converged"}
