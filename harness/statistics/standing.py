"""Which rule wins on each problem, by how much, and how sure that is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.results import COSTS, Results
from harness.statistics.attainment import costs_to_target, final_errors, lower_bounds, time_limited
from harness.statistics.decisions import COLUMNS, decided
from harness.statistics.finals import chosen_measure, deciding_outcomes, final_outcomes
from harness.statistics.inference import LEVEL, holm, success_interval
from harness.statistics.means import expected_of, is_deterministic, on_one_machine
from harness.statistics.pairs import differences

CONTEST = ["problem", "measure"]
ENTRY = [*CONTEST, "algorithm"]
RULE = ["problem", "algorithm"]
ALL_PAIRS = 32
"""With more rules than this on a problem, only the leader is compared with the rest."""


@dataclass(frozen=True, eq=False)
class Standings:
    """The tables of `ranking`, `comparisons` and `winners`, which are found together."""

    ranking: pd.DataFrame
    comparisons: pd.DataFrame
    winners: pd.DataFrame


def ranking(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per problem × cost (`measure`) × rule, in order of `rank`, which is the order of `value`.

    `basis` says what `value` is: on "cost" the `expected` cost, and on "error", where no rule reaches the
    target, the final `error`. Each is a geometric mean over the rule's `seeds`, with misses charged, and
    `spread` is the seeds' standard deviation as a factor. It is infinite for a rule whose `success` is under
    three quarters of the best, and those follow by success, the share that `finished`, and final error.
    What depends on time has an order but no value if it comes from several machines. `behind` says that the
    leader is clearly better, and `deterministic` that the seeds changed nothing.

    `by` names one cost, or a measure to rank by at the end of the budget. For such a measure `basis` is
    "final", and `success` is the share of runs that have a value. The mean is `geometric` if all are positive
    and lower is better; otherwise it and `spread` are plain. Problems that lack the measure are left out.
    """
    return standings(results, by).ranking


