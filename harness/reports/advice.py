"""The opening of every report: which rule to use and why, and one table over all the problems."""

import math
from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from harness.columns import COSTS
from harness.reports.overview import Overview
from harness.reports.safeguards import safeguards_sentence
from harness.reports.section import Table
from harness.reports.text import counted, joined, number, words
from harness.reports.verdicts import remedy
from harness.statistics.decisions import EQUAL

_CONVINCING_WINS = 5
"""So many wins and no defeat speak for a rule, however many problems are undecided."""
_DEFEAT_WEIGHT = 3
"""A defeat takes this many wins to make up for, and is tolerated on one problem in this many."""
_LEAST = {"samples": "the fewest samples", "flops": "the fewest flops", "seconds": "the least time"}


def advice(overview: Overview) -> list[str]:
    """For each family, a paragraph on which rule to use, and others on safeguards and overfitting."""
    paragraphs = []
    for name, family in overview.families.items():
        problems = list(overview.problems.index[overview.problems.family == name])
        heading = f"{family.title}. " if len(overview.families) > 1 else ""
        paragraphs.append(
            f"{heading}{_choice(overview, name, problems)} {_cheapest(overview, problems)}".strip()
        )
        paragraphs.append(
            safeguards_sentence(_of(overview.results.runs, problems), overview.overall.algorithm)
        )
        paragraphs.append(" ".join(_overfitting(overview, problems)) if family.test_errors else "")
    return [paragraph for paragraph in paragraphs if paragraph]


def _of(table: pd.DataFrame, problems: list[str]) -> pd.DataFrame:
    return table[table.problem.isin(problems)]


def _criterion(contest: Any) -> str:
    """What a row of the deciding contests is decided by."""
    if contest.kind == "held out":
        return f"held-out {words(contest.measure)}"
    if contest.kind == "final":
        return f"final {contest.measure}"
    return "final error" if contest.basis == "error" else f"{contest.measure} to the target"


def _choice(overview: Overview, family: str, problems: list[str]) -> str:
    rules = overview.overall[overview.overall.family == family]
    ranking, contests = (
        _of(each, problems) for each in (overview.contests.ranking, overview.contests.winners)
    )
    if not ranking.finished.any():
        return "No rule can be advised, as every run diverged, failed or timed out."
    if len(rules) == 1:
        only = rules.iloc[0]
        solved = f"{only.solved} of {counted(len(problems), 'problem')}"
        return f"Only {only.algorithm} was run, so there is no rival to judge it by. It solves {solved}."
    if len(problems) == 1:
        contest = next(contests.itertuples())
        is_early = (
            contest.kind == "held out" and overview.held_out and overview.held_out.validated[contest.problem]
        )
        criterion = f"{_criterion(contest)} when stopped early" if is_early else _criterion(contest)
        return _on_one_problem(contest, ranking, criterion)
    criteria = Counter(map(_criterion, contests.itertuples()))
    by = joined(f"{name} on {count}" if len(criteria) > 1 else name for name, count in criteria.most_common())
    return _over_problems(rules, len(problems), by)


def _on_one_problem(contest: Any, ranking: pd.DataFrame, criterion: str) -> str:
    rules, leader, tied = ranking.set_index("algorithm"), contest.leader, contest.tied
    start = "No rule reaches the target. " if contest.basis == "error" else ""
    if contest.rules == 1:
        return f"{start}Only {leader} can be ranked by {criterion}."
    if pd.notna(contest.winner):
        own, rival = rules.loc[leader], rules.loc[contest.other]
        if own.success > rival.success:
            ending = "reaches the target" if contest.basis == "cost" else "finishes"
            counts = f"{own.reached} of {own.seeds} seeds, against {rival.reached} of {rival.seeds}"
            return f"{start}Use {leader}: it wins on {criterion}, and {ending} on {counts} for {rival.name}."
        margin = f", by {number(contest.ratio)}× over {rival.name}" if contest.ratio < math.inf else ""
        return f"{start}Use {leader}: it wins on {criterion}{margin}."
    if contest.verdict == "equal":
        choice = f"{'either' if len(tied) == 1 else 'any'} of {joined([leader, *tied])}"
        return f"{start}Use {choice}: they are equal in {criterion}, within {EQUAL:.0%}."
    lead = f"{leader} leads, but is not clearly better than {joined(tied)}"
    return f"{start}No rule is clearly best in {criterion}: {lead}. {remedy(contest)}"


