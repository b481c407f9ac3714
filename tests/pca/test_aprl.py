"""APRL's own parts: the article's rates, turns and rounds, growth, and the share of the variance."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import harness
from algorithms import Setup, rules
from tests.pca import textbook
from tests.pca.driving import eigenvectors, gaussian, geometric, learned, missed, orthonormal, train

X, START = geometric(11, 200), orthonormal(4, 11)


def article(rate, factors, sweeps, ratios=None, threshold=0.0, W=START, omegas=None):
    """The article's single pass. Returns the weights and the sweeps spent."""
    W, M, sigmas, spent = W.copy(), len(X), [], 0
    powers = (X * X).sum(axis=1)
    for k in range(len(W)):
        p, omega, sigma = W[k], np.zeros(k) if omegas is None else omegas[k, :k], None
        for f in factors:
            for _ in range(sweeps):
                trace = powers.mean() if spent else powers.cumsum() / np.arange(1, M + 1)
                known = sigma if rate == "sigma" else sigmas[-1] if k else None
                rates = np.ones(M) / (M * f * (trace if known is None else known))
                old = p, omega
                p, omega, sigma = textbook.aprl_sweep(
                    W[:k], p, omega, X, rates, 1 if ratios is None else ratios[:k]
                )
                spent += 1
                if max(np.linalg.norm(p - old[0]), np.linalg.norm(omega - old[1])) < threshold:
                    break
        W[k] = p
        sigmas.append(sigma)
    return W, spent


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"f": 1}, ("eigenvalue", [1], 6)),
        ({"rate": "eigenvalue"}, ("eigenvalue", [1], 6)),
        ({"rate": "sigma", "f": 5}, ("sigma", [5], 6)),
        ({"f": (1, 10)}, ("eigenvalue", [1, 10], 6)),
        ({"f": 2, "lateral_ratio": (0.5, 2, 3)}, ("eigenvalue", [2], 6, np.array([0.5, 2, 3]))),
        ({"f": (1, 5), "threshold": 0.01}, ("eigenvalue", [1, 5], 40, None, 0.01)),
    ],
)
def test_the_articles_rates(parameters, expected):
    W, sweeps = article(*expected)
    rule, state = train("aprl", X, START, 330, epochs_per_unit=expected[2], **parameters)
    np.testing.assert_allclose(rule.weights(state), W, rtol=0, atol=1e-10)
    assert rule.finished(state)
    assert rule.diagnostics(state)["sweeps"] == sweeps < 320


def test_small_random_start():
    omegas = 0.1 * np.random.default_rng(0).normal(size=(4, 4)) / np.sqrt(11)
    expected, _ = article("eigenvalue", [1], 5, W=0.1 * START, omegas=omegas)
    W = learned("aprl", X, START, 20, f=1, start_scale=0.1, epochs_per_unit=5)
    np.testing.assert_allclose(W, expected, rtol=0, atol=1e-10)


def test_one_lateral_rate_for_each_frozen_unit_and_the_diagnostics():
    rates, gammas = 0.02 / (1 + np.arange(200) / 50), (0.01, 0.05, 0.0)
    options = {"rate": 0.02, "decay": 50, "lateral_rate": gammas, "epochs_per_unit": 2}
    rule, state = train("aprl", X, START, 1, frozen=3, **options)
    p, omega, sigma = textbook.aprl_sweep(START[:3], START[3], np.zeros(3), X, rates, np.array(gammas) / 0.02)
    np.testing.assert_allclose(rule.weights(state)[3], p, rtol=0, atol=1e-10)
    expected = {"unit": 4, "units_done": 3, "sweeps": 1, "sigma": sigma, "beta": rates[-1]}
    expected |= {"lateral_norm": np.linalg.norm(omega), "leak": np.linalg.norm(START[:3] @ p + omega)}
    assert {key: rule.diagnostics(state)[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("parameters", [{}, {"variance": 0.97}, {"rate": 0.01, "epochs_per_unit": 3}])
def test_keeping_the_frozen_outputs_saves_flops_and_changes_no_bit(shuffle, parameters):
    options = {"components": 10, "epochs": 75, "shuffle": shuffle, "center": False}
    kept, afresh = (
        harness.fit(rules["aprl"](keep_outputs=flag, **parameters), X, **options) for flag in (True, False)
    )
    np.testing.assert_array_equal(kept.weights, afresh.weights)
    assert kept.flops < 0.85 * afresh.flops


def test_too_few_lateral_rates():
    with pytest.raises(ValueError, match="each of 3 frozen units"):
        train("aprl", X, START, 1, rate=0.1, lateral_rate=(0.1, 0.2))


def test_units_not_yet_started_read_out_their_starting_weights():
    rule, state = train("aprl", X, START, 1)
    assert rule.diagnostics(state)["unit"] == 2
    np.testing.assert_array_equal(rule.weights(state)[2:], START[2:])


@pytest.mark.parametrize("parameters", [{}, {"epochs_per_unit": 60}, {"f": 5}, {"rate": 0.002}])
def test_growth_leaves_earlier_components_unchanged(parameters):
    first = learned("aprl", X, START[:2], 300, seed=0, **parameters)
    grown = learned("aprl", X, np.vstack([first, START[2:]]), 600, seed=1, frozen=2, **parameters)
    assert grown[:2].tobytes() == first.tobytes()
    assert missed(grown, eigenvectors(X, 4)) < 1e-3


def test_growing_by_nothing_is_finished_at_once():
    rule, state = train("aprl", X, START, 1, frozen=4)
    assert rule.finished(state)
    assert rule.diagnostics(state)["units_done"] == 4
    np.testing.assert_array_equal(rule.weights(state), START)


@pytest.mark.parametrize(
    ("data", "share"), [(X, 0.3), (X, 0.95), (X, 1.0), (load_digits().data, 0.8), (load_digits().data, 0.945)]
)
@pytest.mark.parametrize("epochs_per_unit", [None, 10])
def test_as_many_components_as_exact_pca_needs(data, share, epochs_per_unit):
    data, n = data - data.mean(axis=0), data.shape[1]
    variances = np.linalg.svd(data, compute_uv=False) ** 2
    needed = 1 + (variances.cumsum() / variances.sum() < share - 1e-12).sum()
    rule, state = train(
        "aprl", data, orthonormal(n, n), 300, seed=0, variance=share, epochs_per_unit=epochs_per_unit
    )
    np.testing.assert_array_equal(rule.weights(state).any(axis=1), np.arange(n) < needed)
    assert rule.finished(state) == (epochs_per_unit is not None)


def test_units_are_added_when_the_stream_moves_away_from_the_frozen_ones():
    rule, strengths = rules["aprl"](variance=0.9, epochs_per_unit=3), np.r_[4, 2, np.full(8, 0.01)]
    state = rule.start(Setup(orthonormal(6, 10), 500))
    rule.advance(state, gaussian(strengths, 10_000))
    before = rule.weights(state).copy()
    assert before.any(axis=1).sum() == 2
    rule.advance(state, moved := gaussian(strengths[::-1], 10_000))
    after = rule.weights(state)
    assert after.any(axis=1).sum() == 4
    assert not rule.finished(state)
    np.testing.assert_array_equal(after[:2], before[:2])
    assert missed(after[:4], eigenvectors(moved, 2)) < 0.01
