"""When a run counts as having reached a target. Every cost to target comes from here."""

import numpy as np


def checkpoint_at_target(errors: np.ndarray, target: float) -> int:
    """The first checkpoint from which the error stays at or under the target; `len(errors)` if none."""
    (above,) = (~(errors <= target)).nonzero()
    return int(above[-1]) + 1 if len(above) else 0


def target_for_gap(gap: float, minimum: float) -> float:
    """The default target of a problem that starts that far above its minimum. Rounding sets a floor."""
    return max(1e-10 * gap, 1e-14 * abs(minimum))
