"""With a number for `rate`, each rule is its paper's formula, however the stream is cut."""

import numpy as np
import pytest

from algorithms import Setup, rules
from tests.pca import textbook
from tests.pca.driving import ONLINE, PARALLEL, geometric, learned, orthonormal

SIZES = [(1, 1), (9, 1), (7, 7), (8, 4), (13, 6), (37, 19), (131, 9)]


def unit_power(n, rows=150):
    return np.random.default_rng(n).normal(size=(rows, n)) / np.sqrt(n)


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", ONLINE)
@pytest.mark.slow
def test_constant_rate(name):
    for n, m in SIZES:
        X, W = unit_power(n), orthonormal(m, n) + 0.2 * (name != "krasulina") * orthonormal(m, n, seed=1)
        rates = np.full(len(X), 0.03)
        if name == "aprl":
            expected = W.copy()
            for k in range(m):
                expected[k] = textbook.aprl_sweep(expected[:k], W[k], np.zeros(k), X, rates)[0]
            assert_same(learned(name, X, W, m, rate=0.03, epochs_per_unit=1), expected)
        else:
            assert_same(learned(name, X, W, 1, rate=0.03), getattr(textbook, name)(W, X, rates))


@pytest.mark.parametrize("name", PARALLEL)
@pytest.mark.slow
def test_decaying_rate(name):
    X, W = unit_power(11), orthonormal(5, 11)
    expected = getattr(textbook, name)(W, X, 0.1 / (1 + np.arange(len(X)) / 20))
    assert_same(learned(name, X, W, 1, rate=0.1, decay=20), expected)


@pytest.mark.parametrize("name", ["foldiak", "apex"])
@pytest.mark.parametrize("lateral_rate", [0, 0.06])
@pytest.mark.slow
def test_lateral_rate(name, lateral_rate):
    X, W = unit_power(11), orthonormal(6, 11)
    expected = getattr(textbook, name)(W, X, np.full(len(X), 0.02), lateral_rate / 0.02)
    assert_same(learned(name, X, W, 1, rate=0.02, lateral_rate=lateral_rate), expected)


@pytest.mark.parametrize("name", ["ccipca", "fsm", "past"])
@pytest.mark.slow
def test_published_schedules_add_nothing(name):
    X, W, t = unit_power(11, rows=60), orthonormal(3, 11), np.arange(60)
    rates = {"ccipca": 1 - np.maximum(1, t - 1) / (t + 2), "fsm": 2 / (t + 5), "past": 0.0 * t}[name]
    assert_same(learned(name, X, W, 1, schedule="published"), getattr(textbook, name)(W, X, rates))


@pytest.mark.parametrize("name", ["oja", "sanger", "foldiak", "apex", "krasulina"])
def test_no_paper_is_credited_with_a_step_of_ours(name):
    with pytest.raises(ValueError, match=r"no published step.*schedule=plain"):
        rules[name](schedule="published")


@pytest.mark.parametrize("name", ONLINE)
@pytest.mark.slow
def test_plain_schedules_add_nothing(name):
    X, W, t = unit_power(11, rows=60), orthonormal(1 if name == "aprl" else 3, 11), np.arange(60)
    rates = 50 / (t + 1000) / ((X * X).sum(axis=1).cumsum() / (t + 1))
    if name == "aprl":
        expected = [textbook.aprl_sweep(W[:0], W[0], np.zeros(0), X, rates)[0]]
    else:
        expected = getattr(textbook, name)(W, X, 1 / (t + 2) if name in ("ccipca", "fsm", "past") else rates)
    assert_same(learned(name, X, W, 1, schedule="plain"), expected)


def test_aprls_published_schedule_is_the_articles_rate():
    X, W = unit_power(11), orthonormal(3, 11)
    assert_same(learned("aprl", X, W, 9, schedule="published"), learned("aprl", X, W, 9, rate="eigenvalue"))


@pytest.mark.parametrize("name", ["sanger", "apex", "fsm", "past"])
def test_adaptive_steps_are_their_numpy_run(name):
    X, W = unit_power(11, rows=60), orthonormal(3, 11)
    X[0] *= 10 / np.linalg.norm(X[0])  # which starts the schedule as `reference` does
    assert_same(learned(name, X, W, 1), rules[name]().reference(W, X))


@pytest.mark.parametrize("name", ONLINE)
@pytest.mark.parametrize("parameters", [{}, {"memory": 20}, {"rate": 0.01}, {"rate": 0.02, "decay": 50}])
@pytest.mark.parametrize("ratio", [0.6, 0.1])
@pytest.mark.slow
def test_cutting_the_stream_changes_no_bit_and_no_flop(name, parameters, ratio):
    stream, rule, outcomes = np.tile(geometric(13, 100, ratio), (12, 1)), rules[name](**parameters), []
    for cuts in ([], [1, 2, 3, 64, 100, 128], np.unique(np.random.default_rng(0).integers(1, 1200, 200))):
        state, flops = rule.start(Setup(orthonormal(5, 13), 100)), 0
        for piece in np.split(stream, cuts):
            flops += rule.advance(state, buffer := piece.copy())
            np.testing.assert_array_equal(buffer, piece)
            buffer.fill(np.nan)
            rule.weights(state), rule.diagnostics(state)
        outcomes.append((rule.weights(state).tolist(), flops))
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize(
    "name", [name for name in ONLINE if name != "krasulina"]
)  # whose rows stay of length 1
@pytest.mark.slow
def test_a_huge_rate_is_not_hidden(name):
    assert (
        not np.linalg.norm(
            learned(
                name, 1e3 * geometric(), orthonormal(3, 16), 3, rate=1.0 + 99 * (name not in ("fsm", "past"))
            )
        )
        < 1e6
    )


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("sanger", {"rate": -1}, "greater than 0"),
        ("sanger", {"schedule": "plain", "rate": 0.1}, "Give only one"),
        ("sanger", {"schedule": "plain", "memory": 100}, "memory adjusts the default"),
        ("past", {"schedule": "published", "gain": 2}, "no step to adjust"),
        ("sanger", {"decay": 10}, "decay needs a number for rate"),
        ("oja", {"rate": 0.1, "memory": 100}, "memory adjusts the default"),
        ("fsm", {"rate": 0.1, "gain": 2}, "gain adjusts the default"),
        ("foldiak", {"lateral_rate": 0.1}, "needs a number for rate"),
        ("aprl", {"rate": "sigmas"}, "Did you mean 'sigma'"),
        ("aprl", {"rate": 0.1, "f": 5}, "f divides"),
        ("aprl", {"f": 5, "memory": 100}, "memory adjusts the default"),
        ("aprl", {"rate": "sigma", "decay": 9}, "decay needs a number"),
        ("aprl", {"f": 1, "lateral_rate": 0.1}, "give lateral_ratio"),
        ("aprl", {"rate": 0.1, "lateral_rate": 0.1, "lateral_ratio": 2}, "only one"),
        ("aprl", {"start_scale": 0.1}, "needs a rate or f"),
    ],
)
def test_contradictions_are_refused(name, parameters, words):
    with pytest.raises(ValueError, match=words):
        rules[name](**parameters)
