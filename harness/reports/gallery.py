"""The sections of a report that hold figures."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from harness import statistics
from harness.columns import MOST_EPOCHS
from harness.reports import charts, pictures, stream_charts, tables
from harness.reports.overview import Overview
from harness.reports.section import Plot, Section, Table
from harness.reports.style import Style, rule_styles
from harness.reports.text import counted, listed, number, words
from harness.results import COSTS
from harness.statistics.attainment import curve_rows, families_of, rounding_floors
from harness.statistics.summaries import main_machine

MAX_PROBLEMS = 24
MAX_RULES = 12
MAX_SERIES = 4
MAX_DIVERGED = 5
"""Caps on what is drawn: problems, rules in a figure, series of sizes, and a rule's diverged runs."""
MAX_OPEN = 12
"""With more problems than this, each one's part is folded away."""


def _plots(figures: Iterable[tuple[str, Any, str]]) -> list[Plot]:
    return [Plot(name, figure, caption) for name, figure, caption in figures if figure is not None]


class Gallery:
    """Draws one set of results, with a fixed style for each rule."""

    def __init__(self, overview: Overview) -> None:
        results, board, runs = overview.results, overview.board, overview.results.runs
        self.results, self.overview = results, overview
        self.families = families_of(results)
        self.styles = rule_styles(
            rule
            for _, rules in runs.groupby("family", sort=False).algorithm
            for rule in sorted(rules.unique())
        )
        self.problems = list(runs.problem.unique()[:MAX_PROBLEMS])
        self.is_long = len(self.problems) > MAX_OPEN
        self.places = board[["problem", "rule"]].assign(place=board.groupby("problem").cumcount())

    def sections(self) -> list[Section]:
        """Those that have something to show."""
        sections = [
            self.held_out(),
            self.convergence(),
            self.scaling(),
            self.profiles(),
            self.throughput(),
            self.learned(),
        ]
        return [section for section in sections if section.subsections or section.tables]

    def legend(
        self, problems: Iterable[str], among: Iterable[str] | None = None
    ) -> tuple[dict[str, Style], list[str]]:
        """The styles of the rules that rank best on these problems, and a note if others are left out."""
        places = self.places[self.places.problem.isin(list(problems))]
        if among is not None:
            places = places[places.rule.isin(list(among))]
        rules = places.groupby("rule").place.mean().sort_values(kind="stable").index
        note = [f"The best {MAX_RULES} of {len(rules):,} rules are drawn."] if len(rules) > MAX_RULES else []
        return {rule: self.styles[rule] for rule in sorted(rules[:MAX_RULES])}, note

    def _cap_note(self) -> list[str]:
        count = self.results.runs.problem.nunique()
        return [f"Only the first {MAX_PROBLEMS} of {count:,} problems are drawn."] * (count > MAX_PROBLEMS)

    def held_out(self) -> Section:
        """For each problem with test rows, its ranking by held-out error, and that error's curves."""
        parts, cost = [], self.overview.cost
        for problem in self.problems:
            if not (view := self.overview.held_out_on(problem)):
                continue
            rules, measure = view.rules[view.rules.problem == problem][:MAX_RULES], view.measure(problem)
            runs = self.results.runs.merge(view.runs.merge(rules[tables.RULE]))
            bands = statistics.convergence(dataclasses.replace(self.results, runs=runs), measure)
            styles = {rule: self.styles[rule] for rule in rules.algorithm}
            figure = charts.held_out(bands[bands.measure == cost], rules, styles, (cost, words(measure)))
            table = Table(f"held out {problem}", view.board_of(problem))
            plots = _plots([(f"held out {problem}", figure, "")])
            parts.append(
                Section(problem, [view.reading(problem)], [table], plots, legend=styles, folded=self.is_long)
            )
        text = (
            "Lines are the test error along the way, and one that turns upwards is overfitting. A ring is "
            "the table's value, which decides. Both are geometric means over seeds."
        )
        return Section("Held-out error", [text, *self._cap_note()], subsections=parts)

    def convergence(self) -> Section:
        """For each problem, its ranking and its curves against each cost."""
        drawn = self.places[self.places.problem.isin(self.problems) & (self.places.place < MAX_RULES)]
        runs = self.results.runs.merge(drawn.rename(columns={"rule": "algorithm"})[tables.RULE])
        chosen = dataclasses.replace(self.results, runs=runs)
        bands = statistics.convergence(chosen)
        others = {
            by: charts.through_means(statistics.convergence(chosen, by))
            for by in self.overview.finals
            if by != "error" and by in chosen.curves
        }
        start, stop = curve_rows(chosen)
        parts = []
        for problem, own in runs.assign(start=start, stop=stop).groupby("problem", sort=False):
            other = others.get(self.overview.final_measures.get(problem, ""), bands[:0])
            parts.append(
                self._problem(problem, own, bands[bands.problem == problem], other[other.problem == problem])
            )
        text = [
            "Lines are medians over seeds, bands span the middle 80% of seeds (all of them, up to ten), and "
            "the grey line is the target. A ring is the table's value, in which a miss is charged. A rule "
            "that misses much more often than the best has a dash there. A lone marker is a rule that runs "
            "in one shot. Errors so small as to count as equal are drawn level."
        ]
        if others:
            text.append("For a final measure that ranks the rules, lines are means, as in its table.")
        if runs.status.eq("timeout").any():
            text.append("A run that timed out is drawn as far as it got, as a thin line that ends in ×.")
        if runs.status.eq("diverged").any():
            text.append(
                f"A thin line that ends in × is a diverged run (up to {MAX_DIVERGED} a rule); a × at the "
                "top edge had no sound checkpoint. A band stops when one of its seeds diverges, and a "
                "median when half have."
            )
        return Section("Convergence", text + self._cap_note(), subsections=parts)

    def _problem(self, problem: str, runs: pd.DataFrame, bands: pd.DataFrame, other: pd.DataFrame) -> Section:
        first = runs.iloc[0]
        error = self.families[first.family].error_label
        styles, notes = self.legend([problem])
        budgets = [f"{number(first.epochs, 6)} epochs, {number(first.budget)} samples"]
        if pd.notna(seconds := first.get("budget_seconds")):
            budgets = [f"{number(seconds)} s of learning", *budgets * int(first.epochs < MOST_EPOCHS)]
        text = f"Target: {self.overview.target_of(problem)}. Budget: {', or '.join(budgets)}."
        notes.insert(0, self.overview.reading(problem))
        curved = runs[runs.stop > runs.start]
        machine = main_machine(curved if len(curved) else runs)
        if runs.machine.nunique() > 1:
            notes.append(f"Seconds are drawn for {machine} alone, and tabled by machine under Statistics.")
        is_cut = runs.status.eq("diverged") | (runs.status.eq("timeout") & (runs.stop > runs.start))
        cut = runs.loc[is_cut, ["algorithm", "machine", "start", "stop", *COSTS]]
        marked = list(cut.groupby("algorithm").head(MAX_DIVERGED).itertuples())
        figures: list[tuple[str, Any, str]] = []
        legend, curves = dict(styles), self.results.curves[self.results.curves.problem == problem]
        board = self.overview.board[self.overview.board.problem == problem]
        rounding = rounding_floors(runs).iloc[0]
        for cost in COSTS:
            ends = [
                self._until_divergence(run, cost)
                for run in marked
                if cost != "seconds" or run.machine == machine
            ]
            figure = charts.convergence(
                bands[bands.measure == cost], ends, styles, (cost, error), first.target, rounding
            )
            label = self.families[first.family].reference_label
            if figure and cost == "samples" and stream_charts.add_reference(figure, curves, label):
                legend[label] = stream_charts.REFERENCE_STYLE
            if figure and problem not in self.overview.contests.own_measure:
                charts.mark_ranking(figure, board, cost, first.target, bands[bands.measure == cost], styles)
            figures.append((f"convergence {problem} {cost}", figure, ""))
        by = self.overview.final_measures.get(problem, "")
        if by != self.families[first.family].error and len(
            known := other[np.isfinite(other["median"].astype(float))]
        ):
            floor = (
                None if (other.low <= 0).any() or known["median"].max() < 3 * known["median"].min() else 0.0
            )
            figures[:0] = [
                (
                    f"{by} {problem} {cost}",
                    charts.convergence(own, [], styles, (str(cost), by), floor=floor),
                    "",
                )
                for cost, own in other.groupby("measure", sort=False)
            ]
        if runs.reindex(columns=["truth_moves"]).truth_moves.eq(True).any():
            figures.insert(
                0, (f"stream {problem}", stream_charts.along_the_stream(curves, styles, error), "")
            )
        table = Table(
            f"ranking {problem}",
            self.overview.board_of(problem),
            data=board.drop(columns="problem").dropna(axis=1, how="all"),
        )
        text = " ".join([text, *notes])
        return Section(problem, [text], [table], _plots(figures), legend=legend, folded=self.is_long)

    def _until_divergence(self, run: Any, cost: str) -> tuple[str, Any, Any]:
        if run.start == run.stop:
            return run.algorithm, [getattr(run, cost)], [np.nan]
        curve = self.results.curves.iloc[run.start : run.stop]
        return run.algorithm, curve[cost], curve.error

    def scaling(self) -> Section:
        """Cost against size, for each series of problems."""
        costs = statistics.scaling_costs(self.results)
        if costs.empty:
            return Section("Scaling")
        series = list(costs.groupby(["series", "key"], sort=False))
        size_labels = {size.key: size.label for family in self.families.values() for size in family.sizes}
        parts = []
        for (name, key), own in series[:MAX_SERIES]:
            styles, notes = self.legend(self.places.problem, own.algorithm.unique())
            timed = own[own.machine != ""].groupby("machine").seeds.sum()
            if len(timed) > 1:
                own = own[own.machine.isin(["", timed.idxmax()])]
                notes.append(f"Seconds are drawn for {timed.idxmax()} alone.")
            labels = {cost: f"{cost} to target" for cost in COSTS}
            labels |= {pace: pace for pace in ("flops per sample", "seconds per sample")}
            plots = _plots(
                (
                    f"scaling {name} {label}",
                    charts.scaling(own[own.measure == measure], styles, (size_labels[key], label)),
                    "",
                )
                for measure, label in labels.items()
            )
            parts += [Section(name, notes, figures=plots, legend=styles)] if plots else []
        text = [
            "Cost against size, for problems that differ only in the size marked *. A marker is hollow "
            "where some seeds missed the target, and absent where too many did. An exponent is the mean "
            "over seeds of the slope of log cost on log size; a cost to target has none if any run missed."
        ]
        text += [f"The first {MAX_SERIES} of {len(series):,} series are drawn."] * (len(series) > MAX_SERIES)
        exponents = tables.exponents(statistics.scaling_exponents(self.results))
        return Section("Scaling", text, [exponents], subsections=parts)

    def profiles(self) -> Section:
        """Performance profiles, for each family that has several rules."""
        parts = []
        for family, own in statistics.performance_ratios(self.results).groupby("family", sort=False):
            styles, notes = self.legend(own.problem.unique())
            figures = []
            for cost, ratios in own.groupby("measure", sort=False):
                if (rules := ratios.algorithm.nunique()) > 1:
                    caption = counted(len(ratios) // rules, "instance")
                    figures.append(
                        (f"profile {family} {cost}", charts.profile(ratios, styles, cost), caption)
                    )
            if plots := _plots(figures):
                parts.append(Section(self.families[family].title, notes, figures=plots, legend=styles))
        text = (
            "The share of instances on which a rule reaches the target within a factor of the cheapest "
            "rule's cost: higher is better. An instance is one problem with one seed that every rule ran. "
            "Factors closer to 1 than the checkpoints' spacing mean nothing."
        )
        return Section("Performance profiles", [text], subsections=parts)

    def throughput(self) -> Section:
        """The rate of arithmetic that each rule achieved."""
        speeds, runs = statistics.throughput(self.results), self.results.runs
        parts = []
        for family, problems in runs[runs.problem.isin(self.problems)].groupby("family", sort=False).problem:
            own = speeds[speeds.problem.isin(problems)]
            if own.empty:
                continue
            styles, notes = self.legend(problems, own.algorithm)
            if own.machine.nunique() > 1:
                seeds = own.groupby(["problem", "machine"], sort=False).seeds.sum()
                own = own[
                    pd.MultiIndex.from_frame(own[["problem", "machine"]]).isin(
                        seeds.groupby("problem").idxmax()
                    )
                ]
                own = own.assign(problem=own.problem + " on " + own.machine)
                notes.append("Each problem is drawn for one machine.")
            names = own.problem.unique()
            plots = [
                Plot(f"throughput {family}", charts.throughput(own[own.problem.isin(chunk)], styles))
                for chunk in np.array_split(np.array(names), 1 if len(names) <= 8 else 3)
            ]
            parts.append(Section(self.families[family].title, notes, figures=plots, legend=styles))
        text = "Flops executed over seconds taken: the median of finished runs, and their range."
        table = Table(
            "throughput", speeds.rename(columns={"algorithm": "rule"}), "GFLOP/s as a table", speeds, True
        )
        return Section("Throughput", [text, *self._cap_note()], [table] if parts else [], subsections=parts)

    def learned(self) -> Section:
        """Errors by component, components as images, and fitted curves."""
        errors, kept = statistics.component_errors(self.results), self.results.pictures
        parts = []
        for problem in self.problems:
            own = errors[errors.problem == problem]
            arrays = kept[kept.problem == problem] if len(kept) else kept
            if own.empty and arrays.empty:
                continue
            styles, notes = self.legend([problem])
            figures = []
            if len(own):
                caption = "Squared distance from the eigenvector: median and range of finished runs."
                figures.append((f"components {problem}", charts.components(own, styles), caption))
            figures += self._pictures(problem, arrays, styles) if len(arrays) else []
            if plots := _plots(figures):
                parts.append(Section(problem, notes, figures=plots, legend=styles, folded=self.is_long))
        runs, text = self.results.runs, []
        for family in self.families.values():
            for column, note in family.notes.items():
                if column in runs and len(rules := runs.algorithm[runs[column].eq(True)].unique()):
                    text.append(note.replace("{rules}", listed(rules, 30)))
        return Section("What was learned", text + self._cap_note(), subsections=parts)

    def _pictures(
        self, problem: str, arrays: pd.DataFrame, styles: charts.Styles
    ) -> list[tuple[str, Any, str]]:
        runs, figures = self.results.runs, []
        for picture in self.families[runs.family[runs.problem == problem].iloc[0]].pictures:
            own, references = (
                pictures.first_seeds(arrays, name, styles) for name in (picture.name, picture.reference)
            )
            if not (own and references):
                continue
            reference, caption = next(iter(references.values())), picture.caption
            if picture.kind == "images":
                caption += f" Up to {pictures.MAX_IMAGES} are shown. Red is positive, blue negative."
                figures.append(
                    (f"images {problem}", pictures.images(reference, own, picture.reference_label), caption)
                )
            else:
                figures.append((f"{picture.name} {problem}", pictures.fits(reference, own, styles), caption))
        return figures
