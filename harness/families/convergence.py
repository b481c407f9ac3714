"""Whether a fit has reached a minimum, judged from the objective alone and so alike for every optimiser.

No test changes when a variable or the objective is multiplied by a constant.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.optimisers.lbfgs import LBFGS
from algorithms.optimisers.objective import Objective
from harness.families.fitting import Fit
from harness.families.neighbourhood import Neighbourhood

_MOST_FOR_NEWTON = 200  # variables
_NETWORK_SHARE = 1e-4  # of its loss, which a converged network may still lose


@dataclass(frozen=True)
class Diagnosis:
    """What is wrong with a point. With no `shortfall`, it is a minimum."""

    shortfall: str = ""
    fault: str = ""
    """What is wrong with the user's function."""
    is_plateau: bool = False


def judged(fit: Fit, diagnosis: Diagnosis, unspent: float, unit: str, advice: str) -> Fit:
    """The fit with its verdict. `unspent` is what is left of a budget in `unit`."""
    is_spent = unspent < 3  # which may be too little for one more iteration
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
    if place := here.wrong_derivative(1e-7):  # so that an error too small to move the minimum passes
        return Diagnosis("it was misled", wrong.format("point reached", place))
    fault = wrong.format("start", place) if (place := first.wrong_derivative(1e-9)) else ""
    return dataclasses.replace(_diagnose(here, max(first.value - here.value, 0)), fault=fault)


@np.errstate(all="ignore")
def diagnose_network(objective: Objective, start: Array, w: Array, targets: Array) -> Diagnosis:
    """Judge a network by its loss alone, since many different weights are equally good."""
    here = Neighbourhood(objective, w, start)
    if here.value <= 1e-10 * len(targets) * (targets.var(axis=0).sum() or 1):
        return Diagnosis()
    tolerance = _NETWORK_SHARE * here.value
    if _falls_at_once(here, tolerance) or any(gain > tolerance for gain in _network_gains(here)):
        return Diagnosis("the training loss can still fall")
    is_idle = [each <= 1e-10 * each.max() for each in (here.response, here.response * abs(w))]
    if np.mean(is_idle[0] & is_idle[1]) > 0.5:
        return Diagnosis("most weights have no effect, as their units are saturated or dead", is_plateau=True)
    return Diagnosis()


def _diagnose(here: Neighbourhood, fall: float) -> Diagnosis:
    """`fall` is how far the value has come down from the start."""
    tolerance = max(1e-6 * max(fall, abs(here.value)), here.resolution)
    if _falls_at_once(here, tolerance):
        return Diagnosis("the loss can still fall" if fall else "the loss has not fallen from its start")
    if len(here.w) <= _MOST_FOR_NEWTON:
        return _by_newton(here, fall)
    for sizes in (here.sizes, np.full(len(here.w), here.sizes.max())):
        for step, gain in _descent(here, sizes, 300):
            if not _is_negligible(here, step, gain, fall, np.ones(len(step))):
                return Diagnosis("the loss can still fall")
    return Diagnosis() if fall or here.stiffness or not here.value else _plateau("any variable")


def _plateau(variables: str) -> Diagnosis:
    return Diagnosis(f"it is on a plateau, where the loss hardly depends on {variables}", is_plateau=True)


def _falls_at_once(here: Neighbourhood, amount: float) -> bool:
    """Whether one step down the gradient gains that much. It spares most unfinished fits the other tests."""
    direction = here.sizes**2 * here.gradient
    return here.value_at(here.w - 2 * amount / (direction @ here.gradient) * direction) < here.value - amount


def _descent(here: Neighbourhood, sizes: Array, evaluations: int) -> Iterator[tuple[Array, float]]:
    """The step and the gain so far, as L-BFGS goes on in variables that are divided by `sizes`."""
    units = 1e-3 * sizes  # so that the first step stays near

    def scaled(u: Array) -> tuple[float, Array]:
        value, gradient = here.at(here.w + units * u)
        return value, units * gradient

    for u, value in _lbfgs(Objective.of(scaled, len(units)), np.zeros(len(units)), evaluations):
        yield units * u, here.value - value


