"""Formulas in plain NumPy, traced once and compiled to vector code."""

from algorithms.formulas import functions
from algorithms.formulas.graph import Untraceable
from algorithms.formulas.tracing import Symbol, Trace

__all__ = ["Symbol", "Trace", "Untraceable", "functions"]
