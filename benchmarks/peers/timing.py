"""Timing two implementations side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

ROUNDS = 5


@dataclass(frozen=True)
class Target:
    """A row of the summary: how many times as fast as a peer we mean to be."""

    what: str
    peer: str
    mean: float | None = None
    """The least geometric mean of the ratios."""
    least: float | None = None
    """The least ratio in any one case."""


@dataclass(frozen=True)
class Comparison:
    """One case. Whoever makes it has already run both sides once and checked that their results agree."""

    target: Target
    case: str
    ours: Callable[[], object]
    theirs: Callable[[], object]
    """Returns only when the work is done."""
    unit: str = "call"
    our_work: float = 1.0
    """The units (samples, gradients, flops) in one call of `ours`."""
    their_work: float = 1.0


def seconds(function: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_both(comparison: Comparison) -> tuple[float, float]:
    """Our and their median seconds per unit of work, over interleaved rounds."""
    rounds = [(seconds(comparison.ours), seconds(comparison.theirs)) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return ours / comparison.our_work, theirs / comparison.their_work
