"""The result of each contest, in words."""

import collections
import math
from typing import Any

import pandas as pd

from harness.reports.method import safeguarded
from harness.reports.overview import Overview
from harness.reports.section import Table
from harness.reports.text import counted, joined, listed, number, rounded_up, span
from harness.statistics.contest import CLOSE

WIDE = 1 + 2 * CLOSE
"""A bound beyond this says too little to be merged with the others."""
_SAVING = {"samples": "fewer samples", "flops": "fewer flops", "seconds": "faster"}
OBSTACLES = {
    "broken": "every run diverged, failed or timed out",
    "alone": "there is no rival",
    "busy": "the machine was busy. Repeat the command when it is quiet",
    "machines": "this contest depends on time, and the rules ran on different machines",
    "seeds": "there are too few seeds to tell",
    "lower bound": "the leading flop count is only a lower bound",
    "checkpoints": "a rival met the target by its first checkpoint, so its cost is not known",
}
_CAPTION = (
    "Every verdict, each with 95% confidence if the leader fails no more often than its seeds show. A winner "
    "is clearly better than every rival, and its ratio is to the runner-up, on the seeds that both ran."
)


def verdict(contest: Any) -> str:
    """A row of `winners`, as one or two sentences."""
    leader, other = contest.leader, contest.other
    if contest.obstacle == "broken":
        return f"no winner: {OBSTACLES['broken']}."
    if contest.rules == 1:
        return f"only {leader} is ranked."
    ending, counts = "reached the target" if contest.basis == "cost" else "finished", ""
    if contest.reached + contest.reached_other < contest.seeds + contest.seeds_other:
        counts = f" {leader} {ending} on {contest.reached}/{contest.seeds} seeds, "
        counts += f"{other} on {contest.reached_other}/{contest.seeds_other}."
    if contest.verdict == "wins":
        return f"{leader} wins{_gap(contest)}.{counts}"
    if contest.obstacle:
        return f"{leader} leads, but {OBSTACLES[contest.obstacle]}.{counts}"
    rivals = f"{joined(contest.tied, 3)} may be best too."
    if contest.verdict == "equal":
        rivals = f"It equals {joined(contest.tied, 3)}, within {CLOSE:.0%}."
    return f"{leader} leads; no rival is {bound(contest)}. {rivals}{counts}"


def bound(contest: Any) -> str:
    """As in `more than 1.08× better`."""
    if pd.notna(contest.at_most_difference):
        return f"better by more than {rounded_up(contest.at_most_difference)}"
    return f"more than {rounded_up(contest.at_most)}× better"


def _gap(contest: Any) -> str:
    """By how much a winner is ahead. Against a rule that never succeeds, that would be only its charge."""
    sure = (
        f" ({span(contest.low, contest.high)})" if math.isfinite(contest.high) and not contest.exact else ""
    )
    if not contest.reached_other or not contest.low > (0 if pd.isna(contest.ratio) else 1):
        return ""
    if pd.isna(contest.ratio):
        return f": better than {contest.other} by {number(contest.difference)}{sure}"
    saving = _SAVING[contest.measure] if contest.basis == "cost" else "lower"
    return f": {number(contest.ratio)}×{sure} {saving} than {contest.other}"


def _short_of_seeds(contest: Any, rivals: list[Any]) -> str:
    """Where a wide bound comes from rivals that have fewer seeds than the leader: what holds without them."""
    few = [rival for rival in rivals if rival.at_most > WIDE and rival.seeds < contest.seeds]
    few = [rival for rival in few if not rival.deterministic]
    if contest.obstacle not in ("", "seeds") or contest.other not in (
        names := [each.algorithm for each in few]
    ):
        return ""
    text = " Fewer seeds were run of " + joined(f"{each.algorithm} ({each.seeds})" for each in few)
    rest = max((rival.at_most for rival in rivals if rival.algorithm not in names), default=math.inf)
    if rest == 1:
        return f"{text}. Every other rival is clearly behind."
    if math.isinf(rest) or pd.notna(contest.at_most_difference):
        return f"{text}."
    return f"{text}. No other rival is more than {rounded_up(rest)}× better."


def verdict_table(overview: Overview) -> Table:
    """A row for each contest that readers are shown."""
    ranked, texts = collections.defaultdict(list), []
    for row in overview.ranking.itertuples():
        ranked[row.problem, row.measure].append(row)
    guarded = safeguarded(overview.results.runs).groupby("problem").algorithm.agg(set)
    behind = {
        (row.problem, row.algorithm)
        for row in overview.entries.itertuples()
        if row.behind and row.basis == "final"
    }
    for contest in overview.winners.itertuples():
        problem, rows = contest.problem, ranked[contest.problem, contest.measure]
        text, rules = verdict(contest) + _short_of_seeds(contest, rows[1:]), {row.algorithm for row in rows}
        if (problem, contest.winner) in behind:
            text += " That is on training only: it is clearly behind in held-out error."
        if absent := [row.algorithm for row in ranked[problem, "samples"] if row.algorithm not in rules]:
            text += f" Not counting {listed(absent, 3)}: no flop count."
        if contest.decides and (acted := rules & guarded.get(problem, set())):
            rivals = acted - {contest.leader}
            whom = ["the leader"] * (rivals != acted) + [counted(len(rivals), "rival")] * bool(rivals)
            text += f" Safeguards acted on {joined(whom)}."
        texts.append(text)
    frame = overview.winners[["problem", "by"]].assign(verdict=texts)
    return Table("winners", frame, _CAPTION, overview.exported(overview.winners), folded=True)
