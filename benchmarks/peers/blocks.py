"""The rules on blocks beside JAX, and a user's copy of each beside ours."""

import functools
import inspect
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import solve_triangular

import harness
from algorithms import rules
from benchmarks.peers.pca import data
from benchmarks.peers.timing import Comparison, Target, seconds

AGAINST_JAX = Target("block_oja and adaoja", "the same rule in JAX", mean=2, least=1)
AGAINST_OURS = Target("a user's copy of a rule on blocks", "ours", least=0.9)

SIZES = (
    (16, 4, 10),
    (37, 7, 10),
    (256, 16, 10),
    (784, 10, 10),
    (784, 10, 100),
    (787, 33, 40),
    (4096, 64, 32),
)
"""Inputs, components and the samples in a block."""
RATE, FLOPS = 0.05, 2e9  # the second is about the work in one timed call


def _by_qr(V: Any) -> Any:
    Q, R = jnp.linalg.qr(V.T)
    return (Q * jnp.sign(jnp.diag(R))).T


def _by_solving(V: Any) -> Any:
    return solve_triangular(lax.linalg.cholesky(V @ V.T, symmetrize_input=False), V, lower=True)


def _by_inverse(V: Any) -> Any:
    L = lax.linalg.cholesky(V @ V.T, symmetrize_input=False)
    return solve_triangular(L, jnp.eye(len(V)), lower=True) @ V


def _by_rows(V: Any) -> Any:
    """Gram–Schmidt, which calls no LAPACK, so that XLA can compile the whole loop."""

    def one(i: Any, Q: Any) -> Any:
        w = V[i] - (Q @ V[i]) @ Q
        return Q.at[i].set(w * lax.rsqrt(w @ w))

    return lax.fori_loop(0, len(V), one, jnp.zeros_like(V))


def _block_oja(W: Any, squares: Any, X: Any) -> Any:
    return W + (RATE / len(X) * (W @ X.T)) @ X, squares


def _adaoja(W: Any, squares: Any, X: Any) -> Any:
    G = (W @ X.T / len(X)) @ X
    squares = squares + (G * G).sum(axis=1, keepdims=True)
    return W + lax.rsqrt(squares) * G, squares


@functools.partial(jax.jit, static_argnums=(0, 1))
def _scan(step: Callable[..., Any], orthonormal: Callable[..., Any], W: Any, blocks: Any, epochs: int) -> Any:
    def one(state: Any, X: Any) -> Any:
        V, squares = step(*state, X)
        return (orthonormal(V), squares), None

    first = W, jnp.zeros((len(W), 1))
    return lax.fori_loop(0, epochs, lambda _, state: lax.scan(one, state, blocks)[0], first)[0]


def _against_jax(name: str, n: int, m: int, size: int) -> Comparison:
    X = data(size * ((128 if n > 1024 else 600) // size), n)
    W = np.linalg.qr(np.random.default_rng(1).normal(size=(n, m)))[0].T.copy()
    epochs = max(round(FLOPS / (len(X) * (4 * m * n + 2 * m * m * n / size + 5000))), 12)
    spec, step = f"adaoja[batch_size={size}]", _adaoja
    if name == "block_oja":
        spec, step = f"block_oja[batch_size={size},rate={RATE}]", _block_oja
    ours = functools.partial(harness.fit, spec, X, init=W, epochs=epochs, shuffle=False, center=False)
    arrays = jax.device_put((W, X.reshape(-1, size, n)))

    def run(orthonormal: Callable[..., Any], epochs: int) -> Any:
        return _scan(step, orthonormal, *arrays, epochs).block_until_ready()

    def brief_time(orthonormal: Callable[..., Any]) -> float:
        return min(seconds(lambda: run(orthonormal, epochs // 8)) for _ in range(3))

    theirs = functools.partial(run, min((_by_qr, _by_solving, _by_inverse, _by_rows), key=brief_time), epochs)
    case, samples = f"{name}, n={n}, m={m}, b={size}", epochs * len(X)
    np.testing.assert_allclose(ours().weights, theirs(), atol=1e-8, err_msg=case)
    return Comparison(AGAINST_JAX, case, ours, theirs, "sample", samples, samples)


def _against_ours(name: str, folder: Path) -> Comparison:
    source = inspect.getsource(sys.modules[rules[name].__module__])
    (file := folder / f"my_{name}.py").write_text(source.replace(f'"{name}"', f'"my_{name}"'), "utf-8")
    harness.load_plugin(file)
    fit = functools.partial(harness.fit, X=data(5_000, 784), components=10, epochs=1)
    copy, ours = functools.partial(fit, f"my_{name}"), functools.partial(fit, name)
    np.testing.assert_allclose(copy().weights, ours().weights, atol=1e-10, err_msg=name)
    return Comparison(AGAINST_OURS, f"{name}, 5,000 × 784, m=10", copy, ours, "fit")


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Every case, each checked before it is timed."""
    for size, name in itertools.product(SIZES[3:4] if quick else SIZES, ("block_oja", "adaoja")):
        yield _against_jax(name, *size)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("block_oja", "adaoja", "isvd", "frequent_directions"):
            yield _against_ours(name, Path(folder))
