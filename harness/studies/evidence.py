"""From a measurement for each seed to a verdict.

A run that diverged is NaN. Every comparison with NaN is false, so a test that is written as what the claim
promises counts that run against the claim.
"""

from typing import Any, NamedTuple

import numpy as np

from harness.reports.text import number, span
from harness.statistics.inference import success_interval

Answer = bool | None
"""None where the seeds cannot tell."""

RELIABLE = 0.75
"""The share of seeds that a claim must be shown to hold on."""
METHOD = [
    "Unless its section says otherwise, a claim is a test that each seed passes or misses, and a run that "
    "diverged misses it. The claim holds if the exact 95% interval of the pass rate lies above "
    f"{RELIABLE:.0%}, fails if it lies below, and is otherwise unclear. Where a claim does not hold as "
    "made, but does in a narrower case that is also tested, the verdict names that case, which need not be "
    "the exact boundary.",
    "Values are medians over seeds, in which a diverged run is the worst. Brackets and shaded bands are "
    "distribution-free 95% intervals of the median. The counts of converged runs at the top use each "
    "problem's general target, and play no part in the verdicts.",
]


class Claim(NamedTuple):
    """A row of the table at the head of a report."""

    claim: str
    measurement: str
    verdict: str


def reliably(passed: Any) -> Answer:
    """Whether more than three seeds in four pass."""
    low, high = success_interval(np.sum(passed), len(passed))
    return True if low > RELIABLE else False if high < RELIABLE else None


def verdict(as_made: Answer, narrower: Answer = False, condition: str = "") -> str:
    """The verdict on a claim as it was made, or failing that under a condition."""
    if as_made:
        return "holds"
    if narrower:
        return f"holds {condition}" if as_made is None else f"holds only {condition}"
    return "fails" if as_made is False and narrower is False else "unclear"


def tally(passed: Any) -> str:
    """As in `28 of 30 seeds`."""
    return f"{np.sum(passed)} of {len(passed)} seeds"


def median_interval(values: Any, worst: float = np.inf) -> tuple[Any, Any, Any]:
    """The median along the first axis, and the order statistics that bound it; NaN if there are too few."""
    ordered = np.sort(np.where(np.isnan(values), worst, values), axis=0)
    count = len(ordered)
    middle = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    outside = int(np.sum(success_interval(np.arange(count), count)[1] < 0.5))
    if not outside:
        return middle, middle * np.nan, middle * np.nan
    return middle, ordered[outside - 1], ordered[-outside]


def median(values: Any, worst: float = np.inf, interval: bool = False) -> str:
    """The median as text, with its interval if asked, and always with the number of diverged runs."""
    lost = int(np.isnan(values).sum())
    middle, low, high = map(float, median_interval(values, worst))
    notes = [span(low, high)] if interval and np.isfinite(low) else []
    notes += [f"{lost} of {len(values)} diverged"] if lost else []
    return number(middle) + (f" ({'; '.join(notes)})" if notes else "")


def estimate(values: Any, worst: float = np.inf) -> str:
    """The median with its interval."""
    return median(values, worst, interval=True)
