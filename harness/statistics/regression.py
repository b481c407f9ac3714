"""What changed between two sets of results for the same rules and problems."""

import dataclasses

import numpy as np
import pandas as pd

from harness.best_found import best_values, measured_from
from harness.columns import COSTS, UNMEASURED
from harness.results import KEYS, Results
from harness.statistics.attainment import costs_to_target, counted_status, families_of, final_errors
from harness.statistics.contest import gaps
from harness.statistics.fields import DRIFT, evidence, field_of
from harness.statistics.finals import measure_outcomes, with_choice
from harness.statistics.held_out import as_read
from harness.statistics.inference import LEVEL, holm
from harness.statistics.sizes import paces

TOLERANCE = DRIFT
"""Times must change by more than this."""
_ROUNDING = 1e-9
"""Values that differ by less than this share have not moved."""
_ROW = ["problem", "algorithm", "measure"]


def shared_runs(old: Results, new: Results) -> pd.DataFrame:
    """The runs that both have. Columns of the new end in `_other`, and `alike` says that times compare."""
    sides = []
    for results in (old, new):
        runs = results.runs[[*KEYS, "samples", "target", "sweep", "machine", "busy", "budget_seconds"]]
        budget = (-runs.budget_seconds).fillna(results.runs.budget)  # negated, to equal no budget in samples
        runs = runs.assign(status=counted_status(results.runs), budget=budget)
        jobs = results.origin.set_index(["sweep", "machine"]).jobs.to_dict()
        runs["jobs"] = [jobs.get(key, 1) for key in zip(runs.sweep, runs.machine, strict=True)]
        sides.append(runs)
    both = sides[0].merge(sides[1], on=KEYS, suffixes=("", "_other"))
    return both.assign(alike=(both.machine == both.machine_other) & (both.jobs == both.jobs_other))


def changes(
    old: Results, new: Results, tolerance: float = TOLERANCE, by: str | None = None, at: str | None = None
) -> pd.DataFrame:
    """A row per problem × rule × `measure`, whose `verdict` is "worse", "better", "unclear" or "same".

    `ratio`, from `low` to `high`, is new / old over the seeds that both have, and `p_holm` is adjusted over
    every measure that differs at all. Costs are to the old target. Times must change by more than
    `tolerance`. What depends on time is compared only on one machine with one number of workers, and is
    "unclear", with the `obstacle` "busy", if a run was disturbed. Under different budgets, final errors are
    not compared, and costs to target only where every run reached it.

    The measures "broken runs" (diverged, failed or timed out) and "failed runs" need no test: `count_old` and
    `count_new` decide. For other measures, those count the runs that reached the target or finished.

    `by` limits the tests to one cost, or to one measure, read `at` the "best" checkpoint or the "end" if it
    is held out. For a plain mean, `difference` is how much worse the new is, and has the interval.
    """
    if not 0 <= tolerance < np.inf:
        raise ValueError(
            f"The tolerance is a share of the old time, such as 0.25, and cannot be {tolerance}."
        )
    best = best_values(old, new)
    old, new = measured_from(old, best), measured_from(new, best)
    if old.runs.empty or new.runs.empty or (both := shared_runs(old, new)).empty:
        raise ValueError("The two results share no run. Run the same rules, problems and seeds for both.")

    new = with_choice(new, by, at)
    old, by = with_choice(dataclasses.replace(old, by=None), new.by, new.at), new.by
    sides = _usual_outcomes(old, new, both, by) if by is None or by in COSTS else _finals(old, new, by)
    for measure in filter(None, new.runs.ranked_by.unique()) if by is None else ():
        sides = [pd.concat(each) for each in zip(sides, _finals(old, new, measure), strict=True)]
    pairs = sides[0].merge(sides[1], on=[*KEYS, "measure"], suffixes=("", "_other"))
    pairs = pairs.merge(both[[*KEYS, "alike", "budget", "budget_other"]])
    pairs = pairs[pairs.alike | (pairs.machine.eq("") & pairs.machine_other.eq(""))]
    all_reached = (pairs.reached & pairs.reached_other).groupby([pairs[key] for key in _ROW]).transform("all")
    needs_no_budget = all_reached & ~pairs.measure.str.startswith("final ")
    pairs = pairs[(pairs.budget == pairs.budget_other) | needs_no_budget]

    if by is not None and pairs.empty:
        raise ValueError(
            f"The two results cannot be compared by {by}. Both must have it on a problem, with one budget, "
            "and what depends on time needs one machine."
        )
    found = _compared(pairs, tolerance)
    equal = np.isclose(pairs.value, pairs.value_other, rtol=_ROUNDING, atol=0) | ~pairs.reached
    moved = ~(equal & (pairs.reached == pairs.reached_other))
    has_moved = moved.groupby([pairs[column] for column in _ROW], sort=False).any().to_numpy()
    is_blocked = found.obstacle != ""
    p = found.p[has_moved & ~is_blocked]
    found["p_holm"] = holm(p, pd.Series(0, p.index))
    clear = found.p_holm < LEVEL
    # Cheaper runs do not make up for more misses.
    better = clear & ~found.rose & (found.reached_other >= found.reached)
    worse = clear & found.rose
    is_unclear = has_moved | is_blocked
    found["verdict"] = np.select([worse, better, is_unclear], ["worse", "better", "unclear"], "same")
    found = found.rename(columns={"reached": "count_old", "reached_other": "count_new"})
    return pd.concat([_breakdowns(both), found.drop(columns="rose")], ignore_index=True)


