"""The tables of rules: by problems for each family, and in detail for each problem."""

import math
from collections.abc import Iterable

import pandas as pd

from harness.columns import COSTS, MOST_EPOCHS
from harness.reports.overview import Overview, prices
from harness.reports.section import Table
from harness.reports.text import DASH, joined, measured, number, words
from harness.statistics.standing import RULE, final_ranking

_MARKS = {
    "*": "* may be the best.",
    "†": "† holds a charge for runs that missed the target or broke down.",
    "‡": "‡ was given all the data at once.",
    "≥": "≥ counts the objective's flops, without the solver's own.",
    "×": "A standard deviation (sd) with × is a factor.",
    "(": "In brackets: the seeds that succeeded, if too few for a mean.",
}


def _text(value: float, measure: str, is_charged: bool, is_bound: bool) -> str:
    marks = f"{'†' if is_charged else ''}{'≥' if is_bound and measure == 'flops' else ''}"
    return marks + measured(value, measure) if math.isfinite(value) else DASH


def _figures(ranking: pd.DataFrame) -> pd.Series:
    """Each row's value with its unit and marks, or its successes if it has none."""
    texts = []
    for row in ranking.itertuples():
        on_error = row.basis == "error"
        measure, successes = (
            ("error", round(row.finished * row.seeds)) if on_error else (row.measure, row.reached)
        )
        text = _text(row.value, measure, successes < row.seeds, getattr(row, "flops_lower_bound", False))
        texts.append(f"({successes}/{row.seeds})" if math.isinf(row.value) else text)
    return pd.Series(texts, ranking.index, str)


def _spent(entries: pd.DataFrame, charged: Iterable[bool]) -> pd.DataFrame:
    """The seconds and flops of each row."""
    rows = zip(entries.seconds, entries.flops, charged, entries.flops_lower_bound, strict=True)
    texts = [
        (_text(seconds, "seconds", *marks), _text(flops, "flops", *marks)) for seconds, flops, *marks in rows
    ]
    return pd.DataFrame(texts, entries.index, ["seconds", "flops"])


def _spreads(entries: pd.DataFrame) -> pd.Series:
    signs = entries.geometric.map({True: "×", False: "±"}).astype(str)
    return (signs + entries.spread.map(number).astype(str)).where(entries.spread.notna(), DASH)


def _caption(text: str, numbers: pd.DataFrame, plain: Iterable[str]) -> str:
    """The text, which means are shown, and what the marks in the table say."""
    plain, marks = list(dict.fromkeys(plain)), "".join(numbers.to_numpy(str).ravel())
    means = f"Geometric means over seeds{f', but arithmetic for {joined(plain)}' if plain else ''}."
    return " ".join([text, means, *(note for mark, note in _MARKS.items() if mark in marks)]).strip()


def summary(overview: Overview, family: str) -> Table:
    """The table of rules by problems, which every form of the report opens with."""
    entries = (
        overview.of_family(overview.entries, family).set_index(RULE, drop=False).rename_axis([None, None])
    )
    marks, best = entries.whole_table.map({True: "‡", False: ""}).astype(str), set()
    for contests in filter(None, [overview.contests, overview.online]):
        own = contests.ranking.query("~behind and finished > 0").set_index(RULE)
        best |= set(
            own.index[own["rank"].eq(1) | own.value.eq(own.groupby("problem").value.transform("first"))]
        )
        marks = marks.mask(entries.index.isin(own.index), "*" + marks.str.lstrip("*"))
    rules = pd.Index(overview.overall.algorithm[overview.overall.family == family], name="rule")
    criteria = dict(zip(entries.problem, entries.by, strict=True))
    grid = (marks + _figures(entries)).unstack(0).reindex(index=rules, columns=list(criteria))
    bold = {
        (rules.get_loc(rule), 1 + grid.columns.get_loc(where)) for where, rule in best if where in criteria
    }
    if entries.by.nunique() > 1:
        grid.columns = [f"{problem} ({by})" for problem, by in criteria.items()]
    spent, priced = prices(entries)
    grid = pd.concat([grid, _spent(spent, spent.charged).reindex(rules)], axis=1).fillna(DASH)

    text = f"{overview.families[family].title}, by {' or '.join(entries.by.unique()) or 'flops, if counted'}."
    if priced.problem.nunique() < len(criteria):
        text += f" Seconds and flops are those behind the {priced.by.iloc[0]}, over its problems."
    elif len(criteria) > 1:
        text += " Seconds and flops are over all the problems."
    text += (
        " The best is bold, with the best online rule." if entries.whole_table.any() else " The best is bold."
    )
    if entries.groupby("problem").seeds.nunique().max() > 1:
        text += " Rules are judged on the seeds that they share, and their means are of all that they ran."
    caption = _caption(text, grid, entries.problem[~entries.geometric])
    frame = grid.reset_index(allow_duplicates=True)
    return Table(f"summary {family}", frame, caption, entries.reset_index(drop=True), bold=bold)


