"""The tables of rules: by problems for each family, and in detail for each problem."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from harness.columns import COSTS
from harness.reports.overview import Overview
from harness.reports.section import Table
from harness.reports.text import DASH, joined, measured, number, words
from harness.reports.verdicts import criterion
from harness.statistics.means import geometric_means
from harness.statistics.standing import RULE, final_ranking

_MARKS = {
    "*": "* may be the best.",
    "†": "† holds a charge for runs that missed the target or broke down.",
    "‡": "‡ was given all the data at once.",
    "≥": "≥ counts the objective's flops, without the solver's own.",
    "(": "In brackets: the seeds that succeeded, if too few for a mean.",
}
_PRICE = ["seconds", "flops"]


def _figures(ranking: pd.DataFrame) -> list[str]:
    """Each row's value with its unit, and a mark if it holds a charge."""
    texts = []
    for row in ranking.itertuples():
        successes = round(row.finished * row.seeds) if row.basis == "error" else row.reached
        if math.isinf(row.value):
            texts.append(f"({successes}/{row.seeds})")
            continue
        measure = "error" if row.basis == "error" else row.measure
        text = measured(row.value, measure, measure == "flops" and row.flops_lower_bound)
        texts.append(f"†{text}" if successes < row.seeds and text != DASH else text)
    return texts


def _prices(entries: pd.DataFrame) -> dict[str, list[str]]:
    rows = list(entries.itertuples())
    return {
        cost: [measured(getattr(row, cost), cost, cost == "flops" and row.flops_lower_bound) for row in rows]
        for cost in _PRICE
    }


def _caption(text: str, frame: pd.DataFrame, plain: Iterable[str]) -> str:
    """The text, which means are shown, and what the marks in the table say."""
    plain, marks = list(dict.fromkeys(plain)), "".join(frame.iloc[:, 1:].to_numpy(str).ravel())
    means = f"Geometric means over seeds{f', but arithmetic for {joined(plain)}' if plain else ''}."
    return " ".join(filter(None, [text, means, *(note for mark, note in _MARKS.items() if mark in marks)]))


def priced(entries: pd.DataFrame) -> pd.DataFrame:
    """Each rule's mean `value` and price, over the problems that one error decides, if that is most of them.

    A rule that lacks a value on any of them has none.
    """
    measures = pd.Series([criterion(row) for row in entries.itertuples()], entries.index)
    own = entries[(entries.basis != "cost") & (measures == measures.mode()[0])]
    if 2 * own.problem.nunique() < entries.problem.nunique():
        own = own[:0]
    values = own[["value", *_PRICE]].replace([np.inf, -np.inf], np.nan)
    means = geometric_means(values, [own.algorithm])
    if not own.geometric.all():
        means["value"] = values.value.groupby(own.algorithm).mean()
    means = means.where(values.groupby(own.algorithm).count() == own.problem.nunique())
    means.attrs = {"problems": list(own.problem.unique()), "measure": measures.mode()[0]}
    return means.assign(flops_lower_bound=own.groupby("algorithm").flops_lower_bound.any())


def summary(overview: Overview, family: str) -> Table:
    """The table of rules by problems, which every form of the report opens with."""
    entries = overview.of_family(overview.entries, family)
    contests = [entries, *([overview.online.ranking] if overview.online else [])]
    best, may_be_best = set(), set()
    for each in contests:
        leading = each.groupby("problem").value.transform("first", skipna=False)
        each = each[~each.behind & (each.finished > 0)]
        best |= set(
            each.loc[(each["rank"] == 1) | each.value.eq(leading[each.index]), RULE].itertuples(False, None)
        )
        may_be_best |= set(each[RULE].itertuples(False, None))
    cells = [
        f"{'*' if key in may_be_best else ''}{'‡' if is_whole else ''}{text}"
        for key, is_whole, text in zip(
            entries[RULE].itertuples(False, None), entries.whole_table, _figures(entries), strict=True
        )
    ]
    rules = list(overview.overall.algorithm[overview.overall.family == family])
    criteria = {row.problem: criterion(row) for row in entries.drop_duplicates("problem").itertuples()}
    grid = entries.assign(cell=cells).pivot(index="algorithm", columns="problem", values="cell")
    grid = grid.reindex(index=rules, columns=list(criteria)).fillna(DASH)
    bold = {
        (rules.index(rule), 1 + grid.columns.get_loc(problem))
        for problem, rule in best
        if problem in criteria
    }

    kinds = list(dict.fromkeys(criteria.values()))
    text = f"{overview.families[family].title}: {joined(kinds or ['no flop count'])}."
    if len(kinds) > 1:
        grid.columns = [f"{problem} ({by})" for problem, by in criteria.items()]
    if len(entries) and len(prices := priced(entries)):
        grid = pd.concat(
            [grid, pd.DataFrame(_prices(prices), prices.index).reindex(rules).fillna(DASH)], axis=1
        )
        where = joined(prices.attrs["problems"])
        text += f" Seconds and flops are those spent up to where it is read, over {where}."
    text += f" The best is bold{', and so is the best online rule' if overview.online and entries.whole_table.any() else ''}."
    frame = grid.rename_axis("rule").reset_index(allow_duplicates=True)
    caption = _caption(text, frame, entries.problem[~entries.geometric])
    return Table(f"summary {family}", frame, caption, entries, bold=bold)


