"""Formulas in plain NumPy, traced once and compiled to vector code."""

from algorithms.formulas import functions
from algorithms.formulas.graph import FormulaError
from algorithms.formulas.tracing import Symbol, Trace

__all__ = ["FormulaError", "Symbol", "Trace", "functions"]
