"""Whether a fit has reached a minimum, judged from the objective alone and so alike for every optimiser.

No test changes when a variable or the objective is multiplied by a constant.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.optimisers.lbfgs import LBFGS
from algorithms.optimisers.objective import Objective
from harness.families.fitting import Fit
from harness.families.neighbourhood import Neighbourhood

_MOST_FOR_NEWTON = 200
"""With more variables, a Hessian by differences takes too many evaluations, and L-BFGS goes on instead."""
_ITERATION_COST = 3
"""With less of the budget left than this, there may be no room for one more iteration."""
_END_CHECK_STEP, _START_CHECK_STEP = 1e-7, 1e-9
"""The shortest steps that check a gradient. At the end, an error too small to move the minimum passes."""
_FUNCTION_TOLERANCE, _NETWORK_TOLERANCE = 1e-6, 1e-4
"""The share of its value that a converged fit may still lose. A network's loss has no sharp minimum."""
_EXACT_FIT = 1e-10
"""A loss under this share of the targets' sum of squares is zero, and has nothing more to lose."""
_NO_EFFECT, _MOST_IDLE = 1e-10, 0.5
"""A weight is idle with this share of the largest response, and a network is stuck if more than half are."""
_FIRST_STEP = 1e-3
"""The share of each variable's size that L-BFGS takes as its unit, so that its first step stays near."""
_FUNCTION_PROBE, _NETWORK_PROBE, _SCALED_NETWORK_PROBE = 300, 20, 40
"""The evaluations in which L-BFGS looks for a better point. A network's each take a pass over the data."""
_PROBE_STRIDE = 4
"""The evaluations between looks at that search, which ends at the first clear gain."""
_NEWTON_STEPS = 3
"""The first may only reach the floor of a valley, which the next ones then follow."""
_LEAST_CURVATURE, _SINGULAR_CURVATURE, _NEGATIVE_CURVATURE = 1e-12, 1e-10, -1e-3
"""Eigenvalues of the Hessian scaled to a unit diagonal: the least that is divided by, the most that counts
as zero, and the first that is too negative to be an error of differencing."""
_UNRESOLVED_GAIN = 1e-3
"""A Newton step that gains under this share of the value's resolution leaves nothing to follow."""
_NEAR_ZERO = 1e-6
"""The least share of its size that a variable's error is measured against, to name the worst variable."""
_RUNAWAY_GROWTH = 1e6
"""A variable that has grown this many times over, where the Hessian is singular, will not stop."""
_LEAST_RESOLUTION = 1e-20
"""What stands for the resolution where the value and its stiffness are both zero."""

# The tolerances of `_is_negligible`, on what the step to the minimum would gain.
_GAIN_OF_STIFFNESS = 1e-26  # This share of the stiffness is a move of 1e-13 in w, which is rounding.
_GAIN_OF_VALUE = 1e-11  # This share of the value is lost in the rounding of a long sum.
_GAIN_OF_FALL = 1e-8  # Judged against the fall from the start too, so that a large constant hides nothing.
_LEAST_FALL = 1e-4  # This share of the stiffness stands for the fall, after a start at the minimum.
_EPSILON = 1e-16  # This share of the value does not change it at all.
# And on the step itself, as shares of each variable's size.
_STEP_TOLERANCE = 1e-4  # Four digits are right.
_STRICT_STEP_TOLERANCE = 1e-5  # Five, where the value tends to zero and so is no guide.
_STEP_ROUNDING = 1e-12  # Of the largest variable, whose rounding reaches the others.
_SHRINKING = 0.9  # A variable tends to zero if the step takes it under this.


@dataclass(frozen=True)
class Diagnosis:
    """What is wrong with a point. With no `shortfall`, it is a minimum."""

    shortfall: str = ""
    fault: str = ""
    """What is wrong with the user's function."""
    is_plateau: bool = False


def judged(fit: Fit, diagnosis: Diagnosis, unspent: float, unit: str, advice: str) -> Fit:
    """The fit with its verdict. `unspent` is what is left of a budget in `unit`."""
    is_spent = unspent < _ITERATION_COST
    if not diagnosis.shortfall:
        how = "used its budget" if is_spent else "stopped by itself"
        message = f"Converged: {fit.algorithm} {how}, and no point nearby is better. {diagnosis.fault}"
    elif diagnosis.fault:
        message = f"Not converged. {diagnosis.fault}"
    elif is_spent and not diagnosis.is_plateau:
        message = (
            f"Not converged: the budget ran out, and {diagnosis.shortfall}. Give more {unit}, or {advice}."
        )
    else:
        stall = f"{fit.algorithm} stalled, and {diagnosis.shortfall}"
        message = f"Not converged: {stall}. More {unit} will not help: {advice}."
    return dataclasses.replace(fit, converged=not diagnosis.shortfall, message=message.strip())


