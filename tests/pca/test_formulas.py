"""A formula's kernel equals the same function run by NumPy, at awkward sizes."""

import numpy as np
import pytest
from sklearn import datasets

import harness
from algorithms import Hebbian, Setup, param, register, rules
from algorithms.formulas import lowering
from algorithms.general.state import FormulaError
from tests.pca.driving import eigenvectors, geometric, missed, orthonormal

SIZES = [(1, 1), (9, 1), (7, 7), (13, 6), (37, 19), (64, 8), (131, 9), (200, 2)]
outer = np.outer


def in_place(W, x, y):
    r = residual = x.copy()
    r -= y @ W
    return outer(y, residual)


def normalised(W, x, y):
    V = W + 0.1 * outer(y, x)
    return V / np.linalg.norm(V, axis=1, keepdims=True) - W


def weighted(W, x, y):
    theta = np.arange(1, len(W) + 1)
    return outer(y, x) - np.diag(theta) @ outer(y, y) @ W / len(W) + 0.1 * W * np.linspace(0, 1, len(x))


def masks(W, x, y):
    m = len(y)
    mixed = np.tri(m) + np.eye(m) + 0.1 * np.ones((m, m)) + 0.01 * np.add.outer(np.arange(m), np.zeros(m))
    return outer(y, x) - (mixed * outer(y, y)) @ W


def systems(W, x, y):
    A = np.eye(len(y)) * 2 + outer(y, np.tanh(y + 1)) + np.triu(W @ W.T, 1)
    z = np.linalg.solve(A, y) + np.linalg.inv(A.T @ A) @ y + y @ A + np.diag(A @ A) * np.trace(A) * 0.01
    return outer(z, x) / len(y) - 0.1 * np.linalg.solve(A, W)


def views(W, x, y):
    V, z, C = 0 * W, y.copy(), outer(y, y + 1)
    columns, column, squares, before, flipped = V.T, z[..., None], np.diag(C), z.flatten(), C.T
    projection = np.eye(len(x)) - outer(x, x)
    columns += outer(x, y)
    z *= 2
    flipped -= 0.3 * np.tril(C)
    x = x.copy()
    later = outer(x, x)
    x *= 3
    either = ((y > 0) + (y > -0.1)).astype(float)
    return V @ projection - column * W @ later + outer(squares + before + either, x) - C @ W


def patterns(W, x, y):
    m, C = len(y), outer(y, y + 1)
    theta, mask = np.diag(np.linspace(1, 2, m)), np.eye(m) + 2 * np.tri(m, k=-1)
    feedback = theta @ C @ theta + mask * C + np.triu(np.tril(C, 1), -1) + C @ np.tanh(C) + np.tanh(C) @ C
    return (W @ W.T + C) @ (outer(y, x) + 0.1 * W) @ np.diag(np.linspace(1, 2, len(x))) / 9 - feedback @ W


CHANGES = {
    "views": views,
    "patterns": patterns,
    "from the left": lambda W, x, y: outer((np.tanh(outer(y, y + 1)) @ W - W) @ x, x),
    "gradient ascent": lambda W, x, y: outer(y, x) - (np.diag(y * y) + 2 * np.tril(outer(y, y), -1)) @ W,
    "least mean square": lambda W, x, y: outer(y, x - W.T @ y) + outer(y - W @ (W.T @ y), x),
    "nonlinear": lambda W, x, y: outer(np.tanh(y), x - np.tanh(y) @ W) - 0.1 * np.sign(W) * np.sqrt(x @ x),
    "bands": lambda W, x, y: (
        outer(y, x) - (np.tril(outer(y, y), 1) - np.triu(outer(y, y**2)) + np.tril(outer(y, y), -2)) @ W
    ),
    "not zero in the padding": lambda W, x, y: (
        (np.exp(-W * W) + np.log(2 + x * x) ** 1.3 - x / x) * np.mean(1 + W) * 0.1
    ),
    "n by n": lambda W, x, y: W @ outer(x, x) @ (np.eye(len(x)) - W.T @ W) + (np.eye(len(W)) - W @ W.T) @ W,
    "sums": lambda W, x, y: (
        y[:, None] * (x - np.cumsum(y[:, None] * W, axis=0)) - W.mean(axis=0) * np.cumsum(y).reshape(-1, 1)
    ),
    "choices": lambda W, x, y: (
        np.where((W > 0) & (x <= 0.1), np.clip(W, 0.1, 0.2), np.maximum(abs(x), y[:, None]))
        / (1 + np.dot(x, x))
    ),
    "waves": lambda W, x, y: np.cos(W) * np.sin(x) * np.cos(y)[:, None] * np.sin(x @ x),
    "in place": in_place,
    "normalised": normalised,
    "fixed arrays": weighted,
    "masks": masks,
    "linear systems": systems,
}


