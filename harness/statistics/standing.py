"""Which rule wins on each problem, by how much, and how sure that is: `contest`, for every contest."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.results import COSTS, Results
from harness.statistics.attainment import costs_to_target, final_errors, time_limited
from harness.statistics.contest import RISK, Field, contest
from harness.statistics.fields import evidence, field_of
from harness.statistics.finals import final_outcomes, with_choice
from harness.statistics.grouping import groups
from harness.statistics.inference import LEVEL, holm, success_interval, unseen_share
from harness.statistics.means import expected_of, geometric_mean

CONTEST = ["problem", "measure"]
ENTRY = [*CONTEST, "algorithm"]
RULE = ["problem", "algorithm"]
ALL_PAIRS = 32
"""With more rules than this on a problem, only the leader is compared with the rest."""


def ranking(results: Results, by: str | None = None, at: str | None = None) -> pd.DataFrame:
    """A row per problem × cost (`measure`) × rule, in order of `rank`.

    `basis` says what `value` is: on "cost" the `expected` cost, and on "error", where no rule reaches the
    target, the final `error`. Each is a geometric mean over the rule's `seeds`, with misses charged, and
    `spread` is the seeds' standard deviation as a factor. It is infinite for a rule whose `success` is under
    three quarters of the best, and those follow by success, the share that `finished`, and final error.
    What depends on time has no value if it comes from several machines. A rule that is not `behind` may be
    the best, and `at_most` so many times better than the leader. `deterministic` says that the seeds changed
    nothing.

    `by` names one cost, or a measure to rank by at a fixed budget; `at` is "best" or "end", where one that is
    held out is read. Then `basis` is "final", and `success` is the share of runs that have a value. The mean
    is `geometric` if all are positive and lower is better; otherwise it and `spread` are plain. Problems that
    lack the measure are left out. Beside an error or measure are the `samples`, `flops` and `seconds` spent.
    """
    return standings(results, by, at).ranking


def comparisons(results: Results, by: str | None = None, at: str | None = None) -> pd.DataFrame:
    """A row per problem × cost × pair of rules, where `algorithm` ranks above `other`.

    The evidence has the columns of `winners`. `p` is for a pair chosen beforehand, and `p_holm` is adjusted
    over all the contest's pairs. `clear` says that `algorithm` is the winner, or better at `p_holm`.
    """
    return standings(results, by, at).comparisons()


def winners(results: Results, by: str | None = None, at: str | None = None) -> pd.DataFrame:
    """A row per problem × cost: the `leader`, which costs `at_most` so many times the truly best rule.

    The `verdict` is "wins" if the leader is clearly better than every rival, and then it is the `winner`.
    Otherwise `tied` lists the rivals that may be best, and the verdict is "equal" if they are all shown to
    lie within 10% of it, or else "undecided". Where there is no bound, `obstacle` says why. For a plain mean
    the bound is `at_most_difference`, and `at_most` is 1 plus that over the values' median size.

    A verdict knows only of the failures that the seeds show. A miss or a breakdown that is as common as
    `unseen_misses`, a share of the leader's runs, could have escaped them all, and would void it.

    The other columns compare the leader with `other`: the rival that sets the bound, or the runner-up.
    `ratio`, from `low` to `high`, is the other's value over the leader's, on the seeds that both ran; a plain
    mean has a `difference` instead. `exact` pairs are deterministic and have no `p`. `sequential` says that
    the test allows for seeds that were added until it decided.
    """
    return standings(results, by, at).winners


def held_out_winners(results: Results, at: str | None = None) -> pd.DataFrame:
    """As `winners`, by each family's first test error. Problems without test rows are left out."""
    results = with_choice(dataclasses.replace(results, by=None), None, at)
    return Standings(results.runs, final_outcomes(results, own=False)).winners


def standings(results: Results, by: str | None = None, at: str | None = None) -> "Standings":
    """The contests on every problem: by the measure named, or its own, or each cost."""
    results = with_choice(results, by, at)
    finals = final_outcomes(results, own=results.by is None, tests=False)
    if results.by not in (None, *COSTS):
        return Standings(results.runs, finals)
    costs = cost_outcomes(results, [results.by] if results.by else COSTS)
    return Standings(results.runs, costs[~costs.problem.isin(finals.problem)], finals)


def cost_outcomes(results: Results, measures: Sequence[str] = COSTS) -> pd.DataFrame:
    """Outcomes for the costs to target, or for the final error where no rule reaches it."""
    costs = costs_to_target(results)
    costs = costs[costs.measure.isin(measures)]
    is_reached = costs.groupby(CONTEST).reached.transform("any").astype(bool)
    if is_reached.all():
        return costs
    errors = costs.loc[~is_reached, ENTRY].drop_duplicates()
    errors = errors.merge(final_errors(results.runs).drop(columns="measure"))
    return pd.concat([costs[is_reached], errors.assign(basis="error")])


