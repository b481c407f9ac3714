"""The benchmarks that every tracked rule has, in the form that asv looks for."""

import contextlib
import gc
from collections.abc import Callable, Iterable
from typing import Any

from harness.tracking.case import Case

VERSION = 2
"""Raise it with any change to how the figures are taken. asv then starts a new history."""
COST_VERSION = 2
"""The same for the costs to target alone, which `harness.statistics` defines."""


def attributes(**values: Any) -> Callable[[Any], Any]:
    """Set asv's attributes on one benchmark."""

    def decorate(function: Any) -> Any:
        vars(function).update(values)
        return function

    return decorate


class SelfTimed:
    """A base whose `time_` benchmarks measure for themselves, and add the result to `seconds`.

    Each round gives asv one sample. Samples from one moment are correlated, and asv's test, which takes
    them as independent, would call a slow moment a regression.
    """

    rounds = 16  # asv's rank test needs seven, and with sixteen it sees a change through two spoilt rounds
    repeat = number = min_run_count = 1
    warmup_time = 0
    seconds = 0.0

    def timer(self) -> float:
        return self.seconds


class RuleBenchmarks(SelfTimed):
    """A subclass gives the case, and adds a `tracker` for each other figure."""

    case: Case

    def time_learning(self) -> None:
        self.seconds += self.case.seconds()


def tracker(figure: Callable[..., float], *arguments: str, **values: str) -> Any:
    """A benchmark that gives what this method of `Case` does. `values` are its attributes."""
    return attributes(**values)(lambda self: figure(self.case, *arguments))


def preload(cases: Iterable[Case]) -> None:
    """In asv's fork server, load every kernel and problem once, for all the benchmarks that it will fork."""
    for case in cases:
        with contextlib.suppress(Exception):  # the rule's own benchmarks will report it
            case.run(case.workload.seeds[0], min(case.workload.epochs, 1))
            _ = case.workload.minimum  # cached
    gc.freeze()


class Skipping(type):
    """A class's benchmarks that this commit lacks, and another has, are skipped rather than failed."""

    def __getattr__(cls, name: str) -> Any:
        if not name.startswith(("time_", "track_")):
            raise AttributeError(name)

        def missing(self: Any) -> None:
            """Never called."""

        def skip() -> None:
            raise NotImplementedError(f"This commit has no {cls.__name__}.{name}.")

        setattr(cls, name, attributes(setup=skip)(missing))
        return missing
