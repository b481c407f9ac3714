"""Fitting principal components."""

import dataclasses
import functools
import numbers
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule
from algorithms.parameters import Parameter, checked
from algorithms.registry import rules
from harness.families.fitting import (
    Fit,
    NotConvergedError,
    check_options,
    checked_seed,
    finite_array,
    learn,
    takes_rate,
)
from harness.families.inputs import Encoding, Missing, checked_missing, numeric_inputs
from harness.families.named_columns import by_name
from harness.families.pca.convergence import Accuracy, Spectrum
from harness.families.pca.covariance import OfRows
from harness.families.pca.errors import components_of, with_positive_peaks
from harness.families.pca.problem import PCAProblem
from harness.families.pca.task import PCATask, is_ordered
from harness.measuring.rows import LARGEST_VALUE, numeric

_ATTEMPTS = ((2, 1), (6, 1), (25, 1), (100, 1), (400, 3), (1600, 8), (6400, 16), (25_600, 32), (102_400, 32))
"""The epochs and gain of each attempt at a fit with no budget. Steps that fall as gain/t part two eigenvalues
as t to the power of gain times their gap, so more epochs alone would hardly part close ones."""
_MANY_SAMPLES = 1e6
"""An attempt of under 100 epochs is made only if it has this many."""
_MOST_SECONDS, _FEW_SECONDS = 45, 3
"""The processor time that one more attempt may take; and the same for a fit that is right or has stalled."""
_CHECK_SHARE = 0.05
"""With a budget, the answer is checked if that takes under this share of the flops, or next to none."""
_FEW_FLOPS = 1e7
_BRIEF_EPOCHS = 4
"""Beside a budget of up to this, one more pass to check the data would be felt."""
_NEXT_ATTEMPT = 4
"""About how many times longer each attempt takes than the one before."""
_EIGH_FLOPS = 50
"""Times n³, an eigendecomposition's cost in a rule's flops, which are quicker than LAPACK's."""
_SHARE_TOLERANCE = 1e-3
"""How far a fit may fall short of the share of the variance asked for, as its components are not exact."""


@dataclass(frozen=True, eq=False)
class PCAFit(Fit):
    """`components` has rows of unit length, and `eigenvalues` the data's variance along each.

    The entry of largest magnitude in each component is positive.
    """

    components: Array
    eigenvalues: Array
    mean: Array
    scale: Array
    """What each column was divided by: its standard deviation under `standardize`, and otherwise 1."""
    _rule: Rule = dataclasses.field(repr=False)
    _options: dict[str, Any] = dataclasses.field(repr=False)
    _encoding: Encoding = dataclasses.field(repr=False)

    def transform(self, X: Any) -> Array:
        """Each row's coordinates along the components. A DataFrame or a Series is matched by its names."""
        rows = self._encoding.rows(X)
        rows.mean, rows.gain = self.mean, 1 / self.scale
        return np.vstack(list(rows.outputs(self.components)))

    def inverse_transform(self, Y: Any) -> Array:
        """The rows that have those coordinates, in the units of X."""
        coordinates, m = numeric(Y, "Y"), len(self.components)
        if coordinates.ndim == 1:
            coordinates = coordinates[:, None] if m == 1 else coordinates[None]
        if coordinates.shape[1:] != (m,):
            raise ValueError(
                f"Y must have a column for each of {m} components, not shape {coordinates.shape}."
            )
        return coordinates @ (self.components * self.scale) + self.mean

    def grow(self, X: Any, components: float, **options: Any) -> "PCAFit":
        """A fit with more components, these staying bit for bit the same. The options are `fit`'s."""
        if not getattr(self._rule, "grows", False):
            able = ", ".join(name for name, rule in rules.items() if getattr(rule, "grows", False))
            raise ValueError(f"{self._rule.name} cannot add components to a finished fit. These can: {able}.")
        rule = _explaining(self._rule, None) if hasattr(self._rule, "variance") else self._rule
        check_options(rule, fit_pca, options)
        names, options = self._encoding.names, self._options | options
        grown = fit_pca(rule, by_name(X, names), self.weights, components=components, **options)
        encoding = dataclasses.replace(grown._encoding, names=names or grown._encoding.names)
        return dataclasses.replace(grown, _encoding=encoding)


