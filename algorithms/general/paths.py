"""Choosing the fastest path that gives NumPy's values."""

import functools
import textwrap
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from algorithms.contract import Array, CodePath
from algorithms.general.loop import UNREPEATABLE, Diverged
from algorithms.sources import explain, is_users

VECTOR = CodePath("vector")
TRIAL_STEPS = 4
"""The updates in a trial: enough for each state to reach the weights, even by way of another state."""

Runner = TypeVar("Runner")
TrialRun = Callable[[float], Array]
"""Gives what has been learned in a few updates, on made-up data of that scale."""

_MAX_REASON = 200  # characters, of Numba's messages, which run to pages
_SCALES = (1.0, 1e-3, 1e-6)  # smaller ones are for a rate that would blow up on data of order one
_MAX_GROWTH = 1e3  # beyond this a trial is blowing up, which magnifies rounding
_SHARE_OF_CHANGE, _SHARE_OF_SIZE = 1e-7, 1e-12  # what rounding may explain in a well-conditioned formula
_NUDGE, _SENSITIVITY = 1e-14, 100  # in any other, so many times the effect of so small a change in the data


class Mismatch(Exception):
    """A kernel does not do what NumPy does."""


class Guard:
    """What NumPy learns in a trial, from `start`. If NumPy cannot run the formula, making this raises why."""

    def __init__(self, in_numpy: TrialRun, start: Array) -> None:
        self._in_numpy, self._start = in_numpy, start
        errors, results = [], []
        for scale in _SCALES:
            try:
                results.append((scale, found := _outcome(in_numpy, scale)))
            except Exception as error:
                errors.append(error)
                continue
            if _size(found - start) < _MAX_GROWTH * _size(start):
                break
        if not results:
            raise errors[0]
        self.scale, self._expected = results[-1]
        # Not left to `check`, by when `in_numpy` may run the very kernel that is checked.
        self._nudged = _outcome(in_numpy, self.scale * (1 + _NUDGE))

    @functools.cached_property
    def is_repeatable(self) -> bool:
        """Whether NumPy gives the same again."""
        return np.array_equal(_outcome(self._in_numpy, self.scale), self._expected, equal_nan=True)

    def check_repeatable(self) -> None:
        """Raise unless it is, since a kernel would freeze whatever it is that changes."""
        if not self.is_repeatable:
            raise Mismatch(UNREPEATABLE)

    def check(self, run: TrialRun) -> None:
        """Raise unless `run` gives what NumPy does."""
        found, expected = _outcome(run, self.scale), self._expected
        if not (np.isfinite(found).all() or np.isfinite(expected).all()):
            return
        gap = _size(found - expected)
        if gap <= _SHARE_OF_CHANGE * _size(expected - self._start) + _SHARE_OF_SIZE * _size(expected):
            return
        if not gap <= _SENSITIVITY * _size(self._nudged - expected):
            raise Mismatch(f"its values differed from NumPy's by {gap:.2g} in a trial")


def check_same_trace(first: tuple[object, Array], second: tuple[object, Array]) -> None:
    """Raise unless two traces have one structure and one set of constants.

    A trial misses random numbers that count only later, as after a warm-up. A kernel would freeze them.
    """
    if first[0] != second[0] or first[1].tobytes() != second[1].tobytes():
        raise Mismatch(UNREPEATABLE)


def _outcome(run: TrialRun, scale: float) -> Array:
    try:
        return run(scale)
    except Diverged:
        return np.array(np.nan)


def _size(array: Array) -> float:
    return float(np.abs(array).max())


def fastest(
    numpy: Callable[[], Runner], numba: Callable[[], Runner], vector: Callable[[], Runner] | None = None
) -> tuple[Runner, CodePath]:
    """What the first path to raise nothing makes, from `vector` back to `numpy`."""
    reasons: list[str] = []
    for name, label, make in (("vector", "No vector kernel", vector), ("numba", "No Numba kernel", numba)):
        try:
            if make:
                return make(), CodePath(name, " ".join(reasons))
        except Exception as error:
            reasons.append(f"{label}: {_reason(error)}.")
    return numpy(), CodePath("numpy", " ".join(reasons))


def _reason(error: Exception) -> str:
    """An error's text, with its place only if that is in the user's code."""
    kind, _, rest = explain(error).partition(": ")
    text, _, place = rest.rpartition(" (")
    text = textwrap.shorten(text, _MAX_REASON, placeholder=" …").rstrip(".") or kind
    return f"{text} ({place}" if is_users(place.rpartition(", line")[0]) else text
