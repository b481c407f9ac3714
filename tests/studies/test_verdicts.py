"""Every verdict function, on made-up measurements that point each way."""

import numpy as np
import pytest
from scipy.linalg import expm

from harness.studies.aprl import accuracy, cost, drift, laterals, stability, subspace
from harness.studies.curve_fit import overfitting, race, sizes

SEEDS, NAN = 30, np.nan
M = np.array(cost.SIZES)
FLAT, LINEAR = 400 + M, 400.0 * M
RECOMPUTED = FLAT + cost.FROZEN_FLOPS


def seeds(value):
    """Seeds that all measure the same, along the first axis."""
    return np.repeat(np.asarray(value, float)[None], SEEDS, axis=0)


def rows(*values):
    return seeds(values).T


def overfit(*counts):
    return (np.arange(SEEDS) < np.array(counts)[:, None]).astype(float)


def rate(coarse, fine):
    sides = (
        {"measured": seeds(truth), "guess": seeds(guess)} for truth, guess in ((0.37, coarse), (0.9, fine))
    )
    return laterals.judge_rate("guess", *sides)


def prediction(converges, growth=-1.0):
    """`converges` takes the larger of β′ and γ′."""
    largest = np.maximum.outer(stability.GAMMAS, stability.BETAS)[..., None].repeat(SEEDS, axis=2)
    return stability.judge_prediction(stability.AVERAGED, np.full(largest.shape, growth), converges(largest))


CASES = {
    "holds": [
        race.judge_distance("", "above", seeds(0.5), 0.3),
        race.judge_distance("", "below", seeds(0.2), 0.3),
        race.judge_scg_wins("", seeds(1), seeds(2)),
        sizes.judge_sizes(seeds(0.4), seeds(0.2), 0.3),
        overfitting.judge_no_overfitting(seeds(0), seeds(0)),
        overfitting.judge_length(overfit(0, 0, 25)),
        overfitting.judge_scale(overfit(0, 25), overfit(30, 30)),
        accuracy.judge_convergence("", "", seeds(1e-4), seeds(1e-4)),
        accuracy.judge_sigma_rate(seeds(1e-4), seeds(1e-4)),
        accuracy.judge_trade_off(rows(1, 2, 3), rows(3, 2, 1)),
        accuracy.judge_compromise(seeds(0.5), seeds(1.1)),
        laterals.judge_vanishing(seeds(1e-9), seeds(1e-9)),
        rate(0.36, 0.901),
        cost.judge_order(seeds(FLAT), seeds(LINEAR)),
        cost.judge_saving(seeds(FLAT), seeds(LINEAR)),
        cost.judge_time(seeds(FLAT), seeds(LINEAR), seeds(LINEAR)),
        subspace.judge_mixing(seeds(1e-6), seeds(0.5)),
        drift.judge_growth(seeds(0.99), seeds(0.5), seeds(9)),
        drift.judge_tracking(seeds(0.99)),
        prediction(lambda largest: largest > 0),
        prediction(lambda largest: largest < 0, growth=1.0),
    ],
    "holds only": [
        overfitting.judge_no_overfitting(seeds(0), seeds(1)),
        overfitting.judge_no_overfitting(seeds(0), seeds(NAN)),
        overfitting.judge_scale(overfit(0, 0), overfit(5, 30)),
        accuracy.judge_convergence("", "", seeds(1e-4), seeds(NAN)),
        accuracy.judge_sigma_rate(seeds(NAN), seeds(1e-4)),
        laterals.judge_vanishing(seeds(1e-2), seeds(1e-3)),
        rate(0, 0.895),
        cost.judge_order(seeds(RECOMPUTED), seeds(LINEAR)),
        cost.judge_saving(seeds(RECOMPUTED), seeds(LINEAR)),
        cost.judge_time(seeds(FLAT + 1000), seeds(LINEAR), seeds(LINEAR)),
        prediction(lambda largest: largest <= 1),
    ],
    "fails": [
        *(race.judge_distance("", "above", seeds(value), 0.3) for value in (0.2, NAN)),
        *(race.judge_distance("", "below", seeds(value), 0.3) for value in (0.5, NAN)),
        *(race.judge_scg_wins("", seeds(value), seeds(2)) for value in (2, 3, NAN)),
        *(
            sizes.judge_sizes(seeds(one), seeds(three), 0.3)
            for one, three in ((0.2, 0.2), (0.4, 0.4), (NAN, 0.2))
        ),
        *(overfitting.judge_no_overfitting(seeds(value), seeds(1)) for value in (1, NAN)),
        overfitting.judge_length(overfit(0, 0, 0)),
        overfitting.judge_scale(overfit(0, 0), overfit(30, 30)),
        *(accuracy.judge_convergence("", "", seeds(value), seeds(1e-4)) for value in (0.5, NAN)),
        *(accuracy.judge_sigma_rate(seeds(value), seeds(value)) for value in (0.5, NAN)),
        accuracy.judge_trade_off(rows(1, 3, 2), rows(3, 2, 1)),
        accuracy.judge_trade_off(rows(1, 2, 3), rows(3, 1, 2)),
        accuracy.judge_trade_off(rows(NAN, 2, 3), rows(NAN, 2, 1)),
        *(accuracy.judge_compromise(seeds(a), seeds(b)) for a, b in ((1.2, 1), (0.5, 50), (NAN, NAN))),
        *(laterals.judge_vanishing(seeds(value), seeds(value)) for value in (1e-2, NAN)),
        rate(0.37, 0.8),
        rate(NAN, NAN),
        cost.judge_order(seeds(LINEAR), seeds(LINEAR)),
        cost.judge_order(seeds(FLAT), seeds(FLAT)),
        cost.judge_saving(seeds(LINEAR), seeds(LINEAR)),
        cost.judge_time(seeds(LINEAR), seeds(FLAT), seeds(2 * LINEAR)),
        cost.judge_time(seeds(LINEAR), seeds(2 * LINEAR), seeds(FLAT)),
        *(subspace.judge_mixing(seeds(a), seeds(b)) for a, b in ((1e-6, 0.999), (0.2, 0.5), (NAN, NAN))),
        *(
            drift.judge_growth(seeds(a), seeds(b), seeds(9))
            for a, b in ((0.7, 0.5), (0.99, 0.99), (NAN, 0.5))
        ),
        *(drift.judge_tracking(seeds(value)) for value in (0.7, NAN)),
        prediction(lambda largest: largest < 0),
        prediction(lambda largest: largest > 0, growth=-1e-9),
    ],
    "unclear": [
        race.judge_distance("", "below", np.r_[np.full(25, 0.2), np.full(5, NAN)], 0.3),
        race.judge_scg_wins("", np.ones(5), np.full(5, 2.0)),
        overfitting.judge_length(overfit(10, 15)),
        overfitting.judge_length(rows(1, NAN)),
        overfitting.judge_scale(overfit(0, 0), overfit(10, 15)),
    ],
}


