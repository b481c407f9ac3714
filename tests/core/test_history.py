"""No run is lost, by its own sweep or by a later one."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import harness
from algorithms import PCARule, rules
from harness import reports, statistics
from harness.sweeps.store import migration, schema, tables
from harness.sweeps.workers import hashing

SMALL = "spiked[n=6,samples=40,components=1]"
X = np.random.default_rng(0).normal(size=(30, 3))


@pytest.fixture
def run(tmp_path):
    """Run in the test's folder, and give the number of runs that had to be done."""

    def run(algorithms, problems=SMALL, stop_after=None, **options):
        def progress(done, total):
            counts.append(done)
            if done == stop_after:
                raise KeyboardInterrupt

        counts = []
        with contextlib.suppress(KeyboardInterrupt):
            options = {"seeds": 2, "epochs": 2, "out": tmp_path, "progress": progress} | options
            harness.run(algorithms, problems, **options)
        return counts[-1]

    return run


def shown(folder, **options):
    return harness.load(folder, **options).runs.groupby(["algorithm", "problem"]).size().to_dict()


def rule_class(rate):
    class Mine(PCARule):
        gain: float = 1.0
        shape: object = None

        def __post_init__(self):
            super().__post_init__()
            object.__setattr__(self, "step", self.gain * rate)

        def advance(self, W, X):
            for x in X:
                W += self.step * (W @ x) * (x - W @ x * W)

    return Mine


def test_rules_with_derived_attributes_lose_no_run(run, tmp_path):
    grid = [rule_class(0.01)(gain=gain) for gain in (1, 2, 3)]
    assert [run(grid[:2]), run(grid[2]), run(grid)] == [4, 2, 0]
    assert list(shown(tmp_path).values()) == [2, 2, 2]
    run(rule_class(0.02)())
    assert shown(tmp_path) == {("Mine", "spiked[components=1,n=6,samples=40]"): 2}


def test_an_instance_that_has_been_used_is_the_same_rule(run, tmp_path):
    used = rules["sgd"](rate=0.05)
    harness.fit(used, X, X[:, 0], epochs=1)
    assert [run(["sgd", used, "sgd[rate=0.05]"], "sine"), run("sgd[rate=0.05]", "sine")] == [4, 0]


def test_a_parameter_that_its_spec_cannot_spell_out_is_hashed(run):
    one, other = (rule_class(0.01)(shape=np.where(np.arange(5000) == 2500, k, 0)) for k in (1, 2))
    assert one.spec == other.spec
    assert [run(one), run(one), run(other)] == [2, 0, 2]
    with pytest.raises(ValueError, match="both called"):
        run([one, other])


def test_a_sweep_that_would_return_too_few_runs_raises(run, monkeypatch):
    select = tables.select
    monkeypatch.setattr(tables, "select", lambda *a: (found := select(*a))._replace(runs=found.runs[1:]))
    with pytest.raises(AssertionError, match="asked for 2 runs, and the store gave 1"):
        run("oja")


def test_files_of_one_name_are_kept_apart_and_an_edit_supersedes_only_its_own(run, tmp_path):
    for folder, scale in (("a", 1), ("b", 2), ("a", 3)):
        (tmp_path / folder).mkdir(exist_ok=True)
        pd.DataFrame(scale * X, columns=list("xyz")).to_csv(tmp_path / folder / "data.csv", index=False)
        run("oja", tmp_path / folder / "data.csv")
    results = harness.load(tmp_path)
    variances = results.components.groupby("problem").eigenvalue.sum() / 2 / X.var(axis=0).sum()
    assert variances.to_dict() == pytest.approx(
        {"a/data.csv[components=3]": 9, "b/data.csv[components=3]": 4}
    )
    assert results.superseded == 2


def test_arrays_with_no_name_are_kept_apart(run, tmp_path):
    assert [run("oja", data) for data in (X, 2 * X, X.copy())] == [2, 2, 0]
    assert shown(tmp_path) == {("oja", "data[components=3]"): 2, ("oja", "data (sweep 2)[components=3]"): 2}


@pytest.mark.parametrize("options", [{"count_flops": True}, {"timeout": 50}])
def test_another_way_of_measuring_hides_nothing(run, tmp_path, options):
    run(["oja", "sanger"], "wine", seeds=3)
    run(["fsm", "oja"], "wine", seeds=1, **options)
    assert shown(tmp_path) == {("oja", "wine"): 3, ("sanger", "wine"): 3, ("fsm", "wine"): 1}


def test_other_checkpoints_supersede_only_that_rules_runs(run, tmp_path):
    run(["oja", "sanger"], "wine", seeds=3)
    run("oja", "wine", seeds=1, checkpoints=3)
    assert shown(tmp_path) == {("oja", "wine"): 1, ("sanger", "wine"): 3}


@pytest.mark.slow
def test_counting_flops_does_again_only_the_runs_that_have_none(run):
    both = ["oja", rule_class(0.01)()]
    assert [run(both, count_flops=count) for count in (False, True, True, False)] == [4, 2, 0, 0]


def test_an_upgrade_splits_a_folder_only_if_it_measures_otherwise(run, tmp_path, monkeypatch):
    run(["oja", "sanger"], "wine")
    monkeypatch.setattr(hashing, "_release", lambda package: "99")
    assert run("oja", "wine") == 2
    assert shown(tmp_path) == {("oja", "wine"): 2, ("sanger", "wine"): 2}
    monkeypatch.setattr("harness.sweeps.identity.MEASUREMENT_VERSION", 99)
    assert run("oja", "wine") == 2
    assert shown(tmp_path) == {("oja", "wine"): 2, ("sanger", "wine (sweep 1)"): 2}


