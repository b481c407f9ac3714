"""Error rates over 1,000 simulated contests, each of which is one problem. Run with -s to see the rates."""

import numpy as np
import pandas as pd
import pytest

from harness import statistics
from harness.results import COSTS, KEYS, Results
from harness.statistics.standing import standings
from tests.statistics.simulated import BUDGET, DEFAULTS, TARGET

pytestmark = pytest.mark.slow
TRIALS = 1000
SLACK = 2 * np.sqrt(0.05 * 0.95 / TRIALS)
"""Two standard errors of a 5% rate."""


def draw(medians, seeds, spread, shared=0.2, trials=TRIALS):
    """True costs by trial, rule and seed. `shared` is the spread that a seed gives all rules alike."""
    generator = np.random.default_rng([seeds, len(medians), round(100 * spread)])
    own = generator.normal(0, spread, (trials, len(medians), seeds))
    return np.array(medians)[:, None] * np.exp(own + generator.normal(0, shared, (trials, 1, seeds)))


def measured(costs, checkpoints=100, problems=None):
    """Results that keep only the checkpoints either side of each true cost, and count only samples."""
    trial, rule, seed = np.indices(costs.shape).reshape(3, -1)
    costs, step = costs.ravel(), np.log(1000) / (np.broadcast_to(checkpoints, costs.shape[1])[rule] - 1)
    after = BUDGET * np.exp(step * np.minimum(0, np.ceil(np.log(costs / BUDGET) / step)))
    names = np.array(problems or [f"p{number}" for number in range(trial.max() + 1)])
    runs = pd.DataFrame({"algorithm": np.array(list("abcdef"))[rule], "problem": names[trial], "seed": seed})
    runs = runs.assign(**DEFAULTS).assign(samples=after, flops=np.nan, seconds=np.nan, stopped_early=True)
    runs["error"] = TARGET * costs / after
    runs["status"] = np.where(costs <= after, "converged", "unconverged")
    curves = runs.loc[runs.index.repeat(2), [*KEYS, *COSTS]].reset_index(drop=True)
    curves["samples"] = np.column_stack([after * np.exp(-step), after]).ravel()
    curves["error"] = TARGET * costs.repeat(2) / curves.samples
    return Results(runs, curves)


def rate(label, flags):
    print(f"{label}: {np.mean(flags):.1%}")
    return np.mean(flags)


@pytest.mark.parametrize("seeds", [5, 30])
@pytest.mark.parametrize(
    ("rules", "median", "spread", "checkpoints"),
    [
        (4, 5e3, 0.4, 100),
        (2, BUDGET, 0.4, 100),  # half the runs miss the target
        (4, 1.3 * BUDGET, 0.4, 100),  # most do, and some rules have no success
        (2, 100 * BUDGET, 0.4, 100),  # all do, and final error decides
        (2, 5e3, 0.02, [100, 7]),  # one rule's checkpoints are coarse
    ],
)
def test_equal_rules_seldom_have_a_winner(seeds, rules, median, spread, checkpoints):
    found = standings(measured(draw([median] * rules, seeds, spread), checkpoints))
    label = f"{seeds} seeds, {rules} rules at {median:g}, checkpoints {checkpoints}"
    assert len(found.winners) == TRIALS
    assert rate(f"winner, {label}", found.winners.winner.notna()) <= 0.05 + SLACK
    assert rate("any clear pair", found.comparisons().groupby("problem").clear.any()) <= 0.05 + SLACK


@pytest.mark.parametrize("seeds", [5, 10, 30])
@pytest.mark.parametrize(("spread", "most"), [(0.4, 0.95 + SLACK), (0.1, 1.0)])
def test_intervals_cover_the_true_ratio(seeds, spread, most):
    """They are cautious once the seeds resolve more than the checkpoints do."""
    pairs = statistics.comparisons(measured(draw([3e3, 4.5e3], seeds, spread)))
    truth = np.where(pairs.algorithm == "a", 1.5, 1 / 1.5)
    covered = rate(
        f"ratio covered, {seeds} seeds, spread {spread}", (pairs.low <= truth) & (truth <= pairs.high)
    )
    assert 0.95 - SLACK <= covered <= most


def test_a_twofold_difference_is_found_with_five_seeds():
    winners = statistics.winners(measured(draw([3e3, 6e3], 5, 0.1)))
    assert rate("twofold found", winners.winner == "a") >= 0.99
    winners = statistics.winners(measured(draw([3e3, 6e3, 6e3, 6e3], 5, 0.1)))
    assert rate("twofold found among four rules", winners.winner == "a") >= 0.95


@pytest.mark.parametrize("seeds", [5, 10, 30])
def test_intervals_cover_the_true_exponent(seeds):
    sizes = np.tile([16, 64, 256], TRIALS)
    costs = draw([50.0], seeds, 0.4, trials=len(sizes)) * sizes[:, None, None] ** 0.8
    names = [f"p{place // 3}[n={size}]" for place, size in enumerate(sizes)]
    results = measured(costs, problems=names)
    results.runs["n"] = sizes.repeat(seeds)
    found = statistics.scaling_exponents(results)
    assert len(found) == TRIALS
    covered = rate(f"exponent covered, {seeds} seeds", (found.low <= 0.8) & (found.high >= 0.8))
    assert covered == pytest.approx(0.95, abs=SLACK)


def test_a_noisy_machine_is_seldom_called_a_regression():
    """Each sweep runs at its own speed, up to 20% from the other's, and each run varies by 20% more."""
    generator = np.random.default_rng(0)
    base = measured(draw([3e3] * 3, 5, 0.3, trials=9))

    def timed(drift):
        pace = 1e-6 * drift * generator.lognormal(0, 0.2, len(base.runs))
        curves = base.curves.assign(seconds=base.curves.samples * pace.repeat(2))
        return Results(base.runs.assign(seconds=base.runs.samples * pace), curves)

    verdicts = [statistics.changes(timed(1), timed(generator.uniform(1, 1.2))).verdict for _ in range(30)]
    assert rate("false regression", [found.eq("worse").any() for found in verdicts]) <= 0.05