def comparisons(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per problem × cost × pair of rules, where `algorithm` ranks above `other`.

    The evidence has the columns of `winners`. `p` is for a pair chosen beforehand, and `p_holm` is adjusted
    over all the contest's pairs. `clear` says that `algorithm` is the winner, or better at `p_holm`.
    """
    return standings(results, by).comparisons


def winners(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per problem × cost: the `leader`, and the `verdict` "wins", "equal" or "undecided".

    The leader is the `winner` if it is clearly better than every rival. `tied` lists those that it is not,
    and the verdict is "equal" if they are all shown to lie within 10% of it. The other columns compare it
    with `other`: the highest rival that is undecided, or else tied, or else the runner-up.

    `ratio`, from `low` to `high`, is the other's value over the leader's; a plain mean has a `difference`
    instead. `by_success` says that the successes, `reached` of `seeds`, gave the evidence. A winner's `p` is
    the largest against any rival. `exact` pairs are deterministic and have no `p`. `sequential` says that the
    test allows for seeds that were added until it decided. An undecided contest has `seeds_needed`, an
    estimate for each rule. Where that is infinite, `obstacle` says what no number of seeds would mend.
    """
    return standings(results, by).winners


def standings(results: Results, by: str | None = None) -> Standings:
    """Rank and compare the rules on every problem: by the measure named, or its own, or each cost."""
    by = chosen_measure(results, by)
    if by is None and (finals := deciding_outcomes(results)) is not None:
        own, costs = vars(final_standings(results.runs, finals)), vars(cost_standings(results))
        rest = {name: table[~table.problem.isin(finals.problem)] for name, table in costs.items()}
        both = {name: [rest[name], own[name]] if len(rest[name]) else [own[name]] for name in own}
        return Standings(**{name: pd.concat(each, ignore_index=True) for name, each in both.items()})
    if by is None or by in COSTS:
        return cost_standings(results, [by] if by else COSTS)
    return final_standings(results.runs, final_outcomes(results, by))


def final_standings(runs: pd.DataFrame, finals: pd.DataFrame) -> Standings:
    """The contest on one value for each run, as `final_outcomes` gives them."""
    order, pairs = _contests(runs, finals.assign(basis="final"))
    return _judged(order.drop(columns="expected"), pairs)


def cost_standings(results: Results, measures: Sequence[str] = COSTS) -> Standings:
    """The contests on costs to target."""
    runs, costs = results.runs, costs_to_target(results)
    costs = costs[costs.measure.isin(measures)]
    is_reached = costs.groupby(CONTEST).reached.transform("any").astype(bool)
    errors = costs.loc[~is_reached, ENTRY].drop_duplicates().merge(final_errors(runs).drop(columns="measure"))
    outcomes = pd.concat([costs[is_reached].assign(basis="cost"), errors.assign(basis="error")])
    order, pairs = _contests(runs, outcomes, lower_bounds(runs))
    on_error = order.basis == "error"
    order.loc[on_error, ["reached", "success", "success_low", "expected"]] = 0, 0.0, 0.0, np.inf
    order.loc[on_error, "success_high"] = success_interval(0, order.seeds[on_error])[1]
    return _judged(order, pairs)


def _contests(
    runs: pd.DataFrame, outcomes: pd.DataFrame, bounded: Collection[tuple[str, str]] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The entries of every contest in order, and their pairs, decided."""
    outcomes = outcomes.reset_index(drop=True)
    outcomes["timed"] = outcomes.measure.eq("seconds") & outcomes.basis.eq("cost")
    outcomes["pooled"] = outcomes.groupby(CONTEST).machine.transform("nunique") > 1
    outcomes = on_one_machine(outcomes)
    entry = outcomes.groupby(ENTRY, sort=False).ngroup().to_numpy()
    traits = outcomes[["basis", "timed", "pooled", "sign", "unit"]].groupby(entry).first()
    order = expected_of(outcomes, ENTRY).join(traits).join(_endings(runs), on=RULE)
    order["deterministic"] = is_deterministic(outcomes, entry) & ~order.timed
    order["bounded"] = pd.MultiIndex.from_frame(order[RULE]).isin(bounded) & order.measure.eq("flops")
    order = _ranked(order, runs)
    pairs = _pairs(order, outcomes, entry, runs)
    order["geometric"] = order.unit.isna()
    order["expected"] = order.expected.mask(order.pooled & np.isfinite(order.expected))
    order["value"] = order.expected * order.sign
    order["error"] = order.error.mask(order.pooled & order.problem.isin(time_limited(runs)))
    hidden = ["timed", "pooled", "unit", "bounded", "mean"]
    return order.drop(columns=hidden).reset_index(drop=True), pairs


def _endings(runs: pd.DataFrame) -> pd.DataFrame:
    """For each problem and rule, the share of runs that `finished`, and the mean final `error`."""
    ends = expected_of(final_errors(runs), RULE).set_index(RULE)
    return pd.DataFrame({"finished": ends.success, "error": ends.expected})


def _ranked(order: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The entries of each contest in order, with their `rank` and the number of `rules`."""
    keys = pd.DataFrame(
        {
            "problem": pd.Index(runs.problem.unique()).get_indexer(order.problem),
            "cost": pd.Index(COSTS).get_indexer(order.measure),
            "value": order["mean"].where(np.isfinite(order.expected), np.inf).round(12),
            "misses": 1 - order.success,
            "mean": order["mean"].where(order.reached > 0).round(12),
            "broken": 1 - order.finished,
            "error": order.error,
            "name": order.algorithm,
        }
    )
    order = order.loc[keys.sort_values(list(keys)).index]
    groups = order.groupby(CONTEST)
    order.insert(3, "rank", groups.cumcount() + 1)
    return order.assign(rules=groups.algorithm.transform("size"))


def _pairs(
    order: pd.DataFrame, outcomes: pd.DataFrame, entry: np.ndarray, runs: pd.DataFrame
) -> pd.DataFrame:
    entries = order.rename_axis("entry").reset_index()
    firsts = entries[(entries.rules <= ALL_PAIRS) | (entries["rank"] == 1)]
    seconds = entries[[*ENTRY, "entry", "rank", "deterministic", "expected"]]
    pairs = firsts.merge(seconds, on=CONTEST, suffixes=("", "_other"))
    pairs = pairs[pairs["rank"] < pairs.rank_other].reset_index(drop=True)
    found = differences(outcomes, entry, pairs.entry, pairs.entry_other)
    extended = pd.MultiIndex.from_frame(runs.loc[runs.auto_seeds, RULE])
    sides = [pd.MultiIndex.from_arrays([pairs.problem, pairs[x]]) for x in ("algorithm", "algorithm_other")]
    # A machine's speed can be divided out of a time, but not out of an error, so there all seeds must pair.
    is_time_limited = pairs.problem.isin(time_limited(runs))
    must_share = np.maximum(found.seeds, found.seeds_other).where(is_time_limited, 2)
    found = found.assign(
        time_limited=is_time_limited,
        timed=pairs.timed,
        exact=pairs.deterministic & pairs.deterministic_other,
        sequential=sides[0].isin(extended) | sides[1].isin(extended),
        machines=pairs.pooled & (found.shared < must_share),
        bounded=pairs.bounded & pairs.basis.eq("cost") & (found.reached_other > 0),
        unranked=np.isinf(pairs.expected_other),
    )
    found = decided(found)[[*COLUMNS, "beats", "equals"]]
    found.loc[np.isinf(pairs.expected), ["ratio", "difference", "low", "high"]] = np.nan
    pairs = pairs.rename(columns={"algorithm_other": "other"})
    pairs = pairs[[*CONTEST, "basis", "algorithm", "other", "rank", "rank_other", "rules"]].join(found)
    return pairs.assign(no_success=pairs.reached_other == 0)


def _judged(order: pd.DataFrame, pairs: pd.DataFrame) -> Standings:
    # To beat every rival is a single claim, so comparisons with the best need no correction for their number.
    leads = pairs[pairs["rank"] == 1]
    beaten = pd.MultiIndex.from_frame(leads.loc[leads.beats, [*CONTEST, "other"]])
    order["behind"] = pd.MultiIndex.from_frame(order[ENTRY]).isin(beaten)
    contest = pairs.groupby(CONTEST).ngroup()
    # Rules that merely crash do not weaken the evidence between the others.
    succeeding = (leads.reached_other > 0).groupby(contest).sum().reindex(contest).to_numpy() + 1
    among = pd.Series(succeeding * (succeeding - 1) / 2)
    tests = among.mask(pairs.no_success, pairs.rules * (pairs.rules - 1) / 2 - among)
    p_holm = holm(pairs.p.fillna(1.0), 2 * contest + pairs.no_success, tests).mask(pairs.exact)
    wins = leads.beats.groupby(contest).transform("all").reindex(pairs.index, fill_value=False)
    shown = pairs.assign(p_holm=p_holm, clear=pairs.beats & (wins | pairs.exact | (p_holm < LEVEL)))
    return Standings(order, shown.drop(columns=["rules", "beats", "equals"]), _winners(order, leads))


def _winners(order: pd.DataFrame, leads: pd.DataFrame) -> pd.DataFrame:
    tied: dict[tuple[str, str], list[str]] = {}
    for problem, measure, rule in leads.loc[~leads.beats, [*CONTEST, "other"]].itertuples(index=False):
        tied.setdefault((problem, measure), []).append(rule)
    leads = leads.assign(
        p=leads.p.mask(leads.beats & ~leads.exact, leads.groupby(CONTEST).p.transform("max"))
    )
    leads["verdict"] = np.select([leads.beats, leads["equals"]], ["wins", "equal"], "undecided")
    leads["is_open"] = leads.seeds_needed < np.inf
    leads["seeds_needed"] = leads.groupby(CONTEST).seeds_needed.transform("max")
    leads["equals"] &= ~leads.beats
    leads["is_measured"] = leads.obstacle != "busy"  # runs that are to be timed again are mentioned first
    nearest = leads.sort_values(["beats", "equals", "is_open", "is_measured", "rank_other"])
    nearest = nearest.drop_duplicates(CONTEST)[[*CONTEST, "verdict", "other", *COLUMNS]]

    found = order.loc[order["rank"] == 1, [*ENTRY, "basis", "rules"]].rename(columns={"algorithm": "leader"})
    found["tied"] = [tuple(tied.get(key, ())) for key in zip(found.problem, found.measure, strict=True)]
    found = found.merge(nearest, on=CONTEST, how="left")
    found.loc[found.rules == 1, ["verdict", "seeds_needed", "obstacle"]] = "undecided", np.inf, "alone"
    flags = ["by_success", "exact", "sequential"]
    found[flags] = found[flags].fillna(False).astype(bool)  # a rule that is alone has no pair
    found.insert(6, "winner", found.leader.where(found.verdict == "wins"))
    return found
