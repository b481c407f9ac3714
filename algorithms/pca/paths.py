"""Choosing how a Hebbian formula runs: as a vector kernel, by Numba, or in NumPy."""

import functools
from typing import Any

from algorithms.general.paths import Guard, Mismatch, check_same_trace, fastest
from algorithms.general.state import FormulaError, with_floats_or_as_given
from algorithms.kernels.learner import Learner
from algorithms.pca.formula import HebbianFormula
from algorithms.pca.general_learner import GeneralLearner
from algorithms.pca.guarded import Core
from algorithms.pca.traced import vector_learner
from algorithms.pca.trial import HebbianTrial
from algorithms.sources import is_own

_MAX_FORMED = 1000  # the widest n×n matrix that NumPy is made to form for a trial, which takes 8 MB
_tried: set[tuple[type, int, int, int]] = set()
"""Built-in rules' kernels, by address, with the sizes at which they have given NumPy's values."""


def fastest_core(rule: Any, m: int, n: int, is_product: bool) -> Core:
    """The output `is_product` if it is just Wx."""
    general_trial = functools.cache(lambda: _general_trial(rule, m, n))

    def by_numba() -> GeneralLearner:
        trial, guard = general_trial()
        guard.check_repeatable()
        (general := GeneralLearner(trial.formula, is_product)).compile()
        guard.check(functools.partial(trial.through, general.learner))
        return general

    def in_numpy() -> GeneralLearner:
        trial, guard = general_trial()
        general = GeneralLearner(trial.formula, is_product)
        try:
            if guard.is_repeatable:
                guard.check(functools.partial(trial.through, general.learner))
        except Mismatch:
            raise FormulaError(
                "each state must keep the shape that initial gives it, and output must be linear in x"
            ) from None
        return general

    found, path = fastest(in_numpy, by_numba, lambda: _by_vectors(rule, m, n))
    if isinstance(found, Learner):
        return Core(found, path=path)
    return Core(found.learner, path=path._replace(uncounted=found.uncounted), owner=found)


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


def _general_trial(rule: Any, m: int, n: int) -> tuple[HebbianTrial, Guard]:
    trial = HebbianTrial(general_formula(rule, m, n), m, n)
    try:
        return trial, trial.guard()
    except ValueError as error:
        has_column = rule.steps == "adaptive" and rule.rate_is == "a step for each unit"
        if has_column and ("broadcast" in str(error) or "must have shape" in str(error)):
            hint = "Mind that rate is a column: write rate * np.outer(y, x), or np.ravel(rate) * y."
            raise FormulaError(f"{str(error).strip()}. {hint}").with_traceback(error.__traceback__) from None
        raise