@pytest.mark.parametrize(("expected", "claim"), [(key, claim) for key in CASES for claim in CASES[key]])
def test_the_verdict_follows_the_measurements(expected, claim):
    assert " ".join(claim.verdict.split()[:2]) == expected, claim


def test_diverged_runs_are_shown():
    assert "5 of 30 diverged" in CASES["unclear"][0].measurement
    assert "30 runs diverged" in CASES["unclear"][3].measurement


def test_overfitting_needs_a_closer_fit_and_a_worse_curve():
    found = overfitting.overfitted(np.array([0, 0, 1, NAN]), np.array([0.4, 0.21, 0.4, NAN]), 0.17, 0.2)
    np.testing.assert_array_equal(found, [1, 0, 0, NAN])


@pytest.mark.slow
def test_predicted_growth_is_that_of_the_articles_matrix():
    for beta, gamma, first, share in np.random.default_rng(0).uniform(0.05, [4, 4, 2, 1], (200, 4)):
        sigma = share * first
        A = np.array([[beta * (first - sigma), beta * first], [-gamma * first, -gamma * (first + sigma)]])
        found = stability.growth(beta, gamma, first, sigma)
        for name, matrix in ((stability.AVERAGED, np.eye(2) + A), (stability.COMPOUND, expm(A))):
            assert np.exp(found[name]) == pytest.approx(np.abs(np.linalg.eigvals(matrix)).max())
        assert (found[stability.COMPOUND] < 0) == (gamma / beta > (first - sigma) / (first + sigma))


def test_disturbed_times_settle_no_claim():
    assert cost.judge_time(seeds(FLAT), seeds(LINEAR), seeds(LINEAR), is_disturbed=True).verdict == "unclear"
