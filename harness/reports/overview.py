"""The contests that the terminal, the page and the notebook all show, under the names that readers see."""

import dataclasses
import functools

import numpy as np
import pandas as pd

from harness.columns import COSTS, KEYS
from harness.names import Names, matched, merged, specs_of
from harness.reports.labels import problem_labels, relabelled, rule_labels
from harness.results import Results
from harness.statistics.attainment import families_of
from harness.statistics.finals import with_choice
from harness.statistics.held_out import as_read
from harness.statistics.standing import RULE, final_ranking
from harness.statistics.tally import Contests

OVERFITS = 1.5
"""A rule overfits if its held-out error ends at this many times that of its best checkpoint."""


class Overview:
    """Results that have runs, labelled and in reading order, with their contests."""

    def __init__(self, results: Results, by: str | None, names: Names | None, at: str | None) -> None:
        given = matched(names or {}, specs_of(results.runs), strict=True)
        self.names = merged(results.names, given)
        results = dataclasses.replace(with_choice(results, by, at), names=self.names)
        self.labels, self.problem_labels = rule_labels(results), problem_labels(results)
        self.by_spec = _in_reading_order(relabelled(results, "algorithm", self.labels))
        """The results with their problems' specs, which tell their sizes."""
        self.results = relabelled(self.by_spec, "problem", self.problem_labels)
        self.families, runs = families_of(self.results), self.results.runs
        self.problems = runs.groupby("problem", sort=False).first()
        self.contests = contests = Contests(self.results)
        self.online, self.overall = contests.online(), contests.overall()
        self.deciding = contests.winners.set_index("problem").reindex(self.problems.index).dropna(how="all")
        """Each problem's row of `winners`."""

        on_cost = set(contests.all.winners.problem[contests.all.winners.basis == "cost"])
        self.targeted = on_cost - contests.fixed_budget
        """The problems on which readers are told of the target."""
        self.ranking, self.winners = (
            table[table.index.isin(deciding.index) | table.problem.isin(self.targeted)]
            for table, deciding in (
                (contests.all.ranking, contests.ranking),
                (contests.all.winners, contests.winners),
            )
        )
        flags = runs.groupby(RULE)[["whole_table", "flops_lower_bound", "one_shot", "busy"]].any()
        self.ranking = self.ranking.join(flags, on=RULE)
        costs = contests.all.ranking.pivot(index=RULE, columns="measure", values="expected").reindex(
            columns=COSTS
        )
        self.entries = self.ranking.loc[contests.ranking.index].set_index(RULE)
        """The deciding rows, with what each rule spent: to the target, or up to where its error is read."""
        self.entries[COSTS] = self.entries[COSTS].mask(self.entries.basis == "cost", costs, axis=0)
        self.entries = self.entries.reset_index()

    def of_family(self, table: pd.DataFrame, family: str) -> pd.DataFrame:
        """The table's rows on that family's problems."""
        return table[table.problem.map(self.problems.family) == family]

    @functools.cached_property
    def stopped(self) -> pd.DataFrame:
        """The `entries` that are read at a best checkpoint, with their `last` values and two warnings."""
        found = self.entries.assign(last=np.nan, cut_short=False, validated=False).set_index(RULE)
        for measure, own in found[found.basis == "final"].groupby("measure"):
            read = as_read(self.results, str(measure)).groupby(RULE)
            found.loc[own.index, "validated"] = read.validated.any().groupby("problem").transform("any")
            if found.validated[own.index].any():
                found.loc[own.index, "cut_short"] = read.cut_short.mean() > 0.5
                at_end = final_ranking(dataclasses.replace(self.results, at="end"), str(measure))
                found.loc[own.index, "last"] = at_end.value
        overfits = found.geometric & found["last"].between(
            OVERFITS * found.value, np.inf, inclusive="neither"
        )
        return found.assign(overfits=overfits)[found.validated].reset_index()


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