class Standings:
    """The contests among some outcomes, with the tables `ranking` and `winners`."""

    def __init__(self, runs: pd.DataFrame, *parts: pd.DataFrame) -> None:
        outcomes = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        entry = groups(*(outcomes[key] for key in ENTRY))
        entries = _entries(runs, outcomes, entry)
        self._field = field_of(outcomes, entries.index.argsort()[entry])
        self._unit = entries.pop("unit").to_numpy(float)

        order, lead = np.zeros(len(entries), int), np.zeros(len(entries))
        may_be_best, verdicts = np.zeros(len(entries), bool), []
        starts = np.flatnonzero(~entries.duplicated(CONTEST)).tolist()
        self._spans = list(itertools.pairwise([*starts, len(entries)]))
        for start, stop in self._spans:
            decision = contest(Field(*(each[start:stop] for each in self._field)))
            order[start:stop], lead[start:stop] = start + decision.order, decision.lead_at_most
            may_be_best[start:stop] = decision.may_be_best
            verdicts.append(decision.verdict)

        with np.errstate(over="ignore"):
            at_most = np.where(entries.geometric, np.exp(lead), 1 + lead)
        entries = entries.assign(deterministic=self._field.fixed, behind=~may_be_best, at_most=at_most)
        entries.loc[self._field.pooled & np.isfinite(entries.value), ["value", "spread"]] = np.nan
        entries["expected"] = entries.value.where(entries.basis == "cost", np.inf).mask(
            entries.basis == "final"
        )
        self._order, self.ranking = order, entries.iloc[order].reset_index(drop=True)
        self.ranking.insert(3, "rank", self.ranking.groupby(CONTEST).cumcount() + 1)
        self.winners = self._winners(verdicts)

    def _pairs(self, places: list[tuple[int, int]]) -> pd.DataFrame:
        """The evidence between these rows of the ranking."""
        first, second = np.array(places, int).reshape(-1, 2).T
        found = self.ranking.loc[first, [*ENTRY, "basis", "rules", "rank"]].reset_index(drop=True)
        other = self.ranking.iloc[second]
        found = found.assign(other=other.algorithm.to_numpy(), rank_other=other["rank"].to_numpy())
        first, second = self._order[first], self._order[second]
        return found.join(evidence(self._field, first, second, self._unit[first]))

    def _winners(self, verdicts: list[str]) -> pd.DataFrame:
        rules, behind = self.ranking.algorithm.tolist(), self.ranking.behind.tolist()
        at_most, places, tied = self.ranking.at_most.to_numpy(), [], []
        for start, stop in self._spans:
            rivals = [row for row in range(start + 1, stop) if not behind[row]]
            places.append((start, max(rivals, key=at_most.item, default=min(start + 1, stop - 1))))
            tied.append(tuple(rules[row] for row in rivals))
        found = (
            self._pairs(places).drop(columns=["rank", "rank_other"]).rename(columns={"algorithm": "leader"})
        )
        bound, unit = at_most[[row for _, row in places]], self._unit[[row for row, _ in places]]
        found.insert(3, "at_most", bound)
        found = found.assign(at_most_difference=(bound - 1) * unit, tied=tied, verdict=verdicts)
        found["winner"], found["p"] = found.leader.where(found.verdict == "wins"), found.p.mask(found.exact)
        leaders = self.ranking.iloc[[row for row, _ in places]]
        found["unseen_misses"] = unseen_share(found.seeds.to_numpy()) * ~leaders.deterministic.to_numpy()
        is_alone = found.rules == 1
        found.loc[is_alone, ["other", "ratio", "difference", "low", "high", "p"]] = np.nan
        found.loc[is_alone & (found.reached > 0), "obstacle"] = "alone"
        return found

    def comparisons(self) -> pd.DataFrame:
        """The table that the function `comparisons` describes."""
        found = self._pairs(
            [
                (first, second)
                for start, stop in self._spans
                for first in range(start, stop if stop - start <= ALL_PAIRS else start + 1)
                for second in range(first + 1, stop)
            ]
        )
        rules = found.pop("rules")
        p_holm = holm(found.p.fillna(1.0), found.groupby(CONTEST).ngroup(), rules * (rules - 1) / 2)
        wins = found.algorithm == found.join(self.winners.set_index(CONTEST).winner, on=CONTEST).winner
        clear = wins | ((p_holm < LEVEL) & (found.p < RISK))
        return found.assign(p=found.p.mask(found.exact), p_holm=p_holm.mask(found.exact), clear=clear)


def _entries(runs: pd.DataFrame, outcomes: pd.DataFrame, entry: np.ndarray) -> pd.DataFrame:
    """The figures of each `entry`, a contest × rule, in the order that breaks ties."""
    found = expected_of(outcomes, ENTRY, "basis", "sign", "unit").drop(columns="mean")
    found["value"], found["geometric"] = found.pop("expected") * found.sign, found.unit.isna()
    is_spent = outcomes.reached & (outcomes.basis != "cost")
    for cost in COSTS:
        found[cost] = geometric_mean(entry, np.where(is_spent, outcomes[cost], np.nan))
    ends = expected_of(final_errors(runs), RULE).rename(columns={"success": "finished", "expected": "error"})
    found = found.merge(ends[[*RULE, "finished", "error"]], how="left")
    contest = groups(found.problem, found.measure)
    found["rules"] = np.bincount(contest)[contest]

    if (on_error := found.basis == "error").any():
        found.loc[on_error, ["reached", "success", "success_low"]] = 0, 0.0, 0.0
        found.loc[on_error, "success_high"] = success_interval(0, found.seeds[on_error])[1]
    problem = pd.Index(runs.problem.unique()).get_indexer(found.problem)
    keys = [problem, pd.Index(COSTS).get_indexer(found.measure), -found.finished, found.error]
    found = found.iloc[np.lexsort([found.algorithm.to_numpy(str), *keys[::-1]])]
    if runs.machine.nunique() > 1:
        is_pooled = found.problem.map(runs.groupby("problem").machine.nunique()) > 1
        found.loc[is_pooled, "seconds"] = np.nan
        found.loc[is_pooled & found.problem.isin(time_limited(runs)), ["error", *COSTS]] = np.nan
    return found
