"""What a hidden unit computes. All that learnbench knows of an activation is in its entry here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from algorithms.kernels import elementary
from algorithms.kernels.simd import Code, Value


@dataclass(frozen=True)
class Activation:
    """A function z = f(a), whose derivative follows from z."""

    name: str
    on_arrays: Callable[[Any], Any]
    """f in NumPy."""
    on_vectors: Callable[[Code, Value], Value]
    """f in emitted code, on a vector of any length. NaN gives NaN."""
    flops: int
    times_slope: Callable[[Code, Value, Value], Value]
    """`(code, z, d)` gives d·f′(a) in emitted code, on vectors or scalars."""
    slope_flops: int
    gain: float
    """Its layers start from N(0, gain²/(inputs + 1))."""
    is_odd: bool = False
    """f − f(0) is odd, so a unit can change sign without changing the network's function."""
    is_homogeneous: bool = False
    """f(ca) = c·f(a) for c > 0, so a unit can change scale without changing the network's function."""

    @property
    def at_zero(self) -> float:
        """f(0)."""
        return float(self.on_arrays(0.0))


_ALL = (
    Activation(
        name="tanh",
        on_arrays=np.tanh,
        on_vectors=elementary.tanh,
        flops=1,
        times_slope=lambda code, z, d: d * (1.0 - z * z),
        slope_flops=3,
        gain=1.0,
        is_odd=True,
    ),
    Activation(
        name="relu",
        on_arrays=lambda a: np.maximum(a, 0.0),
        on_vectors=elementary.positive_part,
        flops=0,
        times_slope=lambda code, z, d: code.select(z > 0.0, d, 0.0),
        slope_flops=0,
        gain=math.sqrt(2),  # half of the units are off
        is_homogeneous=True,
    ),
    Activation(
        name="logistic",
        on_arrays=lambda a: np.exp(np.minimum(a, 0.0)) / (1 + np.exp(-np.abs(a))),
        on_vectors=elementary.logistic,
        flops=1,
        times_slope=lambda code, z, d: d * (z - z * z),
        slope_flops=3,
        gain=2.0,  # it is tanh(a/2), shifted and scaled
        is_odd=True,
    ),
)
ACTIVATIONS = {each.name: each for each in _ALL}

if TYPE_CHECKING:
    ActivationName = str
else:
    ActivationName = Literal[tuple(ACTIVATIONS)]
