import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms import PCARule, rules
from harness.columns import COSTS, KEYS
from harness.families.contract import problems
from harness.measuring.measure import checkpoint_samples, measure
from harness.measuring.measurement import Measurement
from tests.runs import judged, judged_run
from tests.statistics.test_targets import plainly

PROBLEMS = ["spiked[n=[9,12],samples=200]", "teacher[samples=120]"]


@pytest.fixture(scope="module")
def results():
    return harness.run(["sanger", "oja", "sanger[rate=9]", "sgd", "scg"], PROBLEMS, seeds=3, epochs=60)


def test_every_run_has_a_row_and_each_rule_meets_only_its_own_family(results):
    runs = results.runs
    assert len(runs) == (3 * 2 + 2) * 3
    assert not runs.duplicated(KEYS).any()
    assert set(runs[runs.family == "network"].algorithm) == {"sgd", "scg"}
    assert_array_equal(runs.error, runs.subspace_error.fillna(runs.loss))
    assert_array_equal(runs.status == "converged", runs.samples_to_target.notna())
    assert len(results.components) == 2 * 2 * 3 * 5


def test_a_curve_ends_at_its_run_and_gives_its_cost_to_target(results):
    curves = results.curves.groupby(KEYS)
    for run in results.runs[results.runs.status != "diverged"].itertuples():
        curve = curves.get_group((run.algorithm, run.problem, run.seed))
        assert (curve[["samples", "flops"]].diff().iloc[1:] > 0).all(axis=None)
        assert curve.seconds.is_monotonic_increasing
        assert list(curve.iloc[-1][[*COSTS, "error"]]) == [run.samples, run.flops, run.seconds, run.error]
        at = plainly(curve.samples.to_numpy(), curve.error.to_numpy(), run.target, run.stopped_early)
        expected = curve.iloc[at][COSTS].astype(float) if at < len(curve) else [np.nan] * 3
        assert_array_equal([run.samples_to_target, run.flops_to_target, run.seconds_to_target], expected)


def test_a_dip_under_the_target_does_not_count():
    curves = np.array([[1, 2, 3, 5], [10, 20, 30, 40], [5, 6, 7, 8], [0.5, 2, 1, 0.1]])
    run = Measurement({"status": "converged", "target": 1.0}, [*COSTS, "error"], curves)
    judged(run)
    assert [run.row[f"{cost}_to_target"] for cost in COSTS] == [3, 30, 7]


def test_a_rate_that_blows_up_gives_a_diverged_row(results):
    diverged = results.runs[results.runs.algorithm == "sanger[rate=9]"]
    assert set(diverged.status) == {"diverged"}
    assert diverged.message.str.startswith("The weights").all()
    assert diverged[["error", "samples_to_target"]].isna().all(axis=None)
    assert np.isfinite(results.curves.error).all()


def test_a_loss_that_blows_up_is_divergence():
    run = measure(rules["sgd"](rate=3.0, batch_size=10), problems["sine"]().task(0), 0, 100, 1000)
    assert run.row["message"].startswith("The loss grew to a million times")
    assert run.curve("error").max() < 1e7


@pytest.mark.slow
def test_errors_depend_on_neither_checkpoints_company_nor_workers(results):
    other = harness.run(
        ["scg", "aprl", "oja", "sgd"], PROBLEMS[::-1], seeds=[2, 1], epochs=60, checkpoints=7, jobs=2
    )
    both = results.runs.merge(other.runs, on=KEYS)
    assert len(both) == 8
    assert_allclose(both.error_x, both.error_y, rtol=1e-9)
    assert_array_equal(both.flops_x, both.flops_y)
    assert both.error_x.nunique() == 8
    assert list(other.origin.jobs) == [2]


def test_a_cost_to_target_does_not_depend_on_the_budget():
    task = problems["spiked"](n=8, samples=500, components=2, target=0.02).task(0)
    short, long = (judged_run(rules["ccipca"](), task, 0, epochs, None).row for epochs in (20, 3000))
    assert short["samples_to_target"] == long["samples_to_target"] < 1000


def test_a_short_run_is_the_start_of_a_long_one():
    task = problems["spiked"](samples=100).task(0)
    for name in ("aprl", "oja", "fsm"):
        long = measure(rules[name](), task, 0, 50, (7.0,))
        assert_allclose(measure(rules[name](), task, 0, 7, 1).row["error"], long.curve("error")[0], rtol=1e-9)