def ranking_table(overview: Overview) -> Table:
    """A row per problem × rule: the deciding figure, its spread and its price."""
    entries = overview.entries
    numbers = pd.DataFrame({"seeds": entries.seeds, "mean": _figures(entries), "sd": _spreads(entries)})
    numbers = numbers.join(_spent(entries, (entries.basis == "cost") & (entries.success < 1)))
    frame = entries[[*RULE, "by"]].rename(columns={"algorithm": "rule"}).join(numbers)
    caption = _caption("The ranking on every problem.", numbers, entries.problem[~entries.geometric])
    return Table("ranking", frame, caption, overview.ranking, folded=True)


def boards(overview: Overview, problems: Iterable[str]) -> dict[str, Table]:
    """Each of these problems' table, with a row per rule, best first."""
    names = {"error", *(name for family in overview.families.values() for name in family.test_errors)}
    others = pd.concat(final_ranking(overview.results, name) for name in sorted(names)).reset_index()
    return {problem: _board(overview, problem, others) for problem in problems}


def _board(overview: Overview, problem: str, others: pd.DataFrame) -> Table:
    facts = overview.problems.loc[problem]
    own, ranking, stopped, others = (
        table[table.problem == problem].set_index("algorithm")
        for table in (overview.entries, overview.ranking, overview.stopped, others)
    )
    finals, costs = own[own.basis != "cost"], ranking[ranking.basis == "cost"]
    columns = {by: _figures(rows) for by, rows in finals.groupby("by")} | {"sd": _spreads(finals)}
    text, shown = "".join(f"Ranked by {by}." for by in own.by.unique()), [finals]
    for measure, rows in others[~others.measure.isin(["error", *finals.measure])].groupby("measure"):
        if finals.measure.isin(others.measure).any():
            columns[words(str(measure))] = _figures(rows)
            shown.append(rows.assign(by=words(str(measure))))
    budgets = [f"{number(facts.epochs, 6)} epochs"] if facts.epochs < MOST_EPOCHS else []
    budgets += [f"{number(facts.budget_seconds)} s of learning"] if pd.notna(facts.budget_seconds) else []
    text += f" The budget is {' or '.join(budgets)}." if budgets else ""
    if len(stopped):
        columns["best epoch"] = (stopped.samples / facts.rows).map(number)
        columns["at the end"] = stopped["last"].map(lambda value: measured(value, stopped.measure.iloc[0]))
        text += " Each run is read at its best validation checkpoint."
    if problem in overview.targeted:
        samples = costs[costs.measure == COSTS[0]]
        columns["reached"] = samples.reached.astype(str) + "/" + samples.seeds.astype(str)
        columns |= {by: _figures(rows) for by, rows in costs.groupby("by", sort=False)}
        columns["final error"] = _figures(others[others.measure == "error"])
        text += f" The target is {overview.families[facts.family].error_label} {number(facts.target)}."
    else:
        columns |= {**_spent(own, [False] * len(own)), "seeds": own.seeds}
    numbers = pd.DataFrame(columns, own.index.union(ranking.index.unique(), sort=False)).fillna(DASH)
    numbers = numbers.loc[:, (numbers != DASH).any()]
    caption = _caption(text, numbers, (by for rows in shown for by in rows.by[~rows.geometric]))
    return Table(f"ranking {problem}", numbers.rename_axis("rule").reset_index(), caption, extra=True)
