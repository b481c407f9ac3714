"""Checking that a stored run would come out the same, by doing a little of it again."""

import numpy as np

from harness.measuring.measurement import Measurement
from harness.measuring.observation import UNSTABLE

_SECONDS, _SHARE = 0.2, 0.1
"""A replay takes this long, which is all of most runs, or this share of a longer run."""
_RELATIVE, _OF_FIRST = 1e-7, 1e-13
"""Differences that rounding explains: relative to the value, and to the first of its curve."""


def replay_until(stored: Measurement) -> int | None:
    """The samples at which a replay of the run ends; None if it must be whole to show anything."""
    if not stored.curves.size or stored.row["status"] == "timeout":
        return None
    seconds = stored.curve("seconds")
    within = np.searchsorted(seconds, max(_SECONDS, _SHARE * seconds[-1]), side="right")
    return int(stored.curve("samples")[max(within - 1, 0)]) or None


def difference(stored: Measurement, replayed: Measurement) -> str:
    """The name of a column in which the two differ, or nothing."""
    is_whole, status = replay_until(stored) is None, replayed.row["status"]
    if status == "failed" or (is_whole and status != stored.row["status"]):
        return "status"
    if not (stored.curves.size and replayed.curves.size):
        return "" if is_whole else "status"
    _, old, new = np.intersect1d(stored.curve("samples"), replayed.curve("samples"), return_indices=True)
    if not len(old):
        return "samples"
    for name in replayed.curve_columns:
        if name not in stored.curve_columns:
            return name
        before, now = stored.curve(name)[old], replayed.curve(name)[new]
        is_measured_apart = name in ("seconds", UNSTABLE) or (name == "flops" and np.isnan(now).all())
        floor = _OF_FIRST * np.nan_to_num(abs(before[0]), posinf=0)
        if not (is_measured_apart or np.allclose(now, before, _RELATIVE, floor, equal_nan=True)):
            return name
    return ""
