"""Each rule's record over all the problems of its family."""

import numpy as np
import pandas as pd

from harness.results import COSTS, Results
from harness.statistics.attainment import lower_bounds
from harness.statistics.finals import chosen_measure, deciding_outcomes
from harness.statistics.held_out import held_out_standings
from harness.statistics.standing import RULE, Standings, cost_standings, final_standings

SOLVED = 0.5
"""A rule solves a problem if more than this share of its seeds reach the target."""


class Contests:
    """Every contest, and for each problem the one that decides.

    That is the one on `by` where the problem has that measure, or else on the problem's own `ranked_by`, or
    else on held-out error, or else on samples to the target.
    """

    def __init__(self, results: Results, by: str | None = None) -> None:
        self.runs, self.by = results.runs, chosen_measure(results, by)
        self.costs, self.held_out = cost_standings(results), held_out_standings(results)
        self.finals = {} if self.by in COSTS else _final_contests(results, self.by)
        """By measure. No problem is in two of them."""
        own = (found for measure, found in self.finals.items() if measure != self.by)
        self.own_measure = {problem for found in own for problem in found.winners.problem}
        """The problems that rank by a measure of their own, as a cost to their target would mislead."""
        preferred = [
            *(("final", found, None) for found in self.finals.values()),
            ("cost", self.costs if self.by in COSTS else None, self.by),
            ("held out", self.held_out, None),
            ("cost", self.costs, COSTS[0]),
        ]
        rankings: list[pd.DataFrame] = []
        winners: list[pd.DataFrame] = []
        decided: set[str] = set()
        for kind, found, measure in preferred:
            if found is None:
                continue
            for tables, table in ((rankings, found.ranking), (winners, found.winners)):
                is_open = ~table.problem.isin(decided) & (measure is None or table.measure == measure)
                tables.append(table[is_open].assign(kind=kind))
            decided |= set(winners[-1].problem)
        self.ranking, self.winners = (pd.concat(each, ignore_index=True) for each in (rankings, winners))
        """The rows of the deciding contests, whose `kind` is "final", "held out" or "cost"."""

    def overall(self) -> pd.DataFrame:
        """The table that `overall` describes."""
        costs, targets = self.costs.ranking, self.runs.groupby("problem").target.first()
        ends_under = costs.error <= costs.problem.map(targets)
        costs = costs.assign(
            solved=ends_under.where(costs.problem.isin(self.own_measure), costs.success > SOLVED)
        )
        found = costs.loc[costs.measure == COSTS[0], [*RULE, "solved"]]
        is_bound = costs.measure.eq("flops") & costs.set_index(RULE).index.isin(lower_bounds(self.runs))
        for cost in COSTS:
            own = costs[
                (costs.measure == cost) & costs.solved & ~is_bound & ~costs.problem.isin(self.own_measure)
            ]
            found = found.join(_log_over_best(own, "expected").rename(cost), on=RULE)
        ratios = list(COSTS)
        if self.held_out:
            own = self.held_out.ranking[self.held_out.ranking.geometric]
            found = found.join(_log_over_best(own, "value").rename("held_out"), on=RULE)
            ratios.append("held_out")
        deciding = self.ranking.assign(mean_rank=_shared_ranks(self.ranking)).set_index(RULE)
        found = found.join(deciding[["mean_rank", "behind"]], on=RULE)
        found["wins"] = found.algorithm == found.problem.map(self.winners.set_index("problem").winner)
        found["behind"] = found.behind.fillna(False).astype(
            bool
        )  # a rule with no count is in no contest on flops
        found["family"] = found.problem.map(self.runs.groupby("problem").family.first())
        rules = found.groupby(["family", "algorithm"], sort=False)
        table = rules[["solved", "wins", "behind"]].sum().join(rules.mean_rank.mean())
        table.insert(0, "problems", rules.size())
        table = table.join(np.exp(rules[ratios].mean())).reset_index()
        order = [table[COSTS[0]], -table.solved, -table.wins, table.mean_rank, table.family.factorize()[0]]
        return table.iloc[np.lexsort(order)].reset_index(drop=True)


def _final_contests(results: Results, by: str | None) -> dict[str, Standings]:
    outcomes = deciding_outcomes(results, by)
    by_measure = () if outcomes is None else outcomes.groupby("measure", sort=False)
    return {str(measure): final_standings(results.runs, own) for measure, own in by_measure}


def _log_over_best(ranking: pd.DataFrame, column: str) -> pd.Series:
    values = ranking.set_index(RULE)[column].astype(float)
    logs = values.where((values > 0) & (values < np.inf)).map(np.log)
    return logs - logs.groupby("problem").transform("min")


def _shared_ranks(ranking: pd.DataFrame) -> pd.Series:
    """Each rule's rank, averaged with those of the rules that have just the same record."""
    value = ranking.value.where(np.isfinite(ranking.value), ranking.error.where(ranking.value.notna()))
    keys = ["problem", "success", np.isinf(ranking.value), value.fillna(-ranking["rank"])]
    return ranking.groupby(keys)["rank"].transform("mean")


def overall(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per family × rule, best `mean_rank` first, over the `problems` that the rule ran on.

    Ranks, `wins`, and the times that it is clearly `behind` are by the measure `by`, or else by the
    problem's own, or else by held-out error, or else by samples.
    A problem is `solved` if over half the seeds reach its target. Each cost is
    the rule's over the best rule's, as a geometric mean over the problems that it solved. `held_out` is
    the same for held-out error, over the problems that have test rows.
    """
    return Contests(results, by).overall()
