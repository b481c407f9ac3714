"""Levenberg–Marquardt as a trust-region method (Moré 1978). A step p minimises ‖r + Jp‖ within ‖Dp‖ ≤ Δ:

    (JᵀJ + λD²)p = −Jᵀr,

where Dⱼ is the largest norm that column j of J has had, and λ is 0 or makes ‖Dp‖ = Δ to within a tenth.
Δ follows the ratio of the actual fall in the loss to the predicted one.

The equations are solved by Cholesky where they are well conditioned, and otherwise by QR of J itself.
"""

import math
from typing import Any

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.simd import aligned_zeros
from algorithms.kernels.triangular import (
    absorb,
    back_substitute,
    cholesky,
    column_squares,
    inverse_square,
    minus_gram,
)
from algorithms.optimisers.handles import Handle
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.optimisers.objective import Objective
from algorithms.optimisers.residuals import evaluate_residuals
from algorithms.optimisers.state import CompiledOptimiser, OptimiserState, finite, scalars_type
from algorithms.parameters import param
from algorithms.registry import register

_EPSILON = 2.0**-52
_MAX_SCALE = 1e300  # keeps Dⱼ² finite
_COLUMN_CHANGE = 1e-4  # a column whose squared norm changes by this factor has left the linear model
_SAFE_LAMBDA = 1e-10  # from here up, the damping alone keeps the normal equations well conditioned
_SAFE_PIVOT = 1e-6  # below that λ, each pivot must keep this share of its diagonal entry
_SMALL_LAMBDA = 1e-7  # below which a search that heads down tries λ = 0
_MAX_SOLVES = 12  # in one search for λ, which seldom needs more than a few
_FIRST_LAMBDA = 1e-3  # only a guess, from which the first search starts
_FIRST_RADIUS, _FIRST_NETWORK_RADIUS = 1.0, 0.1  # a long first step would saturate a network's units
_RUNAWAY_FROM_ZERO = 10.0  # the factor of Dⱼ for a variable at zero, which has no size to go by
# Moré's values.
_MIN_LENGTH, _MAX_LENGTH = 0.9, 1.1  # of a damped step, as shares of Δ
_MIN_BRACKET_SHARE = 1e-3  # of its upper bound, the least λ that is tried when Newton's step fails
_ACCEPTED_RATIO, _POOR_RATIO, _GOOD_RATIO = 1e-4, 0.25, 0.75  # of the actual fall to the predicted
_MIN_SHRINKING, _MAX_SHRINKING = 0.1, 0.5  # the factors of Δ after a poor step
# In a curved valley 1 − ratio can grow as Δ⁴, so that doubling Δ would lose every other step. So Δ grows
# only until that would reach _MAX_SHORTFALL, which allows doubling from _SAFE_RATIO up.
_MAX_SHORTFALL, _SAFE_RATIO = 0.64, 0.96
_REVIEW_INTERVAL = 100  # the iterations between searches for a stale Dⱼ
_STALE_SCALE = 1e-10  # a column's squared norm below this share of Dⱼ² would all but freeze its variable
_W, _TRIAL, _SCALES, _MINUS_P, _WORK, _ROWS = range(6)  # the rows of the state; the scales are D²
_GRAM, _FACTOR, _R, _DAMPING = range(4)  # its matrices
_SCALARS = scalars_type(
    "started moved has_r reviewed on_network", "E lam radius length slope predicted gradient"
)


@helper
def _measure_columns(n: int, squares: Array, table: Array) -> bool:
    """Find the squared norm of each column of J, and say whether all are finite. 2n flops a row."""
    column_squares(squares, table, n)
    is_finite = True
    for j in range(n):
        is_finite = is_finite and finite(squares[j])
    return is_finite


@helper
def _limit_runaway_variables(n: int, V: Array, G: Array, is_rejected: bool, s: Any) -> tuple[bool, int]:
    """Raise Dⱼ where a step larger than the variable greatly changed its column. Say if any did.

    A variable on which little depends has a small Dⱼ, and would be flung to where nothing depends on it.
    """
    found, flops = False, 0
    for j in range(n):
        step, size, before, after = abs(V[_MINUS_P, j]), abs(V[_W, j]), -G[j, j], V[_WORK, j]
        if step > size:
            change = after / before
            flops += 1
            if change < _COLUMN_CHANGE or (is_rejected and not change <= 1 / _COLUMN_CHANGE):
                factor = 2 * step / size if size else _RUNAWAY_FROM_ZERO
                V[_SCALES, j] = min(V[_SCALES, j] * factor * factor, _MAX_SCALE)
                found, flops = True, flops + 4
    return found, flops


