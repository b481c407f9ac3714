"""The PCA rules in JAX, in the fastest formulations that we have found."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular

RATE = 0.002

# One sample's step in JAX. The state is W, and for some rules an m×m matrix that starts as I.


def _oja(state: Any, x: Any) -> Any:
    (W,) = state
    y = W @ x
    return (W + jnp.outer(RATE * y, x - y @ W),)


def _sanger_by_product(state: Any, x: Any) -> Any:
    (W,) = state
    y = W @ x
    return (W + (RATE * y)[:, None] * (x - (jnp.tri(len(W)) * y) @ W),)


def _down_the_rows(update: Callable[..., Any], W: Any, first: Any) -> Any:
    """Replace each row in place by `update(i, row, carried)`, which also gives what is carried on."""

    def one(i: Any, state: Any) -> Any:
        row, carried = update(i, state[0][i], state[1])
        return state[0].at[i].set(row), carried

    return lax.fori_loop(0, len(W), one, (W, first))


def _sanger_by_rows(state: Any, x: Any) -> Any:
    (W,) = state

    def row(r: Any, pair: Any) -> Any:
        w, y = pair
        r = r - y * w
        return r, w + RATE * y * r

    return (lax.scan(row, x, (W, W @ x))[1],)


def _sanger_in_place(state: Any, x: Any) -> Any:
    y = state[0] @ x

    def row(i: Any, w: Any, r: Any) -> Any:
        r = r - y[i] * w
        return w + RATE * y[i] * r, r

    return _down_the_rows(row, state[0], x)[:1]


def _hebbian(W: Any, y: Any, x: Any) -> Any:
    return (1 - RATE * y * y)[:, None] * W + jnp.outer(RATE * y, x)


def _apex(state: Any, x: Any) -> Any:
    P, A = state  # A = I − ω; only the part below its diagonal is read
    z = solve_triangular(A, P @ x, lower=True, unit_diagonal=True)
    return _hebbian(P, z, x), _hebbian(A, z, z)


def _foldiak(state: Any, x: Any) -> Any:
    Q, A = state  # A = I − L
    y = cho_solve((lax.linalg.cholesky(A, symmetrize_input=False), True), Q @ x)
    return _hebbian(Q, y, x), A + RATE * jnp.outer(y, y) * (1 - jnp.eye(len(A)))


def _ccipca(state: Any, x: Any) -> Any:
    def row(x: Any, v: Any) -> Any:  # v = λu
        v = (1 - RATE) * v + RATE * (v @ x) * lax.rsqrt(v @ v) * x
        return x - (v @ x) / (v @ v) * v, v

    return (lax.scan(row, x, state[0])[1],)


def _ccipca_in_place(state: Any, x: Any) -> Any:
    def row(_: Any, v: Any, x: Any) -> Any:
        v = (1 - RATE) * v + RATE * (v @ x) * lax.rsqrt(v @ v) * x
        return v, x - (v @ x) / (v @ v) * v

    return _down_the_rows(row, state[0], x)[:1]


def _fsm(state: Any, x: Any) -> Any:
    W, P = state  # P = M⁻¹
    y = P @ (W @ x)
    z = P @ y
    P = (P - jnp.outer(z, z) * (RATE / (1 - RATE + RATE * (y @ z)))) / (1 - RATE)
    return (1 - RATE) * W + jnp.outer(RATE * y, x), P


def _past(state: Any, x: Any) -> Any:
    W, P = state
    y = W @ x
    h = P @ y
    share = 1 / (1 - RATE + y @ h)
    return W + jnp.outer(share * h, x - y @ W), (P - share * jnp.outer(h, h)) / (1 - RATE)


def _krasulina(state: Any, x: Any) -> Any:
    (W,) = state
    y = W @ x
    back, s = y @ W, RATE * y
    r = x - back
    root = jnp.sqrt(1 + (r @ r) * (s @ s))
    return (W + jnp.outer(s, r / root - RATE * (r @ r) / (root * (1 + root)) * back),)


# For each rule: its formulations, of which the fastest at each size is timed, and its read-out.
PEERS: dict[str, tuple[tuple[Callable[..., Any], ...], Callable[..., Any]]] = {
    "oja": ((_oja,), lambda W: W),
    "sanger": ((_sanger_by_product, _sanger_by_rows, _sanger_in_place), lambda W: W),
    "apex": ((_apex,), lambda P, A: solve_triangular(A, P, lower=True, unit_diagonal=True)),
    "foldiak": ((_foldiak,), lambda Q, A: jnp.linalg.solve(A, Q)),
    "ccipca": ((_ccipca, _ccipca_in_place), lambda V: V / jnp.linalg.norm(V, axis=1, keepdims=True)),
    "fsm": ((_fsm,), lambda W, P: P @ W),
    "past": ((_past,), lambda W, P: W),
    "krasulina": ((_krasulina,), lambda W: W),
}


@functools.partial(jax.jit, static_argnums=(0, 1))
def scan(step: Callable[..., Any], read: Callable[..., Any], W: Any, X: Any, epochs: int) -> Any:
    def epoch(_: Any, state: Any) -> Any:
        return lax.scan(lambda state, x: (step(state, x), None), state, X)[0]

    first = (W, jnp.eye(len(W)))[: read.__code__.co_argcount]
    return read(*lax.fori_loop(0, epochs, epoch, first))


@functools.partial(jax.jit, static_argnums=0)
def _aprl_unit(room: int, W: Any, k: int, X: Any, epochs: int) -> Any:
    """Train unit k. The frozen units, padded to `room`, give all their outputs in one product."""
    Y = X @ jnp.where(jnp.arange(room)[:, None] < k, W[:room], 0).T

    def step(state: Any, pair: Any) -> Any:
        (p, omega), (x, y) = state, pair
        z = p @ x + omega @ y
        keep = 1 - RATE * z * z
        return (keep * p + RATE * z * x, keep * omega - RATE * z * y), None

    first = W[k], jnp.zeros(room)
    return W.at[k].set(lax.fori_loop(0, epochs, lambda _, state: lax.scan(step, state, (X, Y))[0], first)[0])


def aprl(W: Any, X: Any, epochs: int) -> Any:
    grain = -(-len(W) // 4)  # a compilation for each k would take minutes
    for k in range(len(W)):
        W = _aprl_unit(min(-(-k // grain) * grain, len(W)), W, k, X, epochs // len(W))
    return W
