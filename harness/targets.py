"""When a run counts as having reached a target. Every cost to target, and every status, comes from here."""

import numpy as np

HOLD = 1.5
"""The error must stay at the target until the samples have grown by more than this factor.

Default checkpoints are no further apart, so one that only the budget placed never confirms a run.
"""
_ENDING = 0.9
"""Past this share of its samples, a run must still follow a truth that moves."""
_SHARE_OF_GAP, _SHARE_OF_MINIMUM = 1e-10, 1e-14
"""A default target: ten digits of the way to the minimum, but no finer than the minimum's own rounding."""


def checkpoint_at_target(
    samples: np.ndarray, errors: np.ndarray, target: float, stays_put: bool = False, truth_moves: bool = False
) -> int:
    """The first checkpoint from which the error is seen to hold at the target; `len(errors)` if none.

    It must hold at the next checkpoint, and at all up to `HOLD` times the samples. What comes later changes
    nothing, so neither does a longer budget. A run that has finished `stays_put` at its last error. Where the
    truth moves, a run that has lost it, over most of the last tenth of its samples, has not reached it.
    """
    count, is_under = len(errors), errors <= target
    if truth_moves and count and is_under[samples >= _ENDING * samples[-1]].mean() <= 0.5:
        return count
    padded = np.zeros(count + 2, bool)
    padded[1:-1] = is_under
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    for first, end in zip(edges[::2], edges[1::2], strict=True):
        is_long = end - first > 1 and samples[min(end, count - 1)] > HOLD * samples[first]
        if is_long or (end == count and stays_put):
            return first
    return count


def target_for_gap(gap: float, minimum: float) -> float:
    """The default target of a problem that starts that far above its minimum. Rounding sets a floor."""
    return max(_SHARE_OF_GAP * gap, _SHARE_OF_MINIMUM * abs(minimum))
