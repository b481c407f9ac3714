"""Whether one rule beats another, equals it, or needs more seeds to tell."""

import numpy as np
import pandas as pd
from scipy import special

from harness.columns import LOOKS
from harness.statistics.inference import LEAST_SPREAD
from harness.statistics.pairs import in_own_units, tested

WIN_LEVEL = 0.04
"""The p-value that a win needs. Two equal leaders give a false one just this often, so it is under 5%."""
EQUAL = 0.1
"""Two rules are equal if their ratio is shown to lie within this of 1."""
TIME_MARGIN = 0.1
"""A rule must measure this much faster to win on seconds: a clock has biases that no seeds remove."""
DRIFT = 0.25
"""How far a machine's speed may drift from one command to the next, for all seeds alike."""
COLUMNS = [
    *("seeds", "seeds_other", "reached", "reached_other", "ratio", "difference", "low", "high"),
    *("p", "by_success", "favours", "exact", "sequential", "seeds_needed", "obstacle"),
]


def decided(pairs: pd.DataFrame) -> pd.DataFrame:
    """`differences` between a rule and one ranked below it, with whether it `beats` or `equals` that.

    Each pair also says if it is `timed`, `exact` or `sequential`; if its times come from `machines` that the
    two do not share; if the budget is `time_limited`; if the first's cost is only `bounded` below; and if the
    second is `unranked`, having succeeded too seldom for a figure.
    """
    drift = np.log1p(DRIFT) * (pairs.timed & pairs.apart)
    with np.errstate(divide="ignore"):
        overhead = -np.log1p(-pairs.overhead_other.clip(upper=1))
    margin = np.where(pairs.timed, overhead + drift, LEAST_SPREAD * pairs.exact)
    is_within_clock_bias = pairs.timed & (pairs.middle <= np.log1p(TIME_MARGIN))
    pairs = pairs.assign(least=pairs.least.mask(is_within_clock_bias, pairs.least.clip(upper=0)))
    pairs = pairs.assign(
        least=pairs.least.mask(pairs.bounded, -np.inf), most=pairs.most.mask(pairs.unranked, np.inf)
    )
    pairs.loc[pairs.machines, ["recorded", "least", "middle", "most"]] = np.nan
    found = tested(pairs, margin, WIN_LEVEL, np.where(pairs.sequential, len(LOOKS), 1), pairs.exact)
    # Under a budget in seconds, even the successes depend on the machine.
    found["significant"] &= ~(found.machines & found.time_limited)
    found["beats"] = found.significant & (found.favours > 0)
    # The interval excludes equality just where the verdict does.
    low = found.low - drift
    found["low"] = low.where(found.beats, np.minimum(low, 0)).mask(found.beats & (low <= 0))
    found["high"] += drift
    within = np.where(found.unit.isna(), np.log1p(EQUAL), EQUAL)
    is_trade_off = found.significant & (found.favours < 0) & found.by_success
    found["equals"] = (found.low > -within) & (found.high < within) & ~is_trade_off & (found.reached > 0)

    may_win = (found.least > margin) & ~is_trade_off
    may_equal = (found.least - drift > -within) & (found.most + drift < within) & ~is_trade_off
    # While the seeds leave more doubt than the checkpoints and the clock do, more of them may yet help.
    is_underpowered = found.reach > np.maximum((found.most - found.least) / 2, margin)
    gap = np.fmax(
        (found.middle - margin).where(may_win | is_underpowered),
        (within - drift - found.middle.abs()).where(may_equal | is_underpowered),
    )
    gap = gap.mask(is_underpowered & ~(gap > 0), within)
    needed = np.fmin(_seeds_for_gap(found, gap), _seeds_for_success(found))
    needed = np.maximum(np.ceil(needed), found.effective_seeds + 1)
    needed = needed.mask(found.standard_error.isna() & ~found.machines, LOOKS[0])
    is_broken = found.reached == 0
    is_incomparable = found.busy | (found.machines & found.time_limited)
    needed = needed.mask(found.exact | is_trade_off | is_broken | is_incomparable).fillna(np.inf)
    found["seeds_needed"] = needed.mask(found.beats | found["equals"])
    obstacles = {
        "busy": found.busy,
        "broken": is_broken,
        "machines": found.machines,
        "reliability": is_trade_off,
        "lower bound": found.bounded,
        "drift": drift > 0,
        "clock": found.timed & (is_within_clock_bias | (found.middle <= margin)),
        "checkpoints": found.seeds > 0,
    }
    obstacle = np.select([each.to_numpy(bool) for each in obstacles.values()], list(obstacles), "")
    found["obstacle"] = np.where(found.seeds_needed == np.inf, obstacle, "")
    found["recorded"] = found.recorded.mask(found.unranked, np.inf)
    return in_own_units(found)


def _seeds_for_gap(found: pd.DataFrame, gap: pd.Series) -> pd.Series:
    """The seeds at which the interval would reach less far than that, if the spread stayed as it is."""
    seeds, z = found.effective_seeds, special.ndtri(1 - found.level / 2)
    return seeds * (z * found.standard_error / gap.where(gap > 0)) ** 2 + z**2 / 2  # Guenther's term for t


def _seeds_for_success(found: pd.DataFrame) -> pd.Series:
    """The seeds at which the first's lead in success would be clear, if both rates stayed as they are."""
    own, other = found.reached / found.seeds, found.reached_other / found.seeds_other
    rate, lead = (own + other) / 2, (own - other).where(own > other)
    return 2 * rate * (1 - rate) * (special.ndtri(1 - found.level / 2) / lead) ** 2
