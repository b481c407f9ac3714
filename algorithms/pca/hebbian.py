"""A PCA rule that is its paper's formula, in plain NumPy."""

from typing import Any

import numpy as np

from algorithms.contract import Array, Setup
from algorithms.general.state import FormulaError
from algorithms.pca.guarded import Core, Guarded
from algorithms.pca.paths import fastest_core, general_formula
from algorithms.pca.schedules import State


class Hebbian(Guarded):
    """Subclasses define `update`, and for further state `initial` and perhaps `output` and `scored`.

    They run by the fastest path that gives NumPy's values: as one vector kernel, by Numba, or in NumPy.
    """

    def __init_subclass__(cls) -> None:
        used = getattr(getattr(cls.update, "__code__", None), "co_names", ())
        for name in ("decay", "gain", "memory", "schedule"):
            if name in vars(cls) and name in used:
                raise ValueError(
                    f"{name} is a parameter of the schedule. Call yours another, such as weight_{name}."
                )
        super().__init_subclass__()

    def update(self, W: Any, x: Any, y: Any, rate: Any, *_: Any, **state: Any) -> Any:
        """The next W, from a sample x and its outputs y. With further state, a tuple of W and all of that.

        W is m×n. `rate` is a number or a column of m numbers.
        """
        raise FormulaError("it has no method update(self, W, x, y, rate). Define one")

    def initial(self, W: Any, power: Any) -> State:
        """Further state, by name, at the start. An entry "W" replaces the starting weights.

        `power` is 1, except that the adaptive schedule gives a rough value of y², for state that has a scale.
        """
        return {}

    def output(self, W: Any, x: Any, *_: Any, **state: Any) -> Any:
        """The outputs y, which must be linear in x."""
        return W @ x

    def reference(self, W: Array, X: Array) -> Array:
        """The filter after learning from the rows of X, by the same methods in NumPy, with no safeguards."""
        m, n = np.shape(W)
        formula = general_formula(self.in_run(Setup(W, len(X), epochs=1)), m, n)
        state = formula.after(np.array(W, float), np.ones(m), X)
        return np.transpose([formula.scored_output(state, x) for x in np.eye(n)])

    @np.errstate(all="ignore")
    def core(self, m: int, n: int) -> Core:
        core = fastest_core(self, m, n, is_product=type(self).output is Hebbian.output)
        W = np.linspace(1, 2, m * n).reshape(m, n)
        further = self.initial(W.copy(), 2.0)
        return core._replace(is_stateless=further.keys() <= {"W"} and np.array_equal(further.get("W", W), W))
