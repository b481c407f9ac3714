"""APRL's compiled loop: the samples of a sweep, the sweeps of a unit's turn, and the rounds of turns.

`rows` holds the m units, then p as it was before this sweep, then a group of samples. `units` holds the
vectors named below, then the group's outputs y, then any random starting laterals.
"""

from typing import Any

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import add_scaled, blend, copy_row, dot, project, scale
from algorithms.kernels.simd import LANES, Code, Memory, Value, emitted
from algorithms.pca.basis import orthonormalise
from algorithms.pca.schedule import TICK_FLOPS, TIME, TINY, restraint, tick

GROUP = 12
"""The frozen units do not change, so their outputs are found for this many samples together."""
OMEGA, OLD_OMEGA, RATIOS, SIGMAS, SUMS, TIMES, FACTORS, LENGTHS, OUTPUTS = range(9)
DEFAULT, NUMBER, SIGMA, EIGENVALUE = range(4)

PLAN = np.dtype(
    [
        # Fixed at the start. `cap` is the sweeps that a turn may spend at one f, and doubles each round.
        *((name, np.int64) for name in ("kind", "samples", "frozen", "stages", "single_pass", "longest_cap")),
        *((name, np.float64) for name in ("threshold", "variance", "start_scale")),
        *((name, np.int64) for name in ("cap", "unit", "used", "started", "done")),
        *((name, np.int64) for name in ("seen", "sweeps", "stage", "stage_sweeps", "in_turn", "finished")),
        # Sums over this sweep of ‖x‖², ‖y‖², the last frozen unit's y², and z².
        *((name, np.float64) for name in ("x_power", "y_power", "last_power", "z_power")),
        *((name, np.float64) for name in ("trace", "share", "sigma", "beta")),
    ]
)


@emitted()
def _update_laterals(
    code: Code, k: Value, omega: Memory, ratios: Memory, step: Value, loss: Value, y: Memory
) -> None:
    """Δω = −γ(zy + z²ω), where step = βz, loss = βz² and γ = ratios·β. 5k flops."""
    with code.loop(0, k, LANES) as j:
        old = omega.load(j)
        omega.store(j, old - ratios.load(j) * (step * y.load(j) + loss * old))


@helper
def _train(rows: Array, units: Array, clock: Array, plan: Any, X: Array) -> int:
    """Teach the current unit one group of samples."""
    k, n, kind = plan.unit, X.shape[1], plan.kind
    p, omega, group, Y = rows[k], units[OMEGA], rows[len(rows) - GROUP :], units[OUTPUTS:]
    for t in range(len(X)):
        copy_row(X, t, group[t])
    project(rows[:k], n, group[: len(X)], Y)

    is_first = kind >= SIGMA and plan.sweeps == 0  # the trace is not yet known
    measures = kind == DEFAULT or plan.variance > 0.0 or is_first
    beta, S, power, explained = plan.beta, units[SUMS, k], 0.0, 0.0
    for t in range(len(X)):
        x, y = group[t], Y[t]
        z = dot(n, p, x) + dot(k, omega, y)
        square = z * z
        plan.z_power += square
        if measures:
            power, explained = dot(n, x, x), dot(k, y, y)
            plan.x_power += power
            plan.y_power += explained
        if kind == DEFAULT:
            S = (1.0 - tick(clock)) * S + square
            beta = 1.0 / (S + restraint(power, explained + square))
        elif kind == NUMBER:
            beta = tick(clock)
        elif is_first:
            plan.last_power += y[max(k - 1, 0)] * y[max(k - 1, 0)]
            beta = (plan.seen + t + 1) / (plan.samples * units[FACTORS, 0] * plan.x_power + TINY)
        step, loss = beta * z, beta * square
        blend(n, p, 1.0 - loss, step, x)
        _update_laterals(k, omega, units[RATIOS], step, loss, y)
    plan.beta, units[SUMS, k] = beta, S
    plan.seen += len(X)

    flops = 2 * k * n + 5 * n + 7 * k + 6 + measures * (2 * n + 2 * k + 2) + 6 * is_first
    return len(X) * (flops + (kind <= NUMBER) * TICK_FLOPS + 11 * (kind == DEFAULT))


