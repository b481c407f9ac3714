"""Ways of typing NumPy. Each is the change that a Hebbian rule makes to W, at a rate of 1."""

import math

import numba
import numpy as np
import scipy.linalg
import scipy.special
from numpy import outer

GAINS = {"decay": 0.1}


def in_place(W, x, y):
    D = np.zeros(W.shape)
    D += outer(y, x)
    D -= outer(y, y) @ W
    return D


def over_rows(W, x, y):
    D, r = np.empty_like(W), x.copy()
    for i in range(len(W)):
        r -= y[i] * W[i]
        D[i] = y[i] * r
    return D


def over_elements(W, x, y):
    D = np.zeros(W.shape)
    for i in range(W.shape[0]):
        for j in range(W.shape[1]):
            D[i, j] = y[i] * (x[j] - float(y[i]) * W[i, j])
    return D


def orthonormalised(V):
    return np.linalg.qr(V.T)[0].T


def winner(W, x, y):
    D, k = np.zeros_like(W), np.argmax(np.abs(y))
    D[k] = y[k] * (x - y[k] * W[k])
    return D


def clipped(W, x, y):
    D = outer(y, x - y @ W)
    if (size := np.linalg.norm(D)) > 0.3:
        D = D * (0.3 / size)
    return D


def masked(W, x, y):
    z = y.copy()
    z[z < 0] = 0
    return outer(z, x - z @ W)


def imports_within(W, x, y):
    from scipy.linalg import cholesky, solve_triangular

    V = W + outer(y, x)
    return solve_triangular(cholesky(V @ V.T, lower=True), V, lower=True) - W


@numba.njit
def compiled_residual(W, x, y):
    return x - y @ W


def inverse_root(C):
    values, vectors = np.linalg.eigh(C)
    return vectors / np.sqrt(values) @ vectors.T


WAYS = {
    "einsum": lambda W, x, y: np.einsum("i,j->ij", y, x) - np.einsum("i,k,kj->ij", y, y, W),
    "reshape": lambda W, x, y: (np.kron(y, x) - 0.1 * W.ravel()).reshape(W.shape),
    "in place": in_place,
    "max": lambda W, x, y: outer(y, x - y @ W) / max(1.0, x @ x),
    "array max": lambda W, x, y: outer(y, x - y @ W) / (1 + np.abs(x).max()),
    "math": lambda W, x, y: outer(y, x - y @ W) / math.sqrt(1 + x @ x),
    "rows": over_rows,
    "elements": over_elements,
    "comprehension": lambda W, x, y: np.array([a * (x - a * w) for a, w in zip(y, W, strict=True)]),
    "slices": lambda W, x, y: np.vstack([y[i] * (x - y[: i + 1] @ W[: i + 1]) for i in range(len(W))]),
    "asarray": lambda W, x, y: np.asarray(y, dtype=float)[:, None] * np.array(x) - W.dot(x).sum() * W,
    "n by n": lambda W, x, y: W @ np.tanh(outer(x, x)) - outer(y, y) @ W,
    "qr": lambda W, x, y: orthonormalised(W + outer(y, x)) * np.sign(W[:, :1]) - W,
    "eigh": lambda W, x, y: inverse_root((V := W + outer(y, x)) @ V.T) @ V - W,
    "svd": lambda W, x, y: np.matmul(*np.linalg.svd(W + outer(y, x), full_matrices=False)[::2]) - W,
    "pinv": lambda W, x, y: outer(y, x - np.linalg.pinv(W) @ y),
    "scipy": lambda W, x, y: outer(scipy.special.expit(y), x - W.T @ scipy.linalg.solve(W @ W.T, y)),
    "imports": imports_within,
    "njit": lambda W, x, y: outer(y, compiled_residual(W, x, y)),
    "dict": lambda W, x, y: np.multiply.outer(y, x) - GAINS["decay"] * W,
    "winner": winner,
    "mask": masked,
    "sorted": lambda W, x, y: outer(y * np.argsort(np.argsort(y * y)), x) / len(y) - 0.1 * np.std(y) * W,
    "branch": clipped,
    "selection": lambda W, x, y: outer(y, x - y[y > 0] @ W[y > 0]),
    "fft": lambda W, x, y: outer(y, np.fft.irfft(np.fft.rfft(x), len(x)) - y @ W),
}
UNCOUNTED = {"branch": "depends on the data", "selection": "depends on the data", "fft": "rfft"}
