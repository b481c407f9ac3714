"""APRL's compiled loop: the samples of a sweep, the sweeps of a unit's turn, and the rounds of turns.

`rows` holds the m units, then p as it was before this sweep. `units` holds the vectors named below, then
the outputs y of a group of samples, then any random starting laterals. Samples are read where they lie.
On a finite data set, `kept` holds each row's outputs of the first `known` frozen units.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.contract import Array
from algorithms.kernels.jit import helper, kernel
from algorithms.kernels.rows import (
    Load,
    add_scaled,
    along_unpadded,
    copy_row,
    dot,
    project,
    scale,
    sum_over_unpadded,
)
from algorithms.kernels.simd import LANES, Code, Memory, Value, Variable, emitted
from algorithms.pca.basis import orthonormalise
from algorithms.pca.schedules import TINY, damping, inverse_time_decay
from algorithms.step_shapes import StepShape, enveloped

Numbers = NDArray[np.int64]

GROUP = 12
"""The frozen units do not change, so their outputs are found for this many samples together."""
SUM_TOLERANCE = 1e-12
"""The relative error that rounding may leave in a sum over one sweep."""
OMEGA, OLD_OMEGA, RATIOS, SIGMAS, SUMS, TIMES, FACTORS, LENGTHS, OUTPUTS = range(9)
ADAPTIVE, PLAIN, NUMBER, SIGMA, EIGENVALUE = range(5)

PLAN = np.dtype(
    [
        # Fixed at the start. `cap` is the sweeps that a turn may spend at one f, and doubles each round.
        *((name, np.int64) for name in ("kind", "samples", "frozen", "stages", "single_pass", "longest_cap")),
        ("is_guarded", np.int64),
        *((name, np.float64) for name in ("threshold", "variance", "start_scale")),
        *((name, np.float64) for name in ("numerator", "delay", "lowest", "highest", "time")),
        *((name, np.float64) for name in StepShape._fields),
        *((name, np.int64) for name in ("shape_flops", "elapsed")),
        *((name, np.int64) for name in ("cap", "unit", "used", "started", "done", "known")),
        *((name, np.int64) for name in ("seen", "sweeps", "stage", "stage_sweeps", "in_turn", "finished")),
        # Sums over this sweep of ‖x‖², ‖y‖², the last frozen unit's y², and z².
        *((name, np.float64) for name in ("x_power", "y_power", "last_power", "z_power")),
        *((name, np.float64) for name in ("trace", "share", "sigma", "beta")),
        # The samples of all sweeps and the sum of their ‖x‖², for plain steps.
        *((name, np.float64) for name in ("all_seen", "all_power")),
        ("orthonormalisations", np.int64),
    ]
)


def _sum_output(
    code: Code,
    p: Callable[[Value, Load], Value],
    x: Memory,
    k: Value,
    omega: Callable[[Value], Value],
    y: Memory,
) -> Value:
    """Emit z = p·x + ω·y as one sum, whose rounding is the same wherever p and ω come from."""
    lateral = Variable(code, code.splat(0.0))
    with code.loop(0, k, LANES) as j:
        lateral.value += omega(j) * y.load(j)
    return sum_over_unpadded(code, x.shape[0], lambda j, load: p(j, load) * load(x, j), lateral.value)


@emitted(returns=1)
def _output(code: Code, p: Memory, x: Memory, k: Value, omega: Memory, y: Memory) -> Value:
    """z = p·x + ω·y. 2(n + k) flops."""
    return _sum_output(code, lambda j, _: p.load(j), x, k, omega.load, y)


@emitted(returns=1)
def _power(code: Code, x: Memory) -> Value:
    """‖x‖². 2n flops."""
    return sum_over_unpadded(code, x.shape[0], lambda j, load: load(x, j) * load(x, j))


@emitted(returns=1)
def _update(
    code: Code, p: Memory, X: Memory, t: Value, k: Value, units: Memory, step: Value, loss: Value
) -> Value:
    """Δp = β(zx − z²p) and Δω = −γ(zy + z²ω) for row t of X, where step = βz and loss = βz².

    That is 3n + 5k + 1 flops. If X has another row, the same pass gives its `_output`.
    """
    x, y, omega, ratios = X.row(t), units.row(t + OUTPUTS), units.row(OMEGA), units.row(RATIOS)
    keep, z = 1.0 - loss, Variable(code, 0.0)

    def pull(vector: Value) -> Value:  # never fused, so that both branches below round alike
        return code.math("arithmetic.fence", step * vector)

    def new_p(j: Value, load: Load) -> Value:
        p.store(j, new := keep * p.load(j) + pull(load(x, j)))
        return new

    def new_omega(j: Value) -> Value:
        old = omega.load(j)
        omega.store(j, new := old - ratios.load(j) * (loss * old + pull(y.load(j))))
        return new

    with code.when(t + 1 < X.shape[0]):
        z.value = _sum_output(code, new_p, X.row(t + 1), k, new_omega, units.row(t + 1 + OUTPUTS))
    with code.when(t + 1 >= X.shape[0]):
        along_unpadded(code, X.shape[1], new_p)
        with code.loop(0, k, LANES) as j:
            new_omega(j)
    return z.value


@helper
def _next_rate(plan: Any) -> float:
    """The schedule's value for this sample. Each unit counts its own samples, but all share an envelope."""
    time, plan.time = plan.time, plan.time + 1.0
    if not plan.shape_flops:
        return inverse_time_decay(time, plan.numerator, plan.delay, plan.lowest, plan.highest)
    rate = inverse_time_decay(time, plan.numerator, plan.delay, plan.lowest, plan.highest, plan.exponent)
    plan.elapsed += 1
    return enveloped(rate, plan.elapsed - 1, plan.warmup, plan.descent)


