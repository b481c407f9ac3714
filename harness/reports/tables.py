"""The statistics, laid out for readers."""

import dataclasses

import numpy as np
import pandas as pd

from harness.reports.section import Table
from harness.reports.text import counted, listed, printable
from harness.results import COSTS, KEYS, Results
from harness.statistics.attainment import SOUND, counted_status, families_of
from harness.statistics.inference import LEVEL
from harness.statistics.standing import RULE as RULE
from harness.statistics.standing import Standings

_RENAMED = {"algorithm": "rule", "low": "95% from", "high": "to", "p_holm": "p (Holm)"}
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


def leaderboard(found: Standings, by: str = "samples", final: Standings | None = None) -> pd.DataFrame:
    """A row per problem × rule: successes, expected costs, the median final error and any `final` measure.

    Rules are ranked by that measure or the cost `by`, and where they lack it by samples.
    """
    ranking = found.ranking
    board = ranking[ranking.measure == "samples"]
    costs = ranking.pivot(index=RULE, columns="measure", values="expected").reindex(columns=COSTS)
    costs = costs.replace(np.inf, np.nan)
    board = board.assign(reached=_fraction(board), error=board.error.replace(np.inf, np.nan))
    board = board.join(costs, on=RULE)[[*RULE, "reached", *COSTS, "error"]]
    chosen = (ranking[ranking.measure == by] if final is None else final.ranking).set_index(RULE)
    ranks = board[RULE].join(chosen, on=RULE)
    board = board.rename(columns={**_RENAMED, "error": "final error"})
    for measure in final.ranking.measure.unique() if final else ():
        board[f"final {measure}"] = ranks["value"].where(ranks.measure == measure)
    return board.iloc[np.lexsort([ranks["rank"].to_numpy(float), board.problem.factorize()[0]])]


def breakdowns(runs: pd.DataFrame) -> Table:
    """The runs that diverged, failed or timed out, gathered by problem and rule, with failures first."""
    runs = runs.assign(status=counted_status(runs))
    broken = runs[~runs.status.isin(SOUND)].sort_values(
        "status", key=lambda s: s.eq("diverged"), kind="stable"
    )
    gathered: dict[tuple[str, str, str], list[tuple[int, str]]] = {}
    for run in broken[[*KEYS, "status", "message"]].fillna({"message": ""}).itertuples():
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
    frame = frame[keys].assign(reached=_fraction(frame), **{"success, 95%": interval}, samples=frame.expected)
    for cost in COSTS[1:]:
        # Seconds from several machines have a row each in the data, and no single value here.
        own = expected[expected.measure == cost].drop_duplicates(keys, keep=False)
        frame = frame.merge(own[[*keys, "expected"]].rename(columns={"expected": cost}), how="left")
    frame = frame.iloc[np.argsort(frame.groupby(RULE, sort=False).ngroup().to_numpy(), kind="stable")]
    caption = "Success and expected cost at several targets"
    return Table("targets", frame.rename(columns=_RENAMED), caption, expected, folded=True)


def seconds_by_machine(expected: pd.DataFrame, runs: pd.DataFrame) -> Table:
    """Expected seconds to each problem's own target, machine by machine."""
    own = expected[expected.measure == "seconds"].merge(runs[["problem", "target"]].drop_duplicates())
    frame = own[[*RULE, "machine"]].assign(reached=_fraction(own), seconds=own.expected)
    caption = "Expected seconds on each machine"
    return Table("seconds by machine", frame.rename(columns=_RENAMED), caption, own, folded=True)


def pairs(comparisons: pd.DataFrame) -> Table:
    """Every comparison of two rules. Those on final error are the same for each cost, and are given once."""
    measure = comparisons.measure.mask(comparisons.basis == "error", "error")
    frame = comparisons.assign(measure=measure.where(comparisons.basis == "cost", "final " + measure))
    frame = frame.drop_duplicates([*RULE, "measure", "other"])
    frame["verdict"] = np.select(
        [frame.clear, (frame.favours < 0) & (frame.p_holm < LEVEL), frame.no_success],
        ["first is better", "mixed: the evidence favours the second", "second never succeeded"],
        "no clear difference",
    )
    columns = [
        "problem",
        "measure",
        "algorithm",
        "other",
        "seeds",
        "ratio",
        *(["difference"] if "difference" in frame and frame.difference.notna().any() else []),
        "low",
        "high",
        "p_holm",
        "verdict",
    ]
    names = {**_RENAMED, "algorithm": "first", "other": "second", "ratio": "second / first"}
    names["difference"] = "first better by"
    return Table(
        "comparisons", frame[columns].rename(columns=names), "Every pair of rules", comparisons, True
    )


def exponents(found: pd.DataFrame) -> Table:
    """The scaling exponents."""
    machine = ["machine"] if found.machine.nunique() > 2 else []
    frame = found[["series", "algorithm", "measure", *machine, "sizes", "missed", "exponent", "low", "high"]]
    frame = frame.round(dict.fromkeys(["exponent", "low", "high"], 2))
    frame = frame.rename(columns={**_RENAMED, "missed": "runs missed"})
    return Table("scaling", frame, "Exponents of cost against size", found, folded=True)
