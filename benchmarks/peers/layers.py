"""`muon` beside optax's, with the whole loop compiled. Both take each bias as a part of its layer."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import optax
from jax import lax

from benchmarks.peers.networks import Layers, NetworkCase, check, fastest, jax_loss
from benchmarks.peers.timing import Comparison, Target

MUON_OPTAX = Target("muon", "optax", mean=1.5)

_RATE, _BATCH, _ROWS = 0.02, 32, 640
_SIZES = [(10, 16, 1), (64, 32, 10), (1, 4, 1), (20, 32, 32, 1), (100, 128, 1), (784, 128, 10)]
_FLOPS = 1e10  # of a timed call, roughly, beside which a fit's check of its answer is slight


def optax_muon(case: NetworkCase, epochs: int, nesterov: bool, unroll: int = 1) -> Callable[[], Layers]:
    """Its matrices are inputs×outputs, with the bias as the last row."""
    muon = optax.contrib.muon(_RATE, nesterov=nesterov, eps=1e-300)

    def layers(matrices: Any) -> Layers:
        return [(each[:-1], each[-1]) for each in matrices]

    def step(carry: Any, batch: Any) -> Any:
        (matrices, state), (X, T) = carry, batch
        gradient = jax.grad(lambda each: jax_loss(layers(each), X, T, case.network) / _BATCH)(matrices)
        changes, state = muon.update(gradient, state, matrices)
        return (optax.apply_updates(matrices, changes), state), None

    @jax.jit
    def train(matrices: Any, batches: Any) -> Layers:
        first = matrices, muon.init(matrices)
        last = lax.scan(lambda carry, _: lax.scan(step, carry, batches, unroll=unroll), first, length=epochs)
        return layers(last[0][0])

    batches = [each.reshape(-1, _BATCH, each.shape[1]) for each in (case.X, case.T)]
    arguments = jax.device_put(([np.vstack([W.T, b]) for W, b in case.start], batches))
    return lambda: jax.block_until_ready(train(*arguments))


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Optax corrects Nesterov's two terms for bias, so the values are checked with plain momentum."""
    for sizes in _SIZES[: 2 if quick else None]:
        case = NetworkCase.synthetic(sizes, _ROWS, classify=sizes[-1] == 10)
        check(case.fitter("muon[nesterov=false]", 1)().weights, optax_muon(case, 1, False)(), 1e-7)
        epochs = max(round(_FLOPS / (case.fitter("muon", 1)().flops + _FLOPS / 2000)), 2)
        theirs = fastest([optax_muon(case, epochs, True, unroll) for unroll in (1, 2)])
        updates = epochs * _ROWS // _BATCH
        yield Comparison(
            MUON_OPTAX, case.name, case.fitter("muon", epochs), theirs, "update", updates, updates
        )
