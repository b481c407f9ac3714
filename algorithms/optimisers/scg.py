"""Møller's scaled conjugate gradient (1993). With g = E′(w), starting from p = −g:

1. After a success, find the curvature along p: s = σ/‖p‖, δ = p·(E′(w + sp) − g)/s.
2. Scale it: δ += (λ − λ̄)‖p‖².
3. If δ ≤ 0, make it positive: λ̄ = 2(λ − δ/‖p‖²), δ = −δ + λ‖p‖², λ = λ̄.
4. Try a step: μ = −p·g, α = μ/δ, Δ = 2δ(E(w) − E(w + αp))/μ².
5. If Δ ≥ 0, succeed: w += αp, p = −g⁺ + p·(g⁺·(g⁺ − g))/μ or at a restart −g⁺, and if Δ ≥ 0.75 lower λ.
6. If Δ < 0.25, raise λ.

The worksheet's variant is exactly that. The default takes σ, λ and the variables in the problem's own units.
"""

import math
from typing import Any, Literal

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import dot
from algorithms.kernels.vectors import copy, differences, dot_difference, dot_of_sizes, step, times
from algorithms.optimisers.objective import Handle, Objective, evaluate
from algorithms.optimisers.state import CompiledOptimiser, OptimiserState, finite, scalars_type
from algorithms.parameters import param
from algorithms.registry import register

_SIGMA, _FIRST_LAMBDA = 1e-4, 1e-6  # the largest that Møller allows
_POOR_RATIO, _GOOD_RATIO = 0.25, 0.75  # his bounds on Δ
_WORKSHEET_LAMBDA, _WORKSHEET_PERIOD = 1.0, 50  # that variant's first λ, and its iterations between restarts
_MIN_LAMBDA, _MAX_LAMBDA = 1e-15, 1e100  # so that λ neither vanishes nor overflows
_MIN_RATIO = -2.0  # a worse Δ, or NaN, counts as this, so that one wild step cannot make λ huge
_RELATIVE_SIGMA = 1e-6  # the default variant's σ, as a share of the variables' size
_SCALING_FACTOR = (
    4.0  # the factor by which dividing by the start must narrow the range of the gradient's entries
)
_SCALARS = scalars_type(
    "worksheet period success steepest may_scale scaled", "E lam lam_bar delta mu p_squared"
)
_W, _G, _MINUS_P, _TRIAL, _G_TRIAL, _UNITS, _POINT, _ROWS = range(8)  # the rows of the state


@helper
def _choose_units(n: int, V: Array, s: Any) -> int:
    """Divide the variables by their starts, if that evens out the gradient."""
    w, g = V[_W], V[_G]
    least, most, least_scaled, most_scaled = math.inf, 0.0, math.inf, 0.0
    for j in range(n):
        scaled = abs(g[j] * w[j])
        if w[j] == 0:
            return j + 1
        if scaled > 0:
            least, most = min(least, abs(g[j])), max(most, abs(g[j]))
            least_scaled, most_scaled = min(least_scaled, scaled), max(most_scaled, scaled)
    s.scaled = most > 0 and most / least > _SCALING_FACTOR * most_scaled / least_scaled
    for j in range(n if s.scaled else 0):
        V[_UNITS, j], g[j], w[j] = w[j], g[j] * w[j], 1.0
    return n + 3 + n * s.scaled


@helper
def _grow_units(n: int, V: Array) -> int:
    """At a restart, a variable that has outgrown its unit becomes its own unit."""
    w, flops = V[_W], 0
    for j in range(n):
        if abs(w[j]) > _SCALING_FACTOR:
            V[_UNITS, j], V[_G, j], w[j] = V[_UNITS, j] * w[j], V[_G, j] * w[j], 1.0
            flops += 2
    return flops


@helper
def _evaluate_trial(handle: Handle, n: int, V: Array, s: Any) -> float:
    if s.scaled:
        times(n, V[_POINT], V[_UNITS], V[_TRIAL])
    E = evaluate(handle, V[_POINT if s.scaled else _TRIAL], V[_G_TRIAL])
    if s.scaled:
        times(n, V[_G_TRIAL], V[_UNITS], V[_G_TRIAL])
    return E


@helper
def _probe_curvature(handle: Handle, n: int, V: Array, s: Any) -> int:
    """Step 1. By default the probe is a share of the size of the variables that p moves."""
    minus_p, flops = V[_MINUS_P], 5 * n + 3 + 2 * n * s.scaled
    reach = 0.0 if s.worksheet else dot_of_sizes(n, V[_W], minus_p) or abs(s.E)  # E/‖g‖ is a length too
    probe = -_RELATIVE_SIGMA * reach / s.p_squared if reach else -_SIGMA / math.sqrt(s.p_squared)
    step(n, V[_TRIAL], V[_W], probe, minus_p)
    _evaluate_trial(handle, n, V, s)
    delta = dot_difference(n, minus_p, V[_G_TRIAL], V[_G]) / probe
    s.delta = delta if finite(delta) else 0.0
    if s.k == 0 and not s.worksheet:  # with no curvature to go by, the first step aims at E = 0
        unit = abs(s.delta) / s.p_squared if s.delta else s.p_squared / abs(s.E * s.lam)
        s.lam *= min(unit, 1.0)
        flops += 2
    return flops if s.worksheet else flops + 2 * n


