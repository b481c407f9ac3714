"""The tables that back up a report's verdicts."""

import numpy as np
import pandas as pd

from harness import statistics
from harness.reports.overview import Overview
from harness.reports.section import Table
from harness.reports.text import counted, listed, printable
from harness.results import KEYS
from harness.statistics.attainment import counted_status, final_errors, is_sound
from harness.statistics.means import expected_of
from harness.statistics.standing import CONTEST, RULE

_MESSAGE_LENGTH = 300
_CAPTIONS = {
    "overall": "Each rule's record, with geometric means of its costs over the best",
    "comparisons": "Each pair of rules",
    "targets": "Success and geometric mean cost at several targets, with misses charged",
    "errors by machine": "Geometric mean final errors under a budget in seconds, by machine",
    "scaling": "Exponents of cost against size",
    "throughput": "GFLOP/s: the median of finished runs, and their range",
}


def breakdowns(overview: Overview) -> Table:
    """The runs that diverged, failed or timed out, gathered by problem and rule, with failures first."""
    runs, rows = overview.results.runs, []
    broken = runs[[*KEYS, "status", "message"]].assign(status=counted_status(runs))[~is_sound(runs)]
    broken = broken.sort_values("status", key=lambda status: status.eq("diverged"), kind="stable")
    for key, own in broken.groupby([*RULE, "status"], sort=False):
        first, *others = dict.fromkeys(map(printable, own.message))
        text = first if len(first) <= _MESSAGE_LENGTH else first[:_MESSAGE_LENGTH] + "…"
        text += f" (and {counted(len(others), 'other message')})" if others else ""
        rows.append((*key, listed(own.seed), text))
    frame = pd.DataFrame(rows, columns=["problem", "rule", "status", "seeds", "message"])
    return Table("broken runs", frame, data=overview.exported(broken), extra=True)


def details(overview: Overview) -> list[Table]:
    """Tables of `harness.statistics`, with its names for their columns."""
    results, runs = overview.results, overview.results.runs
    pairs = overview.contests.all.comparisons().merge(overview.winners[CONTEST])
    errors, expected = final_errors(runs), statistics.expected_costs(results)
    by_machine = expected_of(errors[errors.machine != ""], [*RULE, "machine"]).drop(columns="mean")
    tables = {
        "overall": overview.overall if overview.targeted else [],
        "comparisons": pairs,
        "targets": expected[expected.problem.isin(overview.targeted)],
        "errors by machine": by_machine,
        "scaling": statistics.scaling_exponents(overview.by_spec),
        "throughput": statistics.throughput(results),
    }
    return [
        Table(name, _readable(data), _CAPTIONS[name], overview.exported(data), folded=True, extra=True)
        for name, data in tables.items()
        if len(data)
    ]


def _readable(data: pd.DataFrame) -> pd.DataFrame:
    """Readers see a dash for what was never reached, and no empty column."""
    frame = data.replace([np.inf, -np.inf, ""], np.nan).dropna(axis=1, how="all")
    return frame.rename(columns={"algorithm": "rule"})
