"""The sections of a report that hold figures."""

from typing import Any

import numpy as np
import pandas as pd

from harness import statistics
from harness.reports import charts, pictures, tables
from harness.reports.learning_curves import convergence, held_out
from harness.reports.overview import Overview
from harness.reports.section import Plot, Section, Table
from harness.reports.selection import FigureSelection, drawn_plots
from harness.reports.text import counted, listed
from harness.results import COSTS

MAX_SERIES = 4
"""The most series of sizes that are drawn."""


def gallery(overview: Overview) -> list[Section]:
    """Those that have something to show."""
    selection = FigureSelection(overview)
    sections = [draw(selection) for draw in (held_out, convergence, scaling, profiles, throughput, learned)]
    return [section for section in sections if section.subsections or section.tables]


def scaling(selection: FigureSelection) -> Section:
    """Cost against size, for each series of problems."""
    costs = statistics.scaling_costs(selection.results)
    if costs.empty:
        return Section("Scaling")
    series = list(costs.groupby(["series", "key"], sort=False))
    size_labels = {size.key: size.label for family in selection.families.values() for size in family.sizes}
    parts = []
    for (name, key), own in series[:MAX_SERIES]:
        styles, notes = selection.legend(selection.places.problem, own.algorithm.unique())
        timed = own[own.machine != ""].groupby("machine").seeds.sum()
        if len(timed) > 1:
            own = own[own.machine.isin(["", timed.idxmax()])]
            notes.append(f"What depends on time is drawn for {timed.idxmax()} alone.")
        labels = {cost: f"{cost} to target" for cost in COSTS}
        labels |= {pace: pace for pace in ("flops per sample", "seconds per sample")}
        plots = drawn_plots(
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
    if len(series) > MAX_SERIES:
        text.append(f"The first {MAX_SERIES} of {len(series):,} series are drawn.")
    exponents = tables.exponents(statistics.scaling_exponents(selection.results))
    return Section("Scaling", text, [exponents], subsections=parts)


def profiles(selection: FigureSelection) -> Section:
    """Performance profiles, for each family that has several rules."""
    parts = []
    for family, own in statistics.performance_ratios(selection.results).groupby("family", sort=False):
        styles, notes = selection.legend(own.problem.unique())
        figures = []
        for cost, ratios in own.groupby("measure", sort=False):
            if (rules := ratios.algorithm.nunique()) > 1:
                caption = counted(len(ratios) // rules, "instance")
                figures.append((f"profile {family} {cost}", charts.profile(ratios, styles, cost), caption))
        if plots := drawn_plots(figures):
            parts.append(Section(selection.families[family].title, notes, figures=plots, legend=styles))
    text = (
        "The share of instances on which a rule reaches the target within a factor of the cheapest "
        "rule's cost: higher is better. An instance is one problem with one seed that every rule ran. "
        "Factors closer to 1 than the checkpoints' spacing mean nothing."
    )
    return Section("Performance profiles", [text], subsections=parts)


def throughput(selection: FigureSelection) -> Section:
    """The rate of arithmetic that each rule achieved."""
    speeds, runs = statistics.throughput(selection.results), selection.results.runs
    parts = []
    for family, problems in runs[runs.problem.isin(selection.problems)].groupby("family", sort=False).problem:
        own = speeds[speeds.problem.isin(problems)]
        if own.empty:
            continue
        styles, notes = selection.legend(problems, own.algorithm)
        if own.machine.nunique() > 1:
            seeds = own.groupby(["problem", "machine"], sort=False).seeds.sum()
            own = own[
                pd.MultiIndex.from_frame(own[["problem", "machine"]]).isin(seeds.groupby("problem").idxmax())
            ]
            own = own.assign(problem=own.problem + " on " + own.machine)
            notes.append("Each problem is drawn for one machine.")
        names = own.problem.unique()
        plots = [
            Plot(f"throughput {family}", charts.throughput(own[own.problem.isin(chunk)], styles))
            for chunk in np.array_split(np.array(names), 1 if len(names) <= 8 else 3)
        ]
        parts.append(Section(selection.families[family].title, notes, figures=plots, legend=styles))
    text = "Flops executed over seconds taken: the median of finished runs, and their range."
    table = Table(
        "throughput", speeds.rename(columns={"algorithm": "rule"}), "GFLOP/s as a table", speeds, True
    )
    return Section("Throughput", [text, *selection.cap_note()], [table] if parts else [], subsections=parts)


def learned(selection: FigureSelection) -> Section:
    """Errors by component, components as images, and fitted curves."""
    errors, kept = statistics.component_errors(selection.results), selection.results.pictures
    parts = []
    for problem in selection.problems:
        own = errors[errors.problem == problem]
        arrays = kept[kept.problem == problem] if len(kept) else kept
        if own.empty and arrays.empty:
            continue
        styles, notes = selection.legend([problem])
        figures = []
        if len(own):
            caption = "Squared distance from the eigenvector: median and range of finished runs."
            figures.append((f"components {problem}", charts.components(own, styles), caption))
        figures += _pictures(selection, problem, arrays, styles) if len(arrays) else []
        if plots := drawn_plots(figures):
            parts.append(Section(problem, notes, figures=plots, legend=styles, folded=selection.is_long))
    runs, text = selection.results.runs, []
    for family in selection.families.values():
        for column, note in family.notes.items():
            # A plug-in's own column may be absent, or NaN in other families' runs.
            if column in runs and len(rules := runs.algorithm[runs[column].eq(True)].unique()):
                text.append(note.replace("{rules}", listed(rules, 30)))
    return Section("What was learned", text + selection.cap_note(), subsections=parts)


def _pictures(
    selection: FigureSelection, problem: str, arrays: pd.DataFrame, styles: charts.Styles
) -> list[tuple[str, Any, str]]:
    runs, figures = selection.results.runs, []
    for picture in selection.families[runs.family[runs.problem == problem].iloc[0]].pictures:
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
