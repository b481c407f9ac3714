"""Each rule's record over all the problems of its family."""

import numpy as np
import pandas as pd

from harness.results import COSTS, Results
from harness.statistics.attainment import lower_bounds
from harness.statistics.finals import chosen_measure, deciding_outcomes
from harness.statistics.held_out import held_out_standings
from harness.statistics.standing import RULE, cost_standings, final_standings


class Contests:
    """Every contest, and for each problem the one that decides.

    That is the measure `by` where the problem has it, or else the problem's own measure, or else held-out
    error, or else samples to the target.
    """

    def __init__(self, results: Results, by: str | None = None) -> None:
        self.runs, self.by = results.runs, chosen_measure(results, by)
        self.costs = cost_standings(results)
        finals = None if self.by in COSTS else deciding_outcomes(results, self.by)
        self.final = None if finals is None else final_standings(self.runs, finals)
        self.held_out = held_out_standings(results)
        on_cost = {"cost": (self.costs, self.by)} if self.by in COSTS else {}
        preferred = {"final": (self.final, None), **on_cost, "held out": (self.held_out, None)}
        rankings: list[pd.DataFrame] = []
        winners: list[pd.DataFrame] = []
        decided: set[str] = set()
        for kind, (found, measure) in [*preferred.items(), ("cost", (self.costs, COSTS[0]))]:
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
        costs = self.costs.ranking.assign(solved=lambda own: own.success > 0.5)
        found = costs.loc[costs.measure == COSTS[0], [*RULE, "solved"]]
        is_bound = costs.measure.eq("flops") & costs.set_index(RULE).index.isin(lower_bounds(self.runs))
        for cost in COSTS:
            own = costs[(costs.measure == cost) & costs.solved & ~is_bound]
            found = found.join(_log_over_best(own, "expected").rename(cost), on=RULE)
        ratios = list(COSTS)
        if self.held_out:
            own = self.held_out.ranking[self.held_out.ranking.geometric]
            found = found.join(_log_over_best(own, "value").rename("held_out"), on=RULE)
            ratios.append("held_out")
        deciding = self.ranking.assign(mean_rank=_shared_ranks(self.ranking)).set_index(RULE)
        found = found.join(deciding[["mean_rank", "behind"]], on=RULE)
        found["wins"] = found.algorithm == found.problem.map(self.winners.set_index("problem").winner)
        found["behind"] = found.behind.eq(True)
        found["family"] = found.problem.map(self.runs.groupby("problem").family.first())
        rules = found.groupby(["family", "algorithm"], sort=False)
        table = rules[["solved", "wins", "behind"]].sum().join(rules.mean_rank.mean())
        table.insert(0, "problems", rules.size())
        table = table.join(np.exp(rules[ratios].mean())).reset_index()
        order = [table[COSTS[0]], -table.solved, -table.wins, table.mean_rank, table.family.factorize()[0]]
        return table.iloc[np.lexsort(order)].reset_index(drop=True)


def _log_over_best(ranking: pd.DataFrame, column: str) -> pd.Series:
    values = ranking.set_index(RULE)[column].astype(float)
    logs = values.where(values > 0).map(np.log)
    return logs - logs.groupby("problem").transform("min")


def _shared_ranks(ranking: pd.DataFrame) -> pd.Series:
    """Each rule's rank, averaged with those of the rules that have just the same record."""
    record = ranking.reindex(columns=["value", "expected", "error"]).astype(float)
    value = record.value.fillna(record.expected.where(ranking.reached > 0, record.error))
    return ranking.groupby(["problem", "success", value.fillna(-ranking["rank"])])["rank"].transform("mean")


def overall(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per family × rule, best `mean_rank` first, over the `problems` that the rule ran on.

    Ranks, `wins`, and the times that it is clearly `behind` are by the measure `by`, or else by held-out
    error, or else by samples. A problem is `solved` if over half the seeds reach its target. Each cost is
    the rule's over the best rule's, as a geometric mean over the problems that it solved. `held_out` is
    the same for held-out error, over the problems that have test rows.
    """
    return Contests(results, by).overall()