@np.errstate(all="ignore")
def diagnose_function(objective: Objective, start: Array, w: Array, derivative: str) -> Diagnosis:
    """Judge a point of a user's function, whose `derivative` may itself be wrong."""
    first, here = Neighbourhood(objective, start, start), Neighbourhood(objective, w, start)
    if not np.isfinite(here.gradient).all():
        return Diagnosis("it cannot go on", f"The {derivative} is not finite at the point reached.")
    wrong = f"The {derivative} is wrong: at the {{}}, {{}}. Correct the function."
    if place := here.wrong_derivative(_END_CHECK_STEP):
        return Diagnosis("it was misled", wrong.format("point reached", place))
    fault = wrong.format("start", place) if (place := first.wrong_derivative(_START_CHECK_STEP)) else ""
    return dataclasses.replace(_diagnose(here, max(first.value - here.value, 0)), fault=fault)


@np.errstate(all="ignore")
def diagnose_network(objective: Objective, start: Array, w: Array, targets: Array) -> Diagnosis:
    """Judge a network by its loss alone, since many different weights are equally good."""
    here = Neighbourhood(objective, w, start)
    if here.value <= _EXACT_FIT * len(targets) * (targets.var(axis=0).sum() or 1):
        return Diagnosis()
    tolerance = _NETWORK_TOLERANCE * here.value
    if _falls_at_once(here, tolerance) or any(gain > tolerance for gain in _network_gains(here)):
        return Diagnosis("the training loss can still fall")
    is_idle = [each <= _NO_EFFECT * each.max() for each in (here.response, here.response * abs(w))]
    if np.mean(is_idle[0] & is_idle[1]) > _MOST_IDLE:
        return Diagnosis("most weights have no effect, as their units are saturated or dead", is_plateau=True)
    return Diagnosis()


def diagnose_by_fall(
    loss: float, target_square: float, falls_by: Callable[[float], bool]
) -> Diagnosis | None:
    """What `diagnose_network` would say, where `falls_by` can settle it. All are for the mean row."""
    is_settled = loss > _EXACT_FIT * max(target_square, 1) and falls_by(_NETWORK_TOLERANCE * loss)
    return Diagnosis("the training loss can still fall") if is_settled else None


def _diagnose(here: Neighbourhood, fall: float) -> Diagnosis:
    """`fall` is how far the value has come down from the start."""
    tolerance = max(_FUNCTION_TOLERANCE * max(fall, abs(here.value)), here.resolution)
    if _falls_at_once(here, tolerance):
        return Diagnosis("the loss can still fall" if fall else "the loss has not fallen from its start")
    if len(here.w) <= _MOST_FOR_NEWTON:
        return _by_newton(here, fall)
    for sizes in (here.sizes, np.full(len(here.w), here.sizes.max())):
        for step, gain in _descent(here, sizes, _FUNCTION_PROBE):
            if not _is_negligible(here, step, gain, fall, np.ones(len(step))):
                return Diagnosis("the loss can still fall")
    if any(gain > tolerance for _, gain in _descent(here, here.sizes, _FUNCTION_PROBE, here.signs)):
        return Diagnosis("it is at a saddle or a maximum", is_plateau=True)
    return Diagnosis() if fall or here.stiffness or not here.value else _plateau("any variable")


def _plateau(variables: str) -> Diagnosis:
    return Diagnosis(f"it is on a plateau, where the loss hardly depends on {variables}", is_plateau=True)


def _falls_at_once(here: Neighbourhood, amount: float) -> bool:
    """Whether one step down the gradient gains that much. It spares most unfinished fits the other tests."""
    direction = here.sizes**2 * here.gradient
    return here.value_at(here.w - 2 * amount / (direction @ here.gradient) * direction) < here.value - amount


def _descent(
    here: Neighbourhood, sizes: Array, evaluations: int, nudge: Array | float = 0.0
) -> Iterator[tuple[Array, float]]:
    """The step and the gain so far, as L-BFGS goes on in variables that are divided by `sizes`.

    It starts so many first steps away, since at a saddle the gradient leads nowhere.
    """
    units = _FIRST_STEP * sizes

    def scaled(u: Array) -> tuple[float, Array]:
        value, gradient = here.at(here.w + units * u)
        return value, units * gradient

    for u, value in _lbfgs(Objective.of(scaled, len(units)), np.zeros(len(units)) + nudge, evaluations):
        yield units * u, here.value - value


