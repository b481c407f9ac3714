"""How times are handed to asv."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def attributes(**values: Any) -> Callable[[Function], Function]:
    """Set asv's attributes on one benchmark."""

    def decorate(function: Function) -> Function:
        vars(function).update(values)
        return function

    return decorate


class SelfTimed:
    """A base whose `time_` benchmarks measure for themselves, and add the result to `seconds`.

    Each round gives asv one sample. Samples from one process and one moment are correlated, and asv's
    test, which takes them as independent, would call a slow moment a regression.
    """

    rounds = 16  # asv's rank test needs seven, and with sixteen it sees a change through two spoilt rounds
    repeat = number = min_run_count = 1
    warmup_time = 0
    seconds = 0.0

    def timer(self) -> float:
        return self.seconds
