"""Rules whose work is known, or cannot be seen. Each takes 50 samples of 8 inputs, with 3×8 weights."""

import ctypes
import math
import sys
import threading

import numba
import numpy as np
import scipy.linalg.blas

from algorithms import Hebbian, PCARule, kernel, register
from algorithms.kernels.elementary import tanh
from algorithms.kernels.simd import emitted

C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


WORK = {}


@register("known")
class Known(PCARule):
    """One class for all the functions, so that they share a process and what Numba compiles in it."""

    work: str = ""

    def start(self, setup):
        if self.work != "qr_in_start":
            return setup.weights
        W = np.ascontiguousarray(np.linalg.qr(2.0 * setup.weights.T)[0].T)
        lapack(W, np.ones((1, 8)))
        arrays(W, np.ones((9, 8)))
        return W

    def advance(self, W, X):
        WORK[self.work](W, X)


def rule(name):
    """Have known[work=name] call the function on W and X."""
    return lambda function: WORK.setdefault(name, function)


@rule("operators")
@numba.njit
def operators(W, X):
    for t in range(len(X)):
        W[0, 0] = (X[t, 0] + X[t, 1]) * (X[t, 2] - X[t, 3]) / 3.0
        W[0, 1] = max(abs(-X[t, 0]), t // 2) if math.isfinite(X[t, 1]) else np.floor(X[t, 2])


@rule("elementary")
@kernel
def elementary(W, X):
    for x in X:
        W[0, 0], W[0, 1], W[0, 2] = math.tanh(x[0]), np.exp(x[1]), math.sqrt(abs(x[2]))
        W[1, 0], W[1, 1], W[1, 2] = math.log(abs(x[3])), x[4] ** 2, abs(x[5]) ** 0.3
        W[2, 0] = len(X) ** 2


@rule("branch")
@kernel
def branch(W, X):
    for t in range(len(X)):
        if X[t, 0] > 1e9:
            W[:] = np.linalg.svd(W * 2.0, full_matrices=False)[2]
        W[0, 0] += 1.0


@rule("arrays")
@kernel
def arrays(W, X):
    for x in X:
        W[0] = 0.5 * W[1] + x


@rule("blas")
@kernel
def blas(W, X):
    for t in range(len(X)):
        W[0, 0] = X[t] @ X[t]
        W[1, :3] = np.ones((3, 8)) @ X[t]
    _ = X @ W.T


@rule("norm")
@kernel
def norm(W, X):
    for t in range(len(X)):
        W[0, 0] = np.linalg.norm(X[t])


@emitted()
def _vectors(code, W, X):
    x = X.load(0)
    wide = code._shuffle(x.raw, x.raw, [0, 1, 0, 1])
    wide = type(x)(code, wide)
    W.store(0, code.lane(tanh(code, wide * wide), 0))
    W[1] = code.math("fma", X[0], X[1], X[2])


@rule("vectors")
@kernel
def vectors(W, X):
    for t in range(len(X)):
        _vectors(W, X[t])


@rule("parallel")
@numba.njit(parallel=True)
def parallel(W, X):
    for t in range(len(X)):
        for i in numba.prange(3):
            W[i, 0] += X[t, i]


@rule("bookkeeping")
def bookkeeping(W, X):
    if (X.copy() < 1e9).all() and np.prod(X.shape) and np.zeros(3).argmax() == 0:
        arrays(W, X)


@rule("few_scalars")
def few_scalars(W, X):
    _ = int(math.sqrt(len(W))), np.sqrt(len(W))
    arrays(W, X)


@rule("lapack")
@kernel
def lapack(W, X):
    C = np.eye(3)
    for _ in X:
        np.linalg.qr(W.T), np.linalg.svd(W, False)
        np.linalg.cholesky(C), np.linalg.inv(C), np.linalg.eigh(C), np.linalg.solve(C, C[0])


@register("sometimes")
class Sometimes(Hebbian):
    rate = 0.1

    def initial(self, W, power):
        return {"t": 0}

    def update(self, W, x, y, rate, t):
        t += 1
        return (W * rate if int(t) in {10, 20, 30, 40, 50} else W), t


@rule("object_mode")
@numba.jit(forceobj=True, looplift=False)
def object_mode(W, X):
    arrays(W, X)
    W[0, 0] = float(len(X)) * 0.5


_cosine = C_LIBRARY.cos
_cosine.argtypes, _cosine.restype = (ctypes.c_double,), ctypes.c_double


@rule("foreign")
@kernel
def foreign(W, X):
    W[0, 0] = _cosine(X[0, 0]) + 1.0


@rule("plain_numpy")
def plain_numpy(W, X):
    W += 1e-3 * (W @ X.T) @ X


@rule("mixed_exact")
def mixed_exact(W, X):
    arrays(W, X)
    W *= 1.0


@rule("mixed_sum")
def mixed_sum(W, X):
    arrays(W, X)
    W[0, 0] = X.sum()


@rule("mixed_dot")
def mixed_dot(W, X):
    arrays(W, X)
    np.dot(X, W.T)


@rule("mixed_einsum")
def mixed_einsum(W, X):
    np.einsum("ij,kj", X, W)
    arrays(W, X)


@rule("mixed_scipy")
def mixed_scipy(W, X):
    arrays(W, X)
    scipy.linalg.blas.dgemm(1.0, X, W.T)


@rule("mixed_python")
def mixed_python(W, X):
    arrays(W, X)
    for row in X.tolist():
        _ = [value / 3 for value in row]


@rule("threads")
def threads(W, X):
    arrays(W, X)
    thread = threading.Thread(target=np.dot, args=(X, W.T))
    thread.start()
    thread.join()


@rule("idle")
def idle(W, X):
    pass


WORK["qr_in_start"] = arrays