def _compared(pairs: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """A row of evidence for each problem, rule and measure, from old outcomes with the new beside them."""
    groups = pairs.groupby(_ROW, sort=False)
    keys, row, count = groups.size().index.to_frame(index=False), groups.ngroup().to_numpy(), groups.ngroups
    new = pairs.assign(**{name: pairs[f"{name}_other"] for name in ("reached", "value", "lower", "busy")})
    # The tolerance stands for all that limits a clock, and the number of seeds was not chosen for this test.
    both = pd.concat([pairs, new], ignore_index=True)
    both = both.assign(timed=False, overhead=0.0, lower_bound=False, auto_seeds=False)
    field = field_of(both, np.concatenate([row, row + count]))._replace(fixed=np.zeros(2 * count, bool))
    margin = np.tile(np.log1p(tolerance) * keys.measure.str.startswith("seconds").to_numpy(float), 2)
    tolerant = field._replace(drift=margin, command=np.repeat([0, 1], count))
    before, after = np.arange(2 * count).reshape(2, -1)
    rise, fall = gaps(tolerant, before, after).p, gaps(tolerant, after, before).p
    found = evidence(field, before, after, groups.unit.first().to_numpy(float))
    is_busy = found.obstacle == "busy"
    found = found[["seeds", "reached", "reached_other", "ratio", "difference", "low", "high"]].assign(
        p=np.where(is_busy, np.nan, np.minimum(2 * np.minimum(rise, fall), 1)),
        obstacle=np.where(is_busy, "busy", ""),
    )
    return keys.join(found).assign(rose=rise < fall)


def _usual_outcomes(old: Results, new: Results, both: pd.DataFrame, cost: str | None) -> list[pd.DataFrame]:
    """Each side's costs and final errors, or just those of one cost."""
    sides = []
    for results in (old, new):
        runs = results.runs.drop(columns="target").merge(both[[*KEYS, "target"]])
        costs = costs_to_target(dataclasses.replace(results, runs=runs))
        costs["measure"] += " to target"
        side = pd.concat([costs, paces(runs), final_errors(runs).assign(measure="final error")])
        sides.append(side[side.measure.str.startswith(cost or "")])
    return sides


def _finals(old: Results, new: Results, measure: str) -> list[pd.DataFrame]:
    """Each side's outcomes on one scale, on the problems where both have the measure."""
    sides, families = [as_read(each, measure) for each in (old, new)], families_of(old) | families_of(new)
    shared = set.intersection(*(set(measure_outcomes(each, families, measure).problem) for each in sides))
    finals = measure_outcomes(pd.concat(sides, ignore_index=True), families, measure)
    finals = finals[finals.problem.isin(shared)].assign(measure=f"final {measure}")
    return [finals[finals.index < len(old.runs)], finals[finals.index >= len(old.runs)]]


def _breakdowns(both: pd.DataFrame) -> pd.DataFrame:
    """The rules whose number of broken or failed runs changed."""
    # A divergence that the other side's budget stopped short of says nothing about a change.
    horizon = np.minimum(both.budget, both.budget_other).where(both.budget != both.budget_other, np.inf)
    failed, broken = {}, {}
    for count, side in (("count_old", ""), ("count_new", "_other")):
        status = both[f"status{side}"]
        failed[count] = status.isin(UNMEASURED)
        broken[count] = failed[count] | (status.eq("diverged") & ~(both[f"samples{side}"] > horizon))
    # Under a budget in seconds, a slower run may time out, or stop short of a divergence. A crash is sure.
    is_time_limited = both.budget_seconds.notna() | both.budget_seconds_other.notna()
    in_doubt = is_time_limited & both.status.ne("failed") & both.status_other.ne("failed")
    busy = in_doubt & (both.busy | both.busy_other)
    frames = []
    for measure, flags in (("broken runs", broken), ("failed runs", failed)):
        rise = flags["count_new"].astype(int) - flags["count_old"]
        sure_rise = rise.mask(busy | (in_doubt & ~both.alike), 0)
        counts = both[_ROW[:2]].assign(measure=measure, seeds=1, **flags, rise=sure_rise, busy=busy)
        counts = counts.groupby(_ROW, sort=False).sum()
        frames.append(counts[counts.count_old != counts.count_new].reset_index())
    found = pd.concat(frames)
    found["verdict"] = np.select([found.rise > 0, found.rise < 0], ["worse", "better"], "unclear")
    found["obstacle"] = np.where((found.rise == 0) & (found.busy > 0), "busy", "")
    return found.drop(columns=["rise", "busy"]).drop_duplicates([*_ROW[:2], "verdict"])
