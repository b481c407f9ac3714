"""The tables of rules: by problems for each family, and in detail for each problem."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from harness.columns import COSTS, MOST_EPOCHS
from harness.reports.overview import Overview, prices
from harness.reports.section import Table
from harness.reports.text import DASH, joined, measured, number, words
from harness.statistics.finals import final_means
from harness.statistics.standing import RULE

_PRICES = ["seconds", "flops"]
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


def _figure(row: Any) -> str:
    """A row's value with its unit and marks, or its successes if it has none."""
    on_error = row.basis == "error"
    measure, successes = (
        ("error", round(row.finished * row.seeds)) if on_error else (row.measure, row.reached)
    )
    text = _text(row.value, measure, successes < row.seeds, getattr(row, "flops_lower_bound", False))
    return f"({successes}/{row.seeds})" if math.isinf(row.value) else text


def _spent(row: Any, is_charged: bool) -> dict[str, str]:
    return {cost: _text(getattr(row, cost), cost, is_charged, row.flops_lower_bound) for cost in _PRICES}


def _spread(row: Any) -> str:
    return DASH if math.isnan(row.spread) else ("×" if row.geometric else "±") + number(row.spread)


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
    entries, best, may_be_best = overview.of_family(overview.entries, family), set(), set()
    for contests in filter(None, [overview.contests, overview.online]):
        leading: dict[str, float] = {}
        for row in contests.ranking.itertuples():
            if not row.behind and row.finished:
                may_be_best.add(key := (row.problem, row.algorithm))
                if row.value == leading.setdefault(row.problem, row.value) or row.rank == 1:
                    best.add(key)
    rules = pd.Index(overview.overall.algorithm[overview.overall.family == family], name="rule")
    criteria = dict(zip(entries.problem, entries.by, strict=True))
    columns: dict[str, dict] = {problem: {} for problem in criteria}
    for row in entries.itertuples():
        marks = ("*" if (row.problem, row.algorithm) in may_be_best else "") + (
            "‡" if row.whole_table else ""
        )
        columns[row.problem][row.algorithm] = marks + _figure(row)
    places = itertools.product(enumerate(rules), enumerate(criteria, 1))
    bold = {(r, c) for (r, rule), (c, problem) in places if (problem, rule) in best}
    spent, priced = prices(entries)
    usual, grid = priced.by.min(), pd.DataFrame(columns, rules)
    grid.columns = [problem if by == usual else f"{problem} ({by})" for problem, by in criteria.items()]
    costs = pd.DataFrame([_spent(row, row.charged) for row in spent.itertuples()], spent.index, _PRICES)
    grid = pd.concat([grid, costs.reindex(rules)], axis=1).fillna(DASH)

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
    return Table(f"summary {family}", frame, caption, overview.exported(entries), bold=bold)


def ranking_table(overview: Overview) -> Table:
    """A row per problem × rule: the deciding figure, its spread and its price."""
    entries = overview.entries
    rows = [
        (
            row.seeds,
            _figure(row),
            _spread(row),
            *_spent(row, row.basis == "cost" and row.success < 1).values(),
        )
        for row in entries.itertuples()
    ]
    numbers = pd.DataFrame(rows, entries.index, ["seeds", "mean", "sd", *_PRICES])
    frame = entries[[*RULE, "by"]].rename(columns={"algorithm": "rule"}).join(numbers)
    caption = _caption("The ranking on every problem.", numbers, _plain(entries))
    return Table("ranking", frame, caption, overview.exported(overview.ranking), folded=True)


def boards(overview: Overview, problems: Iterable[str]) -> dict[str, Table]:
    """Each of these problems' table, with a row per rule, best first."""
    cells: dict[str, dict] = {problem: {} for problem in problems}
    plain: dict[str, list[str]] = {problem: [] for problem in cells}
    for heading, row, text in _cells(overview):
        if row.problem in cells and text != DASH:
            cells[row.problem].setdefault(heading, {})[row.algorithm] = text
            plain[row.problem] += [words(row.measure)] if not row.geometric else []
    rules = pd.concat([overview.entries[RULE], overview.ranking[RULE]]).groupby("problem").algorithm.unique()
    tables = {}
    for problem, columns in cells.items():
        numbers = pd.DataFrame(columns, pd.Index(rules.get(problem, []), name="rule")).fillna(DASH)
        caption = _caption(_about(overview, problem), numbers, plain[problem])
        tables[problem] = Table(f"ranking {problem}", numbers.reset_index(), caption, extra=True)
    return tables


def _cells(overview: Overview) -> Iterator[tuple[str, Any, str]]:
    """The heading, row and text of each cell of the problems' tables, column by column."""
    entries, ranking = list(overview.entries.itertuples()), overview.ranking
    finals, stopped = [row for row in entries if row.basis != "cost"], list(overview.stopped.itertuples())
    yield from ((row.by, row, _figure(row)) for row in finals)
    yield from (("sd", row, _spread(row)) for row in finals)
    names = dict.fromkeys(name for family in overview.families.values() for name in family.test_errors)
    tested = {row.problem for row in finals if row.measure in names}
    for name in names if tested else ():
        means = final_means(overview.results, name).itertuples()
        yield from ((words(name), row, _figure(row)) for row in means if row.problem in tested)
    yield from (
        ("best epoch", row, number(row.samples / overview.problems.rows[row.problem])) for row in stopped
    )
    yield from (("at the end", row, _figure(row._replace(value=row.last))) for row in stopped)

    costs = list(ranking[ranking.basis == "cost"].itertuples())
    samples = {(row.problem, row.algorithm): row for row in costs if row.measure == COSTS[0]}
    yield from (("reached", row, f"{row.reached}/{row.seeds}") for row in samples.values())
    yield from ((row.by, row, _figure(row)) for row in costs)
    for row in samples.values():
        yield "final error", row, _figure(row._replace(basis="error", value=row.error))
    untargeted = [row for row in entries if (row.problem, row.algorithm) not in samples]
    yield from ((cost, row, _spent(row, False)[cost]) for cost in _PRICES for row in untargeted)
    yield from (("seeds", row, str(row.seeds)) for row in untargeted)


def _about(overview: Overview, problem: str) -> str:
    facts = overview.problems.loc[problem]
    text = "".join(f"Ranked by {by}." for by in overview.entries.by[overview.entries.problem == problem][:1])
    if overview.stopped.problem.eq(problem).any():
        text += " Each run is read at its best validation checkpoint."
    if problem in overview.targeted:
        text += f" The target is {overview.families[facts.family].error_label} {number(facts.target)}."
    epochs = f"{number(facts.epochs, 6)} epoch{'' if facts.epochs == 1 else 's'}"
    budgets = [epochs] if facts.epochs < MOST_EPOCHS else []
    budgets += [f"{number(facts.budget_seconds)} s of learning"] if pd.notna(facts.budget_seconds) else []
    return f"{text} The budget is {' or '.join(budgets)}." if budgets else text
