"""The rankings and verdicts that the terminal, the page and the notebook all show."""

import math

import pandas as pd

from harness.columns import COSTS
from harness.names import Names
from harness.reports import tables
from harness.reports.labels import relabelled, rule_labels
from harness.reports.text import listed, number
from harness.reports.verdicts import Verdict, final_verdicts, verdicts
from harness.results import Results
from harness.statistics.attainment import lower_bounds
from harness.statistics.finals import chosen_measure
from harness.statistics.standing import cost_standings, standings


class Overview:
    """Results that have runs, labelled and in reading order, and ranked by a cost or a final measure."""

    def __init__(self, results: Results, by: str | None = None, names: Names | None = None) -> None:
        self.by = chosen_measure(results, by) or COSTS[0]
        self.labels = rule_labels(results, names)
        self.results = tables.in_reading_order(relabelled(results, self.labels))
        self.costs = cost_standings(self.results)
        self.final = None if self.by in COSTS else standings(self.results, self.by)
        """The contest on the final measure, where one was asked for."""
        self.board = tables.leaderboard(self.costs, self.by, self.final)
        self.lower_bounds = lower_bounds(self.results.runs)
        if self.lower_bounds:
            self.board["flops"] = [
                f"≥ {number(flops)}" if (problem, rule) in self.lower_bounds and flops < math.inf else flops
                for problem, rule, flops in self.board[["problem", "rule", "flops"]].itertuples(index=False)
            ]
        self.cost_verdicts = verdicts(self.costs, self.lower_bounds)
        self.final_verdicts = pd.DataFrame() if self.final is None else final_verdicts(self.final)

    @property
    def reading(self) -> str:
        """What the board holds, and its order."""
        if self.final is None:
            return f"Expected cost to the target, and median final error. Best by {self.by} first."
        means = {"geometric mean" if each else "mean" for each in self.final.ranking.geometric}
        mean = means.pop() if len(means) == 1 else "mean (geometric where all are positive)"
        error = "" if self.by == "error" else "median final error, "
        return f"Expected cost to the target, {error}and {mean} final {self.by}, by which rules are ranked."

    def board_of(self, problem: str) -> pd.DataFrame:
        """One problem's part of the board."""
        own = self.board[self.board.problem == problem].drop(columns="problem")
        lacks_measure = self.final is not None and problem not in self.final.ranking.problem.array
        return own.drop(columns=f"final {self.by}") if lacks_measure else own

    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """Each problem's verdicts by measure: on the final measure if it has that, or else on costs."""
        rows = [*self.cost_verdicts.to_dict("records"), *self.final_verdicts.to_dict("records")]
        return {row.pop("problem"): row for row in rows}

    def notes(self) -> list[str]:
        """Where the measure that was asked for is lacking."""
        if self.final is None:
            return []
        lacking = self.board.problem[~self.board.problem.isin(self.final.ranking.problem)].unique()
        return [f"There is no {self.by} on {listed(lacking)}. There, costs decide."] * bool(len(lacking))

    def cost_notes(self) -> list[str]:
        """Which flops are only a lower bound."""
        rules = sorted({rule for _, rule in self.lower_bounds})
        note = f"The flops of {listed(rules)} are a lower bound: the objective's, without the solver's own."
        return [note] * bool(rules)
