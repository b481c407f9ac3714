"""The opening of every report: for each family, who wins, what is at risk, and at what price."""

import pandas as pd

from harness.reports.method import safeguarded
from harness.reports.overview import Overview, prices, with_criterion
from harness.reports.text import counted, joined, measured, number
from harness.reports.verdicts import OBSTACLES, WIDE, bound, verdict
from harness.statistics.tally import SOLVED, shared_ranks

OVERFITS = 1.5
"""A rule overfits if its held-out error ends at this many times that of its best checkpoint."""


def advice(overview: Overview, family: str) -> str:
    """Who wins on the family's problems, and at what price. A rule that holds all the data is left out."""
    entries, winners = (overview.of_family(each, family) for each in (overview.entries, overview.winners))
    title = f"{overview.families[family].title}. " if len(overview.families) > 1 else ""
    if not entries.finished.any():
        return f"{title}No rule can be advised, as no run has a result to rank by."
    is_left_out = entries.whole_table & ~entries.groupby("problem").whole_table.transform("all")
    entries, ranking, winners = entries[~is_left_out], entries[~is_left_out], winners[winners.decides]
    if online := overview.online:
        ranking, winners = (
            pd.concat(
                [table[~table.problem.isin(own.problem)], with_criterion(overview.of_family(own, family))]
            )
            for table, own in ((ranking, online.ranking), (winners, online.winners))
        )
    by = joined(winners.by.unique(), conjunction="or")
    start = f"{title}Among online rules, by {by}" if is_left_out.any() else f"{title}By {by}"
    if len(winners) == 1:
        (contest,) = winners.itertuples()
        text, rule = f"{start} on {contest.problem}, {verdict(contest)}", contest.leader
    else:
        record, rule = _record(ranking.reset_index(drop=True), winners)
        text = f"{start} on {len(winners):,} problems, {_tally(winners)}. {record}"
    has_figure = entries.problem[(entries.algorithm == rule) & (entries.value < float("inf"))]
    spent, priced = prices(entries[entries.problem.isin(has_figure)])
    if not (price := _price(spent, rule, entries.busy.any())):
        return text
    if (count := priced.problem.nunique()) < len(winners):
        return f"{text} On the {count} where it has a figure for {priced.by.iloc[0]}, it takes {price}."
    return f"{text} {rule if len(winners) == 1 else 'It typically'} takes {price}."


def _tally(winners: pd.DataFrame) -> str:
    wins = winners.winner.value_counts()
    text = joined(f"{rule} wins {count}" for rule, count in wins.items()) if len(wins) else "no rule wins"
    bounded = winners[winners.winner.isna() & (winners.obstacle == "")]
    # One wide bound would hide how narrow the others are, and differences compare only within a measure.
    is_wide, unit = bounded.at_most > WIDE, bounded.by.where(bounded.at_most_difference.notna(), "")
    for _, part in bounded.assign(unit=unit, is_wide=is_wide).groupby(["unit", "is_wide"]):
        *_, worst = part.sort_values(["at_most_difference", "at_most"]).itertuples()
        gap = f"{bound(worst)} in {worst.by}" if worst.unit else f"{bound(worst)} than the leader"
        text += f"; on {len(part)}, no rival is {gap}"
    for obstacle, count in winners.obstacle[winners.obstacle != ""].value_counts().items():
        text += f"; on {count}, {OBSTACLES[str(obstacle)].partition('.')[0]}"
    return text


def _record(entries: pd.DataFrame, winners: pd.DataFrame) -> tuple[str, str]:
    """A sentence on the rule with the most wins less defeats, of those that ran most widely, and that rule.

    Mean rank only breaks ties, since it counts leads that may be luck.
    """
    entries = entries.assign(rank=entries.groupby("problem").cumcount() + 1)
    missed = (entries.basis == "cost") & ((entries.success <= SOLVED) | (entries.value == float("inf")))
    rules = entries.assign(rank=shared_ranks(entries), missed=missed).groupby("algorithm")
    found = rules[["behind", "missed"]].sum().assign(ran=rules.size(), place=-rules["rank"].mean())
    found["score"] = winners.winner.value_counts().sub(found.behind, fill_value=0)
    best = found.sort_values(["ran", "score", "place"], ascending=False).reset_index().iloc[0]
    has = "shares" if (found.score.eq(best.score) & found.ran.eq(best.ran)).sum() > 1 else "has"
    among = "" if found.ran.min() == best.ran else f" of the rules that ran on {best.ran}"
    text = f"{best.algorithm} {has} the best record{among}, and is clearly behind on {best.behind or 'none'}"
    text = text if len(found) > 1 else f"{best.algorithm} is the only rule"
    misses = f"; it often misses the target on {best.missed}" if best.missed else ""
    return f"{text}{misses}.", best.algorithm


