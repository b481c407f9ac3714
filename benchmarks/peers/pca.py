"""The PCA rules beside JAX, matrix multiplication and scikit-learn's IncrementalPCA."""

import functools
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular
from sklearn.datasets import load_digits
from sklearn.decomposition import IncrementalPCA

import harness
from algorithms import Array
from benchmarks.peers.timing import Comparison, Target, seconds

AGAINST_JAX = Target("each PCA rule", "the same rule in JAX", mean=5, least=2)
AGAINST_MATMUL = Target("oja, sanger, apex", "matrix multiplication", least=0.6)
AGAINST_SKLEARN = Target("best online rule, to the same accuracy", "IncrementalPCA", least=10)

SIZES = ((16, 4), (37, 7), (256, 16), (787, 33), (4096, 64))
MATMUL_SIZES = ((64, 8), (256, 16), (256, 64), (1024, 32))
RATE = 0.002
FLOPS = 1.2e9  # about the work in one timed call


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


# For each rule: its formulations, of which the fastest at each size is timed, and its read-out.
PEERS: dict[str, tuple[tuple[Callable[..., Any], ...], Callable[..., Any]]] = {
    "oja": ((_oja,), lambda W: W),
    "sanger": ((_sanger_by_product, _sanger_by_rows, _sanger_in_place), lambda W: W),
    "apex": ((_apex,), lambda P, A: solve_triangular(A, P, lower=True, unit_diagonal=True)),
    "foldiak": ((_foldiak,), lambda Q, A: jnp.linalg.solve(A, Q)),
    "ccipca": ((_ccipca, _ccipca_in_place), lambda V: V / jnp.linalg.norm(V, axis=1, keepdims=True)),
    "fsm": ((_fsm,), lambda W, P: P @ W),
}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _scan(step: Callable[..., Any], read: Callable[..., Any], W: Any, X: Any, epochs: int) -> Any:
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


def _aprl(W: Any, X: Any, epochs: int) -> Any:
    grain = -(-len(W) // 4)  # a compilation for each k would take minutes
    for k in range(len(W)):
        W = _aprl_unit(min(-(-k // grain) * grain, len(W)), W, k, X, epochs // len(W))
    return W


def _data(rows: int, n: int) -> Array:
    """Centred rows of unit power, whose eigenvalues fall as 1/i, much as those of images do."""
    X = np.random.default_rng(0).normal(size=(rows, n)) / np.sqrt(np.arange(1, n + 1))
    X -= X.mean(axis=0)
    return X / np.sqrt((X * X).sum() / rows)


def _case(name: str, n: int, m: int) -> tuple[Callable[[], Any], Array, Array, int]:
    """Our fit at a constant rate, with its starting weights, data and epochs."""
    X = _data(128 if n > 1024 else 512, n)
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


def _against_jax(name: str, n: int, m: int) -> Comparison:
    ours, W, X, epochs = _case(name, n, m)
    W, X = jax.device_put((W, X))
    if name == "aprl":
        peer: Callable[..., Any] = _aprl
    else:
        steps, read = PEERS[name]
        peers = [functools.partial(_scan, step, read) for step in steps]

        def brief_time(peer: Callable[..., Any]) -> float:
            return min(seconds(lambda: peer(W, X, max(epochs // 8, 1)).block_until_ready()) for _ in range(3))

        peer = min(peers, key=brief_time) if len(peers) > 1 else peers[0]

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


def _against_sklearn(label: str, X: Array, m: int) -> Comparison:
    """IncrementalPCA takes its fastest batch size up to a quarter of the rows. More is batch PCA."""
    truth = np.linalg.eigh(np.cov(X.T))[1][:, -m:]

    def error(components: Array) -> float:
        return 1 - float(((np.linalg.qr(components.T)[0].T @ truth) ** 2).sum()) / m

    sizes = [size for size in (25, 50, 100, 200, 400, 800) if size <= len(X) / 4]
    fits = [functools.partial(IncrementalPCA(m, batch_size=size).fit, X) for size in sizes]
    fits[0]()  # a first call is slow
    theirs = min(fits, key=seconds)
    model = theirs()
    goal, reaching = error(model.components_), []
    for name in PEERS:
        for epochs in (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32):
            fit = functools.partial(harness.fit, name, X, components=m, epochs=epochs)
            if statistics.median(error(fit(seed=seed).components) for seed in range(3)) <= goal:
                reaching.append((min(seconds(fit), seconds(fit)), f"{name}, {epochs} epochs", fit))
                break
            if reaching and seconds(fit) > min(reaching)[0]:
                break
    if not reaching:
        raise AssertionError(f"No online rule reached IncrementalPCA's error of {goal:.1e} on {label}.")
    _, winner, ours = min(reaching)
    case = f"{label}, m={m}, error {goal:.0e}: {winner}, against batches of {model.batch_size}"
    return Comparison(AGAINST_SKLEARN, case, ours, theirs, "fit")


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Every case, each checked before it is timed."""
    for n, m in SIZES[2:3] if quick else SIZES:
        for name in (*PEERS, "aprl"):
            yield _against_jax(name, n, m)
    for n, m in MATMUL_SIZES[1:2] if quick else MATMUL_SIZES:
        for name in ("oja", "sanger", "apex"):
            yield _against_matmul(name, n, m)
    yield _against_sklearn("digits", load_digits().data, 5)
    if not quick:
        yield _against_sklearn("784 columns", _data(5000, 784), 10)
