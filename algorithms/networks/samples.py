"""Plain gradient descent on one sample at a time, which has kernels of its own."""

import functools
from typing import Any

from algorithms.contract import Array, Setup
from algorithms.kernels.activations import Activation
from algorithms.kernels.jit import keyed_kernel
from algorithms.kernels.layout import check_rows
from algorithms.kernels.online import PendingStep, decay_flops, descent_flops, emit_descent
from algorithms.kernels.online_single import emit_single_descent, single_descent_flops
from algorithms.kernels.simd import Code, Memory, Value, emitted
from algorithms.networks.batches import Workspace
from algorithms.networks.schedule import EmittedSchedule, ScheduledNetworkRule
from algorithms.step_shapes import UNSHAPED


class Samples(Workspace):
    """The state of w ← w − ηg, where g is one sample's gradient."""

    def __init__(self, rule: ScheduledNetworkRule, setup: Setup) -> None:
        super().__init__(setup)
        network, adapts, rule = self.network, rule.has_adaptive_rate, rule.in_run(setup)
        sizes, f, decays = network.sizes, network.units, network.weight_decay > 0
        single = sizes[2:] == (1,) and not network.classify
        self._kernel = _kernel(f, single, decays, rule.step_shape != UNSHAPED)
        self._schedule = rule.first_schedule(network.weight_decay)
        self._learned = 0
        if f and single:
            flops = single_descent_flops(sizes, f, adapts)
        else:
            flops = descent_flops(sizes, network.classify, f, adapts)
        self._row_flops = flops + rule.schedule_flops + (decay_flops(sizes) if decays else 0)

    def learn(self, X: Array, T: Array) -> int:
        """Learn from these rows, and give the flops."""
        self._kernel(self.work, self._schedule, self._learned, X, T)
        self._learned += len(X)
        return len(X) * self._row_flops


@functools.cache
def _kernel(f: Activation | None, single: bool, decays: bool, is_shaped: bool) -> Any:
    emit: Any = emit_single_descent if single else emit_descent

    @emitted()
    def descend(code: Code, work: Memory, steps: Memory, learned: Value, X: Memory, T: Memory) -> None:
        schedule, step = EmittedSchedule(code, steps, is_shaped), PendingStep(code, work, decays)
        emit(code, work, X, T, f, step, lambda row, squares: schedule.rate(learned + row, squares))
        schedule.save()

    def learn(work: Array, steps: Array, learned: int, X: Array, T: Array) -> None:
        check_rows(work, X, T)
        descend(work, steps, learned, X, T)

    return keyed_kernel(learn, f"{f and f.name} {single} {decays} {is_shaped}")