@helper
def _begin_sweep(rows: Array, units: Array, clock: Array, plan: Any, n: int) -> int:
    """Start the unit's turn if it is due, note where p and ω are, and set the article's rate."""
    k, flops = plan.unit, 0
    if not plan.in_turn:
        plan.in_turn, plan.stage_sweeps = 1, 0
        plan.stage = 0 if plan.single_pass or k >= plan.done else plan.stages - 1
        clock[TIME] = units[TIMES, k]
        for j in range(units.shape[1]):
            units[OMEGA, j] = 0.0
            for t in range(GROUP):
                units[OUTPUTS + t, j] = 0.0
        if plan.kind == DEFAULT:
            flops += orthonormalise(rows[: k + 1], n, k, units[LENGTHS])
        elif plan.start_scale > 0.0 and k >= plan.started:
            scale(n, rows[k], plan.start_scale, rows[k])
            scale(k, units[OMEGA], plan.start_scale, units[OUTPUTS + GROUP + k])
            flops += n + k
        plan.started = max(plan.started, k + 1)
    copy_row(rows, k, rows[len(rows) - GROUP - 1])
    copy_row(units, OMEGA, units[OLD_OMEGA])
    plan.x_power = plan.y_power = plan.last_power = plan.z_power = 0.0
    if plan.kind >= SIGMA:
        source = k if plan.kind == SIGMA else k - 1
        power = units[SIGMAS, source] if source >= 0 and units[SIGMAS, source] > 0.0 else plan.trace
        plan.beta = 1.0 / (plan.samples * units[FACTORS, plan.stage] * power) if power > 0.0 else 0.0
        flops += 3
    return flops


@helper
def _end_sweep(rows: Array, units: Array, clock: Array, plan: Any, n: int) -> int:
    """Record what the sweep measured, and choose between another sweep, the next f and another unit."""
    k, m, flops = plan.unit, len(rows) - GROUP - 1, 1
    plan.sigma = units[SIGMAS, k] = plan.z_power / plan.samples
    if plan.sweeps == 0 and k > 0:
        units[SIGMAS, k - 1] = plan.last_power / plan.samples
    last_trace = plan.trace
    if plan.x_power > 0.0:
        plan.trace, plan.share = plan.x_power / plan.samples, plan.y_power / plan.x_power
        flops += 2
    plan.seen, plan.sweeps, plan.stage_sweeps = 0, plan.sweeps + 1, plan.stage_sweeps + 1

    enough = plan.variance > 0.0 and k > 0 and (plan.share >= plan.variance or plan.x_power == 0.0)
    plan.used = k if enough else max(plan.used, k + 1)
    settled = plan.stage_sweeps >= plan.cap
    if plan.threshold > 0.0 and not settled:
        old_p, old_omega = rows[m], units[OLD_OMEGA]
        add_scaled(n, old_p, -1.0, rows[k])
        add_scaled(k, old_omega, -1.0, units[OMEGA])
        settled = max(dot(n, old_p, old_p), dot(k, old_omega, old_omega)) < plan.threshold * plan.threshold
        flops += 4 * (n + k) + 1
    if settled:
        plan.stage, plan.stage_sweeps = plan.stage + 1, 0
    if plan.stage < plan.stages and not enough:
        return flops

    units[TIMES, k], plan.in_turn = clock[TIME], 0
    if plan.kind == DEFAULT:  # of p + ωP, only the part outside P's span is wanted
        flops += orthonormalise(rows[: k + 1], n, k, units[LENGTHS])
    plan.done = min(max(plan.done, k + 1), plan.used)
    if k + 1 < m and not enough:
        plan.unit = k + 1
    elif not plan.single_pass:
        plan.unit, plan.cap = plan.frozen, min(2 * plan.cap, plan.longest_cap)
    elif enough:  # keep watching, unless the same rows come round each sweep
        units[TIMES, k] = units[SUMS, k] = 0.0
        plan.finished = abs(plan.trace - last_trace) <= 1e-12 * plan.trace
        flops += 2
    else:
        plan.finished = 1
    return flops


@kernel(allocates=False)
def learn(rows: Array, units: Array, clock: Array, plans: Any, X: Array) -> int:
    """Learn from X, and return the flops. The first call, with no rows, starts the first unit."""
    plan, n, t, flops = plans[0], X.shape[1], 0, 0
    begins = not plan.in_turn
    while not plan.finished:
        if begins:
            flops += _begin_sweep(rows, units, clock, plan, n)
        count = min(GROUP, len(X) - t, plan.samples - plan.seen)
        if count == 0:
            break
        flops += _train(rows, units, clock, plan, X[t : t + count])
        t += count
        begins = plan.seen == plan.samples
        if begins:
            flops += _end_sweep(rows, units, clock, plan, n)
    return flops
