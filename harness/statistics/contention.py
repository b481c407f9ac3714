"""Which rules are worth more seeds. Unless the budget is in seconds, the answer repeats exactly."""

import dataclasses

import numpy as np
import pandas as pd

from harness.columns import COSTS, LOOKS
from harness.reaching import curve_rows
from harness.results import Results
from harness.statistics.finals import chosen_measure, deciding_outcomes
from harness.statistics.held_out import held_out_standings
from harness.statistics.standing import CONTEST, ENTRY, RULE, Standings, cost_standings, final_standings

_FLOPS_A_SAMPLE = 500
"""What a sample costs besides the rule's flops: being drawn, copied and scored."""
_UNCOUNTED_A_STEP, _UNCOUNTED_A_WEIGHT = 20_000, 30
"""What a rule with no count, which is seldom compiled, is taken to spend a step, and a weight and sample."""


def in_contention(results: Results, seeds: int, most_flops: float) -> dict[tuple[str, str], int]:
    """By problem and rule, the seeds to go on to, up to that many: for leaders, and rivals still in doubt.

    A contest gets none if no number of seeds would decide it. It stops at the last look that takes none of
    the rules that need them past `most_flops` on the problem.
    """
    results = dataclasses.replace(results, runs=results.runs.assign(auto_seeds=True))
    work, done = _work_a_run(results).rename("work"), results.runs.groupby(RULE).size().to_dict()
    wanted: dict[tuple[str, str], int] = {}
    for found, in_step in _followed(results):
        open_contests = found.winners.loc[found.winners.seeds_needed < np.inf, CONTEST]
        pairs = found.comparisons.merge(open_contests)
        pairs = pairs[(pairs["rank"] == 1) & pairs.seeds_needed.notna()]
        entries = pd.concat([pairs[ENTRY], pairs[CONTEST].assign(algorithm=pairs.other)])
        if in_step:
            entries = found.ranking.loc[~found.ranking.behind, ENTRY].merge(open_contests)
        entries = entries.merge(found.ranking.loc[~found.ranking.deterministic, ENTRY]).join(work, on=RULE)
        dearest = entries.groupby(CONTEST).work.transform("max")
        for rule, each in zip(entries[RULE].itertuples(index=False, name=None), dearest, strict=True):
            count = max((look for look in LOOKS if look <= seeds and not each * look > most_flops), default=0)
            if count > wanted.get(rule, done[rule]):
                wanted[rule] = count
    return wanted


def _followed(results: Results) -> list[tuple[Standings, bool]]:
    """The contests that seeds are added for, and whether all contenders need the same number of them.

    Those on seconds are not among them.
    """
    by, found = chosen_measure(results, None), []
    finals = None if by in COSTS else deciding_outcomes(results, by)
    if finals is not None:
        found.append((final_standings(results.runs, finals), False))
        results = dataclasses.replace(results, runs=results.runs[~results.runs.problem.isin(finals.problem)])
    if len(results.runs):
        found.append((cost_standings(results, [by] if by in COSTS[:2] else COSTS[:2]), False))
        if by not in COSTS and (held_out := held_out_standings(results)):
            found.append((held_out, True))
    return found


def _work_a_run(results: Results) -> pd.Series:
    """For each problem and rule, the flops of a whole run; infinite if any timed out."""
    runs, (start, stop) = results.runs, curve_rows(results)
    first = np.append(results.curves.samples.to_numpy(float), np.nan)[np.where(stop > start, start, -1)]
    steps = runs.samples / runs.rows.where(first >= runs.rows, 1)  # whole epochs, or single samples
    weights = runs.parameters.fillna(runs.n * runs.components.fillna(1)).fillna(0)
    flops = runs.flops.fillna(_UNCOUNTED_A_STEP * steps + _UNCOUNTED_A_WEIGHT * weights * runs.samples)
    work = (flops + _FLOPS_A_SAMPLE * runs.samples).mask(runs.status == "timeout", np.inf)
    return work.groupby([runs.problem, runs.algorithm]).mean()
