"""What readers see of the contest on held-out error."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.reports.text import counted, number, words
from harness.reports.verdicts import Verdict, verdicts
from harness.results import COSTS, KEYS, Results
from harness.statistics.attainment import ROUNDING, families_of
from harness.statistics.held_out import best_checkpoints
from harness.statistics.standing import RULE, Standings

OVERFITS = 1.5
"""A rule overfits if its test error ends at this many times that of its best checkpoint."""


class HeldOutView:
    """The tables and verdicts of the problems that have test rows."""

    def __init__(self, results: Results, standings: Standings) -> None:
        self.standings, self._families = standings, families_of(results)
        self._facts = results.runs.groupby("problem", sort=False).first()
        best = best_checkpoints(results)
        self.validated = best.groupby("problem", sort=False).validated.first().to_dict()
        """For each problem, whether validation rows chose the checkpoints."""
        ranking = standings.ranking.set_index(RULE)
        best = best[best.groupby(RULE).seed.rank() <= best.join(ranking.seeds, on=RULE).seeds].copy()
        self.runs = best[KEYS]
        """Those that the contest counts."""
        deciding = best.reindex(columns=best.measure.unique()).min(axis=1)
        self._floors = best[deciding < best.floor].groupby("problem").floor.first().to_dict()
        best["last"] = best["last"].clip(lower=best.floor)
        groups = best.assign(log=np.log(best["last"].clip(lower=ROUNDING))).groupby(RULE)
        others = groups.mean(numeric_only=True).drop(columns=["seed", "validated", *COSTS])
        rules = (
            ranking[["measure", "value", "behind", "geometric", "reached", "seeds"]]
            .join(others)
            .join(groups[COSTS].median())
        )
        rules["last"] = np.exp(rules.pop("log")).where(rules.geometric, rules["last"])
        rules.loc[rules.value.isna(), others.columns.intersection(rules.columns)] = np.nan  # several machines
        rules["value"] = rules.value.where(np.isfinite(rules.value))
        rules["overfits"] = rules.geometric & (rules["last"] > OVERFITS * rules.value)
        self.rules = rules.reset_index()
        """A row per problem × rule, in order of rank, with averages over seeds."""
        self.verdicts = {problem: each for (problem, _), each in verdicts(standings, in_words=True).items()}

    @property
    def caption(self) -> str:
        """Where the errors of all the problems are read."""
        best = "at the checkpoint where its validation error was least"
        last = "at the end of its budget, as it has no validation curve"
        where = {(True,): best, (False,): last}.get(
            tuple(set(self.validated.values())), f"{best}, or else {last}"
        )
        return f"Each run is scored on test rows {where}."

    def measure(self, problem: str) -> str:
        """The column that decides."""
        return self._families[self._facts.family[problem]].test_errors[0]

    def reading(self, problem: str) -> str:
        """On which rows, and at which checkpoint, the problem's errors are read."""
        facts = self._facts.loc[problem, ["test_rows", "validation_rows"]]
        test, validation = (
            counted(int(count), f"{kind} row") if count > 0 else f"{kind} rows"
            for kind, count in zip(("test", "validation"), facts, strict=True)
        )
        where = "the end of the budget: these runs have no validation curve"
        where = f"each run's best checkpoint on {validation}" if self.validated[problem] else where
        floor = self._floors.get(problem)
        return f"Held-out error on {test}, at {where}." + (
            f" Less than {number(floor)} counts as that." if floor else ""
        )

    def board_of(self, problem: str) -> pd.DataFrame:
        """A row per rule, best first."""
        own, facts = self.rules[self.rules.problem == problem], self._facts.loc[problem]
        first, *others = self._families[facts.family].test_errors
        board = {"rule": own.algorithm}
        if (own.reached < own.seeds.max()).any():
            board["finished"] = own.reached.astype(str) + "/" + own.seeds.astype(str)
        board[words(first)] = own.value
        for name in (name for name in others if name in own and own[name].notna().any()):
            is_share = name.endswith("_rate")
            board[words(name)] = own[name].map("{:.1%}".format, na_action="ignore") if is_share else own[name]
        if self.validated[problem]:
            board |= {"best epoch": own.samples / facts.rows, f"{words(first)} at the end": own["last"]}
        return pd.DataFrame(board)

    def qualified(self, verdict: Verdict, problem: str, winner: str, is_on_error: bool) -> Verdict:
        """A win on the training rows, marked as no more than that if the held-out rows tell against it."""
        own = self.rules[(self.rules.problem == problem) & (self.rules.algorithm == winner)]
        if not verdict.clear or not (own.behind.any() or (is_on_error and own.overfits.any())):
            return verdict
        fault = f"is clearly behind in {words(self.measure(problem))}" if own.behind.any() else "overfits"
        evidence = f"{verdict.evidence} It {fault}."
        return replace(
            verdict, headline=f"{verdict.headline} on training only", evidence=evidence, clear=False
        )
