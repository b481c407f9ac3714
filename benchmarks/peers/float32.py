"""Three epochs of Adam in float32 on ReLU classifiers, beside JAX and, if it is installed, PyTorch.

Our time is that of the whole call of `harness.fit`, with its checks and its final loss. The peers only train.
"""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import optax
from jax import lax

from benchmarks.peers.networks import Layers, NetworkCase, fastest, jax_loss, transposed
from benchmarks.peers.timing import Comparison, Target

ADAM_JAX = Target("adam, float32", "JAX", mean=1.3, least=1)
ADAM_TORCH = Target("adam, float32", "PyTorch", mean=2)
OWN_CLOCK = Target("adam, float32", "its own learning", mean=1 / 1.1)

_EPOCHS, _RATE = 3, 0.001
_TUNED_TO = [
    ((784, hidden, 10), 4992, batch) for hidden, batch in ((32, 32), (100, 32), (100, 128), (256, 128))
]
_OTHERS = [
    ((784, 512, 10), 10_240, 256),
    ((784, 300, 100, 10), 6400, 64),
    ((3072, 200, 10), 3000, 100),
    ((256, 128, 128, 26), 10_000, 50),
    ((54, 64, 7), 40_000, 200),
    ((100, 1000, 20), 4000, 16),
]


def optax_adam(case: NetworkCase, batch_size: int, unroll: int) -> Callable[[], Layers]:
    """With the whole loop compiled."""
    adam = optax.adam(_RATE)

    def step(carry: Any, batch: Any) -> Any:
        (layers, state), (X, T) = carry, batch
        gradient = jax.grad(lambda each: jax_loss(each, X, T, case.network) / batch_size)(layers)
        changes, state = adam.update(gradient, state)
        return (optax.apply_updates(layers, changes), state), None

    @jax.jit
    def train(layers: Layers, batches: Any) -> Layers:
        first = layers, adam.init(layers)
        last = lax.scan(lambda carry, _: lax.scan(step, carry, batches, unroll=unroll), first, length=_EPOCHS)
        return last[0][0]

    batches = [each.reshape(-1, batch_size, each.shape[1]) for each in (case.X, case.T)]
    arguments = jax.device_put((transposed(case.start), batches))
    return lambda: jax.block_until_ready(train(*arguments))


def torch_adam(case: NetworkCase, batch_size: int) -> Callable[[], Layers]:
    """With its fused Adam, on slices of tensors, which spares it a `DataLoader`."""
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    batches = [torch.from_numpy(each).split(batch_size) for each in (case.X, case.T.argmax(axis=1))]

    def train() -> Layers:
        layers = [[torch.tensor(each.copy(), requires_grad=True) for each in layer] for layer in case.start]
        adam = torch.optim.Adam([each for layer in layers for each in layer], _RATE, fused=True)
        for _ in range(_EPOCHS):
            for X, y in zip(*batches, strict=True):
                for layer in layers[:-1]:
                    X = functional.linear(X, *layer).relu_()
                adam.zero_grad()
                functional.cross_entropy(functional.linear(X, *layers[-1]), y).backward()
                adam.step()
        return [(W.detach().numpy().T, b.detach().numpy()) for W, b in layers]

    return train


def check_loss(case: NetworkCase, ours: float, theirs: Layers) -> None:
    """Rounding flips some ReLU units, after which single weights part. The losses must still agree."""
    loss = case.network.objective(case.X, case.T)(case.network.flatten(transposed(theirs)))[0]
    np.testing.assert_allclose(ours, loss / len(case.X), rtol=0.03)


def comparisons(quick: bool) -> Iterator[Comparison]:
    """The first four cases are those that the kernels were tuned on."""
    for sizes, rows, batch_size in _TUNED_TO + ([] if quick else _OTHERS):
        case = NetworkCase.synthetic(sizes, rows, classify=True).with_activation("relu").in_float32()
        name, ours = (
            f"{case.name}, batch {batch_size}",
            case.fitter(f"adam[batch_size={batch_size}]", _EPOCHS),
        )
        peers = {ADAM_JAX: fastest([*map(functools.partial(optax_adam, case, batch_size), (1, 2))])}
        if importlib.util.find_spec("torch"):
            peers[ADAM_TORCH] = torch_adam(case, batch_size)
        for target, theirs in peers.items():
            check_loss(case, ours().loss, theirs())
            yield Comparison(target, name, ours, theirs, "fit")
        yield Comparison(OWN_CLOCK, name, ours, None, "fit")
