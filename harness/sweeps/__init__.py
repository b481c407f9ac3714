"""Sweeps: from specs to the runs to do, and from there to the store."""
