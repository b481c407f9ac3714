"""The result of each contest, in words."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from harness.reports.text import joined, listed, number, p_value, span, words
from harness.results import COSTS
from harness.statistics.decisions import EQUAL
from harness.statistics.standing import Standings

_SAVING = {"samples": "fewer samples", "flops": "fewer flops", "seconds": "faster"}
_OBSTACLES = {
    "checkpoints": "The gap is within a step between checkpoints, so only more of those can settle it.",
    "clock": "The gap is within what the clock can tell.",
    "drift": "They were timed by different commands; run them together to settle it.",
    "machines": "They ran on different machines, and this contest depends on time; run them on one.",
    "lower bound": "Its flops are a lower bound, so it cannot win on them.",
    "reliability": "One is cheaper and the other succeeds more often, which no more seeds would change.",
    "busy": "The machine was busy; repeat the command when it is quiet.",
}


@dataclass(frozen=True)
class Verdict:
    """Who wins on one problem by one measure, and the evidence."""

    headline: str
    evidence: str = ""
    clear: bool = False
    remedy: str = ""
    """The seeds that would settle an undecided contest."""

    @property
    def details(self) -> str:
        """All but the headline."""
        return f"{self.evidence} {self.remedy}".strip()

    def __str__(self) -> str:
        return (
            f"{self.headline}{':' if self.evidence else '.'} {self.details}"
            if self.details
            else self.headline
        )


def cost_verdicts(found: Standings) -> pd.DataFrame:
    """A row per problem, with a `Verdict` for each cost."""
    entries = found.ranking.groupby(["problem", "measure"], sort=False).algorithm.agg(list).to_dict()
    rows: dict[str, dict[str, Verdict]] = {}
    for (problem, cost), verdict in verdicts(found).items():
        if absent := [rule for rule in entries[problem, "samples"] if rule not in entries[problem, cost]]:
            evidence = f"{verdict.evidence} Not counting {listed(absent, 3)}: no flop count."
            verdict = replace(verdict, evidence=evidence.strip())
        rows.setdefault(problem, dict.fromkeys(COSTS, Verdict("No flop count")))[cost] = verdict
    return pd.DataFrame([{"problem": problem, **row} for problem, row in rows.items()])


def verdicts(found: Standings, in_words: bool = False) -> dict[tuple[str, str], Verdict]:
    """The `Verdict` of each contest, by its problem and measure, whose column is named unless `in_words`."""
    leaders = found.ranking[found.ranking["rank"] == 1].itertuples()
    return {
        (each.problem, each.measure): _verdict(
            each, leader, words(each.measure) if in_words else each.measure
        )
        for each, leader in zip(found.winners.itertuples(), leaders, strict=True)
    }


def remedy(contest: Any) -> str:
    """What would settle an undecided row of `winners`, or why nothing would."""
    if contest.seeds_needed < math.inf:
        few = "Too few seeds to tell. " if min(contest.seeds, contest.seeds_other) < 2 else ""
        return f"{few}About {number(contest.seeds_needed, 2)} seeds would settle it."
    return _OBSTACLES.get(contest.obstacle, "More seeds would not settle it.")


def _verdict(contest: Any, leader: Any, measure: str) -> Verdict:
    if not leader.finished:
        return Verdict("No winner", "every run diverged, failed or timed out.")
    ending = {"final": f"has a final {measure}", "cost": "reached the target", "error": "finished"}
    if contest.rules == 1:
        ended = ending["final" if contest.basis == "final" else "cost"]
        record = f"it {ended} on {leader.reached} of {leader.seeds} seeds."
        return Verdict(f"Only {contest.leader} is ranked", record)
    parts = [_gap(contest, measure, leader.sign), _successes(contest, ending[contest.basis])]
    if contest.exact:
        parts.append("the same on every seed")
    elif contest.verdict == "wins":
        parts.append(p_value(contest.p))
    evidence = "; ".join(filter(None, parts))
    if contest.basis == "error":
        evidence = f"none reached the target, so by final error, {evidence}"
    evidence += "." if evidence else ""
    contenders = joined([contest.leader, *contest.tied], 3)
    if contest.verdict == "wins":
        return Verdict(f"{contest.leader} wins", evidence, clear=True)
    if contest.verdict == "equal":
        return Verdict(f"{contenders} are equal, within {EQUAL:.0%}", evidence)
    if contest.seeds_needed < math.inf:
        return Verdict(f"undecided between {contenders}", evidence, remedy=remedy(contest))
    return Verdict(f"undecided between {contenders}", f"{evidence} {remedy(contest)}".strip())


def _gap(contest: Any, measure: str, sign: int) -> str:
    """By how much the leader is ahead of the rival that decides."""
    who = "" if contest.verdict == "wins" else f"{contest.leader} "
    has_interval = not contest.exact and math.isfinite(contest.low) and math.isfinite(contest.high)
    sure = f" ({span(contest.low, contest.high)})" if has_interval else ""
    if pd.notna(contest.difference):
        better = "lower" if sign > 0 else "higher"
        return f"{who}{number(contest.difference)}{sure} {better} {measure} than {contest.other}"
    saving = {"cost": _SAVING.get(measure), "error": "lower error", "final": f"lower {measure}"}[
        contest.basis
    ]
    if contest.ratio == math.inf and contest.basis == "cost" and contest.low > 1:
        return f"{who}over {number(contest.low)}× {saving} than {contest.other}"
    if not math.isfinite(contest.ratio):
        return ""
    if number(contest.ratio) == "1":
        return f"{who}level with {contest.other}" + (f", at 1×{sure}" if sure else "")
    return f"{who}{number(contest.ratio)}×{sure} {saving} than {contest.other}"


def _successes(contest: Any, ending: str) -> str:
    own, seeds, others, other_seeds = map(
        int, (contest.reached, contest.seeds, contest.reached_other, contest.seeds_other)
    )
    if own == seeds and others == other_seeds:
        return ""
    return f"{contest.leader} {ending} on {own}/{seeds} seeds, {contest.other} on {others}/{other_seeds}"
