"""The part of a report that shows how tuning went."""

import numpy as np
import pandas as pd

from algorithms.parameters import format_value
from harness.reports.axes import new_axes
from harness.reports.labels import rule_labels
from harness.reports.section import Plot, Section, Table
from harness.reports.style import add_legend, house_style, literal, rule_styles
from harness.sweeps.tuning import Tuning

MAX_PLOTTED = 12
"""Problems in one figure."""


def section(tuning: Tuning) -> Section:
    """The winners, every trial, and each rule's sensitivity to each parameter searched."""
    trials, cost = tuning.trials, tuning.cost
    labels, by = rule_labels(tuning.results), tuning.results.by
    heights = {"value": f"final {by}"} if "value" in trials else {"expected": f"expected {cost}"}
    seeds = tuning.results.runs.seed.nunique()
    method = (
        f"Each rule had up to {tuning.winners.trials.max()} trials, the first being the rule as given, and "
        f"fewer only if its search space has fewer points. Each trial ran on {seeds} seeds that are used "
        "nowhere else in this report. The winner "
        f"{'finished' if 'value' in trials else 'reached the targets'} most often, and then had the best "
        f"mean rank over the problems by {', '.join(heights.values())}."
    )
    error = "median final error" if by == "error" else "final error"
    shown = trials[["algorithm", "problem", "rank", "success", *heights, "error"]]
    shown, winners = shown.rename(columns={"algorithm": "trial", **heights, "error": error}), tuning.winners
    best, tried = winners.best.map(labels), shown.trial.map(labels)
    tables = [
        Table("tuning", winners.assign(best=best), "The winners", winners.assign(label=best)),
        Table("trials", shown.assign(trial=tried), "Every trial", shown.assign(label=tried), folded=True),
    ]
    to_target = {"expected": f"expected {cost} to target", "error": "median final error"}
    drawn = heights if "value" in trials else to_target
    plots = []
    with house_style():
        for number, winner in enumerate(tuning.winners.to_dict("records"), 1):
            own = trials[trials.rule == winner["rule"]]
            for name in own["values"].iloc[0] if winner["trials"] > 1 else ():
                plots += _plots(own, name, winner, drawn, f"sensitivity-{number}-{name}")
    return Section("Tuning", [method], tables, plots)


def _plots(trials: pd.DataFrame, name: str, winner: dict, drawn: dict[str, str], file: str) -> list[Plot]:
    values = [each[name] for each in trials["values"]]
    is_numeric = all(value is None or (type(value) in (int, float) and value > 0) for value in values)
    trials = trials.assign(x=np.array(values, float) if is_numeric else list(map(format_value, values)))
    styles = rule_styles(trials.problem.unique()[:MAX_PLOTTED])
    trials = trials[trials.problem.isin(styles)].sort_values("x")
    is_alone = len(trials["values"].iloc[0]) == 1
    plots = []
    for column, label in drawn.items():
        heights = trials[column].where(np.isfinite(trials[column]))
        is_logged = column != "value" or not (heights <= 0).any()
        heights = heights.clip(lower=1e-32) if is_logged else heights
        if heights[trials.x.notna()].isna().all():
            continue
        figure, axes = new_axes(name, label, ("x" if is_numeric else "") + ("y" if is_logged else ""))
        for problem, style in styles.items():
            own = trials[trials.problem == problem].assign(y=heights)
            swept, missed = own[own.x.notna()], own.x[own.x.notna() & own.y.isna()]
            axes.plot(swept.x, swept.y, **{**style, **({} if is_alone and is_numeric else {"linestyle": ""})})
            top = {"transform": axes.get_xaxis_transform(), "clip_on": False, "color": style["color"]}
            axes.plot(missed, np.ones(len(missed)), "x", **top)
            for height in own.y[own.x.isna()].dropna():
                axes.axhline(height, color=style["color"], linewidth=0.7)
        for best in trials.x[trials.algorithm == winner["best"]].dropna().iloc[:1]:
            axes.axvline(best, color="#999999", linewidth=4, alpha=0.4, zorder=0)
        axes.set_title(literal(winner["rule"]), pad=10)
        add_legend(figure, styles)
        missing = "never reached the target" if column == "expected" else "mostly diverged or failed"
        caption = f"{winner['rule']}: {label} against {name}. The grey band is the winner; a cross {missing}."
        if trials.x.isna().any():
            caption += " A thin level line is the default."
        plots.append(Plot(f"{file}-{column}", figure, caption))
    return plots
