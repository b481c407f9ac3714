"""The contests that the terminal, the page and the notebook all show, under the names that readers see."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from harness.columns import COSTS, KEYS
from harness.names import Names, matched, merged, specs_of
from harness.reports.labels import problem_labels, relabelled, rule_labels
from harness.reports.text import words
from harness.results import Results
from harness.statistics.attainment import families_of
from harness.statistics.finals import final_means, with_choice
from harness.statistics.grouping import groups, moments
from harness.statistics.held_out import as_read
from harness.statistics.means import geometric_mean
from harness.statistics.standing import RULE
from harness.statistics.tally import Contests


class Overview:
    """Results that have runs, labelled and in reading order, with their contests."""

    def __init__(
        self, results: Results, by: str | None = None, names: Names | None = None, at: str | None = None
    ) -> None:
        self.names = merged(results.names, matched(names or {}, specs_of(results.runs), strict=True))
        results = dataclasses.replace(with_choice(results, by, at), names=self.names)
        self.labels, self.problem_labels = rule_labels(results), problem_labels(results)
        self.by_spec = _in_reading_order(relabelled(results, "algorithm", self.labels))
        """The results with their problems' specs, which tell their sizes."""
        self.results = relabelled(self.by_spec, "problem", self.problem_labels)
        self.families, runs = families_of(self.results), self.results.runs
        self.problems = runs.groupby("problem", sort=False).first()
        self.contests = contests = Contests(self.results)
        self.online, self.overall = contests.online(), contests.overall()

        ranking, winners = contests.all.ranking, contests.all.winners
        self.targeted = set(winners.problem[winners.basis == "cost"]) - contests.fixed_budget
        """The problems on which readers are told of the target."""
        flags = runs.groupby(RULE)[["whole_table", "flops_lower_bound", "one_shot", "busy"]].any()
        self.ranking = self._shown(ranking, contests.ranking).join(flags, on=RULE)
        self.winners = self._shown(winners, contests.winners)
        entries = self.ranking[self.ranking.decides].set_index(RULE)
        costs = ranking.pivot(index=RULE, columns="measure", values="expected").reindex(columns=COSTS)
        entries[COSTS] = entries[COSTS].mask(entries.basis == "cost", costs, axis=0)
        self.entries = entries.assign(asked=entries.measure == results.by).reset_index()
        """The deciding rows, with what each rule spent: to the target, or up to where its error is read."""

    def _shown(self, table: pd.DataFrame, deciding: pd.DataFrame) -> pd.DataFrame:
        table = with_criterion(table).assign(decides=table.index.isin(deciding.index))
        return table[table.decides | table.problem.isin(self.targeted)]

    def of_family(self, table: pd.DataFrame, family: str) -> pd.DataFrame:
        """The table's rows on that family's problems."""
        return table[table.problem.map(self.problems.family) == family]

    def exported(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table for programs: specs are back in their columns, and labels beside them."""
        rules, problems = ({v: k for k, v in each.items()} for each in (self.labels, self.problem_labels))
        columns = {}
        for name in table.columns.intersection(["algorithm", "other", "leader", "winner", "problem"]):
            columns["label" if name == "algorithm" else f"{name}_label"] = table[name]
            columns[name] = table[name].map(problems if name == "problem" else rules)
        if "tied" in table:
            columns["tied"] = [tuple(rules[label] for label in tied) for tied in table.tied]
        return table.assign(**columns)

    @functools.cached_property
    def stopped(self) -> pd.DataFrame:
        """The `entries` that are read at a best checkpoint, with their `last` values, and if `cut_short`."""
        found = self.entries.assign(last=np.nan, cut_short=False, validated=False).set_index(RULE)
        for measure, own in found[found.basis == "final"].groupby("measure"):
            read = as_read(self.results, str(measure)).groupby(RULE)
            found.loc[own.index, "validated"] = read.validated.any().groupby("problem").transform("any")
            if found.validated[own.index].any():
                found.loc[own.index, "cut_short"] = read.cut_short.mean() > 0.5
                at_end = final_means(dataclasses.replace(self.results, at="end"), str(measure))
                found.loc[own.index, "last"] = at_end.set_index(RULE).value
        return found[found.validated].reset_index()


def with_criterion(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `ranking` or `winners`, with what they are decided `by` in words."""
    by = table.measure.map(words).astype(str)
    by = by.mask(table.basis == "cost", by + " to target")
    return table.assign(by=by.mask(table.basis == "error", "final error"))


def prices(entries: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each rule's mean `value`, seconds and flops over the problems decided alike, and their entries.

    Those are decided by the measure that was `asked` for, or else by the commonest. A rule that lacks a
    figure on any of them has none. What it spent to a target may be `charged` for misses.
    """
    own = entries[entries.asked] if entries.asked.any() else entries
    own = own[own.by == own.by.mode().min()]
    rule = groups(own.algorithm)
    spent = {"charged": (own.basis == "cost") & (own.success < 1), "flops_lower_bound": own.flops_lower_bound}
    spent = {name: np.bincount(rule, flags) > 0 for name, flags in spent.items()}
    for name in ("value", "seconds", "flops"):
        is_whole = np.bincount(rule, np.isfinite(own[name])) == own.problem.nunique()
        is_plain = name == "value" and not own.geometric.all()
        mean = moments(rule, own[name])[0] if is_plain else geometric_mean(rule, own[name])
        spent[name] = np.where(is_whole, mean, np.nan)
    return pd.DataFrame(spent, pd.Index(own.algorithm.unique(), name="algorithm")), own


def _in_reading_order(results: Results) -> Results:
    """The results with problems ordered by family, name and size, however their runs happened to finish."""
    runs = results.runs.reset_index(drop=True)
    columns = dict.fromkeys(size.column for each in families_of(results).values() for size in each.sizes)
    sizes = [column for column in columns if column in runs]
    keys = runs[[*sizes, *KEYS]].assign(
        family=runs.family.factorize()[0], name=runs.problem.str.split("[").str[0]
    )
    order = keys.sort_values(["family", "name", *sizes, "problem", "algorithm", "seed"]).index
    return dataclasses.replace(results, runs=runs.iloc[order].reset_index(drop=True))
