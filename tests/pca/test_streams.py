"""Streams with their own truth, against NumPy on the samples that were fed."""

import dataclasses
import functools
import io
import itertools
import re
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console
from scipy.linalg import subspace_angles
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import harness
from algorithms import PCARule, rules
from harness import specs, statistics
from harness.families.contract import problems
from harness.families.pca.change import covariance_changes
from harness.families.pca.task import PCATask
from harness.measuring.measure import describe, measure
from harness.measuring.rows import Rows
from harness.measuring.trial import begin
from harness.reports import write_report
from harness.reports.terminal import print_ranking

BEFORE = np.diag([4, 2, 0.1, 0.1, 0.1, 0.1])
AFTER = BEFORE[::-1, ::-1]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):  # as in a worker
        yield


def draw(rng, covariance, count):
    return rng.normal(size=(count, len(covariance))) * np.sqrt(covariance.diagonal())


def stream(pieces, **attributes):
    body = {"pieces": lambda self, rng: pieces(rng), **attributes}
    return type("Mine", (harness.PCAStream,), body)(components=2)


def switch(rng):
    for covariance, count in ((BEFORE, 3000), (AFTER, 1000)):
        yield draw(rng, covariance, count), covariance


def fed(task, samples):
    return np.vstack([X.copy() for (X,) in task.source(0)(samples)])


def sines(W, V):
    return np.mean(np.sin(subspace_angles(W.T, V.T)) ** 2)


def top(covariance, m):
    return np.linalg.eigh(covariance)[1].T[-m:]


class Fixed(PCARule):
    """Right before the switch, and wholly wrong after it."""

    def advance(self, W, X):
        W[:] = np.eye(2, 6)

    def finished(self, W):
        return True


def test_each_piece_is_scored_against_its_own_covariance():
    problem = stream(switch, measures=lambda self, fit: {"first": fit.eigenvalues[0]})
    run = measure(Fixed(), problem.task(0), 0, 2, (0.75, 3001 / 4000, 1, 4001 / 4000))
    assert run.curve("samples").tolist() == [3000, 3001, 4000, 4001, 8000]
    assert_allclose(run.curve("error"), [0, 1, 1, 0, 1], atol=1e-15)
    assert_allclose(run.curve("first"), [4, 0.1, 0.1, 4, 0.1])
    assert_allclose(run.curve("tracking_error"), [0, 0, 0.25, 0.25, 0.25], atol=0.01)


def test_the_tracking_error_depends_on_neither_the_checkpoints_nor_the_budget():
    task, rule = stream(switch).task(0), rules["sanger"](memory=200)
    found = [measure(rule, task, 0, 1, checkpoints).row["tracking_error"] for checkpoints in (None, 1, 7)]
    assert_allclose(found, measure(rule, task, 0, 3, (1.0,)).curve("tracking_error")[0], rtol=1e-9)
    every = measure(rule, task, 0, 1, tuple(np.arange(1, 1001) / 1000))
    assert_allclose(found[0], every.curve("error").mean(), rtol=0.1)


def test_samples_come_in_order_less_their_mean_however_they_are_cut():
    X = np.random.default_rng(0).normal(size=(9000, 6)).astype(np.float32)

    def pieces(rng):
        for part in np.split(X, [1, 2, 9, 7000]):
            yield part.astype(float) + 5, np.eye(6), np.full(6, 5)

    task = stream(pieces).task(0)
    assert task.rows == 9000
    assert_allclose(fed(task, 20_000), np.tile(X, (3, 1))[:20_000], atol=1e-14)


def test_a_covariance_that_is_changed_in_place_is_followed():
    def pieces(rng):
        covariance = BEFORE.copy()
        yield draw(rng, covariance, 50), covariance
        covariance[:] = AFTER
        yield draw(rng, covariance, 50), covariance

    assert_allclose(measure(Fixed(), stream(pieces).task(0), 0, 1, (0.5,)).curve("error"), [0, 1], atol=1e-15)


def test_an_endless_stream_says_what_an_epoch_is():
    def pieces(rng):
        for covariance in itertools.cycle((BEFORE, AFTER)):
            yield draw(rng, covariance, 50_000), covariance

    found = describe(stream(pieces).task(0), 2)
    assert found["budget"] == 200_000 and "100,000 samples" in found["caveat"]
    found = describe(stream(pieces, epoch_samples=70).task(0), 2)
    assert found["budget"] == 140 and "caveat" not in found


