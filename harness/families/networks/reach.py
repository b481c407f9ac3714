"""Keeping a default target within the reach of a restricted network."""

from typing import Any

_MARGIN, _EVALUATIONS = 1.02, 200


def within_reach(problem: Any, target: float) -> float:
    """The target, rounded. For a linear model or under weight decay, at least 2% over a loss that was found.

    Their least loss can lie above a target that suits other networks, and no rule would then converge.
    """
    target = float(f"{target:.2g}")
    if problem.layers and not problem.weight_decay:
        return target
    from scipy.optimize import minimize

    task = problem.task(0)
    found = minimize(
        task.objective(), task.initial(0), jac=True, method="L-BFGS-B", options={"maxfun": _EVALUATIONS}
    )
    return max(target, float(f"{_MARGIN * found.fun / task.rows:.3g}"))
