"""SciPy's gradient methods, on the same objective as every optimiser."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

from algorithms.contract import Array, Solver
from algorithms.parameters import param
from algorithms.registry import register

_UNLIMITED = 2**31 - 1  # the largest C int
_MAX_BFGS_VARIABLES = 5000  # each of its n×n matrices then takes 200 MB
_MIN_TOLERANCE = 1e-100  # far below this, products of gradients underflow and BFGS steps to NaN


def minimise(
    method: str,
    objective: Callable[[Array], Any],
    w: Array,
    report: Callable[[Array], None],
    iterations: int | None,
    tolerance: float,
) -> Array:
    """`scipy.optimize.minimize`, with no limit or test of its own but these."""
    from scipy.optimize import minimize

    options = {"maxiter": min(iterations or _UNLIMITED, _UNLIMITED), "gtol": max(tolerance, _MIN_TOLERANCE)}
    if method == "L-BFGS-B":
        options |= {"maxfun": _UNLIMITED, "ftol": 0.0}
    with warnings.catch_warnings(action="ignore"):  # a line search that fails in rounding is how it ends
        return minimize(objective, w, jac=True, method=method, callback=report, options=options).x


@register("scipy")
class SciPy(Solver):
    """scipy.optimize.minimize: nonlinear conjugate gradients, BFGS or L-BFGS-B."""

    baseline = True
    requires = ("scipy.optimize",)

    method: Literal["CG", "BFGS", "L-BFGS-B"] | None = param(None, "none is BFGS, as in SciPy")
    iterations: int | None = param(None, "SciPy's maxiter; by default only the budget", least=1)
    tolerance: float = param(0.0, "SciPy's gtol, on the largest entry of the gradient", least=0)

    def solve(self, objective: Callable[[Array], Any], w: Array, report: Callable[[Array], None]) -> Array:
        method = self.method or "BFGS"
        if method == "BFGS" and len(w) > _MAX_BFGS_VARIABLES:
            raise ValueError(
                f"BFGS multiplies n×n matrices, and takes at most {_MAX_BFGS_VARIABLES:,} variables, not "
                f"{len(w):,}. Use scipy[method=L-BFGS-B]."
            )
        return minimise(method, objective, w, report, self.iterations, self.tolerance)