def _price(spent: pd.DataFrame, rule: str, is_disturbed: bool) -> str:
    """What the rule spent, and how that compares with the least that any rule did."""
    spent, parts = spent.assign(flops=spent.flops.mask(spent.flops_lower_bound)), []
    for cost, value in spent[["seconds", "flops"]].reindex([rule]).iloc[0].dropna().items():
        ratio = number(value / spent[cost].min())
        times = " (the least)" if ratio == "1" else f" ({ratio}× that of {spent[cost].idxmin()})"
        is_comparable = spent[cost].count() > 1 and not (cost == "seconds" and is_disturbed)
        parts.append(measured(value, str(cost)) + (times if is_comparable else ""))
    return " and ".join(parts)


def cautions(overview: Overview, family: str) -> str:
    """What a reader must know before acting on the family's advice."""
    entries, runs = (overview.of_family(each, family) for each in (overview.entries, overview.results.runs))
    entries, found, by = entries[entries.finished > 0], [], overview.results.by
    if by and len(lacking := entries.problem[entries.measure != by].unique()):
        found.append(f"There is no {by} on {joined(lacking)}, so the usual ranking stands there.")
    if len(missed := entries.problem[entries.basis == "error"].unique()):
        found.append(f"No rule reaches the target on {joined(missed)}.")
    for rule, own in entries[entries.whole_table].groupby("algorithm"):
        if own.one_shot.all():
            found.append(f"{rule} is given all the data at once, so it is no online rule.")
        else:
            found.append(
                f"On {joined(own.problem)}, the batch of {rule} was the whole table: that is not online."
            )
        if leads := own["rank"].eq(1).sum():
            found.append(f"Counted in, it leads on {counted(leads, 'problem')}.")
    winners = overview.of_family(overview.winners, family)
    unfailing = winners[winners.decides & (winners.obstacle == "") & (winners.reached == winners.seeds)]
    if unfailing.unseen_misses.max() > 0:
        worst = unfailing.loc[unfailing.unseen_misses.idxmax()]
        found.append(
            "Verdicts assume that a leader does not fail on other seeds, and "
            f"{worst.seeds} seeds cannot rule out failure in {worst.unseen_misses:.0%} of runs."
        )
    if count := safeguarded(runs).algorithm.nunique():
        found.append(f"Safeguards acted on {counted(count, 'rule')}, as the report's method sets out.")
    if overview.families[family].test_errors:
        found += _held_out(overview, family, entries)
    return " ".join(found)


def _held_out(overview: Overview, family: str, entries: pd.DataFrame) -> list[str]:
    found, stopped = [], overview.of_family(overview.stopped, family)
    tested = entries.problem[entries.measure.isin(overview.families[family].test_errors)]
    if len(stopped):
        found.append("Held-out measures are read at each run's best validation checkpoint.")
    if len(late := tested[~tested.isin(stopped.problem)].unique()):
        why = "" if overview.results.at == "end" else f" on {joined(late)}, with no validation curve"
        found.append(f"Held-out measures are read at the end of the budget{why}.")
    rises = (stopped["last"] / stopped.value)[stopped.geometric & stopped["last"].lt(float("inf"))]
    if rises.max() > OVERFITS:
        worst = stopped.loc[rises.idxmax()]
        rise = f"its {worst.by} rises from {number(worst.value)} to {number(worst['last'])}"
        found.append(f"Left to run, {worst.algorithm} overfits: on {worst.problem} {rise}.")
    if len(cases := stopped[stopped.cut_short]):
        rules, problems = joined(cases.algorithm.unique()), joined(cases.problem.unique(), conjunction="or")
        found.append(f"On {problems}, the best epoch was the last for {rules}, so a longer budget may help.")
    if len(tested) or len(stopped):
        found.append("Seeds do not cover the luck of one fixed test set.")
    if not overview.results.by and len(untested := entries.problem[entries.basis != "final"].unique()):
        found.append(f"There are no test rows on {joined(untested)}, so overfitting cannot be seen there.")
    return found
