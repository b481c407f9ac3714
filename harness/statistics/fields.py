"""Between tables of outcomes and the arrays of a contest, with all that limits a measurement."""

from typing import Any

import numpy as np
import pandas as pd

from harness.columns import LOOKS
from harness.statistics.contest import RISK, Field, gaps
from harness.statistics.grouping import extreme, groups, moments, within
from harness.statistics.inference import LEVEL
from harness.statistics.means import bracket

CLOCK = 0.1
"""Two equal rules' times may differ by this share on every seed, from where their code and data lie."""
DRIFT = 0.25
"""How far a machine's speed may drift from one command to the next, for all seeds alike."""
_SAME = 1e-9
"""Logarithms that differ by less than this differ only by rounding."""


@np.errstate(all="ignore")
def field_of(outcomes: pd.DataFrame, entry: np.ndarray) -> Field:
    """A row for each `entry`, which numbers the outcomes' rules and contests from 0."""
    least, _, most = bracket(outcomes)
    problem, machine = groups(outcomes.problem), groups(outcomes.machine)
    contest, slot = groups(problem, outcomes.measure), groups(problem, outcomes.seed, machine)
    column = pd.Series(slot).groupby(problem).rank(method="dense").to_numpy(int) - 1
    values = np.full((entry.max(initial=-1) + 1, column.max(initial=0) + 1), np.nan)
    pooled = within(np.fmin, contest, machine) < within(np.fmax, contest, machine)
    # Taking off each machine's own level changes no test, and keeps its speed out of the order.
    level = moments(place := groups(contest, machine), most)[0][place]
    values[entry, column] = np.nan_to_num(most - level * pooled)  # if every run broke, none has a charge

    def mean(each: Any) -> np.ndarray:
        return moments(entry, each)[0]

    def width(each: Any) -> np.ndarray:
        return extreme(np.fmax, entry, each) - extreme(np.fmin, entry, each)

    # A cost is recorded at the end of a step between checkpoints, and may lie anywhere in it. Where the seeds
    # scatter over several steps, that averages out to half a step.
    step, timed = mean(np.nan_to_num(most - least, posinf=np.inf)), mean(outcomes.timed)
    is_scattered = (width(most) > 1.5 * step) & (
        moments(entry, most)[1] >= step / 2
    )  # over three checkpoints
    averaged, clock = np.where(is_scattered, step / 2, 0.0), timed * np.log1p(CLOCK) / 2
    overhead = mean((outcomes.overhead / outcomes.value).fillna(0.0))
    under = step - averaged + clock - np.log1p(-np.minimum(overhead, 1))
    over = np.where(mean(outcomes.lower_bound) > 0, np.inf, clock - averaged)
    under, over = np.where(mean(outcomes.busy) > 0, np.nan, [under, over])
    # Equal costs may only share a checkpoint, so a fixed rule's runs must also end alike.
    is_alike = (width(most) < _SAME) & (width(outcomes.ending.fillna(-1.0)) == 0)
    return Field(
        values=values,
        successes=np.bincount(entry, outcomes.reached.to_numpy(float)).astype(int),
        under=under,
        over=over,
        fixed=is_alike & (np.bincount(entry) > 1) & (mean(outcomes.machine != "") == 0),
        pooled=mean(pooled) > 0,
        command=mean(outcomes.sweep),
        drift=timed * np.log1p(DRIFT),
        looks=np.where(mean(within(np.fmax, problem, outcomes.auto_seeds)), len(LOOKS), 1),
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
