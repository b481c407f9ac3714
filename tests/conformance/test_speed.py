"""A slow low-level rule is told why. The pace is stood in for, so nothing here is timed."""

import numba
import numpy as np
import pytest

from algorithms import NetworkRule, PCARule, kernel, rules
from harness.conformance import speed


@kernel
def in_loops(W, X):
    for t in range(len(X)):
        for j in range(X.shape[1]):
            W[0, j] += 1e-9 * X[t, j]


@kernel
def allocating(W, X):
    for t in range(len(X)):
        W[0] += 1e-9 * X[t].copy()


@numba.njit
def with_blas(W, X):
    for t in range(len(X)):
        W[0, 0] += 1e-9 * (W[1] @ X[t])


class InLoops(PCARule):
    def advance(self, W, X):
        in_loops(W, X)


class Allocating(PCARule):
    def advance(self, W, X):
        allocating(W, X)
        return 2 * X.size


class WithBlas(PCARule):
    def advance(self, W, X):
        with_blas(W, X)


class Interpreted(PCARule):
    def advance(self, W, X):
        for x in X:
            W += 1e-9 * np.outer(W @ x, x)


REASONS = ["interpreter runs", "allocates", "BLAS", "Plain `njit`", "may not be vectorised"]


def verdict(monkeypatch, rule, slowdown):
    real = speed._pace

    def pace(each, task):
        flops = 1e10 if each is not rule else 1e10 / slowdown + 0 * real(each, task)[0]
        return flops, 1e7 / (slowdown if each is rule else 1)

    monkeypatch.setattr(speed, "_pace", pace)
    return speed.speed(rule)


@pytest.mark.parametrize(
    ("rule", "unit", "reasons"),
    [
        (Interpreted(), "1e+06 samples", ["interpreter runs"]),
        (Allocating(), "1e+09 flops", ["allocates"]),
        (WithBlas(), "1e+06 samples", ["BLAS", "Plain `njit`"]),
        (InLoops(), "1e+06 samples", ["may not be vectorised"]),
    ],
)
@pytest.mark.slow
def test_a_slow_rule_is_told_its_own_reasons_alone(monkeypatch, rule, unit, reasons):
    status, message = verdict(monkeypatch, rule, slowdown=10)
    assert (status, f"{unit} a second" in message) == ("passed", True)
    assert [reason for reason in REASONS if reason in message] == reasons


def test_nothing_is_said_of_a_quick_rule_or_a_built_in_one(monkeypatch):
    assert verdict(monkeypatch, Allocating(), slowdown=2) == ("passed", "")
    assert speed.speed(rules["sanger"]())[0] == "skipped"


def test_a_slow_rule_is_pointed_to_formulas(monkeypatch):
    class Idle(NetworkRule):
        def advance(self, w, X, T):
            pass

    assert "As a formula" in verdict(monkeypatch, Idle(), slowdown=10)[1]