@pytest.mark.parametrize(
    ("epochs", "rows", "count"), [(1, 1, 5), (1, 10, 10), (3, 11, 20), (100, 2000, 100), (5, 9, 1)]
)
def test_checkpoints_are_distinct_and_end_at_the_budget(epochs, rows, count):
    marks = checkpoint_samples(epochs, rows, count)
    assert len(set(marks)) == min(count, epochs * rows)
    assert marks == sorted(marks)
    assert (marks[0] >= 1, marks[-1]) == (True, epochs * rows)


@pytest.mark.slow
def test_compilation_that_the_warm_up_missed_is_kept_off_the_clock(monkeypatch):
    import numba

    # Measuring what a call costs starts the rule further times, which would pass for the run that counts.
    monkeypatch.setattr("harness.measuring.call_cost._cost_of_a_call", lambda *_: 0.0)
    monkeypatch.setattr("harness.measuring.busy.was_disturbed", lambda *_: False)
    late = numba.njit(lambda X: X.sum())
    starts = []

    class Late(PCARule):
        def start(self, setup):
            starts.append(bool(late.signatures))
            return setup.weights

        def advance(self, W, X):
            if len(X) > 10:
                late(X)

    measure(Late(), problems["spiked"]().task(0), 0, 1, 1)
    assert starts == [False, False, True]  # the warm-up, the run that compiled, and the run that counts


def test_arrays_and_frames_run_as_fit_does(caplog):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4)) * [4, 3, 2, 1]
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(X[:, 0] > 0, "p", "q"))
    given = [harness.Data(X, name="a$b", components=2), harness.Data(frame, target="kind", name="frame")]
    found = harness.run(["sanger", "scg"], given, seeds=1, epochs=20)
    assert_allclose(found.components.eigenvalue, np.linalg.eigvalsh(np.cov(X.T, bias=True))[:-3:-1])
    assert_allclose(
        found.components.learned_eigenvalue, harness.fit("sanger", X, components=2, epochs=20).eigenvalues
    )
    assert found.runs.loss[1] == pytest.approx(harness.fit("scg", X, frame.kind, epochs=20).loss)
    assert found.runs.problem[0] == "a$b[components=2]"
    assert "90 rows" in caplog.text


@pytest.mark.slow
def test_wide_data_need_no_square_matrix():
    X = np.random.default_rng(0).normal(size=(20, 200_000))  # n × n would be 320 GB
    found = harness.run(["sanger", "exact_pca"], X, seeds=1, epochs=1, checkpoints=2)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:5] ** 2 / 20
    assert_allclose(found.components.eigenvalue, np.tile(expected, 2))
    assert found.runs.error[1] < 1e-20


@pytest.mark.parametrize(
    ("algorithms", "problem", "options", "message"),
    [
        ("oja", "spiked[n=1000000,samples=1000000]", {}, r"needs about [\d,.]+ GB"),
        ("sgd", "sine[hidden=(100000,100000)]", {}, r"needs about [\d,.]+ GB"),
        ("oja", "spiked[n=[8,9]]", {"seeds": 600_000}, "1,200,000 runs, and the limit is 1,000,000"),
        ("oja", "sine", {}, "No algorithm suits any problem"),
        ("oja", [], {}, "at least one problem"),
        ([], "wine", {}, "at least one algorithm"),
        ("sgd", "teacher[outputs=1e9]", {}, r"needs about [\d,.]+ GB"),
        ("oja", "wine", {"checkpoints": range(1, 10**9)}, "at most 100,000"),
        ("oja", "wine", {"checkpoints": object()}, "must be a whole number"),
        ("oja", "wine", {"scheduler": 5}, "an address or a distributed.Client"),
        ("oja", "digit", {}, "Did you mean 'digits'"),
        ("oja", "wine", {"seeds": 0}, "seeds must be at least 1"),
        ("oja", "wine", {"jobs": 0}, "jobs must be at least 1"),
        ("oja", "wine", {"timeout": -1}, "timeout must be greater than 0"),
        ("oja", [np.eye(3), np.eye(3) * 2], {}, "Give each its own name"),
        ("oja", np.full((3, 3), np.nan), {}, "NaN in row 0"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(algorithms, problem, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        harness.run(algorithms, problem, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
