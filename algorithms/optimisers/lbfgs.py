"""Limited-memory BFGS (Nocedal 1980). The direction is p = −Hg, where H starts from γI, γ = s·y/y·y, and
takes the BFGS update of each of the latest pairs s = w⁺ − w, y = g⁺ − g.

The line search on φ(t) = E(w + tp) brackets a step that meets the strong Wolfe conditions,

    φ(t) ≤ φ(0) + c₁tφ′(0),   |φ′(t)| ≤ c₂|φ′(0)|,

and closes in by cubic interpolation. It moves on by one evaluation at a time, so it can stop after any.
"""

import math
from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import dot, scale
from algorithms.kernels.vectors import add_then_dot, copy, negate, step, subtract
from algorithms.optimisers.objective import Handle, Objective, evaluate
from algorithms.optimisers.state import CompiledOptimiser, OptimiserState, finite, scalars_type
from algorithms.parameters import param
from algorithms.registry import register

_C1, _C2 = 1e-4, 0.9  # the usual values for a quasi-Newton method
_EPSILON = 2.0**-52
_MAX_TRIALS = 60  # in one line search; enough to halve a bracket down to rounding
_MIN_SHARE, _MAX_SHARE = 0.1, 0.9  # of the bracket, where a trial may fall, so that the bracket shrinks
_GROWTH, _FLAT_GROWTH = 4, 1000  # of a step that brackets nothing, and of one too short to change E
_MIN_FIRST_STEP, _MAX_FIRST_STEP = 1e-3, 100  # times ‖w‖, so that it is neither lost in w nor swamps it
_W, _G, _P, _TRIAL, _G_TRIAL, _PAIRS = range(6)  # the rows of the state; s and y then alternate
_SEARCH, _ACCEPT, _FAIL = range(3)
_SCALARS = scalars_type(
    "started pairs newest trials reverting", "E slope gamma t low E_low slope_low high E_high slope_high"
)


@helper
def _interpolate(s: Any) -> int:
    """Set t to the minimum of the cubic through the bracket's ends, kept well inside. Give the flops."""
    width = s.high - s.low
    bend = s.slope_low + s.slope_high - 3 * (s.E_high - s.E_low) / width
    root = math.copysign(math.sqrt(bend * bend - s.slope_low * s.slope_high), width)
    share = (root + bend - s.slope_low) / (s.slope_high - s.slope_low + 2 * root)
    share = min(share, _MAX_SHARE) if share > _MIN_SHARE else _MIN_SHARE  # NaN gives the short step
    s.t = s.low + width * share
    return 18


@helper
def _line_search_step(s: Any, E: float, slope: float) -> tuple[int, int]:
    """What to do about φ(t) = E, φ′(t) = slope, and the flops. To search on, it sets the next t."""
    s.trials += 1
    enough = s.E + _C1 * s.t * s.slope
    steep = _C2 * abs(s.slope)
    if E == s.E and s.high == math.inf and slope < -steep and s.trials < _MAX_TRIALS:
        s.t *= _FLAT_GROWTH
        return _SEARCH, 5
    if not (finite(slope) and finite(E) and enough >= E and (s.reverting or s.E_low > E)):
        s.high, s.E_high, s.slope_high = s.t, E, slope
    elif s.reverting or abs(slope) <= steep:
        return _ACCEPT, 4
    else:
        if (slope > 0) == (s.high > s.low):
            s.high, s.E_high, s.slope_high = s.low, s.E_low, s.slope_low
        s.low, s.E_low, s.slope_low = s.t, E, slope

    lost_in_rounding = abs((s.high - s.low) * s.slope) <= _EPSILON * abs(s.E)
    if lost_in_rounding or s.trials >= _MAX_TRIALS or s.reverting:
        if s.low == 0 or s.reverting:
            return _FAIL, 7
        s.t, s.reverting = s.low, True  # go back to the best step
        return _SEARCH, 7
    if s.high == math.inf:
        s.t *= _GROWTH
        return _SEARCH, 8
    return _SEARCH, 7 + _interpolate(s)


