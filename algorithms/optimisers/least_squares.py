"""The base of rules that minimise a sum of squares."""

from algorithms.contract import Optimiser


class LeastSquares(Optimiser):
    """An optimiser that calls `objective.residuals`. It is run only on problems that have them."""
