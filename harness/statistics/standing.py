"""Which rule wins on each problem, by how much, and how sure that is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.results import COSTS, Results
from harness.statistics.attainment import costs_to_target, expected_of, final_errors, is_sound, lower_bounds
from harness.statistics.finals import chosen_measure, final_outcomes, typical_values
from harness.statistics.inference import LEVEL, holm
from harness.statistics.pairs import bracket, paired

CONTEST = ["problem", "measure"]
ENTRY = [*CONTEST, "algorithm"]
RULE = ["problem", "algorithm"]
TIME_MARGIN = 0.1
"""A rule must be this much faster to win on seconds: a clock has biases that no number of seeds removes."""
ALL_PAIRS = 32
"""With more rules than this on a problem, only the leader is compared with the rest."""


@dataclass(frozen=True, eq=False)
class Standings:
    """The tables of `ranking`, `comparisons` and `winners`, which are found together."""

    ranking: pd.DataFrame
    comparisons: pd.DataFrame
    winners: pd.DataFrame


def ranking(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per problem × cost (`measure`) × rule, in order of `rank`.

    Rules are ordered by `success`, then by `expected` cost. Those that never reach the target follow, by
    the share of runs that `finished` and then by final error. `basis` is "error" where no rule reaches it,
    and otherwise "cost". `behind` says that the leader is clearly better. `expected` is NaN for seconds
    from several machines, and the order is then that of the ratios within each machine.

    `by` names one cost, or a measure to rank by at the end of the budget. For such a measure `basis` is
    "final", `success` is the share of runs that have a value, and `value` is their mean, which is
    `geometric` if all are positive and lower is better. Problems that lack the measure are left out.
    """
    return standings(results, by).ranking


