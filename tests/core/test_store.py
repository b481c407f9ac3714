"""Resuming, and what a folder shows after things have changed."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness

SMALL = "spiked[n=6,samples=40]"


def sweep(*arguments, **options):
    """A sweep's results, and how many runs it had to do."""
    totals = []
    results = harness.run(*arguments, progress=lambda done, total: totals.append(total), **options)
    return results, totals[0]


def test_only_new_work_is_done_and_all_of_it_loads(tmp_path):
    first, done = sweep("oja", SMALL, seeds=2, out=tmp_path)
    assert done == 2
    again, done = sweep("oja", SMALL, seeds=2, out=tmp_path)
    assert done == 0
    for table in ("runs", "curves", "components"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(again, table))
    assert sweep(["sanger", "oja"], SMALL, seeds=3, out=tmp_path)[1] == 4
    assert len(sweep("oja", SMALL, seeds=1, out=tmp_path)[0].runs) == 1
    loaded = harness.load(tmp_path)
    assert (len(loaded.runs), loaded.missing, loaded.superseded, len(loaded.origin)) == (6, 0, 0, 2)


def test_another_budget_is_neither_answered_from_nor_mixed_with_the_old(tmp_path):
    old = harness.run(["oja", "sanger"], SMALL, seeds=2, epochs=5, out=tmp_path)
    assert sweep("oja", SMALL, seeds=1, epochs=9, out=tmp_path)[1] == 1
    now = harness.load(tmp_path)
    assert (list(now.runs.epochs), now.superseded) == ([9], 4)
    pd.testing.assert_frame_equal(harness.load(tmp_path, sweep=1).runs, old.runs)
    assert sweep(["oja", "sanger"], SMALL, seeds=2, epochs=5, out=tmp_path)[1] == 0


def test_data_are_known_by_their_content(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    done = []
    for change in (0, 0, 1):
        X[-1, -1] += change
        np.save(tmp_path / "x.npy", X)
        results, count = sweep("oja", harness.Data(tmp_path / "x.npy"), seeds=1, out=tmp_path / "out")
        done.append(count)
        np.testing.assert_allclose(results.components.eigenvalue.sum(), X.astype(float).var(axis=0).sum())
    assert done == [1, 0, 1]


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path / "results.sqlite"))


def test_a_store_of_format_1_opens_whole(stored):
    results = harness.load(stored.parent)
    assert results.runs.status.value_counts().to_dict() == {"unconverged": 4, "diverged": 2}
    assert (len(results.curves), len(results.components), len(results.pictures)) == (14, 4, 6)
    assert results.components.eigenvalue[0] == pytest.approx(178.907316)  # of the digits
    assert (results.superseded, list(results.origin.machine)) == (1, ["example"])


def test_a_store_of_format_2_opens_whole_and_new_runs_stand_beside_its_own(tmp_path):
    shutil.copy(Path(__file__).with_name("format-2.sqlite"), tmp_path / "results.sqlite")
    results, problem = harness.load(tmp_path), "spiked[components=1,n=6,samples=40]"
    assert (len(results.runs), len(results.curves), len(results.components), len(results.pictures)) == (
        11,
        36,
        9,
        2,
    )
    assert list(results.runs.failed_attempts[results.runs.algorithm == "Flaky"]) == [1]
    steps = results.runs.groupby("algorithm")[["schedule", "safeguards"]].first()
    assert steps.loc["sanger[schedule=published]"].tolist() == ["plain", False]
    assert steps.loc["oja"].tolist() == ["adaptive", True]
    assert "data (sweep 7)[components=1]" in set(results.runs.problem)
    harness.run("fsm", problem, seeds=1, epochs=30, out=tmp_path)
    runs = harness.load(tmp_path).runs
    assert set(runs.algorithm[runs.problem == problem]) == {"oja", "sanger", "Flaky", "fsm"}


def test_a_newer_store_is_refused_and_left_alone(stored):
    with contextlib.closing(sqlite3.connect(stored)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = stored.read_bytes()
    for attempt in (harness.load, lambda folder: harness.run("oja", SMALL, out=folder)):
        with pytest.raises(ValueError, match="format 99, which is newer"):
            attempt(stored.parent)
    assert stored.read_bytes() == before


def test_what_is_no_store_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no results"):
        harness.load(tmp_path / "absent")
    (tmp_path / "results.sqlite").write_text("notes " * 100)
    with pytest.raises(ValueError, match="not a learnbench store"):
        harness.load(tmp_path)
    with pytest.raises(ValueError, match="is a file"):
        harness.run("oja", SMALL, out=tmp_path / "results.sqlite")


def test_edited_targets_supersede_the_old(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 2))
    for y in (X[:, 0], X[:, 0] ** 2):
        harness.run("scg", harness.Data(X, y, name="data", hidden=[2, 2]), seeds=1, epochs=5, out=tmp_path)
    results = harness.load(tmp_path)
    assert (list(results.runs.problem), results.superseded) == (["data[hidden=(2,2)]"], 1)
    assert "harness.Data(X, y, name='data', hidden=[2, 2])" in results.origin.command[0]


def test_a_mapped_file_that_is_replaced_after_it_was_read_is_not_measured(tmp_path):
    for name in ("x", "other"):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(len(name)).normal(size=(30, 3)))
    data = harness.Data(tmp_path / "x.npy")
    (tmp_path / "other.npy").replace(tmp_path / "x.npy")
    assert "has changed since it was read" in harness.run("oja", data, seeds=1).runs.message[0]
