"""Verdicts: their error rates, their agreement with the tables, and what stands in their way."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdicts import SCENARIOS, Scenario, contests
from harness import statistics
from harness.statistics.standing import standings
from tests.statistics.simulated import noisy, run, seeds, simulate

SHOT = {"one_shot": True}


def winners(rows):
    return statistics.winners(simulate(rows)).set_index("measure")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "seeds", "count"),
    [
        ("two equal rules", (2, 20), 600),
        ("two equal rules", "auto", 100),
        ("two equal rules, spreads 0.8 and 0.1", (3, 20), 600),
        ("two equal rules that miss half the time", 2, 300),
        ("two equal rules that miss half the time", 5, 600),
        ("two equal leaders, four 10× dearer", 5, 300),
        ("a lead of 1.5× over five", 5, 300),
        ("a lead of 1.2× over nineteen", 5, 150),
    ],
)
def test_false_winners_and_false_bounds_are_rare(scenario, seeds, count):
    found, most = contests(SCENARIOS[scenario], seeds, count), stats.binom.ppf(0.95, count, 0.05)
    assert max(found.false_winner.sum(), (~found.bound_holds).sum(), (~found.best_kept).sum()) <= most


@pytest.mark.slow
def test_a_bound_holds_as_it_is_stated_for_a_rule_that_seldom_misses():
    found = contests(SCENARIOS["a lead of 1.5× over a rule that misses 1 in 5"], 5, 400)
    assert found.holds_as_stated.mean() >= 0.95


@pytest.mark.slow
def test_true_winners_are_found_and_automatic_seeds_stop_at_a_narrow_bound():
    assert contests(SCENARIOS["a lead of 3× over five"], 5, 300).true_winner.mean() >= 0.5
    found = contests(SCENARIOS["a lead of 1.5× over five"], "auto", 40)
    assert found.at_most.max() <= 1.1 and found.true_winner.any() and not found.true_winner.all()
    found = contests(Scenario((1, 1), (0.15,)), "auto", 40)
    assert found.at_most.max() <= 1.1 and found.runs.median() <= 2 * 50


@pytest.mark.slow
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
        even = order.groupby(["problem", "measure"]).filter(lambda own: own.seeds.nunique() == 1)
        assert even.groupby(["problem", "measure"]).value.is_monotonic_increasing.all()
        values = order.set_index(["problem", "measure", "algorithm"]).value
        own, other = (
            values.loc[zip(won.problem, won.measure, won[x], strict=True)] for x in ("leader", "other")
        )
        ranked = np.isfinite(other.to_numpy()) & (won.seeds == won.seeds_other)
        np.testing.assert_allclose(won.ratio[ranked], other.to_numpy()[ranked] / own.to_numpy()[ranked])
        wins, equal = won.verdict == "wins", won.verdict == "equal"
        assert wins.any() and equal.any() and not (wins | equal).all()
        assert won.at_most[wins].eq(1).all() and (won.p[wins] < 0.04).all() and (won.at_most[~wins] > 1).all()
        assert ((won.low > 1 / 1.1) & (won.high < 1.1) & (won.at_most < 1.1))[equal].all()
        assert (wins == won.winner.notna()).all() and (wins == won.tied.map(len).eq(0)).all()
        assert ((won.obstacle != "") == np.isinf(won.at_most)).all()
        assert (
            order.groupby(["problem", "measure"], sort=False).at_most.max().tolist() == won.at_most.tolist()
        )


@pytest.mark.slow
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
    assert found.loc["samples", ["low", "ratio", "high"]].tolist() == pytest.approx([1.05] * 3, rel=0.011)
    same = winners(seeds("a", [1e3] * 5) + seeds("b", [1e3] * 5)).loc["samples"]
    assert (same.verdict, same.exact) == ("equal", True)


def test_a_fixed_rule_is_compared_with_all_its_rivals_seeds():
    varied = seeds("a", 1e3 * np.exp(np.resize([0.8, -0.8], 60)), **SHOT)
    few, many = (winners(varied + seeds("b", [1.15e3] * count, **SHOT)).at_most for count in (5, 60))
    assert 1 < few["samples"] == pytest.approx(many["samples"])


def test_clearly_fewer_misses_beat_a_rule_that_has_no_figure():
    rows = noisy("sure", 5e3, 30) + noisy("cheap", 50, 30)
    for row in rows[-9:]:
        row["status"] = "diverged"
    found, truth = winners(rows).loc["samples"], stats.fisher_exact([[30, 21], [0, 9]]).pvalue
    assert (found.winner, found.p) == ("sure", pytest.approx(2 * truth))


@pytest.mark.parametrize(
    ("pace", "factor", "changes", "verdict"),
    [
        (1e-6, 1.3, {}, "wins"),
        (1e-8, 1.5, {}, "undecided"),
        (1e-8, 5, {}, "wins"),
        (1e-6, 1.3, {"sweep": 2}, "undecided"),
        (1e-6, 2, {"sweep": 2}, "wins"),
        (1e-6, 3, {"busy": True}, "undecided"),
        (1e-6, 100, {"busy": True}, "undecided"),
    ],
)
@pytest.mark.slow
def test_seconds_must_differ_by_more_than_the_clock_can(pace, factor, changes, verdict):
    fast = noisy("a", 1e3, 30, 0.03, seconds_each=pace)
    slow = [row | {"algorithm": "b", "seconds_each": factor * pace, **changes} for row in fast]
    found = winners(fast + slow).loc["seconds"]
    assert (found.verdict, found.obstacle) == (verdict, "busy" if "busy" in changes else "")


def test_odd_contests_are_undecided():
    assert winners(noisy("a", 1e3)).obstacle.eq("alone").all()
    assert (
        winners(noisy("a", 1, status="failed") + noisy("b", 1, status="failed")).obstacle.eq("broken").all()
    )
    assert winners([run("a", 200), run("b", 2e4)]).obstacle.eq("seeds").all()