def comparisons(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per problem × cost × pair of rules, where `algorithm` ranks above `other`.

    `ratio`, with its interval `low` to `high`, is other / algorithm in cost or final error, as `basis` says.
    `clear` says that `algorithm` is better. `p_holm` is adjusted over the pairs of that problem and cost,
    with those in which `other` has `no_success` as a family of their own. For a final measure
    that is compared by means, `difference` is how much better `algorithm` is, and has the interval.
    """
    return standings(results, by).comparisons


def winners(results: Results, by: str | None = None) -> pd.DataFrame:
    """A row per problem × cost: the `leader`, which is the `winner` only if clearly better than every rival.

    `tied` lists the rivals not clearly behind. The other columns compare the leader with `other`, the
    highest of those, or else the runner-up. A winner's `p` is the largest of all its comparisons, each
    adjusted unless the rival has no success at all.
    """
    return standings(results, by).winners


def standings(results: Results, by: str | None = None) -> Standings:
    """Rank and compare the rules on every problem: by each cost to target, or by the measure named."""
    by = chosen_measure(results, by)
    if by is None or by in COSTS:
        return cost_standings(results, [by] if by else COSTS)
    return final_standings(results.runs, final_outcomes(results, by))


def final_standings(runs: pd.DataFrame, finals: pd.DataFrame) -> Standings:
    """The contest on one value for each run, as `final_outcomes` gives them."""
    order = expected_of(finals, ENTRY).drop(columns="expected")
    order = order.join(typical_values(finals, ENTRY).rename("value"), on=ENTRY)
    scales = finals.assign(geometric=finals.unit.isna()).groupby(ENTRY)[["sign", "geometric"]].first()
    order = order.join(scales, on=ENTRY)
    order = order.join(_effects(finals).rename("effect"), on=ENTRY).join(_endings(runs), on=RULE)
    order = _ranked(order, ["success", "effect"]).drop(columns="effect").assign(basis="final")
    return _judged(order, finals.drop(columns="sign"))


def cost_standings(results: Results, measures: Sequence[str] = COSTS) -> Standings:
    """The contests on costs to target."""
    runs = results.runs
    costs, errors = costs_to_target(results), final_errors(runs)
    costs = costs[costs.measure.isin(measures)]
    order = _order(runs, costs, errors)

    on_error = order.loc[order.basis == "error", ENTRY].merge(errors.drop(columns="measure"))
    on_cost = costs.drop(columns="target").merge(order.loc[order.basis == "cost", ENTRY])
    return _judged(order, pd.concat([on_cost, on_error]), lower_bounds(runs))


def _judged(
    order: pd.DataFrame, entries: pd.DataFrame, bounded: Collection[tuple[str, str]] = ()
) -> Standings:
    pairs = _compare(entries.merge(order[[*ENTRY, "basis", "rank", "rules"]]))
    if bounded:  # flops that are a lower bound can lose to a rival's, but cannot beat them
        on_flops = pairs.measure.eq("flops") & pairs.basis.eq("cost") & (pairs.reached_other > 0)
        pairs.loc[on_flops & pd.MultiIndex.from_frame(pairs[RULE]).isin(bounded), ["favours", "clear"]] = (
            0,
            False,
        )

    # A winner must beat every rival, which keeps false wins under the level even with no adjustment. Going
    # without it for rivals that never succeed stops a rule that merely crashes from denying the win.
    leads = pairs[pairs["rank"] == 1].assign(p=lambda own: own.p.where(own.no_success, own.p_holm))
    beaten = leads.loc[_better(leads, leads.p), [*CONTEST, "other"]]
    order["behind"] = pd.MultiIndex.from_frame(order[ENTRY]).isin(pd.MultiIndex.from_frame(beaten))
    return Standings(order, pairs, _winners(order, leads))


def _better(pairs: pd.DataFrame, p: pd.Series) -> pd.Series:
    """Whether the first rule is clearly better. Cheap runs do not make up for more misses."""
    return (p < LEVEL) & (pairs.favours > 0) & (pairs.reached >= pairs.reached_other)


def _effects(outcomes: pd.DataFrame) -> pd.Series:
    """Each rule's mean log outcome less that of the seeds and machines that it met, by backfitting."""
    known = outcomes[outcomes.value.notna()]
    rules = known.groupby(ENTRY, sort=False)
    rule, block = rules.ngroup().to_numpy(), known.groupby([*CONTEST, "seed", "machine"]).ngroup().to_numpy()
    logs = bracket(known)[1]
    effect = np.zeros(rules.ngroups)
    for _ in range(30 if len(known) else 0):
        level = np.bincount(block, logs - effect[rule]) / np.bincount(block)
        effect = np.bincount(rule, logs - level[block]) / np.bincount(rule)
    return pd.Series(effect.round(9), rules.size().index)


def _order(runs: pd.DataFrame, costs: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    order = expected_of(costs, ENTRY).join(
        _effects(costs[costs.measure == "seconds"]).rename("cost_effect"), on=ENTRY
    )
    machines = costs.groupby(CONTEST).machine.nunique().rename("machines")
    order["expected"] = order.expected.where(
        order.join(machines, on=CONTEST).machines.eq(1) | order.reached.eq(0)
    )
    order["cost_effect"] = order.expected.fillna(order.cost_effect).where(order.reached > 0)

    order = order.join(_endings(runs), on=RULE)
    order = order.join(_effects(errors).droplevel("measure").rename("error_effect"), on=RULE)
    order = _ranked(order, ["success", "cost_effect", "finished", "error_effect"])
    order["basis"] = np.where(order.groupby(CONTEST).reached.transform("sum") > 0, "cost", "error")
    return order.drop(columns=["cost_effect", "error_effect"])


def _endings(runs: pd.DataFrame) -> pd.DataFrame:
    """For each problem and rule, the share of runs that `finished`, and the median final `error`."""
    error = runs.error.where(is_sound(runs))
    ends = runs[RULE].assign(finished=error.notna(), error=error.fillna(np.inf))
    return ends.groupby(RULE).agg({"finished": "mean", "error": "median"})


def _ranked(order: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The entries of each contest sorted by those columns, with their `rank` and the number of `rules`."""
    order["contest"] = order.groupby("problem", sort=False).ngroup() * 3 + pd.factorize(order.measure)[0]
    keys = ["contest", *keys, "algorithm"]
    order = order.sort_values(keys, ascending=[key not in ("success", "finished") for key in keys])
    contests = order.groupby("contest")
    order.insert(3, "rank", contests.cumcount() + 1)
    order["rules"] = contests.algorithm.transform("size")
    return order.drop(columns="contest").reset_index(drop=True)


def _compare(entries: pd.DataFrame) -> pd.DataFrame:
    # Rules with a success, the contenders, rank above all others.
    succeeded = entries["rank"].where(entries.reached, 0).groupby([entries.problem, entries.measure])
    entries = entries.assign(contenders=succeeded.transform("max"))
    shared = [*CONTEST, "basis", "rules", "contenders"]
    firsts = entries[(entries.rules <= ALL_PAIRS) | (entries["rank"] == 1)]
    pairs = firsts.merge(entries, on=[*shared, "seed", "machine"], suffixes=("", "_other"))
    pairs = pairs[pairs["rank"] < pairs.rank_other].rename(columns={"algorithm_other": "other"})
    # The margin is for times, and not for the errors that stand in where no rule reaches the target.
    pairs = pairs.assign(contest=pairs.measure, measure=pairs.measure.where(pairs.basis == "cost", "error"))
    found = paired(
        pairs, [*shared, "contest", "algorithm", "other", "rank", "rank_other"], {"seconds": TIME_MARGIN}
    )
    found["measure"] = found.pop("contest")
    rules, contenders = found.pop("rules"), found.pop("contenders")
    found["no_success"] = found.rank_other > contenders
    among = contenders * (contenders - 1) / 2
    tests = among.mask(found.no_success, rules * (rules - 1) / 2 - among)
    found["p_holm"] = holm(found.p, found.groupby([*CONTEST, "no_success"]).ngroup(), tests)
    found["clear"] = _better(found, found.p_holm)
    found["place"] = found.groupby(CONTEST, sort=False).ngroup()
    return found.sort_values(["place", "rank", "rank_other"], ignore_index=True).drop(columns="place")


def _winners(order: pd.DataFrame, leads: pd.DataFrame) -> pd.DataFrame:
    found = order.loc[order["rank"] == 1, [*ENTRY, "basis", "rules"]].rename(columns={"algorithm": "leader"})
    rivals = order[order["rank"] > 1]
    tied: dict[tuple[str, str], list[str]] = {}
    for problem, measure, rule in rivals.loc[~rivals.behind, ENTRY].itertuples(index=False):
        tied.setdefault((problem, measure), []).append(rule)
    found["tied"] = [tuple(tied.get(key, ())) for key in zip(found.problem, found.measure, strict=True)]
    found["winner"] = found.leader.where((found.rules > 1) & (found.tied.map(len) == 0))

    nearest = rivals.sort_values(["behind", "rank"]).drop_duplicates(CONTEST)[ENTRY]
    evidence = ["seeds", "reached", "reached_other", "ratio", "difference", "low", "high", "favours", "p"]
    leads = leads.filter([*CONTEST, "other", *evidence])
    leads = leads.assign(p_weakest=leads.groupby(CONTEST).p.transform("max"))
    found = found.merge(nearest.rename(columns={"algorithm": "other"}), on=CONTEST, how="left")
    found = found.merge(leads, on=[*CONTEST, "other"], how="left")
    found["p"] = found.p.where(found.winner.isna(), found.pop("p_weakest"))
    return found
