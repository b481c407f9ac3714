"""Result tables whose truth is known, for the tests of statistics and reports."""

import numpy as np
import pandas as pd

from harness.reaching import with_costs_to_target
from harness.results import COSTS, KEYS, Results

BUDGET = 100_000
TARGET = 1e-3


def run(algorithm, cost, seed=0, problem="digits", **changes):
    """A run whose error falls as 1/samples and meets the target at exactly `cost` samples."""
    return {"algorithm": algorithm, "problem": problem, "seed": seed, "cost": cost, **changes}


def seeds(algorithm, costs, **changes):
    return [run(algorithm, cost, seed, **changes) for seed, cost in enumerate(costs)]


def noisy(algorithm, cost, count=5, spread=0.1, **changes):
    generator = np.random.default_rng([*algorithm.encode(), *changes.get("problem", "").encode()])
    return seeds(algorithm, cost * generator.lognormal(0, spread, count), **changes)


DEFAULTS = {
    "status": "",
    "message": "",
    "family": "pca",
    "target": TARGET,
    "budget": BUDGET,
    "epochs": 100,
    "n": 64,
    "rows": 1000,
    "components": 3,
    "hidden": np.nan,
    "ritz": False,
    "one_shot": False,
    "sweep": 1,
    "machine": "here",
    "checkpoints": 100,
    "flops_each": 1000.0,
    "seconds_each": 1e-6,
    "ends": np.nan,
    "floor": 0.0,
}


def simulate(rows, jobs=1, **fields):
    """Results from runs, given as dicts or a frame. A run stops or diverges at `ends` samples."""
    runs = pd.DataFrame(rows)
    for column, default in DEFAULTS.items():
        runs[column] = runs[column].fillna(default).astype(type(default)) if column in runs else default
    broken = runs.status.isin(["failed", "timeout"])
    runs["ends"] = runs.ends.fillna(runs.budget.where(runs.status != "diverged", runs.budget / 50))

    counts = np.where(runs.one_shot, 1, runs.checkpoints) * ~broken.to_numpy()
    curves = runs.loc[runs.index.repeat(counts), [*KEYS, "cost", *list(DEFAULTS)[3:]]]
    left = curves.groupby(level=0).cumcount(ascending=False) / (curves.checkpoints - 1).clip(lower=1)
    curves["samples"] = (curves.budget * 1e-3**left).round().where(~curves.one_shot, curves.cost)
    curves["flops"] = curves.samples * curves.flops_each.where(curves.flops_each > 0)
    curves["seconds"] = curves.samples * curves.seconds_each
    curves["error"] = (TARGET * (curves.cost / curves.samples)).clip(lower=curves.floor)
    curves = curves[curves.samples <= curves.ends]

    runs[[*COSTS, "error"]] = curves[[*COSTS, "error"]].groupby(level=0).last()
    runs["error"] = runs.error.where(runs.status == "")
    runs["status"] = runs.status.where(runs.status != "", "unconverged")
    runs = with_costs_to_target(Results(runs, curves.reset_index(drop=True))).runs

    sound = runs[runs.error.notna() & (runs.family == "pca")]
    components = sound.loc[sound.index.repeat(sound.components), [*KEYS, "error"]]
    components["component"] = components.groupby(level=0).cumcount() + 1
    components["weight_error"] = components.pop("error") * components.component
    components["eigenvalue_error"] = components.weight_error / 10
    origin = pd.DataFrame({"sweep": 1, "machine": runs.machine.unique(), "jobs": jobs})
    origin = origin.assign(processor="abacus", commit="", command="learnbench run quick --seeds 5")
    curves = curves[[*KEYS, *COSTS, "error"]].reset_index(drop=True)
    return Results(runs, curves, components.reset_index(drop=True), origin=origin, **fields)


def measured(name="miss", /, **values):
    """Results in which each rule's seeds end with those values of a measure. Later rules cost less."""
    rows = [
        run(rule, 1e4 / 3**place, seed, **{name: value})
        for place, (rule, own) in enumerate(values.items())
        for seed, value in enumerate(own)
    ]
    results = simulate(rows)
    results.curves[name] = results.curves.merge(results.runs[[*KEYS, name]], how="left")[name]
    return results
