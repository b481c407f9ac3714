"""The one figure that stands for a rule's outcomes: it orders tables, is shown, and is tested."""

import numpy as np
import pandas as pd

from harness.statistics.inference import success_interval
from harness.statistics.pairs import TINY, bracket

RELIABLE = 0.75
"""A rule has a finite figure only if it succeeds at least this often, as a share of the most reliable."""
_SAME = 1e-9
"""Values that differ by less than this share differ only by rounding."""
_BACKFITTING_ROUNDS = 30


def expected_of(outcomes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """For each group of outcomes, of which `algorithm` is one key, the success rate and the `expected` value.

    That is the geometric mean, or the plain mean of outcomes that have a `unit`. `mean` is the same on the
    scale of `bracket`, and stays finite however seldom the rule succeeds.
    """
    scaled = outcomes[[*by, "reached", "unit"]].assign(scaled=bracket(outcomes)[2])
    found = scaled.groupby(by, sort=False).agg(
        seeds=("reached", "size"),
        reached=("reached", "sum"),
        mean=("scaled", "mean"),
        spread=("scaled", "std"),
        unit=("unit", "first"),
    )
    found = found.astype({"reached": int}).reset_index()
    found["success"] = found.reached / found.seeds
    found["success_low"], found["success_high"] = success_interval(found.reached, found.seeds)
    best = found.groupby([key for key in by if key != "algorithm"]).success.transform("max")
    is_ranked = (found.reached > 0) & (found.success >= RELIABLE * best - _SAME)
    unit = found.pop("unit")
    with np.errstate(over="ignore"):
        value, spread = (np.exp(found[x]).where(unit.isna(), found[x] * unit) for x in ("mean", "spread"))
    # Through a logarithm and back, a count such as 1,797 would come out a hair off.
    value = np.array([float(f"{each:.13g}") if abs(each) > 10 * TINY else 0.0 for each in value], float)
    return found.assign(expected=np.where(is_ranked, value, np.inf), spread=spread.where(is_ranked))


def is_deterministic(outcomes: pd.DataFrame, entry: np.ndarray) -> np.ndarray:
    """For each entry, whether it has several seeds and they changed nothing.

    Equal costs may only share a checkpoint, so the runs must have the same `ending` too.
    """
    groups = outcomes[["value", "reached", "ending"]].astype(float).fillna(-1.0).groupby(entry)
    least, most = groups.min(), groups.max()
    is_same = np.isclose(least.pop("value"), most.pop("value"), rtol=_SAME, atol=0) & least.eq(most).all(
        axis=1
    )
    return (is_same & (groups.size() > 1)).to_numpy()


def on_one_machine(outcomes: pd.DataFrame) -> pd.DataFrame:
    """The outcomes, with times that are `pooled` over machines freed of each one's speed, by backfitting."""
    pooled = outcomes[outcomes.timed & outcomes.pooled & (outcomes.value > 0)]
    if pooled.empty:
        return outcomes
    rule, machine = (pooled.groupby(["problem", key]).ngroup().to_numpy() for key in ("algorithm", "machine"))
    logs, effect = bracket(pooled)[1], np.zeros(rule.max() + 1)
    for _ in range(_BACKFITTING_ROUNDS):
        level = np.bincount(machine, logs - effect[rule]) / np.bincount(machine)
        effect = np.bincount(rule, logs - level[machine]) / np.bincount(rule)
    outcomes, times = outcomes.copy(), ["value", "lower", "overhead"]
    outcomes.loc[pooled.index, times] = pooled[times].div(np.exp(level[machine]), axis=0)
    return outcomes