def _lbfgs(objective: Objective, w: Array, evaluations: int) -> Iterator[tuple[Array, float]]:
    """The point and its value, after every few evaluations."""
    rule = LBFGS()
    state = rule.start(Setup(w, 1))
    for _ in range(evaluations // _PROBE_STRIDE):
        rule.advance(state, objective, _PROBE_STRIDE)
        yield rule.weights(state), state.scalars["E"][0]
        if rule.finished(state):
            return


def _network_gains(here: Neighbourhood) -> Iterator[float]:
    """What further training gains, by the cheapest means first."""
    yield from (here.value - value for _, value in _lbfgs(here.objective, here.w, _NETWORK_PROBE))
    yield from (gain for _, gain in _descent(here, here.sizes, _SCALED_NETWORK_PROBE))
    if len(here.w) <= _MOST_FOR_NEWTON:
        step = _Newton(here).step
        yield from (here.value - here.value_at(here.w + share * step) for share in (1, 0.1, 0.01))


class _Newton:
    """Newton's step at a point. It goes downhill along every axis, whatever the sign of the curvature."""

    def __init__(self, point: Neighbourhood) -> None:
        H, self.flat = point.hessian()
        self.roots = np.sqrt(abs(H.diagonal()))
        scales = np.where(self.roots > 0, 1 / self.roots, 0)
        self.curvatures, axes = np.linalg.eigh(np.nan_to_num(scales[:, None] * H * scales))
        slopes = (scales * point.gradient) @ axes
        lengths = slopes / np.maximum(abs(self.curvatures), _LEAST_CURVATURE)
        self.step, self.gain = -scales * (axes @ lengths), slopes @ lengths / 2
        self.least_curved = scales * axes[:, 0]
        self.is_singular = np.sum(abs(self.curvatures) < _SINGULAR_CURVATURE) > np.sum(self.roots == 0)


def _by_newton(here: Neighbourhood, fall: float) -> Diagnosis:
    """Follow Newton's steps, and judge the point by how far they lead."""
    point, gain = here, 0.0
    for _ in range(_NEWTON_STEPS):
        newton = _Newton(point)
        if not newton.roots.any() and not (fall and here.value == 0):
            return _plateau("any variable")
        if newton.flat and abs(here.value) > here.resolution:
            return _plateau(f"w[{newton.flat[0]}]")
        w, gain = point.w + newton.step, gain + newton.gain
        if not _is_negligible(here, w - here.w, gain, fall, newton.roots):
            i = np.nanargmax(abs(w - here.w) / np.maximum(abs(here.w), _NEAR_ZERO * here.sizes))
            return Diagnosis(f"the loss can still fall: w[{i}] is off by {abs(w - here.w)[i]:.1g} or more")
        if newton.curvatures[0] < _NEGATIVE_CURVATURE and _falls_along(here, newton.least_curved):
            return Diagnosis("it is at a saddle or a maximum", is_plateau=True)
        if newton.is_singular and _has_run_away(here):
            return Diagnosis("the variables have run off along a valley with no floor", is_plateau=True)
        if gain <= _UNRESOLVED_GAIN * here.resolution:
            break
        point = Neighbourhood(here.objective, w, here.start)
        if np.isnan(point.value):
            break
    return Diagnosis()


def _has_run_away(here: Neighbourhood) -> bool:
    return bool(np.any((abs(here.w) > _RUNAWAY_GROWTH * abs(here.start)) & (here.start != 0)))


def _falls_along(here: Neighbourhood, direction: Array) -> bool:
    """Whether the value truly falls along a direction whose curvature is about −1."""
    floor = here.resolution or _LEAST_RESOLUTION
    lengths = np.sqrt(floor) * 10.0 ** np.arange(1, 7)
    return any(here.value_at(here.w + t * direction) < here.value - floor for t in (*lengths, *-lengths))


def _is_negligible(here: Neighbourhood, step: Array, gain: float, fall: float, roots: Array) -> bool:
    """Whether the step to the minimum, which lowers the value by `gain`, is too small to matter.

    A variable that tends to zero is measured against its start. If that is zero, it is measured against the
    other variables, each weighted by the root of its curvature.
    """
    size, value = abs(here.w), abs(here.value)
    if gain <= _GAIN_OF_STIFFNESS * here.stiffness:
        return True
    if gain <= _GAIN_OF_VALUE * value and gain <= _GAIN_OF_FALL * max(fall, _LEAST_FALL * here.stiffness):
        return True
    if gain > max(_FUNCTION_TOLERANCE * value, _GAIN_OF_FALL * fall):
        return False
    share = _STEP_TOLERANCE if gain <= _FUNCTION_TOLERANCE * value else _STRICT_STEP_TOLERANCE
    scale, start_scale = ((roots * each).max() / roots for each in (size, np.maximum(size, abs(here.start))))
    typical = np.inf if gain <= _EPSILON * value else np.where(here.start != 0, abs(here.start), start_scale)
    vanishes = (abs(here.w + step) <= _SHRINKING * size) & (size <= share * typical)
    return bool(np.all((abs(step) <= share * size) | vanishes | (abs(step) <= _STEP_ROUNDING * scale)))
