"""Whether a run was disturbed: its wall time exceeds its processor time, through no wait of its own."""

import math
import sys
from typing import NamedTuple

TOLERANCE = 0.1
"""The share of its time that a run may lose, which is also the least lead that wins on seconds."""
_RESOLUTION = 2 / 64 if sys.platform == "win32" else 0.0
"""Windows counts processor time in steps of 1/64 s."""

suspensions: list[int] = []
"""A worker adds to this whenever it is resumed after being stopped from outside."""


class Waits(NamedTuple):
    """What the system has counted so far of this process's waiting."""

    voluntary: int
    """Sleeps, and waits for a disk or a thread."""
    queued_seconds: float
    """The time in which this thread was ready to run and had no processor. Only Linux tells."""
    suspensions: int


def waits() -> Waits:
    """The counts at this moment."""
    if sys.platform == "win32":
        return Waits(0, 0.0, 0)
    import resource

    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:  # noqa: PTH123
            queued = int(file.read().split()[1]) / 1e9
    except OSError:
        queued = 0.0
    return Waits(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw, queued, len(suspensions))


def was_disturbed(wall_seconds: float, lost_seconds: float, before: Waits) -> bool:
    """Whether other programs took too much of a run, which lost so much time since `before`."""
    allowed = max(TOLERANCE * wall_seconds, _RESOLUTION)
    if lost_seconds <= allowed:
        return False
    now = waits()
    has_waited = now.voluntary > before.voluntary and now.suspensions == before.suspensions
    return (now.queued_seconds - before.queued_seconds if has_waited else math.inf) > allowed