@helper
def _frozen_outputs(P: Array, plan: Any, X: Array, numbers: Numbers, kept: Array, Y: Array) -> int:
    """y = Px for each sample. What was found in an earlier sweep is not found again."""
    known = plan.known if len(numbers) else 0
    for t in range(len(numbers)):
        copy_row(kept, numbers[t], known, Y[t])
    project(P[known:], X.shape[1], X, Y, known)
    for t in range(len(numbers)):
        for j in range(known, len(P)):
            kept[numbers[t], j] = Y[t, j]
    return 2 * (len(P) - known) * X.size


@helper
def _train(rows: Array, units: Array, plan: Any, X: Array) -> int:
    """Train the current unit on one group of samples."""
    k, n, kind = plan.unit, X.shape[1], plan.kind
    p, Y = rows[k], units[OUTPUTS:]

    is_first = kind >= SIGMA and plan.sweeps == 0  # the trace is not yet known
    measures = kind <= PLAIN or plan.variance > 0.0 or is_first
    beta, S, power, explained = plan.beta, units[SUMS, k], 0.0, 0.0
    z = _output(p, X[0], k, units[OMEGA], Y[0])
    for t in range(len(X)):
        y = Y[t]
        square = z * z
        plan.z_power += square
        if measures:
            power, explained = _power(X[t]), dot(k, y, y)
            plan.x_power += power
            plan.y_power += explained
        if kind == ADAPTIVE:
            S = (1.0 - _next_rate(plan)) * S + square
            beta = 1.0 / (S + damping(power, explained + square))
        elif kind == PLAIN:
            plan.all_seen, plan.all_power = plan.all_seen + 1.0, plan.all_power + power
            beta = _next_rate(plan) * plan.all_seen / plan.all_power if plan.all_power > 0.0 else 0.0
        elif kind == NUMBER:
            beta = _next_rate(plan)
        elif is_first:
            plan.last_power += y[max(k - 1, 0)] * y[max(k - 1, 0)]
            beta = (plan.seen + t + 1) / (plan.samples * units[FACTORS, 0] * plan.x_power + TINY)
        z = _update(p, X, t, k, units, beta * z, beta * square)
    plan.beta, units[SUMS, k] = beta, S
    plan.seen += len(X)

    flops = 5 * n + 7 * k + 5 + measures * (2 * n + 2 * k + 2) + 6 * is_first + plan.shape_flops
    return len(X) * (flops + (kind <= NUMBER) * 3 + 11 * (kind == ADAPTIVE) + 4 * (kind == PLAIN))


