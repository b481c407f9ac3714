"""How steps rise and fall over a run, in every family. The functions run in NumPy, in a trace or compiled."""

from typing import Any, NamedTuple

import numpy as np

from algorithms.kernels.jit import helper


class StepShape(NamedTuple):
    """The defaults leave a schedule as it is."""

    exponent: float = 1.0
    warmup: float = 0.0
    """In samples."""
    descent: float = 0.0
    """The samples of the half cosine, which follows the warm-up."""

    @property
    def envelope_flops(self) -> int:
        return 3 * bool(self.warmup) + 6 * bool(self.descent)

    @property
    def flops(self) -> int:
        """What it adds to a step of c/(t + t₀)."""
        return 3 * (self.exponent != 1) + self.envelope_flops


UNSHAPED = StepShape()


@helper
def decayed(rate: Any, t: Any, decay: float, exponent: float) -> Any:
    """The step after t samples."""
    return rate / (1.0 + t / decay) ** exponent


@helper
def enveloped(rate: Any, t: Any, warmup: float, descent: float) -> Any:
    """The step after t samples, under a linear rise and then a half cosine. It never reaches zero."""
    if warmup:
        rate = rate * np.minimum((t + 1.0) / warmup, 1.0)
    if descent:
        root = np.cos(np.maximum(t - warmup, 0.0) * (0.5 * np.pi / descent))
        rate = rate * root * root  # ½(1 + cos 2a), which would cancel near the end
    return rate
