"""The state that the compiled optimisers share in form: rows as long as w, and one record of scalars."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Optimiser
from algorithms.kernels.jit import helper
from algorithms.kernels.simd import aligned_zeros
from algorithms.kernels.triangular import block_width

_UNLIMITED = 2**62  # iterations; it fits an int64


@helper
def finite(x: float) -> bool:
    """`math.isfinite` by a comparison. Numba's own spends a flop."""
    return abs(x) < math.inf


def scalars_type(integers: str, doubles: str) -> np.dtype:
    """A record of the named fields, after `finished`, the iterations done `k`, and their limit."""
    fields = [(name, np.int64) for name in ("finished", "k", "iterations", *integers.split())]
    return np.dtype([*fields, *((name, np.float64) for name in doubles.split())])


@dataclass(slots=True)
class OptimiserState:
    vectors: Array
    """Rows padded with zeros, to the width of a table of residuals. The first is the last accepted w."""
    scalars: Any
    size: int
    factors: Array | None = None
    """Any further numbers of the optimiser's own."""
    table: Array | None = None
    """For a least-squares rule, J and r at the last point that was tried."""

    @classmethod
    def of(
        cls, w: Array, rows: int, kind: np.dtype, iterations: int | None, **first: float
    ) -> "OptimiserState":
        """The state at w. Scalars that are not named start at zero."""
        vectors = aligned_zeros(rows, block_width(len(w) + 1))
        vectors[0, : len(w)] = w
        return cls(vectors, np.frombuffer(bytearray(_record(kind, iterations, **first)), kind), len(w))


@functools.lru_cache(maxsize=64)
def _record(kind: np.dtype, iterations: int | None, **first: float) -> bytes:
    scalars = np.zeros(1, kind)
    for name, value in {"iterations": min(iterations or _UNLIMITED, _UNLIMITED), **first}.items():
        scalars[name] = value
    return scalars.tobytes()


class CompiledOptimiser(Optimiser):
    """An optimiser whose state is an `OptimiserState`."""

    def weights(self, state: OptimiserState) -> Array:
        return state.vectors[0, : state.size]

    def diagnostics(self, state: OptimiserState) -> dict[str, float]:
        return {"iterations": state.scalars.item(0)[1]}

    def finished(self, state: OptimiserState) -> bool:
        return bool(state.scalars.item(0)[0])
