"""Benchmarks for asv, which follow rules from commit to commit. docs/tracking.md says what they measure."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def use_one_thread() -> None:
    """As in a sweep's workers. Call it before NumPy is imported."""
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def track(module: dict[str, Any], root: Path, suite: str | None = None, plugins: Sequence[str] = ()) -> None:
    """Fill a module's `globals()` with benchmarks. The suite and plug-ins are relative to the repository."""
    use_one_thread()
    from harness.tracking.suite import add_benchmarks

    add_benchmarks(module, root, suite, plugins)
