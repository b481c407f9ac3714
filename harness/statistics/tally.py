"""The contest that decides each problem, and each rule's record over all the problems of its family."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.results import COSTS, Results
from harness.statistics.finals import final_outcomes, with_choice
from harness.statistics.grouping import groups
from harness.statistics.means import geometric_mean
from harness.statistics.standing import RULE, Standings, cost_outcomes

SOLVED = 0.5
"""A rule solves a problem if more than this share of its seeds reach the target."""


class Contests:
    """Every contest that a report shows, and for each problem the one that decides.

    That is the one on `by` where the problem has that measure, or else on the problem's own `ranked_by`, or
    else on held-out error, or else on samples to the target.
    """

    def __init__(self, results: Results, costs: Sequence[str] = COSTS) -> None:
        self.results, runs, finals = results, results.runs, final_outcomes(results)
        self.cost = results.by if results.by in COSTS else COSTS[0]
        is_chosen = (finals.measure == results.by) | finals.problem.isin(runs.problem[runs.ranked_by != ""])
        self.fixed_budget = set(finals.problem[is_chosen])
        """The problems that rank by a measure that was chosen for them, to which the target is nothing."""
        self.all = Standings(runs, cost_outcomes(results, costs), finals)
        self.ranking, self.winners = (
            table[
                (table.basis == "final") | (table.measure.eq(self.cost) & ~table.problem.isin(finals.problem))
            ]
            for table in (self.all.ranking, self.all.winners)
        )
        """The rows of the deciding contests."""

    def online(self) -> "Contests | None":
        """The deciding contests without the rules that hold all the data, where one of those may be best."""
        runs = self.results.runs
        is_whole = runs.groupby(RULE).whole_table.transform("any")
        if not is_whole.any() or is_whole.all():
            return None
        problems = self.ranking[~self.ranking.behind].merge(runs.loc[is_whole, RULE]).problem
        online = runs[~is_whole & runs.problem.isin(problems)]
        return Contests(dataclasses.replace(self.results, runs=online), [self.cost]) if len(online) else None

    def overall(self) -> pd.DataFrame:
        """The table that `overall` describes."""
        runs, entries = self.results.runs, self.all.ranking
        found = entries[entries.measure == COSTS[0]].set_index(RULE)
        facts = runs.groupby(RULE)[["family", "target", "ranked_by", "flops_lower_bound"]].first()
        facts = facts.reindex(found.index)
        has_own = facts.ranked_by.ne("") & (self.results.by not in COSTS)
        solved = (found.error <= facts.target).where(has_own, found.success > SOLVED)
        values = entries.pivot(index=RULE, columns="measure", values="expected")
        values = values.reindex(index=found.index, columns=COSTS).where(solved & ~has_own, axis=0)
        values["flops"] = values.flops.mask(facts.flops_lower_bound)
        tested = entries[
            entries.basis.eq("final") & entries.geometric & ~entries.problem.isin(self.fixed_budget)
        ]
        if len(tested):
            values["held_out"] = tested.set_index(RULE).value
        values = values.where((values > 0) & (values < np.inf))

        deciding = self.ranking.assign(mean_rank=shared_ranks(self.ranking)).set_index(RULE)
        wins = pd.Series(found.index.isin(self.winners.set_index(["problem", "winner"]).index), found.index)
        keys = [facts.family, found.index.get_level_values("algorithm")]
        counts = {"problems": 1, "solved": solved, "wins": wins, "behind": deciding.behind}
        table = pd.DataFrame(counts, found.index).astype(float).groupby(keys, sort=False).sum().astype(int)
        table["mean_rank"] = deciding.mean_rank.reindex(found.index).groupby(keys).mean()
        ratios = values / values.groupby("problem").transform("min")
        table = table.assign(**{name: geometric_mean(groups(*keys), own) for name, own in ratios.items()})
        table = table.reset_index()
        order = [table[COSTS[0]], -table.solved, -table.wins, table.mean_rank, table.family.factorize()[0]]
        return table.iloc[np.lexsort(order)].reset_index(drop=True)


def shared_ranks(ranking: pd.DataFrame) -> pd.Series:
    """Each rule's rank, averaged with those of the rules that have just the same record."""
    value = ranking.value.where(np.isfinite(ranking.value), ranking.error.where(ranking.value.notna()))
    keys = ["problem", "success", np.isinf(ranking.value), value.fillna(-ranking["rank"])]
    return ranking.groupby(keys)["rank"].transform("mean")


def overall(results: Results, by: str | None = None, at: str | None = None) -> pd.DataFrame:
    """A row per family × rule, best `mean_rank` first, over the `problems` that the rule ran on.

    Ranks, `wins`, and the times that it is clearly `behind` are by the measure `by`, or else by the
    problem's own, or else by held-out error, or else by samples. A problem is `solved` if over half the seeds
    reach its target. Each cost is the rule's over the best rule's, as a geometric mean over the problems
    that it solved. `held_out` is the same for held-out error, over the problems that it decides.
    """
    return Contests(with_choice(results, by, at)).overall()
