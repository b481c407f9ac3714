"""A network of tanh layers, with linear outputs and squared error, or softmax and cross-entropy."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorithms.contract import Array
from algorithms.kernels.backprop import LOSS_AND_GRADIENT, compiled_pass, pass_flops
from algorithms.kernels.layout import Plan, lay_out
from algorithms.kernels.simd import aligned_zeros
from algorithms.networks.evaluation import compiled_objective, gradient
from algorithms.optimisers.objective import Objective

__all__ = ["Network", "gradient"]


@dataclass(frozen=True)
class Network:
    """An architecture. Its weights are one flat vector, which `layers` and `flatten` translate."""

    sizes: tuple[int, ...]
    """The inputs, each hidden layer's units, and the outputs."""
    classify: bool

    def __post_init__(self) -> None:
        if len(self.sizes) < 3 or min(self.sizes) < 1:
            raise ValueError(f"A network needs inputs, hidden units and outputs, but has sizes {self.sizes}.")

    @functools.cached_property
    def size(self) -> int:
        """The number of weights, biases included."""
        return sum((inputs + 1) * units for inputs, units in itertools.pairwise(self.sizes))

    def layers(self, w: Array) -> list[tuple[Array, Array]]:
        """Each layer's (W, b), as views of w. W is outputs×inputs."""
        if w.shape != (self.size,):
            raise ValueError(f"The network has {self.size} weights, but was given shape {w.shape}.")
        layers, start = [], 0
        for inputs, units in itertools.pairwise(self.sizes[:-1]):
            block = w[start : start + (inputs + 1) * units].reshape(inputs + 1, units)
            layers.append((block[1:].T, block[0]))
            start += block.size
        outputs = self.sizes[-1]
        return [*layers, (w[start:-outputs].reshape(outputs, -1), w[-outputs:])]

    def flatten(self, layers: Iterable[tuple[ArrayLike, ArrayLike]]) -> Array:
        """The flat vector of each layer's (W, b)."""
        w, layers = np.empty(self.size), list(layers)
        views = self.layers(w)
        wanted, given = ([tuple(map(np.shape, layer)) for layer in each] for each in (views, layers))
        if given != wanted:
            raise ValueError(f"The layers' (W, b) must have shapes {wanted}, not {given}.")
        for (W, b), layer in zip(views, layers, strict=True):
            W[:], b[:] = layer
        return w

    def initial(self, rng: np.random.Generator, scale: float | None) -> Array:
        """Starting weights from N(0, scale²), or by default from N(0, 1/(inputs + 1)) in each layer."""
        return rng.standard_normal(self.size) * (_default_scales(self.sizes) if scale is None else scale)

    def outputs(self, w: Array, X: Array) -> Array:
        """The linear outputs, or the class probabilities, for each row of X."""
        *hidden, (W_out, b_out) = self.layers(w)
        for W, b in hidden:
            X = np.tanh(X @ W.T + b)
        Y = X @ W_out.T + b_out
        if not self.classify:
            return Y
        Y = np.exp(Y - Y.max(axis=1, keepdims=True))
        return Y / Y.sum(axis=1, keepdims=True)

    def objective(self, X: Array, T: Array) -> Objective:
        """E summed over the rows, as a function of the weights. It reads X and T in place."""
        X, T = np.ascontiguousarray(X, dtype=np.float64), np.ascontiguousarray(T, dtype=np.float64)
        if (X.shape[1:], T.shape) != (self.sizes[:1], (len(X), self.sizes[-1])):
            wanted = f"N×{self.sizes[0]} and N×{self.sizes[-1]}"
            raise ValueError(
                f"The network's inputs and targets must be {wanted}, not {X.shape} and {T.shape}."
            )
        arrays = self.workspace(), X, T
        context = [*(array.ctypes.data for array in arrays), len(X)]
        return Objective(compiled_objective().address, self.size, self.flops(len(X)), context, arrays)

    def workspace(self) -> Array:
        """The memory that `gradient` works in. It is valid in this process only."""
        head, _, length = self.layout()
        work = aligned_zeros(length)
        work[: len(head)] = head.view(np.float64)
        return work

    def layout(self) -> tuple[NDArray[np.int64], Plan, int]:
        """The integers that head a workspace, its plan, and its length."""
        return _layout(self.sizes, self.classify)

    def flops(self, rows: int) -> int:
        """The flops of the loss and its gradient on so many rows."""
        return rows * pass_flops(self.sizes, self.classify, LOSS_AND_GRADIENT)


@functools.lru_cache(maxsize=256)
def _layout(sizes: tuple[int, ...], classify: bool) -> Any:
    return lay_out(sizes, classify, compiled_pass().address)


@functools.lru_cache(maxsize=8)
def _default_scales(sizes: tuple[int, ...]) -> Array:
    fan_in = np.add(sizes[:-1], 1)
    return np.repeat(fan_in**-0.5, fan_in * np.array(sizes[1:]))