def rule_of(change, **parameters):
    class Mine(Hebbian):
        def update(self, W, x, y, rate):
            return W + rate * change(W, x, y)

    return Mine(**parameters)


def compiled(rule, W, X):
    state = rule.start(Setup(W.copy(), len(X)))
    assert rule.code_path(state) == ("vector", "", "")
    flops = rule.advance(state, X)
    return rule.weights(state), flops


def case(n, m):
    X = np.random.default_rng(n).normal(size=(30, n)) / np.sqrt(n)
    return orthonormal(m, n) + 0.2 * orthonormal(m, n, seed=1), X


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.slow
def test_a_formula_is_its_numpy_run(name):
    rule = rule_of(CHANGES[name], rate=0.02)
    for n, m in SIZES:
        W, X = case(n, m)
        expected = W
        for x in X:
            expected = expected + 0.02 * CHANGES[name](expected, x, expected @ x)
        np.testing.assert_allclose(compiled(rule, W, X)[0], expected, rtol=0, atol=1e-10, err_msg=str((n, m)))


class Everything(Hebbian):
    def initial(self, W, power):
        m, n = W.shape
        return {"count": 1.0, "means": np.zeros(m), "centre": np.zeros(n), "C": np.eye(m), "V": 0 * W}

    def update(self, W, x, y, rate, count, means, centre, C, V):
        V = 0.5 * V + outer(y - means, x - centre) - C.T @ W * 0.1
        C = C + 0.1 * (outer(y, means) - C)
        return W + rate * V, count + 1, means + (y - means) / count, centre + (x - centre) / count, C, V


@pytest.mark.parametrize("parameters", [{"rate": 0.02, "decay": 9}, {"schedule": "plain"}])
@pytest.mark.slow
def test_state_of_every_shape(parameters):
    rule = Everything(**parameters)
    for n, m in SIZES:
        W, X = case(n, m)
        np.testing.assert_allclose(compiled(rule, W, X)[0], rule.reference(W, X), rtol=0, atol=1e-10)


class Decayed(Hebbian):
    weight_decay: float = param(0.01, least=0)

    def update(self, W, x, y, rate):
        return W + rate * (outer(y, x) - np.tril(outer(y, y)) @ W - self.weight_decay * W)


@pytest.mark.slow
def test_weight_decay_shortens_a_row_as_theory_says_and_its_values_share_a_kernel():
    X = geometric()
    variance, kernels = np.linalg.eigvalsh(X.T @ X / len(X))[-1], []
    for weight_decay in (0.1, 0.4):
        W = harness.fit(Decayed(weight_decay=weight_decay), X, components=1, epochs=60).weights
        assert (W * W).sum() == pytest.approx(1 - weight_decay / variance, abs=0.005)
        kernels.append(len(lowering._compiled))
    assert kernels[0] == kernels[1]


def test_the_printed_form_costs_what_the_best_form_does():
    (m, n), sanger = (9, 131), rules["sanger"](rate=0.01)
    assert compiled(sanger, *case(n, m))[1] / 30 == pytest.approx(6 * m * n, rel=0.01)


@pytest.mark.parametrize(
    ("change", "cost"),
    [
        (lambda W, x, y: outer(y, x) - (np.tri(len(y)) * outer(y, y)) @ W, 6),
        (lambda W, x, y: outer(y, x) - np.diag(np.linspace(1, 2, len(y))) @ outer(y, y) @ W, 8),
        (lambda W, x, y: 2 * outer(y, x) - outer(y, y) @ W - W @ W.T @ outer(y, x), 10),
        (lambda W, x, y: outer(np.tanh(outer(y, y + 1)) @ W @ x, x), 4.5),
    ],
    ids=["mask", "weighted subspace", "least mean square", "from the left"],
)
@pytest.mark.slow
def test_products_as_papers_print_them_cost_no_m_squared_n(change, cost):
    assert compiled(rule_of(change, rate=0.01), *case(400, 40))[1] / 30 < (cost + 0.3) * 40 * 400


