"""Levenberg–Marquardt as a trust-region method (Moré 1978). A step p minimises ‖r + Jp‖ within ‖Dp‖ ≤ Δ:

    (JᵀJ + λD²)p = −Jᵀr,

where Dⱼ is the largest norm that column j of J has had, and λ is 0 or makes ‖Dp‖ = Δ to within a tenth.
Δ follows the ratio of the actual fall in the loss to the predicted one.

The equations are solved by Cholesky where they are well conditioned, and otherwise by QR of J itself.
"""

import math
from dataclasses import dataclass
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
from algorithms.optimisers.state import CompiledOptimiser, State, finite, scalars_type
from algorithms.parameters import param
from algorithms.registry import register

_EPSILON, _LARGEST = 2.0**-52, 1e300
_CHANGE = 1e-4  # a column is beyond recognition when its squared norm has changed by this factor
_SAFE_LAMBDA = 1e-10  # from here up, the damping alone keeps the normal equations well conditioned
_SAFE_PIVOT = 1e-6  # below that λ, each pivot must keep this share of its diagonal entry
_SMALL_LAMBDA = 1e-7  # below which a search that heads down tries λ = 0
_MOST_SOLVES = 12
_REVIEW, _STALE = 100, 1e-10  # D is reviewed after so many iterations, for a Dⱼ² that is this far out
_W, _TRIAL, _SCALES, _MINUS_P, _WORK = range(5)  # the rows of the state; the scales are D²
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
def _rein_in(n: int, V: Array, G: Array, is_rejected: bool, s: Any) -> tuple[bool, int]:
    """Raise Dⱼ where a step larger than the variable changed its column beyond recognition. Say if any did.

    A variable on which little depends has a small Dⱼ, and would be flung to where nothing depends on it.
    """
    found, flops = False, 0
    for j in range(n):
        step, size, before, after = abs(V[_MINUS_P, j]), abs(V[_W, j]), -G[j, j], V[_WORK, j]
        if step > size:
            change = after / before
            flops += 1
            if change < _CHANGE or (is_rejected and not change <= 1 / _CHANGE):
                factor = 2 * step / size if size else 10.0
                V[_SCALES, j] = min(V[_SCALES, j] * factor * factor, _LARGEST)
                found, flops = True, flops + 4
    return found, flops


@helper
def _forget_stale_scales(n: int, V: Array, G: Array, s: Any) -> int:
    """Start D afresh if it is out of all proportion to J. Δ becomes the last step's length."""
    is_stale, square = False, 0.0
    for j in range(n):
        is_stale |= -G[j, j] < _STALE * V[_SCALES, j]
        square -= G[j, j] * V[_MINUS_P, j] * V[_MINUS_P, j]
    if is_stale and square > 0:
        V[_SCALES, :] = 0.0
        s.radius = math.sqrt(square)
    return 4 * n + 1


@helper
def _linearise(n: int, V: Array, G: Array, table: Array, s: Any) -> int:
    """At a new point, find the Gram matrix, D, and ‖D⁻¹Jᵀr‖. Like each part, it gives its flops."""
    flops, square, extent = minus_gram(G, table, n) + 1, 0.0, 0.0
    if s.k >= s.reviewed + _REVIEW and not s.on_network:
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
    for solves in range(1, _MOST_SOLVES + 1):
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
            fits = s.length <= 1.1 * s.radius and (s.lam == 0 or s.length >= 0.9 * s.radius)
            if fits or solves == _MOST_SOLVES:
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
            s.lam = max(1e-3 * high, math.sqrt(low * high))
            flops += 3
    return flops


@helper
def _resize(s: Any, E: float, ratio: float) -> int:
    """Change Δ after a trial, and λ to match, as the next search's first guess."""
    if ratio >= 0.75 or (ratio > 0.25 and s.lam == 0):
        # In a curved valley 1 − ratio can grow as Δ⁴, so that doubling Δ would lose every other step.
        is_safe = s.lam == 0 or ratio > 0.96
        growth = 2.0 if is_safe else math.sqrt(math.sqrt(0.64 / (1 - ratio)))
        s.radius = growth * s.length
        s.lam /= growth
        return 2 if is_safe else 6
    if ratio > 0.25:
        return 0
    share = 0.5 * s.slope / (s.slope + E - s.E)  # where the parabola along p is least
    share = min(share, 0.5) if share > 0.1 else 0.1  # NaN gives the short step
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
            is_flung, spent = _rein_in(n, V, M[_GRAM], not ratio >= 1e-4, s)
            s.moved = ratio >= 1e-4 and not is_flung
            flops += 2 + spent + _resize(s, E, min(ratio, 0.0) if is_flung else ratio)
            s.k += 1
            s.finished = s.k >= s.iterations
        else:
            s.started, s.moved, s.finished = True, True, not finite(E)
        if s.moved:
            s.E = E
            for j in range(n):
                w[j] = trial[j]
    return flops


@dataclass(slots=True)
class _State(State):
    table: Array | None = None
    """J and r at the last point that was tried."""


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

    def start(self, setup: Setup) -> State:
        on_network = setup.network is not None
        first = {"on_network": on_network, "radius": self.radius or (0.1 if on_network else 1.0), "lam": 1e-3}
        return _State.of(setup.weights, 5, _SCALARS, self.iterations, **first)

    def advance(self, state: _State, objective: Objective, evaluations: int) -> int:
        residuals = objective.residuals
        if state.table is None:
            width = state.vectors.shape[1]
            state.table, state.factors = residuals.table(), aligned_zeros(4, width, width)
        matrices = state.vectors, state.factors, state.table
        return _iterate(residuals.handle, *matrices, state.scalars, state.size, evaluations)
