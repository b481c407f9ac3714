"""The sections that show each problem's ranking beside its learning curves."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from harness import statistics
from harness.columns import MOST_EPOCHS
from harness.reports import charts, stream_charts, tables
from harness.reports.section import Section, Table
from harness.reports.selection import MAX_RULES, FigureSelection, drawn_plots
from harness.reports.text import number, words
from harness.results import COSTS
from harness.statistics.attainment import curve_rows, rounding_floors
from harness.statistics.summaries import main_machine

MAX_DIVERGED = 5
"""The most diverged runs of a rule that are drawn."""
_LEAST_LOG_RANGE = 3
"""A measure that varies by less than this factor reads better on a linear axis."""


def held_out(selection: FigureSelection) -> Section:
    """For each problem with test rows, its ranking by held-out error, and that error's curves."""
    parts, cost = [], selection.overview.cost
    for problem in selection.problems:
        if not (view := selection.overview.held_out_on(problem)):
            continue
        rules, measure = view.rules[view.rules.problem == problem][:MAX_RULES], view.measure(problem)
        runs = selection.results.runs.merge(view.runs.merge(rules[tables.RULE]))
        bands = statistics.convergence(dataclasses.replace(selection.results, runs=runs), measure)
        styles = {rule: selection.styles[rule] for rule in rules.algorithm}
        figure = charts.held_out(bands[bands.measure == cost], rules, styles, (cost, words(measure)))
        table = Table(f"held out {problem}", view.board_of(problem))
        plots = drawn_plots([(f"held out {problem}", figure, "")])
        parts.append(
            Section(problem, [view.reading(problem)], [table], plots, legend=styles, folded=selection.is_long)
        )
    text = (
        "Lines are the test error along the way, and one that turns upwards is overfitting. A ring is "
        "the table's value, which decides. Both are geometric means over seeds."
    )
    return Section("Held-out error", [text, *selection.cap_note()], subsections=parts)


def convergence(selection: FigureSelection) -> Section:
    """For each problem, its ranking and its curves against each cost."""
    drawn = selection.places[
        selection.places.problem.isin(selection.problems) & (selection.places.place < MAX_RULES)
    ]
    runs = selection.results.runs.merge(drawn.rename(columns={"rule": "algorithm"})[tables.RULE])
    chosen = dataclasses.replace(selection.results, runs=runs)
    bands = statistics.convergence(chosen)
    others = {
        by: charts.through_means(statistics.convergence(chosen, by))
        for by in selection.overview.finals
        if by != "error" and by in chosen.curves
    }
    start, stop = curve_rows(chosen)
    parts = []
    for problem, own in runs.assign(start=start, stop=stop).groupby("problem", sort=False):
        other = others.get(selection.overview.final_measures.get(problem, ""), bands[:0])
        parts.append(
            _problem(
                selection, problem, own, bands[bands.problem == problem], other[other.problem == problem]
            )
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
    return Section("Convergence", text + selection.cap_note(), subsections=parts)


def _problem(
    selection: FigureSelection, problem: str, runs: pd.DataFrame, bands: pd.DataFrame, other: pd.DataFrame
) -> Section:
    first = runs.iloc[0]
    error = selection.families[first.family].error_label
    styles, notes = selection.legend([problem])
    budgets = [f"{number(first.epochs, 6)} epochs, {number(first.budget)} samples"]
    if is_time_limited := pd.notna(first.budget_seconds):
        in_seconds = f"{number(first.budget_seconds)} s of learning"
        budgets = [in_seconds, *budgets] if first.epochs < MOST_EPOCHS else [in_seconds]
    text = f"Target: {selection.overview.target_of(problem)}. Budget: {', or '.join(budgets)}."
    notes.insert(0, selection.overview.reading(problem))
    curved = runs[runs.stop > runs.start]
    machine = main_machine(curved if len(curved) else runs)
    if runs.machine.nunique() > 1:
        what = "Curves" if is_time_limited else "Seconds"
        notes.append(f"{what} are drawn for {machine} alone, and tabled by machine under Statistics.")
    is_cut = runs.status.eq("diverged") | (runs.status.eq("timeout") & (runs.stop > runs.start))
    cut = runs.loc[is_cut, ["algorithm", "machine", "start", "stop", *COSTS]]
    marked = list(cut.groupby("algorithm").head(MAX_DIVERGED).itertuples())
    figures: list[tuple[str, Any, str]] = []
    legend, curves = dict(styles), selection.results.curves[selection.results.curves.problem == problem]
    board = selection.overview.board[selection.overview.board.problem == problem]
    rounding = rounding_floors(runs).iloc[0]
    for cost in COSTS:
        ends = [
            _until_divergence(selection, run, cost)
            for run in marked
            if cost != "seconds" or run.machine == machine
        ]
        figure = charts.convergence(
            bands[bands.measure == cost], ends, styles, (cost, error), first.target, rounding
        )
        label = selection.families[first.family].reference_label
        if figure and cost == "samples" and stream_charts.add_reference(figure, curves, label):
            legend[label] = stream_charts.REFERENCE_STYLE
        if figure and problem not in selection.overview.contests.own_measure:
            charts.mark_ranking(figure, board, cost, first.target, bands[bands.measure == cost], styles)
        figures.append((f"convergence {problem} {cost}", figure, ""))
    by = selection.overview.final_measures.get(problem, "")
    if by != selection.families[first.family].error and len(
        known := other[np.isfinite(other["median"].astype(float))]
    ):
        is_narrow = known["median"].max() < _LEAST_LOG_RANGE * known["median"].min()
        floor = None if (other.low <= 0).any() or is_narrow else 0.0
        figures[:0] = [
            (
                f"{by} {problem} {cost}",
                charts.convergence(own, [], styles, (str(cost), by), floor=floor),
                "",
            )
            for cost, own in other.groupby("measure", sort=False)
        ]
    if runs.truth_moves.any():
        figures.insert(0, (f"stream {problem}", stream_charts.along_the_stream(curves, styles, error), ""))
    table = Table(
        f"ranking {problem}",
        selection.overview.board_of(problem),
        data=board.drop(columns="problem").dropna(axis=1, how="all"),
    )
    text = " ".join([text, *notes])
    return Section(problem, [text], [table], drawn_plots(figures), legend=legend, folded=selection.is_long)


def _until_divergence(selection: FigureSelection, run: Any, cost: str) -> tuple[str, Any, Any]:
    if run.start == run.stop:
        return run.algorithm, [getattr(run, cost)], [np.nan]
    curve = selection.results.curves.iloc[run.start : run.stop]
    return run.algorithm, curve[cost], curve.error
