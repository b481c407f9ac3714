"""The rankings and verdicts that the terminal, the page and the notebook all show."""

import pandas as pd

from harness.columns import COSTS
from harness.names import Names
from harness.reports import tables
from harness.reports.held_out import HeldOutView
from harness.reports.labels import relabelled, rule_labels
from harness.reports.text import listed, number
from harness.reports.verdicts import Verdict, final_verdicts, verdicts
from harness.results import Results
from harness.statistics.attainment import families_of, lower_bounds
from harness.statistics.contests import Contests
from harness.statistics.finals import chosen_measure


class Overview:
    """Results that have runs, labelled and in reading order, and ranked by a cost or a final measure."""

    def __init__(self, results: Results, by: str | None = None, names: Names | None = None) -> None:
        self.by = chosen_measure(results, by) or COSTS[0]
        self.labels = rule_labels(results, names)
        self.results = tables.in_reading_order(relabelled(results, self.labels))
        self.families = families_of(self.results)
        self.problems = self.results.runs.groupby("problem", sort=False)[["family", "target"]].first()
        self.contests = contests = Contests(self.results, by)
        self.costs, self.final = contests.costs, contests.final
        self.measures = {} if self.final is None else dict(self.final.winners[["problem", "measure"]].values)
        """For each problem that is ranked by a final measure, its name."""
        self.held_out = contests.held_out and HeldOutView(self.results, contests.held_out)
        self.overall = contests.overall()
        self.board = tables.leaderboard(self.costs, self.by, self.final)
        self.lower_bounds = lower_bounds(self.results.runs)
        if self.lower_bounds:
            self.board["flops"] = [
                f"≥ {number(flops)}" if (problem, rule) in self.lower_bounds and pd.notna(flops) else flops
                for problem, rule, flops in self.board[["problem", "rule", "flops"]].itertuples(index=False)
            ]
        self.cost_verdicts = self._cost_verdicts()
        self.final_verdicts = pd.DataFrame() if self.final is None else final_verdicts(self.final)

    def _cost_verdicts(self) -> pd.DataFrame:
        found = verdicts(self.costs, self.lower_bounds).set_index("problem")
        for won in self.costs.winners.dropna(subset="winner").itertuples():
            if held_out := self.held_out_on(won.problem):
                cell = won.problem, won.measure
                found.loc[cell] = held_out.qualified(
                    found.loc[cell], won.problem, won.winner, won.basis == "error"
                )
        return found.reset_index()

    def held_out_on(self, problem: str) -> HeldOutView | None:
        """The held-out contests, if the problem has one."""
        return self.held_out if self.held_out and problem in self.held_out.verdicts else None

    def reading(self, problem: str | None = None) -> str:
        """What the board holds, and its order: on one problem, or on all."""
        ranked = [each for each in self.measures if problem in (None, each)]
        cost = self.by if self.by in COSTS else COSTS[0]
        if self.final is None or not ranked:
            return f"Expected cost to the target, and median final error. Best by {cost} first."
        own = self.final.ranking[self.final.ranking.problem.isin(ranked)]
        means = {"geometric mean" if each else "mean" for each in own.geometric}
        mean = means.pop() if len(means) == 1 else "mean (geometric where all are positive)"
        by = " or ".join(own.measure.unique())
        error = "" if by == "error" else "median final error, "
        rest = f" where it is given, and elsewhere by {cost}" * (
            not problem and len(ranked) < len(self.problems)
        )
        return f"Expected cost to the target, {error}and {mean} final {by}, by which rules are ranked{rest}."

    def target_of(self, problem: str) -> str:
        """As in `subspace error 0.001`."""
        family, target = self.problems.loc[problem]
        return f"{self.families[family].error_label} {number(target)}"

    def board_of(self, problem: str) -> pd.DataFrame:
        """One problem's part of the board, without the columns in which no rule has a value."""
        return self.board[self.board.problem == problem].drop(columns="problem").dropna(axis=1, how="all")

    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """Each problem's verdicts by measure: on the final measure if it has that, or else on costs."""
        finals = [row.dropna().to_dict() for _, row in self.final_verdicts.iterrows()]
        rows = [*self.cost_verdicts.to_dict("records"), *finals]
        return {row.pop("problem"): row for row in rows}

    def notes(self) -> list[str]:
        """Where the measure that was asked for is lacking."""
        if self.final is None or self.by in COSTS:
            return []
        lacking = self.problems.index.difference(self.final.ranking.problem, sort=False)
        deciding = "held-out error or costs" if any(map(self.held_out_on, lacking)) else "costs"
        return [f"There is no {self.by} on {listed(lacking)}. There, {deciding} decide."] * bool(len(lacking))

    def cost_notes(self) -> list[str]:
        """Which flops are only a lower bound."""
        rules = sorted({rule for _, rule in self.lower_bounds})
        note = f"The flops of {listed(rules)} are a lower bound: the objective's, without the solver's own."
        return [note] * bool(rules)
