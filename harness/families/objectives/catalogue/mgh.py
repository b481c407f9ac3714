"""Test problems of Moré, Garbow and Hillstrom (1981), by their numbers in that paper.

The loss is ½‖r‖², so each minimum is half of the sum of squares that the paper gives.
"""

from typing import Any, ClassVar

import numpy as np

from algorithms.contract import Array
from algorithms.optimisers.residuals import ResidualFunction
from algorithms.parameters import param
from harness.families.contract import register
from harness.families.objectives import sums_of_squares
from harness.families.objectives.problem import ObjectiveProblem
from harness.families.objectives.task import ObjectiveTask


class MGHProblem(ObjectiveProblem):
    """A sum of squares with a standard starting point."""

    standard_start: ClassVar[tuple[float, ...]]
    function: ClassVar[Any]
    call_flops: ClassVar[int]
    """Of one call of the function, with an exponential or a root as one."""

    factor: float = param(1.0, "start from this many times the standard point", above=0)
    jitter: float = param(0.0, "each seed moves each variable's start by N(0, this²) of its size", least=0)

    def start(self, rng: np.random.Generator) -> Array:
        start = self.factor * np.array(self.standard_start)
        if not start.any() and self.factor != 1:
            start += self.factor
        return start + self.jitter * np.where(start, abs(start), 1) * rng.standard_normal(len(start))

    def residuals(self) -> ResidualFunction:
        return type(self).function

    def residual_flops(self) -> float:
        return self.call_flops

    def starting_gap(self, task: ObjectiveTask) -> float:
        """That of the standard start, so that starting far away does not loosen the target."""
        return task.loss(np.array(self.standard_start, np.float64))


def _define(name: str, flops: int, start: tuple[float, ...], squares: float, summary: str) -> type:
    body = {"function": getattr(sums_of_squares, name), "call_flops": flops, "standard_start": start}
    body |= {"minimum": squares / 2, "__doc__": summary, "__module__": __name__}
    cls = type(name.title().replace("_", ""), (MGHProblem,), body)
    globals()[cls.__name__] = cls  # so that it is pickled by name
    return register(name)(cls)


_define("freudenstein_roth", 20, (0.5, -2), 0, "MGH 2: two cubics, with a local minimum near the start.")
_define("powell_badly_scaled", 9, (0, 1), 0, "MGH 3: a narrow valley, to (1.1e-5, 9.1).")
_define("brown_badly_scaled", 4, (1, 1), 0, "MGH 4: from (1, 1) to (1e6, 2e-6).")
_define("beale", 21, (1, 1), 0, "MGH 5: Beale's curved valley.")
_define("jennrich_sampson", 80, (0.3, 0.4), 124.362182355615, "MGH 6: exponentials that fit badly.")
_define("helical_valley", 20, (-1, 0, 0), 0, "MGH 7: a valley that winds round an axis.")
_define("bard", 150, (1, 1, 1), 8.21487730657897e-3, "MGH 8: a rational model of 15 points.")
_define("meyer", 144, (0.02, 4000, 250), 87.9458551705, "MGH 10: a badly scaled model of a thermistor.")
_define("box_3d", 140, (0, 10, 20), 0, "MGH 12: a difference of two exponentials.")
_define("powell_singular", 20, (3, -1, 0, 1), 0, "MGH 13: the Hessian is singular at the minimum.")
_define("wood", 24, (-3, -1, -3, -1), 0, "MGH 14: two coupled Rosenbrock valleys.")
_define("kowalik_osborne", 143, (0.25, 0.39, 0.415, 0.39), 3.07505603849238e-4, "MGH 15: an enzyme's rate.")
_define("brown_dennis", 380, (25, 5, -5, -1), 85822.2016263563, "MGH 16: a quartic that fits badly.")
_define("osborne", 429, (0.5, 1.5, -1, 0.01, 0.02), 5.46489469748e-5, "MGH 17: two decays, 33 points.")
_define("biggs", 364, (1, 2, 1, 1, 1, 1), 0, "MGH 18: a sum of three exponentials.")
_define("watson", 1715, (0,) * 6, 2.28767005355e-3, "MGH 20: a polynomial fitted to y′ = 1 + y².")
_define("variably_dimensioned", 51, tuple(1 - j / 10 for j in range(1, 11)), 0, "MGH 25, for n = 10.")
_define("brown_almost_linear", 59, (0.5,) * 10, 0, "MGH 27: nine linear residuals and one product.")
