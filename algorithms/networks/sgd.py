"""Stochastic gradient descent. With g the mean gradient of a batch,

    v ← μv − ηg,   w ← w + v.

Unless it is given, η is (1 − μ)/(b + κ). The curvature κ = ‖g‖²/M keeps a step from passing the targets,
however large an input is. M, the batch's mean misfit, is ‖y − t‖², or for classes 2‖y − t‖₁. As in WNGrad
(Wu, Ward and Bottou 2018), b grows by a share of each predicted fall in the loss, so the step shrinks only
while noise or overshooting keeps the gradient large.
"""

import functools
from typing import Any

from algorithms.contract import Array, NetworkRule, Setup
from algorithms.kernels.backprop import GRADIENT, GRADIENT_AND_MISFIT
from algorithms.kernels.jit import kernel
from algorithms.kernels.layout import check_rows
from algorithms.kernels.online import descent_flops, emit_descent
from algorithms.kernels.online_single import emit_single_descent, single_descent_flops
from algorithms.kernels.routines import blocks
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, emitted
from algorithms.networks.batches import State, fill, scalars_type, weights_and_gradient
from algorithms.parameters import param
from algorithms.registry import register

_FIRST_B, _GROWTH = 2.0, 0.1
_RATE_FLOPS = 6
_SCALARS = scalars_type("rate", "momentum", "b", "single")  # a rate of zero stands for the default


def _default_rate(code: Code, b: Variable, square: Value, misfit: Value) -> Value:
    """1/(b + κ), from ‖g‖² and the mean misfit. It raises b."""
    divisor = b.value * misfit + square
    rate = misfit / code.select(divisor.equals(0.0), 1.0, divisor)
    b.value += _GROWTH * square * rate
    return rate


@emitted(returns=1)
def _each_sample(code: Code, work: Memory, X: Memory, T: Memory, rate: Value, first_b: Value) -> Value:
    b = Variable(code, first_b)
    emit_descent(code, work, X, T, rate, functools.partial(_default_rate, code, b))
    return b.value


@emitted(returns=1)
def _each_single(code: Code, work: Memory, X: Memory, T: Memory, rate: Value, first_b: Value) -> Value:
    b = Variable(code, first_b)
    emit_single_descent(code, work, X, T, rate, functools.partial(_default_rate, code, b))
    return b.value


@emitted(returns=2)
def _batch_rate(code: Code, work: Memory, share: Value, misfit: Value, first_b: Value) -> tuple[Value, Value]:
    (_, G, span), b = weights_and_gradient(code, work), Variable(code, first_b)
    sums = [Variable(code, code.splat(0.0)) for _ in range(4)]
    for at, vectors in blocks(code, span, (4, 1), LANES):
        for v in range(vectors):
            part = G.load(at + v * LANES)
            sums[v].value += part * part
    square = code.total((sums[0].value + sums[1].value) + (sums[2].value + sums[3].value))
    return _default_rate(code, b, square * share * share, misfit * share), b.value


@emitted()
def _update(code: Code, work: Memory, velocity: Memory, step: Value, momentum: Value) -> None:
    w, G, span = weights_and_gradient(code, work)
    for heavy in (False, True):
        with code.when(velocity.shape[0].equals(int(heavy))), code.loop(0, span, LANES) as j:
            v = -step * G.load(j)
            if heavy:
                v += momentum * velocity.load(j)
                velocity.store(j, v)
            w.store(j, w.load(j) + v)
            G.store(j, 0.0)


@kernel(allocates=False)
def _learn_samples(work: Array, scalars: Any, X: Array, T: Array) -> None:
    check_rows(work, X, T)
    s = scalars[0]
    s.b = _each_single(work, X, T, s.rate, s.b) if s.single else _each_sample(work, X, T, s.rate, s.b)


@kernel(allocates=False)
def _learn_batches(work: Array, velocity: Array, scalars: Any, X: Array, T: Array) -> int:
    check_rows(work, X, T)
    s, row, updates = scalars[0], 0, 0
    while row < len(X):
        row, length = fill(work, s, X, T, row)
        if length:
            share, rate = 1.0 / length, s.rate
            if rate == 0.0:
                rate, s.b = _batch_rate(work, share, s.misfit, s.b)
                rate *= 1.0 - s.momentum
            _update(work, velocity, rate * share, s.momentum)
            updates += 1
    return updates


@register("sgd")
class SGD(NetworkRule):
    """Stochastic gradient descent, with mini-batches and momentum."""

    rate: float | None = param(None, "a constant step η; by default it adapts", above=0, search=(1e-4, 1.0))
    batch_size: int = param(1, "rows in a batch, whose gradient is their mean", least=1)
    momentum: float = param(0.0, "μ, the share of each step that is kept for the next", least=0, below=1)

    @functools.cached_property
    def _per_sample(self) -> bool:
        return self.batch_size == 1 and not self.momentum

    def start(self, setup: Setup) -> State:
        adapts, heavy = self.rate is None, self.momentum > 0
        task = GRADIENT_AND_MISFIT if adapts else GRADIENT
        sizes, classify = (setup.network.sizes, setup.network.classify) if setup.network else ((), False)
        single = sizes[2:] == (1,) and not classify
        own = self.rate or 0.0, self.momentum, _FIRST_B, single
        state = State.of(setup, self.batch_size, task, int(heavy), _SCALARS, *own)
        if self._per_sample:
            flops = single_descent_flops(sizes, adapts) if single else descent_flops(sizes, classify, adapts)
            state.row_flops = flops + adapts * _RATE_FLOPS
        else:
            state.update_flops = (
                (2 + 2 * heavy) * state.size + 2 + adapts * (2 * state.size + 8 + _RATE_FLOPS)
            )
        return state

    def advance(self, state: State, X: Array, T: Array) -> int:
        if self._per_sample:
            _learn_samples(state.work, state.scalars, X, T)
            return len(X) * state.row_flops
        updates = _learn_batches(state.work, state.moments, state.scalars, X, T)
        return len(X) * state.row_flops + updates * state.update_flops

    def weights(self, state: State) -> Array:
        return state.weights()
