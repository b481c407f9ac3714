"""Compilation and the vector primitives that rules share."""
