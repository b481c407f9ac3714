import numpy as np
import pytest
from scipy import stats

from harness import statistics
from harness.statistics.standing import ALL_PAIRS
from tests.statistics.simulated import noisy, run, seeds, simulate


def winners(rows):
    return statistics.winners(simulate(rows)).set_index("measure")


def test_ratio_interval_and_test_are_scipys_paired_t():
    results = simulate(noisy("a", 2e3, 8, 0.4) + noisy("b", 9e3, 8, 0.4))
    pair = statistics.comparisons(results).iloc[0]
    a, b = np.log(results.runs.samples_to_target.to_numpy()).reshape(2, -1)
    test = stats.ttest_rel(b, a)
    assert (pair.algorithm, pair.other, pair.clear) == ("a", "b", True)
    assert pair.ratio == pytest.approx(np.exp(np.mean(b - a)))
    assert [pair.low, pair.high] == pytest.approx(np.exp(test.confidence_interval()), rel=1e-3)
    assert pair.p == pytest.approx(test.pvalue, rel=0.01)


def test_seeds_are_paired():
    hardness = np.array([1, 30, 3, 100, 10]) * 300.0
    assert winners(seeds("a", hardness) + seeds("b", 1.5 * hardness)).winner.eq("a").all()


@pytest.mark.parametrize("status", ["diverged", "failed", "timeout"])
@pytest.mark.parametrize("sound_cost", [6e4, 1e7])
@pytest.mark.slow
def test_a_rule_that_breaks_on_three_seeds_never_outranks_a_sound_one(status, sound_cost):
    lucky = {"flops_each": 1.0, "seconds_each": 1e-9}
    rows = seeds("reckless", [sound_cost / 50] * 5, **lucky) + seeds("sound", [sound_cost] * 5)
    for row in rows[:3]:
        row["status"] = status
    found = winners(rows)
    assert found.leader.eq("sound").all()
    assert not found.winner.eq("reckless").any()


def test_a_cheap_budget_does_not_make_a_miss_cheap():
    found = winners(noisy("never", 1e7, flops_each=1.0) + noisy("always", 5e4)).loc["flops"]
    assert found.winner == "always" and found.ratio >= 2


@pytest.mark.parametrize("count", [5, 200])
def test_neighbouring_checkpoints_decide_nothing(count):
    found = winners(seeds("a", [999] * count) + seeds("b", [1001] * count))
    assert found.ratio.gt(1.07).all()
    assert found.winner.isna().all()
    assert found.low.le(1).all()


def test_a_coarse_grid_does_not_lose_to_a_fine_one_or_to_an_exact_cost():
    for rival in ({}, {"one_shot": True}):
        found = winners(noisy("coarse", 2e3, 30, checkpoints=4) + noisy("rival", 3e3, 30, **rival))
        assert found.winner.isna().all()


def test_a_first_checkpoint_is_only_an_upper_bound():
    early = seeds("early", [10] * 5)
    assert winners(early + seeds("shot", [20] * 5, one_shot=True)).winner.isna().all()
    assert winners(early + seeds("late", [5e3] * 5)).winner.eq("early").all()


def test_a_shared_checkpoint_is_not_certainty_and_one_seed_is_no_evidence():
    assert winners(seeds("a", [1e3, 1.001e3]) + seeds("b", [1.2e3, 1.201e3])).winner.isna().all()
    alone = winners([run("a", 200), run("b", 9e4)])
    assert alone.winner.isna().all() and alone.low.isna().all()


def test_final_error_decides_where_no_rule_reaches_the_target():
    found = winners(noisy("b", 1e6, seconds_each=1.0) + noisy("a", 1e7))
    assert found.basis.eq("error").all() and found.winner.eq("b").all()
    assert found.ratio.tolist() == pytest.approx([10] * 3, rel=0.2)


def test_errors_at_rounding_level_are_equal():
    rows = noisy("a", 1e-12, target=0.0) + noisy("b", 1e-8, target=0.0)
    assert winners(rows).winner.isna().all()


def test_a_small_steady_lead_in_time_is_not_a_win():
    shot = {"one_shot": True, "count": 30, "spread": 0}
    slower = winners(noisy("a", 1e3, **shot) + noisy("b", 1e3, seconds_each=1.08e-6, flops_each=1080, **shot))
    assert slower.winner.notna().to_dict() == {"samples": False, "flops": True, "seconds": False}


def test_seconds_are_compared_only_within_a_machine():
    apart = winners(noisy("a", 1e3) + noisy("b", 1e3, machine="slow", seconds_each=1.0)).loc["seconds"]
    assert np.isnan(apart.ratio) and apart.tied
    rows = noisy("a", 4e3, 6) + noisy("b", 1e3, 12)
    for row in rows:
        row |= {"machine": f"node{row['seed']}", "seconds_each": 10.0 ** row["seed"]}
    cluster = winners(rows).loc["seconds"]
    assert (cluster.winner, cluster.seeds, cluster.ratio) == ("b", 12, pytest.approx(4, rel=0.15))


def test_a_rule_with_no_flop_count_is_left_out_of_flops_alone():
    found = winners(noisy("library", 300, flops_each=-1) + noisy("a", 3e3) + noisy("b", 3e4))
    assert found.winner.to_dict() == {"samples": "library", "flops": "a", "seconds": "library"}


def test_a_winner_must_beat_every_rival():
    found = winners(noisy("a", 1e3) + noisy("b", 5e3) + seeds("wild", [300, 400, 9e4, 9e4, 500])).loc[
        "samples"
    ]
    assert (found.leader, found.tied, found.other) == ("a", ("wild",), "wild")


def test_rules_that_only_crash_neither_deny_nor_weaken_a_win():
    rivals = noisy("a", 1e3) + noisy("b", 3e3)
    crashes = [row for k in range(9) for row in noisy(f"crash{k}", 1, status="failed")]
    assert winners(rivals + crashes).winner.eq("a").all()
    close = noisy("a", 1e3) + noisy("b", 1e3)
    assert winners(close).at_most["samples"] == winners(close + crashes).at_most["samples"] > 1


def test_one_lucky_success_is_no_win():
    assert winners(seeds("lucky", [1e3, 1e6, 1e6, 1e6, 1e6]) + noisy("b", 1e6)).winner.isna().all()


def test_a_large_field_is_corrected_for_all_its_pairs():
    count = ALL_PAIRS + 1
    pairs = statistics.comparisons(
        simulate([row for k in range(count) for row in noisy(f"r{k}", 300 * 1.1**k)])
    )
    pairs = pairs[pairs.measure == "samples"]
    assert len(pairs) == count - 1
    assert pairs.p_holm.min() == pytest.approx(pairs.p.min() * count * (count - 1) / 2)
