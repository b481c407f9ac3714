"""`seeds="auto"`: further rounds of a sweep, for the rules that are still in contention."""

import dataclasses
import itertools
from typing import TYPE_CHECKING

from harness.columns import LOOKS
from harness.sweeps.identity import Pair
from harness.sweeps.plan import MAX_RUNS
from harness.sweeps.sweep import Sweep

if TYPE_CHECKING:
    from harness.results import Results

SEED_FLOPS = 1e11
"""The most that one rule's seeds may take on one problem: about ten seconds of compiled code."""


def add_seeds(sweep: Sweep, asked: list[Pair], by: str | None, at: str, most_flops: float) -> "Results":
    """Go on from the first look until no contest can gain by more seeds, and give all the runs."""
    from harness.statistics.contention import in_contention

    results = sweep.results()
    # Results list the cells in the order in which they were asked for, under names that can be stored.
    names = results.runs[["problem", "algorithm"]].drop_duplicates().itertuples(index=False, name=None)
    pairs = dict(zip(names, asked, strict=True))
    # The last round may put back in doubt a rule that was dropped earlier, which then catches up.
    for seeds in itertools.chain(LOOKS[1:], itertools.repeat(LOOKS[-1])):
        wanted = in_contention(dataclasses.replace(results, by=by, at=at), seeds, most_flops)
        if not wanted or len(results.runs) + sum(wanted.values()) > MAX_RUNS:
            break
        sweep.measure({pair: range(wanted[name]) for name, pair in pairs.items() if name in wanted})
        results = sweep.results()
    return results