@pytest.mark.slow
def test_a_command_supersedes_nothing_until_it_has_finished(run, tmp_path):
    run(["oja", "sanger"], "wine")
    before = shown(tmp_path)
    run("oja", "wine", epochs=3, stop_after=0)
    assert (shown(tmp_path), harness.load(tmp_path).missing) == (before, 2)
    run("oja", "wine", epochs=3, stop_after=1)
    assert shown(tmp_path) == {("oja", "wine"): 1, **{(rule, "wine (sweep 1)"): 2 for rule, _ in before}}
    run("oja", "wine", epochs=3)
    assert (shown(tmp_path), shown(tmp_path, sweep=1)) == ({("oja", "wine"): 2}, before)


def test_an_edited_rule_supersedes_nothing_until_it_has_finished(run, tmp_path):
    run(rule_class(0.01)())
    run(rule_class(0.02)(), stop_after=1)
    assert list(harness.load(tmp_path).runs.algorithm) == ["Mine (sweep 1)", "Mine (sweep 1)", "Mine"]


@pytest.fixture
def flaky(run, tmp_path):
    """A rule whose first two seeds crashed, and then ran."""

    class Flaky(rule_class(0.01)):
        def start(self, setup):
            if (tmp_path / "storm").exists():
                raise RuntimeError("struck by lightning")
            return setup.weights

    (tmp_path / "storm").touch()
    assert [run(Flaky(), epochs=100) for _ in range(2)] == [2, 2]
    (tmp_path / "storm").unlink()
    assert [run(Flaky(), epochs=100, seeds=4) for _ in range(2)] == [4, 0]
    return harness.load(tmp_path)


@pytest.mark.slow
def test_a_retry_keeps_the_failures_before_it(flaky, tmp_path):
    assert set(flaky.runs.status) == {"converged"}
    assert list(flaky.runs.failed_attempts) == [2, 2, 0, 0]
    assert flaky.runs.message[0].startswith("It failed in sweep 2: RuntimeError: struck by lightning")
    assert list(harness.load(tmp_path, sweep=1).runs.status[:2]) == ["failed"] * 2
    assert set(statistics.ranking(flaky).success) == {0.5}
    reports.print_ranking(flaky, console := Console(record=True, width=200))
    text = console.export_text()
    assert "struck by lightning" in text and "2 runs failed in another attempt" in text


def test_further_rounds_of_seeds_use_the_same_process_and_sweep(monkeypatch):
    class Process(PCARule):
        def advance(self, W, X): ...

        def diagnostics(self, W):
            return {"process": os.getpid()}

    def second_round(sweep, pairs, *_):
        sweep.measure({pairs[0]: range(7)})
        return sweep.results()

    monkeypatch.setattr("harness.sweeps.auto_seeds.add_seeds", second_round)
    runs = harness.run([Process(), "oja"], SMALL, seeds="auto", epochs=1).runs
    assert list(runs.seed) == [*range(7), *range(5)]
    assert (runs.process.nunique(), runs.sweep.nunique()) == (1, 1)


@pytest.mark.parametrize(("version", "sweeps"), [(1, 2), (2, 9)])
@pytest.mark.slow
def test_an_old_store_is_left_alone_by_loading_and_kept_whole_by_a_sweep(run, tmp_path, version, sweeps):
    file = Path(
        shutil.copy(Path(__file__).with_name(f"format-{version}.sqlite"), tmp_path / "results.sqlite")
    )
    content, before = (
        file.read_bytes(),
        [harness.load(tmp_path, sweep=sweep) for sweep in range(1, sweeps + 1)],
    )
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (content, [file])
    run("oja", "wine")
    with contextlib.closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (schema.FORMAT_VERSION,)
    for sweep, old in enumerate(before, 1):
        for table in ("runs", "curves", "components", "pictures", "origin"):
            pd.testing.assert_frame_equal(
                getattr(harness.load(tmp_path, sweep=sweep), table), getattr(old, table)
            )
    assert len(harness.load(tmp_path).runs) == len(before[-1].runs) + 2


def test_a_migration_that_fails_leaves_the_store_as_it_was(run, tmp_path, monkeypatch):
    file = Path(shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path / "results.sqlite"))
    content = file.read_bytes()
    monkeypatch.setattr(migration, "_run", lambda *_: {"no_such_column": 1})
    with pytest.raises(OSError, match="no_such_column"):
        run("fsm")
    assert file.read_bytes() == content


@pytest.mark.parametrize("wrong", [3.5j, object(), b"x", [[None]], {1j}, print, np.ones((2, 2, 2))], ids=type)
def test_an_argument_of_a_wrong_type_gets_a_clear_error(wrong, tmp_path):
    sweep = {"algorithms": "oja", "problems": SMALL}
    options = ["seeds", "epochs", "checkpoints", "out", "jobs", "timeout", "scheduler", "plugins", "suite"]
    options += ["count_flops", "fresh", "by", "names", "command", *["progress"] * (wrong is not print)]
    for function, given, names in (
        (harness.run, sweep, [*sweep, *options]),
        (harness.tune, sweep | {"trials": 2}, [*sweep, *options, "trials", "cost"]),
        (harness.check, {"algorithms": "oja"}, ["algorithms", "plugins", "timeout"]),
        (harness.load, {"folder": tmp_path}, ["folder", "sweep"]),
        (harness.load_plugin, {}, ["file"]),
    ):
        for name in names:
            with pytest.raises(ValueError, match=r"must be|Name each|^X "):
                function(**given | {name: wrong})