@helper
def _forget_stale_scales(n: int, V: Array, G: Array, s: Any) -> int:
    """Start D afresh if it is out of all proportion to J. Δ becomes the last step's length."""
    is_stale, square = False, 0.0
    for j in range(n):
        is_stale |= -G[j, j] < _STALE_SCALE * V[_SCALES, j]
        square -= G[j, j] * V[_MINUS_P, j] * V[_MINUS_P, j]
    if is_stale and square > 0:
        V[_SCALES, :] = 0.0
        s.radius = math.sqrt(square)
    return 4 * n + 1


@helper
def _linearise(n: int, V: Array, G: Array, table: Array, s: Any) -> int:
    """At a new point, find the Gram matrix, D, and ‖D⁻¹Jᵀr‖. Like each part, it gives its flops."""
    flops, square, extent = minus_gram(G, table, n) + 1, 0.0, 0.0
    if s.k >= s.reviewed + _REVIEW_INTERVAL and not s.on_network:
        s.reviewed = s.k
        flops += _forget_stale_scales(n, V, G, s)
    least = 0.0
    if s.k == 0 and s.on_network:  # the weights have one scale, whatever their effect at the random start
        for j in range(n):
            least -= G[j, j]
        least, flops = least / n, flops + n + 1
    for j in range(n):
        V[_SCALES, j] = scale = max(V[_SCALES, j], -G[j, j], least)
        if scale > 0:
            square += G[j, n] * (G[j, n] / scale)
            extent += scale * V[_W, j] * V[_W, j]
            flops += 6
    s.gradient, s.has_r = math.sqrt(square), False
    if s.k == 0:
        s.radius *= math.sqrt(max(extent, 2 * s.E))
        flops += 3
    return flops


@helper
def _factorise(n: int, V: Array, M: Array, table: Array, s: Any) -> tuple[bool, int]:
    """Factor JᵀJ + λD². That fails only if it needs J, and a rejected point has overwritten it."""
    G, U, R, damping, added = M[_GRAM], M[_FACTOR], M[_R], M[_DAMPING], V[_WORK]
    for j in range(n):  # a rank that is lost to rounding must not divide by zero
        added[j] = s.lam * V[_SCALES, j] - _EPSILON**2 * G[j, j] if G[j, j] else 1.0
    done, flops = cholesky(U, G, added, n, 0.0 if s.lam >= _SAFE_LAMBDA else _SAFE_PIVOT)
    flops += 3 * n
    if done or not (s.moved or s.has_r):
        return done, flops
    if not s.has_r:
        R[:] = 0.0
        flops += absorb(R, table, V[_MINUS_P], n, False)
        s.has_r = True
    for i in range(n):
        for j in range(U.shape[1]):
            U[i, j], damping[i, j] = R[i, j], 0.0
        damping[i, i] = math.sqrt(added[i])
    return True, flops + n + absorb(U, damping[:n], V[_MINUS_P], n, True)


@helper
def _find_step(n: int, V: Array, M: Array, table: Array, s: Any) -> int:
    """Search for λ from its last value, by Newton's method on 1/‖Dp‖ within a bracket."""
    U, p, work, flops = M[_FACTOR], V[_MINUS_P], V[_WORK], 1
    low, high, tried_zero = 0.0, s.gradient / s.radius, False
    s.lam, s.length = min(s.lam, high), math.inf
    for solves in range(1, _MAX_SOLVES + 1):
        done, spent = _factorise(n, V, M, table, s)
        flops += spent
        tried_zero, proposed = tried_zero or s.lam == 0, 0.0
        if done:
            flops += back_substitute(U, p, n) + 5 * n + 6
            square, slope = 0.0, 0.0
            for j in range(n):
                work[j] = V[_SCALES, j] * p[j]
                square += work[j] * p[j]
                slope += U[j, n] * U[j, n]
            s.length, s.slope, s.predicted = math.sqrt(square), slope, 0.5 * (slope + s.lam * square)
            fits = s.length <= _MAX_LENGTH * s.radius and (s.lam == 0 or s.length >= _MIN_LENGTH * s.radius)
            if fits or solves == _MAX_SOLVES:
                break
            bend, spent = inverse_square(U, work, n)
            proposed = s.lam + (s.length / s.radius - 1) * square / bend
            flops += spent + 5
        if done and s.length < s.radius:
            high = s.lam
        else:
            low = s.lam
        if low < proposed < high:
            s.lam = proposed
        elif low == 0 and high < _SMALL_LAMBDA and not tried_zero:
            s.lam = 0.0
        else:
            s.lam = max(_MIN_BRACKET_SHARE * high, math.sqrt(low * high))
            flops += 3
    return flops


