"""Tuning with equal budgets: the same number of trials for every rule, on seeds that are never reported."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from algorithms.contract import Rule
from algorithms.parameters import Parameter, checked, format_value, suggest
from harness import statistics
from harness.arguments import is_several
from harness.columns import COSTS, UNMEASURED
from harness.families.contract import Problem
from harness.names import defaults_of, matched
from harness.plugins import load_plugin, plugin_files
from harness.results import Results
from harness.sweeps.plan import expand_problems, make_plan, whole_number
from harness.sweeps.running import run
from harness.sweeps.tuning.space import (
    MAX_TRIALS,
    TRIALS,
    TUNING_SEEDS,
    Space,
    edges,
    search_spaces,
    trials_of,
)

FIRST_SEED = 2**32
"""Tuning's seeds start here, far from any that `seeds=N` gives."""
FRESH_SEEDS = 5
_TIE = 0.02  # trials whose outcomes differ by less than this share did equally well
_MUCH_WORSE, _MUCH_RARER = 2.0, 1 / 3
"""A factor in the outcome, and a fall in the share of successes, that a few seeds' luck seldom explains."""
MAX_SEEDS = 1000


@dataclass(frozen=True, eq=False)
class Tuning:
    """What tuning found."""

    winners: pd.DataFrame
    """A row per `rule`: its `best` spec, the `trials` that it had, what was `searched`, and a `note`."""
    trials: pd.DataFrame
    """A row per rule × trial × problem: `success`, `expected` cost, final `error`, `rank` and `values`.

    Where a final measure decided, `value` has it, and `success` is the share of runs that have one.
    """
    results: Results
    """The trials' runs."""
    cost: str

    def checked_against(self, fresh: Results) -> "Tuning":
        """With a note on each winner that does much worse in those runs, on other seeds, than as a trial."""
        notes = []
        for winner in self.winners.itertuples():
            before = self.trials[(self.trials.rule == winner.rule) & (self.trials.algorithm == winner.best)]
            both = before.merge(
                _ranking([winner.best], fresh, self.cost), on="problem", suffixes=("", "_fresh")
            )
            falls = list(filter(None, map(_fall, both.to_dict("records"))))
            warning = f" It does much worse on fresh seeds: {falls[0]}. Tune on more seeds." if falls else ""
            notes.append(f"{winner.note}{warning}".strip())
        return dataclasses.replace(self, winners=self.winners.assign(note=notes))


def _fall(row: dict[str, Any]) -> str:
    if row["success"] - row["success_fresh"] > _MUCH_RARER:
        shares = f"{row['success_fresh']:.0%} of runs, against {row['success']:.0%}"
        return f"on {row['problem']} it succeeded in {shares}"
    if row["outcome"] > 0 and _MUCH_WORSE * row["outcome"] < row["outcome_fresh"] < math.inf:
        return f"on {row['problem']} it gave {row['outcome_fresh']:.3g}, against {row['outcome']:.3g}"
    return ""


def tune(
    algorithms: Any,
    problems: Any,
    *,
    trials: int = TRIALS,
    seeds: int = TUNING_SEEDS,
    cost: str = "samples",
    by: str | None = None,
    fresh_seeds: int = FRESH_SEEDS,
    ranges: Mapping[str, Any] | None = None,
    **options: Any,
) -> Tuning:
    """Find each rule's best parameters for these problems together. Other options are `harness.run`'s.

    On each problem a rule's trials are ranked as reports rank rules: by the measure `by`, or else by `cost`,
    which by default gives way to a problem's own measure. The best mean rank wins, and is tried again on
    `fresh_seeds` others. `ranges` says where to look for a parameter: (low, high), or a list of choices.
    """
    if checked("cost", cost, str, Parameter(None)) not in COSTS:
        raise ValueError(f"There is no cost '{cost}'. {suggest(cost, COSTS)}")
    cost = by if isinstance(by, str) and by in COSTS else cost
    trials = whole_number("trials", trials, 2, MAX_TRIALS)
    seeds = whole_number("The tuning seeds", seeds, 1, MAX_SEEDS)
    fresh_seeds = whole_number("fresh_seeds", fresh_seeds, 0, MAX_SEEDS)
    for plugin in plugin_files(options.get("plugins")):
        load_plugin(plugin)
    problems = expand_problems(problems)
    algorithms = list(algorithms) if is_several(algorithms) else algorithms
    rules = make_plan(algorithms, problems, seeds, None, 1).rules
    ranges = checked("ranges", ranges, Mapping | None, Parameter(None)) or {}
    spaces = search_spaces(algorithms, rules, ranges, problems)
    tried = {rule.spec: trials_of(rule, spaces[rule.spec], trials) for rule in rules}
    candidates = list({trial.spec: trial for each in tried.values() for trial in each}.values())
    tuned_on = [problem.for_tuning(by) for problem in problems]
    specs = {inner.spec: problem.spec for inner, problem in zip(tuned_on, problems, strict=True)}
    renamed = options | {"names": _names_in_trials(options.get("names"), problems, tuned_on)}
    results = run(candidates, tuned_on, seeds=range(FIRST_SEED, FIRST_SEED + seeds), by=by, **renamed)
    tables = [_rank(rule, spaces[rule.spec], tried[rule.spec], results, cost) for rule in rules]
    winners = [
        _winner(rule, spaces[rule.spec], tried[rule.spec], table, results)
        for rule, table in zip(rules, tables, strict=True)
    ]
    ranked = pd.concat(tables, ignore_index=True).replace({"problem": specs})
    found = Tuning(pd.DataFrame(winners), ranked, results, cost)
    if not fresh_seeds:
        return found
    best = [trial for trial in candidates if trial.spec in set(found.winners.best)]
    others = range(FIRST_SEED + seeds, FIRST_SEED + seeds + fresh_seeds)
    options.pop("fresh", None)  # these runs join the trials' cells
    return found.checked_against(run(best, problems, seeds=others, by=by, **options))


