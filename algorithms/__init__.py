"""Learning rules: the contract that they follow, the registry, and the built-in ones."""

from algorithms.contract import (
    Array,
    NetworkRule,
    NetworkSolver,
    Optimiser,
    PCARule,
    Rule,
    Setup,
    Solver,
    StreamRule,
)
from algorithms.kernels.jit import kernel
from algorithms.networks.per_batch import PerBatch
from algorithms.networks.per_layer import PerLayer
from algorithms.networks.per_weight import PerWeight
from algorithms.optimisers.least_squares import LeastSquares
from algorithms.parameters import param
from algorithms.pca.blockwise import Blockwise
from algorithms.pca.hebbian import Hebbian
from algorithms.registry import register, rules

__all__ = [
    "Array",
    "Blockwise",
    "Hebbian",
    "LeastSquares",
    "NetworkRule",
    "NetworkSolver",
    "Optimiser",
    "PCARule",
    "PerBatch",
    "PerLayer",
    "PerWeight",
    "Rule",
    "Setup",
    "Solver",
    "StreamRule",
    "kernel",
    "param",
    "register",
    "rules",
]