@helper
def _safeguard(rows: Array, units: Array, plan: Any, n: int) -> int:
    """With safeguards, make p a unit vector orthogonal to P: of p + ωP, only that part is wanted."""
    if not plan.is_guarded:
        return 0
    plan.orthonormalisations += 1
    return orthonormalise(rows[: plan.unit + 1], n, plan.unit, units[LENGTHS], True)


@helper
def _begin_sweep(rows: Array, units: Array, plan: Any, n: int) -> int:
    """Start the unit's turn if it is due, note where p and ω are, and set the article's rate."""
    k, flops = plan.unit, 0
    if not plan.in_turn:
        plan.in_turn, plan.stage_sweeps, plan.known = 1, 0, min(plan.known, k)
        plan.stage = 0 if plan.single_pass or k >= plan.done else plan.stages - 1
        plan.time = units[TIMES, k]
        for j in range(units.shape[1]):
            units[OMEGA, j] = 0.0
            for t in range(GROUP):
                units[OUTPUTS + t, j] = 0.0
        flops += _safeguard(rows, units, plan, n)
        if plan.start_scale > 0.0 and k >= plan.started:
            scale(n, rows[k], plan.start_scale, rows[k])
            scale(k, units[OMEGA], plan.start_scale, units[OUTPUTS + GROUP + k])
            flops += n + k
        plan.started = max(plan.started, k + 1)
    copy_row(rows, k, n, rows[-1])
    copy_row(units, OMEGA, units.shape[1], units[OLD_OMEGA])
    plan.x_power = plan.y_power = plan.last_power = plan.z_power = 0.0
    if plan.kind >= SIGMA:
        source = k if plan.kind == SIGMA else k - 1
        power = units[SIGMAS, source] if source >= 0 and units[SIGMAS, source] > 0.0 else plan.trace
        plan.beta = 1.0 / (plan.samples * units[FACTORS, plan.stage] * power) if power > 0.0 else 0.0
        flops += 3
    return flops


@helper
def _end_sweep(rows: Array, units: Array, plan: Any, n: int) -> int:
    """Record what the sweep measured, and choose between another sweep, the next f and another unit."""
    k, m, flops = plan.unit, len(rows) - 1, 1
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

    units[TIMES, k], plan.in_turn = plan.time, 0
    flops += _safeguard(rows, units, plan, n)
    plan.done = min(max(plan.done, k + 1), plan.used)
    if k + 1 < m and not enough:
        plan.unit = k + 1
    elif not plan.single_pass:
        plan.unit, plan.cap = plan.frozen, min(2 * plan.cap, plan.longest_cap)
    elif enough:  # keep watching, unless the same rows come round each sweep
        units[TIMES, k] = units[SUMS, k] = 0.0
        plan.finished = abs(plan.trace - last_trace) <= SUM_TOLERANCE * plan.trace
        flops += 2
    else:
        plan.finished = 1
    return flops


@kernel(allocates=False)
def learn(rows: Array, units: Array, plans: Any, X: Array, numbers: Numbers, kept: Array) -> int:
    """Learn from X, and return the flops. The first call, with no rows, starts the first unit.

    `numbers` are those of X's rows in the data set, or empty.
    """
    plan, n, t, flops = plans[0], X.shape[1], 0, 0
    begins = not plan.in_turn
    while not plan.finished:
        if begins:
            flops += _begin_sweep(rows, units, plan, n)
        count = min(GROUP, len(X) - t, plan.samples - plan.seen)
        if count == 0:
            break
        group = X[t : t + count]
        flops += _frozen_outputs(
            rows[: plan.unit], plan, group, numbers[t : t + count], kept, units[OUTPUTS:]
        )
        flops += _train(rows, units, plan, group)
        t += count
        begins = plan.seen == plan.samples
        if begins:
            plan.known = plan.unit
            flops += _end_sweep(rows, units, plan, n)
    return flops
