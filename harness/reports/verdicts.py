"""The result of each contest, in words."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.reports.text import listed, number, p_value, span
from harness.results import COSTS
from harness.statistics.inference import LEVEL
from harness.statistics.standing import Standings

_SAVING = {"samples": "fewer samples", "flops": "fewer flops", "seconds": "faster"}


@dataclass(frozen=True)
class Verdict:
    """Who wins on one problem by one cost, and the evidence."""

    headline: str
    evidence: str = ""
    clear: bool = False

    def __str__(self) -> str:
        return f"{self.headline}: {self.evidence}" if self.evidence else self.headline


def verdicts(found: Standings, lower_bounds: Collection[tuple[str, str]] = ()) -> pd.DataFrame:
    """A row per problem, with a `Verdict` for each cost. `lower_bounds` are problems and rules."""
    entries: dict[tuple[str, str], dict[str, Any]] = {}
    for entry in found.ranking.itertuples():
        entries.setdefault((entry.problem, entry.measure), {})[entry.algorithm] = entry
    rows: dict[str, dict[str, Verdict]] = {}
    for contest in found.winners.itertuples():
        own, everyone = entries[contest.problem, contest.measure], entries[contest.problem, "samples"]
        verdict = _verdict(contest, own)
        is_bound = contest.measure == "flops" and (contest.problem, contest.leader) in lower_bounds
        if is_bound and contest.basis == "cost" and contest.reached_other > 0:
            verdict = Verdict("No clear winner", f"{contest.leader} leads, but its flops are a lower bound.")
        if absent := [rule for rule in everyone if rule not in own]:
            evidence = f"{verdict.evidence} Not counting {listed(absent, 3)}: no flop count."
            verdict = Verdict(verdict.headline, evidence.strip(), verdict.clear)
        rows.setdefault(contest.problem, dict.fromkeys(COSTS, Verdict("No flop count")))[contest.measure] = (
            verdict
        )
    return pd.DataFrame([{"problem": problem, **row} for problem, row in rows.items()])


def final_verdicts(found: Standings) -> pd.DataFrame:
    """A row per problem, with a `Verdict` on the final measure."""
    leaders = found.ranking[found.ranking["rank"] == 1].itertuples()
    return pd.DataFrame(
        {"problem": contest.problem, f"final {contest.measure}": _verdict(contest, {contest.leader: leader})}
        for contest, leader in zip(found.winners.itertuples(), leaders, strict=True)
    )


def _verdict(contest: Any, entries: dict[str, Any]) -> Verdict:
    leader = entries[contest.leader]
    if not leader.finished:
        return Verdict("No winner", "every run diverged, failed or timed out.")
    if contest.rules == 1:
        record = f"it {_ending(contest)} on {leader.reached} of {leader.seeds} seeds."
        return Verdict(f"Only {contest.leader} is ranked", record)
    clear = not contest.tied
    if clear:
        headline = f"{contest.leader} wins"
    elif min(contest.seeds, contest.seeds_other) > 1:
        mixed = contest.favours < 0 and contest.p < LEVEL  # one succeeds more, and the other is cheaper
        headline = (
            f"No clear {'winner' if mixed else 'difference'} ({listed([contest.leader, *contest.tied], 4)})"
        )
    else:
        headline = "Too few seeds to tell"
    evidence = _evidence(contest, leader) if contest.obstacle != "machines" else _unpaired(contest)
    if contest.basis == "error":
        evidence = f"none reached the target, so by final error, {evidence}"
    return Verdict(headline, evidence, clear)


def _unpaired(contest: Any) -> str:
    where = " on one machine" if contest.measure == "seconds" and contest.basis == "cost" else ""
    return f"{contest.leader} and {contest.other} share no seed{where}."


def _ending(contest: Any) -> str:
    return f"has a final {contest.measure}" if contest.basis == "final" else "reached the target"


def _difference(contest: Any, sign: int) -> str:
    names, gap, interval = (contest.leader, contest.other), contest.difference, (contest.low, contest.high)
    if gap < 0:
        names, gap, interval = names[::-1], -gap, (-contest.high, -contest.low)
    who = f"{names[0]} " if contest.tied else ""
    sure = f" ({span(*interval)})" if contest.seeds > 1 and not contest.exact else ""
    return f"{who}{number(gap)}{sure} {'lower' if sign > 0 else 'higher'} {contest.measure} than {names[1]}"


def _evidence(contest: Any, leader: Any) -> str:
    on_error = contest.basis != "cost"
    seeds, own, rivals = int(contest.seeds), int(contest.reached), int(contest.reached_other)
    saving = _SAVING[contest.measure] if not on_error else "lower error"
    if contest.basis == "final":
        saving = f"lower {contest.measure}"
    # A rival's ratio is worth giving only where it has results of its own, or its budget sets a useful bound.
    bounded = contest.ratio == float("inf") and not on_error and contest.low > 1.1
    parts = []
    if bounded:
        parts.append(f"over {number(contest.low)}× {saving} than {contest.other}")
    elif own and rivals and pd.isna(contest.ratio):
        parts.append(_difference(contest, leader.sign))
    elif own and rivals and contest.ratio < float("inf"):
        names, ratio, interval = (contest.leader, contest.other), contest.ratio, (contest.low, contest.high)
        if ratio < 1:
            names, ratio = names[::-1], 1 / ratio
            interval = (1 / contest.high, 1 / contest.low if contest.low else float("inf"))
        who = f"{names[0]} " if contest.tied else ""
        sure = f" ({span(*interval)})" if contest.low > 0 and not contest.exact else ""
        parts.append(f"{who}{number(ratio)}×{sure} {saving} than {names[1]}")
    if own < seeds or rivals < contest.seeds_other:
        ending = "finished" if contest.basis == "error" else _ending(contest)
        theirs = f"{contest.other} on {rivals}/{int(contest.seeds_other)}"
        parts.append(f"{contest.leader} {ending} on {own}/{seeds} seeds, {theirs}")
    if bounded and contest.tied:
        parts[0] = f"{contest.leader} {parts[0]}"
    return "; ".join(parts) + (f"; {p_value(contest.p)}." if seeds > 1 and not contest.exact else ".")
