"""A function with its gradient, in a form that both Python and compiled optimisers can call."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from algorithms.arrays import Array
from algorithms.kernels.jit import kernel
from algorithms.optimisers.handles import (
    C_SIGNATURE,
    CONTEXT,
    EVALUATIONS,
    SIZE,
    Handle,
    call,
    checked_points,
    entry_of,
    new_handle,
)
from algorithms.optimisers.residuals import (
    ResidualFunction,
    Residuals,
    checked_pair,
    store_gradient,
    too_large,
)

__all__ = ["CONTEXT", "C_SIGNATURE", "Function", "Handle", "Objective", "evaluate"]

Function = Callable[[Array], tuple[float, Array]]


@kernel(allocates=False)
def evaluate(handle: Handle, w: Array, gradient: Array) -> float:
    """The loss at w, for compiled code. It fills in `gradient`, and counts as one evaluation."""
    if len(w) < handle[SIZE] or len(gradient) < handle[SIZE]:
        raise ValueError("evaluate needs w and gradient to have the objective's size.")
    handle[EVALUATIONS] += 1
    return call(handle, w, gradient)


@kernel(allocates=False)
def _survey(handle: Handle, weights: Array, gradient: Array, losses: Array, norms: Array) -> None:
    for k in range(len(weights)):
        losses[k] = call(handle, weights[k], gradient.ctypes.data if len(gradient) else np.uintp(0))
        square = 0.0 if len(gradient) else np.nan
        for i in range(len(gradient)):
            square += gradient[i] * gradient[i]
        norms[k] = np.sqrt(square)


class Objective:
    """A loss and its gradient. `Objective.of`, `Objective.of_residuals` and `Network.objective` make one."""

    def __init__(
        self, address: int, size: int, flops: float | None, context: Sequence[int], keep: Any
    ) -> None:
        self.size = size
        """The number of variables."""
        self.flops = flops
        """The flops of one evaluation, or None if uncounted."""
        self.handle = new_handle(address, size, (1, size), context)
        """What compiled code passes to `evaluate`. It is valid for as long as the objective is kept."""
        self._keep = keep  # all that the handle points to
        self._residuals: Residuals | None = None

    @classmethod
    def of(cls, function: Function, size: int, flops: float | None = None) -> "Objective":
        """The objective of `function(w) -> (loss, gradient)`, which is plain Python or `@njit`."""
        address, context, keep = entry_of(function, functools.partial(_checked, size), _store)
        return cls(address, size, flops, context, keep)

    @classmethod
    def of_residuals(
        cls, function: ResidualFunction, start: Array, flops: float | None = None
    ) -> "Objective":
        """½‖r‖² for `function(w) -> (residuals, jacobian)`. One call, at `start`, shows their sizes."""
        size = len(start)
        count = len(checked_pair(function(start.copy()), size)[0])
        check = functools.partial(checked_pair, size=size, count=count)
        address, context, keep = entry_of(function, check, store_gradient)
        total = None if flops is None else flops + 2 * count * (size + 1) + 1
        objective = cls(address, size, total, context, keep)
        objective.residuals = Residuals.of(function, count, size, flops)
        return objective

    @property
    def residuals(self) -> Residuals:
        """`r, J = objective.residuals(w)`, where the loss is ½‖r‖². Each call counts as one evaluation.

        A classifier's are its probabilities less the targets, though its loss is the cross-entropy.
        """
        if reason := too_large(self.size, self._residuals.count if self._residuals else 0):
            raise ValueError(reason)
        if self._residuals is None:
            raise ValueError("This objective has no residuals for a least-squares rule. Use lbfgs or scg.")
        return self._residuals

    @residuals.setter
    def residuals(self, residuals: Residuals) -> None:
        self._residuals = residuals

    @property
    def evaluations(self) -> int:
        """How often it or its residuals have been evaluated, from Python or from compiled code."""
        return self.handle.item(EVALUATIONS) + (self._residuals.evaluations if self._residuals else 0)

    def tally(self) -> tuple[int, int]:
        """The evaluations so far of the gradient, and of the residuals."""
        return self.handle.item(EVALUATIONS), self._residuals.evaluations if self._residuals else 0

    def flops_since(self, tally: tuple[int, int]) -> float:
        """The flops of the evaluations since that `tally()`, or NaN if any is uncounted."""
        gradients, jacobians = self.tally()
        kinds = (gradients - tally[0], self), (jacobians - tally[1], self._residuals or self)
        return sum(calls * (math.nan if kind.flops is None else kind.flops) for calls, kind in kinds if calls)

    def __call__(self, w: ArrayLike) -> tuple[float, Array]:
        """The loss at w, and its gradient."""
        gradient = np.empty(self.size)
        return evaluate(self.handle, checked_points(w, self.size), gradient), gradient

    def survey(self, weights: ArrayLike, gradients: bool) -> tuple[Array, Array]:
        """The loss and the gradient's norm (NaN unless asked for) at each row. No evaluation is counted."""
        points = checked_points(weights, self.size, 2)
        losses, norms = np.empty(len(points)), np.empty(len(points))
        _survey(self.handle, points, np.empty(self.size if gradients else 0), losses, norms)
        return losses, norms

    def __reduce__(self) -> NoReturn:
        raise TypeError("An Objective holds addresses, so it cannot be copied or pickled. Make another.")


def _checked(size: int, result: Any) -> tuple[float, Array]:
    if not (isinstance(result, tuple | list) and len(result) == 2 and np.ndim(result[0]) == 0):
        raise ValueError("An objective must return a pair: its loss, which is one number, and its gradient.")
    if np.shape(result[1]) != (size,):
        raise ValueError(f"The objective's gradient must have shape ({size},), not {np.shape(result[1])}.")
    return float(result[0]), np.require(result[1], np.float64, ("C", "W", "E"))


@kernel(allocates=False)
def _store(loss: float, gradient: Array, size: int, out: Array) -> tuple[bool, float]:
    if gradient.shape != (size,):
        return False, 0.0
    for i in range(size * len(out)):
        out[0, i] = gradient[i]
    return True, float(loss)
