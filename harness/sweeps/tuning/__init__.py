"""Tuning with equal budgets: the same number of trials for every rule, on seeds that are never reported."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import pandas as pd

from algorithms.contract import Rule
from algorithms.parameters import Parameter, checked, format_value, suggest
from harness import statistics
from harness.columns import COSTS, UNMEASURED
from harness.plugins import load_plugin, plugin_files
from harness.results import Results
from harness.sweeps.plan import expand_problems, make_plan, whole_number
from harness.sweeps.running import run
from harness.sweeps.tuning.space import MAX_TRIALS, TRIALS, TUNING_SEEDS, edges, search_space, trials_of

FIRST_SEED = 2**32
"""Tuning's seeds start here, far from any that `seeds=N` gives."""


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


def tune(
    algorithms: Any,
    problems: Any,
    *,
    trials: int = TRIALS,
    seeds: int = TUNING_SEEDS,
    cost: str = "samples",
    by: str | None = None,
    **options: Any,
) -> Tuning:
    """Find each rule's best parameters for these problems together. Other options are `harness.run`'s.

    On each problem a rule's trials are ranked as reports rank rules: by the measure `by`, or else by `cost`.
    The best mean rank wins.
    """
    if checked("cost", cost, str, Parameter(None)) not in COSTS:
        raise ValueError(f"There is no cost '{cost}'. {suggest(cost, COSTS)}")
    cost = by if isinstance(by, str) and by in COSTS else cost
    trials = whole_number("trials", trials, 2, MAX_TRIALS)
    seeds = whole_number("The tuning seeds", seeds, 1, 1000)
    for plugin in plugin_files(options.get("plugins")):
        load_plugin(plugin)
    problems = expand_problems(problems)
    rules = make_plan(algorithms, problems, seeds, None, 1).rules
    tried = {rule.spec: trials_of(rule, trials) for rule in rules}
    candidates = list({trial.spec: trial for each in tried.values() for trial in each}.values())
    results = run(candidates, problems, seeds=range(FIRST_SEED, FIRST_SEED + seeds), by=by, **options)
    tables = [_rank(rule, tried[rule.spec], results, cost) for rule in rules]
    winners = [
        _winner(rule, tried[rule.spec], table, results) for rule, table in zip(rules, tables, strict=True)
    ]
    return Tuning(pd.DataFrame(winners), pd.concat(tables, ignore_index=True), results, cost)


def _rank(rule: Rule, trials: list[Rule], results: Results, cost: str) -> pd.DataFrame:
    values = {trial.spec: {name: getattr(trial, name) for name in search_space(rule)} for trial in trials}
    runs = results.runs[results.runs.algorithm.isin(values)].reset_index(drop=True)
    own = dataclasses.replace(results, runs=runs)
    ranking = statistics.ranking(own, own.by if own.by in statistics.measures(own) else cost)
    if ranking.empty:
        raise ValueError(f"{rule.spec} has no count of {cost} to be tuned by. Choose another cost.")
    outcome = ["success", "value"] if "value" in ranking else ["success", "expected", "error"]
    table = ranking.reindex(
        columns=list(dict.fromkeys(["problem", "algorithm", "rank", *outcome, "expected", "error"]))
    )
    # Trials that did equally well share a rank, whatever their names.
    table["rank"] = table.groupby(["problem", *outcome], dropna=False)["rank"].transform("min")
    return table.assign(rule=rule.spec, values=table.algorithm.map(values))


def _winner(rule: Rule, trials: list[Rule], table: pd.DataFrame, results: Results) -> dict[str, Any]:
    means = table.groupby("algorithm")[["success", "rank"]].mean()
    best = min(trials, key=lambda trial: (-means.success[trial.spec], means["rank"][trial.spec]))
    space = search_space(rule) if len(trials) > 1 else {}
    notes = [
        f"{name} is at the {side} edge of its range: widen it." for name, side in edges(best, space).items()
    ]
    if not space:
        notes.append("It has nothing to tune.")
    runs = results.runs[results.runs.algorithm.isin(means.index)]
    if len(broken := runs.message[runs.status.isin(UNMEASURED)]):
        notes.append(
            f"{len(broken)} of {len(runs)} trial runs failed or timed out. The first: {broken.iloc[0]}"
        )
    if not table.success.any():
        notes.append("No trial reached a target, so final errors decided.")
    return {
        "rule": rule.spec,
        "best": best.spec,
        "trials": len(trials),
        "searched": "; ".join(f"{name} {_range_in_words(where)}" for name, where in space.items()),
        "note": " ".join(notes),
    }


def _range_in_words(where: Any) -> str:
    if isinstance(where, tuple):
        return f"from {where[0]:g} to {where[1]:g}"
    return f"among {', '.join(map(format_value, where))}"
