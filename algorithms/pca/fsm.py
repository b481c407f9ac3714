"""Giovannucci, Minden, Pehlevan and Chklovskii's fast similarity matching (2018)."""

from typing import Any

import numpy as np

from algorithms.pca.hebbian import Hebbian
from algorithms.pca.schedules import Schedule
from algorithms.registry import register


@register("fsm")
class FSM(Hebbian):
    """Fast similarity matching: the principal subspace.

    y = M⁻¹Wx, ΔW = a(y xᵀ − W) and ΔM = a(y yᵀ − M). M⁻¹ is kept by Sherman and Morrison's formula.
    """

    ordered = False
    rate_is = "a share of the past"
    resettable = True

    def published(self) -> Schedule:
        return Schedule(2.0, 5.0)

    def initial(self, W: Any, power: Any) -> dict[str, Any]:
        return {"W": power * W, "inverse": np.eye(len(W)) / power}

    def output(self, W: Any, x: Any, inverse: Any) -> Any:
        return inverse @ (W @ x)

    def update(self, W: Any, x: Any, y: Any, rate: Any, inverse: Any) -> Any:
        z, kept = inverse @ y, 1 - rate
        inverse = (inverse - rate / (kept + rate * (y @ z)) * np.outer(z, z)) / kept
        return W + rate * (np.outer(y, x) - W), inverse