def _lbfgs(objective: Objective, w: Array, evaluations: int) -> Iterator[tuple[Array, float]]:
    """The point and its value, after every few evaluations."""
    rule = LBFGS()
    state = rule.start(Setup(w, 1))
    for _ in range(evaluations // 4):
        rule.advance(state, objective, 4)
        yield rule.weights(state), state.scalars["E"][0]
        if rule.finished(state):
            return


def _network_gains(here: Neighbourhood) -> Iterator[float]:
    """What further training gains, by the cheapest means first."""
    yield from (here.value - value for _, value in _lbfgs(here.objective, here.w, 20))
    yield from (gain for _, gain in _descent(here, here.sizes, 40))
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
        lengths = slopes / np.maximum(abs(self.curvatures), 1e-12)
        self.step, self.gain = -scales * (axes @ lengths), slopes @ lengths / 2
        self.least_curved = scales * axes[:, 0]
        self.is_singular = np.sum(abs(self.curvatures) < 1e-10) > np.sum(self.roots == 0)


def _by_newton(here: Neighbourhood, fall: float) -> Diagnosis:
    """Follow Newton's steps. The first may only reach the floor of a valley, which the next then follows."""
    point, gain = here, 0.0
    for _ in range(3):
        newton = _Newton(point)
        if not newton.roots.any() and not (fall and here.value == 0):
            return _plateau("any variable")
        if newton.flat and abs(here.value) > here.resolution:
            return _plateau(f"w[{newton.flat[0]}]")
        w, gain = point.w + newton.step, gain + newton.gain
        if not _is_negligible(here, w - here.w, gain, fall, newton.roots):
            i = np.nanargmax(abs(w - here.w) / np.maximum(abs(here.w), 1e-6 * here.sizes))
            return Diagnosis(f"the loss can still fall: w[{i}] is off by {abs(w - here.w)[i]:.1g} or more")
        if newton.curvatures[0] < -1e-3 and _falls_along(here, newton.least_curved):
            return Diagnosis("it is at a saddle or a maximum", is_plateau=True)
        if newton.is_singular and _ran_off(here):
            return Diagnosis("the variables have run off along a valley with no floor", is_plateau=True)
        if gain <= 1e-3 * here.resolution:
            break
        point = Neighbourhood(here.objective, w, here.start)
        if np.isnan(point.value):
            break
    return Diagnosis()


def _ran_off(here: Neighbourhood) -> bool:
    """Whether a variable has grown a million times over. Where the Hessian is singular, that has no end."""
    return bool(np.any((abs(here.w) > 1e6 * abs(here.start)) & (here.start != 0)))


def _falls_along(here: Neighbourhood, direction: Array) -> bool:
    """Whether the value truly falls along a direction whose curvature is about −1."""
    floor = here.resolution or 1e-20
    lengths = np.sqrt(floor) * 10.0 ** np.arange(1, 7)
    return any(here.value_at(here.w + t * direction) < here.value - floor for t in (*lengths, *-lengths))


def _is_negligible(here: Neighbourhood, step: Array, gain: float, fall: float, roots: Array) -> bool:
    """Whether the step to the minimum, which lowers the value by `gain`, is too small to matter.

    A variable that tends to zero is measured against its start. If that is zero, it is measured against the
    other variables, each weighted by the root of its curvature.
    """
    size, value = abs(here.w), abs(here.value)
    if gain <= 1e-26 * here.stiffness:  # lost in the rounding of w
        return True
    if gain <= 1e-11 * value and gain <= 1e-8 * max(fall, 1e-4 * here.stiffness):  # or of the value
        return True
    if gain > max(1e-6 * value, 1e-8 * fall):
        return False
    share = 1e-4 if gain <= 1e-6 * value else 1e-5
    reach, first_reach = ((roots * each).max() / roots for each in (size, np.maximum(size, abs(here.start))))
    natural = np.inf if gain <= 1e-16 * value else np.where(here.start != 0, abs(here.start), first_reach)
    vanishes = (abs(here.w + step) <= 0.9 * size) & (size <= share * natural)
    return bool(np.all((abs(step) <= share * size) | vanishes | (abs(step) <= 1e-12 * reach)))
