"""The tables that back up a report's verdicts."""

import numpy as np
import pandas as pd

from harness import statistics
from harness.reports.overview import Overview
from harness.reports.section import Table
from harness.reports.text import counted, listed, printable
from harness.results import KEYS
from harness.statistics.attainment import SOUND, counted_status, final_errors
from harness.statistics.means import expected_of
from harness.statistics.standing import CONTEST, RULE

_MESSAGE_LENGTH = 300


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
    return Table("broken runs", frame, data=broken[[*KEYS, "status", "message"]], extra=True)


def details(overview: Overview) -> list[Table]:
    """Tables of `harness.statistics`, with its names for their columns."""
    results, runs = overview.results, overview.results.runs
    pairs = overview.contests.all.comparisons().merge(overview.winners[CONTEST])
    errors, expected = final_errors(runs), statistics.expected_costs(results)
    by_machine = expected_of(errors[errors.machine != ""], [*RULE, "machine"]).drop(columns="mean")
    tables = {
        "overall": ("Each rule's record, with geometric means of its costs over the best", overview.overall),
        "comparisons": ("Each pair of rules", pairs),
        "targets": (
            "Success and geometric mean cost at several targets, with misses charged",
            expected[expected.problem.isin(overview.targeted)],
        ),
        "errors by machine": (
            "Geometric mean final errors under a budget in seconds, by machine",
            by_machine,
        ),
        "scaling": ("Exponents of cost against size", statistics.scaling_exponents(overview.by_spec)),
        "throughput": (
            "GFLOP/s: the median of finished runs, and their range",
            statistics.throughput(results),
        ),
    }
    if not overview.targeted:
        del tables["overall"]
    return [
        Table(name, _readable(data), caption, data, folded=True, extra=True)
        for name, (caption, data) in tables.items()
        if len(data)
    ]


def _readable(data: pd.DataFrame) -> pd.DataFrame:
    """Readers see a dash for what was never reached, and no empty column."""
    frame = data.replace([np.inf, -np.inf, ""], np.nan).dropna(axis=1, how="all")
    return frame.rename(columns={"algorithm": "rule"})
