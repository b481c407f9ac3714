"""The benchmarks that every tracked rule has, in the form that asv looks for."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterable
from typing import Any

from harness.tracking.case import Case
from harness.tracking.timing import SelfTimed, attributes


class RuleBenchmarks(SelfTimed):
    """A subclass gives the case for asv's parameters, and adds an `error_benchmark` for each error."""

    version = "1"  # raise it with any change that moves the figures, here or in case.py

    def case(self, *parameters: str) -> Case:
        """What to measure. NotImplementedError makes asv skip it."""
        raise NotImplementedError

    def setup(self, *parameters: str) -> None:
        self.case(*parameters)

    def time_learning(self, *parameters: str) -> None:
        self.seconds += self.case(*parameters).seconds()

    @attributes(unit="flops")
    def track_flops(self, *parameters: str) -> float:
        return self.case(*parameters).flops()

    @attributes(unit="bytes")
    def track_memory(self, *parameters: str) -> int:
        return self.case(*parameters).peak_bytes()

    @attributes(unit="samples")
    def track_samples_to_target(self, *parameters: str) -> float:
        return self.case(*parameters).cost_to_target("samples")

    @attributes(unit="flops")
    def track_flops_to_target(self, *parameters: str) -> float:
        return self.case(*parameters).cost_to_target("flops")


def error_benchmark(column: str, unit: str) -> Callable[..., float]:
    """A method that tracks one final error."""

    @attributes(unit=unit)
    def track(self: RuleBenchmarks, *parameters: str) -> float:
        return self.case(*parameters).error(column)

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
    gc.freeze()


class Skipping(type):
    """A class's benchmarks that this commit lacks, and another has, are skipped rather than failed."""

    def __getattr__(cls, name: str) -> Any:
        if not name.startswith(("time_", "track_")):
            raise AttributeError(name)

        def lacking(self: Any, *parameters: str) -> None:
            """Never called."""

        def skip(*parameters: str) -> None:
            raise NotImplementedError(f"This commit has no {cls.__name__}.{name}.")

        setattr(cls, name, attributes(setup=skip)(lacking))
        return lacking
