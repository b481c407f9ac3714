"""The tables of rules: by problems for each family, and in detail for each problem."""

import dataclasses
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
    "≥": "≥ is a lower bound: the objective's flops, without the solver's own.",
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
    means = "Geometric means over seeds"
    means += f", but arithmetic for {joined(plain, len(plain))}." if plain else "."
    return " ".join([text, means, *(note for mark, note in _MARKS.items() if mark in marks)]).strip()


def _plain(entries: pd.DataFrame) -> pd.Series:
    """What has an arithmetic mean: a measure if it has on every problem, or else the problem."""
    is_mixed = entries.groupby("by").geometric.transform("any")
    return entries.problem.where(is_mixed, entries.by)[~entries.geometric]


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
    spent, priced = prices(entries)
    usual = priced.by.min()
    grid.columns = [problem if by == usual else f"{problem} ({by})" for problem, by in criteria.items()]
    grid = pd.concat([grid, _spent(spent, spent.charged).reindex(rules)], axis=1).fillna(DASH)

    text = f"{overview.families[family].title}, by {usual if criteria else 'flops, which no rule counts'}."
    if len(criteria) > 1:
        text += f" Seconds and flops are means over the problems ranked by {usual}."
    if len(overview.of_family(overview.stopped, family)):
        text += " Validated runs are read at their best checkpoint."
    elif entries.measure.isin(overview.families[family].test_errors).any():
        text += " Runs are read at the end of the budget."
    text += " The machine was busy, so times may be too long." if entries.busy.any() else ""
    text += " The best is bold."
    if overview.online and entries.whole_table.any():
        text += " Bold and * are also given among the online rules alone."
    if entries.groupby("problem").seeds.nunique().max() > 1:
        text += " Rules are judged on the seeds that they share, and their means are of all that they ran."
    caption = _caption(text, grid, _plain(entries))
    frame = grid.reset_index(allow_duplicates=True)
    return Table(f"summary {family}", frame, caption, entries.reset_index(drop=True), bold=bold)


def ranking_table(overview: Overview) -> Table:
    """A row per problem × rule: the deciding figure, its spread and its price."""
    entries = overview.entries
    numbers = pd.DataFrame({"seeds": entries.seeds, "mean": _figures(entries), "sd": _spreads(entries)})
    numbers = numbers.join(_spent(entries, (entries.basis == "cost") & (entries.success < 1)))
    frame = entries[[*RULE, "by"]].rename(columns={"algorithm": "rule"}).join(numbers)
    caption = _caption("The ranking on every problem.", numbers, _plain(entries))
    return Table("ranking", frame, caption, overview.ranking, folded=True)


def boards(overview: Overview, problems: Iterable[str]) -> dict[str, Table]:
    """Each of these problems' table, with a row per rule, best first."""
    results, problems = overview.results, list(problems)
    own, ranking, stopped = (
        table[table.problem.isin(problems)].set_index(RULE)
        for table in (overview.entries, overview.ranking, overview.stopped)
    )
    results = dataclasses.replace(results, runs=results.runs[results.runs.problem.isin(problems)])
    names = dict.fromkeys(name for family in overview.families.values() for name in family.test_errors)
    finals, costs = own[own.basis != "cost"], ranking[ranking.basis == "cost"]
    tested = {words(name): final_ranking(results, name) for name in names}
    tested = {
        by: rows[rows.index.isin(finals.index[finals.measure.isin(names)])] for by, rows in tested.items()
    }
    samples, errors = costs[costs.measure == COSTS[0]], final_ranking(results, "error")
    untargeted = own[~own.index.isin(samples.index)]

    columns = [
        *((by, _figures(rows)) for by, rows in finals.groupby("by")),
        ("sd", _spreads(finals)),
        *((by, _figures(rows)) for by, rows in tested.items()),
        ("best epoch", stopped.samples.div(overview.problems.rows, level="problem").map(number)),
        ("at the end", _figures(stopped.assign(value=stopped["last"]))),
        ("reached", samples.reached.astype(str) + "/" + samples.seeds.astype(str)),
        *((by, _figures(rows)) for by, rows in costs.groupby("by", sort=False)),
        ("final error", _figures(errors[errors.index.isin(samples.index)])),
        *_spent(untargeted, [False] * len(untargeted)).items(),
        ("seeds", untargeted.seeds.astype(str)),
    ]
    cells: dict[str, dict] = {problem: {} for problem in problems}
    for heading, texts in columns:
        for (problem, rule), text in texts[texts != DASH].items():
            cells[problem].setdefault(heading, {})[rule] = text
    means = [*finals.groupby("by"), *tested.items()]
    plain = [(problem, str(by)) for by, rows in means for problem, _ in rows.index[~rows.geometric]]
    rules = pd.concat([own, ranking]).reset_index().groupby("problem").algorithm.unique()
    tables = {}
    for problem in problems:
        numbers = pd.DataFrame(cells[problem], pd.Index(rules.get(problem, []), name="rule")).fillna(DASH)
        caption = _caption(
            _about(overview, problem), numbers, (by for where, by in plain if where == problem)
        )
        tables[problem] = Table(f"ranking {problem}", numbers.reset_index(), caption, extra=True)
    return tables


def _about(overview: Overview, problem: str) -> str:
    facts = overview.problems.loc[problem]
    text = "".join(f"Ranked by {by}." for by in overview.entries.by[overview.entries.problem == problem][:1])
    if overview.stopped.problem.eq(problem).any():
        text += " Each run is read at its best validation checkpoint."
    if problem in overview.targeted:
        text += f" The target is {overview.families[facts.family].error_label} {number(facts.target)}."
    budgets = (
        [f"{number(facts.epochs, 6)} epoch{'' if facts.epochs == 1 else 's'}"]
        if facts.epochs < MOST_EPOCHS
        else []
    )
    budgets += [f"{number(facts.budget_seconds)} s of learning"] if pd.notna(facts.budget_seconds) else []
    return f"{text} The budget is {' or '.join(budgets)}." if budgets else text
