"""However a Hebbian formula is typed, it gives NumPy's values, with the same steps and safeguards."""

import math
import traceback

import numpy as np
import pytest
from numpy import outer
from numpy.testing import assert_allclose, assert_array_equal

import harness
from algorithms import Hebbian, Setup, rules
from algorithms.formulas import elementwise, lowering
from algorithms.pca.schedules import Schedule
from harness.conformance import checks, speed
from harness.families.fitting import DivergedError
from harness.reports import provenance
from tests.general.typed import UNCOUNTED, WAYS
from tests.pca.driving import gaussian, geometric, orthonormal
from tests.pca.test_formulas import case, rule_of


def run(rule, W, X, piece=10**9):
    state = rule.start(Setup(W.copy(), len(X)))
    flops = sum(rule.advance(state, X[at : at + piece]) for at in range(0, len(X), piece))
    return rule.weights(state), flops, rule.code_path(state), rule.diagnostics(state)


def by_hand(change, W, X, rate=0.02):
    for x in X:
        W = W + rate * change(W, x, W @ x)
    return W


@pytest.mark.parametrize("name", WAYS)
@pytest.mark.slow
def test_a_way_of_typing_in_numpy(at_best, name):
    at_best("numpy")
    for n, m in [(1, 1), (5, 5), (13, 4)]:
        W, X = case(n, m)
        found, flops, path, _ = run(rule_of(WAYS[name], rate=0.02), W, X, 7)
        assert_allclose(found, by_hand(WAYS[name], W, X), rtol=0, atol=1e-12)
    assert (path.name, math.isnan(flops)) == ("numpy", name in UNCOUNTED)
    assert UNCOUNTED.get(name, "") in path.uncounted


@pytest.mark.slow
@pytest.mark.parametrize("name", ["elements", "qr"])
def test_a_way_of_typing_by_numba(name):
    for n, m in [(1, 1), (13, 4)]:
        W, X = case(n, m)
        found, _, path, _ = run(rule_of(WAYS[name], rate=0.02), W, X, 7)
        assert_allclose(found, by_hand(WAYS[name], W, X), rtol=0, atol=1e-12)
    assert path.name == "numba"
    assert "typed.py, line" in path.reason


def copy_of(name):
    return type("Copy", (rules[name],), {"__module__": __name__})


class Signed(Hebbian):
    """Its steps are rescaled."""

    def update(self, W, x, y, rate):
        return W + rate * (outer(np.sign(y), x) - np.tril(outer(np.sign(y), y)) @ W)


class Weighted(Hebbian):
    """It runs only with four units, even where they are split into groups."""

    def update(self, W, x, y, rate):
        return W + rate * (outer(y, x) - np.tril(outer(y * np.array([1.0, 1.1, 1.2, 1.3]), y)) @ W)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "path"),
    [(copy_of(name), "numpy") for name in ("sanger", "oja", "foldiak", "past", "fsm")]
    + [(Signed, "numpy"), (Weighted, "numpy"), (Signed, "numba"), (copy_of("fsm"), "numba")],
)
def test_adaptive_steps_and_safeguards_are_the_same_on_every_path(at_best, kind, path):
    X, W = gaussian([1e4, 5e3, 1, 0.5, 0.01, 0.01], 400), orthonormal(4, 6)
    expected, _, first, acted = run(kind(), W, X)
    rounding = abs(run(kind(), W, X * (1 + 1e-15))[0] - expected).max()
    at_best(path)
    found, _, second, again = run(kind(), W, X, 50)
    assert (first.name, second.name, again) == ("vector", path, acted)
    assert acted["groups"] > 1
    assert_allclose(found, expected, rtol=0, atol=1e-10 + 20 * rounding)


SHRINKING = 0.5


def shrunk(v, by=1.0):
    return v * SHRINKING * by


class Helped(Hebbian):
    beta: float = 0.9
    is_shrunk: bool = True
    _floor = 0.25

    @property
    def share(self):
        return 1 - self.beta

    def _mean(self, old, new):
        return self.beta * old + self.share * new

    def initial(self, W, power):
        return {"mean": 0, "last": W, "t": 0}

    def update(self, W, x, y, rate, mean, last, t):
        mean = self._mean(mean, x * max(y[0], self._floor))
        following = W + rate * (shrunk(mean) if self.is_shrunk else mean) + 0.1 * (W - last)
        following[t % len(W), 0] = x[0]
        return following, mean, W, t + 1


