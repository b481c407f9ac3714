"""The benchmarks that every tracked rule has, in the form that asv looks for."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterable
from typing import Any

from harness.tracking.case import Case
from harness.tracking.timing import SelfTimed, attributes

VERSION = 2
"""Raise it with any change to how the figures are taken. asv then starts a new history."""
COST_VERSION = 2
"""The same for the costs to target alone, which `harness.statistics` defines."""


class RuleBenchmarks(SelfTimed):
    """A subclass gives the case, and adds each `error_benchmark` and `cost_benchmark`."""

    case: Case

    def time_learning(self) -> None:
        self.seconds += self.case.seconds()

    @attributes(unit="flops")
    def track_flops(self) -> float:
        return self.case.flops()

    @attributes(unit="bytes")
    def track_memory(self) -> int:
        return self.case.peak_bytes()


def error_benchmark(column: str, unit: str) -> Callable[..., float]:
    """A method that tracks one final error."""

    @attributes(unit=unit)
    def track(self: RuleBenchmarks) -> float:
        return self.case.error(column)

    return track


def cost_benchmark(cost: str, version: str) -> Callable[..., float]:
    """A method that tracks one cost to target."""

    @attributes(unit=cost, version=version)
    def track(self: RuleBenchmarks) -> float:
        return self.case.cost_to_target(cost)

    return track


def asv_mode() -> str:
    """What asv started this process to do: discover, check, run, run_server or setup_cache."""
    return "".join(sys.argv[1:2])


def preload(cases: Iterable[Case]) -> None:
    """In asv's fork server, load every kernel and problem once, for all the benchmarks that it will fork."""
    if asv_mode() != "run_server":
        return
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
