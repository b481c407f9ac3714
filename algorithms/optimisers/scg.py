"""Møller's scaled conjugate gradient (1993). With g = E′(w), starting from p = −g:

1. After a success, find the curvature along p: s = σ/‖p‖, δ = p·(E′(w + sp) − g)/s.
2. Scale it: δ += (λ − λ̄)‖p‖².
3. If δ ≤ 0, make it positive: λ̄ = 2(λ − δ/‖p‖²), δ = −δ + λ‖p‖², λ = λ̄.
4. Try a step: μ = −p·g, α = μ/δ, Δ = 2δ(E(w) − E(w + αp))/μ².
5. If Δ ≥ 0, succeed: w += αp, p = −g⁺ + p·(g⁺·(g⁺ − g))/μ or at a restart −g⁺, and if Δ ≥ 0.75 lower λ.
6. If Δ < 0.25, raise λ.
"""

import math
from typing import Any, Literal

from algorithms.contract import Array, Setup
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import dot
from algorithms.kernels.vectors import copy, differences, dot_difference, step
from algorithms.optimisers.objective import Handle, Objective, evaluate
from algorithms.optimisers.state import CompiledOptimiser, State, finite, scalars_type
from algorithms.parameters import param
from algorithms.registry import register

_SIGMA, _LEAST_LAMBDA, _MOST_LAMBDA, _LEAST_RATIO = 1e-4, 1e-15, 1e100, -2.0
_SCALARS = scalars_type("worksheet period success steepest", "E lam lam_bar delta mu p_squared")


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
    if ratio >= 0.75:
        s.lam *= 0.5 if s.worksheet else 0.25
    elif ratio >= 0.25:
        flops = 0
    elif s.worksheet:
        s.lam *= 4
    else:
        s.lam += s.delta * (1 - ratio) / s.p_squared
        flops = 4
    s.lam = min(max(s.lam, _LEAST_LAMBDA), _MOST_LAMBDA)
    return flops


@kernel(allocates=False)
def _iterate(handle: Handle, vectors: Array, scalars: Any, n: int, evaluations: int) -> int:
    s, flops = scalars[0], 0
    w, g, minus_p, trial, g_trial = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    while not s.finished:
        evaluations -= 3 if s.k == 0 else 1 + s.success
        if evaluations < 0:
            break
        if s.k == 0:
            s.E = evaluate(handle, w, g)

        if s.success:
            if not s.steepest:
                s.mu = dot(n, minus_p, g)
                s.steepest = not 0 < abs(s.mu) < math.inf
                flops += 2 * n
            if s.steepest:
                copy(n, minus_p, g)
            s.p_squared = dot(n, minus_p, minus_p)
            s.mu = s.p_squared if s.steepest else s.mu
            flops += 2 * n
            if not (0 < s.p_squared < math.inf and finite(s.E)):
                s.finished = True
                break
            probe = -_SIGMA / math.sqrt(s.p_squared)
            step(n, trial, w, probe, minus_p)
            evaluate(handle, trial, g_trial)
            delta = dot_difference(n, minus_p, g_trial, g) / probe
            s.delta = delta if finite(delta) else 0.0
            flops += 5 * n + 3
        flops += _scale_curvature(s)
        s.k += 1

        alpha = s.mu / s.delta
        step(n, trial, w, -alpha, minus_p)
        E = evaluate(handle, trial, g_trial)
        change = dot_difference(n, g_trial, g_trial, g)
        ratio = 2 * (s.E - E) / (alpha * s.mu)
        if not (ratio >= _LEAST_RATIO and finite(E) and finite(change)):
            ratio = _LEAST_RATIO
        flops += 5 * n + 5

        # Where a step fell short, later ones will be shorter still, unless λ is at its limit and they repeat.
        stuck = ratio < 0.25 and (s.lam >= _MOST_LAMBDA or (s.steepest and not differences(n, trial, w)))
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
    iterations: int | None = param(None, "stop after this many, successful or not", least=1)

    def start(self, setup: Setup) -> State:
        worksheet = self.variant == "worksheet"
        lam, period = (1.0, 50) if worksheet else (1e-6, len(setup.weights))
        first = {"worksheet": worksheet, "lam": lam, "period": period, "success": True, "steepest": True}
        return State.of(setup.weights, 5, _SCALARS, self.iterations, **first)

    def advance(self, state: State, objective: Objective, evaluations: int) -> int:
        return _iterate(objective.handle, state.vectors, state.scalars, state.size, evaluations)
