"""Verdicts: their error rates, their agreement with the tables, and what stands in their way."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdicts import FIELDS, contests
from harness import statistics
from harness.statistics.standing import standings
from tests.statistics.simulated import noisy, run, seeds, simulate

EQUAL, TWO_LEADERS, THREEFOLD, HALF_AGAIN = FIELDS.values()
SHOT = {"one_shot": True}


def winners(rows):
    return statistics.winners(simulate(rows)).set_index("measure")


@pytest.mark.parametrize(
    ("field", "seeds", "count"),
    [(EQUAL, 5, 600), (TWO_LEADERS, 5, 600), (EQUAL, "auto", 60), (TWO_LEADERS, "auto", 200)],
)
def test_false_winners_are_rare(field, seeds, count):
    named = contests(field, seeds, count).winner.notna().sum()
    assert named <= stats.binom.ppf(0.95, count, 0.05)


def test_a_threefold_leader_is_named_at_five_seeds():
    assert contests(THREEFOLD, 5, 600).winner.eq("0").mean() >= 0.5


def test_a_leader_half_as_good_again_is_named_with_automatic_seeds():
    assert contests(HALF_AGAIN, "auto", 100).winner.eq("0").mean() >= 0.85


def test_order_figure_interval_and_verdict_agree():
    generator, rows = np.random.default_rng(0), []
    for problem in range(300):
        level, scatter = 10 ** generator.uniform(2, 5.5), generator.choice([0.02, 0.3, 1])
        extended = generator.random() < 0.5
        for rule in "abcd"[: generator.integers(2, 5)]:
            costs = level * generator.lognormal(0, scatter) * generator.lognormal(0, scatter, 20)
            own = {
                "flops_each": generator.choice([900, 1000]),
                "checkpoints": generator.choice([30, 100, 100]),
            }
            own |= {"problem": f"p{problem}", "auto_seeds": extended, "sweep": generator.choice([1, 1, 1, 2])}
            for row in seeds(rule, costs[: generator.choice([1, 5, 5, 20, 20])], **own):
                rows.append(row | {"status": "diverged" if generator.random() < 0.03 else ""})
    results = simulate(rows)
    for by in (None, "error"):
        found = standings(results, by)
        order, won = found.ranking, found.winners
        assert order.groupby(["problem", "measure"]).value.is_monotonic_increasing.all()
        values = order.set_index(["problem", "measure", "algorithm"]).value
        own, other = (
            values.loc[zip(won.problem, won.measure, won[x], strict=True)] for x in ("leader", "other")
        )
        ranked = np.isfinite(own.to_numpy())
        np.testing.assert_allclose(won.ratio[ranked], (other.to_numpy() / own.to_numpy())[ranked])
        assert not ((won.low > won.ratio * (1 + 1e-9)) | (won.high < won.ratio * (1 - 1e-9))).any()
        wins, equal = won.verdict == "wins", won.verdict == "equal"
        assert wins.any() and equal.any() and not (wins | equal).all()
        assert ((won.low > 1) | (won.by_success & won.low.isna()))[wins].all() and (won.p[wins] < 0.05).all()
        assert not (won.low[~wins] > 1).any()
        assert ((won.low > 1 / 1.1) & (won.high < 1.1))[equal].all()
        assert (wins == won.winner.notna()).all() and (wins == won.tied.map(len).eq(0)).all()
        assert (won.seeds_needed.isna() == (wins | equal)).all()
        assert ((won.obstacle != "") == (won.seeds_needed == np.inf)).all()


def test_rules_that_share_no_seed_get_welchs_test():
    a, b = noisy("a", 2e3, 7, 0.3, **SHOT), noisy("b", 4e3, 12, 0.6, **SHOT)
    truth = stats.ttest_ind(*(np.log([row["cost"] for row in own]) for own in (b, a)), equal_var=False)
    found = winners(a + [row | {"seed": 100 + row["seed"]} for row in b]).loc["samples"]
    assert [found.p, found.low, found.high] == pytest.approx(
        [truth.pvalue, *np.exp(truth.confidence_interval())]
    )


def test_intervals_hold_with_unequal_seeds():
    generator, rows = np.random.default_rng(1), []
    for problem in range(400):
        hardness = generator.lognormal(0, 0.3, 20)
        for rule, cost, count in (("a", 1e3, 20), ("b", 3e3, 5)):
            costs = cost * hardness[:count] * generator.lognormal(0, 0.3, count)
            rows += seeds(rule, costs, problem=f"p{problem}", **SHOT)
    found = statistics.winners(simulate(rows), "samples")
    assert ((found.low < 3) & (found.high > 3)).mean() == pytest.approx(0.95, abs=0.025)


def test_deterministic_runs_are_facts():
    found = winners(seeds("a", [1e3] * 2, **SHOT) + seeds("b", [1.05e3] * 2, **SHOT))
    assert found.verdict.tolist()[:2] == ["wins"] * 2 and found.p.isna().tolist() == [True, True, False]
    assert found.loc["samples", ["low", "ratio", "high"]].tolist() == pytest.approx([1.05] * 3)
    same = winners(seeds("a", [1e3] * 5) + seeds("b", [1e3] * 5)).loc["samples"]
    assert (same.verdict, same.exact) == ("equal", True)


def test_the_seeds_said_to_be_needed_settle_a_contest():
    def contest(count):
        noise = np.resize([0.4, -0.4], count)
        return winners(seeds("a", 1e3 * np.exp(noise), **SHOT) + seeds("b", [1.15e3] * count, **SHOT)).iloc[0]

    needed = int(contest(10).seeds_needed)
    assert contest(needed + needed % 2).verdict == "wins" and contest(needed // 4 * 2).verdict == "undecided"


def test_a_deterministic_rules_few_seeds_do_not_shrink_the_estimate():
    varied = seeds("a", 1e3 * np.exp(np.resize([0.8, -0.8], 60)), **SHOT)
    few, many = (winners(varied + seeds("b", [1.15e3] * count, **SHOT)).seeds_needed for count in (5, 60))
    assert 60 < few["samples"] == pytest.approx(many["samples"], rel=0.05)


def test_fewer_misses_win_by_barnards_test():
    rows = noisy("sure", 5e3, 30) + noisy("cheap", 50, 30)
    for row in rows[-8:]:
        row["status"] = "diverged"
    found = winners(rows).loc["samples"]
    assert (found.winner, found.by_success, found.p) == ("sure", True, pytest.approx(2 * 0.0026, rel=0.2))


def test_cheap_runs_do_not_win_against_clearly_fewer_misses():
    rows = noisy("sure", 5e4, 60) + noisy("cheap", 200, 60)
    for row in rows[-12:]:
        row["status"] = "diverged"
    found = winners(rows).loc["samples"]
    assert (found.leader, found.verdict, found.obstacle) == ("cheap", "undecided", "reliability")


@pytest.mark.parametrize(
    ("pace", "factor", "changes", "obstacle"),
    [
        (1e-6, 1.3, {}, ""),
        (1e-8, 1.5, {}, "clock"),
        (1e-8, 5, {}, ""),
        (1e-6, 1.3, {"sweep": 2}, "drift"),
        (1e-6, 2, {"sweep": 2}, ""),
        (1e-6, 3, {"busy": True}, "busy"),
        (1e-6, 100, {"busy": True}, "busy"),
    ],
)
def test_seconds_must_differ_by_more_than_the_clock_can(pace, factor, changes, obstacle):
    fast = noisy("a", 1e3, 30, 0.03, seconds_each=pace)
    slow = [row | {"algorithm": "b", "seconds_each": factor * pace, **changes} for row in fast]
    found = winners(fast + slow).loc["seconds"]
    assert (found.verdict, found.obstacle) == ("undecided" if obstacle else "wins", obstacle)


def test_odd_contests_are_undecided():
    assert winners(noisy("a", 1e3)).obstacle.eq("alone").all()
    assert (
        winners(noisy("a", 1, status="failed") + noisy("b", 1, status="failed")).obstacle.eq("broken").all()
    )
    assert winners([run("a", 200), run("b", 2e4)]).seeds_needed.eq(5).all()