def ranking_table(overview: Overview) -> Table:
    """A row per problem × rule: the deciding figure, its spread and its price."""
    entries = overview.entries
    frame = pd.DataFrame({"problem": entries.problem, "rule": entries.algorithm, "seeds": entries.seeds})
    frame["by"] = [criterion(row) for row in entries.itertuples()]
    frame = frame.assign(mean=_figures(entries), sd=_spreads(entries), **_prices(entries))
    text = "The ranking on every problem. A standard deviation (sd) with × is a factor."
    caption = _caption(text, frame[["rule", "mean", "flops"]], entries.problem[~entries.geometric])
    return Table("ranking", frame, caption, overview.ranking, folded=True)


def _spreads(entries: pd.DataFrame) -> list[str]:
    signs = np.where(entries.geometric, "×", "±")
    return [
        DASH if math.isnan(sd) else f"{sign}{number(sd)}"
        for sign, sd in zip(signs, entries.spread, strict=True)
    ]


def boards(overview: Overview, problems: Iterable[str]) -> dict[str, Table]:
    """Each of these problems' table, with a row per rule, best first."""
    names = {name for family in overview.families.values() for name in family.test_errors}
    tested = {name: final_ranking(overview.results, name) for name in sorted(names)}
    errors = final_ranking(overview.results, "error")
    return {problem: _board(overview, problem, tested, errors) for problem in problems}


def _board(overview: Overview, problem: str, tested: dict[str, pd.DataFrame], errors: pd.DataFrame) -> Table:
    facts, plain = overview.problems.loc[problem], []
    own, ranking, stopped = (
        table[table.problem == problem].set_index("algorithm")
        for table in (overview.entries, overview.ranking, overview.stopped)
    )
    frame = pd.DataFrame(index=own.index.union(ranking.index.unique(), sort=False))

    def add(heading: str, rows: pd.DataFrame) -> None:
        frame[heading] = pd.Series(_figures(rows), rows.index)
        plain.extend([] if rows.geometric.all() else [heading])

    first: Any = next(own.itertuples(), None)
    text = f"Ranked by {criterion(first)}." if first else ""
    if first and first.basis != "cost":
        frame["seeds"] = own.seeds
        add(criterion(first), own)
        frame["sd"] = pd.Series(_spreads(own), own.index)
        for name, others in tested.items():
            if problem in others.index and name != first.measure and first.measure in tested:
                add(words(name), others.loc[problem])
    if len(stopped):
        frame["best epoch"] = (stopped.samples / facts.rows).map(number)
        frame["at the end"] = stopped["last"].map(lambda value: measured(value, first.measure))
        text += (
            f" Each run is read at its best checkpoint on {number(facts.validation_rows)} validation rows."
        )
    if problem in overview.targeted:
        costs = dict(iter(ranking[ranking.basis == "cost"].groupby("measure")))
        frame["reached"] = costs[COSTS[0]].reached.astype(str) + "/" + costs[COSTS[0]].seeds.astype(str)
        for cost in (cost for cost in COSTS if cost in costs):
            add(f"{cost} to target", costs[cost])
        add("final error", errors.loc[problem])
        text += f" The target is a {overview.families[facts.family].error_label} of {number(facts.target)}."
    else:
        frame = frame.join(pd.DataFrame(_prices(own), own.index))
    frame = frame.drop(columns="seeds" if "reached" in frame else [], errors="ignore").fillna(DASH)
    frame = frame.loc[:, (frame != DASH).any()].rename_axis("rule").reset_index()
    return Table(f"ranking {problem}", frame, _caption(text.strip(), frame, plain), extra=True)