@helper
def _two_loop_recursion(n: int, V: Array, factors: Array, s: Any) -> int:
    """p ← −Hg and the slope p·g, with each pass also finding the next dot product. Give the flops."""
    p, memory, i = V[_P], len(factors), s.newest
    negate(n, p, V[_G])
    product = dot(n, p, V[_PAIRS + 2 * i if s.pairs else _G])
    for done in range(1, s.pairs + 1):
        factors[i, 1] = minus_alpha = factors[i, 0] * product
        y = _PAIRS + 2 * i + 1
        if done < s.pairs:
            i = i - 1 if i else memory - 1
        product = add_then_dot(n, p, minus_alpha, V[y], V[_PAIRS + 2 * i if done < s.pairs else y])
    if s.pairs:
        scale(n, p, s.gamma, p)
        product *= s.gamma
    for done in range(1, s.pairs + 1):
        change, row = factors[i, 0] * product - factors[i, 1], _PAIRS + 2 * i
        i = i + 1 if i + 1 < memory else 0
        product = add_then_dot(n, p, change, V[row], V[_PAIRS + 2 * i + 1 if done < s.pairs else _G])
    s.slope = product
    return 2 * n + (n + 1 + s.pairs * (8 * n + 3) if s.pairs else 0)


@helper
def _store_pair(n: int, V: Array, factors: Array, s: Any) -> int:
    """Keep the pair of the step to the trial point, if it shows positive curvature. Give the flops."""
    y, change = V[_G], V[_W]  # which the trial point is about to replace
    subtract(n, y, V[_G_TRIAL], y)
    subtract(n, change, V[_TRIAL], change)
    curvature = dot(n, change, y)
    minus_rho, gamma = -1 / curvature, curvature / dot(n, y, y)
    if finite(minus_rho) and 0 < gamma < math.inf:
        s.newest = i = s.newest + 1 if s.newest + 1 < len(factors) else 0
        s.pairs, s.gamma, factors[i, 0] = min(s.pairs + 1, len(factors)), gamma, minus_rho
        copy(n, V[_PAIRS + 2 * i], change)
        copy(n, V[_PAIRS + 2 * i + 1], y)
    return 6 * n + 2


@helper
def _first_length(n: int, w: Array) -> float:
    """The length of a step with no pairs to scale it: 1, unless that is out of all proportion to w."""
    size = math.sqrt(dot(n, w, w))
    return min(max(1.0, _MIN_FIRST_STEP * size), _MAX_FIRST_STEP * size) or 1.0


@kernel(allocates=False)
def _iterate(handle: Handle, V: Array, factors: Array, scalars: Any, n: int, evaluations: int) -> int:
    s, flops = scalars[0], 0
    w, p, trial, g_trial = V[_W], V[_P], V[_TRIAL], V[_G_TRIAL]
    while evaluations > 0 and not s.finished:
        evaluations -= 1
        step(n, trial, w, s.t, p)
        E, verdict = evaluate(handle, trial, g_trial), _ACCEPT
        flops += 2 * n
        if s.started:
            verdict, spent = _line_search_step(s, E, dot(n, g_trial, p))
            flops += 2 * n + spent
        if verdict == _SEARCH:
            continue

        if verdict == _ACCEPT:
            if s.started:
                flops += _store_pair(n, V, factors, s)
                s.k += 1
            copy(n, w, trial)
            copy(n, V[_G], g_trial)
            s.E, s.started = E, True
            s.finished = s.k >= s.iterations or not finite(E)
        while not s.finished:
            if verdict == _FAIL:  # forget all and try steepest descent, unless that is what failed
                s.finished, s.pairs = s.pairs == 0, 0
            flops += _two_loop_recursion(n, V, factors, s)
            if finite(s.slope) and s.slope < 0:
                break
            verdict = _FAIL
        s.t, s.trials, s.reverting = 1.0, 0, False
        s.low, s.E_low, s.slope_low, s.high = 0.0, s.E, s.slope, math.inf
        if not s.pairs:
            s.t = _first_length(n, w) / math.sqrt(abs(s.slope))
            flops += 2 * n + 5
    return flops


@register("lbfgs")
class LBFGS(CompiledOptimiser):
    """Limited-memory BFGS with a strong Wolfe line search."""

    memory: int = param(
        10, "the pairs of steps and gradients kept", least=1, most=1000, search=[3, 5, 10, 20, 40]
    )
    iterations: int | None = param(None, "stop after this many accepted steps", least=1)

    def start(self, setup: Setup) -> OptimiserState:
        state = OptimiserState.of(setup.weights, _PAIRS + 2 * self.memory, _SCALARS, self.iterations)
        state.factors = np.zeros((self.memory, 2))  # each pair's −1/(s·y), and its −α in the first loop
        return state

    def advance(self, state: OptimiserState, objective: Objective, evaluations: int) -> int:
        return _iterate(
            objective.handle, state.vectors, state.factors, state.scalars, state.size, evaluations
        )
