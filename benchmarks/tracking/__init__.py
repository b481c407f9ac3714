"""The asv suite. docs/tracking.md says how to run it and what it measures.

asv runs these files, as they stand in the working tree, against whichever commit it has installed.
"""

import os

if __name__ == "tracking":  # as asv imports it, before NumPy: one thread, as in the harness's workers
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
