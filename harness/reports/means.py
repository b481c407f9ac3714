"""Tables for papers: means with their standard deviations, and units."""

import math

import numpy as np
import pandas as pd

from harness.reports.overview import Overview
from harness.reports.section import Table
from harness.reports.text import DASH, UNITS, unit_for, words
from harness.results import COSTS, KEYS
from harness.statistics.attainment import costs_to_target, is_sound, time_limited
from harness.statistics.held_out import best_checkpoints
from harness.statistics.standing import RULE

_CAPTION = (
    "{}: mean ± standard deviation over seeds. Costs are of the runs that reached the target, and errors of "
    "those that finished. Rules are in order of name"
)


def mean_and_spread(mean: float, deviation: float) -> str:
    """As in `12.3 ± 0.4` or `(1.20 ± 0.31)e-5`: both to the mean's third significant figure."""
    if not math.isfinite(mean):
        return DASH
    power = int(f"{abs(mean) or 1:.2e}".split("e")[1])
    is_plain = -3 <= power < 6
    scale, places = (1.0, max(2 - power, 0)) if is_plain else (10.0**power, 2)
    text = " ± ".join(f"{each / scale:,.{places}f}" for each in (mean, deviation) if math.isfinite(each))
    return text if is_plain else f"({text})e{power}" if "±" in text else f"{text}e{power}"


def mean_tables(overview: Overview) -> list[Table]:
    """A table for each family, with a row per problem × rule."""
    results, runs = overview.results, overview.results.runs
    costs = costs_to_target(results)
    costs = costs.assign(
        value=costs.value.where(costs.reached & ~costs.problem.isin(overview.contests.own_measure))
    )
    spent = costs.pivot(index=KEYS, columns="measure", values="value").reindex(columns=COSTS)
    finals = runs.reindex(columns=list(dict.fromkeys(["error", *overview.finals]))).where(is_sound(runs))
    values = spent.join(finals.add_prefix("final ").set_index([runs[key] for key in KEYS]))
    tested = list(dict.fromkeys(name for each in overview.families.values() for name in each.test_errors))
    values = values.join(best_checkpoints(results).set_index(KEYS).reindex(columns=tested))
    # What depends on time has no mean over machines.
    machines, problems = runs.groupby("problem").machine.nunique(), values.index.get_level_values("problem")
    is_pooled = problems.isin(machines.index[machines > 1])
    values.loc[is_pooled, "seconds"] = np.nan
    values.loc[is_pooled & problems.isin(time_limited(runs))] = np.nan

    order = overview.board.rename(columns={"rule": "algorithm"})[[*RULE, "reached"]]
    order = order.iloc[np.lexsort([order.algorithm.to_numpy(str), order.problem.factorize()[0]])]
    groups, index = values.astype(float).groupby(RULE), pd.MultiIndex.from_frame(order[RULE])
    means, deviations = groups.mean().reindex(index), groups.std().reindex(index)
    shown = order.rename(columns={"algorithm": "rule"}).fillna(DASH)
    for name in values:
        heading = f"{name} to target" if name in COSTS else words(name) if name in tested else name
        cells = _cells(name, means[name], deviations[name])
        if name == "flops":
            cells = [
                f"≥ {text}" if key in overview.lower_bounds and text != DASH else text
                for key, text in zip(index, cells, strict=True)
            ]
        shown[heading.replace("seconds to", "time to")] = cells
    data = means.add_suffix(" mean").join(deviations.add_suffix(" sd")).reset_index()
    tables = []
    for name, family in overview.families.items():
        own = (order.problem.map(overview.problems.family) == name).to_numpy()
        frame = shown[own].loc[:, (shown[own] != DASH).any()]
        frame = frame.rename(columns={"final error": f"final {family.error_label}"})
        numbers = data[own].dropna(axis=1, how="all")
        tables.append(Table(f"means {name}", frame, _CAPTION.format(family.title), numbers, folded=True))
    return tables


def _cells(name: str, means: pd.Series, deviations: pd.Series) -> list[str]:
    """A problem's rules share one unit."""
    typical = means.groupby("problem", sort=False).transform("median")
    cells = []
    for mean, deviation, usual in zip(means, deviations, typical, strict=True):
        size, unit = (
            unit_for(usual, name) if name in UNITS else (0.01, "%") if name.endswith("_rate") else (1, "")
        )
        cells.append(
            f"{mean_and_spread(mean / size, deviation / size)} {unit}".strip()
            if math.isfinite(mean)
            else DASH
        )
    return cells
