"""Choosing how a Hebbian formula runs: as a vector kernel, by Numba, or in NumPy."""

import contextlib
import copy
import functools
import weakref
from typing import Any

from algorithms.contract import Array, CodePath
from algorithms.general.paths import VECTOR, Guard, Mismatch, check_same_trace, fastest
from algorithms.general.state import FormulaError, with_floats_or_as_given
from algorithms.kernels import python_learner
from algorithms.kernels.learner import Learner
from algorithms.pca import groups
from algorithms.pca.formula import HebbianFormula
from algorithms.pca.general_learner import GeneralLearner
from algorithms.pca.python_schedule import PythonSchedule
from algorithms.pca.traced import schedule_learner, vector_learner
from algorithms.pca.trial import HebbianTrial
from algorithms.sources import is_own

_MAX_FORMED = 1000  # the widest n×n matrix that NumPy is made to form for a trial, which takes 8 MB
_tried: set[tuple[type, int, int, int]] = set()
"""Built-in rules' kernels, by address, with the sizes at which they have given NumPy's values."""


def fastest_learner(rule: Any, m: int, n: int, is_product: bool) -> Learner:
    """It can be called for as long as the rule lives. The output `is_product` if it is just Wx."""
    general = _GeneralPaths(rule, m, n, is_product)
    found, path = fastest(general.in_numpy, general.by_numba, lambda: _by_vectors(rule, m, n))
    if isinstance(found, Learner):
        return found
    found.path = path._replace(uncounted=found.uncounted)
    weakref.finalize(rule, lambda: found)
    return found.learner


def path_of(work: Array) -> CodePath:
    """That of the learner which `groups` has started."""
    if work[groups.ADDRESS] != python_learner.ADDRESS:
        return VECTOR
    learner: Any = python_learner.learner_with(work[groups._TABLE :])
    return learner.path


def _by_vectors(rule: Any, m: int, n: int) -> Any:
    formula = HebbianFormula(rule, m, n)
    learner, has_operators = vector_learner(formula)
    if has_operators and n > max(_MAX_FORMED, m):
        _by_vectors(rule, m, max(_MAX_FORMED, m))
    elif (key := (type(rule), learner.address, m, n)) not in _tried:
        trial = HebbianTrial(formula, m, n)
        guard = trial.guard()
        if not is_own(type(rule).__module__):
            guard.check_repeatable()
            check_same_trace(learner, vector_learner(formula)[0])
        guard.check(functools.partial(trial.through, learner))
        if is_own(type(rule).__module__):
            _tried.add(key)
    return learner


def general_formula(rule: Any, m: int, n: int) -> HebbianFormula:
    """The formula as NumPy can run it."""
    convert = with_floats_or_as_given(
        lambda each: HebbianTrial(HebbianFormula(rule, m, n, each), m, n).state(1.0)
    )
    return HebbianFormula(rule, m, n, convert)


class _GeneralPaths:
    """What the paths of Numba and NumPy share, found only if they are tried."""

    def __init__(self, rule: Any, m: int, n: int, is_product: bool) -> None:
        self._rule, self._m, self._n, self._is_product = rule, m, n, is_product

    @functools.cached_property
    def _formula(self) -> HebbianFormula:
        return general_formula(copy.copy(self._rule), self._m, self._n)  # so that the rule itself can die

    @functools.cached_property
    def _trial(self) -> tuple[HebbianTrial, Guard]:
        trial = HebbianTrial(self._formula, self._m, self._n)
        try:
            return trial, trial.guard()
        except ValueError as error:
            if self._rule.steps != "adaptive" or self._rule.rate_is != "a step for each unit":
                raise
            if "broadcast" in str(error) or "must have shape" in str(error):
                hint = "Mind that rate is a column: write rate * np.outer(y, x), or np.ravel(rate) * y."
                raise FormulaError(f"{str(error).strip()}. {hint}").with_traceback(
                    error.__traceback__
                ) from None
            raise

    def _learner(self, traces_schedule: bool = True) -> GeneralLearner:
        formula, schedule = self._formula, None
        if traces_schedule:
            with contextlib.suppress(Exception):
                schedule = schedule_learner(formula.schedule, self._m, self._n)
        return GeneralLearner(
            formula, schedule or PythonSchedule(formula.schedule, self._n), self._is_product
        )

    def _check(self, learner: GeneralLearner) -> GeneralLearner:
        trial, guard = self._trial
        guard.check(functools.partial(trial.through, learner.learner))
        return learner

    def by_numba(self) -> GeneralLearner:
        self._trial[1].check_repeatable()
        (learner := self._learner()).compile()
        return self._check(learner)

    def in_numpy(self) -> GeneralLearner:
        if not self._trial[1].is_repeatable:
            return self._learner()
        for traces_schedule in (True, False):
            with contextlib.suppress(Mismatch):
                return self._check(self._learner(traces_schedule))
        raise FormulaError(
            "each state must keep the shape that initial gives it, and output must be linear in x"
        )
