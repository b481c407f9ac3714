"""Contests that depend on time: disturbed runs decide none, and machines are not mixed in them."""

import dataclasses

import numpy as np
import pytest

from harness import reports, statistics
from harness.results import COSTS
from harness.statistics.contention import in_contention
from tests.statistics.simulated import noisy, seeds, simulate

BUDGETS = {"epochs": {}, "seconds": {"budget_seconds": 0.1}}
DEPENDS_ON_TIME = {"epochs": {"seconds"}, "seconds": {*COSTS, "error", "test_loss"}}


def disturbed(rows, place=2):
    return [row | {"busy": at == place} for at, row in enumerate(rows)]


def networks(rows, **columns):
    """Results that have a contest of each kind."""
    results = simulate([row | {"family": "network", **columns} for row in rows])
    curves = results.curves.assign(test_loss=results.curves.error, validation_loss=results.curves.error)
    return dataclasses.replace(results, curves=curves)


def winners(results):
    tables = statistics.winners(results), statistics.winners(results, "error")
    tables += (statistics.held_out_winners(results),)
    return {row.measure: row for table in tables for row in table.itertuples()}


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize(
    ("place", "rival", "verdict"), [(2, 1e3, "equal"), (32, 5e4, "wins"), (2, 1e9, "wins")]
)
@pytest.mark.slow
def test_one_disturbed_run_blocks_just_the_contests_that_depend_on_time(budget, place, rival, verdict):
    luck = np.random.default_rng(0).lognormal(0, 0.05, 30)
    rows = seeds("a", 1e3 * luck) + seeds("b", rival * luck[::-1])
    quiet = winners(networks(rows, **BUDGETS[budget]))
    assert quiet.pop("seconds").at_most < 1.25  # the clock's own bias leaves no two times "equal"
    assert {each.verdict for each in quiet.values()} == {verdict}
    results = networks(disturbed(rows, place), **BUDGETS[budget])
    for measure, found in winners(results).items():
        expected = ("undecided", "busy") if measure in DEPENDS_ON_TIME[budget] else (verdict, "")
        assert (found.verdict, found.obstacle) == expected
    pairs, ranking = statistics.comparisons(results), statistics.ranking(results)
    blocked = pairs[pairs.measure.isin(DEPENDS_ON_TIME[budget])]
    assert blocked.obstacle.eq("busy").all() and not blocked.clear.any() and blocked.p.isna().all()
    assert not ranking.behind[ranking.measure.isin(DEPENDS_ON_TIME[budget])].any()


def test_a_disturbed_run_blocks_only_its_own_pairs():
    rows = noisy("a", 1e3) + disturbed(noisy("b", 5e3)) + noisy("c", 2e4)
    pairs = statistics.comparisons(simulate(rows), "seconds").set_index(["algorithm", "other"])
    assert pairs.obstacle.to_dict() == {("a", "b"): "busy", ("a", "c"): "", ("b", "c"): "busy"}
    assert pairs.clear["a", "c"]


def test_rules_that_repeat_exactly_are_blocked_too():
    rows = disturbed(seeds("a", [1e3] * 3) + seeds("b", [5e3] * 3))
    assert {each.obstacle for each in winners(networks(rows, budget_seconds=1.0)).values()} == {"busy"}


@pytest.mark.slow
def test_no_seeds_are_added_for_a_blocked_contest():
    close = noisy("a", 1e3, spread=0.4) + noisy("b", 1e3, spread=0.4)
    assert in_contention(networks(close, budget_seconds=1.0), 10, 1e11)
    assert in_contention(networks(disturbed(close)), 10, 1e11)
    assert not in_contention(networks(disturbed(close), budget_seconds=1.0), 10, 1e11)


@pytest.mark.parametrize("cost", [5e4, 1e9])
@pytest.mark.slow
def test_a_budget_in_seconds_is_not_compared_across_machines(cost):
    fast = noisy("a", 1e3, 20)
    slow = [row | {"machine": "slow" if row["seed"] else "here"} for row in noisy("b", cost, 20)]
    assert winners(networks(fast + slow))["error"].winner == "a"
    results = networks(fast + slow, budget_seconds=0.1)
    assert {(each.verdict, each.obstacle) for each in winners(results).values()} == {
        ("undecided", "machines")
    }
    assert statistics.ranking(results, "error")[["value", "error"]].isna().all(axis=None)


@pytest.mark.slow
def test_a_cluster_that_pairs_every_seed_decides_and_reports_each_machine(tmp_path):
    rows = [row | {"machine": f"node{row['seed'] % 2}"} for row in noisy("a", 1e3, 8) + noisy("b", 2e4, 8)]
    results = networks(rows, budget_seconds=0.1)
    assert {each.winner for each in winners(results).values()} == {"a"}
    page = reports.write_report(results, tmp_path, tables=["csv"], everything=True).read_text(
        encoding="utf-8"
    )
    assert "all results under a budget in seconds, are compared only within a machine" in page
    table = np.genfromtxt(tmp_path / "tables" / "errors-by-machine.csv", delimiter=",", names=True)
    logs = np.log(results.runs.error).groupby([results.runs.algorithm, results.runs.machine])
    np.testing.assert_allclose(table["expected"], np.exp(logs.mean()))


def changes(old, new, **columns):
    found = statistics.changes(*(simulate([row | columns for row in rows]) for rows in (old, new)))
    return found.set_index("measure")


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.slow
def test_a_disturbed_run_is_no_regression_and_no_gain(budget):
    good, bad = noisy("a", 2e3), noisy("a", 2e4, seconds_each=1e-4, flops_each=2e3)
    assert changes(good, bad, **BUDGETS[budget]).verdict.eq("worse").all()
    for old, new, verdict in ((good, disturbed(bad), "worse"), (disturbed(bad), good, "better")):
        found = changes(old, new, **BUDGETS[budget])
        is_blocked = found.index.str.startswith("seconds") | (budget == "seconds")
        assert found.verdict.tolist() == np.where(is_blocked, "unclear", verdict).tolist()
        assert found.obstacle.tolist() == np.where(is_blocked, "busy", "").tolist()


@pytest.mark.parametrize("cause", [{"busy": True}, {"machine": "slow"}])
@pytest.mark.slow
def test_running_out_of_seconds_is_no_regression_on_a_slower_machine_but_a_crash_is(cause):
    def verdicts(status, **cause):
        new = noisy("a", 2e3, status=status, **cause)
        return set(changes(noisy("a", 2e3), new, budget_seconds=0.1).verdict)

    assert "worse" in verdicts("timeout")
    assert verdicts("timeout", **cause) == {"unclear"}
    assert "worse" in verdicts("failed", **cause)


def test_errors_under_a_budget_in_seconds_are_not_compared_between_machines():
    old, new = noisy("a", 2e3), noisy("a", 2e4, machine="slow")
    assert changes(old, new).verdict["final error"] == "worse"
    assert changes(old, new, budget_seconds=0.1).empty
