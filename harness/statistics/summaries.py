"""The numbers behind the figures."""

import numpy as np
import pandas as pd

from harness.results import COSTS, KEYS, Results
from harness.statistics.attainment import SOUND, costs_to_target, curve_rows, time_limited
from harness.statistics.finals import unknown_measure
from harness.statistics.means import TINY

POINTS = 80
_QUANTILES = {"low": 0.1, "median": 0.5, "high": 0.9}


def main_machine(runs: pd.DataFrame) -> str:
    """The machine that has most of these runs."""
    return str(runs.machine.mode().iloc[0])


def convergence(results: Results, measure: str = "error") -> pd.DataFrame:
    """A row per problem × rule × cost × point: what was `spent`, and the `median` error, `low` to `high`.

    `measure` names another column of `curves` to be shown in place of the error. `mean` is geometric,
    unless that column has values of zero or less.

    The band spans the middle 80% of the seeds, rounded outwards. A run that diverged or timed out counts
    as infinite after its last checkpoint, and one that finishes early keeps its final error. Runs that
    failed are left out. What depends on time is from the machine that has most of the problem's runs.
    """
    columns = ["problem", "algorithm", "measure", "spent", *_QUANTILES, "mean"]
    if results.curves.empty:
        return pd.DataFrame(columns=columns)
    start, stop = curve_rows(results)
    runs = results.runs.assign(start=start, stop=stop, sound=results.runs.status.isin(SOUND))
    runs = runs[runs.sound | runs.status.eq("diverged") | (runs.status.eq("timeout") & (stop > start))]
    machines = {problem: main_machine(own) for problem, own in runs.groupby("problem")}
    on_main = (runs.machine == runs.problem.map(machines)).to_numpy()
    spans, one_shot = runs[["start", "stop", "sound"]].to_numpy(int), runs.one_shot.to_numpy(bool)
    if measure not in results.curves:
        raise unknown_measure(measure, list(results.curves.columns.difference(KEYS)))
    error = results.curves[measure].to_numpy(float)
    is_logged = measure == "error" or not (error <= 0).any()
    error = np.log(np.maximum(error, TINY)) if is_logged else error
    spent = {cost: np.log(np.maximum(results.curves[cost].to_numpy(float), TINY)) for cost in COSTS}
    keys, bands, limited = [], [], time_limited(runs)
    for key, rows in runs.groupby(["problem", "algorithm"], sort=False).indices.items():
        for cost in COSTS:
            chosen = rows[on_main[rows]] if cost == "seconds" or key[0] in limited else rows
            band = _band(spent[cost], error, spans[chosen], one_shot[rows[0]], noisy=cost == "seconds")
            keys += [(*key, cost)] * len(band)
            bands.append(band)
    values = pd.DataFrame(np.concatenate([np.zeros((0, 5)), *bands]), columns=columns[3:])
    logged = columns[3:] if is_logged else ["spent"]
    values[logged] = np.exp(values[logged])
    return pd.concat([pd.DataFrame(keys, columns=columns[:3]), values], axis=1)


def _band(x: np.ndarray, y: np.ndarray, spans: np.ndarray, one_shot: bool, noisy: bool) -> np.ndarray:
    """Rows of x, and the quantiles and mean of y over runs, each of which is (first row, end row, sound)."""
    drawn = spans[spans[:, 1] > spans[:, 0]]
    if not len(drawn) or np.isnan(x[drawn[:, 0]]).any():
        return np.zeros((0, 5))
    firsts, lasts = np.sort(x[drawn[:, 0]]), np.sort(x[drawn[:, 1] - 1])
    first, last = firsts[len(firsts) // 2], lasts[len(lasts) // 2 if noisy else -1]
    grid = np.array([first]) if one_shot or last <= first else np.linspace(first, last, POINTS)
    errors = np.full((len(spans), len(grid)), np.inf)
    for row, (start, stop, sound) in enumerate(drawn):
        before = y[start] if one_shot else np.inf
        errors[row] = np.interp(grid, x[start:stop], y[start:stop], before, None if sound else np.inf)
    errors.sort(axis=0)
    low, top = int(_QUANTILES["low"] * (len(spans) - 1)), len(spans) - 1
    median = (errors[top // 2] + errors[-1 - top // 2]) / 2
    return np.column_stack([grid, errors[low], median, errors[top - low], errors.mean(axis=0)])


def performance_ratios(results: Results) -> pd.DataFrame:
    """A row per cost × run: what it `spent`, and its `ratio` to the cheapest on that problem and seed.

    Both are infinite for a miss. Only instances that all the rules of a `family` ran are kept: on one
    machine, if time matters.
    """
    costs = costs_to_target(results).merge(results.runs[["problem", "family"]].drop_duplicates("problem"))
    costs["spent"] = costs.value.where(costs.reached, np.inf)
    instances = costs.groupby(["problem", "measure", "seed", "machine"]).spent
    best = instances.transform("min")
    costs["ratio"] = (costs.spent / best).mask(costs.spent == best, 1.0).where(costs.reached, np.inf)
    whole = instances.transform("size") == costs.groupby(["family", "measure"]).algorithm.transform("nunique")
    return costs.loc[whole, ["family", "measure", *KEYS, "spent", "ratio"]].reset_index(drop=True)


def _spread(values: pd.Series, by: list[pd.Series]) -> pd.DataFrame:
    groups = values.groupby(by, sort=False)
    return groups.agg(seeds="size", low="min", median="median", high="max").reset_index()


def throughput(results: Results) -> pd.DataFrame:
    """A row per problem × rule × machine: the `median` GFLOP/s of finished runs, and their range."""
    runs = results.runs
    runs = runs[runs.status.isin(SOUND) & (runs.flops > 0) & (runs.seconds > 0)]
    return _spread(runs.flops / runs.seconds / 1e9, [runs.problem, runs.algorithm, runs.machine])


def component_errors(results: Results, error: str = "weight_error") -> pd.DataFrame:
    """A row per problem × rule × component: the `median` of this error over finished runs, and its range."""
    table = results.components
    if table.empty:
        table = pd.DataFrame(columns=["problem", "algorithm", "component", error])
    if error not in table:
        raise ValueError(
            f"`components` has no column '{error}'. Choose from: {', '.join(table.columns[3:])}."
        )
    return _spread(table[error].astype(float), [table.problem, table.algorithm, table.component])
