"""The rankings and verdicts that the terminal, the page and the notebook all show."""

import numpy as np
import pandas as pd

from harness.columns import COSTS
from harness.names import Names
from harness.reports import tables
from harness.reports.held_out import HeldOutView
from harness.reports.labels import problem_labels, relabelled, rule_labels
from harness.reports.safeguards import safeguards_sentence
from harness.reports.text import listed, number, quantity
from harness.reports.verdicts import Verdict, cost_verdicts, verdicts
from harness.results import Results
from harness.statistics.attainment import families_of, lower_bounds
from harness.statistics.contests import Contests


class Overview:
    """Results that have runs, labelled and in reading order, with their contests."""

    def __init__(self, results: Results, by: str | None = None, names: Names | None = None) -> None:
        self.labels, self.problem_labels = rule_labels(results, names), problem_labels(results)
        results = relabelled(relabelled(results, "algorithm", self.labels), "problem", self.problem_labels)
        self.results = tables.in_reading_order(results)
        self.families = families_of(self.results)
        self.problems = self.results.runs.groupby("problem", sort=False)[["family", "target"]].first()
        self.contests = contests = Contests(self.results, by)
        self.costs, self.finals = contests.costs, contests.finals
        self.cost = contests.by if contests.by in COSTS else COSTS[0]
        """The one that orders the board, on problems with no final measure."""
        self.held_out = contests.held_out and HeldOutView(self.results, contests.held_out)
        self.overall = contests.overall()
        self.board = tables.leaderboard(self.costs, self.cost, self.finals)
        self.board.loc[self.board.problem.isin(contests.own_measure), ["reached", *COSTS]] = np.nan
        self.lower_bounds = lower_bounds(self.results.runs)
        self.cost_verdicts = self._cost_verdicts()
        self.final_verdicts = {
            key: each for found in self.finals.values() for key, each in verdicts(found).items()
        }
        """By problem and measure."""
        self.final_measures = dict(list(self.final_verdicts))
        self._on_error = set(self.costs.winners.problem[self.costs.winners.basis == "error"])

    def _cost_verdicts(self) -> pd.DataFrame:
        found = cost_verdicts(self.costs).set_index("problem")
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

    def reading(self, problem: str) -> str:
        """What a problem's board holds, and its order."""
        if measure := self.final_measures.get(problem):
            ranking = self.finals[measure].ranking
            mean = "geometric mean" if ranking.geometric[ranking.problem == problem].all() else "mean"
            order = f"Ranked by the {mean} final {measure}."
            has_costs = problem not in self.contests.own_measure
            return f"{order} Costs to the target are geometric means." if has_costs else order
        if problem in self._on_error:
            return "No run reached the target, so rules are ranked by the geometric mean final error."
        return f"Ranked by {self.cost} to the target. All are geometric means over seeds."

    def target_of(self, problem: str) -> str:
        """As in `subspace error 0.001`."""
        family, target = self.problems.loc[problem]
        return f"{self.families[family].error_label} {number(target)}"

    def shown(self, board: pd.DataFrame) -> pd.DataFrame:
        """Rows of the board with their units, and without the columns in which no rule has a value."""
        board = board.dropna(axis=1, how="all")
        costs = {cost: [quantity(each, cost) for each in board[cost]] for cost in COSTS if cost in board}
        for row, key in enumerate(zip(board.problem, board.rule, strict=True)):
            if key in self.lower_bounds and "flops" in costs and pd.notna(board.flops.iloc[row]):
                costs["flops"][row] = f"≥ {costs['flops'][row]}"
        return board.assign(**costs)

    def board_of(self, problem: str) -> pd.DataFrame:
        """One problem's part of the board, as it is shown."""
        return self.shown(self.board[self.board.problem == problem]).drop(columns="problem")

    def verdicts(self) -> dict[str, dict[str, Verdict]]:
        """Each problem's verdicts by measure: on the final measure if it has that, or else on costs."""
        rows = {row.pop("problem"): row for row in self.cost_verdicts.to_dict("records")}
        return rows | {problem: {f"final {by}": each} for (problem, by), each in self.final_verdicts.items()}

    def safeguards_on(self, problem: str) -> str:
        """A sentence, if safeguards acted there. It names the leading rules first."""
        runs, board = self.results.runs, self.board
        return safeguards_sentence(runs[runs.problem == problem], board.rule[board.problem == problem])

    def notes(self) -> list[str]:
        """Where the measure that was asked for is lacking."""
        if (by := self.contests.by) in (None, *COSTS):
            return []
        lacking = [problem for problem in self.problems.index if self.final_measures.get(problem) != by]
        return [f"There is no {by} on {listed(lacking)}. There, the usual ranking stands."] if lacking else []

    def cost_notes(self) -> list[str]:
        """Which flops are only a lower bound."""
        rules = sorted({rule for _, rule in self.lower_bounds})
        note = f"The flops of {listed(rules)} are a lower bound: the objective's, without the solver's own."
        return [note] if rules else []
