"""How often verdicts are right, on simulated runs: `python -m benchmarks.verdicts [CONTESTS] [SCENARIO…]`.

Only the curves are made up. Costs to target, the rounds of automatic seeds and the tests are the harness's.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.columns import KEYS, LOOKS
from harness.measuring.measure import checkpoint_samples
from harness.results import Results
from harness.statistics.attainment import MISS
from harness.statistics.standing import standings
from harness.sweeps.auto_seeds import add_seeds


class Scenario(NamedTuple):
    """Each rule's typical cost, the standard deviation of its logarithm, and its chance of a miss."""

    costs: Sequence[float]
    spreads: Sequence[float] = (0.4,)
    misses: Sequence[float] = (0.0,)
    seeds: Sequence[Any] = (5, 30, "auto")
    """The numbers of seeds to try. A tuple has one for each rule."""


_UNEQUAL = ((2, 20), (3, 20), (5, 100))
SCENARIOS = {
    "two equal rules": Scenario((1, 1), seeds=(2, 5, 30, "auto", *_UNEQUAL)),
    "two equal rules, spreads 0.8 and 0.1": Scenario((1, 1), (0.8, 0.1), seeds=(5, *_UNEQUAL)),
    "two equal rules that miss half the time": Scenario((1, 1), misses=(0.5,), seeds=(2, 3, 5, 30, "auto")),
    "two equal leaders, four 10× dearer": Scenario((1, 1, 10, 10, 10, 10)),
    "six equal rules": Scenario((1,) * 6),
    "a lead of 1.05× over one": Scenario((1, 1.05), seeds=(5, 30, "auto", (2, 20), (20, 2))),
    "a lead of 1.03× over one, spreads 0.04": Scenario((1, 1.03), (0.04,)),
    "a lead of 1.1× over five": Scenario((1, *[1.1] * 5)),
    "a lead of 1.5× over five": Scenario((1, *[1.5] * 5)),
    "a lead of 3× over five": Scenario((1, *[3] * 5)),
    "a lead of 1.2× over nineteen": Scenario((1, *[1.2] * 19), seeds=(3, 5, 30)),
    "a lead of 1.5× over a rule that misses 1 in 5": Scenario((1.5, 1), misses=(0, 0.2)),
}
_TYPICAL, _BUDGET, _BATCH = 3000, 10**6, 250
_SHARED_SPREAD = 0.2
"""Of what a seed does to all rules alike."""
_LADDER = np.array(checkpoint_samples(1000, 1000, None))
_KEPT = np.array([-1, 0, 1, 7])  # the checkpoints about a crossing that decide its cost
_SETTINGS = {"status": "converged", "family": "pca", "target": 1.0, "sweep": 1, "rows": 1000}


class SimulatedSweep:
    """A problem for each contest, on which each run's error falls as 1/samples to meet the target."""

    def __init__(self, scenario: Scenario, contests: int, seed: Any) -> None:
        rng, shape = np.random.default_rng(seed), (contests, len(scenario.costs), LOOKS[-1])
        costs, spreads, misses = (np.array(each, float)[:, None] for each in scenario[:3])
        noise = rng.normal(0, spreads, shape) + rng.normal(0, _SHARED_SPREAD, (contests, 1, LOOKS[-1]))
        self._costs, self._missed = _TYPICAL * costs * np.exp(noise), rng.random(shape) < misses
        self._asked, self._rounds = np.zeros(shape, bool), np.zeros(shape[:2], int)
        self.cells = list(np.ndindex(*shape[:2]))
        self.truth = ((_TYPICAL * costs) ** (1 - misses) * (MISS * _BUDGET) ** misses).ravel()
        """Each rule's geometric mean cost over endless seeds, with misses charged."""
        self.unfailing = _TYPICAL * costs.ravel()
        """The same if it never missed."""

    def measure(self, wanted: Mapping[tuple[int, int], range]) -> None:
        for cell, seeds in wanted.items():
            self._asked[cell][: len(seeds)] = True
            self._rounds[cell] += 1

    def results(self) -> Results:
        contest, rule, seed = self._asked.nonzero()
        costs = self._costs[self._asked]
        runs = pd.DataFrame({"algorithm": rule.astype(str), "problem": contest.astype(str), "seed": seed})
        runs = runs.assign(**_SETTINGS, budget=_BUDGET, samples=_BUDGET, error=costs / _BUDGET)
        runs = runs.assign(flops=np.nan, seconds=np.nan, auto_seeds=self._rounds[contest, rule] > 1)
        runs.loc[self._missed[self._asked], "status"] = "diverged"
        samples = _LADDER[np.searchsorted(_LADDER, costs)[:, None] + _KEPT]
        curves = runs.loc[runs.index.repeat(len(_KEPT)), [*KEYS, "flops", "seconds"]].reset_index(drop=True)
        return Results(runs, curves.assign(samples=samples.ravel(), error=(costs[:, None] / samples).ravel()))


def contests(scenario: Scenario, seeds: Any, count: int, batch: int = 0) -> pd.DataFrame:
    """A row for each of so many contests: what its verdict got right, and the `runs` that it took."""
    sweep: Any = SimulatedSweep(scenario, count, [batch, *f"{scenario[:3]}{seeds}".encode()])
    first = np.broadcast_to(LOOKS[0] if seeds == "auto" else seeds, len(scenario.costs))
    sweep.measure({cell: range(first[cell[1]]) for cell in sweep.cells})
    results = add_seeds(sweep, sweep.cells, "samples", "best", np.inf) if seeds == "auto" else sweep.results()
    found, truth = standings(results, "samples"), sweep.truth / sweep.truth.min()
    winners, best = (
        found.winners.set_index("problem"),
        found.ranking.query(f"algorithm == '{truth.argmin()}'"),
    )
    excess, wins = truth[winners.leader.astype(int)], winners.winner.notna()
    is_right = (excess == 1) & ((truth == 1).sum() == 1)
    # A verdict states that it takes a leader with no miss among its seeds to have none.
    unfailing = sweep.unfailing[winners.leader.astype(int)] / sweep.truth.min()
    return winners[["verdict", "at_most"]].assign(
        false_winner=wins & ~is_right,
        true_winner=wins & is_right,
        bound_holds=excess <= winners.at_most,
        holds_as_stated=np.where(winners.reached == winners.seeds, unfailing, excess) <= winners.at_most,
        best_kept=~best.set_index("problem").behind,
        runs=results.runs.problem.value_counts(),
    )


def main(count: int, names: Sequence[str]) -> None:
    """Print a Markdown table of the rates, for the scenarios that hold any of these words."""
    rates = ["false_winner", "true_winner", "bound_holds", "holds_as_stated", "best_kept"]
    print(f"| scenario | seeds | {' | '.join(rates).replace('_', ' ')} | runs |\n|---|---|{'--:|' * 6}")
    for name in (name for name in SCENARIOS if not names or any(part in name for part in names)):
        for seeds in SCENARIOS[name].seeds:
            sizes = np.diff([*range(0, count, _BATCH), count])
            found = pd.concat(contests(SCENARIOS[name], seeds, size, k) for k, size in enumerate(sizes))
            cells = [name, seeds, *(f"{found[rate].mean():.1%}" for rate in rates), round(found.runs.mean())]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000, sys.argv[2:])
