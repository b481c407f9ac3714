"""Which figures a report has, and in what sections."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from harness import statistics
from harness.reports import charts, pictures
from harness.reports.boards import boards
from harness.reports.chart import Chart
from harness.reports.overview import Overview, prices
from harness.reports.section import Plot, Section
from harness.reports.style import rule_styles
from harness.reports.text import counted, listed, words
from harness.results import COSTS, Results
from harness.statistics.attainment import rounding_floors
from harness.statistics.sizes import size_series
from harness.statistics.summaries import main_machine

MAX_PROBLEMS, MAX_SERIES, MAX_RULES = 24, 4, 12
"""Caps on what is drawn: problems, series of sizes, and rules in a figure."""
_PROBLEMS = (
    "Lines are medians over seeds, and bands span the middle 80% of seeds (all of them, up to ten). The grey "
    "line is the target. A lone marker is a rule that runs in one shot, a × is where a run diverged, and a "
    "ring is a held-out error at its best checkpoint. Errors that count as equal are drawn level."
)
_SCALING = (
    f"Geometric mean cost against size, for up to {MAX_SERIES} series of problems that differ only in the "
    "size marked *. A marker is hollow where some seeds missed the target, and absent where too many did."
)
_PROFILES = (
    "The share of instances that a rule solves: higher is better. An instance is one problem with one seed "
    "that every rule ran. A performance profile allows a multiple of the cheapest rule's cost, and a data "
    "profile allows a number of evaluations, in units of n + 1 for a problem of n variables."
)


class Gallery:
    """The figures of one set of results, with a fixed style for each rule."""

    def __init__(self, overview: Overview) -> None:
        self.overview, self._runs = overview, overview.results.runs
        rules = self._runs.groupby("family", sort=False).algorithm
        self._styles = rule_styles(rule for _, own in rules for rule in sorted(own.unique()))
        ratios = statistics.performance_ratios(overview.results)
        self._ratios = ratios[ratios.problem.isin(overview.targeted)]

    def _section(self, title: str, problems: Any, draw: Callable[[charts.Styles], list[Plot]]) -> Section:
        """Figures of the rules that rank best on these problems. Each names the rules that it lacks."""
        entries, runs = (each[each.problem.isin(problems)] for each in (self.overview.entries, self._runs))
        ranks = entries.groupby("algorithm")["rank"].mean().reindex(runs.algorithm.unique())
        rules = list(ranks.sort_values(kind="stable").index)
        styles, plots = {rule: self._styles[rule] for rule in sorted(rules[:MAX_RULES])}, []
        for plot in draw(styles):
            if drawn := cast(Chart, plot.figure).drawn:
                absent = listed(rule for rule in rules if rule not in drawn)
                note = absent and f"Not drawn, for lack of a value or of room: {absent}."
                plots.append(replace(plot, note=note, extra=True))
                styles = styles | dict.fromkeys(drawn - set(rules), charts.REFERENCE_STYLE)
        return Section(title, figures=plots, legend=styles)

    def beside(self, section: Section, family: str) -> Section:
        """The section, with the one figure that best shows the family's result."""
        entries, cost = self.overview.of_family(self.overview.entries, family), self.overview.contests.cost

        def draw(styles: charts.Styles) -> list[Plot]:
            plots = self._frontiers(entries, styles)
            if not plots and entries.problem.nunique() > 1:
                plots = [plot for plot in self._profiles(family, styles) if plot.name.endswith(cost)][::-1]
            if not plots and styles:
                plots = self._curves(self._on(entries.problem.iloc[0], styles), "error", [cost], styles)
            return plots

        drawn = self._section("", entries.problem, draw)
        plots = [replace(plot, name=f"summary {family}", extra=False) for plot in drawn.figures[:1]]
        return replace(section, figures=plots, legend=drawn.legend)

    def sections(self) -> list[Section]:
        """Those that have something to show."""
        overview, runs, text = self.overview, self._runs, [_PROBLEMS]
        chosen = overview.problems.index[:MAX_PROBLEMS]
        if len(chosen) < len(overview.problems):
            text.append(f"Only the first {len(chosen)} of {len(overview.problems):,} problems are drawn.")
        for column, note in (each for family in overview.families.values() for each in family.notes.items()):
            # A plug-in's own column may be absent, or NaN in other families' runs.
            if column in runs and len(rules := runs.algorithm[runs[column].eq(True)].unique()):
                text.append(note.replace("{rules}", listed(rules, 30)))
        if runs.machine.nunique() > 1:
            text.append("What depends on time is drawn for the machine that has most of the runs.")
        problems = []
        for problem, board in boards(overview, chosen).items():
            part = self._section(problem, [problem], partial(self._problem, problem))
            plots = [replace(plot, extra=place > 0) for place, plot in enumerate(part.figures)]
            problems.append(replace(part, tables=[board], figures=plots))
        profiles = [
            self._section(family.title, runs.problem[runs.family == name], partial(self._profiles, name))
            for name, family in overview.families.items()
        ]
        sections = [
            Section("Each problem", text, subsections=problems),
            Section("Profiles", [_PROFILES], subsections=[part for part in profiles if part.figures]),
            Section("Scaling", [_SCALING], subsections=[part for part in self._series() if part.figures]),
        ]
        return [section for section in sections if section.subsections]

    def _problem(self, problem: str, styles: charts.Styles) -> list[Plot]:
        overview, results, plots = self.overview, self._on(problem, styles), []
        family = overview.families[overview.problems.family[problem]]
        entries = overview.entries[overview.entries.problem == problem]
        for measure in set(entries.measure[entries.basis == "final"]) - {"error", family.error}:
            plots += self._curves(results, measure, COSTS[:1], styles) if measure in results.curves else []
        if results.runs.truth_moves.any():
            figure = charts.along_the_stream(results.curves, styles, family.error_label)
            plots.insert(0, Plot(f"stream {problem}", figure))
        plots += self._curves(results, "error", sorted(COSTS, key=overview.contests.cost.__ne__), styles)
        plots += self._frontiers(entries, styles)
        if len(errors := statistics.component_errors(results)):
            caption = "Squared distance from the eigenvector: median and range of finished runs."
            plots.append(Plot(f"components {problem}", charts.components(errors, styles), caption))
        return plots + pictures.plots(results.pictures, problem, family, styles)

    def _on(self, problem: str, styles: charts.Styles) -> Results:
        """The results of the drawn rules on one problem."""
        results = self.overview.results
        tables = {name: getattr(results, name) for name in ("runs", "curves", "components", "pictures")}
        own = {name: table[table.problem == problem] for name, table in tables.items() if len(table)}
        return replace(
            results, **{name: each[each.algorithm.isin(list(styles))] for name, each in own.items()}
        )

    def _curves(self, results: Results, measure: str, costs: list[str], styles: charts.Styles) -> list[Plot]:
        """One problem's measure against each of the costs."""
        overview, runs, is_error, plots = self.overview, results.runs, measure == "error", []
        problem, family = runs.problem.iloc[0], overview.families[runs.family.iloc[0]]
        bands, diverged = statistics.convergence(results, measure), runs[runs.status == "diverged"]
        target = runs.target.iloc[0] if is_error and problem in overview.targeted else np.nan
        label, floor = (family.error_label, rounding_floors(runs)[0]) if is_error else (words(measure), 0)
        for cost in costs:
            ends = diverged[diverged.machine == main_machine(runs)] if cost == "seconds" else diverged
            figure = charts.curves(bands[bands.measure == cost], ends, styles, (cost, label), target, floor)
            if is_error and cost == "samples":
                charts.add_reference(figure, results.curves, family.reference_label)
            if not is_error and len(stopped := overview.stopped[overview.stopped.problem == problem]):
                charts.add_best_checkpoints(figure, stopped, styles)
            plots.append(Plot(f"{'convergence' if is_error else measure} {problem} {cost}", figure))
        return plots

    def _frontiers(self, entries: pd.DataFrame, styles: charts.Styles) -> list[Plot]:
        """An error against each price. Disturbed times could put a rule on the frontier, so are not drawn."""
        points, own = prices(entries)
        if own.basis.eq("cost").all():
            return []
        points = points.assign(sign=own.sign.min(), flops=points.flops.mask(points.flops_lower_bound))
        problems, by, caption = (
            own.problem.unique(),
            own.by.iloc[0],
            "No rule beats a ringed one on both counts.",
        )
        caption += f" Means over {len(problems)} problems." if len(problems) > 1 else ""
        costs = [cost for cost in ("seconds", "flops") if points[cost].notna().any()]
        return [
            Plot(f"frontier {problems[0]} {cost}", charts.frontier(points, styles, cost, by), caption)
            for cost in costs
            if cost == "flops" or not own.busy.any()
        ]

    def _profiles(self, family: str, styles: charts.Styles) -> list[Plot]:
        own, facts, plots = self._ratios[self._ratios.family == family], self.overview.problems, []
        for cost, ratios in own.groupby("measure", sort=False):
            count = counted(len(ratios) // ratios.algorithm.nunique(), "instance")
            figure = charts.profile(ratios, styles, f"{cost} to target, over the best")
            plots.append(Plot(f"profile {family} {cost}", figure, f"Performance profile of {count}."))
            if cost == "samples" and ratios.problem.map(facts.rows).eq(1).all():  # a sample is an evaluation
                scaled = ratios.assign(ratio=ratios.spent / (ratios.problem.map(facts.n) + 1))
                figure = charts.profile(scaled, styles, "evaluations / (n + 1)")
                plots.append(Plot(f"data profile {family} {cost}", figure, f"Data profile of {count}."))
        return plots

    def _series(self) -> Iterator[Section]:
        overview = self.overview
        sizes = {size.key: size.label for family in overview.families.values() for size in family.sizes}
        costs = statistics.scaling_costs(overview.by_spec)
        costs = costs[costs.machine.isin(["", main_machine(self._runs)])]
        for (name, key), own in list(size_series(overview.by_spec).groupby(["series", "key"]))[:MAX_SERIES]:
            problems, lines = own.problem.map(overview.problem_labels), costs[costs.series == name]
            lines = lines[~lines.measure.isin(COSTS) | problems.isin(overview.targeted).any()]
            yield self._section(name, problems, partial(_scaling, lines, sizes[key]))


def _scaling(lines: pd.DataFrame, size: str, styles: charts.Styles) -> list[Plot]:
    plots = []
    for (series, measure), own in lines.groupby(["series", "measure"], sort=False):
        label = f"{measure} to target" if measure in COSTS else measure
        plots.append(Plot(f"scaling {series} {label}", charts.scaling(own, styles, size, label)))
    return plots
