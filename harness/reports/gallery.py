"""Which figures a report has, and in what sections."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from harness import statistics
from harness.columns import COSTS, MOST_EPOCHS
from harness.reports import boards, charts, pictures
from harness.reports.overview import Overview
from harness.reports.section import Plot, Section, Table
from harness.reports.style import rule_styles
from harness.reports.text import counted, joined, listed, number, words
from harness.statistics.attainment import rounding_floors
from harness.statistics.sizes import size_series
from harness.statistics.standing import RULE
from harness.statistics.summaries import main_machine

MAX_PROBLEMS, MAX_SERIES, MAX_RULES = 24, 4, 12
"""Caps on what is drawn: problems, series of sizes, and rules in a figure."""
_PROBLEMS = (
    "Lines are medians over seeds, and bands span the middle 80% of seeds (all of them, up to ten). The grey "
    "line is the target. A lone marker is a rule that runs in one shot, a × is where a run diverged or timed "
    "out, and a ring is a held-out error at its best checkpoint. Errors that count as equal are drawn level."
)
_SCALING = (
    f"Geometric mean cost against size, for up to {MAX_SERIES} series of problems that differ only in the size "
    "marked *. A marker is hollow where some seeds missed the target, and absent where too many did."
)
_PROFILES = (
    "The share of instances that a rule solves: higher is better. An instance is one problem with one seed that "
    "every rule ran. A performance profile allows a multiple of the cheapest rule's cost, and a data profile "
    "allows so many evaluations for each of the problem's n + 1 dimensions."
)


class Gallery:
    """The figures of one set of results, with a fixed style for each rule."""

    def __init__(self, overview: Overview) -> None:
        self.overview, runs = overview, overview.results.runs
        rules = runs.groupby("family", sort=False).algorithm
        self._styles = rule_styles(rule for _, own in rules for rule in sorted(own.unique()))
        self._problems = list(overview.problems.index[:MAX_PROBLEMS])
        self._ratios = statistics.performance_ratios(overview.results)
        self._ratios = self._ratios[self._ratios.problem.isin(overview.targeted)]

    def _legend(self, problems: Any) -> tuple[charts.Styles, list[str]]:
        """The styles of the rules that rank best on these problems, and all the rules that ran on them."""
        entries, runs = (
            each[each.problem.isin(problems)] for each in (self.overview.entries, self.overview.results.runs)
        )
        ranks = entries.groupby("algorithm")["rank"].mean().reindex(runs.algorithm.unique())
        rules = list(ranks.sort_values(kind="stable").index)
        return {rule: self._styles[rule] for rule in sorted(rules[:MAX_RULES])}, rules

    def _section(
        self, title: str, problems: Any, figures: list[tuple[str, Figure, str]], main: int = 0
    ) -> Section:
        """The figures that show something, each naming the rules that it lacks. The first `main` are exported."""
        (styles, rules), plots = self._legend(problems), []
        for name, figure, caption in figures:
            drawn = charts.drawn(figure)
            absent = [rule for rule in rules if rule not in drawn]
            note = f"Not drawn, for lack of a value or of room: {listed(absent)}." if absent else ""
            styles = {**styles, **{label: charts.REFERENCE_STYLE for label in drawn if label not in rules}}
            plots += [Plot(name, figure, caption, note, extra=len(plots) >= main)] if drawn else []
        return Section(title, figures=plots, legend=styles)

    def beside(self, section: Section, family: str) -> Section:
        """The section, with the one figure that best shows the family's result."""
        entries = self.overview.of_family(self.overview.entries, family)
        problems, cost = list(entries.problem.unique()), self.overview.contests.cost
        figures = self._frontiers(entries)[:1] if problems else []
        if not figures and len(problems) > 1:
            figures = [each for each in self._profiles(family) if each[0].endswith(cost)][-1:]
        if not figures and problems:
            figures = self._curves(problems[0], "error", [cost])
        drawn = self._section("", problems, [(f"summary {family}", *each[1:]) for each in figures], main=1)
        return dataclasses.replace(section, figures=drawn.figures, legend=drawn.legend)

    def sections(self) -> list[Section]:
        """Those that have something to show."""
        overview, text = self.overview, [_PROBLEMS]
        if (count := len(overview.problems)) > MAX_PROBLEMS:
            text.append(f"Only the first {MAX_PROBLEMS} of {count:,} problems are drawn.")
        runs = overview.results.runs
        for column, note in (each for family in overview.families.values() for each in family.notes.items()):
            # A plug-in's own column may be absent, or NaN in other families' runs.
            if column in runs and len(rules := runs.algorithm[runs[column].eq(True)].unique()):
                text.append(note.replace("{rules}", listed(rules, 30)))
        if runs.machine.nunique() > 1:
            text.append("What depends on time is drawn for the machine that has most of the runs.")
        problems = [self._problem(*each) for each in boards.boards(overview, self._problems).items()]
        profiles = [
            self._section(family.title, overview.of_family(runs, name).problem, self._profiles(name))
            for name, family in overview.families.items()
        ]
        sections = [Section("Each problem", text, subsections=problems)]
        for title, about, parts in (
            ("Profiles", _PROFILES, profiles),
            ("Scaling", _SCALING, self._scaling()),
        ):
            if parts := [part for part in parts if part.figures]:
                sections.append(Section(title, [about], subsections=parts))
        return sections

    def _problem(self, problem: str, board: Table) -> Section:
        overview, facts = self.overview, self.overview.problems.loc[problem]
        family, entries = (
            overview.families[facts.family],
            overview.entries[overview.entries.problem == problem],
        )
        figures = []
        for measure in set(entries.measure[entries.basis == "final"]) - {"error", family.error}:
            figures += self._curves(problem, measure, COSTS[:1]) if measure in overview.results.curves else []
        figures += self._curves(problem, "error", sorted(COSTS, key=overview.contests.cost.__ne__))
        figures += self._frontiers(entries) if len(entries) else []
        styles = self._legend([problem])[0]
        errors = statistics.component_errors(_on(overview, problem, styles))
        if len(errors):
            caption = "Squared distance from the eigenvector: median and range of finished runs."
            figures.append((f"components {problem}", charts.components(errors, styles), caption))
        figures += pictures.figures(overview.results.pictures, problem, family, styles)
        budgets = [f"{number(facts.budget_seconds)} s of learning"] if pd.notna(facts.budget_seconds) else []
        if facts.epochs < MOST_EPOCHS:
            budgets.append(f"{number(facts.epochs, 6)} epochs ({number(facts.budget)} samples)")
        board = dataclasses.replace(board, caption=f"Budget: {' or '.join(budgets)}. {board.caption}")
        return dataclasses.replace(self._section(problem, [problem], figures, main=1), tables=[board])

    def _curves(self, problem: str, measure: str, costs: list[str]) -> list[tuple[str, Figure, str]]:
        """A measure against each of the costs."""
        overview, facts, styles = (
            self.overview,
            self.overview.problems.loc[problem],
            self._legend([problem])[0],
        )
        results, family = _on(overview, problem, styles), overview.families[facts.family]
        bands, runs, curves = statistics.convergence(results, measure), results.runs, results.curves
        cut = runs.loc[runs.status.isin(["diverged", "timeout"]), [*RULE, "seed", "machine", *COSTS]]
        cut = cut.merge(
            curves.groupby([*RULE, "seed"]).tail(1), how="left", on=[*RULE, "seed"], suffixes=("_run", "")
        )
        is_error, figures = measure == "error", []
        target = facts.target if is_error and problem in overview.targeted else np.nan
        for cost in costs:
            ends = cut[cut.machine == main_machine(runs)] if cost == "seconds" else cut
            ends = ends.assign(x=ends[cost].fillna(ends[f"{cost}_run"]), y=ends[measure])
            labels = cost, family.error_label if is_error else words(measure)
            floor = rounding_floors(runs).iloc[0] if is_error else 0.0
            figure = charts.curves(bands[bands.measure == cost], ends, styles, labels, target, floor)
            if is_error and cost == "samples":
                charts.add_reference(figure, curves, family.reference_label)
            if not is_error and len(stopped := overview.stopped[overview.stopped.problem == problem]):
                charts.add_best_checkpoints(figure, stopped, styles)
            figures.append((f"{'convergence' if is_error else measure} {problem} {cost}", figure, ""))
        if is_error and runs.truth_moves.any():
            figures.insert(0, (f"stream {problem}", charts.along_the_stream(curves, styles, labels[1]), ""))
        return figures

    def _frontiers(self, entries: pd.DataFrame) -> list[tuple[str, Figure, str]]:
        """Error against each price. Disturbed times could put a rule on the frontier, so they are not drawn."""
        points = boards.priced(entries)
        problems, measure = points.attrs["problems"], points.attrs["measure"]
        caption = f"Means over {joined(problems, 2)}." if problems else ""
        caption += " The line joins the ringed rules, which no other beats on both counts."
        points = points.assign(sign=entries.sign.min(), flops=points.flops.mask(points.flops_lower_bound))
        return [
            (
                f"frontier {problems[0]} {cost}",
                charts.frontier(points, self._legend(problems)[0], (cost, measure)),
                caption,
            )
            for cost in (["flops"] if entries.busy.any() else ["seconds", "flops"])
            if points[cost].notna().any()
        ]

    def _profiles(self, family: str) -> list[tuple[str, Figure, str]]:
        own, facts, figures = self._ratios[self._ratios.family == family], self.overview.problems, []
        styles = self._legend(own.problem.unique())[0]
        for cost, ratios in own.groupby("measure", sort=False):
            caption = f"{counted(len(ratios) // ratios.algorithm.nunique(), 'instance')}."
            figure = charts.profile(
                ratios.ratio, ratios.algorithm, styles, f"{cost} to target, over the best"
            )
            figures.append((f"profile {family} {cost}", figure, f"Performance profile of {caption}"))
            if cost == "samples" and ratios.problem.map(facts.rows).eq(1).all():  # a sample is an evaluation
                scaled = ratios.spent / (ratios.problem.map(facts.n) + 1)
                figure = charts.profile(scaled, ratios.algorithm, styles, "evaluations / (n + 1)")
                figures.append((f"data profile {family} {cost}", figure, f"Data profile of {caption}"))
        return figures

    def _scaling(self) -> list[Section]:
        overview, parts = self.overview, []
        costs = statistics.scaling_costs(overview.by_spec)
        sizes = {size.key: size.label for family in overview.families.values() for size in family.sizes}
        series = size_series(overview.by_spec)
        for (name, key), own in list(costs.groupby(["series", "key"], sort=False))[:MAX_SERIES]:
            problems = series.problem[series.series == name].map(overview.problem_labels)
            own = own[own.machine.isin(["", main_machine(overview.results.runs)])]
            styles, figures = self._legend(problems)[0], []
            for measure, line in own.groupby("measure", sort=False):
                label = f"{measure} to target" if measure in COSTS else str(measure)
                if measure not in COSTS or problems.isin(overview.targeted).any():
                    figures.append(
                        (f"scaling {name} {label}", charts.scaling(line, styles, (sizes[key], label)), "")
                    )
            parts.append(self._section(name, problems, figures))
        return parts


def _on(overview: Overview, problem: str, styles: charts.Styles) -> Any:
    """The results of the drawn rules on one problem."""
    tables = {name: getattr(overview.results, name) for name in ("runs", "curves", "components")}
    own = {name: table[table.problem == problem] for name, table in tables.items() if len(table)}
    own = {name: table[table.algorithm.isin(list(styles))] for name, table in own.items()}
    return dataclasses.replace(overview.results, **own)