def then(*item):
    return lambda rng: [(draw(rng, BEFORE, 10), BEFORE), item]


ROWS, SPENT = np.ones((4, 6)), iter([(np.ones((4, 6)), BEFORE)])
UNSEEDED = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("pieces", "message"),
    [
        (lambda rng: None, "must yield"),
        (lambda rng: [], "yielded nothing"),
        (lambda rng: SPENT, "afresh"),
        (lambda rng: [ROWS], r"Piece 1 must be \(samples, covariance\)"),
        (lambda rng: [(UNSEEDED.normal(size=(4, 6)), BEFORE)], "from rng"),
        (lambda rng: [(draw(rng, BEFORE, 500) + 3, BEFORE)], "not centred"),
        (lambda rng: [(ROWS[:, :1], [[1]])], "components is 2"),
        (then(ROWS[None], BEFORE), "Piece 2 must have two dimensions"),
        (then(ROWS[0, :5], BEFORE), "Piece 2 has 5 columns"),
        (lambda rng: [(ROWS[:0], BEFORE)], "yielded nothing"),
        (lambda rng: itertools.repeat((ROWS[:0], BEFORE)), "Pieces 1 to 10000 all have no rows"),
        (then(ROWS * np.nan, BEFORE), "Piece 2 has NaN in row 0"),
        (then(ROWS.astype(str), BEFORE), "real numbers"),
        (then(ROWS[:, :5], BEFORE), "Piece 2 has 5 columns"),
        (then(ROWS, np.eye(5)), "piece 2 is 5 × 5"),
        (then(ROWS, np.ones(6)), "square"),
        (then(ROWS, None), "finite"),
        (then(ROWS, np.tri(6)), "not symmetric"),
        (then(ROWS, 2 - np.eye(6)), "negative eigenvalue"),
        (then(ROWS, BEFORE, [1, 2]), "mean of piece 2"),
        (lambda rng: [(ROWS, harness.Covariance([1, 1], np.ones((2, 6))))], "orthonormal"),
    ],
)
def test_a_bad_piece_is_refused_in_plain_words(pieces, message):
    with pytest.raises(ValueError, match=message):
        measure(Fixed(), stream(pieces).task(0), 0, 1, 1)


def test_a_vector_is_one_sample_and_an_empty_piece_is_none():
    def sample_by_sample(rng):
        for X, covariance in switch(rng):
            yield X[:0], np.eye(6)
            yield from ((x, covariance) for x in X)
            yield [], np.eye(6)

    whole, cut = stream(switch).task(0), stream(sample_by_sample).task(0)
    assert cut.rows == 4000
    assert_array_equal(fed(cut, 4100), fed(whole, 4100))
    weights, samples = np.tile(top(BEFORE, 2), (4, 1, 1)), np.array([1, 3000, 3001, 4001])
    assert_allclose(
        cut.score(weights, samples, Fixed(), 0).errors["subspace_error"], [0, 0, 1, 0], atol=1e-12
    )


def test_a_steady_stream_may_not_change():
    with pytest.raises(ValueError, match="piece 2 has a new covariance"):
        stream(switch, steady=True).task(0)


@pytest.mark.parametrize("m", [1, 2, 3, 5])
def test_a_covariance_by_its_axes_scores_as_the_matrix_does(m):
    rng = np.random.default_rng(m)
    axes, W = np.linalg.qr(rng.normal(size=(6, 3)))[0].T, rng.normal(size=(1, m, 6))
    found = []
    for given in (harness.Covariance([1, 3, 1], axes, 0.2), axes.T * [1, 3, 1] @ axes + 0.2 * np.eye(6)):
        task = type(stream(lambda rng, given=given: [(ROWS, given)]))(components=m).task(0)
        scores = task.score(W, np.ones(1), Fixed(), 0)
        found.append([*np.ravel(list(scores.errors.values())), *scores.components.ravel()])
    assert_allclose(*found, atol=1e-12)


