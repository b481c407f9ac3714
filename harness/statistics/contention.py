"""Which rules are worth more seeds. Unless the budget is in seconds, the answer repeats exactly."""

import dataclasses

import numpy as np
import pandas as pd

from harness.columns import COSTS, LOOKS
from harness.reaching import curve_rows
from harness.results import Results
from harness.statistics.contest import CLOSE
from harness.statistics.standing import CONTEST, RULE
from harness.statistics.tally import Contests

_FLOPS_A_SAMPLE = 500
"""What a sample costs besides the rule's flops: being drawn, copied and scored."""
_UNCOUNTED_A_STEP, _UNCOUNTED_A_WEIGHT = 20_000, 30
"""What a rule with no count, which is seldom compiled, is taken to spend a step, and a weight and sample."""


def in_contention(results: Results, seeds: int, most_flops: float) -> dict[tuple[str, str], int]:
    """By problem and rule, the seeds to go on to, up to that many.

    A rival goes on with its leader while it may be over 10% better, or has the better mean from fewer seeds.
    They stop at the last look that takes neither past `most_flops` on the problem.
    """
    results = dataclasses.replace(results, runs=results.runs.assign(auto_seeds=True))
    contests = Contests(results, [results.by] if results.by in COSTS[:2] else COSTS[:2])
    work, done = _work_a_run(results).rename("work"), results.runs.groupby(RULE).size().to_dict()
    wanted: dict[tuple[str, str], int] = {}
    for each in filter(None, [contests, contests.online()]):
        found = each.all.ranking.join(work, on=RULE)
        is_shown = (found.basis == "final") | ~found.problem.isin(each.fixed_budget)
        found = found[is_shown & (found.measure != "seconds")].assign(
            work=found.work.mask(found.deterministic, 0), value=found.value * found.sign
        )
        pairs = found.merge(found[found["rank"] == 1], on=CONTEST, suffixes=("", "_leader"))
        is_open = pairs.at_most.between(1 + CLOSE, np.inf, inclusive="neither")
        is_lucky = (pairs.value < pairs.value_leader) & (pairs.seeds < pairs.seeds_leader)
        for pair in pairs[is_open | is_lucky].itertuples():
            dearer = max(pair.work, pair.work_leader)
            count = max(
                (look for look in LOOKS if look <= seeds and not dearer * look > most_flops), default=0
            )
            sides = {pair.algorithm: pair.deterministic, pair.algorithm_leader: pair.deterministic_leader}
            for rule in ((pair.problem, name) for name, is_fixed in sides.items() if not is_fixed):
                if count > wanted.get(rule, done[rule]):
                    wanted[rule] = count
    return wanted


def _work_a_run(results: Results) -> pd.Series:
    """For each problem and rule, the flops of a whole run; infinite if any timed out."""
    runs, (start, stop) = results.runs, curve_rows(results)
    first = np.append(results.curves.samples.to_numpy(float), np.nan)[np.where(stop > start, start, -1)]
    steps = runs.samples / runs.rows.where(first >= runs.rows, 1)  # whole epochs, or single samples
    weights = runs.parameters.fillna(runs.n * runs.components.fillna(1)).fillna(0)
    flops = runs.flops.fillna(_UNCOUNTED_A_STEP * steps + _UNCOUNTED_A_WEIGHT * weights * runs.samples)
    work = (flops + _FLOPS_A_SAMPLE * runs.samples).mask(runs.status == "timeout", np.inf)
    return work.groupby([runs.problem, runs.algorithm]).mean()
