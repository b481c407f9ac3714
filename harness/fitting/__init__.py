"""One run on a user's own arrays, in this process and unscored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from algorithms.contract import Array, Optimiser, Rule
from algorithms.parameters import Parameter, checked, suggest
from harness.fitting.common import Fit, finite_array, learn, one_rule
from harness.fitting.network import fit_network
from harness.fitting.pca import fit_pca
from harness.measuring.network_task import ObjectiveTask
from harness.problems.contract import ObjectiveProblem


def fit(algorithm: str | Rule, X: Any, y: Any = None, **options: Any) -> Any:
    """Run one algorithm on X, and on targets y if it trains networks.

    Options for all: `epochs`, `seed`, `init` (starting weights, as `weights` gives them) and `shuffle`.
    For PCA: `components` (a number, or a share of the variance such as 0.95) and `center`.
    For networks: `hidden`, `task`, `init_scale` and `standardize`.
    """
    rule = one_rule(algorithm)
    if (y is None) != (rule.family == "pca"):
        need = "trains networks, and needs targets y" if y is None else "finds components, and takes no y"
        raise ValueError(f"{rule.name} {need}.")
    known = (fit_pca if y is None else fit_network).__kwdefaults__ or {}
    for name in options.keys() - known.keys():
        raise ValueError(f"A fit of {rule.name} has no option '{name}'. {suggest(name, known)}")
    return fit_pca(rule, X, **options) if y is None else fit_network(rule, X, y, **options)


@dataclass(frozen=True, eq=False)
class ObjectiveFit(Fit):
    """`weights` is the point reached, `loss` the value there, and `samples` the evaluations."""

    loss: float


def minimize(
    algorithm: str | Rule,
    function: Callable[[Array], tuple[float, Array]],
    start: Any,
    evaluations: int = int(ObjectiveProblem.epochs),
) -> ObjectiveFit:
    """Run a batch optimiser on `function(w) -> (value, gradient)`, plain or `@njit`."""
    rule = one_rule(algorithm)
    if not isinstance(rule, Optimiser):
        raise ValueError(f"{rule.name} learns from samples. Choose a batch optimiser, such as scg or lbfgs.")
    evaluations = checked("evaluations", evaluations, int, Parameter(None, least=1, most=10**9))
    with np.errstate(all="ignore"):
        task = ObjectiveTask(function, finite_array(start, "start", (np.size(start),)))
    basics, loss = learn(rule, task, evaluations, 0, None)
    return ObjectiveFit(**vars(basics), loss=loss)
