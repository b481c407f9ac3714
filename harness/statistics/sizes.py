"""How cost grows with the size of a problem."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import special

from harness import specs
from harness.results import Results
from harness.statistics.attainment import SOUND, costs_to_target, families_of, outcomes
from harness.statistics.inference import LEAST_SPREAD, LEVEL
from harness.statistics.means import bracket, expected_of

LINE = ["series", "key", "algorithm", "measure", "machine"]


def size_series(results: Results) -> pd.DataFrame:
    """A row per problem in each `series` of problems that differ in one size `key` alone."""
    runs, families, rows = results.runs, families_of(results), []
    for run in runs.drop_duplicates("problem").to_dict("records"):
        try:
            name, values = specs.parse(run["problem"])
        except ValueError:  # the name of a user's file need not be a spec
            continue
        for size in families[run["family"]].sizes:
            key, column, value = size.key, size.column, values.get(size.key)
            # Sizes of different lengths, such as those of layers, are different series.
            free = f"({','.join('*' * len(value))})" if isinstance(value, tuple) and len(value) > 1 else "*"
            shown = {other: str(setting).replace(" ", "") for other, setting in values.items()} | {key: free}
            series = f"{name}[{','.join(f'{other}={shown[other]}' for other in sorted(shown))}]"
            if run.get(column, np.nan) > 0:
                rows.append((series, key, run["problem"], float(run[column]), key in values))
    found = pd.DataFrame(rows, columns=["series", "key", "problem", "size", "named"])
    groups = found.groupby("series")
    varies = (groups["size"].transform("nunique") > 1) & groups.named.transform("any").astype(bool)
    return found[varies].drop(columns="named").astype({"problem": runs.problem.dtype})


def paces(runs: pd.DataFrame) -> pd.DataFrame:
    """Outcomes for flops and seconds per sample, from the runs that finished."""
    runs = runs[runs.status.isin(SOUND) & (runs.samples > 0)]
    frames = []
    for cost in ("flops", "seconds"):
        pace = runs[cost] / runs.samples
        frames.append(outcomes(runs, f"{cost} per sample", True, pace)[pace > 0])
    return pd.concat(frames, ignore_index=True)


def _sized(results: Results) -> pd.DataFrame:
    series = size_series(results)
    runs = results.runs[results.runs.problem.isin(series.problem)]
    return series.merge(pd.concat([costs_to_target(dataclasses.replace(results, runs=runs)), paces(runs)]))


def scaling_costs(results: Results) -> pd.DataFrame:
    """A row per series × rule × measure × `size`: the `expected` cost to target, or mean cost per sample."""
    return expected_of(_sized(results), [*LINE, "size"]).drop(columns="mean")


def scaling_exponents(results: Results) -> pd.DataFrame:
    """A row per series × rule × measure: the `exponent` of cost ∝ size^exponent, from `low` to `high`.

    Each seed that was run at all of a rule's sizes gives one least-squares slope, and seconds must come from
    one machine. A cost to target has no exponent if any run `missed`, since the budget would flatten it.
    """
    sized = _sized(results)
    lines = sized.groupby(LINE, sort=False)
    found = lines.agg(sizes=("size", "nunique"), smallest=("size", "min"), largest=("size", "max"))
    found["missed"] = lines.size() - lines.reached.sum()
    sized["x"] = np.log(sized["size"].astype(float))
    sizes = lines["size"].transform("nunique")
    whole = sized.groupby([*LINE, "seed"])["size"].transform("nunique") == sizes
    sized = sized[whole & (sizes > 1) & lines.reached.transform("all").astype(bool)]

    seeds = [sized[column] for column in [*LINE, "seed"]]
    centred = sized.x - sized.x.groupby(seeds).transform("mean")
    weight = (centred / (centred**2).groupby(seeds).transform("sum")).to_numpy()
    _, middle, most = bracket(sized)
    # Where every seed meets the target between the same checkpoints, rounding does not average out.
    terms = sized[[*LINE, "seed"]].assign(slope=weight * most, rounding=np.abs(weight) * (most - middle))
    slopes = terms.groupby([*LINE, "seed"], sort=False).sum().groupby(LINE, sort=False)
    found["seeds"], found["exponent"] = slopes.size().reindex(found.index, fill_value=0), slopes.slope.mean()
    error = np.maximum(slopes.slope.std(), LEAST_SPREAD) / np.sqrt(slopes.size())
    reach = np.maximum(special.stdtrit(slopes.size() - 1, 1 - LEVEL / 2) * error, slopes.rounding.mean())
    found["low"], found["high"] = found.exponent - reach, found.exponent + reach
    return found[found.sizes > 1].reset_index()