def _names_in_trials(names: Any, problems: Sequence[Problem], tuned_on: Sequence[Problem]) -> Any:
    """Each problem's display name passes to the problem that stands in for it."""
    if not isinstance(names, Mapping):
        return names
    defaults = defaults_of(problems)
    inner = {problem.spec: each.spec for problem, each in zip(problems, tuned_on, strict=True)}
    return {next(map(inner.get, matched({spec: name}, defaults)), spec): name for spec, name in names.items()}


def _ranking(specs: list[str], results: Results, cost: str) -> pd.DataFrame:
    """Those rules' ranking, whose `outcome` is the figure that decides it."""
    runs = results.runs[results.runs.algorithm.isin(specs)].reset_index(drop=True)
    own = dataclasses.replace(results, runs=runs)
    if own.by in statistics.measures(own) or cost != COSTS[0]:
        ranking = statistics.ranking(own, own.by if own.by in statistics.measures(own) else cost)
    else:  # a problem that names a measure of its own is ranked by that
        ranking = statistics.ranking(dataclasses.replace(own, by=None))
        ranking = ranking[~ranking.measure.isin(COSTS[1:])]
    return ranking.assign(outcome=ranking.value)


def _rank(rule: Rule, space: Space, trials: list[Rule], results: Results, cost: str) -> pd.DataFrame:
    values = {trial.spec: {name: getattr(trial, name) for name in space} for trial in trials}
    ranking = _ranking(list(values), results, cost)
    if ranking.empty:
        raise ValueError(f"{rule.spec} has no count of {cost} to be tuned by. Choose another cost.")
    outcome = ["success", "value", "expected", "error"]
    table = ranking.reindex(columns=["problem", "measure", "algorithm", "rank", *outcome, "outcome"])
    # Trials that did equally well share a rank, whatever their names.
    table["rank"] = table.groupby(["problem", *outcome], dropna=False)["rank"].transform("min")
    return table.assign(rule=rule.spec, values=table.algorithm.map(values))


def _winner(
    rule: Rule, space: Space, trials: list[Rule], table: pd.DataFrame, results: Results
) -> dict[str, Any]:
    means = table.groupby("algorithm")[["success", "rank"]].mean()
    best = min(trials, key=lambda trial: (-means.success[trial.spec], means["rank"][trial.spec]))
    space = space if len(trials) > 1 else {}
    tied = _tied(best, trials, table)
    notes = [
        f"{name} is at the {side} edge of its range: give it a wider one."
        for name, side in edges(best, space).items()
        if all(getattr(trial, name) == getattr(best, name) for trial in tied)
    ]
    if tied:
        notes.append(
            f"{len(tied)} other trial{'s' if len(tied) > 1 else ''} did as well, such as {tied[0].spec}."
        )
    if not space:
        notes.append("It has nothing to tune.")
    runs = results.runs[results.runs.algorithm.isin(means.index)]
    if len(broken := runs.message[runs.status.isin(UNMEASURED)]):
        notes.append(
            f"{len(broken)} of {len(runs)} trial runs failed or timed out. The first: {broken.iloc[0]}"
        )
    if disturbed := runs.busy[runs.budget_seconds.notna() | table.measure.eq("seconds").any()].sum():
        notes.append(f"The machine was busy during {disturbed} trial run(s). Repeat the command.")
    if not table.success.any():
        notes.append("No trial reached a target, so final errors decided.")
    return {
        "rule": rule.spec,
        "best": best.spec,
        "trials": len(trials),
        "searched": "; ".join(f"{name} {_range_in_words(where)}" for name, where in space.items()),
        "note": " ".join(notes),
    }


def _tied(best: Rule, trials: list[Rule], table: pd.DataFrame) -> list[Rule]:
    """The other trials that did as well on every problem."""
    both = table.merge(table[table.algorithm == best.spec], on="problem", suffixes=("", "_best"))
    is_close = (both.success == both.success_best) & np.isclose(
        both.outcome, both.outcome_best, rtol=_TIE, atol=0
    )
    everywhere = is_close.groupby(both.algorithm).all()
    return [trial for trial in trials if trial is not best and everywhere.get(trial.spec)]


def _range_in_words(where: Any) -> str:
    if isinstance(where, tuple):
        return f"from {where[0]:g} to {where[1]:g}"
    return f"among {', '.join(map(format_value, where))}"