@pytest.mark.parametrize("spec", ["spiked[n=12", "geometric[n=12", "brownian[n=12", "spiked[n=420"])
@pytest.mark.slow
def test_a_population_has_fresh_samples_and_exact_pca_of_them_as_its_reference(spec):
    (problem,) = specs.expand(f"{spec},components=3,samples=500,truth=population]", problems)
    task = problem.task(0)
    X, run = fed(task, 2000), measure(rules["exact_pca"](), task, 0, 4, (0.1, 1.0))
    assert len(np.unique(X[:, 0])) == 2000
    covariance = task._scored.after(0).covariance.between(np.eye(problem.n))
    many = fed(task, 20_000)
    assert_allclose(many.T @ many / len(many), covariance, atol=0.05 * covariance.max())
    expected = [sines(top(X[:count].T @ X[:count], 3), top(covariance, 3)) for count in (50, 500, 2000)]
    assert_allclose(run.curve("reference_error"), expected, rtol=1e-8)
    assert_allclose(run.curve("error"), expected, rtol=1e-8)


def test_switching_jumps_at_each_period_and_gives_every_reading_the_same_samples():
    task = problems["switching"](period=3000).task(0)
    X = fed(task, 6000)
    assert_array_equal(X[:100], fed(task, 100))
    W = top(X[3000:].T @ X[3000:], 5)
    errors = task.score(np.array([W] * 4), np.array([3000, 3001, 6000, 6001]), Fixed(), 0).errors
    assert (errors["subspace_error"] < 0.001).tolist() == [False, True, True, False]


def changes(X, m=3):
    task = PCATask(Rows(X).normalise(center=True, scale=False), m)
    return covariance_changes(task.data, task.truth.main_directions)


def test_steady_data_are_not_said_to_change_whatever_their_tails_or_memory():
    rng, scales = np.random.default_rng(0), 0.7 ** np.arange(10)
    alarms = 0
    for rows in (100, 1000, 10_000) * 3:
        Z = rng.normal(size=(rows, 10))
        tails = rng.standard_t(2.5, Z.shape), Z / rng.normal(size=(rows, 1)), np.exp(2 * Z)
        correlated = lfilter([1], [1, 10 / rows**0.75 - 1], Z, axis=0)
        alarms += sum(changes(X * scales) for X in (Z, *tails, correlated))
    assert alarms <= 1