@helper
def _scale_curvature(s: Any) -> int:
    """Steps 2 and 3. Like each step, it gives its flops."""
    s.delta += (s.lam - s.lam_bar) * s.p_squared
    if s.delta > 0:
        return 3
    s.lam_bar = 2 * (s.lam - s.delta / s.p_squared)
    s.delta = s.lam * s.p_squared - s.delta
    s.lam = s.lam_bar
    return 8


@helper
def _adapt_lambda(s: Any, ratio: float) -> int:
    flops = 1
    if ratio >= _GOOD_RATIO:
        s.lam *= 0.5 if s.worksheet else 0.25
    elif ratio >= _POOR_RATIO:
        flops = 0
    elif s.worksheet:
        s.lam *= 4
    else:
        s.lam += s.delta * (1 - ratio) / s.p_squared
        flops = 4
    if s.lam < _MIN_LAMBDA:
        s.lam = max(s.lam, _MIN_LAMBDA * (1.0 if s.worksheet else min(s.delta / s.p_squared, 1.0)))
        flops += 2 - s.worksheet
    s.lam = min(s.lam, _MAX_LAMBDA)
    return flops


@kernel(allocates=False)
def _iterate(handle: Handle, V: Array, scalars: Any, n: int, evaluations: int) -> int:
    s, flops = scalars[0], 0
    w, g, minus_p, trial, g_trial = V[_W], V[_G], V[_MINUS_P], V[_TRIAL], V[_G_TRIAL]
    while not s.finished:
        evaluations -= 3 if s.k == 0 else 1 + s.success
        if evaluations < 0:
            break
        if s.k == 0:
            s.E = evaluate(handle, w, g)
            if s.may_scale:
                flops += _choose_units(n, V, s)

        if s.success:
            if not s.steepest:
                s.mu = dot(n, minus_p, g)
                s.steepest = not 0 < abs(s.mu) < math.inf
                flops += 2 * n
            if s.steepest:
                flops += _grow_units(n if s.scaled else 0, V)
                copy(n, minus_p, g)
            s.p_squared = dot(n, minus_p, minus_p)
            s.mu = s.p_squared if s.steepest else s.mu
            flops += 2 * n
            if not (0 < s.p_squared < math.inf and finite(s.E)):
                s.finished = True
                break
            flops += _probe_curvature(handle, n, V, s)
        flops += _scale_curvature(s)
        s.k += 1

        alpha = s.mu / s.delta
        step(n, trial, w, -alpha, minus_p)
        E = _evaluate_trial(handle, n, V, s)
        change = dot_difference(n, g_trial, g_trial, g)
        ratio = 2 * (s.E - E) / (alpha * s.mu)
        if not (ratio >= _MIN_RATIO and finite(E) and finite(change)):
            ratio = _MIN_RATIO
        flops += 5 * n + 5 + 2 * n * s.scaled

        # Where a step fell short, later ones will be shorter still, unless λ is at its limit and they repeat.
        stuck = ratio < _POOR_RATIO and (
            s.lam >= _MAX_LAMBDA or (s.steepest and not differences(n, trial, w))
        )
        s.success = ratio >= 0
        s.lam_bar = 0.0 if s.success else s.lam
        if s.success:
            s.E, s.steepest = E, s.k % s.period == 0 or change == 0
            copy(n, w, trial)
            copy(n, g, g_trial)
            if not s.steepest:
                step(n, minus_p, g, change / s.mu, minus_p)
                flops += 2 * n + 1
        flops += _adapt_lambda(s, ratio)
        s.finished = stuck or s.k >= s.iterations
    return flops


@register("scg")
class SCG(CompiledOptimiser):
    """Møller's scaled conjugate gradient, which needs no line search."""

    variant: Literal["default", "worksheet"] = param(
        "default", "how λ starts and changes, and when p restarts", search=["default", "worksheet"]
    )
    rescale: bool = param(True, "on an objective, divide badly scaled variables by their starts")
    iterations: int | None = param(None, "stop after this many, successful or not", least=1)

    def start(self, setup: Setup) -> OptimiserState:
        worksheet = self.variant == "worksheet"
        lam, period = (
            (_WORKSHEET_LAMBDA, _WORKSHEET_PERIOD) if worksheet else (_FIRST_LAMBDA, len(setup.weights))
        )
        first = {"worksheet": worksheet, "lam": lam, "period": period, "success": True, "steepest": True}
        may_scale = self.rescale and not worksheet and setup.network is None
        return OptimiserState.of(
            setup.weights, _ROWS, _SCALARS, self.iterations, may_scale=may_scale, **first
        )

    def weights(self, state: OptimiserState) -> Array:
        w = super().weights(state)
        return w * state.vectors[_UNITS, : state.size] if state.scalars["scaled"][0] else w

    def advance(self, state: OptimiserState, objective: Objective, evaluations: int) -> int:
        return _iterate(objective.handle, state.vectors, state.scalars, state.size, evaluations)