def _over_problems(rules: pd.DataFrame, problems: int, by: str) -> str:
    everywhere = rules[rules.problems == problems]
    first, best = rules.iloc[0], (everywhere if len(everywhere) else rules).iloc[0]
    among = " of the rules that ran on them all" if first.algorithm != best.algorithm else ""
    is_shared = (everywhere.mean_rank == best.mean_rank).sum() > 1
    record = f"the {'joint best' if is_shared else 'best'} mean rank{among} (by {by})"
    behind = f"clearly behind on {best.behind}" if best.behind else "never clearly behind"
    tally = f"It wins {best.wins or 'none'} of them and is {behind}."
    over, rivals = counted(best.problems, "problem"), rules[rules.algorithm != best.algorithm]
    wins_often = (
        2 * best.wins >= best.problems or best.wins >= _CONVINCING_WINS + _DEFEAT_WEIGHT * best.behind
    )
    if wins_often and _DEFEAT_WEIGHT * best.behind <= best.problems and best.wins > rivals.wins.max():
        text = f"Use {best.algorithm}: over {over} it has {record}. {tally}"
    elif best.behind:
        text = f"No rule is best throughout. Over {over}, {best.algorithm} has {record}. {tally}"
    else:
        text = f"No rule is clearly best. Over {over}, {best.algorithm} has {record}. {tally}"
        text += " So it is a safe choice." if rivals.behind.any() else ""
    if among:
        text += f" {first.algorithm} ranks higher on the {counted(first.problems, 'problem')} that it ran on."
    return text


def _cheapest(overview: Overview, problems: list[str]) -> str:
    """Who wins on each cost on at least half the problems, unless that cost has decided already."""
    contests, deciding = _of(overview.costs.winners, problems), _of(overview.contests.winners, problems)
    decided = set(deciding.measure) if deciding.kind.eq("cost").all() else set()
    won = contests[(contests.basis == "cost") & ~contests.problem.isin(overview.contests.own_measure)].dropna(
        subset="winner"
    )
    verdicts = overview.cost_verdicts.set_index("problem")  # a win on the training rows only is no advice
    won = won.loc[[verdicts.loc[cell].clear for cell in zip(won.problem, won.measure, strict=True)]]
    claims = defaultdict(list)
    for cost in (cost for cost in COSTS if cost not in decided):
        counts = won.winner[won.measure == cost].value_counts()
        if len(counts) and (counts == counts.iloc[0]).sum() == 1 and 2 * counts.iloc[0] >= len(problems):
            where = f" on {counted(counts.iloc[0], 'problem')}" if len(problems) > 1 else ""
            claims[counts.index[0]].append(_LEAST[cost] + where)
    needs = "; ".join(f"{rule} needs {joined(least)}" for rule, least in claims.items())
    target = "the training target" if any(map(overview.held_out_on, problems)) else "the target"
    return f"To reach {target}, {needs}." if needs else ""


def _overfitting(overview: Overview, problems: list[str]) -> list[str]:
    held_out, sentences = overview.held_out, []
    tested = [problem for problem in problems if overview.held_out_on(problem)]
    if held_out and len(cases := _of(held_out.rules, tested).query("overfits")):
        worst = cases.loc[(cases["last"] / cases.value).idxmax()]
        where = f" on {worst.problem}" if len(problems) > 1 else ""
        others = cases.algorithm[cases.algorithm != worst.algorithm].unique()
        sentences.append(
            f"Stop early on validation rows: left to run{where}, {worst.algorithm} overfits, and its "
            f"{words(worst.measure)} rises from {number(worst.value)} to {number(worst['last'])}."
        )
        if len(others):
            sentences.append(f"{joined(others)} {'overfits' if len(others) == 1 else 'overfit'} too.")
    if held_out and (late := [problem for problem in tested if not held_out.validated[problem]]):
        where = f" on {joined(late)}" if len(late) < len(problems) else ""
        sentences.append(
            f"There is no validation curve{where}, so held-out error is that at the budget's end."
        )
    finished = _of(overview.costs.ranking, problems).query("finished > 0").problem.unique()
    if untested := [problem for problem in finished if problem not in tested]:
        sentences.append(
            f"There are no test rows on {joined(untested)}, so overfitting cannot be seen there."
        )
    return sentences


def overall_table(overview: Overview) -> Table:
    """A row per rule: problems solved, mean rank, and costs against the best."""
    found, families = overview.overall, overview.families
    frame = pd.DataFrame({"rule": found.algorithm})
    if len(families) > 1:
        frame.insert(0, "family", found.family.map({name: each.title for name, each in families.items()}))
    frame["solved"] = found.solved.astype(str) + "/" + found.problems.astype(str)
    frame["mean rank"] = found.mean_rank.round(2)
    for column in found.columns.intersection(["held_out"]).tolist() + COSTS:
        if found[column].notna().any():
            heading = "held-out" if column == "held_out" else column
            frame[heading] = [ratio if pd.isna(ratio) else f"{number(ratio)}×" for ratio in found[column]]
    held_out = " and held-out error" if "held-out" in frame else ""
    caption = (
        f"Costs to the target{held_out} are multiples of each problem's best, as geometric means. "
        "A problem is solved if most seeds reach its target, and only then do its costs count."
    )
    if overview.contests.own_measure:
        caption += " One that has a measure of its own is solved if its final error is under the target."
    return Table("overall", frame, caption, found)
