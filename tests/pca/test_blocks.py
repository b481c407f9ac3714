"""Rules on blocks and their routines, against the textbook formulas in NumPy and LAPACK."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets

import harness
from algorithms import Blockwise, Setup, linalg, rules
from algorithms.kernels.tally import take_tally
from algorithms.pca.protocols import with_protocols
from harness.families.fitting import DivergedError, one_rule
from tests.pca.driving import eigenvectors, geometric, missed, orthonormal

X, W0 = geometric(n=11, rows=103), orthonormal(3, 11)


def fit(rule, rows=X, **options):
    return harness.fit(rule, rows, init=W0, epochs=1, shuffle=False, center=False, **options)


def gram_schmidt(W):
    Q, R = np.linalg.qr(W.T)
    return (Q * np.sign(np.diag(R))).T


def blocks(size=10):
    return [(t, X[t : t + size]) for t in range(0, len(X), size)]


@pytest.mark.parametrize(
    ("m", "rows", "n"), [(1, 1, 1), (3, 7, 5), (13, 40, 37), (25, 30, 1100), (7, 200, 45)]
)
@pytest.mark.slow
def test_the_routines_give_numpys_values(m, rows, n):
    W, B = np.split(np.random.default_rng(n).normal(size=(m + rows, n)), [m])
    assert_allclose(linalg.dots(W, B), W @ B.T, atol=1e-11)
    take_tally()
    assert_allclose(linalg.product(W @ B.T, np.asfortranarray(B), W), W + W @ B.T @ B, atol=1e-9)
    assert take_tally() == 2 * m * rows * n
    assert_allclose(linalg.add_scaled(W, linalg.squared_lengths(W), W), W + (W * W).sum(1)[:, None] * W)
    assert_allclose(linalg.orthonormal(W), gram_schmidt(W), atol=1e-12)
    _, s, V = np.linalg.svd(np.vstack([W, B]), full_matrices=False)
    assert_allclose(abs(linalg.leading_rows(W, B, m) @ V.T), s[:m, None] * np.eye(m, len(s)), atol=1e-9)


@pytest.mark.parametrize("shape", [(9, 30), (30, 9)])
@pytest.mark.parametrize("s", [[1] * 9, [3, 3, 3, 2, 2, 1, 0, 0, 0], np.logspace(0, -11, 9), [0] * 9])
def test_leading_rows_resolves_ties_zeros_and_mixed_scales(shape, s):
    for A in (
        orthonormal(9, shape[0]).T * s @ orthonormal(9, shape[1], 1),
        np.eye(*shape) * np.resize(s, shape[1]),
    ):
        rows = linalg.leading_rows(A[:2], A[2:], 10)
        assert_allclose(np.linalg.norm(rows, axis=1), [*s, 0], rtol=1e-4, atol=1e-14)
        assert_allclose(rows.T @ rows, A.T @ A, atol=1e-9)


def test_orthonormal_survives_nearly_dependent_rows_and_passes_on_nan():
    W = np.tril(np.ones((3, 3))) * [1, 1e-7, 1e-7] @ W0
    assert_allclose(linalg.orthonormal(W), W0, atol=1e-7)
    assert np.isnan(linalg.orthonormal(W * [[1], [np.nan], [1]])).all()


@pytest.mark.parametrize(
    ("spec", "rate"),
    [
        ("rate=0.3", lambda t, B: 0.3),
        ("rate=0.3,decay=20", lambda t, B: 0.3 / (1 + t / 20)),
        ("rate=0.3,decay=20,exponent=0.5", lambda t, B: 0.3 / (1 + t / 20) ** 0.5),
        (
            "schedule=plain",
            lambda t, B: sum(50 / (k + 1000) / (X[: k + 1] ** 2).sum(1).mean() for k in range(t, t + len(B))),
        ),
    ],
)
@pytest.mark.slow
def test_block_oja(spec, rate):
    W = W0
    for t, B in blocks():
        W = gram_schmidt(W + rate(t, B) * W @ B.T @ B / len(B))
    assert_allclose(fit(f"block_oja[{spec}]").weights, W, atol=1e-12)


def test_adaoja():
    W, squares = W0, 0
    for _, B in blocks():
        G = W @ B.T @ B / len(B)
        squares = squares + (G * G).sum(axis=1, keepdims=True)
        W = gram_schmidt(W + G / np.sqrt(squares))
    assert_allclose(fit("adaoja").weights, W, atol=1e-12)
    assert not rules["adaoja"]().steps


@pytest.mark.parametrize("size", [1, 4, 25])
@pytest.mark.parametrize("name", ["isvd", "frequent_directions"])
def test_the_sketches(name, size):
    sketch = np.zeros((5, 11))
    for _, B in blocks(size):
        _, s, V = np.linalg.svd(np.vstack([sketch, B]), full_matrices=False)
        sketch = np.sqrt(s[:5] ** 2 - (name != "isvd") * s[5] ** 2)[:, None] * V[:5]
    assert_allclose(abs(fit(f"{name}[batch_size={size},spare=2]").weights @ V[:3].T), np.eye(3), atol=1e-9)


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_isvd_is_right_on_unscaled_tables(load):
    table = load().data
    for m in (3, table.shape[1] - 1):
        found = harness.fit("isvd", table, components=m, epochs=1).components
        assert_allclose(abs(np.vecdot(found, eigenvectors(table - table.mean(axis=0), m))), 1, atol=1e-9)


class Qr(Blockwise):
    def update(self, W, X, rate):
        return np.linalg.qr((W + rate * (W @ X.T) @ X / len(X)).T)[0].T


class Averaged(Blockwise):
    """Einsum keeps it in NumPy, and it both changes and keeps its block."""

    def initial(self, W, power):
        return {"total": 0, "last": np.zeros(W.shape[1])}

    def update(self, W, X, rate, total, last):
        X -= 0.1 * last
        Y = np.einsum("bn,mn->bm", X, W)
        W = W + rate * (Y.T @ X - np.tril(Y.T @ Y) @ W) / len(X)
        return W, total + W, X[-1]

    def scored(self, W, total, last):
        return total


@pytest.mark.slow
def test_a_users_formula_is_compiled_and_counted():
    found = fit(Qr(rate=0.3))
    assert found.path == "numba"
    assert_allclose(abs(found.weights), abs(fit("block_oja[rate=0.3]").weights), atol=1e-12)
    qr = 2 * (2 * 9 * 30 // 3)
    assert found.flops == sum(4 * 33 * len(B) + 3 * len(B) + 2 * 33 + qr for _, B in blocks())


@pytest.mark.slow
def test_state_and_scored_weights_in_numpy():
    rule, state = Averaged(rate=0.1), (W0, 0, np.zeros(11))
    for _, B in blocks():
        state = rule.update(state[0], B.copy(), 0.1, *state[1:])
    found = fit(rule)
    assert found.path == "numpy"
    assert_allclose(found.weights, state[1], atol=1e-12)


class SummedStart(Blockwise):
    """The first sum is of one number, and later ones are of a number for each weight."""

    noise: float = 0.0

    def initial(self, W, power):
        return {"V": 1.0}

    def update(self, W, X, rate, V):
        G = (W @ X.T) @ X / len(X)
        return W + rate * G / np.sum(V) + self.noise * np.random.rand(), V + G * G


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.0, 1e-14])
def test_a_state_is_not_widened_where_that_would_change_its_values(noise):
    rule, state = SummedStart(rate=0.1, noise=noise), (W0, 1.0)
    for _, B in blocks():
        state = rule.update(state[0], B, 0.1, *state[1:])
    found = fit(rule)
    assert_allclose(found.weights, state[0], atol=1e-12)
    assert found.path == "numpy" and np.isnan(found.flops)


@pytest.mark.parametrize(
    "rule",
    ["block_oja", "adaoja", "isvd", Averaged(batch_size=100)],
    ids=lambda rule: getattr(rule, "spec", rule),
)
@pytest.mark.slow
def test_default_steps_suit_any_scale(rule):
    rows = np.vstack([np.zeros((100, 11)), np.tile(X, (400, 1))])
    small, large = (fit(rule, scale * rows).components for scale in (2.0**-40, 2.0**40))
    assert_allclose(small, large, atol=1e-9)
    assert missed(large, eigenvectors(X, 3)) < 0.02


@pytest.mark.parametrize("spec", ["block_oja", "adaoja[spare=1]", "isvd[batch_size=7,warm_start=12]"])
def test_neither_cuts_nor_pickling_change_anything(spec):
    rule = with_protocols(one_rule(spec))
    whole, cut = (rule.start(Setup(W0.copy(), len(X))) for _ in range(2))
    flops = rule.advance(whole, X) + rule.flush(whole)
    for piece in np.split(X, [1, 3, 10, 11, 45, 60]):
        flops -= rule.advance(cut, piece)
        rule.weights(cut)
        cut = pickle.loads(pickle.dumps(cut))
    assert flops == rule.flush(cut)
    assert_array_equal(rule.weights(cut), rule.weights(whole))
    if spec.startswith("isvd"):
        assert_allclose(rule.variances(cut), np.linalg.eigvalsh(X.T @ X)[:-4:-1] / len(X))


@pytest.mark.slow
def test_a_formula_sees_a_changed_constant():
    class Scaled(Blockwise):
        factor = 1.0

        def update(self, W, X):
            return self.factor * W

    assert_allclose(fit(Scaled()).weights, W0)
    Scaled.factor = 0.5
    assert_allclose(fit(Scaled()).weights, W0 * 0.5**11)


def test_faults_are_named():
    class Misnamed(Blockwise):
        def update(self, W, X, eta):
            return W

    with pytest.raises(ValueError, match="call the step rate"):
        fit(Misnamed())
    with pytest.raises(ValueError, match="no safeguards"):
        one_rule("block_oja[safeguards=true]")
    with pytest.raises(DivergedError):
        fit(Averaged(rate=1e3))