@pytest.mark.parametrize("kind", ["half", "late", "alternating", "turning", "minor"])
def test_a_plain_change_is_noticed_under_heavy_tails(kind):
    rng, times = np.random.default_rng(0), np.arange(4000)
    X = rng.standard_t(3, (4000, 10)) * 0.6 ** np.arange(10)
    if kind == "turning":
        turned = (X[:, 0] + 1j * X[:, 3]) * np.exp(1j * times / 4000)
        X[:, 0], X[:, 3] = turned.real, turned.imag
    elif kind == "minor":
        X[:, 0] *= 100
        X[2000:, [2, 6]] = X[2000:, [6, 2]]
    else:
        after = {"half": times >= 2000, "late": times >= 3700, "alternating": times // 400 % 2 == 1}[kind]
        X[after] = X[after, ::-1]
    assert changes(X, m=1 if kind == "turning" else 3)


@pytest.fixture(scope="module")
def sweep():
    class Switch(harness.PCAStream):
        def pieces(self, rng):
            for variances in ([4, 2, 0.1, 0.1], [0.1, 0.1, 2, 4]):
                yield rng.normal(size=(4000, 4)) * np.sqrt(variances), np.diag(variances)

    class Pooled(harness.PCAProblem):
        def data(self, rng):
            return np.vstack([X for X, _ in Switch().pieces(rng)])

    chosen = [Switch(components=2), Pooled(components=2, shuffle=False), Pooled(components=2)]
    chosen.append("spiked[n=8,truth=population]")
    return harness.run(["ccipca", "ccipca[memory=200]"], chosen, seeds=5, epochs=1)


@pytest.mark.slow
def test_only_unshuffled_data_that_change_get_a_warning(sweep):
    print_ranking(sweep, Console(file=(text := io.StringIO()), width=400))
    (line,) = [line for line in text.getvalue().splitlines() if "PCAStream" in line]
    assert line.startswith("On Pooled[components=2,shuffle=False]: The covariance changes")


@pytest.mark.slow
def test_the_rule_that_tracks_wins_by_default_and_other_problems_keep_their_costs(sweep):
    winners = statistics.winners(sweep).set_index("problem")
    assert winners.loc["Switch[components=2]", ["measure", "winner"]].tolist() == [
        "tracking_error",
        "ccipca[memory=200]",
    ]
    assert set(winners.measure.drop("Switch[components=2]")) == {"samples", "flops", "seconds"}
    assert set(statistics.winners(sweep, "flops").measure) == {"flops"}
    print_ranking(sweep, Console(file=(text := io.StringIO()), width=400))
    assert re.search(r"By tracking error, ccipca\[memory=200\].* wins: .* lower", text.getvalue())


@pytest.mark.slow
def test_the_report_has_the_tracking_contest_the_reference_and_the_warning(sweep, tmp_path):
    page = write_report(sweep, tmp_path).read_text(encoding="utf-8")
    assert "Ranked by tracking error" in page and "harness.PCAStream" in page
    assert page.count("exact PCA of the samples so far</li>") == 1


def test_worse_tracking_is_a_regression(sweep):
    worse = dataclasses.replace(sweep, runs=sweep.runs.assign(tracking_error=3 * sweep.runs.tracking_error))
    found = statistics.changes(sweep, worse).query("verdict == 'worse'")
    assert found.measure.tolist() == ["final tracking_error"] * 2


@pytest.fixture
def clock(monkeypatch):
    """The clock of runs in this process, which moves only when `clock.now` is changed."""
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr("harness.measuring.measure.begin", functools.partial(begin, clock=lambda: clock.now))
    return clock


@pytest.mark.slow
def test_a_slow_rule_gains_nothing_by_missing_the_change_under_a_budget_in_seconds(clock):
    class Slow(PCARule):
        def advance(self, W, X):
            clock.now += 1e-3 * len(X)
            W[:] = np.eye(2, 6)

    task = stream(switch).task(0)
    slow, quick = (measure(rule, task, 0, 1, None, seconds=0.3) for rule in (Slow(), rules["ccipca"]()))
    assert slow.row["status"] == "timeout" and "end of the stream" in slow.row["message"]
    assert quick.row["samples"] == 4000
    assert slow.curve("tracking_error").max() < 1e-9 < quick.row["tracking_error"]

    results = harness.run([Slow(), "ccipca"], stream(switch), seeds=1)
    is_slow, curves = results.runs.algorithm == "Slow", results.curves
    runs = results.runs.copy()
    for column in ("status", "error", "tracking_error"):
        runs.loc[is_slow, column] = slow.row.get(column, np.nan)
    curves = curves[(curves.algorithm != "Slow") | (curves.samples <= slow.curve("samples")[-1])]
    cut_short = dataclasses.replace(results, runs=runs, curves=curves)
    assert statistics.winners(cut_short).leader.tolist() == ["ccipca"]


@pytest.mark.slow
def test_tuning_ranks_each_problem_as_its_report_does():
    chosen = [stream(switch), "spiked[n=8,target=0.01]"]
    tuning = harness.tune("ccipca", chosen, trials=3, seeds=1, fresh_seeds=0)
    both = tuning.trials.merge(tuning.results.runs, on=["problem", "algorithm"])
    changing, steady = both[both.truth_moves], both[~both.truth_moves & (both.status == "converged")]
    assert len(both) == 6 and len(changing) == 3 and len(steady)
    assert_allclose(changing.outcome, changing.tracking_error)
    assert_array_equal(changing["rank"], changing.tracking_error.rank(method="min"))
    assert_allclose(steady.outcome, steady.samples_to_target)


def test_a_one_shot_rule_holds_few_samples_under_a_budget_in_seconds(monkeypatch, clock):
    monkeypatch.setattr("harness.measuring.refitting.MOST_BYTES", 8 * 6 * 2000)
    task = stream(lambda rng: [(draw(rng, BEFORE, 1000), BEFORE)], steady=True).task(0)
    row = measure(rules["exact_pca"](), task, 0, 100, None, seconds=60).row
    assert 2000 / 1.08 < row["samples"] <= 2000
    assert row["error"] == pytest.approx(
        sines(top(np.cov(fed(task, int(row["samples"])).T), 2), top(BEFORE, 2)), rel=0.1
    )
