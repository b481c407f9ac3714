"""The opening of every report: for each family, who wins, what is at risk, and at what price."""

import numpy as np
import pandas as pd

from harness.reports.overview import Overview
from harness.reports.safeguards import safeguards_sentence
from harness.reports.text import counted, joined, measured, number, words
from harness.reports.verdicts import bound, criterion, verdict
from harness.statistics.means import geometric_means
from harness.statistics.standing import RULE
from harness.statistics.tally import SOLVED, shared_ranks


def advice(overview: Overview, family: str) -> str:
    """Who wins on the family's problems, and the price. Rules that hold all the data are left out if they can be."""
    entries = overview.of_family(overview.entries, family)
    winners = overview.of_family(overview.contests.winners, family)
    title = f"{overview.families[family].title}. " if len(overview.families) > 1 else ""
    if not entries.finished.any():
        return f"{title}No rule can be advised, as none finished a run{'' if len(entries) else ' with a flop count'}."
    is_left_out = entries.whole_table & ~entries.groupby("problem").whole_table.transform("all")
    entries = entries[~is_left_out]
    if overview.online:
        online = overview.of_family(overview.online.winners, family)
        winners = pd.concat([winners[~winners.problem.isin(online.problem)], online])
        behind = entries.join(overview.online.ranking.set_index(RULE).behind, on=RULE, rsuffix="_online")
        entries = entries.assign(behind=behind.behind_online.fillna(entries.behind).astype(bool))
    by = joined(dict.fromkeys(map(criterion, winners.itertuples())), conjunction="or")
    start = f"Among online rules, by {by}" if is_left_out.any() else f"By {by}"
    if len(winners) == 1:
        (contest,) = winners.itertuples()
        text, chosen = f"{start} on {contest.problem}, {verdict(contest)}", contest.leader
    else:
        record, chosen = _record(entries)
        text = f"{start} on {len(winners):,} problems, {_tally(winners)} {record}"
    return f"{title}{text} {_price(entries, chosen)}".strip()


def _tally(winners: pd.DataFrame) -> str:
    wins, others = winners.winner.value_counts(), winners[winners.winner.isna()]
    text = joined(f"{rule} wins {count}" for rule, count in wins.items()) if len(wins) else "no rule wins any"
    if len(bounded := others[others.obstacle == ""]):
        where = "each" if len(bounded) == len(winners) else f"{len(bounded)} more"
        worst = next(bounded.nlargest(1, "at_most").itertuples())
        return f"{text}; on {where}, no rival is {bound(worst)} than the leader."
    return f"{text}."


def _record(entries: pd.DataFrame) -> tuple[str, str]:
    """A sentence on the rule with the best mean rank among those that ran most widely, and that rule."""
    entries = entries.assign(rank=entries.groupby("problem").cumcount() + 1)
    missed = (entries.basis == "cost") & (entries.success <= SOLVED)
    rules = entries.assign(rank=shared_ranks(entries), missed=missed).groupby("algorithm")
    found = rules.agg(
        ran=("rank", "size"), rank=("rank", "mean"), behind=("behind", "sum"), missed=("missed", "sum")
    )
    best = found.sort_values(["ran", "rank"], ascending=[False, True]).reset_index().iloc[0]
    among = "" if found.ran.min() == best.ran else f" of the rules that ran on {best.ran}"
    faults = [
        f"is clearly behind on {best.behind or 'none'}",
        *([f"misses the target on {best.missed}"] if best.missed else []),
    ]
    return f"{best.algorithm} has the best mean rank{among}, and {joined(faults)}.", best.algorithm


def _price(entries: pd.DataFrame, rule: str) -> str:
    """What the rule spent, and how that compares with the least that any rule did."""
    spent = entries[["seconds", "flops"]].replace(np.inf, np.nan)
    spent["flops"] = spent.flops.mask(entries.flops_lower_bound)
    own, parts = entries.algorithm == rule, []
    ratios = spent / spent.groupby(entries.problem).transform("min")
    means, ratios = (geometric_means(each[own], [entries.algorithm[own]]).iloc[0] for each in (spent, ratios))
    for cost in means.dropna().index:
        is_comparable = entries.algorithm.nunique() > 1 and not (cost == "seconds" and entries.busy.any())
        times = "the least" if ratios[cost] == 1 else f"{number(ratios[cost])}× the least"
        parts.append(measured(means[cost], cost) + (f" ({times})" if is_comparable else ""))
    return f"{rule} takes {'typically ' if own.sum() > 1 else ''}{joined(parts)}." if parts else ""


def cautions(overview: Overview, family: str) -> str:
    """What a reader must know before acting on the family's advice."""
    entries, runs = (overview.of_family(each, family) for each in (overview.entries, overview.results.runs))
    found, by = [], overview.results.by
    if by and len(lacking := entries.problem[entries.measure != by].unique()):
        found.append(f"There is no {by} on {joined(lacking)}, so the usual ranking stands there.")
    if len(missed := entries.problem[(entries.basis == "error") & (entries.finished > 0)].unique()):
        found.append(f"No rule reaches the target on {joined(missed)}.")
    for rule, own in entries[entries.whole_table].groupby("algorithm"):
        how = (
            "is given all the data at once"
            if own.one_shot.all()
            else f"had the whole table as one batch on {joined(own.problem)}"
        )
        leads = (
            f" Counted in, it leads on {counted(count, 'problem')}."
            if (count := own["rank"].eq(1).sum())
            else ""
        )
        found.append(f"{rule} {how}, so it is no online rule{'' if own.one_shot.all() else ' there'}.{leads}")
    found.append(safeguards_sentence(runs, overview.overall.algorithm))
    if overview.families[family].test_errors:
        found += _held_out(
            overview, entries[entries.finished > 0], overview.of_family(overview.stopped, family)
        )
    return " ".join(filter(None, found))


def _held_out(overview: Overview, entries: pd.DataFrame, stopped: pd.DataFrame) -> list[str]:
    found, errors = [], {name for each in overview.families.values() for name in each.test_errors}
    tested = entries[entries.measure.isin(errors) | entries.problem.isin(stopped.problem)]
    if len(stopped):
        found.append("Held-out measures are read at each run's best validation checkpoint.")
    if len(late := tested.problem[~tested.problem.isin(stopped.problem)].unique()):
        why = "" if overview.results.at == "end" else f" on {joined(late)}, with no validation curve"
        found.append(f"Held-out measures are read at the end of the budget{why}.")
    if len(cases := stopped[stopped.overfits]):
        worst = cases.loc[(cases["last"] / cases.value).idxmax()]
        rise = f"its {words(worst.measure)} rises from {number(worst.value)} to {number(worst['last'])}"
        found.append(f"Left to run, {worst.algorithm} overfits most: on {worst.problem} {rise}.")
    if len(cases := stopped[stopped.cut_short]):
        rules, problems = joined(cases.algorithm.unique()), joined(cases.problem.unique(), conjunction="or")
        found.append(f"On {problems}, the best epoch was the last for {rules}, so a longer budget may help.")
    if len(tested):
        found.append("Seeds do not cover the luck of one fixed test set.")
    if not overview.results.by and len(untested := entries.problem[entries.basis != "final"].unique()):
        found.append(f"There are no test rows on {joined(untested)}, so overfitting cannot be seen there.")
    return found
