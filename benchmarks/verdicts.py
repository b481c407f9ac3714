"""How often verdicts are right, on simulated runs of six rules: `python -m benchmarks.verdicts [CONTESTS]`.

Only the curves are made up. Costs to target, the rounds of automatic seeds and the tests are the harness's.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness import statistics
from harness.columns import KEYS, LOOKS
from harness.measuring.measure import checkpoint_samples
from harness.results import Results
from harness.sweeps.auto_seeds import add_seeds

SPREAD = 0.4
FIELDS = {
    "six equal rules": (1, 1, 1, 1, 1, 1),
    "two equal leaders, four rules 10× dearer": (1, 1, 10, 10, 10, 10),
    "a leader 3× better than five": (1, 3, 3, 3, 3, 3),
    "a leader 1.5× better than five": (1, 1.5, 1.5, 1.5, 1.5, 1.5),
}
"""Each rule's typical cost, over the first's."""
_BUDGET, _BATCH = 10**6, 500
_LADDER = np.array(checkpoint_samples(1000, 1000, None))
_KEPT = np.array([-1, 0, 1, 7])  # the checkpoints about a crossing that decide its cost
_SETTINGS = {
    "status": "converged",
    "family": "pca",
    "target": 1.0,
    "one_shot": False,
    "sweep": 1,
    "machine": "",
}


class SimulatedSweep:
    """A problem for each contest, on which each run's error falls as 1/samples to meet the target."""

    def __init__(self, field: Sequence[float], contests: int, seed: Any) -> None:
        noise = np.random.default_rng(seed).lognormal(0, SPREAD, (contests, len(field), LOOKS[-1]))
        self._costs = 3000 * np.array(field)[:, None] * noise
        self._asked = np.zeros(noise.shape, bool)
        self._rounds = np.zeros(noise.shape[:2], int)
        self.cells = list(np.ndindex(contests, len(field)))

    def measure(self, wanted: Mapping[tuple[int, int], range]) -> None:
        for cell, seeds in wanted.items():
            self._asked[cell][: len(seeds)] = True
            self._rounds[cell] += 1

    def results(self) -> Results:
        contest, rule, seed = self._asked.nonzero()
        costs = self._costs[self._asked]
        runs = pd.DataFrame({"algorithm": rule.astype(str), "problem": contest.astype(str), "seed": seed})
        runs = runs.assign(**_SETTINGS, budget=_BUDGET, rows=1000, samples=_BUDGET, error=costs / _BUDGET)
        runs = runs.assign(flops=np.nan, seconds=np.nan, auto_seeds=self._rounds[contest, rule] > 1)
        samples = _LADDER[np.searchsorted(_LADDER, costs)[:, None] + _KEPT]
        curves = runs.loc[runs.index.repeat(len(_KEPT)), [*KEYS, "flops", "seconds"]].reset_index(drop=True)
        return Results(runs, curves.assign(samples=samples.ravel(), error=(costs[:, None] / samples).ravel()))


def contests(field: Sequence[float], seeds: int | str, count: int, batch: int = 0) -> pd.DataFrame:
    """The `winners` of so many contests, with the `runs` that each took. The first rule is named "0"."""
    sweep: Any = SimulatedSweep(field, count, [batch, *f"{field}{seeds}".encode()])
    sweep.measure(dict.fromkeys(sweep.cells, range(LOOKS[0] if seeds == "auto" else int(seeds))))
    results = add_seeds(sweep, sweep.cells, "samples", np.inf) if seeds == "auto" else sweep.results()
    found = statistics.winners(results, "samples")
    return found.assign(runs=found.problem.map(results.runs.problem.value_counts()))


def main(count: int = 2000) -> None:
    """Print the share of contests that name any winner, and that name the first rule."""
    for name, field in FIELDS.items():
        for seeds in (5, 30, "auto"):
            sizes = np.diff([*range(0, count, _BATCH), count])
            found = pd.concat(contests(field, seeds, size, batch) for batch, size in enumerate(sizes))
            named, first = found.winner.notna().mean(), found.winner.eq("0").mean()
            print(f"{name}, seeds {seeds}: any {named:.1%}, first {first:.1%}, {found.runs.mean():.0f} runs")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