@pytest.mark.slow
def test_numba_takes_methods_helpers_and_parameters_and_sees_a_changed_global(monkeypatch):
    W, X = case(13, 4)
    for rule in (Helped(rate=0.1), Helped(rate=0.2, beta=0.5, is_shrunk=False), None):
        if rule is None:
            monkeypatch.setitem(globals(), "SHRINKING", 0.25)
            rule = Helped(rate=0.1)
        expected, state = W, (0, W, 0)
        for x in X:
            expected, *state = rule.update(expected, x, expected @ x, rule.rate, *state)
        found, flops, path, _ = run(rule, W, X, 7)
        assert (path.name, flops > 0) == ("numba", True)
        assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_a_state_may_be_n_by_n_and_a_schedule_its_own(at_best):
    class Root(Schedule):
        def at(self, t):
            return self.numerator / np.sqrt(np.maximum(t, self.delay))

    class Power(Hebbian):
        def published(self):
            return Root(0.1, 4.0)

        def initial(self, W, power):
            return {"C": np.zeros((W.shape[1],) * 2)}

        def update(self, W, x, y, rate, C):
            C += outer(x, x)
            return W + rate * W @ C, C

    at_best("numpy")
    (W, X), (m, n) = case(13, 4), (4, 13)
    found, flops, *_ = run(Power(schedule="published"), W, X, 7)
    for t in range(len(X)):
        W = W + 0.1 / max(t, 4) ** 0.5 * W @ X[: t + 1].T @ X[: t + 1]
    assert_allclose(found, W, rtol=1e-12)
    assert flops / len(X) == 4 * m * n + 2 * n**2 + 2 * m * n**2 + 3


def test_a_schedule_that_cannot_be_compiled_is_refused_with_its_line():
    class Root(Schedule):
        def at(self, t):
            return 1 / math.sqrt(t + 4)

    rule = type("Mine", (Signed,), {"published": lambda self: Root(0.1, 4.0)})(schedule="published")
    with pytest.raises(ValueError, match=r"a schedule may use only.*write np\.sqrt") as raised:
        run(rule, *case(13, 4))
    assert any("math.sqrt(t + 4)" in each.line for each in traceback.extract_tb(raised.tb))


def test_a_schedules_random_number_is_not_frozen():
    class Jitter(Schedule):
        def at(self, t):
            return 0.1 * np.random.rand() / (t + 4)

    rule = type("Mine", (Signed,), {"published": lambda self: Jitter(0.1, 4.0)})(schedule="published")
    with pytest.raises(ValueError, match=r"a schedule may use only.*random numbers"):
        run(rule, *case(13, 4))


def test_a_miscompiled_kernel_is_not_used(monkeypatch):
    monkeypatch.setitem(elementwise._INTRINSICS, "cos", "sin")
    monkeypatch.setattr(lowering, "_compiled", {})
    monkeypatch.setattr(lowering, "variant", lambda key, variant=lowering.variant: variant(f"spoilt {key}"))
    monkeypatch.setattr("algorithms.general.loop.Loop.compile", lambda *_: 1 / 0)
    change, (W, X) = lambda W, x, y: np.cos(W), case(13, 4)
    found, _, path, _ = run(rule_of(change, rate=1e-7), W, X)
    assert "No vector kernel: its values differed from NumPy's" in path.reason
    assert_array_equal(found, by_hand(change, W, X, 1e-7))


def test_random_numbers_are_drawn_at_every_sample():
    rng = np.random.default_rng(0)
    rule, (W, X) = rule_of(lambda W, x, y: rng.normal() + 0 * W, rate=1.0), case(13, 4)
    state = rule.start(Setup(W.copy(), len(X)))
    twin = np.random.default_rng()
    twin.bit_generator.state = rng.bit_generator.state
    assert math.isnan(rule.advance(state, X))
    assert_allclose(rule.weights(state), W + twin.normal(size=len(X)).sum())
    assert "random numbers" in rule.code_path(state).reason


def test_a_formula_that_keeps_a_count_of_its_own_has_no_count_of_flops():
    calls = []

    def change(W, x, y):
        calls.append(None)
        return W / len(calls)

    _, flops, path, _ = run(rule_of(change, rate=0.1), *case(13, 4))
    assert (path.name, math.isnan(flops)) == ("numpy", True)