def _explaining(rule: Rule, share: float | None) -> Rule:
    """The rule, set to add components until they explain that share of the variance."""
    if "variance" not in rule.parameters():
        able = ", ".join(name for name, other in rules.items() if "variance" in other.parameters())
        raise ValueError(f"{rule.name} needs a whole number of components. These can take a share: {able}.")
    return dataclasses.replace(rule, variance=share)  # type: ignore[call-arg]


def fit_pca(
    rule: Rule,
    X: Any,
    kept: Array | None = None,
    *,
    components: float | None = None,
    epochs: float | None = None,
    seed: int = 0,
    init: Any = None,
    shuffle: bool = True,
    center: bool = True,
    standardize: bool = False,
    missing: Missing = None,
) -> PCAFit:
    """Fit components to X, after the finished ones in `kept`."""
    center, shuffle, standardize = (
        checked(name, flag, bool, Parameter(True))
        for name, flag in (("center", center), ("shuffle", shuffle), ("standardize", standardize))
    )
    inputs = numeric_inputs(X).complete() if checked_missing(missing) == "drop" else numeric_inputs(X)
    encoding = Encoding.fitted(inputs, missing == "mean")
    data, columns = encoding.encoded(inputs).numbers(), inputs.names
    # A brief fit that needs no mean is spared a pass: bad values show in its outcome, and are then found.
    is_short = not rule.one_shot and isinstance(epochs, int | float) and epochs <= _BRIEF_EPOCHS
    is_brief = is_short and not (center or standardize)
    if not is_brief:
        data.normalise(center, standardize, columns)
    if isinstance(components, float | np.floating) and components == 1:
        raise ValueError(
            "components=1.0 could mean one component or all of the variance. For one, write components=1. "
            f"For all, write components={min(data.width, data.count)}, or a share such as 0.999."
        )
    if isinstance(components, numbers.Real) and 0 < components < 1:
        rule, components = _explaining(rule, float(components)), None
    is_open_ended = getattr(rule, "variance", None) is not None
    if components is None and init is not None:
        components = len(np.atleast_2d(init))
    elif components is None:
        components = min(data.width, data.count if is_open_ended else PCAProblem.components)
    task = PCATask(data, checked("components", components, int, Parameter(5, least=1)), shuffle)
    seed, shape = checked_seed(seed), (task.components, data.width)
    initial = task.initial(seed) if init is None else finite_array(init, "init", shape)
    if not initial.any(axis=1).all():
        raise ValueError("init has a row of zeros, from which no rule can learn.")
    if kept is not None:
        if kept.shape[1] != data.width or len(kept) > task.components:
            raise ValueError(
                f"A fit of {len(kept)} × {kept.shape[1]} cannot grow to {shape[0]} × {shape[1]}."
            )
        initial, task.frozen = np.vstack([kept, initial[len(kept) :]]), len(kept)

    def attempt(learner: Rule, budget: float) -> PCAFit:
        basics, _ = learn(learner, task, budget, seed, initial)
        W = basics.weights[basics.weights.any(axis=1)] if is_open_ended else basics.weights
        vectors, values = components_of(W, data.covariance_along, is_ordered(rule))
        own: dict[str, Any] = {
            "components": with_positive_peaks(vectors),
            "eigenvalues": values,
            "mean": data.mean,
        }
        own |= {"scale": 1 / data.gain, "_rule": rule, "_encoding": encoding}
        own["_options"] = {"center": center, "standardize": standardize, "missing": missing}
        return PCAFit(**vars(basics) | {"weights": W}, **own)

    checker = _FitChecker(rule, task)
    if epochs is None and not _has_rate(rule):
        return checker.retry_until_converged(attempt)
    is_ordinary = False
    try:
        fit = attempt(rule, PCAProblem.epochs if epochs is None else epochs)
        is_ordinary = 1 / LARGEST_VALUE < fit.eigenvalues.sum() < LARGEST_VALUE
    finally:
        if is_brief and not is_ordinary:
            data.normalise(False, False, columns)
    return checker.checked_once(fit)


def _has_rate(rule: Rule) -> bool:
    return takes_rate(rule) and vars(rule)["rate"] != rule.parameters()["rate"].default


def _takes_gain(rule: Rule) -> bool:
    """Whether the rule has the adaptive steps, and they were left as they come."""
    return rule.steps == "adaptive" and getattr(rule, "gain", None) == 1


