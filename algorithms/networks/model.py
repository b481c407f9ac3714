"""A feed-forward network, with linear outputs and squared error, or softmax and cross-entropy."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

from algorithms.arrays import Array
from algorithms.kernels.activations import ACTIVATIONS, Activation
from algorithms.kernels.backprop import LOSS_AND_GRADIENT, compiled_pass, pass_flops
from algorithms.kernels.layout import NetworkPlan, lay_out
from algorithms.kernels.penalty import penalty_flops
from algorithms.kernels.products import compiled_product
from algorithms.kernels.simd import aligned_zeros
from algorithms.networks.evaluation import compiled_objective, gradient
from algorithms.networks.jacobian import network_residuals
from algorithms.optimisers.objective import Objective
from algorithms.parameters import suggest

__all__ = ["Network", "Precision", "gradient"]

Precision = Literal["float64", "float32"]


@dataclass(frozen=True)
class Network:
    """An architecture. Its weights are one flat vector, which `layers` and `flatten` translate."""

    sizes: tuple[int, ...]
    """The inputs, each hidden layer's units, and the outputs."""
    classify: bool
    activation: str = "tanh"
    """The hidden units' function, by its name in `ACTIVATIONS`."""
    weight_decay: float = 0.0
    """λ. The loss of each row holds ½λ‖W‖², summed over the layers' matrices and not their biases."""
    precision: Precision = "float64"
    """The type of the rows that rules are fed, of their weights, and of the arithmetic of `gradient`."""

    def __post_init__(self) -> None:
        if self.precision not in get_args(Precision):
            raise ValueError(f"precision must be 'float64' or 'float32', not {self.precision!r}.")
        if len(self.sizes) < 2 or min(self.sizes) < 1:
            raise ValueError(
                f"A network needs inputs and outputs and no empty layer, not sizes {self.sizes}."
            )
        if self.activation not in ACTIVATIONS:
            raise ValueError(
                f"There is no activation '{self.activation}'. {suggest(self.activation, ACTIVATIONS)}"
            )
        if not 0 <= self.weight_decay < math.inf:
            raise ValueError(f"weight_decay must be finite and at least 0, not {self.weight_decay}.")

    @property
    def units(self) -> Activation | None:
        """The hidden units' activation, or None where there are none."""
        return ACTIVATIONS[self.activation] if len(self.sizes) > 2 else None

    @property
    def in_float64(self) -> "Network":
        """The same architecture, at full precision."""
        return self if self.precision == "float64" else replace(self, precision="float64")

    @functools.cached_property
    def size(self) -> int:
        """The number of weights, biases included."""
        return sum((inputs + 1) * units for inputs, units in itertools.pairwise(self.sizes))

    def layers(self, w: Array) -> list[tuple[Array, Array]]:
        """Each layer's (W, b), as views of w. W is outputs×inputs."""
        if w.shape != (self.size,):
            raise ValueError(f"The network has {self.size} weights, but was given shape {w.shape}.")
        return layer_views(w, self.sizes)

    def flatten(self, layers: Iterable[tuple[ArrayLike, ArrayLike]]) -> Array:
        """The flat vector of each layer's (W, b)."""
        w, layers = np.empty(self.size, self.precision), list(layers)
        views = self.layers(w)
        wanted, given = ([tuple(map(np.shape, layer)) for layer in each] for each in (views, layers))
        if given != wanted:
            raise ValueError(f"The layers' (W, b) must have shapes {wanted}, not {given}.")
        for (W, b), layer in zip(views, layers, strict=True):
            W[:], b[:] = layer
        return w

    def initial(self, rng: np.random.Generator, scale: float | None) -> Array:
        """Starting weights from N(0, scale²), or by default from N(0, gain²/(inputs + 1)) in each layer."""
        w = rng.standard_normal(self.size) * (_default_scales(self) if scale is None else scale)
        return w.astype(self.precision, copy=False)

    def outputs(self, w: Array, X: Array) -> Array:
        """The linear outputs, or the class probabilities, for each row of X."""
        *hidden, (W_out, b_out) = self.layers(w)
        for W, b in hidden:
            X = ACTIVATIONS[self.activation].on_arrays(X @ W.T + b)
        Y = X @ W_out.T + b_out
        if not self.classify:
            return Y
        Y = np.exp(Y - Y.max(axis=1, keepdims=True))
        return Y / Y.sum(axis=1, keepdims=True)

    def objective(self, X: Array, T: Array) -> Objective:
        """The summed loss as a function of the weights, always in float64. It reads X and T in place."""
        X, T = np.ascontiguousarray(X, dtype=np.float64), np.ascontiguousarray(T, dtype=np.float64)
        if (X.shape[1:], T.shape) != (self.sizes[:1], (len(X), self.sizes[-1])):
            wanted = f"N×{self.sizes[0]} and N×{self.sizes[-1]}"
            raise ValueError(
                f"The network's inputs and targets must be {wanted}, not {X.shape} and {T.shape}."
            )
        arrays = self.in_float64.workspace(), X, T
        context = [*(array.ctypes.data for array in arrays), len(X)]
        objective = Objective(compiled_objective().address, self.size, self.flops(len(X)), context, arrays)
        objective.residuals = network_residuals(self, X, T)
        return objective

    def workspace(self) -> Array:
        """The memory that `gradient` works in. It is valid in this process only."""
        head, _, length = self.layout()
        work = aligned_zeros(length, dtype=self.precision)
        work.view(np.uint8)[: head.nbytes] = head.view(np.uint8)
        return work

    def layout(self) -> tuple[NDArray[np.int64], NetworkPlan, int]:
        """The integers that head a workspace, its plan, and its length."""
        return _layout(self)

    def flops(self, rows: int) -> int:
        """The flops of the loss and its gradient on so many rows."""
        penalty = penalty_flops(self.sizes, with_loss=True) if self.weight_decay else 0
        return rows * pass_flops(self.sizes, self.classify, self.units, LOSS_AND_GRADIENT) + penalty


@register_jitable
def layer_views(w: Array, sizes: Any) -> list[tuple[Array, Array]]:
    """`Network.layers`, for compiled code too."""
    layers, start, outputs = [], 0, sizes[-1]
    for k in range(len(sizes) - 2):
        block = w[start : start + (sizes[k] + 1) * sizes[k + 1]].reshape(sizes[k] + 1, sizes[k + 1])
        layers.append((block[1:].T, block[0]))
        start += block.size
    layers.append((w[start:-outputs].reshape(outputs, sizes[-2]), w[-outputs:]))
    return layers


@functools.lru_cache(maxsize=256)
def _layout(network: Network) -> Any:
    addresses = (
        compiled_pass(network.units, network.precision).address,
        compiled_product(network.precision).address,
    )
    return lay_out(network.sizes, network.classify, network.weight_decay, network.precision, addresses)


@functools.lru_cache(maxsize=8)
def _default_scales(network: Network) -> Array:
    fan_in = np.add(network.sizes[:-1], 1)
    scales = fan_in**-0.5
    scales[:-1] *= ACTIVATIONS[network.activation].gain
    return np.repeat(scales, fan_in * np.array(network.sizes[1:]))
