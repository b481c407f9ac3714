"""Timing two implementations side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ROUNDS = 5


@dataclass(frozen=True)
class Target:
    """A row of the summary, with how many times as fast as the peer we mean to be, if we have an aim."""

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
    ours: Callable[[], Any]
    theirs: Callable[[], object] | None
    """Returns only when the work is done. None stands for the `seconds` on the clock of our own fit."""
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
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        fit = comparison.ours()
        wall = time.perf_counter() - start
        rounds.append((wall, seconds(comparison.theirs) if comparison.theirs else fit.seconds))
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return ours / comparison.our_work, theirs / comparison.their_work
