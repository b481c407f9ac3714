"""Flops of NumPy code, against counts made by hand."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

from algorithms.general.counting import FlopCount, counting
from tests.general import typed

M, N = 3, 12
QR = 4 * N * M**2 - 4 * M**3 // 3


class Base:
    def halved(self, W):
        return np.asarray(W) / 2


class Derived(Base):
    def halved(self, W):
        return super().halved(W) + 1


def counted(function):
    rng, count = np.random.default_rng(0), FlopCount()
    W, x = rng.normal(size=(M, N)), rng.normal(size=N)
    found = counting(function, count)(W.copy(), x, W @ x)
    np.testing.assert_allclose(found, function(W.copy(), x, W @ x))
    return count


@pytest.mark.parametrize(
    ("function", "flops"),
    [
        (lambda W, x, y: -abs(W).T.copy().clip(0, 1) * (W > 0).sum(), M * N),
        (lambda W, x, y: W.dot(x) + np.dot(W, x) + W @ x, 6 * M * N + 2 * M),
        (lambda W, x, y: np.array(W) * 2 + np.ones((M, N)) / 3, 3 * M * N),
        (lambda W, x, y: W.sum() + np.mean(x) + y.cumsum()[-1], M * N + N + 1 + M + 2),
        (lambda W, x, y: math.sqrt(max(x[0], 1)) * float(y[0]) * y[1].item() * math.log(len(x)), 4),
        (lambda W, x, y: sum(a * a for a in x.tolist()), 2 * N),
        (lambda W, x, y: np.einsum("i,k,kj->ij", y, y, W), 3 * M * M * N),
        (lambda W, x, y: np.linalg.qr(W.T)[0], QR),
        (lambda W, x, y: scipy.linalg.qr(W.T, mode="economic")[0], QR),
        (lambda W, x, y: np.linalg.solve(W[:, :M], W), 2 * M**3 // 3 + 2 * M**2 * N),
        (lambda W, x, y: Derived.halved(DERIVED, W), 2 * M * N),
        (typed.over_elements, 3 * M * N),
        (typed.compiled_residual, 2 * M * N + N),
        (typed.winner, 3 * N),
    ],
)
@pytest.mark.slow
def test_a_count_for_any_data(function, flops):
    assert counted(function).for_any_data == flops


DERIVED = Derived()


@pytest.mark.parametrize(
    "function",
    [
        lambda W, x, y: W * 2 if y[0] > 0 else W,
        lambda W, x, y: x[x > 0] * 2,
        lambda W, x, y: x[: np.argmax(x)] * 2,
        lambda W, x, y: np.ones(x.argmax()) * 2,
        lambda W, x, y: [y * 2 for _ in range(np.count_nonzero(x > 0))],
        lambda W, x, y: np.where(x > 0)[0] * 2.0,
        lambda W, x, y: W if math.isnan(x[0]) else W * 2,
    ],
)
def test_work_that_depends_on_the_data_has_a_count_only_for_this_run(function):
    count = counted(function)
    assert math.isnan(count.for_any_data)
    assert not count.unseen


@pytest.mark.parametrize(
    "function",
    [
        lambda W, x, y: scipy.linalg.expm(W[:, :M]),
        lambda W, x, y: scipy.linalg.blas.dgemv(1.0, W, x),
        lambda W, x, y: scipy.linalg.eigh(W @ W.T, np.eye(M))[0],
        lambda W, x, y: np.apply_along_axis(np.sum, 0, W),
        lambda W, x, y: scipy.sparse.csr_array(W) @ x,
        lambda W, x, y: np.abs(x * 1j),
    ],
)
def test_work_that_escapes_leaves_no_count(function):
    assert math.isnan(counted(function).executed)
