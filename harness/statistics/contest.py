"""One contest, on plain arrays: who leads, which rules may be best, and what is risked by taking the leader.

The test is Student's t, paired by seed. The bound is that of Hsu's multiple comparisons with the best, with
Bonferroni's critical value. `python -m benchmarks.verdicts` measures how often each is wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from harness.statistics.inference import LEAST_SPREAD, success_test

RISK = 0.04
"""The chance of a false winner or a false bound. It leaves some to spare for values that are not normal."""
CLOSE = 0.1
"""Rules are equal if they are shown to lie within this share of each other."""
RELIABLE = 0.75
"""A rule has no figure unless it succeeds at least this often, as a share of the most reliable."""
_DIGITS = 12
"""Means that agree to so many places differ only by rounding."""


class Field(NamedTuple):
    """The rules of a contest. Each array has a row for each rule."""

    values: np.ndarray
    """Rule × seed: a logarithm, with misses charged. Lower is better, and NaN was not run."""
    successes: np.ndarray
    under: np.ndarray
    over: np.ndarray
    """How far under and over its mean a rule's truth may lie, however many seeds it has."""
    fixed: np.ndarray
    """Whether the seeds change nothing."""
    pooled: np.ndarray
    """Whether the columns come from several machines, so that values compare only within a column."""
    command: np.ndarray
    drift: np.ndarray
    """A gap must exceed `drift` where the two rules' `command` differs."""
    looks: np.ndarray
    """How many times the contest may have been judged, as seeds were added."""


class Gaps(NamedTuple):
    """For pairs of rules, how much better the first is: by `mean`, with a standard `error`.

    With endless seeds it would still be known only from `least` to `most`. `p` is one-sided, for a gap over
    zero, and is already multiplied by the number of `tests`.
    """

    mean: np.ndarray
    least: np.ndarray
    most: np.ndarray
    error: np.ndarray
    freedom: np.ndarray
    tests: np.ndarray
    p: np.ndarray

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on the true gap that each fail with that chance. With no evidence they are infinite."""
        reach = special.stdtrit(self.freedom, 1 - level / self.tests) * self.error
        return np.fmax(self.least - reach, -np.inf), np.fmin(self.most + reach, np.inf)


class Decision(NamedTuple):
    """The result of a contest."""

    order: np.ndarray
    """The rules' rows, the leader's first."""
    verdict: str
    may_be_best: np.ndarray
    lead_at_most: np.ndarray
    """For each rule, the most by which it may be better than the leader. The largest is the bound."""


def contest(field: Field) -> Decision:
    """Judge the rules. Those that tie keep the order in which they are given."""
    rules, (seeds, means, _) = np.arange(len(field.values)), _moments(field.values)
    success = field.successes / seeds
    is_ranked = has_figure(success, success.max())
    means = np.where(success > 0, means.round(_DIGITS), np.inf)
    order = np.lexsort([means, -success, np.where(is_ranked, means, np.inf)])
    if np.ptp(np.isnan(field.values).astype(int), axis=0).any():
        # A mean over easier seeds must not lead a rule that is clearly better on the seeds that both ran.
        ranked = order[is_ranked[order]]
        leader = next((each for each in ranked if gaps(field, ranked, each).p.min() >= RISK / 2), order[0])
        order = np.append(leader, order[order != leader])

    found, is_rival = gaps(field, order[0], rules), rules != order[0]
    # To beat every rival is one claim, which needs no correction for their number.
    if is_rival.any() and (found.p[is_rival] < RISK / 2).all():
        return Decision(order, "wins", ~is_rival, np.zeros(len(rules)))
    # But any rule that succeeds could have come to lead the truly best one, so those share the risk.
    level = RISK / max(2, int(np.count_nonzero(success)) - 1)
    in_doubt, (low, high) = is_rival & (found.p >= level), found.interval(level)
    is_close = np.maximum(-low, high)[in_doubt] < np.log1p(CLOSE)
    verdict = "equal" if in_doubt.any() and is_close.all() else "undecided"
    return Decision(order, verdict, in_doubt | ~is_rival, np.where(in_doubt, np.maximum(-low, 0), 0))


def has_figure(success: np.ndarray, best: np.ndarray | float) -> np.ndarray:
    """Whether rules that succeed so often are ranked by their means, beside one that succeeds `best`."""
    return (success > 0) & (np.round(success - RELIABLE * best, _DIGITS) >= 0)


@np.errstate(divide="ignore", invalid="ignore")
def gaps(field: Field, first: np.ndarray | int, second: np.ndarray | int) -> Gaps:
    """Test whether each of the `first` rules is better than the `second` beside it."""
    a, b = np.broadcast_arrays(np.atleast_1d(first), second)
    (n, mean_a, variance_a), (m, mean_b, variance_b) = _moments(field.values[a]), _moments(field.values[b])
    shared, mean, variance = _moments(field.values[b] - field.values[a])

    # Without two seeds in common there are no pairs. Then the smaller sample gives the degrees of freedom,
    # as Welch's are too many for a few seeds. A fixed rule is known as if from endless seeds.
    is_paired = field.pooled[a] | ((shared > 1) & ~field.fixed[a] & ~field.fixed[b])
    fewer = np.minimum(np.where(field.fixed[a], np.inf, n), np.where(field.fixed[b], np.inf, m))
    seeds, mean = np.where(is_paired, [shared, mean], [fewer, mean_b - mean_a])
    error = np.sqrt(np.where(is_paired, variance / shared, variance_a / n + variance_b / m))
    error, is_exact = np.maximum(error, LEAST_SPREAD / np.sqrt(seeds)), np.isinf(seeds)

    margin = field.drift[a] * (field.command[a] != field.command[b]) + LEAST_SPREAD * is_exact
    least = mean - field.over[a] - field.under[b] - margin
    most = mean + field.under[a] + field.over[b] + margin
    # Two seeds that both miss, beside two that both succeed, agree closely by mere chance.
    hits_a, hits_b = field.successes[a], field.successes[b]
    has_misses = hits_a + hits_b < n + m
    freedom = np.where((seeds > 1 + has_misses) & (hits_a + hits_b > 0), seeds - 1, np.nan)
    p = np.where(is_exact, least <= 0, special.stdtr(freedom, -least / error))

    # A rule that succeeds too seldom to have a figure is also beaten by clearly more successes.
    by_success = (hits_a > 0) & ~has_figure(hits_b / m, hits_a / n) & ~np.isnan(least) & (seeds > 1)
    for pair in np.flatnonzero(by_success & (~field.pooled[a] | (shared == np.maximum(n, m)))):
        chance = success_test(*(int(each[pair]) for each in (hits_a, n, hits_b, m)))
        p[pair] = 0 if is_exact[pair] else np.fmin(p[pair], chance)
    tests = field.looks[a] * (1 + has_misses)
    return Gaps(mean, least, most, error, freedom, tests, np.fmin(tests * p, 1))


@np.errstate(divide="ignore", invalid="ignore")
def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's count, mean and variance, less its NaNs."""
    is_run = ~np.isnan(values)
    count = is_run.sum(axis=1)
    mean = values.sum(axis=1, where=is_run) / count
    return count, mean, ((values - mean[:, None]) ** 2).sum(axis=1, where=is_run) / (count - 1)
