"""The PCA rules beside JAX and matrix multiplication, and users' formulas beside a built-in one."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

import harness
from algorithms import Array, Hebbian, register
from benchmarks.peers.pca_in_jax import PEERS, RATE, aprl, scan
from benchmarks.peers.timing import Comparison, Target, seconds

AGAINST_JAX = Target("each PCA rule", "the same rule in JAX")
AGAINST_MATMUL = Target("oja, sanger, apex", "matrix multiplication")
AGAINST_SANGER = Target("other formulas", "sanger, flop for flop", least=0.8)

SIZES = ((16, 4), (37, 7), (256, 16), (787, 33), (4096, 64))
MATMUL_SIZES = ((64, 8), (256, 16), (256, 64), (1024, 32))
FLOPS = 1.2e9  # about the work in one timed call


def data(rows: int, n: int) -> Array:
    """Centred rows of unit power, whose eigenvalues fall as 1/i, much as those of images do."""
    X = np.random.default_rng(0).normal(size=(rows, n)) / np.sqrt(np.arange(1, n + 1))
    X -= X.mean(axis=0)
    return X / np.sqrt((X * X).sum() / rows)


def _case(name: str, n: int, m: int) -> tuple[Callable[[], Any], Array, Array, int]:
    """Our fit at a constant rate, with its starting weights, data and epochs."""
    X = data(128 if n > 1024 else 512, n)
    W = np.linalg.qr(np.random.default_rng(1).normal(size=(n, m)))[0].T.copy()
    epochs = max(round(FLOPS / (len(X) * (6 * m * n + 3000))), 12)
    spec = f"{name}[rate={RATE}]"
    if name == "aprl":
        epochs = m * max(epochs // m, 1)
        spec = f"aprl[rate={RATE},epochs_per_unit={epochs // m}]"
    return (
        functools.partial(harness.fit, spec, X, init=W, epochs=epochs, shuffle=False, center=False),
        W,
        X,
        epochs,
    )


def fastest_in_jax(name: str, W: Any, X: Any, epochs: int) -> Callable[..., Any]:
    """The rule's formulation that is fastest in a brief trial."""
    if name == "aprl":
        return aprl
    steps, read = PEERS[name]
    peers = [functools.partial(scan, step, read) for step in steps]

    def brief_time(peer: Callable[..., Any]) -> float:
        return min(seconds(lambda: peer(W, X, max(epochs // 8, 1)).block_until_ready()) for _ in range(3))

    return min(peers, key=brief_time) if len(peers) > 1 else peers[0]


def _against_jax(name: str, n: int, m: int) -> Comparison:
    ours, W, X, epochs = _case(name, n, m)
    W, X = jax.device_put((W, X))
    peer = fastest_in_jax(name, W, X, epochs)

    def theirs() -> Any:
        return peer(W, X, epochs).block_until_ready()

    np.testing.assert_allclose(ours().weights, theirs(), atol=1e-8, err_msg=f"{name} at n={n}, m={m}")
    samples = epochs * len(X)
    return Comparison(AGAINST_JAX, f"{name}, n={n}, m={m}", ours, theirs, "sample", samples, samples)


def _against_matmul(name: str, n: int, m: int) -> Comparison:
    ours, size = _case(name, n, m)[0], 768
    A, B, out = np.random.default_rng(0).normal(size=(3, size, size))
    theirs = functools.partial(np.matmul, A, B, out=out)
    theirs()
    return Comparison(
        AGAINST_MATMUL, f"{name}, n={n}, m={m}", ours, theirs, "flop", ours().flops, 2 * size**3
    )


class _Ascent(Hebbian):
    def update(self, W: Any, x: Any, y: Any, rate: Any) -> Any:
        return W + rate * (np.outer(y, x) - (np.diag(y * y) + 2 * np.tril(np.outer(y, y), -1)) @ W)


class _LeastMeanSquare(Hebbian):
    def update(self, W: Any, x: Any, y: Any, rate: Any) -> Any:
        r = x - W.T @ y
        return W + rate * (np.outer(y, r) + np.outer(W @ r, x))


FORMULAS = {"gradient_ascent": _Ascent, "least_mean_square": _LeastMeanSquare}


def _against_sanger(name: str, n: int, m: int) -> Comparison:
    (ours, W, X, _), theirs = _case(name, n, m), _case("sanger", n, m)[0]
    once = harness.fit(rule := FORMULAS[name](rate=RATE), X, init=W, epochs=1, shuffle=False, center=False)
    np.testing.assert_allclose(once.weights, rule.reference(W, X), atol=1e-10)
    return Comparison(
        AGAINST_SANGER, f"{name}, n={n}, m={m}", ours, theirs, "flop", ours().flops, theirs().flops
    )


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Every case, each checked before it is timed."""
    for n, m in SIZES[2:3] if quick else SIZES:
        for name in (*PEERS, "aprl"):
            yield _against_jax(name, n, m)
    for n, m in MATMUL_SIZES[1:2] if quick else MATMUL_SIZES:
        for name in ("oja", "sanger", "apex"):
            yield _against_matmul(name, n, m)
    for name, rule in FORMULAS.items():
        register(name)(rule)
        for n, m in SIZES[2:3] if quick else SIZES:
            yield _against_sanger(name, n, m)