@pytest.mark.parametrize(
    "change",
    [
        lambda W, x, y: outer(np.sign(y), x) - np.tril(outer(np.sign(y), y)) @ W,
        lambda W, x, y: (outer(y, x) - np.tril(outer(y, y)) @ W) / (x @ x),
    ],
    ids=["sign", "normalised"],
)
@pytest.mark.slow
def test_adaptive_steps_suit_an_update_of_any_degree(change):
    rule, X, W = rule_of(change), geometric(), orthonormal(4, 16)
    for scale in (1e-6, 1e6):
        assert missed(compiled(rule, W, scale * np.tile(X, (60, 1)))[0], eigenvectors(X, 4)) < 3e-3
    X = datasets.load_wine().data
    X = np.random.default_rng(0).permutation(np.tile(X - X.mean(axis=0), (100, 1)))
    assert missed(compiled(rule, orthonormal(4, 13), X)[0], eigenvectors(X, 4)) < 0.02


@pytest.mark.parametrize("rate_is", ["a step for each unit", "one step"])
@pytest.mark.slow
def test_rescaled_steps_are_their_numpy_run(rate_is):
    kind = type(rule_of(lambda W, x, y: outer(np.tanh(y), x - y @ W)))
    rule = type("Mine", (kind,), {"rate_is": rate_is})()
    for n, m in SIZES:
        W, X = case(n, m)
        X *= 10 / np.linalg.norm(X[0])  # so that the first powers are 1, as in the reference
        np.testing.assert_allclose(compiled(rule, W, X)[0], rule.reference(W, X), rtol=0, atol=1e-10)


def test_a_misspelt_kind_of_rate_is_refused():
    with pytest.raises(ValueError, match="'one step'"):
        type("Mine", (Decayed,), {"rate_is": "a step"})()


class Matching(Hebbian):
    def initial(self, W, power):
        return {"M": np.eye(len(W))}

    def update(self, W, x, y, rate, M):
        return W + rate * (outer(y, x) - W), M + rate * (outer(y, y) - M)


def iterated(self, W, x, M):
    y = np.zeros(len(W))
    for _ in range(3):
        y += 0.5 * (W @ x - M @ y) / np.diag(M)
    return y - 0.1 * (np.linspace(0, 1, len(x)) * x) @ W.T


