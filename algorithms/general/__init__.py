"""The general path: any NumPy in a rule's formula, compiled by Numba where it can be, and counted.

It knows no family. A base writes its loop over samples or blocks once, as a `loop.Loop`, and chooses among
its paths by `paths.fastest`, which a `paths.Guard` holds to NumPy's values.
"""
