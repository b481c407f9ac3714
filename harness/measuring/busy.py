"""Noticing that other programs took the processor from a run, and timing the run again.

The sign is wall time on the clock that was not processor time. A rule that sleeps or waits for a disk shows
it too, as may any rule where the processor's clock is coarse. In those cases it counts only if a loop that
never waits loses time as well.
"""

import functools
import math
import sys
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from harness.measuring.stepping import Trial

TOLERANCE = 0.1
"""The share of a run's time that it may lose."""
RETIMINGS = 2
_SHORT = 5e-3
"""A run of fewer seconds may well fit into one turn on a busy processor."""
_PROBE, _PROBES = 0.02, 3
"""The seconds in a loop that tests the machine, and how many in a row must lose time."""
_PROBE_LASTS = 1.0
_REST = 10
"""After retiming has failed, long runs are not retimed for this many times as long as it took."""


class _Attempt(Protocol):
    trial: Trial


Attempt = TypeVar("Attempt", bound=_Attempt)


def _waits() -> float:
    """How often this process has given up the processor of its own accord. Windows does not say."""
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


@functools.cache
def _tick() -> float:
    """The step of the processor's clock. Windows declares 0.1 µs, and moves by 16 ms."""
    began = time.process_time()
    while (now := time.process_time()) == began:
        pass
    return now - began


def _share_lost(trial: Trial) -> float:
    """Zero, unless it is too much."""
    lost = trial.wall_seconds - trial.processor_seconds
    return lost / trial.wall_seconds if lost > TOLERANCE * trial.wall_seconds and lost > 2 * _tick() else 0.0


def _loop_loses_time() -> bool:
    began, used, length = time.perf_counter(), time.process_time(), max(_PROBE, 10 * _tick())
    while (elapsed := time.perf_counter() - began) < length:
        pass
    return time.process_time() - used < (1 - 2 * TOLERANCE) * elapsed


class Retimer:
    """What this process has lately found out about the machine's load."""

    def __init__(self) -> None:
        self._is_busy, self._known_until, self._resting_until = False, -math.inf, -math.inf
        self._rules_that_wait: set[str] = set()

    def undisturbed(self, attempt: Callable[[], Attempt]) -> tuple[Attempt, bool]:
        """The first attempt that had the processor to itself, and False; or else the best, and True."""
        best, least = self._try(attempt)
        began = time.monotonic()
        for _ in range(RETIMINGS):
            if not least or not self._is_worth_retiming(best.trial):
                return best, bool(least)
            best, least = min((best, least), self._try(attempt), key=lambda pair: pair[1])
        if least and best.trial.processor_seconds >= _SHORT:
            self._resting_until = began + _REST * (time.monotonic() - began)
        return best, bool(least)

    def _try(self, attempt: Callable[[], Attempt]) -> tuple[Attempt, float]:
        """An attempt, and the share of its time that other programs took if that is too much."""
        waits = _waits()
        done = attempt()
        if not (lost := _share_lost(done.trial)) or _waits() == waits or self._is_busy_now():
            return done, lost
        if not math.isnan(waits) or done.trial.rule.spec in self._rules_that_wait:
            return done, 0.0
        # Either the rule waits or the load has passed. Only another attempt can tell.
        if _share_lost((again := attempt()).trial):
            self._rules_that_wait.add(done.trial.rule.spec)
        return min(done, again, key=lambda each: each.trial.wall_seconds), 0.0

    def _is_worth_retiming(self, trial: Trial) -> bool:
        if trial.processor_seconds < _SHORT and trial.wall_seconds < 10 * _SHORT:
            return True
        return time.monotonic() > self._resting_until and not self._is_busy_now()

    def _is_busy_now(self) -> bool:
        if time.monotonic() > self._known_until:
            self._is_busy = all(_loop_loses_time() for _ in range(_PROBES))
            self._known_until = time.monotonic() + _PROBE_LASTS
        return self._is_busy


retimer = Retimer()
