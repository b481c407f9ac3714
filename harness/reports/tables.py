"""The statistics, laid out for readers."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.reports.section import Table
from harness.reports.text import counted, listed, printable
from harness.results import COSTS, KEYS, Results
from harness.statistics.attainment import SOUND, counted_status, families_of, final_errors
from harness.statistics.means import expected_of
from harness.statistics.standing import RULE as RULE
from harness.statistics.standing import Standings

_RENAMED = {"algorithm": "rule", "low": "95% from", "high": "to"}
_MESSAGE_LENGTH = 300


def in_reading_order(results: Results) -> Results:
    """The results with problems ordered by family, name and size, however their runs happened to finish."""
    runs = results.runs
    columns = dict.fromkeys(size.column for each in families_of(results).values() for size in each.sizes)
    sizes = [column for column in columns if column in runs]
    keys = runs[[*sizes, *KEYS]].assign(
        family=runs.family.factorize()[0], name=runs.problem.str.split("[").str[0]
    )
    order = keys.reset_index(drop=True).sort_values(
        ["family", "name", *sizes, "problem", "algorithm", "seed"]
    )
    return dataclasses.replace(results, runs=runs.iloc[order.index].reset_index(drop=True))


def _fraction(frame: pd.DataFrame) -> pd.Series:
    return frame.reached.astype(str) + "/" + frame.seeds.astype(str)


def _percent(share: pd.Series) -> pd.Series:
    return (100 * share).round().astype(int).astype(str) + "%"


def _machine_column(frame: pd.DataFrame) -> list[str]:
    """The column that tells rows apart, if those that depend on time come from several machines."""
    return ["machine"] if frame.machine[frame.machine != ""].nunique() > 1 else []


def leaderboard(found: Standings, by: str, finals: Mapping[str, Standings]) -> pd.DataFrame:
    """A row per problem × rule: successes, costs, the final error and any final measure, as they are ranked.

    Rules are in the order of the problem's final measure, or else of the cost `by`, or else of samples.
    """
    ranking = found.ranking
    board = ranking[ranking.measure == "samples"]
    costs = ranking.pivot(index=RULE, columns="measure", values="expected").reindex(columns=COSTS)
    board = board.assign(reached=_fraction(board)).join(costs, on=RULE)[[*RULE, "reached", *COSTS, "error"]]
    board = board.rename(columns={"error": "final error"}).set_index(RULE)
    ranks = ranking[ranking.measure == by].set_index(RULE)["rank"].reindex(board.index)
    for measure, final in finals.items():
        own = final.ranking.set_index(RULE)
        board.loc[own.index, f"final {measure}"], ranks.loc[own.index] = own.value, own["rank"]
    board = _finite(board.reset_index().rename(columns=_RENAMED))
    return board.iloc[np.lexsort([ranks.to_numpy(float), board.problem.factorize()[0]])]


def _finite(frame: pd.DataFrame) -> pd.DataFrame:
    """Readers see a dash, and not infinity, for what a rule never reached."""
    return frame.replace([np.inf, -np.inf], np.nan)


def breakdowns(runs: pd.DataFrame) -> Table:
    """The runs that diverged, failed or timed out, gathered by problem and rule, with failures first."""
    runs = runs.assign(status=counted_status(runs))
    broken = runs[~runs.status.isin(SOUND)].sort_values(
        "status", key=lambda s: s.eq("diverged"), kind="stable"
    )
    gathered: dict[tuple[str, str, str], list[tuple[int, str]]] = {}
    for run in broken[[*KEYS, "status", "message"]].itertuples():
        gathered.setdefault((run.problem, run.algorithm, run.status), []).append((run.seed, run.message))
    rows = []
    for key, members in gathered.items():
        first, *others = dict.fromkeys(printable(message) for _, message in members)
        text = first if len(first) <= _MESSAGE_LENGTH else first[:_MESSAGE_LENGTH] + "…"
        text += f" (and {counted(len(others), 'other message')})" if others else ""
        rows.append((*key, listed(seed for seed, _ in members), text))
    frame = pd.DataFrame(rows, columns=["problem", "rule", "status", "seeds", "message"])
    return Table("broken runs", frame, data=broken[[*KEYS, "status", "message"]])


def targets(expected: pd.DataFrame) -> Table:
    """Success and expected costs at each of several targets."""
    keys = [*RULE, "target"]
    frame = expected[expected.measure == "samples"]
    interval = _percent(frame.success_low) + " to " + _percent(frame.success_high)
    shown = frame[[*keys, *_machine_column(frame)]]
    frame = shown.assign(reached=_fraction(frame), **{"success, 95%": interval}, samples=frame.expected)
    for cost in COSTS[1:]:
        # Seconds from several machines have a row each in the data, and no single value here.
        own = expected[expected.measure == cost].drop_duplicates(keys, keep=False)
        frame = frame.merge(own[[*keys, "expected"]].rename(columns={"expected": cost}), how="left")
    frame = frame.iloc[np.argsort(frame.groupby(RULE, sort=False).ngroup().to_numpy(), kind="stable")]
    caption = "Success and cost at several targets"
    frame = _finite(frame).dropna(axis=1, how="all")
    return Table("targets", frame.rename(columns=_RENAMED), caption, expected, folded=True)


def seconds_by_machine(expected: pd.DataFrame, runs: pd.DataFrame) -> Table:
    """Expected seconds to each problem's own target, and final errors that depend on time, by machine."""
    own = expected[expected.measure == "seconds"].merge(runs[["problem", "target"]].drop_duplicates())
    frame = own[[*RULE, "machine"]].assign(reached=_fraction(own), seconds=own.expected)
    caption = "Seconds to the target on each machine"
    errors = final_errors(runs)
    if len(errors := errors[errors.machine != ""]):
        means = expected_of(errors, [*RULE, "machine"]).set_index([*RULE, "machine"]).expected
        frame, own = (each.join(means.rename("final error"), on=[*RULE, "machine"]) for each in (frame, own))
        caption += ", and final errors under a budget in seconds"
    return Table("seconds by machine", _finite(frame).rename(columns=_RENAMED), caption, own, folded=True)


def pairs(found: Standings) -> Table:
    """Each leader against each rival. Those on final error are the same for each cost, and are given once."""
    behind = found.ranking.set_index(["problem", "measure", "algorithm"]).behind
    leads = found.comparisons[found.comparisons["rank"] == 1].join(behind, on=["problem", "measure", "other"])
    measure = leads.measure.mask(leads.basis == "error", "error")
    frame = leads.assign(measure=measure.where(leads.basis == "cost", "final " + measure))
    frame = frame.drop_duplicates([*RULE, "measure", "other"])
    columns = [
        "problem",
        "measure",
        "algorithm",
        "other",
        "ratio",
        "difference",
        "low",
        "high",
        "p",
        "behind",
    ]
    names = {**_RENAMED, "algorithm": "leader", "other": "rival", "ratio": "rival / leader"}
    names |= {"difference": "leader better by", "behind": "clearly better"}
    frame = _finite(frame[columns]).dropna(axis=1, how="all").rename(columns=names)
    return Table("comparisons", frame, "Each leader against each rival", found.comparisons, True)


def exponents(found: pd.DataFrame) -> Table:
    """The scaling exponents."""
    machine = _machine_column(found)
    frame = found[["series", "algorithm", "measure", *machine, "sizes", "missed", "exponent", "low", "high"]]
    frame = frame.round(dict.fromkeys(["exponent", "low", "high"], 2))
    frame = frame.rename(columns={**_RENAMED, "missed": "runs missed"})
    return Table("scaling", frame, "Exponents of cost against size", found, folded=True)
