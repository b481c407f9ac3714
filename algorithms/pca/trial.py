"""A few made-up samples through a Hebbian formula, in NumPy and through its `Learner`."""

import numpy as np

from algorithms.contract import Array
from algorithms.general.paths import TRIAL_STEPS, Guard
from algorithms.general.state import FormulaError
from algorithms.kernels.learner import LEARN, READ, Learner, perform
from algorithms.kernels.simd import padded
from algorithms.pca.formula import HebbianFormula, made_up
from algorithms.pca.schedules import State

_NONLINEARITY = 1e-6  # the share of an output that rounding is taken to explain


class HebbianTrial:
    """What is learned is seen in the outputs for two further samples."""

    def __init__(self, formula: HebbianFormula, m: int, n: int) -> None:
        self.formula, (self.W, X) = formula, made_up(m, n, TRIAL_STEPS + 2)
        self.X, self._probes, self._powers = X[:-2], X[-2:], np.linspace(0.5, 1.0, m)

    def state(self, scale: float, steps: int = TRIAL_STEPS) -> State:
        return self.formula.after(self.W, scale**2 * self._powers, scale * self.X[:steps])

    def guard(self) -> Guard:
        first = self.state(1.0, 0)
        start = self._outputs(first, self._probes)
        if start.shape != (2, len(self.W)):
            raise FormulaError(f"output must give a number for each unit, not shape {start.shape[1:]}")
        for weights in ((2.0, -3.0), (-0.5, 0.25)):
            (mixed,) = self._outputs(first, [weights @ self._probes])
            if abs(mixed - weights @ start).max() > _NONLINEARITY * abs(start).max():
                raise FormulaError("output must be linear in x. Apply functions such as np.tanh(y) in update")
        return Guard(lambda scale: self._scored_outputs(self.state(scale)), start)

    def through(self, learner: Learner, scale: float) -> Array:
        (m, n), X = self.W.shape, scale * self.X
        block = learner.loaded(self.W, scale**2 * self._powers)
        rows, extra = np.zeros((m, padded(n))), np.zeros(padded(m) ** 2)
        for task, given in ((LEARN, X[:-1]), (LEARN, X[-1:]), (READ, rows)):
            perform(*learner, task, block, given, extra, 0, m, n)
        return self._probes @ rows[:, :n].T

    def _scored_outputs(self, state: State) -> Array:
        return np.array([self.formula.scored_output(state, x.copy()) for x in self._probes])

    def _outputs(self, state: State, X: Array | list[Array]) -> Array:
        return np.array([self.formula.output(state, x.copy()) for x in X])
