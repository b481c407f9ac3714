"""Adam (Kingma and Ba 2015). With g the mean gradient of batch t,

    m ← β₁m + (1 − β₁)g,   v ← β₂v + (1 − β₂)g²,   w ← w − η m̂/(√v̂ + ε),

where m̂ = m/c₁, v̂ = v/c₂ and cᵢ = 1 − βᵢᵗ. The corrections are folded into η and ε, which changes nothing.
"""

from typing import Any

from algorithms.contract import Array, NetworkRule, Setup
from algorithms.kernels.backprop import GRADIENT
from algorithms.kernels.jit import kernel
from algorithms.kernels.layout import check_rows
from algorithms.kernels.simd import LANES, Code, Memory, Value, emitted
from algorithms.networks.batches import State, fill, scalars_type, weights_and_gradient
from algorithms.parameters import param
from algorithms.registry import register

_SCALARS = scalars_type("rate", "beta1", "beta2", "epsilon", "c1", "c2")


@emitted(returns=2)
def _update(
    code: Code, work: Memory, moments: Memory, share: Value, rate: Value, beta1: Value, beta2: Value,
    epsilon: Value, c1: Value, c2: Value,
) -> tuple[Value, Value]:  # fmt: skip
    """One step on the workspace's summed gradient, of which g is the `share`. It gives the new c₁ and c₂."""
    w, G, span = weights_and_gradient(code, work)
    rest1, rest2 = 1.0 - beta1, 1.0 - beta2
    c1, c2 = beta1 * c1 + rest1, beta2 * c2 + rest2
    root = code.math("sqrt", c2)
    step, floor, gain1, gain2 = rate * root / c1, epsilon * root, rest1 * share, rest2 * share * share
    with code.loop(0, span, LANES) as j:
        total = G.load(j)
        m = beta1 * moments.row(0).load(j) + gain1 * total
        v = beta2 * moments.row(1).load(j) + gain2 * total * total
        w.store(j, w.load(j) - step * m / (code.math("sqrt", v) + floor))
        moments.row(0).store(j, m)
        moments.row(1).store(j, v)
        G.store(j, 0.0)
    return c1, c2


@kernel(allocates=False)
def _learn(work: Array, moments: Array, scalars: Any, X: Array, T: Array) -> int:
    check_rows(work, X, T)
    s, row, updates = scalars[0], 0, 0
    while row < len(X):
        row, length = fill(work, s, X, T, row)
        if length:
            s.c1, s.c2 = _update(work, moments, 1.0 / length, s.rate, s.beta1, s.beta2, s.epsilon, s.c1, s.c2)
            updates += 1
    return updates


@register("adam")
class Adam(NetworkRule):
    """Adam: mini-batch descent with a step for each weight, from running moments of its gradient."""

    rate: float = param(0.001, "the step η", above=0, search=(1e-4, 0.3))
    batch_size: int = param(32, "rows in a batch, whose gradient is their mean", least=1)
    beta1: float = param(0.9, "β₁, the memory of the gradient's mean", least=0, below=1)
    beta2: float = param(0.999, "β₂, the memory of its square", least=0, below=1)
    epsilon: float = param(1e-8, "ε, added to the divisor", least=1e-300)

    def start(self, setup: Setup) -> State:
        own = self.rate, self.beta1, self.beta2, self.epsilon, 0.0, 0.0
        state = State.of(setup, self.batch_size, GRADIENT, 2, _SCALARS, *own)
        state.update_flops = 12 * state.size + 14
        return state

    def advance(self, state: State, X: Array, T: Array) -> int:
        updates = _learn(state.work, state.moments, state.scalars, X, T)
        return len(X) * state.row_flops + updates * state.update_flops

    def weights(self, state: State) -> Array:
        return state.weights()
