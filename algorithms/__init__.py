"""Learning rules: the contract that they follow, the registry, and the built-in ones."""

from algorithms.contract import Array, NetworkRule, Optimiser, PCARule, Rule, Setup, StreamRule
from algorithms.kernels.jit import kernel
from algorithms.networks.per_weight import PerWeight
from algorithms.parameters import param
from algorithms.registry import register, rules

__all__ = [
    "Array",
    "NetworkRule",
    "Optimiser",
    "PCARule",
    "PerWeight",
    "Rule",
    "Setup",
    "StreamRule",
    "kernel",
    "param",
    "register",
    "rules",
]
