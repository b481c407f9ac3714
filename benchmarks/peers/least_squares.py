"""`lm` beside SciPy's `least_squares`, in time to the same loss on small networks, from the same weights."""

import bisect
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from sklearn import datasets
from sklearn.preprocessing import scale

from algorithms import Array
from algorithms.networks.model import Network
from benchmarks.peers.networks import NetworkCase, fastest
from benchmarks.peers.timing import Comparison, Target

LM_SCIPY = Target("lm, time to a loss", "SciPy's least_squares", least=3)
_EVALUATIONS = 50
_METHODS = ({"method": "trf"}, {"method": "trf", "x_scale": "jac"}, {"method": "lm", "x_scale": "jac"})


def numpy_residuals(case: NetworkCase) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """The residuals and the Jacobian of one hidden layer and one output, apart, as SciPy takes them."""
    inputs, hidden = np.hstack([np.ones((len(case.X), 1)), case.X]), case.network.sizes[1]
    cut = inputs.shape[1] * hidden

    def residuals(w: Array) -> Array:
        return np.tanh(inputs @ w[:cut].reshape(-1, hidden)) @ w[cut:-1] + w[-1] - case.T[:, 0]

    def jacobian(w: Array) -> Array:
        Z = np.tanh(inputs @ w[:cut].reshape(-1, hidden))
        outer = inputs[:, :, None] * ((1 - Z * Z) * w[cut:-1])[:, None, :]
        return np.hstack([outer.reshape(len(Z), cut), Z, inputs[:, :1]])

    return residuals, jacobian


def least_budget(fit: Callable[[int], Any], loss_of: Callable[[Any], float], loss: float) -> Any:
    """The call of `fit` with the fewest evaluations that reaches the loss, or None."""
    budgets = range(2, _EVALUATIONS + 1)
    at = bisect.bisect_left(budgets, True, key=lambda budget: loss_of(fit(budget)) <= loss)
    return functools.partial(fit, budgets[at]) if at < len(budgets) else None


def compare(case: NetworkCase) -> Comparison:
    """The loss is 1% above the worse of the two sides' after 50 evaluations. SciPy uses its quickest way."""
    (residuals, jacobian), w = numpy_residuals(case), case.network.flatten(case.start)
    for found, expected in zip(
        case.network.objective(case.X, case.T).residuals(w), (residuals(w), jacobian(w)), strict=True
    ):
        assert_allclose(found, expected, atol=1e-10)

    def ours(budget: int) -> Any:
        return case.fitter("lm", budget)()

    def theirs(options: dict[str, Any], budget: int) -> Any:
        return least_squares(residuals, w, jacobian, max_nfev=budget, **options)

    ways = [functools.partial(theirs, options) for options in _METHODS]
    loss = 1.01 * max(ours(_EVALUATIONS).loss * len(case.X), min(way(_EVALUATIONS).cost for way in ways))
    calls = [least_budget(way, lambda result: result.cost, loss) for way in ways]
    call = least_budget(ours, lambda fit: fit.loss * len(case.X), loss)
    return Comparison(LM_SCIPY, case.name, call, fastest(list(filter(None, calls))), "fit")


def comparisons(quick: bool) -> Iterator[Comparison]:
    """One for each network."""
    X, y = datasets.load_diabetes(return_X_y=True)
    cases = [NetworkCase("diabetes, 10-8-1", Network((10, 8, 1), False), scale(X), scale(y[:, None]))]
    shapes = [((1, 10, 1), 200), ((4, 6, 1), 500), ((10, 16, 1), 1000), ((8, 8, 1), 4000)]
    cases += [NetworkCase.synthetic(sizes, rows) for sizes, rows in (shapes[:2] if quick else shapes)]
    return map(compare, cases)