@helper
def _update_radius(s: Any, E: float, ratio: float) -> int:
    """Change Δ after a trial, and λ to match, as the next search's first guess."""
    if ratio >= _GOOD_RATIO or (ratio > _POOR_RATIO and s.lam == 0):
        is_safe = s.lam == 0 or ratio > _SAFE_RATIO
        growth = 2.0 if is_safe else math.sqrt(math.sqrt(_MAX_SHORTFALL / (1 - ratio)))
        s.radius = growth * s.length
        s.lam /= growth
        return 2 if is_safe else 6
    if ratio > _POOR_RATIO:
        return 0
    share = 0.5 * s.slope / (s.slope + E - s.E)  # where the parabola along p is least
    share = min(share, _MAX_SHRINKING) if share > _MIN_SHRINKING else _MIN_SHRINKING  # NaN gives the least
    s.radius = share * min(s.radius, s.length)
    s.lam /= share
    return 6


@kernel(allocates=False)
def _iterate(handle: Handle, V: Array, M: Array, table: Array, scalars: Any, n: int, evaluations: int) -> int:
    s, flops = scalars[0], 0
    w, trial = V[_W], V[_TRIAL]
    while evaluations > 0 and not s.finished:
        if s.started:
            if s.moved:
                flops += _linearise(n, V, M[_GRAM], table, s)
            if s.gradient > 0:
                flops += _find_step(n, V, M, table, s) + 1
            s.finished = not (s.gradient > 0 and s.predicted > _EPSILON * s.E)
        changed = not s.started
        for j in range(n):
            trial[j] = w[j] - V[_MINUS_P, j]
            changed = changed or trial[j] != w[j]
        flops += n
        if s.finished or not changed:
            s.finished = True
            break

        evaluations -= 1
        E = evaluate_residuals(handle, trial, table)
        if not (_measure_columns(n, V[_WORK], table) and finite(E)):
            E = math.inf
        flops += 2 * n * len(table)
        if s.started:
            ratio = (s.E - E) / s.predicted
            ran_away, spent = _limit_runaway_variables(n, V, M[_GRAM], not ratio >= _ACCEPTED_RATIO, s)
            s.moved = ratio >= _ACCEPTED_RATIO and not ran_away
            flops += 2 + spent + _update_radius(s, E, min(ratio, 0.0) if ran_away else ratio)
            s.k += 1
            s.finished = s.k >= s.iterations
        else:
            s.started, s.moved, s.finished = True, True, not finite(E)
        if s.moved:
            s.E = E
            for j in range(n):
                w[j] = trial[j]
    return flops


@register("lm")
class LevenbergMarquardt(CompiledOptimiser, LeastSquares):
    """Levenberg–Marquardt with Moré's scaling, for sums of squares of up to 2,000 variables."""

    radius: float | None = param(
        None,
        "the first Δ, as a multiple of max(‖Dw‖, ‖r‖); by default 1, or 0.1 on a network",
        above=0,
        search=(0.01, 100),
    )
    iterations: int | None = param(None, "stop after this many, successful or not", least=1)

    def start(self, setup: Setup) -> OptimiserState:
        on_network = setup.network is not None
        radius = self.radius or (_FIRST_NETWORK_RADIUS if on_network else _FIRST_RADIUS)
        first = {"on_network": on_network, "radius": radius, "lam": _FIRST_LAMBDA}
        return OptimiserState.of(setup.weights, _ROWS, _SCALARS, self.iterations, **first)

    def advance(self, state: OptimiserState, objective: Objective, evaluations: int) -> int:
        residuals = objective.residuals
        if state.table is None:
            width = state.vectors.shape[1]
            state.table, state.factors = residuals.table(), aligned_zeros(4, width, width)
        matrices = state.vectors, state.factors, state.table
        return _iterate(residuals.handle, *matrices, state.scalars, state.size, evaluations)
