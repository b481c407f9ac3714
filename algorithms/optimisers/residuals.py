"""Residuals r(w) with their Jacobian J, for rules that minimise ½‖r‖²."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from algorithms.arrays import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.simd import aligned_zeros
from algorithms.kernels.triangular import block_width
from algorithms.optimisers.handles import (
    EVALUATIONS,
    ROWS,
    SIZE,
    WIDTH,
    Entry,
    Handle,
    call,
    checked_points,
    entry_of,
    new_handle,
)

ResidualFunction = Callable[[Array], tuple[Array, Array]]

MAX_VARIABLES = 2000
"""A step factorises an n×n matrix, which then takes billions of flops."""
MAX_ENTRIES = 10**8
"""Of the Jacobian, which then takes 0.8 GB."""


def too_large(size: int, count: int = 0) -> str:
    """Why so many variables and residuals are too many for a dense Jacobian, or nothing if they are not."""
    advice = "Use lbfgs or scg, which need no Jacobian."
    if size > MAX_VARIABLES:
        limit = f"{size:,} variables, and the limit is {MAX_VARIABLES:,}"
    elif size * count > MAX_ENTRIES:
        limit = f"a Jacobian of {count:,} × {size:,}, and the limit is {MAX_ENTRIES:,} entries"
    else:
        return ""
    return f"The problem is too large for a least-squares rule: it has {limit}. {advice}"


@kernel(allocates=False)
def evaluate_residuals(handle: Handle, w: Array, table: Array) -> float:
    """½‖r‖² at w, for compiled code. It fills in a `Residuals.table()`, and counts as one evaluation."""
    if len(w) < handle[SIZE] or table.shape != (handle[ROWS], handle[WIDTH]):
        raise ValueError("evaluate_residuals needs w of the objective's size, and the residuals' own table.")
    handle[EVALUATIONS] += 1
    return call(handle, w, table)


class Residuals:
    """`count` residuals of `size` variables. Nothing is compiled until they are used."""

    def __init__(self, count: int, size: int, flops: float | None, entry: Callable[[], Entry]) -> None:
        self.count, self.size = count, size
        self.flops = flops
        """The flops of the residuals with their Jacobian, or None if uncounted."""
        self._entry, self._shape = entry, (count, block_width(size + 1))
        self._handle: Handle | None = None

    @classmethod
    def of(cls, function: ResidualFunction, count: int, size: int, flops: float | None = None) -> "Residuals":
        """Those of `function(w) -> (residuals, jacobian)`, which is plain Python or `@njit`."""
        check = functools.partial(checked_pair, size=size, count=count)
        total = None if flops is None else flops + 2 * count + 1
        return cls(count, size, total, lambda: entry_of(function, check, _store_table))

    @property
    def handle(self) -> Handle:
        """What compiled code passes to `evaluate_residuals`."""
        if self._handle is None:
            address, context, self._keep = self._entry()
            self._handle = new_handle(address, self.size, self._shape, context)
        return self._handle

    @property
    def evaluations(self) -> int:
        """How often they have been evaluated."""
        return 0 if self._handle is None else self._handle.item(EVALUATIONS)

    def table(self) -> Array:
        """Room for an evaluation: J is `table[:, :size]` and r is `table[:, size]`. The rest is padding."""
        return aligned_zeros(*self._shape)

    def __call__(self, w: ArrayLike) -> tuple[Array, Array]:
        """The residuals at w, and their Jacobian, which has a row for each."""
        table = self.table()
        evaluate_residuals(self.handle, checked_points(w, self.size), table)
        return table[:, self.size].copy(), table[:, : self.size].copy()


def checked_pair(result: Any, size: int, count: int | None = None) -> tuple[Array, Array]:
    """What a function of residuals returned, in float64, or a ValueError."""
    if not (isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 1):
        raise ValueError("The function must return a pair: a vector of residuals, and their Jacobian.")
    r, J = result
    if not len(r) or count not in (None, len(r)):
        raise ValueError(
            f"The function must return {count or 'some'} residuals at every point, not {len(r)}."
        )
    if not isinstance(J, np.ndarray | list | tuple) and not hasattr(J, "__array__"):
        raise ValueError(f"The Jacobian must be a dense array, not {type(J).__name__}.")
    if np.shape(J) != (len(r), size):
        raise ValueError(
            f"The Jacobian must have a row for each residual and a column for each variable, which is shape "
            f"{(len(r), size)}, not {np.shape(J)}."
        )
    if np.iscomplexobj(r) or np.iscomplexobj(J):
        raise ValueError(
            "The residuals must be real. Return their real and imaginary parts as separate ones."
        )
    return np.require(r, np.float64, ("C", "W", "E")), np.require(J, np.float64, ("C", "W", "E"))


@helper
def _half_square(r: Array) -> float:
    total = 0.0
    for i in range(len(r)):
        total += r[i] * r[i]
    return 0.5 * total


@kernel(allocates=False)
def _store_table(r: Array, J: Array, size: int, table: Array) -> tuple[bool, float]:
    if len(r) != len(table) or J.shape != (len(r), size):
        return False, 0.0
    for i in range(len(r)):
        for j in range(size):
            table[i, j] = J[i, j]
        table[i, size] = r[i]
    return True, _half_square(r)


@kernel(allocates=False)
def store_gradient(r: Array, J: Array, size: int, out: Array) -> tuple[bool, float]:
    """Write Jᵀr to the one row of `out`, as `entry_of` asks."""
    if J.shape != (len(r), size):
        return False, 0.0
    if len(out):
        out[0, :] = 0.0
        for i in range(len(r)):
            for j in range(size):
                out[0, j] += r[i] * J[i, j]
    return True, _half_square(r)