class _FitChecker:
    """Checks a rule's fits against the data."""

    def __init__(self, rule: Rule, task: PCATask) -> None:
        self._rule, self._task = rule, task
        self._spectrum = functools.cache(lambda m: Spectrum.of(task.data, m))

    def checked_once(self, fit: PCAFit) -> PCAFit:
        """The fit of a given budget or rate, with a verdict if that costs little beside it."""
        if shortfall := self._shortfall(fit):
            raise ValueError(f"The budget ended with {shortfall} Give more epochs.")
        rows, n = self._task.rows, self._task.data.width
        side = min(rows, n)
        truth_flops = side**2 * (2 * max(rows, n) + _EIGH_FLOPS * side)
        learning = 6.0 * fit.samples * n * len(fit.components)
        if not self._rule.one_shot and truth_flops > max(_CHECK_SHARE * learning, _FEW_FLOPS):
            advice = "A check would take too long beside it. Leave out epochs and rate to have one made."
            return dataclasses.replace(fit, message=f"{fit.message} {advice}")
        accuracy = self._accuracy(fit)
        advice = "" if accuracy.is_right else " Give more epochs, or leave out epochs and rate."
        return dataclasses.replace(
            fit, converged=accuracy.is_right, message=f"{fit.message} {accuracy}{advice}"
        )

    def retry_until_converged(self, attempt: Callable[[Rule, float], PCAFit]) -> PCAFit:
        """Try ever more epochs while that helps. The fit is right, or this raises `NotConvergedError`."""
        rows, usual = self._task.rows, PCAProblem.epochs
        earlier, stalls, right = None, 0, None
        for epochs, gain in _ATTEMPTS:
            if epochs < usual and epochs * rows < _MANY_SAMPLES:
                continue
            began = time.thread_time()
            steps: dict[str, Any] = {"gain": gain} if gain > 1 and _takes_gain(self._rule) else {}
            fit = attempt(dataclasses.replace(self._rule, **steps) if steps else self._rule, epochs)
            next_seconds = _NEXT_ATTEMPT * min(fit.seconds, time.thread_time() - began)
            accuracy, shortfall = self._accuracy(fit), self._shortfall(fit)
            if accuracy.is_right and not shortfall:
                message = f"It agrees with the data. {accuracy}"
                right = dataclasses.replace(fit, converged=True, message=message)
                if accuracy.is_precise:
                    break
            helped = earlier is None or epochs <= usual or shortfall or accuracy.is_better_than(earlier)
            stalls, earlier = 0 if helped else stalls + 1, accuracy
            is_stuck = stalls > 0 and not _takes_gain(self._rule)
            has_ended = self._rule.one_shot or fit.samples < epochs * rows or (is_stuck and stalls > 1)
            if has_ended or next_seconds > (
                _FEW_SECONDS if right or stalls > 1 or is_stuck else _MOST_SECONDS
            ):
                break
        if right is None:
            raise self._failure(fit, f"It has {shortfall}" if shortfall else str(accuracy))
        return right

    def _failure(self, fit: PCAFit, fault: str) -> NotConvergedError:
        frozen = " The components that it grew from count too." if self._task.frozen else ""
        message = (
            f"{self._rule.spec} did not find the components in {fit.samples / self._task.rows:,.0f} epochs. "
            f"{fault}{frozen} Use exact_pca, which will find them, or give epochs to take the fit as it is."
        )
        return NotConvergedError(message, dataclasses.replace(fit, message=message))

    def _accuracy(self, fit: PCAFit) -> Accuracy:
        return Accuracy.of(fit.components, fit.eigenvalues, self._spectrum(len(fit.components)))

    def _shortfall(self, fit: PCAFit) -> str:
        """Where a share of the variance was asked for, too few components are never passed off as enough."""
        data, share = self._task.data, getattr(self._rule, "variance", None)
        if share is None or len(fit.weights) == self._task.components:
            return ""
        total = OfRows(data).trace
        explained = components_of(fit.weights, data.covariance_along, ordered=False)[1].sum()
        if explained >= (share - _SHARE_TOLERANCE) * total:
            return ""
        found = f"{len(fit.weights)} components, which explain {explained / total:.1%} of the variance"
        return f"{found} and not {share:.1%}."