@pytest.mark.slow
def test_an_output_may_be_any_linear_formula():
    rule = type("Iterated", (Matching,), {"output": iterated})(rate=0.02)
    for n, m in SIZES:
        W, X = case(n, m)
        np.testing.assert_allclose(compiled(rule, W, X)[0], rule.reference(W, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "output",
    [
        lambda self, W, x, M: np.tanh(W @ x),
        lambda self, W, x, M: np.maximum(W @ x, 0),
        lambda self, W, x, M: W @ x + 0.1,
        lambda self, W, x, M: W @ x / np.linalg.norm(x),
        lambda self, W, x, M: (W @ x) * (W @ x),
    ],
)
def test_a_nonlinear_output_is_refused(output):
    with pytest.raises(FormulaError, match="linear in x"):
        compiled(type("Bent", (Matching,), {"output": output})(), *case(13, 6))


def test_state_in_another_order_is_refused():
    class Swapped(Hebbian):
        def initial(self, W, power):
            return {"a": 1.0, "b": 2.0}

        def update(self, W, x, y, rate, b, a):
            return a * W, b, a

    with pytest.raises(FormulaError, match="order"):
        compiled(Swapped(), *case(13, 6))


@pytest.mark.parametrize(("n", "m"), [(1, 1), (5, 1), (3, 3), (5, 3)])
@pytest.mark.slow
def test_a_tuple_of_weights_for_the_units(n, m):
    theta = (1.0, 1.5, 2.0)[-m:]
    rule = rule_of(lambda W, x, y: outer(y, x) - np.diag(theta) @ outer(y, y) @ W, rate=0.02)
    W, X = case(n, m)
    np.testing.assert_allclose(compiled(rule, W, X)[0], rule.reference(W, X), rtol=0, atol=1e-10)


def test_a_changed_global_is_traced_again():
    strength = [0.1]
    kind = type(rule_of(lambda W, x, y: -strength[0] * W))
    for strength[0] in (0.1, 0.3):
        W, X = case(13, 6)
        np.testing.assert_allclose(compiled(kind(rate=0.1), W, X)[0], W * (1 - 0.1 * strength[0]) ** 30)


class Normalised(Hebbian):
    """With a memory of 0, the new V is the same in every row."""

    beta: float = 0.0

    def initial(self, W, power):
        return {"V": np.ones_like(W), "c": np.ones(W.shape[1])}

    def update(self, W, x, y, rate, V, c):
        step = rate / (V.mean(axis=1, keepdims=True) + V.sum() + c.sum())
        return W + step * outer(y, x), self.beta * V + x**2, 0 * c + y @ y


@pytest.mark.slow
def test_sums_of_a_state_whose_new_value_has_fewer_axes():
    rule = Normalised(rate=0.2)
    for n, m in SIZES:
        W, X = case(n, m)
        np.testing.assert_allclose(compiled(rule, W, X)[0], rule.reference(W, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("size", [1e-100, 1e-17, 1e100])
@pytest.mark.parametrize("other", [lambda y: y, np.tanh], ids=["symmetric", "general"])
@pytest.mark.slow
def test_a_system_is_solved_at_any_scale(other, size):
    def change(W, x, y):
        return outer(np.linalg.solve(size * (np.eye(len(y)) + outer(y, other(y))), size * y), x)

    rule, (W, X) = rule_of(change, rate=0.02), case(13, 6)
    np.testing.assert_allclose(compiled(rule, W, X)[0], rule.reference(W, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("unit", [0, 1])
@pytest.mark.slow
def test_a_symmetric_system_that_needs_pivoting_gets_it_and_pays_for_it(unit):
    def flops(diagonal):
        def change(W, x, y):
            identity = np.eye(len(y))
            A = (1 - identity) * (1 + 0.1 * np.tanh(outer(y, y))) + (diagonal - unit) * identity
            return outer(np.linalg.solve(identity + A if unit else A, y), x - y @ W)

        rule, (W, X) = rule_of(change, rate=0.02), case(13, 9)
        found, spent = compiled(rule, W, X)
        np.testing.assert_allclose(found, rule.reference(W, X), rtol=0, atol=1e-10)
        return spent / len(X)

    assert flops(1e-13) - flops(3.0) == 9**3 + (9**2 + 9) // 2  # an elimination, less two substitutions


def test_a_parameter_may_not_take_a_name_of_the_schedules():
    with pytest.raises(ValueError, match="weight_decay"):

        class Mistaken(Hebbian):
            decay: float = 0.01

            def update(self, W, x, y, rate):
                return W - rate * self.decay * W


@pytest.mark.slow
def test_a_scripts_rule_is_a_built_in_one_under_another_name_and_resumes(tmp_path):
    @register("mine")
    class Mine(Hebbian):
        def update(self, W, x, y, rate):
            return W + rate * (outer(y, x) - np.tril(outer(y, y)) @ W)

    first, again = (harness.run(["mine", "sanger"], "wine", seeds=1, epochs=30, out=tmp_path) for _ in "12")
    mine, ours = first.runs[["error", "flops", "samples_to_target", "schedule", "restarts"]].to_numpy()
    assert mine.tolist() == ours.tolist()
    assert mine[3] == "adaptive"
    assert again.runs.sweep.tolist() == first.runs.sweep.tolist()


@pytest.mark.slow
def test_a_subspace_rule_that_claims_an_order_still_finds_the_subspace():
    X = geometric(ratio=0.3)
    rule = rule_of(lambda W, x, y: outer(y, x - y @ W))
    assert missed(harness.fit(rule, X, components=5, epochs=100).weights, eigenvectors(X, 5)) < 1e-3
