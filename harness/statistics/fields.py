"""Between tables of outcomes and the arrays of a contest, with all that limits a measurement."""

import numpy as np
import pandas as pd

from harness.columns import LOOKS
from harness.statistics.contest import RISK, Field, gaps
from harness.statistics.inference import LEVEL
from harness.statistics.means import bracket

CLOCK = 0.1
"""Two equal rules' times may differ by this share on every seed, from where their code and data lie."""
DRIFT = 0.25
"""How far a machine's speed may drift from one command to the next, for all seeds alike."""
_SAME = 1e-9
"""Logarithms that differ by less than this differ only by rounding."""


@np.errstate(divide="ignore")
def field_of(outcomes: pd.DataFrame, entry: np.ndarray) -> Field:
    """A row for each `entry`, which numbers the outcomes' rules and contests from 0."""
    least, _, most = bracket(outcomes)
    slot = outcomes.groupby(["problem", "seed", "machine"], sort=False).ngroup()
    column = slot.groupby(outcomes.problem.to_numpy()).rank(method="dense").to_numpy(int) - 1
    values = np.full((entry.max(initial=-1) + 1, column.max(initial=0) + 1), np.nan)
    pooled = outcomes.groupby(["problem", "measure"]).machine.transform("nunique") > 1
    # Taking off each machine's own level changes no test, and keeps its speed out of the order.
    level = outcomes.assign(most=most).groupby(["problem", "measure", "machine"]).most.transform("mean")
    values[entry, column] = np.nan_to_num(most - level * pooled)  # if every run broke, none has a charge

    runs = outcomes[["reached", "busy", "timed", "lower_bound", "sweep"]].astype(float)
    runs = runs.assign(
        value=most,
        step=np.nan_to_num(most - least, posinf=np.inf),
        overhead=(outcomes.overhead / outcomes.value).fillna(0.0),
        ending=outcomes.ending.fillna(-1.0),
        on_clock=outcomes.machine != "",
        pooled=pooled,
        auto_seeds=outcomes.groupby("problem").auto_seeds.transform("any"),
    )
    groups = runs.groupby(entry)
    mean, ranges = groups.mean(), groups[["value", "ending"]].max() - groups[["value", "ending"]].min()

    # A cost is recorded at the end of a step between checkpoints, and may lie anywhere in it. Where the seeds
    # scatter over several steps, that averages out to half a step.
    step = mean.step.mask(np.isinf(groups.step.max()), np.inf)
    is_scattered = (ranges.value > 1.5 * step) & (groups.value.std() >= step / 2)  # over three checkpoints
    averaged = (step / 2).where(is_scattered, 0.0)
    clock = mean.timed * np.log1p(CLOCK) / 2
    under = step - averaged + clock - np.log1p(-mean.overhead.clip(upper=1))
    over = (clock - averaged).mask(mean.lower_bound > 0, np.inf)
    # Equal costs may only share a checkpoint, so a fixed rule's runs must also end alike.
    fixed = (ranges.value < _SAME) & (ranges.ending == 0) & (groups.size() > 1) & (mean.on_clock == 0)
    return Field(
        values=values,
        successes=groups.reached.sum().to_numpy(int),
        under=under.mask(mean.busy > 0).to_numpy(),
        over=over.mask(mean.busy > 0).to_numpy(),
        fixed=fixed.to_numpy(),
        pooled=mean.pooled.to_numpy(bool),
        command=mean.sweep.to_numpy(),
        drift=mean.timed.to_numpy() * np.log1p(DRIFT),
        looks=np.where(mean.auto_seeds, len(LOOKS), 1),
    )


@np.errstate(over="ignore")
def evidence(field: Field, first: np.ndarray, second: np.ndarray, unit: np.ndarray) -> pd.DataFrame:
    """A row for each pair of entries, in the columns that `winners` describes. `unit` is each pair's."""
    found, seeds = gaps(field, first, second), (~np.isnan(field.values)).sum(axis=1)
    low, high = found.interval(LEVEL / 2)
    low = np.where(found.p < RISK / 2, low, np.minimum(low, 0))  # it excludes equality only where a win would
    obstacles = {
        "busy": np.isnan(field.under[first] + field.under[second]),
        "broken": field.successes[first] + field.successes[second] == 0,
        "machines": field.pooled[first] & np.isnan(found.freedom),
        "seeds": np.isnan(found.freedom),
        "lower bound": np.isinf(field.over[first]),
        "checkpoints": np.isinf(field.under[second]),
    }
    obstacle = np.select([*obstacles.values()], [*obstacles], "")
    has_test = ~np.isnan(found.freedom) & ~obstacles["busy"]
    mean, is_ratio = np.where(obstacles["broken"], np.nan, found.mean), np.isnan(unit)
    low, high = np.where(has_test, np.where(is_ratio, np.exp([low, high]), unit * [low, high]), np.nan)
    return pd.DataFrame(
        {
            "seeds": seeds[first],
            "seeds_other": seeds[second],
            "reached": field.successes[first],
            "reached_other": field.successes[second],
            "ratio": np.where(is_ratio, np.exp(mean), np.nan),
            "difference": mean * unit,
            "low": low,
            "high": high,
            "p": np.where(has_test, np.minimum(2 * found.p, 1), np.nan),
            "exact": np.isinf(found.freedom),
            "sequential": field.looks[first] > 1,
            "obstacle": np.where(found.p < RISK / 2, "", obstacle),
        }
    )