class Overreaching(Hebbian):
    def update(self, W, x, y, rate):
        return W + rate * x[int(abs(x[0]))]


@pytest.mark.slow
@pytest.mark.parametrize("path", ["numba", "numpy"])
def test_an_exception_in_a_later_sample_comes_with_its_line(at_best, path):
    at_best(path)
    rule, (W, X) = Overreaching(rate=0.1), case(13, 4)
    state, X[20, 0] = rule.start(Setup(W, len(X))), 99
    with pytest.raises(IndexError, match="index 99") as raised:
        rule.advance(state, X)
    assert rule.code_path(state).name == path
    assert "x[int(abs(x[0]))]" in traceback.extract_tb(raised.tb)[-1].line


def test_a_wrong_shape_is_an_error_that_explains_the_rate():
    class Careless(Hebbian):
        def update(self, W, x, y, rate):
            return W + outer(rate * y, x)

    with pytest.raises(ValueError, match=r"broadcast.*rate is a column"):
        run(Careless(), *case(13, 4))


def test_blowing_up_inside_lapack_is_divergence(at_best):
    at_best("numpy")
    rule = rule_of(lambda W, x, y: np.linalg.svd(W)[1][0] * outer(y, x), rate=0.5)
    with pytest.raises(DivergedError):
        harness.fit(rule, geometric(), components=3, epochs=1)


@pytest.mark.slow
def test_results_and_checks_say_what_ran():
    class Summed(Hebbian):
        def update(self, W, x, y, rate):
            return W + rate * np.einsum("i,j->ij", y, x - y @ W)

    results = harness.run([Summed(), "oja", "ccipca"], "spiked[n=8,samples=50]", seeds=1, epochs=1)
    assert results.runs.path.tolist() == ["numpy", "vector", ""]
    assert "Summed ran in NumPy" in provenance.measuring(results)[0]
    assert harness.fit("oja", geometric(), components=2, epochs=1).path == "vector"
    status, message = speed.speed(Summed())
    assert (status, message.count("einsum"), message.count("test_hebbian.py, line")) == ("passed", 2, 2)
    assert checks.flops_by_path(Summed()) == ("passed", "")
    assert "cost of rfft is not known" in checks.flops_by_path(rule_of(WAYS["fft"]))[1]


class LateNoise(Hebbian):
    def initial(self, W, power):
        return {"t": 0}

    def update(self, W, x, y, rate, t):
        return W + rate * (t >= 10) * np.random.normal(), t + 1


@pytest.mark.slow
def test_random_numbers_that_count_only_later_are_numpys_at_every_sample():
    rule, (W, X) = LateNoise(rate=1.0), case(13, 4)
    state = rule.start(Setup(W.copy(), len(X)))
    np.random.seed(0)
    rule.advance(state, X)
    assert_allclose(rule.weights(state), W + np.random.RandomState(0).normal(size=len(X))[10:].sum())
    assert rule.code_path(state).reason.count("it draws random numbers") == 2


class Windowed(Hebbian):
    def initial(self, W, power):
        return {"recent": np.zeros((10, W.shape[1])), "t": 0, "total": 0}

    def update(self, W, x, y, rate, recent, t, total):
        recent[t % 10] = x
        if t >= 9:
            total += x @ x
            W = W + rate * np.einsum("ij,kj,kl->il", W, recent, recent) / total
        return W, recent, t + 1, total


def test_a_sum_may_start_late_from_a_whole_number_beside_an_index():
    rule, (W, X) = Windowed(rate=0.1), case(13, 4)
    found = run(rule, W, X, 7)[0]
    for t in range(9, len(X)):
        W = W + 0.1 * W @ X[t - 9 : t + 1].T @ X[t - 9 : t + 1] / np.sum(X[9 : t + 1] ** 2)
    assert_allclose(found, W, rtol=0, atol=1e-12)


@pytest.mark.slow
def test_a_second_fit_of_one_instance_sees_a_changed_global(monkeypatch):
    def change(W, x, y):
        return shrunk(outer(y, x - y @ W))

    def fitted(rule):
        return harness.fit(rule, geometric()[:100], components=3, epochs=1).weights

    before = fitted(rule := rule_of(change, rate=0.02))
    monkeypatch.setitem(globals(), "SHRINKING", 0.25)
    assert_array_equal(fitted(rule), after := fitted(rule_of(change, rate=0.02)))
    assert not np.allclose(before, after)
